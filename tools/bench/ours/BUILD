load("//tools/build:defs.bzl", "loden_binary", "loden_library")

loden_library(
    name = "tensors",
    srcs = ["tensors.cc"],
    hdrs = ["tensors.h"],
    deps = [
        "//:kernels",
        "//tools/bench/harness",
    ],
)

loden_library(
    name = "operators",
    srcs = [
        "dense.cc",
        "ragged.cc",
    ],
    deps = [
        ":tensors",
        "//tools/bench/workloads:dense",
        "//tools/bench/workloads:ragged",
    ],
    alwayslink = True,
)

loden_binary(
    name = "device_worker",
    srcs = ["device.cc"],
    deps = [
        ":operators",
        ":tensors",
    ],
)

loden_binary(
    name = "worker",
    srcs = [
        "alloc.cc",
        "classify.cc",
        "overhead.cc",
    ],
    deps = [
        ":operators",
        ":tensors",
        "//tools/bench/workloads:alloc",
        "//tools/examples:classifier",
        "//tools/examples/operator:acme",
    ],
)
