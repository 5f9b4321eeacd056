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

loden_test(
    name = "classify_test",
    size = "medium",
    data = ["//tools/examples:classify"],
    # A folder with text/genre.tsv: `news` or `wikipedia`, a tab and a sentence on each line.
    env_inherit = ["LODEN_TEST_DATA"],
    deps = [
        "//tests/framework/collective:mpirun",
        "//tests/kit:process",
        "//tools/examples:labelled_text",
    ],
)

loden_test(
    name = "operator_docs_test",
    data = [
        "//:docs",
        "//tools/examples/operator:sources",
    ],
)
