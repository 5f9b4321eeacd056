load("@cuda//:toolkit.bzl", "NVCC")
load("//tools/build:defs.bzl", "COPTS", "loden_test")
load("//tools/build:kernel.bzl", "loden_kernel_plugin")

package(default_testonly = True)

# Kernels that use accessors and Eigen, so that nvcc compiles those too.
loden_kernel_plugin(
    name = "interop",
    srcs = ["interop_kernel.cc"],
    copts = COPTS + ["-O1"],
    nvcc_opts = ["-diag-suppress=20014"],  # Eigen's evaluators call host code from the host.
    deps = ["//:eigen"],
)

_PLUGINS = [":libinterop.so"] + ([
    ":libinterop_cuda.so",
    "//:libloden_cuda.so",
] if NVCC else [])

loden_test(
    name = "kernels_test",
    data = _PLUGINS,
    deps = ["//tests/kit"],
)

loden_test(
    name = "accessor_test",
    deps = ["//tests/kit"],
)

loden_test(
    name = "eigen_test",
    deps = [
        "//:eigen",
        "//tests/kit",
    ],
)

loden_test(
    name = "wrap_test",
    deps = [
        "//tests/core:support",
        "//tests/kit",
    ],
)
