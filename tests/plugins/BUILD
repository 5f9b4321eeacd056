load("//tools/build:defs.bzl", "loden_shared_library", "loden_test")

package(default_testonly = True)

# Each stands for a third party's library.
_PLUGINS = [
    "acme",
    "faster",
    "imitator",
    "toy_backend",
    "zenith",
]

[
    loden_shared_library(
        name = "lib{}.so".format(plugin),
        srcs = [plugin + ".cc"],
        copts = [
            "-O1",
            "-fno-inline",  # So that functions with one name could stand in for each other.
            "-fopenmp-simd",
        ],
        deps = ["//:loden"],
    )
    for plugin in _PLUGINS
]

loden_test(
    name = "operator_plugins_test",
    data = [":lib{}.so".format(plugin) for plugin in _PLUGINS],
    deps = ["//tests/kit"],
)

loden_test(
    name = "backend_plugin_test",
    data = [":lib{}.so".format(plugin) for plugin in _PLUGINS],
    deps = ["//tests/kit"],
)
