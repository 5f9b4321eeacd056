load("@cuda//:toolkit.bzl", "NVCC")
load(":package.bzl", "loden_package")

_CUDA_PLUGINS = [
    "//:cuda",
    "//:nccl",
]

loden_package(
    name = "loden",
    testonly = True,  # It holds the test kit.
    cmake = glob(["*.cmake"]),
    compiled_in = [
        "eigen",
        "nlohmann_json",
    ],
    headers = ["//core/cuda:headers"] if NVCC else [],
    libraries = [
        "//:channel",
        "//:collective",
        "//:dlpack",
        "//:eigen",
        "//:io",
        "//:kernels",
        "//:loden",
        "//tests/kit",
        "@gflags",
    ],
    plugins = [
        "//:libloden_ucx.so",
        "//:mpi",
    ] + (_CUDA_PLUGINS if NVCC else []),
    programs = ["//tools/cli:loden"],
    replaceable = [
        "@gflags",
        "@glog",
    ],
    tags = ["manual"],
    visibility = ["//:__pkg__"],
)

filegroup(
    name = "scripts",
    srcs = glob(["*.py"]),
)
