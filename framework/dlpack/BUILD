load("//tools/build:defs.bzl", "loden_library")

package(default_visibility = ["//:__pkg__"])

# Part of //:loden.
loden_library(
    name = "headers",
    hdrs = ["dlpack.h"],
    deps = ["//framework:headers"],
)

loden_library(
    name = "dlpack",
    srcs = glob(["*.cc"]),
    hdrs = ["names.h"],
    deps = [
        ":headers",
        "@dlpack",
    ],
    alwayslink = True,
)

filegroup(
    name = "sources",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    visibility = ["//tests/structure:__pkg__"],
)
