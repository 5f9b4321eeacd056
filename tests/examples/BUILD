load("//tools/build:defs.bzl", "loden_test")

loden_test(
    name = "search_test",
    size = "medium",
    data = ["//tools/examples:search"],
    # A folder with text/paragraphs.txt: a sentence a line, and a blank line between paragraphs.
    env_inherit = ["LODEN_TEST_DATA"],
    deps = [
        "//tests/kit:process",
        "//tools/examples:search_index",
    ],
)
