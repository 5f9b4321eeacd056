load("//tools/build:defs.bzl", "loden_library")

loden_library(
    name = "headers",
    hdrs = glob(["**/*.h"]),
    visibility = ["//framework:__subpackages__"],
    deps = ["//core:headers"],
)

loden_library(
    name = "memory",
    srcs = glob(["**/*.cc"]),
    visibility = ["//:__pkg__"],
    deps = [
        ":headers",
        "@gflags",
        "@glog",
        "@nlohmann_json",
    ],
    alwayslink = True,
)

filegroup(
    name = "sources",
    srcs = glob([
        "**/*.cc",
        "**/*.h",
    ]),
    visibility = ["//tests/structure:__pkg__"],
)
