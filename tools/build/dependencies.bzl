"""Repositories for the libraries that Loden needs: pinned ones, unless the workspace has its own."""

load("//tools/package:tools.bzl", "package_tools")
load(":cuda_toolkit.bzl", "cuda_toolkit")
load(":environment.bzl", "build_prefix")
load(":mpi.bzl", "mpi_repository")
load(":ucx.bzl", "ucx_repository")

_BUILD = """
load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "{name}",
    srcs = glob(["lib/*"], allow_empty = True),
    hdrs = glob(["include/**"]),
    defines = {defines},
    includes = ["include"],
    linkopts = {linkopts},
    visibility = ["//visibility:public"],
    deps = {deps},
)
"""

def _hosts_library(ctx, prefix):
    """The path of lib<name>.so.<version>. Of several, the soname is the shortest."""
    stem = "lib%s.so." % ctx.name
    folders = [ctx.path(prefix + "/" + folder) for folder in ["lib/x86_64-linux-gnu", "lib64", "lib"]]
    for folder in [folder for folder in folders if folder.exists]:
        names = [file.basename for file in folder.readdir() if file.basename.startswith(stem)]
        if names:
            return folder.get_child(sorted(names, key = len)[0])
    fail("LODEN_HOST_PREFIX is %s, which has no shared library lib%s.so" % (prefix, ctx.name))

def _prefix_library_impl(ctx):
    hosts_prefix = ctx.getenv("LODEN_HOST_PREFIX") if ctx.attr.may_be_hosts else None
    prefix = hosts_prefix or build_prefix(ctx)
    if hosts_prefix:
        libraries = [_hosts_library(ctx, prefix)]
    else:
        libraries = [ctx.path(prefix + "/lib/" + library) for library in ctx.attr.libraries]
        libraries = [path.realpath if path.basename.endswith(".so") else path for path in libraries]
    for path in ctx.attr.headers:
        ctx.symlink(prefix + "/include/" + path, "include/" + path.split("/")[-1])
    for library in libraries:
        ctx.symlink(library, "lib/" + library.basename)

    # So that the libraries find those that they need in turn. The pinned compiler adds this itself.
    linkopts = []
    if libraries and not ctx.getenv("LODEN_PREFIX"):
        linkopts = ["-Wl,--disable-new-dtags,-rpath,%s" % libraries[0].dirname]
    ctx.file("BUILD", _BUILD.format(
        name = ctx.name,
        defines = ctx.attr.defines,
        deps = ctx.attr.deps,
        linkopts = linkopts,
    ))

_prefix_library = repository_rule(
    implementation = _prefix_library_impl,
    attrs = {
        "defines": attr.string_list(),
        "deps": attr.string_list(),
        "headers": attr.string_list(doc = "Folders under the prefix's include/."),
        "libraries": attr.string_list(doc = "Shared libraries, by soname or by a link to it."),
        "may_be_hosts": attr.bool(doc = "Whether LODEN_HOST_PREFIX replaces it."),
    },
)

def _alias_repository_impl(ctx):
    alias = 'alias(name = %r, actual = %r, visibility = ["//visibility:public"])'
    ctx.file("BUILD", alias % (ctx.name, str(ctx.attr.actual)))

_alias_repository = repository_rule(
    implementation = _alias_repository_impl,
    attrs = {"actual": attr.label()},
)

# glog and gflags are shared libraries because a second copy of either ends the process.
_LIBRARIES = {
    "benchmark": dict(headers = ["benchmark"], libraries = ["libbenchmark.so.1"]),
    "dlpack": dict(headers = ["dlpack"]),
    "eigen": dict(headers = ["eigen3/Eigen", "eigen3/unsupported"]),
    "gflags": dict(headers = ["gflags"], libraries = ["libgflags.so.2.3"], may_be_hosts = True),
    "glog": dict(
        headers = ["glog"],
        libraries = ["libglog.so.2"],
        defines = ["GLOG_USE_GLOG_EXPORT"],
        deps = ["@gflags"],
        may_be_hosts = True,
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
    "openssl": dict(headers = ["openssl"], libraries = ["libcrypto.so.3"]),
    "simdjson": dict(headers = ["simdjson.h"], libraries = ["libsimdjson.so.33"]),
}

def loden_dependencies(**own):
    """Declares each library that the workspace has not declared already.

    Args:
      **own: The workspace's targets to use, as in `gtest = "@googletest//:gtest"`. Those for glog
        and gflags must be shared libraries.
    """
    for name, target in own.items():
        if name not in _LIBRARIES:
            fail("Loden has no dependency '%s', only %s" % (name, ", ".join(_LIBRARIES)))
        _alias_repository(name = name, actual = target)
    for name, attributes in _LIBRARIES.items():
        if not native.existing_rule(name):
            _prefix_library(name = name, **attributes)
    package_tools(name = "package_tools")
    if not native.existing_rule("cuda"):
        cuda_toolkit(name = "cuda")
    if not native.existing_rule("mpi"):
        mpi_repository(name = "mpi")
    if not native.existing_rule("ucx"):
        ucx_repository(name = "ucx")
