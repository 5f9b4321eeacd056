load("//tools/build:defs.bzl", "loden_library")

# What code that launches kernels needs. It has nothing to link but the CUDA runtime.
loden_library(
    name = "headers",
    hdrs = glob(["*.h"]),
    tags = ["cuda"],
    visibility = ["//visibility:public"],
    deps = [
        "//core:headers",
        "@cuda//:runtime",
    ],
)

# Registers the back end "cuda". It has no device code, so g++ compiles it.
loden_library(
    name = "cuda",
    srcs = ["cuda_backend.cc"],
    tags = ["cuda"],
    visibility = ["//:__pkg__"],
    deps = [
        ":headers",
        "@glog",
    ],
    alwayslink = True,
)

filegroup(
    name = "sources",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    visibility = ["//tests/structure:__pkg__"],
)
