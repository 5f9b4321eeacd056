load("//tools/build:defs.bzl", "loden_binary")

# Manual, so that `//...` never installs libtorch.
loden_binary(
    name = "host",
    srcs = ["host.cc"],
    tags = ["manual"],
    deps = [
        "//:dlpack",
        "//:kernels",
        "@libtorch",
    ],
)
