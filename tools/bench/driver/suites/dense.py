"""Every dense kernel, at every size, dtype and layout."""

import itertools
from collections.abc import Iterator
from functools import partial

from .. import draw
from ..case import Case, Problem, Rng
from ..contestants import FLOOR, LIBTORCH, LODEN, REFERENCE
from .dense_kernels import KERNELS, Kernel
from .matrices import Matrices

CONTESTANTS = (LODEN, *LIBTORCH, REFERENCE, FLOOR)

ELEMENTS = {"small": (1 << 4, 1 << 10), "medium": (1 << 11, 1 << 17), "large": (1 << 18, 1 << 24)}
THREADS = (1, 2)


def cases(rng: Rng, everything: bool) -> Iterator[Case]:
    """Every kernel in every group, with each of its variants, dtypes and layouts.

    A sample has one row for a kernel in a group. The rest, and the thread counts, take turns.
    """
    for name, kernel in KERNELS.items():
        axes = (kernel.variants, kernel.dtypes, kernel.layouts)
        grid = list(itertools.product(*axes))
        turns = zip(*(draw.turns(rng, axis) for axis in axes), strict=True)
        thread_turns = draw.turns(rng, THREADS)
        for group, elements in ELEMENTS.items():
            sampled, sampled_threads = next(turns), next(thread_turns)
            for point, size in zip(grid, draw.sizes(rng, *elements, len(grid)), strict=True):
                variant, dtype, layout = point
                shape = matrix_shape(rng, size)
                if layout == "strided":
                    layout = str(rng.choice(["transposed", "stepped"]))
                if everything or point == sampled:
                    parts = (name, variant, dtype, layout, "{}x{}".format(*shape))
                    problem = partial(_problem, name, kernel, variant, shape, dtype, layout)
                    threads = THREADS if everything else (sampled_threads,)
                    yield Case("/".join(filter(None, parts)), group, problem, CONTESTANTS, threads)


def matrix_shape(rng: Rng, size: int) -> tuple[int, int]:
    """About `size` elements, with each side between its cube root and the square of that."""
    low, high = (1 << round((size.bit_length() - 1) * share) for share in (1 / 3, 2 / 3))
    columns = draw.size(rng, low, high, power_of_two=size.bit_count() == 1)
    return max(2, round(size / columns)), columns


def _problem(
    name: str,
    kernel: Kernel,
    variant: str,
    shape: tuple[int, int],
    dtype: str,
    layout: str,
    rng: Rng,
) -> Problem:
    return kernel.problem(Matrices(name, variant, shape, dtype, layout, rng))
