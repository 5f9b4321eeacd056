"""Turns Bazel's compile actions into commands for Clang that work without a build."""

import argparse
import json
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from checkout import LINTERS, ROOT, output_of

BAZEL = ROOT / "tools/bazel"

# Manual targets need libraries that are installed only on demand.
TARGETS = r'kind("cc_|_nvcc_objects", //...) except attr(tags, "\bmanual\b", //...)'

AQUERY_FLAGS = [
    "--output=jsonproto",
    "--noinclude_artifacts",
    "--skip_incompatible_explicit_targets",
]


@dataclass(frozen=True)
class Command:
    file: Path  # Relative to the root.
    flags: tuple[str, ...]
    cuda: bool


class CompileCommands:
    """How Clang should parse each source and header of the workspace."""

    def __init__(self) -> None:
        self.output_base = Path(output_of(BAZEL, "info", "output_base").strip())

        # One link stands for all the folders that Bazel would make for include_prefix, and
        # another for that of "loden/loden.h".
        self.alias = self.output_base / "clang_include/loden"
        self._umbrella = self.output_base / "clang_umbrella/loden/loden.h"
        for link, target in [(self.alias, ROOT), (self._umbrella, ROOT / "kernels/loden.h")]:
            link.parent.mkdir(parents=True, exist_ok=True)
            if not link.is_symlink():
                link.symlink_to(target)

        self._toolchain = _toolchain_flags()
        self.commands = self._source_commands()
        self.commands += self._header_commands(self.commands)

    def _source_commands(self) -> list[Command]:
        targets = " ".join(output_of(BAZEL, "query", TARGETS).split())
        actions = f'mnemonic("CppCompile|CudaCompile", set({targets}))'
        graph = output_of(BAZEL, "aquery", *AQUERY_FLAGS, actions)
        cuda_flags = _cuda_flags(
            self.output_base / "external/cuda/include", self.output_base / "clang_stubs"
        )
        commands = {}
        for action in json.loads(graph).get("actions", []):
            arguments = action["arguments"]
            file = Path(arguments[arguments.index("-c") + 1])
            cuda = action["mnemonic"] == "CudaCompile"
            language = cuda_flags if cuda else ["-xc++"]
            flags = (*language, *self._toolchain, *self._preprocessor_flags(arguments))
            if language and (ROOT / file).exists():  # Generated sources do not exist yet.
                commands[file, cuda] = Command(file, flags, cuda)
        return [commands[key] for key in sorted(commands)]

    def _preprocessor_flags(self, arguments: list[str]) -> list[str]:
        flags = [f"-iquote{ROOT}", f"-I{self.alias.parent}", f"-I{self._umbrella.parents[1]}"]
        for previous, argument in pairwise(arguments):
            if argument.startswith(("-D", "-U")) and "redacted" not in argument:
                flags.append(argument)
            elif previous == "-isystem" and not argument.startswith("bazel-out/"):
                base = self.output_base if argument.startswith("external/") else ROOT
                flags.append(f"-isystem{base / argument}")
        return flags

    def _header_commands(self, sources: list[Command]) -> list[Command]:
        """Parses each header alone, with all the flags that sources of its language get."""
        flags = {
            cuda: _unique(
                flag for source in sources if source.cuda == cuda for flag in source.flags
            )
            for cuda in (False, True)
        }
        query = f"let targets = {TARGETS} in labels(hdrs, $targets) + labels(srcs, $targets)"
        commands = []
        for label in output_of(BAZEL, "query", query).split():
            file = Path(label.replace(":", "/").lstrip("/"))
            if file.suffix in (".h", ".cuh") and (ROOT / file).exists():
                languages = (
                    [True] if file.suffix == ".cuh" or "cuda" in file.parts else [False, True]
                )
                commands += [Command(file, flags[cuda], cuda) for cuda in languages if flags[cuda]]
        return commands


def _unique(flags: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(flags))


def _toolchain_flags() -> list[str]:
    """Points Clang at the standard libraries of the pinned g++."""
    prefix = Path(output_of(ROOT / "tools/environment", "build").strip())
    (gxx,) = prefix.glob("bin/*-conda-linux-gnu-g++")
    target = gxx.name.removesuffix("-g++")
    sysroot = Path(output_of(gxx, "-print-sysroot").strip()).resolve()
    standard = Path(output_of(gxx, "-print-file-name=include/c++").strip()).resolve()
    includes = [f"-isystem{folder}" for folder in (standard, standard / target)]
    return ["-std=c++23", f"--sysroot={sysroot}", "-nostdinc++", *includes]


def _cuda_flags(headers: Path, stubs: Path) -> list[str]:
    """Empty if there is no toolkit."""
    if not (headers / "cuda.h").exists():
        return []
    toolkit = (headers / "cuda.h").resolve().parents[1]
    # Clang's CUDA headers include this one of cuRAND, which is not installed. None of it is used.
    stubs.mkdir(parents=True, exist_ok=True)
    (stubs / "curand_mtgp32_kernel.h").touch()
    # They must come before g++'s standard headers, which they wrap.
    (wrappers,) = LINTERS.parent.glob("lib/clang/*/include/cuda_wrappers")
    includes = [f"-isystem{folder}" for folder in (wrappers, stubs, toolkit / "include/cccl")]
    return [
        "-xcuda",
        "--cuda-host-only",
        "--no-cuda-version-check",
        f"--cuda-path={toolkit}",
        "-D_NV_RSQRT_SPECIFIER=noexcept(true)",  # Clang skips the header that defines it.
        *includes,
    ]


def main() -> None:
    argparse.ArgumentParser(prog="tools/compile_commands", description=__doc__).parse_args()
    entries = [
        {
            "directory": str(ROOT),
            "file": str(command.file),
            "arguments": ["clang++", *command.flags, "-c", str(command.file)],
        }
        for command in CompileCommands().commands
    ]
    path = ROOT / "compile_commands.json"
    path.write_text(json.dumps(entries, indent=2) + "\n")
    print(f"Wrote {len(entries)} commands to {path}")


if __name__ == "__main__":
    main()
