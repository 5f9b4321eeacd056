"""The TensorPipe peer: Debian's packages, unpacked with no root when a target needs them."""

_BUILD = """
load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "tensorpipe",
    srcs = glob([
        "usr/lib/*/libtensorpipe.so.0",
        "usr/lib/*/libuv.so.1",
    ]),
    hdrs = glob(["usr/include/**"]),
    includes = ["usr/include"],
    visibility = ["//visibility:public"],
)
"""

_PACKAGES = ["libnop-dev", "libtensorpipe-dev", "libtensorpipe0", "libuv1"]

def _run(ctx, command):
    result = ctx.execute(command)
    if result.return_code != 0:
        fail("cannot install TensorPipe, which needs Debian 12's package lists: " + result.stderr)

def _tensorpipe_repository_impl(ctx):
    _run(ctx, ["apt-get", "download"] + _PACKAGES)
    for file in ctx.path(".").readdir():
        if file.basename.endswith(".deb"):
            _run(ctx, ["dpkg-deb", "--extract", file, "."])
    ctx.file("BUILD", _BUILD)

tensorpipe_repository = repository_rule(implementation = _tensorpipe_repository_impl)
