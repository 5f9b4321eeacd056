load("//tools/build:defs.bzl", "loden_library", "loden_test")

package(default_testonly = True)

loden_library(
    name = "support",
    hdrs = ["support.h"],
    visibility = ["//tests/conformance:__pkg__"],
    deps = ["//tests/core:support"],
)

loden_test(
    name = "allocators_test",
    srcs = [
        "caching_allocator_test.cc",
    ],
    deps = [
        ":support",
    ],
)

loden_test(
    name = "ordering_test",
    size = "medium",
    srcs = [
        "dropped_wait_test.cc",
        "injected_failure_test.cc",
        "ordering_test.cc",
        "random_program_test.cc",
    ],
    deps = [":support"],
)
