"""Pooling and embedding of float32 batches of sequences."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from .. import draw
from ..case import Argument, Array, Case, Expected, Problem, Rng, Traffic
from ..contestants import FBGEMM, FLOOR, LIBTORCH, LODEN, PADDLE

CONTESTANTS = (LODEN, *LIBTORCH, *FBGEMM, PADDLE, FLOOR)

BATCH_SIZES = {"small": (8, 32), "medium": (128, 512), "large": (2048, 4096)}
TABLE_ROWS_PER_SEQUENCE = 16


def _log_normal(rng: Rng, batch: int) -> Array:
    return np.ceil(rng.lognormal(2.7, 0.8, batch)).astype(np.int64)  # About 21 on average.


def _tiny(rng: Rng, batch: int) -> Array:
    return rng.integers(1, 4, batch)


def _one_huge(rng: Rng, batch: int) -> Array:
    lengths = _tiny(rng, batch)
    lengths[rng.integers(batch)] = rng.integers(16 * batch, 20 * batch)
    return lengths


# No sequence is empty: most peers would need a second call to mend the result.
LENGTHS = {"log_normal": _log_normal, "tiny": _tiny, "one_huge": _one_huge}


@dataclass(frozen=True)
class Batch:
    size: int
    width: int
    lengths: str

    def offsets(self, rng: Rng) -> Array:
        return np.cumsum([0, *LENGTHS[self.lengths](rng, self.size)])

    def __str__(self) -> str:
        return f"{self.lengths}/batch={self.size}/width={self.width}"


def _pool(x: Array, offsets: Array, mode: str) -> Expected:
    if mode in ("first", "last"):
        return Expected.of(x[offsets[:-1] if mode == "first" else offsets[1:] - 1])
    sequences = np.split(x, offsets[1:-1])
    if mode in ("max", "min"):
        return Expected.of(np.array([getattr(rows, mode)(axis=0) for rows in sequences]))
    lengths = np.diff(offsets)[:, np.newaxis]
    scale = lengths ** {"sum": 0.0, "sqrt": -0.5, "mean": -1.0}[mode]
    sums = np.array([rows.sum(axis=0, dtype=float) for rows in sequences])
    return Expected.of(sums * scale, tolerance=1e-5 * lengths * scale)


def _sequence_pool(mode: str, batch: Batch, rng: Rng) -> Problem:
    offsets = batch.offsets(rng)
    x = draw.floats(rng, offsets[-1], batch.width)
    written = batch.size * x[0].nbytes
    read = offsets.nbytes + (written if mode in ("first", "last") else x.nbytes)
    arguments: dict[str, Argument] = {"x": x, "offsets": offsets, "mode": mode}
    return Problem("sequence_pool", arguments, _pool(x, offsets, mode), Traffic(read, written))


def _look_up(mode: str, batch: Batch, rng: Rng) -> Problem:
    """A pooled embedding, or a plain one if the mode is "none"."""
    offsets = batch.offsets(rng)
    table = draw.floats(rng, TABLE_ROWS_PER_SEQUENCE * batch.size, batch.width)
    ids = rng.integers(len(table), size=offsets[-1])
    arguments: dict[str, Argument] = {"table": table, "ids": ids, "offsets": offsets, "mode": mode}
    rows = table[ids]
    read = ids.nbytes + len(np.unique(ids)) * table[0].nbytes
    if mode == "none":
        return Problem("embedding", arguments, Expected.of(rows), Traffic(read, rows.nbytes))
    traffic = Traffic(read + offsets.nbytes, batch.size * table[0].nbytes)
    return Problem("pooled_embedding", arguments, _pool(rows, offsets, mode), traffic)


KERNELS: dict[str, Callable[[Batch, Rng], Problem]] = {
    **{
        f"pool_{mode}": partial(_sequence_pool, mode)
        for mode in ("sum", "mean", "sqrt", "max", "min", "first", "last")
    },
    "embedding": partial(_look_up, "none"),
    **{f"pooled_embedding_{mode}": partial(_look_up, mode) for mode in ("sum", "mean", "max")},
}


def cases(rng: Rng, everything: bool) -> Iterator[Case]:
    """Every kernel in every group, at six widths and with three kinds of lengths.

    A sample is a sixth of these: a kernel meets each kind of lengths once in a group, and the
    widths take turns.
    """
    odd_widths = [int(rng.integers(low, high)) | 1 for low, high in ((2, 16), (16, 64), (64, 200))]
    widths = [1, 16, 128, *odd_widths]
    sampled_widths = itertools.chain.from_iterable(map(rng.permutation, itertools.repeat(widths)))
    for group, kernel, lengths in itertools.product(BATCH_SIZES, KERNELS, LENGTHS):
        sampled_width = next(sampled_widths)
        sizes = draw.sizes(rng, *BATCH_SIZES[group], len(widths))
        for size, width in zip(sizes, widths, strict=True):
            batch = Batch(size, width, lengths)
            if everything or width == sampled_width:
                yield Case(f"{kernel}/{batch}", group, partial(KERNELS[kernel], batch), CONTESTANTS)
