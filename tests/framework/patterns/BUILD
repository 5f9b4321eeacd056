load("//tools/build:defs.bzl", "loden_test")

# They have functors of their own, so that sanitizer builds need not compile the stock kernels.
[
    loden_test(
        name = source.removesuffix(".cc"),
        size = "medium",
        srcs = [
            source,
            "support.h",
        ],
        copts = ["-fopenmp-simd"],
        deps = ["//tests/kit"],
    )
    for source in glob(["*_test.cc"])
]
