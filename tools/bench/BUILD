load("//tools/build:defs.bzl", "loden_binary")

loden_binary(
    name = "mixed_vector",
    srcs = ["mixed_vector.cc"],
    # Where a loop of a few instructions happens to lie can double its time.
    copts = ["-falign-loops=64"],
    deps = [
        "//:loden",
        "@benchmark",
    ],
)
