"""The folder that becomes the archive.

Each third-party package has a folder of its own, which only the run paths of its users name. So a
program that links Loden gains no search path on which its own libraries could be shadowed.
"""

import os
import shutil
import subprocess
from pathlib import Path

from conda_prefix import CondaPackage, CondaPrefix

LIBRARIES = Path("lib")
PROGRAMS = Path("bin")
HEADERS = Path("include")
_BUNDLED_LIBRARIES = LIBRARIES / "loden"
_BUNDLED_HEADERS = HEADERS / "loden/third_party"
_NOTICES = Path("share/loden")


def _output_of(*command: str | Path) -> str:
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


class Tree:
    """Paths that are given out are relative to the root, or absolute if they are the host's."""

    def __init__(self, root: Path, prefix: CondaPrefix, patchelf: Path) -> None:
        self.root = root
        self._prefix = prefix
        self._patchelf = patchelf
        self._libraries: dict[str, Path] = {}  # By soname.
        self._binaries: list[Path] = []
        self._packages: set[CondaPackage] = set()

    def write(self, path: Path, text: str) -> None:
        self._make_room(path).write_text(text)

    def copy(self, source: Path, path: Path) -> None:
        shutil.copyfile(source, self._make_room(path))

    def add_binary(self, source: Path, folder: Path) -> Path:
        """A program or a shared library of Loden's own."""
        path = folder / source.name
        if path not in self._binaries:
            self._copy_binary(source, path)
            self._libraries[source.name] = path
        return path

    def add_archive(self, objects: list[Path], name: str) -> Path:
        path = LIBRARIES / name
        _output_of(self._prefix.tool("ar"), "qcsD", self._make_room(path), *objects)
        return path

    def add_third_party_library(self, source: Path) -> Path:
        """`source` is named by its soname. It is copied only if it is the pinned one."""
        if source.name not in self._libraries:
            if package := self._prefix.owner_of(source):
                self._libraries[source.name] = _BUNDLED_LIBRARIES / package.name / source.name
                self._copy_binary(source, self._libraries[source.name])
                self.add_licence(package)
            else:
                self._libraries[source.name] = source.resolve().with_name(source.name)
        return self._libraries[source.name]

    def add_third_party_header(self, source: Path, included_as: Path) -> Path:
        """Returns the folder to search for it."""
        package = self._prefix.owner_of(source)
        if package is None:
            return source.resolve().parents[len(included_as.parts) - 1]
        self.copy(source, _BUNDLED_HEADERS / package.name / included_as)
        self.add_licence(package)
        return _BUNDLED_HEADERS / package.name

    def add_licence(self, package: CondaPackage) -> None:
        if package in self._packages:
            return
        self._packages.add(package)
        for name, source in self._prefix.licence_files(package).items():
            self.copy(source, _NOTICES / "licenses" / package.name / name)

    def finish(self) -> None:
        """Bundles what the binaries need, and lets each find that wherever the root is."""
        from_host: set[str] = set()
        for binary in self._binaries:  # Grows as it is walked.
            folders = []
            for soname in _output_of(self._patchelf, "--print-needed", self.root / binary).split():
                if library := self._find(soname):
                    folders.append(_run_path(binary, library))
                if library is None or library.is_absolute():
                    from_host.add(soname)
            run_path = ":".join(dict.fromkeys(folders))
            edit = ["--set-rpath", run_path] if run_path else ["--remove-rpath"]
            _output_of(self._patchelf, *edit, self.root / binary)

        packages = sorted(f"{p.name}\t{p.version}\t{p.licence}\n" for p in self._packages)
        self.write(_NOTICES / "third-party.tsv", "package\tversion\tlicence\n" + "".join(packages))
        self.write(_NOTICES / "host-libraries.txt", "".join(f"{n}\n" for n in sorted(from_host)))

    def _find(self, soname: str) -> Path | None:
        if soname in self._libraries:
            return self._libraries[soname]
        if soname.startswith("libloden"):
            raise SystemExit(f"{soname} is needed, but tools/package/BUILD does not list it")
        pinned = self._prefix.root / "lib" / soname
        return self.add_third_party_library(pinned) if pinned.exists() else None

    def _copy_binary(self, source: Path, path: Path) -> None:
        self.copy(source, path)
        (self.root / path).chmod(0o755)
        _output_of(self._prefix.tool("strip"), "--strip-unneeded", self.root / path)
        self._binaries.append(path)

    def _make_room(self, path: Path) -> Path:
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        return self.root / path


def _run_path(binary: Path, library: Path) -> str:
    if library.is_absolute():
        return str(library.parent)
    return "$ORIGIN/" + os.path.relpath(library.parent, binary.parent)
