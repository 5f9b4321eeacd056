load("//tools/build:defs.bzl", "loden_library")

# A package of its own, so that only those who ask for Eigen get it. It is public as //:eigen.
loden_library(
    name = "eigen",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//:__pkg__"],
    deps = [
        "//framework:headers",
        "@eigen",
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
