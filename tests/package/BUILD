load("@cuda//:toolkit.bzl", "NVCC")

# Manual, since it needs the machine's own g++, CMake and pkg-config.
# buildifier: disable=native-sh-test
sh_test(
    name = "archive_test",
    size = "large",
    srcs = ["archive_test.sh"],
    args = ["$(rootpath //:package)"] + NVCC[-1:],
    data = [
        "host.cc",
        "paragraphs.txt",
        "//:package",
        "//tools/examples:sources",
        "//tools/examples/operator:sources",
    ],
    env_inherit = [
        "LODEN_PREFIX",
        "PATH",
    ],
    tags = ["manual"],
)
