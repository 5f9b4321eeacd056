"""A tensor as both sides see it, and how far apart two are."""

from dataclasses import dataclass, field, replace
from typing import TypeAlias

import numpy as np
from driver.results import Array

LoD: TypeAlias = list[list[int]]

TOLERANCES = {"float32": 1e-5, "float64": 1e-12}


@dataclass(frozen=True, eq=False)
class Tensor:
    """Dense, ragged if it has a LoD, or sparse if it has rows."""

    values: Array
    lod: LoD = field(default_factory=list)
    rows: list[int] | None = None
    height: int = 0

    @property
    def lengths(self) -> Array:
        return np.diff(self.lod[-1])

    def ascending(self) -> "Tensor":
        order = np.argsort(np.array(self.rows), kind="stable")
        return replace(self, values=self.values[order], rows=sorted(self.rows or []))


class DisagreementError(Exception):
    pass


def difference(ours: Tensor, theirs: Tensor) -> float:
    """The largest, relative to the largest value or to 1, which is the size of the inputs."""
    for name, mine, other in (
        ("dtype", ours.values.dtype, theirs.values.dtype),
        ("shape", ours.values.shape, theirs.values.shape),
        ("LoD", ours.lod, theirs.lod),
        ("rows", ours.rows, theirs.rows),
        ("height", ours.height, theirs.height),
    ):
        if mine != other:
            raise DisagreementError(f"Loden gives the {name} {mine}, and Paddle {other}")
    expected = theirs.values.astype(float)
    largest = float(np.abs(ours.values - expected).max(initial=0) / np.abs(expected).max(initial=1))
    if not largest <= TOLERANCES.get(ours.values.dtype.name, 0):
        raise DisagreementError(f"the values differ by {largest:.1e}")
    return largest
