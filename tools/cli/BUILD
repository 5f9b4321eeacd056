load("//tools/build:defs.bzl", "loden_binary", "loden_library")

loden_binary(
    name = "loden",
    srcs = ["main.cc"],
    # Only `info` loads it, so the other commands start without it.
    data = ["//:libloden_kernels.so"],
    visibility = ["//visibility:public"],
    deps = [":commands"],
)

loden_library(
    name = "commands",
    srcs = [
        "command_line.cc",
        "convert.cc",
        "info.cc",
        "inspect.cc",
    ],
    hdrs = ["commands.h"],
    visibility = ["//tests:__subpackages__"],
    deps = [
        "//:io",
        "//framework/io:internal_headers",
    ],
)
