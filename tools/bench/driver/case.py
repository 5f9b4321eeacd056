"""What a suite is made of."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .contestants import Contestant

Array: TypeAlias = NDArray[Any]
Argument: TypeAlias = int | str | tuple[int, ...] | Array
Rng: TypeAlias = np.random.Generator


@dataclass(frozen=True)
class Expected:
    """The result that every contestant must give. Without `values`, only the shape is defined."""

    shape: tuple[int, ...]
    values: Array | None = None
    tolerance: float | Array = 0.0

    @staticmethod
    def of(values: Array, tolerance: float | Array = 0.0) -> "Expected":
        return Expected(values.shape, values, tolerance)

    def matches(self, shape: tuple[int, ...], values: Array) -> bool:
        if shape != self.shape:
            return False
        return self.values is None or bool(
            np.all(np.abs(values.reshape(shape) - self.values) <= self.tolerance)
        )


@dataclass(frozen=True)
class Traffic:
    """The bytes that any implementation must read and write."""

    read: int
    written: int


@dataclass(frozen=True)
class Problem:
    """An operation that the workers know by name, with its input and its right answer."""

    operation: str
    arguments: Mapping[str, Argument]
    expected: Expected
    traffic: Traffic | None = None  # Gives the case a floor.
    steps: int = 1  # How many of the reported unit one call does.
    peak_requested: int | None = None  # Asks for a report of Loden's peak memory.


@dataclass(frozen=True)
class Case:
    """Gives one row for each thread count.

    The problem is made only when the case is run, from a generator that depends on the seed and
    the name alone: a filter does not change the data of the cases that it keeps.
    """

    name: str
    group: str
    problem: Callable[[Rng], Problem]
    contestants: Sequence[Contestant]
    threads: Sequence[int] = (1, 2)
    needs_new_workers: bool = False  # For cases that earlier ones would affect.

    def row_name(self, threads: int) -> str:
        return f"{self.group}/{self.name}/threads={threads}"
