load("//tools/build:defs.bzl", "loden_binary")

loden_binary(
    name = "worker",
    srcs = ["stream.cc"],
    copts = [
        "-O3",
        "-fopenmp",
    ],
    linkopts = ["-fopenmp"],
    deps = ["//tools/bench/harness"],
)
