"""Macros that build one kernel source for the CPU, `sim` and CUDA, in any workspace."""

load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library")
load(":cuda.bzl", "cuda_library")

# Without these, the loop around a scalar functor silently stays scalar.
# The last gives AVX-512 loops one masked step for their tail, and not a scalar loop.
KERNEL_COPTS = ["-O3", "-fopenmp-simd", "-fno-math-errno", "-fno-trapping-math", "--param=vect-partial-vector-usage=1"]

# A plugin and its CUDA twin each call their own copy of a function that both define.
PLUGIN_LINKOPTS = ["-Wl,-Bsymbolic-functions"]

def _cuda_twin(label):
    label = native.package_relative_label(label)
    return label.same_package_label(label.name + "_cuda")

def loden_kernel_library(
        name,
        srcs,
        hdrs = [],
        deps = [],
        kernel_deps = [],
        cuda_deps = [],
        copts = [],
        nvcc_opts = [],
        framework = Label("//framework:headers"),
        **kwargs):
    """Builds `srcs` twice: `name` by g++, for the CPU and `sim`, and `name_cuda` by nvcc.

    Sources tell the two apart by __CUDACC__. Both define the same functions, so they belong in
    different shared libraries. `name_cuda` is skipped where there is no toolkit.

    Args:
      name: The name of the host library.
      srcs: Sources and private headers.
      hdrs: Public headers.
      deps: Libraries that both builds depend on.
      kernel_deps: Other kernel libraries. Each build depends on their build of the same kind.
      cuda_deps: Libraries that only `name_cuda` depends on.
      copts: Flags for g++ in both builds. -Werror makes errors of nvcc's warnings too.
      nvcc_opts: Flags for nvcc itself.
      framework: The target with Loden's headers.
      **kwargs: For both builds: include_prefix, defines, tags, testonly, visibility and the like.
    """
    common = dict(srcs = srcs, hdrs = hdrs, alwayslink = True) | kwargs
    twins = [_cuda_twin(dep) for dep in kernel_deps]
    cc_library(
        name = name,
        copts = ["-std=c++23"] + KERNEL_COPTS + copts,
        deps = [framework] + deps + kernel_deps,
        linkstatic = True,
        **common
    )
    cuda_library(
        name = name + "_cuda",
        copts = copts,
        nvcc_opts = nvcc_opts,
        deps = [framework, Label("//core/cuda:headers")] + deps + cuda_deps + twins,
        **common
    )

def loden_kernel_plugin(name, srcs, tags = [], testonly = None, visibility = None, **kwargs):
    """Builds `lib<name>.so` and `lib<name>_cuda.so`, whose kernels register when they are loaded.

    Args:
      name: Also names the loden_kernel_library inside the plugins.
      srcs: Sources and private headers.
      tags: For every target.
      testonly: For every target.
      visibility: For every target.
      **kwargs: As for loden_kernel_library.
    """
    common = dict(testonly = testonly, visibility = visibility)
    loden_kernel_library(name = name, srcs = srcs, tags = tags, **(common | kwargs))
    for library, library_tags in [(name, tags), (name + "_cuda", tags + ["cuda"])]:
        plugin = "lib%s.so" % library
        cc_binary(
            name = plugin,
            linkopts = ["-Wl,-soname," + plugin] + PLUGIN_LINKOPTS,
            linkshared = True,
            tags = library_tags,
            deps = [library, Label("//:loden")],
            **common
        )
