load("//tools/build:defs.bzl", "loden_library", "loden_shared_library", "loden_test")

package(default_testonly = True)

loden_library(
    name = "support",
    hdrs = ["support.h"],
    visibility = ["//tests:__subpackages__"],
    deps = [
        "//:loden",
        "@gtest",
    ],
)

loden_test(
    name = "core_test",
    srcs = [
        "sim_test.cc",
        "stream_test.cc",
        "thread_pool_test.cc",
        "values_test.cc",
    ],
    deps = [":support"],
)

_PLUGINS = [
    "bare",
    "clashing",
    "first",
    "late_backend",
    "old_abi",
    "preferred",
    "slow",
]

[
    loden_shared_library(
        name = "lib{}.so".format(plugin),
        srcs = [
            "plugins/{}.cc".format(plugin),
            "plugins/host.h",
        ],
        deps = ["//:loden"],
    )
    for plugin in _PLUGINS
]

loden_test(
    name = "plugin_test",
    srcs = [
        "plugin_test.cc",
        "plugins/host.h",
    ],
    data = [":lib{}.so".format(plugin) for plugin in _PLUGINS],
    # Plugins find the program's own registries by name.
    linkopts = ["-rdynamic"],
    deps = [":support"],
)
