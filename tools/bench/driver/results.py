"""What a call produces, and the ways to tell whether it is right."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

SAMPLE_SIZE = 1 << 17


def sample_step(size: int) -> int:
    """As SampleStep in harness/formulation.h."""
    return next(s for s in itertools.count(size // SAMPLE_SIZE + 1) if math.gcd(s, size) == 1)


def sample(values: Array | float) -> Array:
    """The elements that are checked."""
    return np.ravel(values)[:: sample_step(np.size(values))]


@dataclass(frozen=True)
class Output:
    shape: tuple[int, ...]
    sample: Array


@dataclass(frozen=True)
class Expected:
    """An output that every contestant must give. Without a sample, only the shape is defined."""

    shape: tuple[int, ...]
    sample: Array | None = None
    tolerance: float | Array = 0.0

    @staticmethod
    def of(values: Array, tolerance: float | Array = 0.0) -> "Expected":
        if np.ndim(tolerance):
            tolerance = sample(np.broadcast_to(tolerance, values.shape))
        return Expected(values.shape, sample(values), tolerance)

    def fault(self, output: Output) -> str | None:
        if output.shape != self.shape:
            return f"has shape {output.shape}, not {self.shape}"
        if self.sample is None:
            return None
        wrong = np.flatnonzero(~(np.abs(output.sample - self.sample) <= self.tolerance))
        if not wrong.size:
            return None
        return (
            f"is wrong in {wrong.size} of {self.sample.size} elements checked,"
            f" such as {output.sample[wrong[0]]} for {self.sample[wrong[0]]}"
        )


@dataclass(frozen=True)
class Moments:
    """An output of random values, whose mean and deviation are within five standard errors."""

    shape: tuple[int, ...]
    mean: float
    deviation: float
    precision: float

    def fault(self, output: Output) -> str | None:
        if fault := Expected(self.shape).fault(output):
            return fault
        mean, deviation = output.sample.mean(dtype=float), output.sample.std(dtype=float)
        tolerance = self.deviation * (5 / math.sqrt(output.sample.size) + self.precision)
        if abs(mean - self.mean) <= tolerance and abs(deviation - self.deviation) <= tolerance:
            return None
        return f"has mean {mean} and deviation {deviation}, not {self.mean} and {self.deviation}"


@dataclass(frozen=True)
class Agreement:
    """Every output must be the reference contestant's, relative to the size of its terms.

    That size is taken from the output, unless cancellation makes `terms` the larger.
    """

    precision: float = 0.0
    terms: float = 0.0
    peer_slack: float = 10.0  # Peers may be this many times less precise: their steps each round.

    def expected(self, reference: Output, *, of_peer: bool) -> Expected:
        precision = self.precision * (self.peer_slack if of_peer else 1)
        values = reference.sample.astype(float)
        typical = math.sqrt(np.square(values).sum() / max(values.size, 1))
        tolerance = precision * (np.abs(values) + max(typical, self.terms))
        return Expected(reference.shape, values, tolerance)


Check: TypeAlias = Expected | Moments


def first_fault(checks: Sequence[Check], outputs: Sequence[Output]) -> str | None:
    if len(outputs) != len(checks):
        return f"there are {len(outputs)} outputs, not {len(checks)}"
    for index, (check, output) in enumerate(zip(checks, outputs, strict=True)):
        if fault := check.fault(output):
            return f"output {index} {fault}"
    return None
