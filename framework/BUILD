load("//tools/build:defs.bzl", "loden_library")

loden_library(
    name = "headers",
    hdrs = glob(["**/*.h"]),
    visibility = ["//visibility:public"],
    deps = ["//memory:headers"],
)
