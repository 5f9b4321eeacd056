"""DenseTensor, LoDTensor, SelectedRows and .pdiparams records, to and from Paddle."""

from pathlib import Path
from typing import Any

import numpy as np
import paddle  # type: ignore[import-not-found]
from driver.results import Array
from file_libraries import LIBRARIES

from .referee import Referee, Row, Rows, random_arrays, refereeing, row_of

core = paddle.base.core

# Paddle takes NumPy's uint16 as the bits of bfloat16.
DTYPES = {
    **{name: name for name in ("bool", "int8", "int16", "int32", "int64", "uint8")},
    **{name: name for name in ("float16", "float32", "float64", "complex64", "complex128")},
    "bfloat16": "uint16",
}


def describe(tensor: Any) -> Row:  # noqa: ANN401
    return row_of(np.array(tensor), str(tensor._dtype()).removeprefix("paddle."), tensor.lod())


def read_tensor(path: Path) -> Rows:
    tensor = core.LoDTensor()
    core.load_lod_tensor(tensor, str(path))
    return {"0": describe(tensor)}


def check_tensor(referee: Referee, dtype: str, array: Array, lod: list[list[int]]) -> None:
    path, tensor = referee.folder / "theirs.pdtensor", core.LoDTensor()
    tensor.set(array, core.CPUPlace())
    tensor.set_lod(lod)
    core.save_lod_tensor(tensor, str(path))
    what = f"{dtype} {array.shape} {lod}"
    referee.both_ways(what, path, {"0": row_of(array, dtype, lod)}, read_tensor)


def check_selected_rows(referee: Referee, dtype: str, array: Array) -> None:
    path, rows = referee.folder / "theirs.pdtensor", [8, 0, 8, 16, 3, 2, 1][: len(array)]
    theirs, ours = core.SelectedRows(rows, 17), core.SelectedRows()
    theirs.get_tensor().set(array, core.CPUPlace())
    core.save_selected_rows(theirs, str(path))
    row = row_of(array, dtype)
    referee.expect(f"Loden reads {dtype} rows", referee.inspect(path), {"0": row})
    core.load_selected_rows(ours, str(referee.convert(path, ".pdtensor")))
    written = (list(ours.rows()), ours.height(), describe(ours.get_tensor()))
    referee.expect(f"Loden writes {dtype} rows", written, (rows, 17, row))


def check_parameters(referee: Referee) -> None:
    """More than ten, so that an order by the text of their indexes would show."""
    arrays = {str(i): np.full((i + 1, 2), i, np.float32) for i in range(12)}
    library, path = LIBRARIES["paddle"](len(arrays)), referee.folder / "theirs.pdiparams"
    library.savers["save_combine"](str(path), library.tensors(arrays))

    def read(file: Path) -> Rows:
        loaded = library.arrays(library.loaders["load_combine"](str(file)))
        return {str(index): row_of(array) for index, array in enumerate(loaded)}

    rows = {name: row_of(array) for name, array in arrays.items()}
    referee.both_ways(".pdiparams", path, rows, read)
    back = referee.convert(referee.convert(path, ".safetensors"), ".pdiparams")
    referee.expect("Loden keeps the order", back.read_bytes(), path.read_bytes())


def main() -> None:
    with refereeing(f"Paddle {paddle.__version__}, {len(DTYPES)} dtypes") as referee:
        for dtype, bits in DTYPES.items():
            for array in random_arrays(bits).values():
                check_tensor(referee, dtype, array, [])
                if array.shape == (7,):
                    check_tensor(referee, dtype, array, [[0, 2, 2, 3], [0, 3, 3, 7]])
                    check_selected_rows(referee, dtype, array)
        check_parameters(referee)


if __name__ == "__main__":
    main()
