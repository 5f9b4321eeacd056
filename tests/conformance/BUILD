load("//tools/build:defs.bzl", "loden_test")

loden_test(
    name = "conformance_test",
    size = "medium",
    srcs = [
        "allocator_test.cc",
        "backend_test.cc",
        "graph_test.cc",
        "transfer_test.cc",
    ],
    tags = ["gpu"],
    deps = ["//tests/memory:support"],
)
