load("//tools/build:defs.bzl", "loden_binary")

# One program for all four peers: the driver preloads the one to be timed.
loden_binary(
    name = "worker",
    srcs = ["alloc.cc"],
    deps = ["//tools/bench/workloads:alloc"],
)
