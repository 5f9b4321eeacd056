load("//tools/build:cuda.bzl", "loden_cuda_library")
load("//tools/build:defs.bzl", "loden_library", "loden_test")

package(default_testonly = True)

loden_library(
    name = "support",
    hdrs = ["support.h"],
    tags = ["cuda"],
    deps = [
        "//core/cuda:headers",
        "//tests/kit:main",
        "//tests/memory:support",
    ],
)

loden_cuda_library(
    name = "own_kernels",
    srcs = ["own_kernels.cc"],
    hdrs = ["own_kernels.h"],
    deps = [
        "//:loden",
        "//core/cuda:headers",
    ],
)

loden_test(
    name = "cuda_test",
    size = "medium",
    srcs = [
        "author_test.cc",
        "embedder_test.cc",
        "failure_test.cc",
    ],
    data = [
        "//tests/framework/interop:libinterop.so",
        "//tests/framework/interop:libinterop_cuda.so",
    ],
    tags = [
        "cuda",
        "gpu",
    ],
    deps = [
        ":own_kernels",
        ":support",
    ],
)
