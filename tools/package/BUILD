load("@cuda//:toolkit.bzl", "NVCC")
load(":package.bzl", "loden_package")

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
        "//:dlpack",
        "//:eigen",
        "//:kernels",
        "//:loden",
        "//tests/kit",
        "@gflags",
    ],
    plugins = ["//:cuda"] if NVCC else [],
    programs = [],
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
