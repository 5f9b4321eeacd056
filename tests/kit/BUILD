load("//tools/build:defs.bzl", "if_cuda", "loden_library", "loden_test")

package(
    default_testonly = True,
    default_visibility = ["//visibility:public"],
)

# The public kit, with a main function: "loden/tests/kit/kit.h".
loden_library(
    name = "kit",
    srcs = [
        "formula.cc",
        "gradient.cc",
        "layouts.cc",
        "matchers.cc",
        "reference.cc",
        "subject.cc",
        "usage.cc",
    ],
    hdrs = [
        "formula.h",
        "gradient.h",
        "kit.h",
        "layouts.h",
        "matchers.h",
        "reference.h",
        "subject.h",
        "usage.h",
    ],
    copts = ["-O1"],
    deps = [
        ":main",
        ":tensors",
    ],
)

loden_test(
    name = "kit_test",
    tags = ["gpu"],
    deps = [":kit"],
)

loden_library(
    name = "main",
    srcs = ["main.cc"],
    hdrs = [
        "errors.h",
        "places.h",
    ],
    deps = [
        "//:loden",
        "@gflags",
        "@gtest",
    ],
)

# The part of the kit that the framework's own tests use.
loden_library(
    name = "tensors",
    srcs = [
        "array.cc",
        "compare.cc",
        "targets.cc",
        "tensors.cc",
    ],
    hdrs = [
        "array.h",
        "compare.h",
        "counting_pool.h",
        "targets.h",
        "tensors.h",
    ],
    copts = ["-O1"],
    deps = [
        "//:loden",
        "@gtest",
    ],
)

loden_library(
    name = "process",
    srcs = ["process.cc"],
    hdrs = ["process.h"],
    copts = ["-O1"],
    deps = ["//:loden"],
)

[
    config_setting(
        name = sanitizer,
        values = {"platform_suffix": sanitizer},
    )
    for sanitizer in ("asan", "tsan")
]

# What loden_test gives a test with the tag "gpu".
filegroup(
    name = "cuda",
    srcs = if_cuda(["//:libloden_cuda.so"]),
)

filegroup(
    name = "cuda_with_kernels",
    srcs = if_cuda(["//:cuda"]),
)
