"""The repository @cuda: the pinned CUDA toolkit of tools/environments/cuda.pip.txt.

It is installed on a machine that has NVIDIA's driver or any nvcc. LODEN_CUDA=1 installs it
anywhere, and LODEN_CUDA=0 nowhere. Without it the targets here are incompatible, so `//...` skips
all that depends on them.
"""

_BUILD = """
load("@rules_cc//cc:defs.bzl", "cc_library")

package(default_visibility = ["//visibility:public"])

# No platform has this. It stands for @platforms//:incompatible, whose package needs a download.
constraint_value(
    name = "toolkit_found",
    constraint_setting = ":toolkit",
)

constraint_setting(name = "toolkit")

exports_files(glob(["bin/*"], allow_empty = True))

cc_library(
    name = "runtime",
    srcs = glob(["lib/libcudart.*"], allow_empty = True),
    hdrs = glob(["include/**"], exclude = ["include/cccl/**"], allow_empty = True),
    includes = ["include"],
    target_compatible_with = {constraints},
)

[
    cc_library(
        name = name,
        srcs = glob(["lib/lib%s*" % name], allow_empty = True),
        deps = [":runtime"],
    )
    for name in ["cublas", "nccl"]
]
"""

_FILES = [
    "cu13/bin/cuobjdump",
    "cu13/lib/libcublas.so.13",
    "cu13/lib/libcublasLt.so.13",
    "cu13/lib/libcudart.so.13",
    "nccl/include/nccl.h",
    "nccl/lib/libnccl.so.2",
]

def _is_wanted(ctx):
    choice = ctx.getenv("LODEN_CUDA")
    if choice:
        return choice != "0"
    signs = ["/proc/driver/nvidia", "/usr/local/cuda"]
    return ctx.which("nvcc") != None or any([ctx.path(sign).exists for sign in signs])

def _install(ctx):
    """Returns the folder that holds NVIDIA's packages."""
    ctx.watch(Label("//:tools/environments/cuda.pip.txt"))
    result = ctx.execute([ctx.path(Label("//:tools/environment")), "cuda"], timeout = 3600)
    if result.return_code != 0:
        fail("Cannot install the CUDA toolkit; LODEN_CUDA=0 builds without it:\n" + result.stderr)
    return result.stdout.strip() + "/wheels/nvidia/"

def _cuda_toolkit_impl(ctx):
    nvcc = []
    if _is_wanted(ctx):
        root = _install(ctx)
        for file in _FILES:
            ctx.symlink(root + file, file.partition("/")[2])
        for header in ctx.path(root + "cu13/include").readdir():
            ctx.symlink(header, "include/" + header.basename)
        prefix = ctx.getenv("LODEN_PREFIX")
        nvcc = ([prefix + "/bin/cached"] if prefix else []) + [root + "cu13/bin/nvcc"]
    ctx.file("toolkit.bzl", "NVCC = %r\n" % nvcc)
    ctx.file("BUILD", _BUILD.format(constraints = [] if nvcc else [":toolkit_found"]))

cuda_toolkit = repository_rule(
    implementation = _cuda_toolkit_impl,
    local = True,  # Look again whenever Bazel's server starts.
)
