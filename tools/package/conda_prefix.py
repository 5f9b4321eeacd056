"""Which conda package each file of an environment belongs to, and that package's licence."""

import json
import os
import sys
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class CondaPackage:
    name: str
    version: str
    licence: str  # An SPDX expression.
    installed_licences: tuple[str, ...]
    unpacked: Path  # In the installer's cache. Most licences are only there.


class CondaPrefix:
    def __init__(self, root: Path) -> None:
        self.root = root.resolve()
        self._by_name: dict[str, CondaPackage] = {}
        self._by_file: dict[str, CondaPackage] = {}
        # A file that two packages have belongs to the one that was installed last.
        for path in sorted(self.root.glob("conda-meta/*.json"), key=lambda p: p.stat().st_mtime):
            record = json.loads(path.read_text())
            package = CondaPackage(
                record["name"],
                record["version"],
                record.get("license", ""),
                tuple(name for name in record["files"] if name.startswith("share/licenses/")),
                Path(record["extracted_package_dir"]),
            )
            self._by_name[package.name] = package
            self._by_file |= dict.fromkeys(record["files"], package)

    def named(self, name: str) -> CondaPackage:
        return self._by_name[name]

    def owner_of(self, file: Path) -> CondaPackage | None:
        """None for a file, or a link to one, that is not the environment's."""
        return self._by_file.get(os.path.relpath(file.resolve(), self.root))

    def tool(self, name: str) -> Path:
        """One of the pinned binutils."""
        (path,) = self.root.glob(f"bin/*-conda-linux-gnu-{name}")
        return path

    def licence_files(self, package: CondaPackage) -> dict[Path, Path]:
        """Each under the name to give its copy."""
        folder = package.unpacked / "info/licenses"
        files = {file.relative_to(folder): file for file in folder.rglob("*") if file.is_file()}
        files |= {Path(Path(name).name): self.root / name for name in package.installed_licences}
        if not files:
            sys.exit(
                f"The licence of {package.name} is no longer in the installer's package cache. "
                f"Delete {self.root}, so that tools/bazel installs it again."
            )
        return files
