load("@rules_cc//cc:defs.bzl", "cc_library")
load("//tools/build:defs.bzl", "COPTS", "loden_library")
load("//tools/build:kernel.bzl", "loden_kernel_library")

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
    deps = [
        ":headers",
        "@eigen",
        "@onednn",
    ],
    alwayslink = True,
)

loden_kernel_library(
    name = "kernels",
    srcs = glob(["*/*_kernel.cc"]),
    copts = COPTS,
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
