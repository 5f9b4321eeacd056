load("//tools/build:defs.bzl", "loden_test")

package(default_testonly = True)

# It takes up to 5 GiB, and is too slow for a sanitizer.
loden_test(
    name = "large_test",
    size = "large",
    tags = [
        "gpu",
        "optimized",
        "resources:memory:5120",
    ],
    deps = [
        "//:kernels",
        "//tests/kit",
    ],
)
