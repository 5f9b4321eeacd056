load("@cuda//:toolkit.bzl", "NVCC")
load("//tools/build:defs.bzl", "loden_test")

loden_test(
    name = "conformance_test",
    size = "medium",
    srcs = [
        "allocator_test.cc",
        "backend_test.cc",
    ],
    data = ["//:libloden_cuda.so"] if NVCC else [],
    local_defines = ["LODEN_HAS_CUDA_PLUGIN"] if NVCC else [],
    deps = ["//tests/memory:support"],
)
