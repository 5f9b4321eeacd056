"""Random sizes and data."""

from collections.abc import Iterator, Sequence
from typing import TypeVar

import numpy as np

from .case import Array, Rng

T = TypeVar("T")


def size(rng: Rng, low: int, high: int, *, power_of_two: bool) -> int:
    """A size from `low` to `high`, spread evenly on a log scale. The ends are powers of two."""
    if power_of_two:
        return 1 << int(rng.integers(low.bit_length() - 1, high.bit_length()))
    while (drawn := int(low * (high / low) ** rng.random())).bit_count() == 1:
        pass
    return drawn


def sizes(rng: Rng, low: int, high: int, count: int) -> list[int]:
    """Sizes in random order, half of them powers of two."""
    return [size(rng, low, high, power_of_two=i % 2 == 0) for i in rng.permutation(count)]


def turns(rng: Rng, items: Sequence[T]) -> Iterator[T]:
    """The items over and over, each time in a new order."""
    while True:
        yield from (items[i] for i in rng.permutation(len(items)))


def floats(rng: Rng, *shape: int) -> Array:
    """float32 values from -1 to 1."""
    return rng.random(shape, dtype=np.float32) * 2 - 1
