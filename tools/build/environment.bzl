"""For repository rules: the environments of tools/environments/."""

def environment(ctx, name):
    """Installs an environment if need be.

    Args:
      ctx: The repository rule's context.
      name: The name of its list.

    Returns:
      Its prefix.
    """
    ctx.watch(Label("//:tools/environments/%s.txt" % name))
    result = ctx.execute([ctx.path(Label("//:tools/environment")), name], timeout = 3600)
    if result.return_code != 0:
        fail("Cannot install the '%s' environment:\n%s" % (name, result.stderr))
    prefix = result.stdout.strip()
    ctx.watch(prefix + "/.complete")
    return prefix

def build_prefix(ctx):
    """Returns the prefix of the pinned libraries. Under tools/bazel, it is installed already."""
    return ctx.getenv("LODEN_PREFIX") or environment(ctx, "build")
