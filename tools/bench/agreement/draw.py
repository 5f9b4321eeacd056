"""Random operands for one trial."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from .tensor import LoD, Tensor

T = TypeVar("T")


def offsets(lengths: Sequence[int]) -> list[int]:
    return [0, *np.cumsum(lengths, dtype=int).tolist()]


class Draw:
    """A trial's floats share a dtype and a width. One trial in four has empty sequences."""

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng
        self._shortest = self.choice(0, 1, 1, 1)
        self.dtype = self.choice("float32", "float64")
        self.width = self.choice(1, 3, 16, 37)

    def choice(self, *items: T) -> T:
        return items[self._rng.integers(len(items))]

    def integer(self, low: int, high: int) -> int:
        """Both ends included, here and in `integers`."""
        return int(self._rng.integers(low, high + 1))

    def integers(self, low: int, high: int, count: int) -> list[int]:
        return [self.integer(low, high) for _ in range(count)]

    def number(self) -> float:
        """Exact in float32, as Paddle's attributes are."""
        return self.integer(-16, 16) / 8

    def lengths(self, count: int | None = None) -> list[int]:
        count = self.integer(1, 12) if count is None else count
        return self.integers(self._shortest, self.choice(2, 5, 40), count)

    def lod(self, *, may_nest: bool = True) -> LoD:
        lengths = self.lengths()
        if may_nest and self.choice(True, False, False, False):
            cut = self.integer(1, len(lengths))
            return [sorted({0, cut, len(lengths)}), offsets(lengths)]
        return [offsets(lengths)]

    def dense(self, *shape: int) -> Tensor:
        return Tensor(self._rng.uniform(-1, 1, shape).astype(self.dtype))

    def ragged(self, lod: LoD | None = None, width: int | None = None) -> Tensor:
        lod = lod or self.lod()
        return Tensor(self.dense(lod[-1][-1], width or self.width).values, lod)

    def like(self, tensor: Tensor) -> Tensor:
        return Tensor(self.dense(*tensor.values.shape).values, tensor.lod)

    def ids(self, count: int, *, may_nest: bool = True) -> Tensor:
        """A column of numbers below `count`."""
        lod = self.lod(may_nest=may_nest)
        return Tensor(self._rng.integers(count, size=(lod[-1][-1], 1)), lod)

    def sparse(self, height: int) -> Tensor:
        rows = self.integers(0, height - 1, self.integer(1, 60))
        return Tensor(self.dense(len(rows), self.width).values, rows=rows, height=height)
