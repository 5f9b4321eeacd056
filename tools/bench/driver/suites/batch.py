"""The operands of a ragged case."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..case import Argument, Array, Problem, Rng, Traffic
from ..results import Agreement
from .matrices import ITEM_SIZE, PRECISION, Domain, uniform

EXACT = Agreement()
ROUNDED = Agreement(1e-5)
NOWHERE = -1
AROUND_ZERO = (-1.0, 1.0)
AROUND_TWO = (1.0, 3.0)


def offsets_of(lengths: Array) -> Array:
    return np.concatenate([[0], np.cumsum(lengths)])


def runs(starts: Array, lengths: Array) -> Array:
    """The numbers from each start on, as many as its length."""
    return np.repeat(starts - offsets_of(lengths)[:-1], lengths) + np.arange(lengths.sum())


@dataclass(frozen=True)
class Batch:
    """Sequences of rows."""

    operation: str
    variant: str
    lengths: Array
    width: int
    rng: Rng
    dtype: str = "float32"
    max_padded_elements: int = 1 << 24  # The longest sequences are cut to keep within it.

    @property
    def size(self) -> int:
        return len(self.lengths)

    @property
    def rows(self) -> int:
        return int(self.lengths.sum())

    @property
    def longest(self) -> int:
        return int(self.lengths.max())

    @property
    def offsets(self) -> Array:
        return offsets_of(self.lengths)

    @property
    def segments(self) -> Array:
        """Each row's sequence."""
        return np.arange(self.size).repeat(self.lengths)

    @property
    def positions(self) -> Array:
        return runs(np.zeros_like(self.lengths), self.lengths)

    @property
    def row_bytes(self) -> int:
        return ITEM_SIZE[self.dtype] * self.width

    @property
    def nbytes(self) -> int:
        return self.rows * self.row_bytes

    @property
    def summed(self) -> Agreement:
        """For sums over a sequence, whose terms cancel."""
        return replace(ROUNDED, terms=math.sqrt(self.longest))

    def clipped(self, longest: int) -> "Batch":
        return replace(self, lengths=np.minimum(self.lengths, longest))

    def values(self, *leading: int, domain: Domain = AROUND_ZERO) -> Array:
        """By default, one row for each of the batch's."""
        return self.floats(*(leading or [self.rows]), self.width, domain=domain)

    def floats(self, *shape: int, domain: Domain = AROUND_ZERO) -> Array:
        return self.drawn(partial(uniform, self.rng, domain, self.dtype), shape)

    def drawn(self, draw: Callable[[int], Array], shape: tuple[int, ...]) -> Array:
        return draw(math.prod(shape)).reshape(shape)

    def problem(
        self,
        check: Agreement,
        written: int | None,
        read: int | None = None,
        /,
        **arguments: Argument,
    ) -> Problem:
        """By default it reads every array whole. With no `written` bytes it has no floor."""
        arguments = {"offsets": self.offsets, "mode": self.variant, **arguments}
        if read is None:
            read = sum(a.nbytes for a in arguments.values() if isinstance(a, np.ndarray))
        traffic = None if written is None else Traffic(read, written)
        if check.precision:
            check = replace(check, precision=max(check.precision, PRECISION[self.dtype]))
        return Problem(self.operation, arguments, check, traffic)


@dataclass(frozen=True)
class Move:
    """Fills each row of a result from the row of an input that `sources` names, or with zeros.

    Peers get it as bags of rows to add up: the arguments `sources` and `bounds`.
    """

    sources: Array
    input_shape: tuple[int, ...]  # Without the width.

    def bags(self, *, transposed: bool = False) -> dict[str, Array]:
        flat = self.sources.ravel()
        targets = np.flatnonzero(flat != NOWHERE)
        sources, count = flat[targets], flat.size
        if transposed:
            order = np.argsort(sources, kind="stable")
            sources, targets, count = targets[order], sources[order], math.prod(self.input_shape)
        bounds = offsets_of(np.bincount(targets, minlength=count))
        return {"sources": sources.astype(np.int32), "bounds": bounds.astype(np.int32)}

    def problem(self, b: Batch, **arguments: Argument) -> Problem:
        """If the operation is a gradient, `x` is the forward result's, and the rows go back."""
        is_gradient = b.operation.endswith("_grad")
        given, made = self.input_shape, self.sources.shape
        if is_gradient:
            given, made = made, given
        bags = self.bags(transposed=is_gradient)
        most = int(np.diff(bags["bounds"]).max())
        return b.problem(
            replace(ROUNDED, terms=math.sqrt(most)) if most > 1 else EXACT,
            math.prod(made) * b.row_bytes,
            int(np.count_nonzero(np.bincount(bags["sources"]))) * b.row_bytes + b.offsets.nbytes,
            x=b.values(*given),
            shape=(*made, b.width),
            **bags,
            **arguments,
        )
