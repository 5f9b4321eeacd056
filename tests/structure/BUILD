load("@cuda//:toolkit.bzl", "NVCC")
load("//tools/build:defs.bzl", "loden_shared_library", "loden_test")

package(default_testonly = True)

loden_test(
    name = "structure_test",
    size = "medium",
    srcs = [
        "gpu_code_test.cc",
        "layers_test.cc",
        "object_code.cc",
        "object_code.h",
        "object_code_test.cc",
    ],
    data = [
        ":libbad_code.so",
        "//:libloden.so",
        "//:libloden_kernels.so",
        "//core:sources",
        "//core/cuda:sources",
        "//core/inter_process:sources",
        "//framework:sources",
        "//framework/channel:sources",
        "//framework/collective:sources",
        "//framework/dlpack:sources",
        "//framework/eigen:sources",
        "//framework/io:sources",
        "//kernels:sources",
        "//memory:sources",
        "//tests/kernels:libswish.so",
    ] + ([
        "//:cuda",
        "@cuda//:bin/cuobjdump",
    ] if NVCC else []),
    # The toolchain's objdump lies beside its compiler.
    env = {"LODEN_COMPILER": "$(CC)"} | (
        {"LODEN_CUOBJDUMP": "$(rootpath @cuda//:bin/cuobjdump)"} if NVCC else {}
    ),
    local_defines = ["LODEN_HAS_CUDA_PLUGIN"] if NVCC else [],
    tags = ["optimized"],
    toolchains = ["@bazel_tools//tools/cpp:current_cc_toolchain"],
    deps = ["//tests/kit:process"],
)

loden_shared_library(
    name = "libbad_code.so",
    srcs = ["bad_code.cc"],
    copts = ["-O3"],
    deps = ["//:loden"],
)
