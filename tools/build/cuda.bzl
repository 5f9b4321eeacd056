"""Libraries that nvcc compiles."""

load("@bazel_tools//tools/build_defs/cc:action_names.bzl", "ACTION_NAMES")
load("@bazel_tools//tools/cpp:toolchain_utils.bzl", "find_cpp_toolchain", "use_cpp_toolchain")
load("@cuda//:toolkit.bzl", "NVCC")
load("@rules_cc//cc:defs.bzl", "cc_library")
load(":defs.bzl", "COPTS")

NVCC_OPTS = ["--expt-relaxed-constexpr", "--extended-lambda"]

_ArchitecturesInfo = provider("The value of --cuda_archs.", fields = ["numbers"])

def _cuda_architectures_impl(ctx):
    numbers = ctx.build_setting_value
    if not numbers or not all([number.isdigit() for number in numbers]):
        fail("--cuda_archs takes compute capabilities such as 80,90, not '%s'" % ",".join(numbers))
    return _ArchitecturesInfo(numbers = sorted([int(number) for number in numbers]))

cuda_architectures = rule(
    implementation = _cuda_architectures_impl,
    build_setting = config.string_list(flag = True),
)

def _architecture_flags(numbers):
    """Machine code for each architecture, and PTX of the newest for the GPUs after it."""
    flags = ["-gencode=arch=compute_{0},code=sm_{0}".format(number) for number in numbers]
    return flags + ["-gencode=arch=compute_{0},code=compute_{0}".format(numbers[-1])]

def _host_flags(ctx, toolchain, headers):
    """The flags that cc_library would give g++, so that both halves of a program agree."""
    features = cc_common.configure_features(
        ctx = ctx,
        cc_toolchain = toolchain,
        requested_features = ctx.features,
        unsupported_features = ctx.disabled_features,
    )
    return cc_common.get_memory_inefficient_command_line(
        feature_configuration = features,
        action_name = ACTION_NAMES.cpp_compile,
        variables = cc_common.create_compile_variables(
            feature_configuration = features,
            cc_toolchain = toolchain,
            user_compile_flags = ctx.fragments.cpp.copts + ctx.fragments.cpp.cxxopts + ctx.attr.copts,
            preprocessor_defines = depset(ctx.attr.local_defines, transitive = [headers.defines]),
            use_pic = True,
        ),
    )

def _through_nvcc(flag):
    if flag.startswith("-std="):
        return []
    if flag == "-Werror":
        return ["-Werror=all-warnings"]  # Of nvcc's own stages and of g++.
    escaped = flag.replace(",", "\\,")  # nvcc splits values at commas.
    return [escaped if flag.startswith(("-D", "-U")) else "-Xcompiler=" + escaped]

def _nvcc_objects_impl(ctx):
    toolchain = find_cpp_toolchain(ctx)
    headers = ctx.attr.headers[CcInfo].compilation_context

    flags = ctx.actions.args()
    flags.add_all(["-x", "cu", "-std=c++23"] + NVCC_OPTS)
    flags.add("-ccbin", toolchain.compiler_executable)
    flags.add_all(_architecture_flags(ctx.attr._architectures[_ArchitecturesInfo].numbers))
    flags.add_all(_host_flags(ctx, toolchain, headers), map_each = _through_nvcc)
    flags.add_all(depset(transitive = [headers.quote_includes, headers.includes]), before_each = "-I")
    flags.add_all(headers.system_includes, before_each = "-isystem")
    flags.add_all(ctx.attr.nvcc_opts)

    private_headers = [file for file in ctx.files.srcs if file.extension not in ("cc", "cu")]
    objects = []
    for source in ctx.files.srcs:
        if source in private_headers:
            continue
        path = source.short_path.removeprefix("../")
        output = ctx.actions.declare_file("_objs/{}/{}.o".format(ctx.label.name, path))
        ctx.actions.run(
            executable = NVCC[0],
            arguments = NVCC[1:] + [flags, "-c", source.path, "-o", output.path],
            inputs = depset(
                [source] + private_headers,
                transitive = [headers.headers, toolchain.all_files],
            ),
            outputs = [output],
            use_default_shell_env = True,
            mnemonic = "CudaCompile",
            progress_message = "Compiling %s with nvcc" % source.short_path,
        )
        objects.append(output)
    return DefaultInfo(files = depset(objects))

_nvcc_objects = rule(
    implementation = _nvcc_objects_impl,
    attrs = {
        "copts": attr.string_list(),
        "headers": attr.label(providers = [CcInfo]),
        "local_defines": attr.string_list(),
        "nvcc_opts": attr.string_list(),
        "srcs": attr.label_list(allow_files = [".cc", ".cu", ".cuh", ".h", ".inc"]),
        "_architectures": attr.label(default = ":cuda_archs"),
    },
    fragments = ["cpp"],
    toolchains = use_cpp_toolchain(),
)

def cuda_library(
        name,
        srcs = [],
        deps = [],
        copts = [],
        nvcc_opts = [],
        local_defines = [],
        alwayslink = False,
        tags = [],
        testonly = None,
        visibility = None,
        **kwargs):
    """A cc_library whose sources nvcc compiles, linked to the shared CUDA runtime.

    Args:
      name: The target's name.
      srcs: .cc and .cu files, all compiled as CUDA, and private headers.
      deps: C++ or CUDA libraries.
      copts: Flags for g++. -Werror makes errors of nvcc's warnings too.
      nvcc_opts: Flags for nvcc itself.
      local_defines: As for cc_library.
      alwayslink: As for cc_library.
      tags: Tags besides "cuda".
      testonly: As for cc_library.
      visibility: As for cc_library.
      **kwargs: What cc_library passes on to dependents: hdrs, include_prefix, defines, linkopts.
    """
    common = dict(tags = tags + ["cuda"], testonly = testonly)
    cc_library(
        name = name + "_headers",
        deps = deps + [Label("@cuda//:runtime")],
        visibility = ["//visibility:private"],
        **(common | kwargs)
    )
    _nvcc_objects(
        name = name + "_objects",
        srcs = srcs,
        headers = name + "_headers",
        copts = copts,
        nvcc_opts = nvcc_opts,
        local_defines = local_defines,
        visibility = ["//visibility:private"],
        **common
    )
    cc_library(
        name = name,
        srcs = [name + "_objects"],
        deps = [name + "_headers"],
        alwayslink = alwayslink,
        linkstatic = True,
        visibility = visibility,
        **common
    )

def loden_cuda_library(name, copts = [], **kwargs):
    """A cuda_library with the flags and the include prefix of loden_library."""
    cuda_library(
        name = name,
        copts = COPTS + copts,
        include_prefix = "loden/" + native.package_name(),
        **kwargs
    )
