load("@cuda//:toolkit.bzl", "NVCC")
load("//tools/build:defs.bzl", "loden_test")

loden_test(
    name = "sparse_test",
    size = "medium",
    data = ["//:cuda"] if NVCC else [],
    deps = [
        "//:kernels",
        "//tests/kit",
    ],
)
