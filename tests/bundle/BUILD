load("//tools/build:defs.bzl", "loden_test")

loden_test(
    name = "run_test",
    size = "medium",
    data = ["//tools/bundle:runner"],
    deps = ["//tests/kit:process"],
)
