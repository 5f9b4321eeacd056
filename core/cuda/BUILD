load("//tools/build:cuda.bzl", "loden_cuda_library")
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

loden_cuda_library(
    name = "probe",
    srcs = ["internal/probe.cc"],
    hdrs = ["internal/probe.h"],
    deps = [":headers"],
)

# Registers the back end "cuda". It has no device code, so g++ compiles it.
loden_library(
    name = "cuda",
    srcs = glob(
        ["**/*.cc"],
        exclude = ["internal/probe.cc"],
    ),
    hdrs = glob(
        ["internal/*.h"],
        exclude = ["internal/probe.h"],
    ),
    tags = ["cuda"],
    visibility = ["//:__pkg__"],
    deps = [
        ":headers",
        ":probe",
        "//core/inter_process:headers",
        "@glog",
    ],
    alwayslink = True,
)

filegroup(
    name = "sources",
    srcs = glob([
        "**/*.cc",
        "**/*.h",
    ]),
    visibility = ["//tests/structure:__pkg__"],
)
