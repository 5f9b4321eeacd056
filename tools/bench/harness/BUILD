load("//tools/build:defs.bzl", "loden_library")

package(default_visibility = ["//tools/bench:__subpackages__"])

# The `main` of every worker, and what a worker's operations are written with.
loden_library(
    name = "harness",
    srcs = [
        "arguments.cc",
        "main.cc",
        "operation.cc",
    ],
    hdrs = [
        "arguments.h",
        "formulation.h",
        "operation.h",
    ],
    deps = ["@benchmark"],
)
