"""Paddle's worker. It answers the requests that driver/worker.py describes."""

import gc
import itertools
import sys
import time
from collections.abc import Callable

import numpy as np
import paddle  # type: ignore[import-not-found]
from driver.results import sample
from paddle_operations import OPERATIONS, Case, Formulation, Tensor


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
            formulations += OPERATIONS[words[0]](Case(words[0], arguments))
        return [formulation.name for formulation in formulations]
    formulation = formulations[int(words[0])]
    if verb == "result":
        outputs = formulation.describe(formulation.call())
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
