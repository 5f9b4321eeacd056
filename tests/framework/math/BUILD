load("//tools/build:defs.bzl", "loden_test")
load("//tools/build:kernel.bzl", "KERNEL_COPTS")

loden_test(
    name = "math_test",
    copts = KERNEL_COPTS,
)
