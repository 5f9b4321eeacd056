load("//tools/build:defs.bzl", "loden_library")

_PUBLIC_HEADERS = [
    "communicator.h",
    "engine.h",
    "options.h",
]

# Public as //:collective.
loden_library(
    name = "headers",
    hdrs = _PUBLIC_HEADERS,
    visibility = ["//:__pkg__"],
    deps = ["//framework:headers"],
)

loden_library(
    name = "collective",
    srcs = glob(["*.cc"]),
    hdrs = glob(
        ["*.h"],
        exclude = _PUBLIC_HEADERS,
    ),
    visibility = ["//:__pkg__"],
    deps = [":headers"],
    alwayslink = True,
)

# Registers the engine "mpi".
loden_library(
    name = "mpi",
    srcs = glob(["mpi/*.cc"]),
    hdrs = glob(["mpi/*.h"]),
    copts = ["-O3"],
    visibility = ["//:__pkg__"],
    deps = [
        ":headers",
        "@mpi",
    ],
    alwayslink = True,
)

# LODEN_CUDA_CHECK for NCCL's calls.
loden_library(
    name = "nccl_check",
    hdrs = ["cuda/nccl_check.h"],
    tags = ["cuda"],
    visibility = ["//visibility:public"],
    deps = [
        "//core/cuda:headers",
        "@cuda//:nccl",
    ],
)

# Registers the engine "nccl". It has no device code, so g++ compiles it.
loden_library(
    name = "nccl",
    srcs = glob(["cuda/*.cc"]),
    hdrs = ["cuda/nccl_handles.h"],
    tags = ["cuda"],
    visibility = ["//:__pkg__"],
    deps = [
        ":headers",
        ":nccl_check",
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
