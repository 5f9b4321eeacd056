"""The worker for the PyTorch of a GPU machine. It answers the requests of driver/worker.py."""

import gc
import itertools
import sys
import time
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch  # type: ignore[import-not-found]
from driver.results import sample_step
from pytorch import dense, moves, pools, runtime, sparse, within  # noqa: F401 (they register)
from pytorch.case import OPERATIONS, Case, Formulation, Formulations, Tensor


def time_calls(call: Callable[[], object], calls: int) -> int:
    start = time.perf_counter_ns()
    for _ in itertools.repeat(None, calls):
        call()
    return time.perf_counter_ns() - start


def python_costs(device: str) -> dict[str, float]:
    """The nanoseconds of each kind of call into PyTorch, from calls that launch nothing.

    `detach` parses its arguments and wraps a new tensor, as an operator's binding does.
    """
    x, boxed = torch.zeros(1, device=device), torch.ops.aten.detach.default
    probes = {
        "call": lambda: None,
        "binding": lambda: x.detach(),
        "boxed": lambda: boxed(x),
        "plain": lambda: torch.is_grad_enabled(),
    }
    costs = {kind: min(time_calls(p, 200) for _ in range(9)) / 200 for kind, p in probes.items()}
    return {kind: ns - (costs["call"] if kind != "call" else 0) for kind, ns in costs.items()}


class CallCounter(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.counts = Counter({"call": 1})

    def __torch_function__(
        self,
        function: Callable[..., object],
        types: object,
        args: tuple[object, ...] = (),
        kwargs: dict[str, object] | None = None,
    ) -> object:
        self.counts["boxed" if isinstance(function, torch._ops.OpOverload) else "binding"] += 1
        return function(*args, **(kwargs or {}))


def flattened(outputs: Any) -> Iterator[Tensor]:  # noqa: ANN401
    if isinstance(outputs, torch.Tensor):
        yield outputs
    else:
        for output in outputs:
            yield from flattened(output)


def first_line(error: Exception) -> str:
    return f"{type(error).__name__}: {error}".partition("\n")[0][:300]


class Worker:
    def __init__(self) -> None:
        self.device = "cpu"
        self.fair_share = 0  # Of the device's bytes. The other workers need some too.
        self.costs: dict[str, float] = {}
        self.formulations: list[Formulation] = []
        self.python_ns: dict[int, float] = {}  # Of one call of each formulation.

    def wait(self) -> None:
        if self.device != "cpu":
            torch.cuda.synchronize()

    def set_up(self, operation: str, *words: str) -> list[str]:
        self.formulations = []
        case = Case(operation, dict(word.split("=") for word in words))
        if not self.costs:
            self.device = case.device
            if self.device != "cpu":
                torch.cuda.set_device(self.device)
                self.fair_share = torch.cuda.mem_get_info()[1] // 3
            self.costs = python_costs(self.device)
            costs = ", ".join(f"{kind} {ns:.0f}" for kind, ns in self.costs.items())
            print(f"PyTorch {torch.__version__}; Python's costs in ns: {costs}", file=sys.stderr)
        if self.device != "cpu" and torch.cuda.memory_reserved() > self.fair_share:
            torch.cuda.empty_cache()
        if operation in OPERATIONS:
            self.collect(OPERATIONS[operation](case), 1 if case.is_reference else None)
        return [formulation.name for formulation in self.formulations]

    def collect(self, formulations: Formulations, most: int | None) -> None:
        try:
            for formulation in itertools.islice(formulations, most):
                self.formulations.append(formulation)
        except RuntimeError as error:
            if not self.formulations:
                raise
            print(f"Left out after {formulation.name}: {first_line(error)}", file=sys.stderr)

    def result(self, index: str) -> list[str]:
        formulation = self.formulations[int(index)]
        with CallCounter() as counter:
            returned = formulation.call()
        counter.counts["plain"] = formulation.plain_calls
        self.python_ns[int(index)] = sum(self.costs[k] * n for k, n in counter.counts.items())
        self.wait()
        outputs = list(flattened(formulation.describe(returned)))
        samples = [o.reshape(-1)[:: sample_step(o.numel())].float().cpu().numpy() for o in outputs]
        np.concatenate(samples).tofile("result")
        shapes = (",".join(map(str, output.shape)) for output in outputs)
        return [f"{shape}:{len(values)}" for shape, values in zip(shapes, samples, strict=True)]

    def time(self, index: str, warm_ups: str, calls: str) -> list[str]:
        call = self.formulations[int(index)].call
        time_calls(call, int(warm_ups))
        self.wait()
        start = time.perf_counter_ns()
        time_calls(call, int(calls))
        self.wait()
        ns = time.perf_counter_ns() - start
        # A call that only makes a view is nearly all Python, and must not come out as nothing.
        return [str(round(max(ns - self.python_ns[int(index)] * int(calls), ns / 10)))]

    def answer(self, verb: str, *words: str) -> list[str]:
        try:
            if verb == "set_up":
                return self.set_up(*words)
            return self.result(*words) if verb == "result" else self.time(*words)
        except Exception as error:
            self.wait()  # If the error has ruined the device's context, this ends the process.
            return [f"failed: {verb}: {first_line(error)}"]


def main() -> None:
    gc.disable()
    warnings.simplefilter("ignore")
    worker = Worker()
    with torch.inference_mode():
        for line in sys.stdin:
            print(*worker.answer(*line.split()), flush=True)
            gc.collect(0)  # A cycle could hold a large tensor.


if __name__ == "__main__":
    main()
