load("@rules_cc//cc:defs.bzl", "cc_library")
load("//tools/build:defs.bzl", "loden_shared_library")

package(default_visibility = ["//visibility:public"])

# The core: enough for tensors, and for operators of one's own.
cc_library(
    name = "loden",
    srcs = [":libloden.so"],
    deps = ["//framework:headers"],
)

# The core and the stock operators: "loden/loden.h".
cc_library(
    name = "kernels",
    srcs = [":libloden_kernels.so"],
    deps = [
        ":loden",
        "//kernels:umbrella",
    ],
)

# Views to and from Eigen, and its expressions on a Context: "loden/framework/eigen/*.h".
cc_library(
    name = "eigen",
    deps = [
        ":loden",
        "//framework/eigen",
    ],
)

# The core, "loden/framework/dlpack/dlpack.h" and DLPack's own header.
cc_library(
    name = "dlpack",
    deps = [
        ":loden",
        "//framework/dlpack:headers",
        "@dlpack",
    ],
)

# safetensors, NumPy and Paddle files: "loden/framework/io/files.h".
cc_library(
    name = "io",
    srcs = [":libloden_io.so"],
    deps = [
        ":loden",
        "//framework/io:headers",
    ],
)

# Channels and pipes: "loden/framework/channel/*.h".
cc_library(
    name = "channel",
    srcs = [":libloden_channel.so"],
    deps = [
        ":loden",
        "//framework/channel:headers",
    ],
)

loden_shared_library(
    name = "libloden_channel.so",
    deps = [
        ":loden",
        "//framework/channel",
    ],
)

# The plugin for channels between hosts. It is found beside libloden.so when one is opened.
loden_shared_library(
    name = "libloden_ucx.so",
    deps = [
        ":channel",
        "//framework/channel:ucx",
    ],
)

# The plugins that add the place "cuda". They are found beside libloden.so when it is asked for.
filegroup(
    name = "cuda",
    srcs = [
        ":libloden_cuda.so",
        ":libloden_kernels_cuda.so",
    ],
    tags = ["cuda"],
)

# Collectives between ranks: "loden/framework/collective/communicator.h".
cc_library(
    name = "collective",
    srcs = [":libloden_collective.so"],
    deps = [
        ":loden",
        "//framework/collective:headers",
    ],
)

# The plugins that add its engines. They are found beside libloden.so when they are asked for.
filegroup(
    name = "mpi",
    srcs = [":libloden_mpi.so"],
)

filegroup(
    name = "nccl",
    srcs = [":libloden_nccl.so"],
    tags = ["cuda"],
)

loden_shared_library(
    name = "libloden_collective.so",
    deps = [
        ":loden",
        "//framework/collective",
    ],
)

loden_shared_library(
    name = "libloden_mpi.so",
    deps = [
        ":collective",
        "//framework/collective:mpi",
    ],
)

loden_shared_library(
    name = "libloden_nccl.so",
    tags = ["cuda"],
    deps = [
        ":collective",
        "//framework/collective:nccl",
    ],
)

loden_shared_library(
    name = "libloden.so",
    deps = [
        "//core",
        "//framework",
        "//framework:kernels",
        "//framework/dlpack",
        "//memory",
    ],
)

loden_shared_library(
    name = "libloden_kernels.so",
    deps = [
        ":loden",
        "//kernels",
        "//kernels:host",
    ],
)

loden_shared_library(
    name = "libloden_io.so",
    deps = [
        ":loden",
        "//framework/io",
    ],
)

loden_shared_library(
    name = "libloden_cuda.so",
    tags = ["cuda"],
    deps = [
        ":loden",
        "//core/cuda",
        "//framework:kernels_cuda",
    ],
)

loden_shared_library(
    name = "libloden_kernels_cuda.so",
    tags = ["cuda"],
    deps = [
        ":loden",
        "//kernels:kernels_cuda",
    ],
)

# bazel-bin/tools/package/loden.tar.gz, for builds that do not use Bazel.
alias(
    name = "package",
    testonly = True,
    actual = "//tools/package:loden",
    tags = ["manual"],
)

filegroup(
    name = "docs",
    srcs = ["README.md"] + glob(["docs/*.md"]),
)
