"""Problems for the operators that rearrange rows. Most serve an operator and its gradient."""

import math
from dataclasses import replace

import numpy as np

from ..case import Array, Problem
from .batch import EXACT, NOWHERE, ROUNDED, Batch, Move, offsets_of, runs

LEAST_PADDED_WIDTH = 8  # A narrower row counts as this wide, since each row needs an index.

WINDOW = np.array([-1, 0, 1])  # As in workloads/ragged.h.
MAX_CONV_OUTPUTS = 64


def _paddable(b: Batch) -> Batch:
    return b.clipped(b.max_padded_elements // max(b.width, LEAST_PADDED_WIDTH) // b.size)


def _rows_at(b: Batch, sequences: Array, positions: Array) -> Array:
    inside = (positions >= 0) & (positions < b.lengths[sequences])
    return np.where(inside, b.offsets[sequences] + positions, NOWHERE)


def pad(b: Batch) -> Problem:
    b = _paddable(b)
    sources = _rows_at(b, np.arange(b.size)[:, np.newaxis], np.arange(b.longest))
    return Move(sources, (b.rows,)).problem(b)


def unpad(b: Batch) -> Problem:
    b = _paddable(b)
    return Move(b.segments * b.longest + b.positions, (b.size, b.longest)).problem(b)


def mask(b: Batch) -> Problem:
    b = b.clipped(b.max_padded_elements // b.size)
    return b.problem(EXACT, b.size * b.longest, b.offsets.nbytes, lengths=b.lengths)


def lengths(b: Batch) -> Problem:
    return b.problem(EXACT, b.lengths.nbytes)


def _by_time_step(b: Batch) -> Array:
    return np.lexsort((b.segments, -b.lengths[b.segments], b.positions))


def to_time_major(b: Batch) -> Problem:
    return Move(_by_time_step(b), (b.rows,)).problem(b)


def from_time_major(b: Batch) -> Problem:
    return Move(np.argsort(_by_time_step(b)), (b.rows,)).problem(b)


def _picking(b: Batch, picks: Array) -> Move:
    return Move(runs(b.offsets[picks], b.lengths[picks]), (b.rows,))


def expand(b: Batch) -> Problem:
    repeats = b.rng.integers(1, 3, b.size)
    picks = np.arange(b.size).repeat(repeats)
    return _picking(b, picks).problem(b, other_offsets=offsets_of(repeats), picks=picks)


def pick(b: Batch) -> Problem:
    """The longest sequence is among those picked."""
    picks = b.rng.integers(b.size, size=b.size)
    picks[b.rng.integers(b.size)] = b.lengths.argmax()
    return _picking(b, picks).problem(b, picks=picks)


def expand_as(b: Batch) -> Problem:
    return Move(b.segments, (b.size,)).problem(b)


def reverse(b: Batch) -> Problem:
    return Move(b.offsets[b.segments + 1] - 1 - b.positions, (b.rows,)).problem(b)


def slice_(b: Batch) -> Problem:
    kept = b.rng.integers((b.lengths + 1) // 2, b.lengths + 1)
    starts = b.rng.integers(b.lengths - kept + 1)
    move = Move(runs(b.offsets[:-1] + starts, kept), (b.rows,))
    return move.problem(b, starts=starts, other_offsets=offsets_of(kept))


def join(b: Batch) -> Problem:
    """Two batches, whose rows go to `x_targets` and `y_targets` if sequences are concatenated."""
    other = replace(b, lengths=b.rng.permutation(b.lengths) // 2 + 1)
    starts = b.offsets[:-1] + other.offsets[:-1]
    nbytes = b.nbytes + other.nbytes
    return b.problem(
        EXACT,
        None if b.operation == "merge_batches_grad" else nbytes,
        nbytes,
        x=b.values(),
        y=other.values(),
        other_offsets=other.offsets,
        x_targets=runs(starts, b.lengths),
        y_targets=runs(starts + b.lengths, other.lengths),
        **({"dy": b.values(b.rows + other.rows)} if b.operation.endswith("_grad") else {}),
    )


def reshape(b: Batch) -> Problem:
    """Pairs of rows become one."""
    b = replace(b, lengths=b.lengths + b.lengths % 2)
    return b.problem(EXACT, None, x=b.values(), dy=b.values().reshape(-1, 2 * b.width))


def _windows(b: Batch) -> Move:
    return Move(_rows_at(b, b.segments[:, None], b.positions[:, None] + WINDOW), (b.rows,))


def enumerate_(b: Batch) -> Problem:
    return _windows(b).problem(b)


def conv(b: Batch) -> Problem:
    outputs = min(b.width, MAX_CONV_OUTPUTS)
    arguments = {"weights": b.floats(len(WINDOW) * b.width, outputs)}
    check = ROUNDED
    if b.operation.endswith("_grad"):
        arguments["dy"] = b.floats(b.rows, outputs)
        check = replace(ROUNDED, terms=math.sqrt(b.rows))
    return b.problem(check, None, x=b.values(), **arguments, **_windows(b).bags())
