load("//tools/build:defs.bzl", "loden_binary")

loden_binary(
    name = "worker",
    srcs = ["ours.cc"],
    deps = [
        "//:io",
        "//tools/bench/harness",
    ],
)
