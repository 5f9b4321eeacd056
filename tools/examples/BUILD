load("//tools/build:defs.bzl", "loden_binary", "loden_library")

package(default_visibility = ["//tests:__subpackages__"])

loden_binary(
    name = "search",
    srcs = ["search.cc"],
    data = ["//:docs"],
    deps = [
        ":program",
        ":search_index",
        "@gflags",
    ],
)

loden_library(
    name = "search_index",
    srcs = ["corpus.cc"],
    hdrs = [
        "corpus.h",
        "search_index.h",
    ],
    deps = [
        ":text",
        "//:kernels",
    ],
)

loden_binary(
    name = "classify",
    srcs = ["classify.cc"],
    deps = [
        ":labelled_text",
        ":program",
        ":team",
        ":text",
        "@gflags",
    ],
)

loden_library(
    name = "classifier",
    hdrs = ["classifier.h"],
    visibility = [
        "//tests:__subpackages__",
        "//tools/bench:__subpackages__",
    ],
    deps = ["//:kernels"],
)

loden_library(
    name = "labelled_text",
    srcs = [
        "labelled_text.cc",
        "tab_separated.cc",
    ],
    hdrs = [
        "labelled_text.h",
        "tab_separated.h",
    ],
    deps = [
        ":classifier",
        ":text",
    ],
)

loden_library(
    name = "program",
    hdrs = ["program.h"],
    deps = ["@gflags"],
)

loden_library(
    name = "team",
    hdrs = ["team.h"],
    deps = [
        ":classifier",
        "//:collective",
    ],
)

loden_library(
    name = "text",
    srcs = ["text.cc"],
    hdrs = ["text.h"],
    deps = [
        "//:loden",
        "@icu",
    ],
)

filegroup(
    name = "sources",
    srcs = ["CMakeLists.txt"] + glob([
        "*.cc",
        "*.h",
    ]),
)
