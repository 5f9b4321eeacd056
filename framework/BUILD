load("//tools/build:defs.bzl", "COPTS", "loden_library")
load("//tools/build:kernel.bzl", "KERNEL_COPTS", "loden_kernel_library")

package(default_visibility = ["//:__pkg__"])

loden_library(
    name = "headers",
    hdrs = glob(["**/*.h"]),
    visibility = ["//visibility:public"],
    deps = ["//memory:headers"],
)

loden_library(
    name = "framework",
    srcs = glob(
        ["**/*.cc"],
        exclude = [
            "*_kernel.cc",
            "patterns/cpu/*",
        ],
    ),
    deps = [
        ":cpu_patterns",
        ":headers",
    ],
    alwayslink = True,
)

loden_library(
    name = "cpu_patterns",
    srcs = glob(["patterns/cpu/*.cc"]),
    copts = KERNEL_COPTS,
    visibility = ["//visibility:private"],
    deps = [
        ":headers",
        "@highway",
    ],
    alwayslink = True,
)

# The operators that tensors themselves need.
loden_kernel_library(
    name = "kernels",
    srcs = glob(["*_kernel.cc"]),
    copts = COPTS,
)

filegroup(
    name = "sources",
    srcs = glob([
        "**/*.cc",
        "**/*.h",
    ]),
    visibility = ["//tests/structure:__pkg__"],
)
