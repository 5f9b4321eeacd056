load("@loden//tools/build:kernel.bzl", "loden_kernel_plugin")
load("@rules_cc//cc:defs.bzl", "cc_test")

loden_kernel_plugin(
    name = "acme",
    srcs = [
        "rms_norm.cc",
        "rms_norm_grad.cc",
        "swish.cc",
    ],
    copts = [
        "-Wall",
        "-Werror",
    ],
    visibility = ["//visibility:public"],
)

cc_test(
    name = "acme_test",
    size = "small",
    srcs = ["acme_test.cc"],
    data = [":libacme.so"],
    local_defines = ["ACME_PLUGIN='\"./$(rootpath :libacme.so)\"'"],
    deps = ["@loden//tests/kit"],
)

filegroup(
    name = "sources",
    srcs = glob(["*"]),
    visibility = ["//visibility:public"],
)
