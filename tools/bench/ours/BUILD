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

loden_binary(
    name = "worker",
    srcs = [
        "alloc.cc",
        "classify.cc",
        "dense.cc",
        "overhead.cc",
        "ragged.cc",
    ],
    deps = [
        ":tensors",
        "//tools/bench/workloads:alloc",
        "//tools/bench/workloads:dense",
        "//tools/bench/workloads:ragged",
        "//tools/examples:classifier",
        "//tools/examples/operator:acme",
    ],
)
