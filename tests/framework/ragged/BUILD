load("//tools/build:defs.bzl", "loden_test")

loden_test(
    name = "batches_test",
    deps = ["//tests/kit"],
)

loden_test(
    name = "copy_runs_test",
    size = "medium",
    deps = ["//tests/kit"],
)
