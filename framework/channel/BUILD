load("//tools/build:defs.bzl", "loden_library")

# A package and a shared library of its own, so that libloden.so stays small. It is public as
# //:channel.
package(default_visibility = ["//:__pkg__"])

loden_library(
    name = "headers",
    hdrs = glob(
        ["**/*.h"],
        exclude = ["ucx/*"],
    ),
    deps = [
        "//core/inter_process:headers",
        "//framework:headers",
    ],
)

loden_library(
    name = "channel",
    srcs = glob(
        ["**/*.cc"],
        exclude = ["ucx/*"],
    ),
    deps = [
        ":headers",
        "@glog",
        "@openssl",
    ],
    alwayslink = True,
)

loden_library(
    name = "ucx",
    srcs = glob(["ucx/*.cc"]),
    hdrs = glob(["ucx/*.h"]),
    deps = [
        ":headers",
        "@ucx",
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
