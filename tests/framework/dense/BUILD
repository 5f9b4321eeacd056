load("//tools/build:defs.bzl", "loden_test")

package(default_testonly = True)

[
    loden_test(
        name = source.removesuffix(".cc"),
        tags = ["gpu"],
        deps = ["//tests/kit"],
    )
    for source in glob(["*_test.cc"])
]
