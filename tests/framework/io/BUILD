load("//tools/build:defs.bzl", "loden_library", "loden_test")

package(default_testonly = True)

# The fuzzers use it too.
loden_library(
    name = "samples",
    srcs = ["samples.cc"],
    hdrs = ["samples.h"],
    copts = ["-O1"],
    visibility = ["//tools/fuzzing:__pkg__"],
    deps = ["//:io"],
)

loden_library(
    name = "support",
    srcs = ["support.cc"],
    hdrs = ["support.h"],
    copts = ["-O1"],
    deps = [
        ":samples",
        "//framework/io:internal_headers",
        "//tests/kit:main",
    ],
)

loden_test(
    name = "io_test",
    size = "medium",
    srcs = [
        "atomic_save_test.cc",
        "bad_files_test.cc",
        "layouts_test.cc",
        "tool_test.cc",
    ],
    env_inherit = ["LODEN_TEST_DATA"],
    deps = [
        ":support",
        "//framework/io:internal_headers",
        "//tools/cli:commands",
    ],
)

loden_test(
    name = "round_trip_test",
    size = "medium",
    tags = ["gpu"],
    deps = [":support"],
)
