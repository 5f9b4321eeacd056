"""Has Loden's tool read and rewrite a peer's files, and compares every bit."""

import math
import subprocess
import sys
import tempfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from driver import install
from driver.results import Array

TOOL = "//tools/cli:loden"
SHAPES = ((), (0,), (7,), (3, 0, 2), (2, 3, 4), (700, 401))

# The columns of `inspect --tsv` after the name.
Row = tuple[str, str, str, str]
Rows = Mapping[str, Row]

_RNG = np.random.default_rng(0)


def random_arrays(dtype: str) -> dict[str, Array]:
    """Any bits, NaNs included, in each shape. They are named by their indexes."""
    arrays = {}
    for index, shape in enumerate(SHAPES):
        size = math.prod(shape) * np.dtype(dtype).itemsize
        bits = _RNG.integers(2 if dtype == "bool" else 256, size=size, dtype=np.uint8)
        arrays[str(index)] = bits.view(dtype).reshape(shape)
    return arrays


def row_of(array: Array, dtype: str | None = None, lod: list[list[int]] | None = None) -> Row:
    native = array.byteswap() if array.dtype.byteorder == ">" else array
    return (
        dtype or array.dtype.name,
        "x".join(map(str, array.shape)) or "scalar",
        str(lod).replace(" ", "") if lod else "-",
        f"{zlib.crc32(native.tobytes()):08x}",
    )


def rows_of(arrays: Mapping[str, Array]) -> Rows:
    return {name: row_of(array) for name, array in arrays.items()}


class Referee:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.checks = 0
        self.failures = 0

    def expect(self, what: str, actual: object, expected: object) -> None:
        self.checks += 1
        if actual != expected:
            self.failures += 1
            print(f"FAILED {what}\n  got      {actual}\n  expected {expected}")

    def inspect(self, path: Path) -> Rows:
        lines = _run("inspect", "--tsv", path).decode().splitlines()[1:]
        cells = (line.split("\t") for line in lines)
        return {name: (dtype, shape, lod, crc) for name, dtype, shape, lod, crc in cells}

    def convert(self, path: Path, suffix: str, *options: str) -> Path:
        ours = self.folder / f"ours{suffix}"
        ours.unlink(missing_ok=True)
        _run("convert", "--quiet", *options, path, ours)
        return ours

    def through_a_pipe(self, path: Path, *options: str) -> Path:
        ours = self.folder / f"piped{path.suffix}"
        ours.write_bytes(_run("convert", "--to", path.suffix[1:], *options, path, "/dev/stdout"))
        return ours

    def both_ways(self, what: str, path: Path, rows: Rows, read: Callable[[Path], Rows]) -> None:
        self.expect(f"Loden reads {what}", self.inspect(path), rows)
        self.expect(f"Loden writes {what}", read(self.convert(path, path.suffix)), rows)


def _run(*words: str | Path) -> bytes:
    return subprocess.check_output([install.binary(TOOL), *words])


@contextmanager
def refereeing(peer: str) -> Iterator[Referee]:
    install.build([TOOL])
    with tempfile.TemporaryDirectory(prefix="loden-interchange-") as folder:
        referee = Referee(Path(folder))
        yield referee
    print(f"{peer}: {referee.checks - referee.failures} of {referee.checks} checks pass")
    sys.exit(1 if referee.failures else 0)
