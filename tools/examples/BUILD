load("//tools/build:defs.bzl", "loden_binary", "loden_library")

package(default_visibility = ["//tests:__subpackages__"])

loden_binary(
    name = "search",
    srcs = ["search.cc"],
    data = ["//:docs"],
    deps = [
        ":search_index",
        "@gflags",
    ],
)

loden_library(
    name = "search_index",
    srcs = [
        "corpus.cc",
        "text.cc",
    ],
    hdrs = [
        "corpus.h",
        "search_index.h",
        "text.h",
    ],
    deps = [
        "//:kernels",
        "@icu",
    ],
)
