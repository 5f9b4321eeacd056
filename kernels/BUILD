load("@rules_cc//cc:defs.bzl", "cc_library")
load("//tools/build:defs.bzl", "COPTS", "loden_library")
load("//tools/build:kernel.bzl", "KERNEL_COPTS", "loden_kernel_library")

package(default_visibility = ["//:__pkg__"])

cc_library(
    name = "umbrella",
    hdrs = ["loden.h"],
    include_prefix = "loden",
    deps = [":headers"],
)

loden_library(
    name = "headers",
    hdrs = glob(["*/*.h"]),
    deps = ["//framework:headers"],
)

# The typed functions, and what only the CPU has.
loden_library(
    name = "host",
    srcs = glob(
        ["*/*.cc"],
        exclude = ["*/*_kernel.cc"],
    ),
    copts = KERNEL_COPTS,
    deps = [
        ":headers",
        "@highway",
        "@onednn",
    ],
    alwayslink = True,
)

loden_kernel_library(
    name = "kernels",
    srcs = glob(
        ["*/*_kernel.cc"],
        exclude = ["dense/generate_kernel.cc"],
    ),
    copts = COPTS,
    cuda_deps = ["@cuda//:cublas"],
    kernel_deps = [":generate"],
    deps = [":headers"],
)

# Its values are the same bits everywhere only if no compiler fuses a multiplication and an addition.
loden_kernel_library(
    name = "generate",
    srcs = ["dense/generate_kernel.cc"],
    copts = COPTS + ["-ffp-contract=off"],
    nvcc_opts = ["--fmad=false"],
    deps = [":headers"],
)

filegroup(
    name = "sources",
    srcs = glob([
        "**/*.cc",
        "**/*.h",
    ]),
    visibility = ["//tests/structure:__pkg__"],
)
