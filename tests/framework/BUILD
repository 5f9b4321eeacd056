load("//tools/build:defs.bzl", "loden_test")

# It has small kernels of its own, so that sanitizer builds need not compile the stock ones.
loden_test(
    name = "framework_test",
    size = "medium",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    copts = ["-fopenmp-simd"],
    tags = ["gpu"],
    deps = [
        "//tests/core:support",
        "//tests/kit:tensors",
    ],
)
