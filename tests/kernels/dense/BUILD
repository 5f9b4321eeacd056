load("@cuda//:toolkit.bzl", "NVCC")
load("//tools/build:defs.bzl", "loden_test")

package(default_testonly = True)

[
    loden_test(
        name = source.removesuffix(".cc"),
        size = "medium",
        srcs = [
            source,
            "references.h",
        ],
        data = ["//:cuda"] if NVCC else [],
        deps = [
            "//:kernels",
            "//tests/kit",
        ],
    )
    for source in glob(["*_test.cc"])
]
