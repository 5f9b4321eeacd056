"""Macros that give Loden's own targets their common flags."""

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

def loden_test(name, srcs = None, copts = [], deps = [], size = "small", **kwargs):
    """A GoogleTest program, by default from `<name>.cc`, that links libloden.so."""
    cc_test(
        name = name,
        srcs = srcs or [name + ".cc"],
        copts = COPTS + ["-O1"] + copts,
        deps = deps + [Label("//tests/kit:main")],
        size = size,
        **kwargs
    )
