load("//tools/build:defs.bzl", "loden_library")

package(default_testonly = True)

loden_library(
    name = "support",
    hdrs = ["support.h"],
    visibility = ["//tests:__subpackages__"],
    deps = [
        "//:loden",
        "@gtest",
    ],
)
