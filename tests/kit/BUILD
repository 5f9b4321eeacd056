load("//tools/build:defs.bzl", "loden_library")

package(
    default_testonly = True,
    default_visibility = ["//visibility:public"],
)

loden_library(
    name = "main",
    srcs = ["main.cc"],
    hdrs = [
        "errors.h",
        "places.h",
    ],
    deps = [
        "//:loden",
        "@gflags",
        "@gtest",
    ],
)

# For tests of tensors and kernels.
loden_library(
    name = "tensors",
    srcs = [
        "targets.cc",
        "tensors.cc",
    ],
    hdrs = [
        "counting_pool.h",
        "targets.h",
        "tensors.h",
    ],
    copts = ["-O1"],
    deps = [
        "//:loden",
        "@gtest",
    ],
)

loden_library(
    name = "process",
    srcs = ["process.cc"],
    hdrs = ["process.h"],
    copts = ["-O1"],
    deps = ["//:loden"],
)
