workspace(name = "loden")

local_repository(
    name = "rules_cc",
    path = "tools/build/rules_cc",
)

load("//tools/build:dependencies.bzl", "loden_dependencies")

loden_dependencies()

load("//tools/bench/libtorch:repository.bzl", "libtorch_repository")

libtorch_repository(name = "libtorch")

load("//tools/bench/channel:repository.bzl", "tensorpipe_repository")

tensorpipe_repository(name = "tensorpipe")
