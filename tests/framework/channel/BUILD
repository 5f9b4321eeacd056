load("//tools/build:defs.bzl", "loden_library", "loden_test")

package(default_testonly = True)

loden_library(
    name = "support",
    srcs = [
        "every_channel.cc",
        "peer.cc",
    ],
    hdrs = [
        "every_channel.h",
        "peer.h",
    ],
    copts = ["-O1"],
    data = ["//:libloden_ucx.so"],
    deps = [
        "//:channel",
        "@gtest",
    ],
)

loden_test(
    name = "channel_test",
    size = "medium",
    timeout = "long",  # Under TSan it takes minutes.
    srcs = [
        "listener_test.cc",
        "opening_test.cc",
        "pipe_test.cc",
        "suite_test.cc",
    ],
    tags = ["gpu"],
    deps = [":support"],
)

# It needs 9 GiB of memory.
loden_test(
    name = "huge_test",
    size = "large",
    tags = [
        "gpu",
        "optimized",
        "resources:memory:9216",
    ],
    deps = [":support"],
)
