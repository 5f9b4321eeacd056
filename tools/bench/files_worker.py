"""The peers' worker in the `files` suite. driver/worker.py describes its requests."""

import gc
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from driver.results import Array, sample_step
from file_libraries import LIBRARIES, Library


@dataclass(frozen=True)
class Formulation:
    name: str
    call: Callable[[], object]
    result: Callable[[], list[Array]]
    output: Path | None = None  # Deleted after each call.

    def time(self, calls: int) -> int:
        total = 0
        for _ in range(calls):
            start = time.perf_counter_ns()
            self.call()
            total += time.perf_counter_ns() - start
            if self.output:
                self.output.unlink()
        return total


def python_cost_ns() -> float:
    """The clock, and a call that does nothing."""
    nothing, calls = Formulation("", lambda: None, list), 100
    return float(np.median([nothing.time(calls) for _ in range(5)])) / calls


def loads(library: Library, path: str) -> list[Formulation]:
    def formulate(name: str, load: Callable[[str], object]) -> Formulation:
        return Formulation(name, lambda: load(path), lambda: library.arrays(load(path)))

    return [formulate(name, load) for name, load in library.loaders.items()]


def saves(library: Library, path: str, count: int, elements: int) -> list[Formulation]:
    rows = np.resize(np.fromfile("pattern", np.float32), (count, elements))
    tensors = library.tensors({f"layer.{i:05}.weight": row for i, row in enumerate(rows)})

    def formulate(name: str, save: Callable[[str, object], object]) -> Formulation:
        def result() -> list[Array]:
            save(path, tensors)
            arrays = library.arrays(next(iter(library.loaders.values()))(path))
            Path(path).unlink()
            return arrays

        return Formulation(name, lambda: save(path, tensors), result, Path(path))

    return [formulate(name, save) for name, save in library.savers.items()]


def set_up(operation: str, arguments: dict[str, str]) -> list[Formulation]:
    count, extension = int(arguments["count"]), arguments["extension"]
    library = LIBRARIES[arguments["format"]](count)
    if operation == "load":
        return loads(library, "input" + extension)
    return saves(library, "output" + extension, count, int(arguments["elements"]))


def describe(arrays: list[Array]) -> str:
    whole = arrays[0] if len(arrays) == 1 else np.concatenate(arrays)
    checked = whole[:: sample_step(whole.size)].copy()
    checked.tofile("result")
    return f"{len(arrays)},{arrays[0].size}:{checked.size}"


def main() -> None:
    gc.disable()
    formulations: list[Formulation] = []
    for line in sys.stdin:
        verb, first, *rest = line.split()
        reply: list[object] = []
        if verb == "set_up":
            formulations.clear()
            gc.collect()
            formulations += set_up(first, dict(word.split("=") for word in rest))
            reply += [formulation.name for formulation in formulations]
        elif verb == "result":
            reply.append(describe(formulations[int(first)].result()))
        elif verb == "time":
            warm_ups, calls = map(int, rest)
            python_ns = python_cost_ns() * calls
            formulations[int(first)].time(warm_ups)
            reply.append(round(formulations[int(first)].time(calls) - python_ns))
        elif verb != "peak_memory":
            raise ValueError(f"unknown request '{verb}'")
        print(*reply, flush=True)


if __name__ == "__main__":
    main()
