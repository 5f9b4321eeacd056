"""The ways in which NumPy, safetensors and Paddle load and save their own formats.

Each is imported only when it is asked for, since Paddle needs an older NumPy than the others.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from driver.results import Array


def _by_name(tensors: Mapping[str, Array]) -> list[Array]:
    return [tensors[name] for name in sorted(tensors)]


@dataclass(frozen=True)
class Library:
    loaders: Mapping[str, Callable[[str], Any]]
    savers: Mapping[str, Callable[[str, Any], object]]
    # These are not timed: what the savers take, and the values of what the loaders give.
    tensors: Callable[[dict[str, Array]], Any] = dict
    arrays: Callable[[Any], list[Array]] = _by_name


def npy(count: int) -> Library:
    def load(path: str) -> list[Array]:
        with Path(path).open("rb") as file:
            return [np.lib.format.read_array(file) for _ in range(count)]

    def save(path: str, tensors: dict[str, Array]) -> None:
        with Path(path).open("wb") as file:
            for array in tensors.values():
                np.lib.format.write_array(file, array)

    # They are what np.load and np.save call.
    return Library({"read_array": load}, {"write_array": save}, arrays=list)


def npz(savez: Callable[..., None], count: int) -> Library:
    def load(path: str) -> dict[str, Array]:
        with np.load(path) as archive:
            return dict(archive)

    return Library({"load": load}, {savez.__name__: lambda path, tensors: savez(path, **tensors)})


def safetensors(count: int) -> Library:
    from safetensors import numpy as library  # type: ignore[import-not-found]

    return Library(
        {
            "load_file": library.load_file,
            "load_file(pread)": partial(library.load_file, backend="pread"),
            "load": lambda path: library.load(Path(path).read_bytes()),
        },
        {
            "save_file": lambda path, tensors: library.save_file(tensors, path),
            "save": lambda path, tensors: Path(path).write_bytes(library.save(tensors)),
        },
    )


def paddle(count: int) -> Library:
    import paddle as library  # type: ignore[import-not-found]

    core, operators = library.base.core, library._legacy_C_ops

    def load_one(path: str) -> list[Any]:
        tensor = core.LoDTensor()
        core.load_lod_tensor(tensor, path)
        return [tensor]

    def load_all(path: str) -> list[Any]:
        return list(operators.load_combine(count, "file_path", path))

    # save_combine does not run eagerly, so it is run as a bare operator on a scope.
    scope, place = core.Scope(), core.CPUPlace()

    def hold(arrays: dict[str, Array]) -> tuple[str, ...]:
        for name, array in arrays.items():
            scope.var(name).get_tensor().set(array, place)
        return tuple(arrays)

    @cache
    def combiner(path: str, names: tuple[str, ...]) -> Any:  # noqa: ANN401
        description = library.base.proto.framework_pb2.OpDesc(type="save_combine")
        description.inputs.add(parameter="X", arguments=names)
        description.outputs.add(parameter="Y")
        description.attrs.add(name="file_path", type="STRING", s=str(Path(path).absolute()))
        return core.Operator.create(description.SerializeToString())

    def save_one(path: str, names: tuple[str, ...]) -> None:
        core.save_lod_tensor(scope.find_var(names[0]).get_tensor(), path)

    def save_all(path: str, names: tuple[str, ...]) -> None:
        combiner(path, names).run(scope, place)

    return Library(
        {"load_lod_tensor": load_one} if count == 1 else {"load_combine": load_all},
        {"save_lod_tensor": save_one} if count == 1 else {"save_combine": save_all},
        hold,
        lambda tensors: [np.asarray(tensor) for tensor in tensors],
    )


# Each takes the number of tensors in a file.
LIBRARIES: dict[str, Callable[[int], Library]] = {
    "npy": npy,
    "npz": partial(npz, np.savez),
    "npz_compressed": partial(npz, np.savez_compressed),
    "safetensors": safetensors,
    "paddle": paddle,
}
