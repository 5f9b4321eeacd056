load("//tools/build:defs.bzl", "loden_binary")

loden_binary(
    name = "call",
    srcs = ["call.cc"],
    deps = [
        "//:kernels",
        "@nlohmann_json",
    ],
)
