"""What a suite is made of."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from .contestants import Contestant
from .results import Agreement, Check
from .results import Array as Array
from .results import Expected as Expected

Argument: TypeAlias = int | str | tuple[int, ...] | Array
Rng: TypeAlias = np.random.Generator

BFLOAT16 = np.uint16  # NumPy has none, so arrays of this type hold the bits.


def memory_of(array: Array) -> Array:
    """All from the first element to the last, with any gaps. Workers rebuild the view on it."""
    steps = (stride // array.itemsize for stride in array.strides)
    last = sum((extent - 1) * step for extent, step in zip(array.shape, steps, strict=True))
    return np.lib.stride_tricks.as_strided(array, (array.size and last + 1,), (array.itemsize,))


PERIOD = 65521  # A prime, so that no two rows or columns of a Periodic array are alike.


class Periodic(np.ndarray[tuple[int, ...], np.dtype[np.generic]]):
    """A large array that costs nothing to draw: workers make it by repeating `period` in memory.

    Here it has only a shape and strides. Views of it work, but arithmetic is refused.
    """

    period: Array
    __array_ufunc__ = None  # type: ignore[assignment]

    def __array_finalize__(self, base: Array | None) -> None:
        if isinstance(base, Periodic):
            self.period = base.period

    @staticmethod
    def of(draw: Callable[[int], Array], shape: tuple[int, ...]) -> Array:
        """`draw` gives so many values. An array that is no longer than a period is a plain one."""
        if (size := math.prod(shape)) <= PERIOD:
            return draw(size).reshape(shape)
        period = draw(PERIOD)
        array = Periodic(shape, period.dtype)
        array.period = period
        return array


@dataclass(frozen=True)
class Traffic:
    """The bytes that any implementation must read and write."""

    read: int
    written: int

    @property
    def total(self) -> int:
        return self.read + self.written


@dataclass(frozen=True)
class Problem:
    """An operation that the workers know by name, with its input and its right answer."""

    operation: str
    arguments: Mapping[str, Argument]
    expected: Check | Agreement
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

    @property
    def kernel(self) -> str:
        return self.name.split("/")[0]

    def row_name(self, threads: int) -> str:
        return f"{self.group}/{self.name}/threads={threads}"
