"""Packs what package.bzl lists into a relocatable archive. Equal inputs give equal bytes."""

import argparse
import gzip
import json
import tarfile
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from conda_prefix import CondaPrefix
from tree import HEADERS, LIBRARIES, PROGRAMS, Tree

_CMAKE = LIBRARIES / "cmake/Loden"

Flags = dict[str, list[str]]


@dataclass(frozen=True)
class Library:
    """What a program needs in order to use one library."""

    name: str
    files: list[Path]  # In link order.
    includes: list[Path]
    defines: list[str]


def add_library(tree: Tree, entry: dict[str, Any]) -> Library:
    files = []
    if objects := [Path(name) for name in entry["objects"]]:
        files.append(tree.add_archive(objects, f"libloden_{entry['name']}.a"))
    for shared in map(Path, entry["shared"]):
        if shared.name.startswith("libloden"):
            files.append(tree.add_binary(shared, LIBRARIES))
        else:
            files.append(tree.add_third_party_library(shared))
    includes = [
        tree.add_third_party_header(Path(source), Path(name))
        for name, source in entry["third_party_headers"].items()
    ]
    return Library(entry["name"], files, [HEADERS, *dict.fromkeys(includes)], entry["defines"])


def cmake_contents(libraries: list[Library], flags: Flags) -> str:
    def words(values: list[str] | list[Path]) -> str:
        return " ".join(f"[[{value}]]" for value in values)

    lines = [f"set(Loden_{name.upper()} {words(values)})" for name, values in flags.items()]
    lines += [
        f"_loden_library({library.name}\n  FILES {words(library.files)}\n"
        f"  INCLUDES {words(library.includes)}\n  DEFINES {words(library.defines)})"
        for library in libraries
    ]
    return "\n".join(lines) + "\n"


def pkg_config_file(library: Library, flags: Flags) -> str:
    def located(path: Path) -> Path:
        return "${prefix}" / path  # An absolute path stays as it is.

    compile_flags = [f"-I{located(folder)}" for folder in library.includes]
    compile_flags += [f"-D{define}" for define in library.defines]
    shared = [located(file) for file in library.files if file.suffix != ".a"]
    link_flags = [str(located(file)) for file in library.files if file.suffix == ".a"]
    # As one word, which pkg-config cannot reorder. LodenConfig.cmake says why each is kept.
    link_flags.append(f"-Wl,--push-state,--no-as-needed,{','.join(map(str, shared))},--pop-state")
    link_flags += dict.fromkeys(f"-Wl,-rpath,{file.parent}" for file in shared)
    return "\n".join(
        [
            "prefix=${pcfiledir}/../..",
            *(f"{name}={' '.join(values)}" for name, values in flags.items()),
            "",
            f"Name: Loden::{library.name}",
            "Description: Part of Loden, a C++23 tensor core",
            "Version: 0",
            f"Cflags: {' '.join(compile_flags)}",
            f"Libs: {' '.join(link_flags)}",
            "",
        ]
    )


def fill(tree: Tree, manifest: dict[str, Any], prefix: CondaPrefix) -> None:
    for name in manifest["replaceable"]:
        tree.add_third_party_library(Path(name))
    libraries = [add_library(tree, entry) for entry in manifest["libraries"]]
    for name, source in manifest["headers"].items():
        tree.copy(Path(source), HEADERS / name)
    for kind, folder in [("plugins", LIBRARIES), ("programs", PROGRAMS)]:
        for name in manifest[kind]:
            tree.add_binary(Path(name), folder)
    for name in manifest["compiled_in"]:
        tree.add_licence(prefix.named(name))
    tree.finish()

    for source in map(Path, manifest["cmake"]):
        tree.copy(source, _CMAKE / source.name)
    tree.write(_CMAKE / "LodenContents.cmake", cmake_contents(libraries, manifest["flags"]))
    for library in libraries:
        name = "loden" if library.name == "loden" else f"loden-{library.name}"
        tree.write(LIBRARIES / f"pkgconfig/{name}.pc", pkg_config_file(library, manifest["flags"]))


def pack(folder: Path, archive: Path) -> None:
    def anonymous(entry: tarfile.TarInfo) -> tarfile.TarInfo:
        mode = 0o755 if entry.mode & 0o100 else 0o644
        return entry.replace(mtime=0, mode=mode, uid=0, gid=0, uname="", gname="", deep=False)

    with (
        gzip.GzipFile(archive, "wb", compresslevel=6, mtime=0) as compressed,
        tarfile.open(fileobj=compressed, mode="w") as tar,
    ):
        tar.add(folder, arcname="loden", filter=anonymous)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifest", type=Path)
    parser.add_argument("build_prefix", type=Path, help="a file that holds the prefix's path")
    parser.add_argument("patchelf", type=Path)
    parser.add_argument("archive", type=Path)
    options = parser.parse_args()
    prefix = CondaPrefix(Path(options.build_prefix.read_text()))
    with tempfile.TemporaryDirectory() as folder:
        tree = Tree(Path(folder), prefix, options.patchelf)
        fill(tree, json.loads(options.manifest.read_text()), prefix)
        pack(tree.root, options.archive)


if __name__ == "__main__":
    main()
