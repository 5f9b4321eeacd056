"""The libtorch peer. Bazel installs it only when a target that needs it is asked for by name."""

_BUILD = """
load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "libtorch",
    hdrs = glob(["include/**"]),
    includes = ["include"],
    linkopts = [
        "{prefix}/lib/libtorch_cpu.so",
        "{prefix}/lib/libc10.so",
        # FBGEMM's plugins need this one to be loaded already.
        "-Wl,--push-state,--no-as-needed,{prefix}/lib/libtorch.so,--pop-state",
        "-Wl,-rpath,{prefix}/lib",
        "-Wl,--allow-shlib-undefined",
    ],
    visibility = ["//visibility:public"],
)
"""

def _libtorch_repository_impl(ctx):
    tools = ctx.workspace_root.get_child("tools")
    ctx.watch(tools.get_child("environments", "libtorch.txt"))
    install = ctx.execute([tools.get_child("environment"), "libtorch"], timeout = 3600)
    if install.return_code != 0:
        fail("cannot install libtorch: " + install.stderr)
    prefix = install.stdout.strip()
    ctx.watch(prefix + "/.complete")
    for folder in ["ATen", "c10", "fmt", "torch"]:
        ctx.symlink(prefix + "/include/" + folder, "include/" + folder)
    ctx.file("BUILD", _BUILD.format(prefix = prefix))

libtorch_repository = repository_rule(implementation = _libtorch_repository_impl)
