"""Problems for the operators that compute: pooling, look-ups, within sequences, and sparse rows."""

from dataclasses import replace

import numpy as np

from ..case import Argument, Array, Problem
from .batch import AROUND_TWO, EXACT, ROUNDED, Batch, Move, offsets_of, runs
from .matrices import SIGNED

TABLE_ROWS_PER_SEQUENCE = 16
ID_BYTES = 8
HEADS = 2
MAX_ATTENDED = 1024  # Work grows with the square of a length.


def _pooled(b: Batch, read: int | None, **arguments: Argument) -> Problem:
    check = {"sum": b.summed, "": b.summed, "mean": replace(ROUNDED, terms=1)}
    check["sqrt"] = check["mean"]
    return b.problem(check.get(b.variant, EXACT), b.size * b.row_bytes, read, **arguments)


def pool(b: Batch) -> Problem:
    picks_rows = b.variant in ("first", "last")
    return _pooled(b, b.size * (b.row_bytes + ID_BYTES) if picks_rows else None, x=b.values())


def _spread(b: Batch) -> dict[str, Array]:
    """Where pooling's gradient goes, in the modes where that follows from the offsets."""
    if b.variant in ("first", "last"):
        picked = b.offsets[:-1] if b.variant == "first" else b.offsets[1:] - 1
        return Move(picked, (b.rows,)).bags(transposed=True)
    return Move(b.segments, (b.size,)).bags()


def pool_grad(b: Batch) -> Problem:
    x, dy = b.values(), b.values(b.size)
    read = b.offsets.nbytes + dy.nbytes + (x.nbytes if b.variant in ("max", "min") else 0)
    return b.problem(ROUNDED, b.nbytes, read, x=x, dy=dy, **_spread(b))


def _look_up(b: Batch) -> tuple[int, dict[str, Array]]:
    """The bytes that it reads, and the table and ids."""
    table = b.values(TABLE_ROWS_PER_SEQUENCE * b.size)
    ids = b.rng.integers(len(table), size=b.rows)
    read = ids.nbytes + b.offsets.nbytes + int(np.count_nonzero(np.bincount(ids))) * b.row_bytes
    return read, {"table": table, "ids": ids}


def embedding(b: Batch) -> Problem:
    read, look_up = _look_up(b)
    return b.problem(EXACT, b.nbytes, read, **look_up)


def embedding_grad(b: Batch) -> Problem:
    """With no padding id, the gradient's rows are those of `dy`, and nothing need move."""
    height = TABLE_ROWS_PER_SEQUENCE * b.size
    ids = b.rng.integers(1, height, size=b.rows)
    ids[b.rng.random(b.rows) < 0.1] = 0
    kept = int(np.count_nonzero(ids))
    written = kept * (b.row_bytes + ID_BYTES) if b.variant == "padding" else None
    return b.problem(EXACT, written, dy=b.values(), ids=ids, height=height)


def pooled_embedding(b: Batch) -> Problem:
    read, look_up = _look_up(b)
    return _pooled(b, read, **look_up)


def pooled_embedding_grad(b: Batch) -> Problem:
    read, look_up = _look_up(b)
    dy = b.values(b.size)
    read = dy.nbytes + (read if b.variant == "max" else b.offsets.nbytes)
    return b.problem(ROUNDED, b.nbytes, read, dy=dy, **look_up, **_spread(b))


def weighted_pooled_embedding(b: Batch) -> Problem:
    read, look_up = _look_up(b)
    weights = b.floats(b.rows)
    return _pooled(b, read + weights.nbytes, weights=weights, **look_up)


def weighted_pooled_embedding_grad(b: Batch) -> Problem:
    read, look_up = _look_up(b)
    weights, dy = b.floats(b.rows), b.values(b.size)
    read += weights.nbytes + dy.nbytes
    return b.problem(ROUNDED, b.nbytes + weights.nbytes, read, dy=dy, weights=weights, **look_up)


def row_numbers(b: Batch) -> Problem:
    return b.problem(EXACT, b.rows * ID_BYTES)


def softmax(b: Batch) -> Problem:
    return b.problem(ROUNDED, b.nbytes, x=b.values(domain=SIGNED))


def softmax_grad(b: Batch) -> Problem:
    y = b.values() + 1.5
    y /= np.add.reduceat(y, b.offsets[:-1], dtype=float).astype(np.float32)[b.segments]
    return b.problem(replace(ROUNDED, terms=1 / b.longest), b.nbytes, dy=b.values(), y=y)


def arithmetic(b: Batch) -> Problem:
    return b.problem(ROUNDED, b.nbytes, x=b.values(), y=b.values(b.size, domain=AROUND_TWO))


def arithmetic_grad(b: Batch) -> Problem:
    x, y, dy = b.values(), b.values(b.size, domain=AROUND_TWO), b.values()
    if b.variant in ("add", "sub"):
        return b.problem(b.summed, y.nbytes, dy.nbytes + b.offsets.nbytes, x=x, y=y, dy=dy)
    return b.problem(b.summed, x.nbytes + y.nbytes, x=x, y=y, dy=dy)


def best(b: Batch) -> tuple[int, Array]:
    k = int(b.rng.integers(2, 9))
    return k, np.minimum(b.lengths, k)


def top_k(b: Batch) -> Problem:
    """No column has a tie, which libtorch would break as it likes."""
    k, kept = best(b)
    odd = b.rng.integers(1 << 24, size=b.width, dtype=np.uint32) | 1
    x = ((b.rng.permutation(b.rows).astype(np.uint32)[:, np.newaxis] + 1) * odd) % (1 << 24)
    written = 3 * int(kept.sum()) * b.row_bytes
    return b.problem(EXACT, written, x=x.astype(np.float32), k=k)


def top_k_grad(b: Batch) -> Problem:
    _, kept = best(b)
    ranks = runs(np.zeros_like(kept), kept)[:, np.newaxis]
    firsts = b.rng.integers(b.rows, size=(b.size, b.width)).repeat(kept, axis=0)
    positions = (firsts + ranks) % b.lengths.repeat(kept)[:, np.newaxis]
    dy = b.values(len(positions))
    return b.problem(EXACT, b.nbytes, dy=dy, ids=positions, other_offsets=offsets_of(kept))


def erase(b: Batch) -> Problem:
    ids, tokens = b.rng.integers(32, size=(b.rows, 1)), b.rng.choice(32, 4, replace=False)
    written = int(np.isin(ids, tokens, invert=True).sum()) * ID_BYTES + b.offsets.nbytes
    return b.problem(EXACT, written, ids=ids, tokens=tokens)


def attention(b: Batch) -> Problem:
    b = b.clipped(MAX_ATTENDED)
    query, key, value = (b.values(b.rows, HEADS) for _ in range(3))
    return b.problem(ROUNDED, None, query=query, key=key, x=value)


def sparse(b: Batch) -> Problem:
    """Sparse rows in random order, each repeated as often as a sequence is long."""
    height = TABLE_ROWS_PER_SEQUENCE * b.size
    ids = b.rng.permutation(b.rng.choice(height, b.size, replace=False).repeat(b.lengths))
    arguments: dict[str, Argument] = {"x": b.values(), "ids": ids, "height": height}
    read, touched = b.nbytes + ids.nbytes, b.size * b.row_bytes
    written = {"merge_rows": touched, "to_dense": height * b.row_bytes, "scale_rows": b.nbytes}
    if b.operation in written:
        return b.problem(b.summed, written[b.operation], read, **arguments)
    arguments["table"] = b.values(height)
    if b.operation == "sparse_adagrad":
        moments = replace(b, dtype="float32")  # Whatever the dtype of the table.
        arguments["moments"] = moments.values(height, domain=AROUND_TWO)
        touched += b.size * moments.row_bytes
    return b.problem(b.summed, touched, read + touched, **arguments)
