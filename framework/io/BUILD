load("//tools/build:defs.bzl", "loden_library")

# A library of its own, so that libloden.so needs no zip or JSON library. It is public as //:io.
package(default_visibility = ["//:__pkg__"])

loden_library(
    name = "headers",
    hdrs = glob(["*.h"]),
    deps = ["//framework:headers"],
)

loden_library(
    name = "internal_headers",
    hdrs = glob(["internal/*.h"]),
    visibility = [
        "//tests/framework/io:__pkg__",
        "//tools/cli:__pkg__",
    ],
    deps = [":headers"],
)

loden_library(
    name = "io",
    srcs = glob(["**/*.cc"]),
    deps = [
        ":internal_headers",
        "@libdeflate",
        "@minizip",
        "@nlohmann_json",
        "@simdjson",
    ],
    alwayslink = True,
)

filegroup(
    name = "sources",
    srcs = glob([
        "**/*.cc",
        "**/*.h",
    ]),
    visibility = ["//tests/structure:__pkg__"],
)
