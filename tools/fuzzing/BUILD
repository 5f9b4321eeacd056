load("//tools/build:defs.bzl", "loden_library")

# tools/fuzz builds the real program, with clang. This keeps the source compiling, and linted.
loden_library(
    name = "fuzzer",
    testonly = True,
    srcs = ["fuzzer.cc"],
    deps = [
        "//tests/framework/io:samples",
        "@gflags",
    ],
)
