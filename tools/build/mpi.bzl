"""The repository @mpi: Open MPI. Bazel installs it only when a target needs it."""

load(":environment.bzl", "environment")

_BUILD = """
load("@rules_cc//cc:defs.bzl", "cc_library")

exports_files(["prefix.txt"])

cc_library(
    name = "mpi",
    hdrs = glob(["include/*"]),
    includes = ["include"],
    # It stays where it is, since it finds its own libraries and settings from there.
    linkopts = [
        "'{prefix}/lib/libmpi.so'",
        "'-Wl,-rpath,{prefix}/lib'",
    ],
    visibility = ["//visibility:public"],
)
"""

def _mpi_repository_impl(ctx):
    prefix = environment(ctx, "mpi")
    for header in ["mpi.h", "mpi_portable_platform.h"]:
        ctx.symlink(prefix + "/include/" + header, "include/" + header)
    ctx.file("prefix.txt", prefix)
    ctx.file("BUILD", _BUILD.format(prefix = prefix))

mpi_repository = repository_rule(implementation = _mpi_repository_impl)
