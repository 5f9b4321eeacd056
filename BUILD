load("@rules_cc//cc:defs.bzl", "cc_library")
load("//tools/build:defs.bzl", "loden_shared_library")

package(default_visibility = ["//visibility:public"])

# The core: enough for tensors, and for operators of one's own.
cc_library(
    name = "loden",
    srcs = [":libloden.so"],
    deps = ["//framework:headers"],
)

loden_shared_library(
    name = "libloden.so",
    deps = [
        "//core",
        "//memory",
    ],
)

loden_shared_library(
    name = "libloden_cuda.so",
    tags = ["cuda"],
    deps = [
        ":loden",
        "//core/cuda",
    ],
)
