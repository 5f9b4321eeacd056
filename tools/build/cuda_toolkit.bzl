"""The repository @cuda: the CUDA toolkit of this machine, if it has one.

@cuda//:runtime is the toolkit's headers and its shared runtime. Without a toolkit, or with
LODEN_CUDA=0, that target is incompatible, so `//...` skips all that depends on it.
"""

_BUILD = """
load("@rules_cc//cc:defs.bzl", "cc_library")

# No platform has this. It stands for @platforms//:incompatible, whose package needs a download.
constraint_value(
    name = "toolkit_found",
    constraint_setting = ":toolkit",
)

constraint_setting(name = "toolkit")

cc_library(
    name = "runtime",
    srcs = glob(["lib/*"], allow_empty = True),
    hdrs = glob(["include/**"], allow_empty = True),
    includes = ["include", "include/cccl"],
    target_compatible_with = {constraints},
    visibility = ["//visibility:public"],
)
"""

# Where headers and libraries lie under the root: NVIDIA's and conda's layouts, then Debian's.
_LAYOUTS = [
    ("targets/{arch}-linux/include", "targets/{arch}-linux/lib"),
    ("targets/sbsa-linux/include", "targets/sbsa-linux/lib"),
    ("include", "lib64"),
    ("include", "lib"),
    ("include", "lib/{arch}-linux-gnu"),
]

# How the names of the runtime's and CCCL's headers start. Debian keeps them beside the C library's,
# which must not hide those of our sysroot.
_HEADERS = (
    "builtin_types",
    "cccl",
    "channel_descriptor",
    "common_functions",
    "cooperative_groups",
    "crt",
    "cuComplex",
    "cub",
    "cuda",
    "device_",
    "driver_",
    "fatbinary",
    "host_",
    "library_types",
    "math_constants",
    "math_functions",
    "nv",
    "sm_",
    "surface_",
    "texture_",
    "thrust",
    "vector_",
)

def _toolkit_around(ctx, nvcc):
    arch = {"amd64": "x86_64"}.get(ctx.os.arch, ctx.os.arch)
    root = nvcc.dirname.dirname
    for layout in _LAYOUTS:
        include, lib = [root.get_child(folder.format(arch = arch)) for folder in layout]
        if include.get_child("cuda_runtime.h").exists and lib.get_child("libcudart.so").exists:
            return struct(nvcc = nvcc, include = include, lib = lib)
    return None

def _find_toolkit(ctx):
    if ctx.getenv("LODEN_CUDA") == "0":
        return None
    home = ctx.getenv("CUDA_HOME")
    for nvcc in [
        home and ctx.path(home + "/bin/nvcc"),
        ctx.which("nvcc"),
        ctx.path("/usr/local/cuda/bin/nvcc"),
    ]:
        toolkit = nvcc and nvcc.exists and _toolkit_around(ctx, nvcc.realpath)
        if toolkit:
            return toolkit
    return None

def _link_files(ctx, toolkit):
    for header in toolkit.include.readdir():
        if header.basename.startswith(_HEADERS):
            ctx.symlink(header, "include/" + header.basename)
    for library in toolkit.lib.readdir():
        if library.basename.rpartition(".")[0] == "libcudart.so":  # The soname.
            ctx.symlink(library, "lib/" + library.basename)

def _accepts_our_compiler(ctx, nvcc):
    """An nvcc too old for C++20 or for our g++ would break `//...`, so it counts as none."""
    ctx.file("probe.cu")
    compiler = ctx.getenv("CC", "gcc")
    result = ctx.execute([nvcc, "-std=c++20", "-ccbin", compiler, "-Iinclude", "-M", "probe.cu"])
    if result.return_code != 0:
        # buildifier: disable=print
        print("Skipping CUDA targets, because {} says:\n{}".format(nvcc, result.stderr))
    return result.return_code == 0

def _cuda_toolkit_impl(ctx):
    nvcc, version = "", ""
    toolkit = _find_toolkit(ctx)
    if toolkit:
        _link_files(ctx, toolkit)
        if _accepts_our_compiler(ctx, toolkit.nvcc):
            nvcc, version = str(toolkit.nvcc), ctx.execute([toolkit.nvcc, "--version"]).stdout
    ctx.file("toolkit.bzl", "NVCC = %r\nNVCC_VERSION = %r\n" % (nvcc, version))
    ctx.file("BUILD", _BUILD.format(constraints = [] if nvcc else [":toolkit_found"]))

cuda_toolkit = repository_rule(
    implementation = _cuda_toolkit_impl,
    doc = "Looks in $CUDA_HOME, then on PATH, then in /usr/local/cuda.",
    local = True,  # Look again whenever Bazel's server starts.
)
