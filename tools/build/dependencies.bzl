"""Repositories for the libraries in the environment that tools/bazel makes."""

load(":cuda_toolkit.bzl", "cuda_toolkit")

_BUILD = """
load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "{name}",
    srcs = glob(["lib/*"], allow_empty = True),
    hdrs = glob(["include/**"]),
    defines = {defines},
    includes = ["include"],
    visibility = ["//visibility:public"],
    deps = {deps},
)
"""

def _prefix_library_impl(ctx):
    prefix = ctx.getenv("LODEN_PREFIX")
    if not prefix:
        fail("LODEN_PREFIX is not set: run Bazel through tools/bazel")
    for path in ctx.attr.headers:
        ctx.symlink(prefix + "/include/" + path, "include/" + path.split("/")[-1])
    for library in ctx.attr.libraries:
        path = ctx.path(prefix + "/lib/" + library)
        ctx.symlink(path, "lib/" + (path.realpath.basename if library.endswith(".so") else library))
    ctx.file("BUILD", _BUILD.format(name = ctx.name, defines = ctx.attr.defines, deps = ctx.attr.deps))

_prefix_library = repository_rule(
    implementation = _prefix_library_impl,
    attrs = {
        "defines": attr.string_list(),
        "deps": attr.string_list(),
        "headers": attr.string_list(doc = "Folders under the prefix's include/."),
        "libraries": attr.string_list(doc = "Shared libraries, by soname or by a link to it."),
    },
)

# glog and gflags are shared libraries because a second copy of either ends the process.
_LIBRARIES = {
    "benchmark": dict(headers = ["benchmark"], libraries = ["libbenchmark.so.1"]),
    "dlpack": dict(headers = ["dlpack"]),
    "eigen": dict(headers = ["eigen3/Eigen", "eigen3/unsupported"]),
    "gflags": dict(headers = ["gflags"], libraries = ["libgflags.so.2.3"]),
    "glog": dict(
        headers = ["glog"],
        libraries = ["libglog.so.2"],
        defines = ["GLOG_USE_GLOG_EXPORT"],
        deps = ["@gflags"],
    ),
    "gtest": dict(
        headers = ["gmock", "gtest"],
        libraries = ["libgmock.so", "libgtest.so"],  # The links belong to the same release as the headers.
    ),
    "highway": dict(headers = ["hwy"], libraries = ["libhwy.so.1", "libhwy_contrib.so.1"], defines = ["HWY_SHARED_DEFINE"]),
    "icu": dict(headers = ["unicode"], libraries = ["libicudata.so.78", "libicuuc.so.78"]),
    "libdeflate": dict(headers = ["libdeflate.h"], libraries = ["libdeflate.so.0"]),
    "minizip": dict(headers = ["minizip"], libraries = ["libminizip.so.1"]),
    "nlohmann_json": dict(headers = ["nlohmann"]),
    "onednn": dict(headers = ["oneapi"], libraries = ["libdnnl.so.3"]),
    "simdjson": dict(headers = ["simdjson.h"], libraries = ["libsimdjson.so.33"]),
}

def loden_dependencies():
    """Declares each library that the workspace has not declared already."""
    for name, attributes in _LIBRARIES.items():
        if not native.existing_rule(name):
            _prefix_library(name = name, **attributes)
    if not native.existing_rule("cuda"):
        cuda_toolkit(name = "cuda")
