load("//tools/build:defs.bzl", "loden_shared_library")

# Open MPI's mpirun, kept to this machine. It builds the MPI plugin too.
# buildifier: disable=native-sh-binary
sh_binary(
    name = "mpirun",
    srcs = ["mpirun.sh"],
    data = [
        ":libloopback.so",
        ":prefix",
        "//:mpi",
    ],
    visibility = ["//visibility:public"],
)

loden_shared_library(
    name = "libloopback.so",
    srcs = ["loopback.cc"],
)

genrule(
    name = "prefix",
    srcs = ["@mpi//:prefix.txt"],
    outs = ["prefix.txt"],
    cmd = "cp $< $@",
)
