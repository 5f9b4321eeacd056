load("//tools/build:defs.bzl", "loden_library", "loden_test")

loden_library(
    name = "batches",
    testonly = True,
    srcs = ["batches.cc"],
    hdrs = ["batches.h"],
    copts = ["-O1"],
    deps = ["//tests/kit"],
)

loden_library(
    name = "one_batch",
    testonly = True,
    hdrs = ["one_batch.h"],
    deps = [
        "//:kernels",
        "//tests/kit",
    ],
)

# A program for each file.
[
    loden_test(
        name = source.removesuffix(".cc"),
        size = "medium",
        tags = ["gpu"],
        deps = [
            ":batches",
            ":one_batch",
            "//:kernels",
            "//tests/kit",
        ],
    )
    for source in glob(
        ["*_test.cc"],
        exclude = ["huge_pad_test.cc"],
    )
]

# It needs 2.2 GB.
loden_test(
    name = "huge_pad_test",
    size = "large",
    tags = ["optimized"],
    deps = [
        "//:kernels",
        "//tests/kit",
    ],
)
