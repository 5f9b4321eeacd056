"""The repository @package_tools. Bazel installs it only when //:package is asked for."""

load("//tools/build:environment.bzl", "build_prefix", "environment")

def _package_tools_impl(ctx):
    prefix = environment(ctx, "package")
    for tool in ["patchelf", "python"]:
        ctx.symlink(prefix + "/bin/" + tool, tool)
    ctx.file("build_prefix", build_prefix(ctx))
    ctx.file("BUILD", 'exports_files(["build_prefix", "patchelf", "python"])')

package_tools = repository_rule(implementation = _package_tools_impl)
