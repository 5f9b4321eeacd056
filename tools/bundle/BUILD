filegroup(
    name = "runner",
    srcs = ["run"] + glob(["*.py"]),
    visibility = ["//tests/bundle:__pkg__"],
)
