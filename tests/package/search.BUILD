# `search` as a package of another workspace.
load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library")

cc_library(
    name = "headers",
    hdrs = glob(["*.h"]),
    include_prefix = "loden/tools/examples",
)

cc_binary(
    name = "search",
    srcs = [
        "corpus.cc",
        "search.cc",
        "text.cc",
    ],
    deps = [
        ":headers",
        "@gflags",
        "@icu",
        "@loden//:kernels",
    ],
)
