"""The rule behind //:package. It lists what the targets hold, and assemble.py packs that."""

load("//tools/build:cuda.bzl", "NVCC_OPTS")
load("//tools/build:kernel.bzl", "KERNEL_COPTS", "PLUGIN_LINKOPTS")

def _linked(target):
    inputs = target[CcInfo].linking_context.linker_inputs.to_list()
    return [library for linker_input in inputs for library in linker_input.libraries]

def _shared_libraries(target):
    return [
        library.resolved_symlink_dynamic_library or library.dynamic_library
        for library in _linked(target)
        if library.dynamic_library
    ]

def _objects(target):
    return [file for library in _linked(target) for file in library.pic_objects or library.objects]

def _headers(target):
    return target[CcInfo].compilation_context.headers.to_list()

def _by_included_name(headers, marker):
    """Maps what follows the folder `marker`/*/ in a header's path to that path."""
    return {
        header.path.rpartition(marker + "/")[2].partition("/")[2]: header.path
        for header in headers
        if marker + "/" in header.path
    }

def _own_headers(target):
    return _by_included_name(_headers(target), "_virtual_includes")

def _third_party_headers(target):
    """Those of the repositories that loden_dependencies makes."""
    headers = _by_included_name(_headers(target), "external")
    return {
        name.removeprefix("include/"): path
        for name, path in headers.items()
        if name.startswith("include/")
    }

def _paths(files):
    return [file.path for file in files]

def _loden_package_impl(ctx):
    headers = {}
    inputs = ctx.files.plugins + ctx.files.programs + ctx.files.cmake + ctx.files._scripts
    for target in ctx.attr.libraries + ctx.attr.headers:
        headers |= _own_headers(target)
        inputs += _headers(target)
    for target in ctx.attr.libraries + ctx.attr.replaceable:
        inputs += _shared_libraries(target) + _objects(target)

    manifest = ctx.actions.declare_file(ctx.label.name + ".json")
    ctx.actions.write(manifest, json.encode(dict(
        cmake = _paths(ctx.files.cmake),
        compiled_in = ctx.attr.compiled_in,
        flags = dict(kernel_copts = KERNEL_COPTS, nvcc_opts = NVCC_OPTS, plugin_linkopts = PLUGIN_LINKOPTS),
        headers = headers,
        libraries = [
            dict(
                name = target.label.name,
                defines = target[CcInfo].compilation_context.defines.to_list(),
                objects = _paths(_objects(target)),
                shared = _paths(_shared_libraries(target)),
                third_party_headers = _third_party_headers(target),
            )
            for target in ctx.attr.libraries
        ],
        plugins = _paths(ctx.files.plugins),
        programs = _paths([program[DefaultInfo].files_to_run.executable for program in ctx.attr.programs]),
        replaceable = [file.path for target in ctx.attr.replaceable for file in _shared_libraries(target)],
    )))

    archive = ctx.actions.declare_file(ctx.label.name + ".tar.gz")
    arguments = [ctx.file._assemble, manifest, ctx.file._build_prefix, ctx.file._patchelf]
    ctx.actions.run(
        executable = ctx.file._python,
        arguments = _paths(arguments + [archive]),
        env = {"PYTHONDONTWRITEBYTECODE": "1"},
        inputs = inputs + arguments,
        outputs = [archive],
        mnemonic = "LodenPackage",
        progress_message = "Packing %{output}",
    )
    return DefaultInfo(files = depset([archive]))

loden_package = rule(
    implementation = _loden_package_impl,
    doc = "Makes `<name>.tar.gz`. Libraries of the pinned environment come along where they are needed.",
    attrs = {
        "cmake": attr.label_list(allow_files = [".cmake"]),
        "compiled_in": attr.string_list(doc = "Header-only conda packages, for their licences."),
        "headers": attr.label_list(providers = [CcInfo], doc = "Only their own headers are packed."),
        "libraries": attr.label_list(
            providers = [CcInfo],
            doc = "Each becomes Loden::<name> for CMake, and a file for pkg-config.",
        ),
        "plugins": attr.label_list(allow_files = [".so"], doc = "They go beside libloden.so."),
        "programs": attr.label_list(),
        "replaceable": attr.label_list(
            providers = [CcInfo],
            doc = "Libraries that may be the host's, and are then left out.",
        ),
        "_assemble": attr.label(default = ":assemble.py", allow_single_file = True),
        "_build_prefix": attr.label(default = "@package_tools//:build_prefix", allow_single_file = True),
        "_patchelf": attr.label(default = "@package_tools//:patchelf", allow_single_file = True),
        "_python": attr.label(default = "@package_tools//:python", allow_single_file = True),
        "_scripts": attr.label(default = ":scripts"),
    },
)
