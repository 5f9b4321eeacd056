load("//tools/build:defs.bzl", "COPTS", "if_cuda", "loden_test")
load("//tools/build:kernel.bzl", "loden_kernel_plugin")

package(default_testonly = True)

SEPARATE_TESTS = [
    "attention_test",
    "generate_test",
    "matmul_test",
]

[loden_test(
    name = name,
    srcs = [
        name + ".cc",
        "awkward_sizes.h",
    ],
    tags = ["gpu"],
    deps = [
        "//:kernels",
        "//tests/kit:tensors",
    ],
) for name in SEPARATE_TESTS]

loden_test(
    name = "kernels_test",
    size = "medium",
    srcs = glob(
        [
            "*_test.cc",
            "*.h",
        ],
        exclude = [name + ".cc" for name in SEPARATE_TESTS],
    ),
    data = [":libswish.so"] + if_cuda([":libswish_cuda.so"]),
    tags = ["gpu"],
    deps = [
        "//:kernels",
        "//tests/core:support",
        "//tests/kit:tensors",
    ],
)

loden_kernel_plugin(
    name = "swish",
    srcs = ["swish_kernel.cc"],
    copts = COPTS,
    visibility = ["//tests:__subpackages__"],
)
