"""Macros that give Loden's own targets their common flags."""

load("@cuda//:toolkit.bzl", "NVCC")
load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library", "cc_test")

COPTS = [
    "-Wall",
    "-Wextra",
    "-Wshadow",
    "-Werror",
    "-fno-plt",
    "-fno-semantic-interposition",
    "-fvisibility-inlines-hidden",
]

def loden_library(name, copts = [], **kwargs):
    """A library whose headers are included as "loden/<package>/<file>.h"."""
    cc_library(
        name = name,
        copts = COPTS + copts,
        include_prefix = "loden/" + native.package_name(),
        linkstatic = True,
        **kwargs
    )

def loden_shared_library(name, copts = [], linkopts = [], **kwargs):
    """A shared library or plugin; `name` is its file name."""
    cc_binary(
        name = name,
        copts = COPTS + copts,
        linkopts = ["-Wl,-soname," + name, "-Wl,-Bsymbolic-functions"] + linkopts,
        linkshared = True,
        **kwargs
    )

def loden_binary(name, copts = [], **kwargs):
    cc_binary(name = name, copts = COPTS + copts, **kwargs)

def if_cuda(labels):
    """`labels` where there is a toolkit, except in sanitized builds, which leave CUDA out."""
    return select({
        Label("//tests/kit:asan"): [],
        Label("//tests/kit:tsan"): [],
        "//conditions:default": labels if NVCC else [],
    })

def _cuda_plugins(deps):
    if Label("//:kernels") in [native.package_relative_label(dep) for dep in deps]:
        return [Label("//tests/kit:cuda_with_kernels")]
    return [Label("//tests/kit:cuda")]

def loden_test(name, srcs = None, copts = [], deps = [], data = [], tags = [], size = "small", **kwargs):
    """A GoogleTest program that links libloden.so.

    Args:
      name: The target's name.
      srcs: By default, `<name>.cc`.
      copts: As for cc_test.
      deps: As for cc_test.
      data: As for cc_test.
      tags: "gpu" marks a test with cases on CUDA. It goes into tools/gpu_bundle, and gets the
        back end's plugin, and that of the stock kernels if `deps` names //:kernels.
      size: As for cc_test.
      **kwargs: As for cc_test.
    """
    cc_test(
        name = name,
        srcs = srcs or [name + ".cc"],
        copts = COPTS + ["-O1"] + copts,
        deps = deps + [Label("//tests/kit:main")],
        data = data + (_cuda_plugins(deps) if "gpu" in tags else []),
        tags = tags,
        size = size,
        **kwargs
    )
