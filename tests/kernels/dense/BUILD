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
        tags = ["gpu"],
        deps = [
            "//:kernels",
            "//tests/kit",
        ],
    )
    for source in glob(["*_test.cc"])
]
