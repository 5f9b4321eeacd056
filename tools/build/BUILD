load(":cuda.bzl", "cuda_architectures")

cuda_architectures(
    name = "cuda_archs",
    build_setting_default = ["90"],
    visibility = ["//visibility:public"],
)
