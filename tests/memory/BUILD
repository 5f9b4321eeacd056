load("//tools/build:defs.bzl", "loden_library", "loden_test")

package(default_testonly = True)

loden_library(
    name = "support",
    hdrs = ["support.h"],
    visibility = ["//tests:__subpackages__"],
    deps = ["//tests/core:support"],
)

loden_test(
    name = "allocators_test",
    size = "medium",
    srcs = [
        "allocators_test.cc",
        "caching_allocator_test.cc",
        "memory_trace_test.cc",
    ],
    deps = [
        ":support",
        "@gflags",
        "@nlohmann_json",
    ],
)

loden_test(
    name = "mixed_vector_test",
    size = "medium",
    srcs = [
        "mixed_vector_model_test.cc",
        "mixed_vector_test.cc",
        "vector_kernels.h",
    ],
    deps = [":support"],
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
