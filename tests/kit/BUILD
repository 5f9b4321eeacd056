load("//tools/build:defs.bzl", "loden_library")

package(
    default_testonly = True,
    default_visibility = ["//visibility:public"],
)

loden_library(
    name = "main",
    srcs = ["main.cc"],
    hdrs = glob(["*.h"]),
    deps = [
        "//:loden",
        "@gflags",
        "@gtest",
    ],
)
