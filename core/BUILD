load("//tools/build:defs.bzl", "loden_library")

_FOLDERS = [
    "",
    "cpu/",
    "meta/",
    "sim/",
]

loden_library(
    name = "headers",
    hdrs = glob([folder + "*.h" for folder in _FOLDERS]),
    visibility = [
        "//core:__subpackages__",
        "//memory:__subpackages__",
    ],
)

loden_library(
    name = "core",
    srcs = glob([folder + "*.cc" for folder in _FOLDERS]),
    visibility = ["//:__pkg__"],
    deps = [
        ":headers",
        "//core/inter_process:host",
        "@eigen",
        "@gflags",
        "@glog",
        "@highway",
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
