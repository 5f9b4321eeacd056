load("//tools/build:defs.bzl", "loden_binary", "loden_library")

# Every target is manual, so that `//...` never installs libtorch.

loden_library(
    name = "common",
    srcs = [
        "bags.cc",
        "onednn.cc",
        "ragged.cc",
        "tensors.cc",
    ],
    hdrs = [
        "bags.h",
        "dense.h",
        "fbgemm.h",
        "onednn.h",
        "ragged.h",
        "tensors.h",
    ],
    tags = ["manual"],
    deps = [
        "//tools/bench/harness",
        "//tools/bench/workloads:dense",
        "//tools/bench/workloads:ragged",
        "@libtorch",
    ],
)

loden_binary(
    name = "worker",
    srcs = [
        "classify.cc",
        "dense.cc",
        "dense_elementwise.cc",
        "overhead.cc",
        "ragged_moves.cc",
        "ragged_pool.cc",
        "ragged_sparse.cc",
        "ragged_within.cc",
    ],
    tags = ["manual"],
    deps = [":common"],
)

loden_binary(
    name = "fbgemm_worker",
    copts = ["-Wno-maybe-uninitialized"],  # g++ misreads an empty std::optional<at::Tensor>.
    tags = ["manual"],
    deps = [":common"],
)
