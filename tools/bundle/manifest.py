"""What a bundle holds."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

FILE_NAME = "loden_bundle.json"
ARCHIVES = "files"  # The folder of compressed files.

# The two folders of an unpacked bundle: all programs' runfiles together, and shared libraries.
WORKSPACE = "loden"
LIBRARIES = "lib"

# They are large, and every machine that runs PyTorch has them.
LEFT_TO_THE_MACHINE = ("libcublas.so.13", "libcublasLt.so.13", "libnccl.so.2")


@dataclass(frozen=True)
class Test:
    path: str  # In the workspace.
    tags: list[str]
    arguments: list[str]
    environment: dict[str, str]


@dataclass
class Manifest:
    """Paths are relative to the unpacked bundle."""

    files: dict[str, str] = field(default_factory=dict)  # A path, and its archive's name.
    links: dict[str, str] = field(default_factory=dict)  # A path, and the one that it stands for.
    tests: list[Test] = field(default_factory=list)
    not_built: list[str] = field(default_factory=list)

    def save(self, bundle: Path) -> None:
        (bundle / FILE_NAME).write_text(json.dumps(asdict(self), indent=1))

    @staticmethod
    def load(bundle: Path) -> "Manifest":
        fields = json.loads((bundle / FILE_NAME).read_text())
        return Manifest(**fields | {"tests": [Test(**test) for test in fields["tests"]]})
