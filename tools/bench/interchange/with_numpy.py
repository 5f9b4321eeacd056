""".npy and .npz files, to and from NumPy."""

import zipfile
from pathlib import Path

import numpy as np
from driver.results import Array

from .referee import Referee, Rows, random_arrays, refereeing, rows_of

DTYPES = [
    "bool",
    *(f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)),
    *("float16", "float32", "float64", "complex64", "complex128"),
]


def read_npy(path: Path) -> Rows:
    arrays: dict[str, Array] = {}
    with path.open("rb") as file:
        while file.tell() < path.stat().st_size:
            name = str(len(arrays))
            arrays[name] = np.load(file)
    return rows_of(arrays)


def read_npz(path: Path) -> Rows:
    with zipfile.ZipFile(path) as archive:
        assert archive.testzip() is None
    with np.load(path) as arrays:
        return rows_of(arrays)


def check_npy(referee: Referee, dtype: str) -> None:
    path, arrays = referee.folder / "theirs.npy", random_arrays(dtype)
    for version, byte_order, order in ((1, "<", "C"), (2, ">", "C"), (3, "<", "F"), (1, ">", "F")):
        with path.open("wb") as file:
            for array in arrays.values():
                swapped = array.byteswap().view(array.dtype.newbyteorder())
                stored = array if byte_order == "<" else swapped
                stored = stored.T.copy().T if order == "F" else stored
                np.lib.format.write_array(file, stored, version=(version, 0))
        what = f"{dtype} in .npy {version}, {byte_order}, order {order}"
        referee.both_ways(what, path, rows_of(arrays), read_npy)


def check_npz(referee: Referee, dtype: str) -> None:
    path = referee.folder / "theirs.npz"
    arrays = {f"größe/重み {name}": array for name, array in random_arrays(dtype).items()}
    arrays["transposed"] = max(arrays.values(), key=np.size).T
    rows = rows_of(arrays)
    for save in (np.savez, np.savez_compressed):
        save(path, allow_pickle=False, **arrays)
        referee.both_ways(f"{dtype} by {save.__name__}", path, rows, read_npz)
    compressed = referee.convert(path, ".npz", "--compress")
    referee.expect(f"Loden compresses {dtype}", read_npz(compressed), rows)
    for options in ((), ("--compress",)):
        piped = referee.through_a_pipe(path, *options)
        referee.expect(f"Loden pipes {dtype} {options}", read_npz(piped), rows)


def main() -> None:
    with refereeing(f"NumPy {np.__version__}, {len(DTYPES)} dtypes") as referee:
        for dtype in DTYPES:
            check_npy(referee, dtype)
            check_npz(referee, dtype)


if __name__ == "__main__":
    main()
