"""Who takes part, and how each is started."""

import enum
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache

from . import install


class Role(enum.Enum):
    OURS = enum.auto()
    PEER = enum.auto()
    SHOWN = enum.auto()  # Reported, but not counted.
    FLOOR = enum.auto()
    REFERENCE = enum.auto()  # Its first formulation gives the right answer, and is not timed.


@dataclass(frozen=True, eq=False)
class Contestant:
    """A worker program and its settings. The same peer may enter with several settings."""

    name: str
    role: Role
    program: str  # A Bazel target, or a Python file in tools/bench.
    settings: str = ""  # Tells apart the entries of one peer.
    environment: Callable[[], Mapping[str, str]] = dict  # Installs what it names.
    arguments: Mapping[str, str] = field(default_factory=dict)  # Added to those of each case.
    is_loden: bool = False
    python: Sequence[str] = (sys.executable, "-s")  # Runs a Python file.

    @property
    def target(self) -> str | None:
        return self.program if self.program.startswith("//") else None

    def command(self) -> list[str]:
        if self.target:
            return [str(install.binary(self.target))]
        return [*self.python, str(install.ROOT / "tools/bench" / self.program)]

    def __str__(self) -> str:
        return f"{self.name} ({self.settings})" if self.settings else self.name


def _preload(library: str) -> dict[str, str]:
    # Strict, because the loader would only warn, and glibc would then run under a peer's name.
    return {"LD_PRELOAD": str((install.PREFIX / "lib" / library).resolve(strict=True))}


def _tcmalloc() -> dict[str, str]:
    return _preload("libtcmalloc_minimal.so")


def _at_its_best(
    name: str, target: str, environment: Callable[[], dict[str, str]] = dict
) -> tuple[Contestant, ...]:
    """Huge pages speed up large outputs but slow down allocation, so it enters both ways."""

    def plain() -> dict[str, str]:
        return environment() | _tcmalloc()

    def huge() -> dict[str, str]:
        return plain() | {"THP_MEM_ALLOC_ENABLE": "1"}

    return (
        Contestant(name, Role.PEER, target, "tcmalloc", plain),
        Contestant(name, Role.PEER, target, "tcmalloc, huge pages", huge),
    )


_OURS = "//tools/bench/ours:worker"
_LIBTORCH = "//tools/bench/libtorch:worker"
_MALLOC = "//tools/bench/malloc:worker"

FLOOR = Contestant("floor", Role.FLOOR, "//tools/bench/floor:worker")

LODEN = Contestant("loden", Role.OURS, _OURS, arguments={"place": "cpu"}, is_loden=True)
LODEN_ON_SIM = Contestant(
    "loden", Role.SHOWN, _OURS, "sim:0", arguments={"place": "sim:0"}, is_loden=True
)

LIBTORCH = (
    *_at_its_best("libtorch", _LIBTORCH),
    Contestant("libtorch", Role.SHOWN, _LIBTORCH, "as shipped", arguments={"as_shipped": "1"}),
)

REFERENCE = Contestant(
    "libtorch", Role.REFERENCE, _LIBTORCH, "float64", _tcmalloc, arguments={"in_float64": "1"}
)

FBGEMM = _at_its_best(
    "fbgemm",
    "//tools/bench/libtorch:fbgemm_worker",
    lambda: {"LD_LIBRARY_PATH": str(install.python_packages("fbgemm") / "fbgemm_gpu")},
)

PADDLE = Contestant(
    "paddle",
    Role.PEER,
    "paddle_worker.py",
    environment=lambda: _tcmalloc() | {"PYTHONPATH": str(install.python_packages("paddle"))},
)

LODEN_FILES = Contestant("loden", Role.OURS, "//tools/bench/files:worker", is_loden=True)


def _file_library(name: str, packages: str) -> Contestant:
    def environment() -> dict[str, str]:
        return _tcmalloc() | {"PYTHONPATH": str(install.python_packages(packages))}

    return Contestant(name, Role.PEER, "files_worker.py", environment=environment)


FILE_LIBRARIES = {
    "numpy": _file_library("numpy", "files"),
    "safetensors": _file_library("safetensors", "files"),
    "paddle": _file_library("paddle", "paddle"),
}

MALLOCS = (
    Contestant("tcmalloc", Role.PEER, _MALLOC, environment=_tcmalloc),
    Contestant("jemalloc", Role.PEER, _MALLOC, environment=lambda: _preload("libjemalloc.so")),
    Contestant("mimalloc", Role.PEER, _MALLOC, environment=lambda: _preload("libmimalloc.so")),
    Contestant("glibc", Role.PEER, _MALLOC),
)


@cache
def loden_channels(cores: str) -> Contestant:
    target = "//tools/bench/channel:ours"
    return Contestant("loden", Role.OURS, target, f"{cores} cores", dict, {"cores": cores}, True)


@cache
def tensorpipe(way: str, contexts: str, cores: str) -> Contestant:
    return Contestant(
        "tensorpipe",
        Role.PEER,
        "//tools/bench/channel:tensorpipe",
        f"{way}, {contexts} contexts, {cores} cores",
        _tcmalloc,
        {"way": way, "contexts": contexts, "cores": cores},
    )
