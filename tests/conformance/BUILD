load("@cuda//:toolkit.bzl", "NVCC")
load("//tools/build:defs.bzl", "loden_test")

[
    config_setting(
        name = sanitizer,
        values = {"platform_suffix": sanitizer},
    )
    for sanitizer in ("asan", "tsan")
]

# Sanitized builds leave CUDA out.
_CUDA_PLUGIN = select({
    ":asan": [],
    ":tsan": [],
    "//conditions:default": ["//:libloden_cuda.so"] if NVCC else [],
})

loden_test(
    name = "conformance_test",
    size = "medium",
    srcs = [
        "allocator_test.cc",
        "backend_test.cc",
    ],
    data = _CUDA_PLUGIN,
    deps = ["//tests/memory:support"],
)
