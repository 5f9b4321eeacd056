"""Every sequence and sparse operator, and every gradient, on float32 batches of sequences."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from .. import draw
from ..case import Array, Case, Problem, Rng
from ..contestants import FBGEMM, FLOOR, LIBTORCH, LODEN, PADDLE, REFERENCE
from . import classify
from . import ragged_moves as moves
from . import ragged_sums as sums
from .batch import Batch

CONTESTANTS = (LODEN, *LIBTORCH, *FBGEMM, PADDLE, REFERENCE, FLOOR)

BATCH_SIZES = {"small": (8, 32), "medium": (128, 512), "large": (2048, 4096)}
THREADS = (1, 2)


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
class Operator:
    problem: Callable[[Batch], Problem]
    variants: Sequence[str] = ("",)
    has_width: bool = True


def _with_grad(name: str, operator: Operator) -> dict[str, Operator]:
    return {name: operator, f"{name}_grad": operator}


POOLS = ("sum", "mean", "sqrt", "max", "min", "first", "last")
EMBEDDING_POOLS = ("sum", "mean", "max")
ARITHMETIC = ("add", "sub", "mul", "div")
SPARSE = ("merge_rows", "to_dense", "scale_rows", "add_to_dense", "sparse_sgd", "sparse_adagrad")

OPERATORS = {
    "sequence_pool": Operator(sums.pool, POOLS),
    "sequence_pool_grad": Operator(sums.pool_grad, POOLS),
    "embedding": Operator(sums.embedding),
    "embedding_grad": Operator(sums.embedding_grad, ("", "padding")),
    "pooled_embedding": Operator(sums.pooled_embedding, EMBEDDING_POOLS),
    "pooled_embedding_grad": Operator(sums.pooled_embedding_grad, EMBEDDING_POOLS),
    "weighted_pooled_embedding": Operator(sums.weighted_pooled_embedding),
    "weighted_pooled_embedding_grad": Operator(sums.weighted_pooled_embedding_grad),
    "row_positions": Operator(sums.row_numbers, has_width=False),
    "row_sequences": Operator(sums.row_numbers, has_width=False),
    "sequence_softmax": Operator(sums.softmax),
    "sequence_softmax_grad": Operator(sums.softmax_grad),
    "sequence_arithmetic": Operator(sums.arithmetic, ARITHMETIC),
    "sequence_arithmetic_grad": Operator(sums.arithmetic_grad, ARITHMETIC),
    "sequence_top_k": Operator(sums.top_k),
    "sequence_top_k_grad": Operator(sums.top_k_grad),
    "sequence_erase": Operator(sums.erase, has_width=False),
    "sequence_attention": Operator(sums.attention, ("full", "causal")),
    **dict.fromkeys(SPARSE, Operator(sums.sparse)),
    "sequence_lengths": Operator(moves.lengths, has_width=False),
    "sequence_mask": Operator(moves.mask, ("from_lod", "from_lengths"), has_width=False),
    **_with_grad("sequence_pad", Operator(moves.pad)),
    **_with_grad("sequence_unpad", Operator(moves.unpad)),
    **_with_grad("to_time_major", Operator(moves.to_time_major)),
    **_with_grad("from_time_major", Operator(moves.from_time_major)),
    **_with_grad("sequence_expand", Operator(moves.expand)),
    **_with_grad("sequence_expand_as", Operator(moves.expand_as)),
    **_with_grad("sequence_concat", Operator(moves.join)),
    **_with_grad("sequence_reverse", Operator(moves.reverse)),
    **_with_grad("sequence_slice", Operator(moves.slice_)),
    **_with_grad("sequence_reshape", Operator(moves.reshape)),
    **_with_grad("sequence_pick", Operator(moves.pick)),
    **_with_grad("merge_batches", Operator(moves.join)),
    **_with_grad("sequence_enumerate", Operator(moves.enumerate_)),
    **_with_grad("sequence_conv", Operator(moves.conv)),
}


def cases(rng: Rng, everything: bool) -> Iterator[Case]:
    """Every operator in every group, at six widths and with three kinds of lengths.

    An operator's variants take turns, so that each operator has as many cases. A sample has one row
    for an operator in a group. Lengths, widths and thread counts take turns.
    """
    odd_widths = [int(rng.integers(low, high)) | 1 for low, high in ((2, 16), (16, 64), (64, 200))]
    widths = [1, 16, 128, *odd_widths]
    grid = list(itertools.product(LENGTHS, widths))
    for name, operator in OPERATORS.items():
        turns = zip(draw.turns(rng, list(LENGTHS)), draw.turns(rng, widths), strict=True)
        thread_turns = draw.turns(rng, THREADS)
        sampled_variants, other_variants = (draw.turns(rng, operator.variants) for _ in range(2))
        for group, batch_sizes in BATCH_SIZES.items():
            sampled, sampled_threads = next(turns), next(thread_turns)
            for point, size in zip(grid, draw.sizes(rng, *batch_sizes, len(grid)), strict=True):
                lengths, width = point
                variant = next(sampled_variants if point == sampled else other_variants)
                if everything or point == sampled:
                    threads = THREADS if everything else (sampled_threads,)
                    width = width if operator.has_width else 1
                    parts = (name, variant, lengths, f"batch={size}", f"width={width}")
                    problem = partial(_problem, name, variant, lengths, size, width)
                    yield Case("/".join(filter(None, parts)), group, problem, CONTESTANTS, threads)
    yield classify.case()


def _problem(name: str, variant: str, lengths: str, size: int, width: int, rng: Rng) -> Problem:
    return OPERATORS[name].problem(Batch(name, variant, LENGTHS[lengths](rng, size), width, rng))
