load("//tools/build:defs.bzl", "loden_binary", "loden_library", "loden_test")

package(default_testonly = True)

loden_test(
    name = "communicator_test",
    deps = ["//:collective"],
)

loden_library(
    name = "suite",
    srcs = glob(["suite*.cc"]),
    hdrs = ["suite.h"],
    copts = ["-O0"],
    tags = ["optimized"],
    deps = [
        "//:collective",
        "//tests/kit:main",
        "//tests/kit:tensors",
    ],
    alwayslink = True,
)

loden_test(
    name = "nccl_test",
    size = "medium",
    data = ["//:nccl"],
    tags = [
        "cuda",
        "gpu",
    ],
    deps = [
        ":suite",
        "//framework/collective:nccl_check",
    ],
)

# Open MPI is not built for the sanitizers, so they leave these out.
loden_test(
    name = "mpi_test",
    size = "large",
    data = [":mpi_rank"],
    tags = [
        "block-network",
        "optimized",
    ],
    deps = [":mpirun"],
)

loden_binary(
    name = "mpi_rank",
    srcs = ["mpi_rank.cc"],
    copts = ["-O0"],
    tags = ["optimized"],
    deps = [":suite"],
)

loden_library(
    name = "mpirun",
    hdrs = ["mpirun.h"],
    data = ["//tools/mpi:mpirun"],
    tags = ["optimized"],
    visibility = ["//tests:__subpackages__"],
    deps = ["//tests/kit:process"],
)
