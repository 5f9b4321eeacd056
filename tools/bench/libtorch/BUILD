load("//tools/build:defs.bzl", "loden_binary", "loden_library")

# Every target is manual, so that `//...` never installs libtorch.

loden_library(
    name = "common",
    srcs = [
        "bags.cc",
        "tensors.cc",
    ],
    hdrs = [
        "bags.h",
        "dense.h",
        "tensors.h",
    ],
    tags = ["manual"],
    deps = [
        "//tools/bench/harness",
        "//tools/bench/workloads:dense",
        "@libtorch",
    ],
)

loden_binary(
    name = "worker",
    srcs = [
        "dense.cc",
        "dense_elementwise.cc",
        "overhead.cc",
        "ragged.cc",
    ],
    tags = ["manual"],
    deps = [":common"],
)

loden_binary(
    name = "fbgemm_worker",
    srcs = ["fbgemm.cc"],
    copts = ["-Wno-maybe-uninitialized"],  # g++ misreads an empty std::optional<at::Tensor>.
    tags = ["manual"],
    deps = [":common"],
)
