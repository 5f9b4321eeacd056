load("//tools/build:defs.bzl", "loden_test")

loden_test(
    name = "sparse_test",
    size = "medium",
    tags = ["gpu"],
    deps = [
        "//:kernels",
        "//tests/kit",
    ],
)
