load("//tools/build:defs.bzl", "loden_test")

loden_test(
    name = "dlpack_test",
    tags = ["gpu"],
    deps = [
        "//:dlpack",
        "//tests/core:support",
        "//tests/kit",
    ],
)
