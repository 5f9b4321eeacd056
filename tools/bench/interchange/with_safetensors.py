"""safetensors files, to and from the reference library."""

import json
from pathlib import Path

import ml_dtypes  # type: ignore[import-not-found]  # noqa: F401  It adds the narrow floats.
import numpy as np
import safetensors  # type: ignore[import-not-found]
from safetensors.numpy import save_file  # type: ignore[import-not-found]

from .referee import Referee, Rows, random_arrays, refereeing, row_of, rows_of

DTYPES = {
    "BOOL": "bool",
    **{f"I{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"U{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
    **{f"F{bits}": f"float{bits}" for bits in (16, 32, 64)},
    "BF16": "bfloat16",
    "F8_E4M3": "float8_e4m3fn",
    "F8_E5M2": "float8_e5m2",
    "C64": "complex64",
}


def read(path: Path) -> Rows:
    """load_file knows fewer dtypes than the parser under it."""
    return {
        name: row_of(np.frombuffer(view["data"], DTYPES[view["dtype"]]).reshape(view["shape"]))
        for name, view in safetensors.deserialize(path.read_bytes())
    }


def check_layout(referee: Referee) -> None:
    """Another program can follow docs/files.md, in both directions."""
    path, values = referee.folder / "theirs.safetensors", np.arange(3, dtype=np.float32)
    arrays = {"x": values, "x.lod.0": np.array([0, 1, 3]), "g": values, "g.rows": np.arange(3)}
    layout = {
        "version": 1,
        "tensors": {
            "x": {"kind": "lod_tensor", "lod": ["x.lod.0"]},
            "g": {"kind": "selected_rows", "rows": "g.rows", "height": 9},
        },
    }
    note = 'größe\t"重み"\n'
    save_file(arrays, path, metadata={"loden": json.dumps(layout), "note": note})
    expected = {"x": row_of(values, lod=[[0, 1, 3]]), "g": row_of(values)}
    referee.expect("Loden reads the layout", referee.inspect(path), expected)
    with safetensors.safe_open(referee.convert(path, ".safetensors"), "np") as file:
        referee.expect("Loden writes extra tensors", rows_of(file.get_tensors()), rows_of(arrays))
        referee.expect("Loden writes the layout", json.loads(file.metadata()["loden"]), layout)
        referee.expect("Loden keeps metadata", file.metadata()["note"], note)


def check_shards(referee: Referee) -> None:
    arrays = random_arrays("float16")
    shards = {name: f"model-{int(name) % 2}.safetensors" for name in arrays}
    for shard in set(shards.values()):
        save_file({n: a for n, a in arrays.items() if shards[n] == shard}, referee.folder / shard)
    index = referee.folder / "model.safetensors.index.json"
    index.write_text(json.dumps({"metadata": {"total_size": 0}, "weight_map": shards}, indent=2))
    joined = referee.convert(index, ".safetensors")
    referee.expect("Loden joins shards", read(joined), rows_of(arrays))


def main() -> None:
    with refereeing(f"safetensors {safetensors.__version__}, {len(DTYPES)} dtypes") as referee:
        path = referee.folder / "theirs.safetensors"
        for dtype in DTYPES.values():
            arrays = {f'"重み" {name}': array for name, array in random_arrays(dtype).items()}
            save_file(arrays, path)
            referee.both_ways(dtype, path, rows_of(arrays), read)
        check_layout(referee)
        check_shards(referee)


if __name__ == "__main__":
    main()
