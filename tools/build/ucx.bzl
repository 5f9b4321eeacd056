"""The repository @ucx: the UCX of tools/environments/ucx.txt, installed when a target needs it."""

load(":environment.bzl", "environment")

_BUILD = """
load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "ucx",
    srcs = glob(["lib/*"]),
    hdrs = glob(["include/**"]),
    includes = ["include"],
    visibility = ["//visibility:public"],
)
"""

def _ucx_repository_impl(ctx):
    prefix = environment(ctx, "ucx")
    for folder in ["ucp", "ucs"]:
        ctx.symlink(prefix + "/include/" + folder, "include/" + folder)
    for name in ["ucm", "ucp", "ucs", "uct"]:
        ctx.symlink("%s/lib/lib%s.so.0" % (prefix, name), "lib/lib%s.so.0" % name)
    ctx.file("BUILD", _BUILD)

ucx_repository = repository_rule(implementation = _ucx_repository_impl)
