"""Paddle's side of the `ragged` suite. It answers the requests that driver/worker.py describes.

Calls go straight to the C++ bindings, below the Python API and its checks.
"""

import gc
import itertools
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import paddle  # type: ignore[import-not-found]
from driver.results import sample
from numpy.typing import NDArray
from paddle import _C_ops, _legacy_C_ops

Arguments: TypeAlias = dict[str, str]
Tensor: TypeAlias = Any

SEQUENCE_POOL_MODES = {"sum": "SUM", "mean": "AVERAGE", "sqrt": "SQRT", "max": "MAX"}
SEQUENCE_POOL_MODES |= {"first": "FIRST", "last": "LAST"}
SEGMENT_POOL_MODES = {"sum": "SUM", "mean": "MEAN", "max": "MAX", "min": "MIN"}
NO_PADDING = -1


@dataclass(frozen=True)
class Formulation:
    name: str
    call: Callable[[], Tensor]
    bindings: int = 1  # How many times a call crosses from Python to C++.


def read(arguments: Arguments, name: str, dtype: type = np.float32) -> NDArray[Any]:
    return np.fromfile(name, dtype).reshape([int(size) for size in arguments[name].split(",")])


def segment_ids(offsets: NDArray[Any]) -> Tensor:
    return paddle.to_tensor(np.arange(len(offsets) - 1, dtype=np.int32).repeat(np.diff(offsets)))


def sequence_pool(arguments: Arguments) -> Iterator[Formulation]:
    offsets = read(arguments, "offsets", np.int64)
    x = paddle.to_tensor(read(arguments, "x"))
    x.get_tensor().set_lod([offsets.tolist()])
    if mode := SEQUENCE_POOL_MODES.get(arguments["mode"]):
        pool = _legacy_C_ops.sequence_pool
        yield Formulation("sequence_pool", lambda: pool(x, "pooltype", mode, "is_test", True)[0])
    if reduction := SEGMENT_POOL_MODES.get(arguments["mode"]):
        segments, reduce = segment_ids(offsets), _C_ops.segment_pool
        yield Formulation("segment_pool", lambda: reduce(x, segments, reduction))


def embedding(arguments: Arguments) -> Iterator[Formulation]:
    table = paddle.to_tensor(read(arguments, "table"))
    ids = paddle.to_tensor(read(arguments, "ids", np.int64))
    look_up, gather = _C_ops.embedding, _C_ops.gather
    yield Formulation("embedding", lambda: look_up(ids, table, NO_PADDING, False))
    yield Formulation("gather", lambda: gather(table, ids, 0))


def pooled_embedding(arguments: Arguments) -> Iterator[Formulation]:
    """Two calls, because fused_embedding_seq_pool runs only in a static graph."""
    table = paddle.to_tensor(read(arguments, "table"))
    ids = paddle.to_tensor(read(arguments, "ids", np.int64))
    segments = segment_ids(read(arguments, "offsets", np.int64))
    gather, reduce = _C_ops.gather, _C_ops.segment_pool
    reduction = SEGMENT_POOL_MODES[arguments["mode"]]
    yield Formulation(
        "gather+segment_pool",
        lambda: reduce(gather(table, ids, 0), segments, reduction),
        bindings=2,
    )


OPERATIONS = {set_up.__name__: set_up for set_up in (sequence_pool, embedding, pooled_embedding)}


def time_calls(call: Callable[[], Tensor], calls: int) -> int:
    start = time.perf_counter_ns()
    for _ in itertools.repeat(None, calls):
        call()
    return time.perf_counter_ns() - start


def python_cost_ns() -> float:
    """The loop, the lambda, and a binding that returns a new tensor but runs no operator."""
    x = paddle.zeros([1])
    calls = 100
    return float(np.median([time_calls(lambda: x.detach(), calls) for _ in range(5)])) / calls


def answer(verb: str, words: list[str], formulations: list[Formulation]) -> list[object]:
    if verb == "set_up":
        formulations.clear()
        arguments = dict(word.split("=") for word in words[1:])
        paddle.base.core.set_num_threads(int(arguments["threads"]))
        if words[0] in OPERATIONS:
            formulations += OPERATIONS[words[0]](arguments)
        return [formulation.name for formulation in formulations]
    formulation = formulations[int(words[0])]
    if verb == "result":
        result = formulation.call()
        outputs = [t.numpy() for t in (result if isinstance(result, tuple) else [result])]
        samples = [sample(output).astype(np.float32) for output in outputs]
        np.concatenate(samples).tofile("result")
        shapes = (",".join(map(str, output.shape)) for output in outputs)
        return [f"{shape}:{len(values)}" for shape, values in zip(shapes, samples, strict=True)]
    if verb == "time":
        warm_ups, calls = map(int, words[1:])
        python_ns = python_cost_ns() * formulation.bindings * calls
        time_calls(formulation.call, warm_ups)
        return [round(time_calls(formulation.call, calls) - python_ns)]
    if verb == "peak_memory":
        return []
    raise ValueError(f"unknown request '{verb}'")


def main() -> None:
    gc.disable()
    paddle.set_grad_enabled(False)
    formulations: list[Formulation] = []
    for line in sys.stdin:
        verb, *words = line.split()
        print(*answer(verb, words, formulations), flush=True)


if __name__ == "__main__":
    main()
