load("//tools/build:defs.bzl", "loden_binary")

loden_binary(
    name = "worker",
    srcs = ["alloc.cc"],
    deps = ["//tools/bench/workloads:alloc"],
)
