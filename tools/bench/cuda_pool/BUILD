load("//tools/build:defs.bzl", "loden_binary")

loden_binary(
    name = "worker",
    srcs = ["allocate.cc"],
    tags = ["cuda"],
    deps = [
        "//tools/bench/harness",
        "@cuda//:runtime",
    ],
)
