load("//tools/build:defs.bzl", "loden_library")

package(default_visibility = ["//tools/bench:__subpackages__"])

# Code that Loden and its peers both run.
loden_library(
    name = "alloc",
    hdrs = [
        "alloc.h",
        "team.h",
    ],
    deps = [
        "//:loden",
        "//tools/bench/harness",
    ],
)

loden_library(
    name = "dense",
    hdrs = ["dense.h"],
    deps = ["//tools/bench/harness"],
)

loden_library(
    name = "ragged",
    hdrs = ["ragged.h"],
)
