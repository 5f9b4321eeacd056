load("//tools/build:defs.bzl", "COPTS", "if_cuda", "loden_test")
load("//tools/build:kernel.bzl", "loden_kernel_plugin")

package(default_testonly = True)

# Kernels that use accessors and Eigen, so that nvcc compiles those too.
loden_kernel_plugin(
    name = "interop",
    srcs = ["interop_kernel.cc"],
    copts = COPTS + ["-O1"],
    nvcc_opts = ["-diag-suppress=20014"],  # Eigen's evaluators call host code from the host.
    visibility = ["//tests/cuda:__pkg__"],
    deps = ["//:eigen"],
)

loden_test(
    name = "kernels_test",
    data = [":libinterop.so"] + if_cuda([":libinterop_cuda.so"]),
    tags = ["gpu"],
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
    tags = ["gpu"],
    deps = [
        "//tests/core:support",
        "//tests/kit",
    ],
)
