"""The operands of a dense case."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from ..case import BFLOAT16, Argument, Array, Problem, Rng, Traffic, memory_of
from ..results import Agreement, Check

PRECISION = {"float32": 1e-5, "bfloat16": 1e-2, "bool": 0.0}
ITEM_SIZE = {"float32": 4, "bfloat16": 2, "bool": 1}

Domain = tuple[float, float]
SIGNED = (-4.0, 4.0)
POSITIVE = (0.25, 4.0)
UNIT = (0.0, 1.0)


def convert(values: Array, dtype: str) -> Array:
    """From float32, by truncation."""
    return values.view(BFLOAT16)[..., 1::2].copy() if dtype == "bfloat16" else values


def uniform(rng: Rng, domain: Domain, dtype: str, count: int) -> Array:
    values = rng.random(count, dtype=np.float32)
    values *= domain[1] - domain[0]
    values += domain[0]
    return convert(values, dtype)


@dataclass(frozen=True)
class Matrices:
    """Draws a case's operands. One of them gets the layout, and the others are contiguous."""

    operation: str
    variant: str
    shape: tuple[int, int]
    dtype: str
    layout: str
    rng: Rng
    max_multiply_adds: int = 1 << 30  # Of a matrix product, so that a call takes milliseconds.

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def item_size(self) -> int:
        return ITEM_SIZE[self.dtype]

    @property
    def nbytes(self) -> int:
        return self.size * self.item_size

    @property
    def axis(self) -> int:
        return 0 if self.variant == "axis=0" else 1

    def plain(self, domain: Domain = SIGNED, shape: tuple[int, ...] = ()) -> Array:
        if self.dtype == "bool":
            return self.flags(shape)
        return self.drawn(partial(uniform, self.rng, domain, self.dtype), shape or self.shape)

    def drawn(self, draw: Callable[[int], Array], shape: tuple[int, ...]) -> Array:
        return draw(math.prod(shape)).reshape(shape)

    def flags(self, shape: tuple[int, ...] = ()) -> Array:
        return self.drawn(lambda n: self.rng.integers(2, size=n, dtype=bool), shape or self.shape)

    def laid_out(self, domain: Domain = SIGNED, shape: tuple[int, ...] = ()) -> Array:
        *batch, rows, columns = shape = shape or self.shape
        if self.layout == "transposed":
            return self.plain(domain, (*batch, columns, rows)).swapaxes(-1, -2)
        if self.layout == "stepped":
            return self.plain(domain, (*batch, rows, 2 * columns))[..., ::2]
        if self.layout == "broadcast":
            axis = 0 if batch else self.rng.integers(2)
            part = tuple(1 if i == axis else extent for i, extent in enumerate(shape))
            return np.broadcast_to(self.plain(domain, part), shape, subok=True)
        return self.plain(domain, shape)

    def row(self) -> Array:
        return self.plain(shape=self.shape[1:])

    def problem(
        self, written: int | None, check: Check | Agreement | None = None, /, **arguments: Argument
    ) -> Problem:
        """It reads every array whole. With no count of `written` bytes it has no floor."""
        read = sum(memory_of(a).nbytes for a in arguments.values() if isinstance(a, np.ndarray))
        return Problem(
            self.operation,
            {"dtype": self.dtype, **arguments},
            check or Agreement(PRECISION[self.dtype]),
            None if written is None else Traffic(read, written),
        )
