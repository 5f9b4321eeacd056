load("//tools/build:defs.bzl", "loden_library")

# A package of its own, since only back ends and channels need it.
loden_library(
    name = "headers",
    hdrs = ["inter_process.h"],
    visibility = ["//visibility:public"],
)

loden_library(
    name = "host",
    srcs = ["host_inter_process.cc"],
    visibility = ["//core:__pkg__"],
    deps = [
        ":headers",
        "//core:headers",
    ],
)

filegroup(
    name = "sources",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    visibility = ["//tests/structure:__pkg__"],
)
