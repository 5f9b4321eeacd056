load("//tools/build:defs.bzl", "loden_binary", "loden_library")

loden_library(
    name = "exchange",
    srcs = ["exchange.cc"],
    hdrs = ["exchange.h"],
    deps = ["//tools/bench/harness"],
)

loden_binary(
    name = "ours",
    srcs = ["ours.cc"],
    deps = [
        ":exchange",
        "//:channel",
    ],
)

loden_binary(
    name = "tensorpipe",
    srcs = ["tensorpipe.cc"],
    tags = ["manual"],
    deps = [
        ":exchange",
        "@tensorpipe",
    ],
)
