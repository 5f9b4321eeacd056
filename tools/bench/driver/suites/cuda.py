"""A GPU's memory, launches and copies, and the dense and ragged kernels at a GPU's sizes."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

import numpy as np

from .. import draw
from ..case import PERIOD, Array, Periodic, Problem, Rng, Traffic, memory_of
from ..results import Agreement, Expected
from . import dense_kernels, ragged, ragged_sums
from .batch import EXACT, ROUNDED, Batch
from .dense import matrix_shape
from .matrices import UNIT, Matrices, uniform

T = TypeVar("T")
Range = tuple[int, int]

KIB, MIB = 1 << 10, 1 << 20
GROUPS = ("small", "medium", "large")
DTYPES = ("float32", "bfloat16")
MAX_MULTIPLY_ADDS = (1 << 31, 1 << 31, 1 << 36)
PRODUCT_PRECISION = 1e-4  # A GPU's float32 sums are long. It still tells TF32 apart.

# An example plugin's, and not among the stock kernels.
NOT_STOCK = ("rms_norm", "rms_norm_grad")


@dataclass(frozen=True)
class DeviceCase:
    name: str
    group: str
    problem: Callable[[Rng], Problem]
    is_ragged: bool = False


@dataclass(frozen=True)
class Sizes:
    """By group. A large kernel's size is the bytes that it moves."""

    blocks: Sequence[Range]
    copies: Sequence[Range]
    elements: Sequence[Range]
    sequences: Sequence[Range]
    large_columns: Range
    large_bytes: Range


FULL = Sizes(
    blocks=((256, 64 * KIB), (128 * KIB, 8 * MIB), (16 * MIB, 128 * MIB)),
    copies=((KIB, 32 * KIB), (256 * KIB, 4 * MIB), (32 * MIB, 64 * MIB)),
    elements=((1 << 8, 1 << 14), (1 << 17, 1 << 22)),
    sequences=((8, 64), (512, 4096)),
    large_columns=(512, 8192),
    large_bytes=(256 * MIB, 384 * MIB),
)

# For `sim`, to show that every case works.
TINY = Sizes(
    blocks=((256, KIB), (4 * KIB, 16 * KIB), (64 * KIB, MIB)),
    copies=((KIB, 4 * KIB), (16 * KIB, 64 * KIB), (512 * KIB, MIB)),
    elements=((1 << 4, 1 << 8), (1 << 9, 1 << 12)),
    sequences=((4, 8), (16, 32)),
    large_columns=(32, 256),
    large_bytes=(MIB, 2 * MIB),
)


class _Matrices(Matrices):
    def drawn(self, draw: Callable[[int], Array], shape: tuple[int, ...]) -> Array:
        return Periodic.of(draw, shape)


class _Batch(Batch):
    def drawn(self, draw: Callable[[int], Array], shape: tuple[int, ...]) -> Array:
        return Periodic.of(draw, shape)


# These replace the problems that compute with their operands, which Periodic ones do not allow.


def _comparison(m: Matrices) -> Problem:
    """The values are few, so that many are equal."""
    narrow = (1.0, 1.03) if m.dtype == "bfloat16" else (1.0, 1.0 + 2**-21)
    return m.problem(m.size, EXACT, x=m.plain(narrow), y=m.laid_out(narrow))


def _softmax_grad(m: Matrices, *, log: bool) -> Problem:
    """Along the axis, the probabilities add up to about 1."""
    low, high = 0.5 / m.shape[m.axis], 1.5 / m.shape[m.axis]
    y = m.plain((math.log(low), math.log(high)) if log else (low, high))
    return m.problem(m.nbytes, dy=m.laid_out(), y=y, axis=m.axis)


def _sequence_softmax_grad(b: Batch) -> Problem:
    return b.problem(ROUNDED, b.nbytes, dy=b.values(), y=b.values(domain=(0, 2 / b.longest)))


def _sequence_top_k(b: Batch) -> Problem:
    """No column of a sequence has a tie."""
    k, kept = ragged_sums.best(b)
    x = b.drawn(lambda n: b.rng.permutation(n).astype(np.float32), (b.rows, b.width))
    return b.problem(EXACT, 3 * int(kept.sum()) * b.row_bytes, x=x, k=k)


_PROBLEMS: dict[str, Callable[[Matrices], Problem]] = {
    **dict.fromkeys(
        ("equal", "not_equal", "less", "less_equal", "greater", "greater_equal"), _comparison
    ),
    "softmax_grad": partial(_softmax_grad, log=False),
    "log_softmax_grad": partial(_softmax_grad, log=True),
}
_RAGGED_PROBLEMS = {
    "sequence_softmax_grad": _sequence_softmax_grad,
    "sequence_top_k": _sequence_top_k,
}


def _bytes_moved(problem: Problem) -> int:
    arrays = (a for a in problem.arguments.values() if isinstance(a, np.ndarray))
    return problem.traffic.total if problem.traffic else sum(memory_of(a).nbytes for a in arrays)


def _grown(make: Callable[[int, Rng], Problem], least_bytes: int, rng: Rng) -> Problem:
    """The problem with enough rows or sequences to move that many bytes."""
    count = 64
    for _ in range(8):
        problem = make(count, rng)
        if (moved := _bytes_moved(problem)) >= least_bytes:
            break
        count = math.ceil(count * min(1.1 * least_bytes / moved, 1024))
    return problem


def _points(
    rng: Rng, axes: Sequence[Sequence[T]], everything: bool
) -> Iterator[tuple[int, tuple[T, ...]]]:
    """For each group's number, every combination, or one in which each axis takes turns."""
    turns = zip(*(draw.turns(rng, axis) for axis in axes), strict=True)
    for group in range(len(GROUPS)):
        sampled = next(turns)
        for point in itertools.product(*axes) if everything else [sampled]:
            yield group, point


def _size(rng: Rng, sizes: Range) -> int:
    return draw.size(rng, *sizes, power_of_two=bool(rng.integers(2)))


def _name(*parts: object) -> str:
    return "/".join(str(part) for part in parts if part)


def _dense_problem(m: Matrices, rows: int, rng: Rng) -> Problem:
    make = _PROBLEMS.get(m.operation, dense_kernels.KERNELS[m.operation].problem)
    problem = make(replace(m, shape=(rows, m.shape[1]), rng=rng))
    if problem.traffic is None and m.dtype == "float32":
        return replace(problem, expected=Agreement(PRODUCT_PRECISION))
    return problem


def _dense(rng: Rng, sizes: Sizes, everything: bool) -> Iterator[DeviceCase]:
    for name, kernel in dense_kernels.KERNELS.items():
        if name in NOT_STOCK:
            continue
        axes = (kernel.variants, kernel.dtypes, kernel.layouts)
        for group, (variant, dtype, layout) in _points(rng, axes, everything):
            if layout == "strided":
                layout = str(rng.choice(["transposed", "stepped"]))
            if GROUPS[group] == "large":
                shape = (0, _size(rng, sizes.large_columns))
            else:
                shape = matrix_shape(rng, _size(rng, sizes.elements[group]))
            m = _Matrices(name, variant, shape, dtype, layout, rng, MAX_MULTIPLY_ADDS[group])
            if GROUPS[group] == "large":
                least = int(rng.integers(*sizes.large_bytes))
                problem = partial(_grown, partial(_dense_problem, m), least)
                size = f"{least // MIB}MiB/columns={shape[1]}"
            else:
                problem, size = partial(_dense_problem, m, shape[0]), "{}x{}".format(*shape)
            yield DeviceCase(_name(name, variant, dtype, layout, size), GROUPS[group], problem)


def _ragged_problem(b: Batch, lengths: str, size: int, rng: Rng) -> Problem:
    make = _RAGGED_PROBLEMS.get(b.operation, ragged.OPERATORS[b.operation].problem)
    return make(replace(b, lengths=ragged.LENGTHS[lengths](rng, size), rng=rng).clipped(PERIOD))


def _ragged(rng: Rng, sizes: Sizes, everything: bool) -> Iterator[DeviceCase]:
    odd_widths = [int(rng.integers(low, high)) | 1 for low, high in ((2, 16), (16, 64), (64, 200))]
    # Narrower rows would be so many that drawing their indices took most of the run.
    large_widths = [64, 128, 256, *(int(rng.integers(n, 2 * n)) | 1 for n in (64, 128)), 200]
    for name, operator in ragged.OPERATORS.items():
        widths = draw.turns(rng, [1, 16, 128, *odd_widths]), draw.turns(rng, large_widths)
        dtypes = DTYPES if operator.has_width and name != "sequence_top_k" else DTYPES[:1]
        axes = (operator.variants, dtypes, list(ragged.LENGTHS))
        for group, (variant, dtype, lengths) in _points(rng, axes, everything):
            is_large = GROUPS[group] == "large"
            width = next(widths[is_large]) if operator.has_width else 1
            room = 2 * sizes.large_bytes[0] if is_large else Batch.max_padded_elements
            b = _Batch(name, variant, np.empty(0), width, rng, dtype, max_padded_elements=room)
            make = partial(_ragged_problem, b, lengths)
            if is_large:
                least = int(rng.integers(*sizes.large_bytes))
                problem, size = partial(_grown, make, least), f"{least // MIB}MiB"
            else:
                count = _size(rng, sizes.sequences[group])
                problem, size = partial(make, count), f"batch={count}"
            parts = (name, variant, operator.has_width and dtype, lengths, size, f"width={width}")
            yield DeviceCase(_name(*parts), GROUPS[group], problem, is_ragged=True)


def _allocate(sizes: Range, count: int, rng: Rng) -> Problem:
    """A step is to allocate one block and free it, with `count` alive together."""
    blocks = tuple(_size(rng, sizes) for _ in range(count))
    return Problem("allocate_blocks", {"sizes": blocks}, Expected((count,)), steps=count)


def _launch(launches: int, rng: Rng) -> Problem:
    """A step is one launch of a kernel that has next to nothing to do. A wait follows the last."""
    x, y = draw.floats(rng, 2, 16)
    arguments = {"x": x, "y": y}
    return Problem(
        "launch", {**arguments, "launches": launches}, Expected.of(x + y), steps=launches
    )


def _floats(size: int, rng: Rng) -> Array:
    return Periodic.of(partial(uniform, rng, UNIT, "float32"), (size // 4,))


def _copy(operation: str, memory: str, size: int, rng: Rng) -> Problem:
    return Problem(operation, {"x": _floats(size, rng), "memory": memory}, EXACT)


def device_copy(sizes: Sizes, rng: Rng) -> Problem:
    """It measures the bandwidth that gives the floors."""
    size = 4 * sizes.large_bytes[0]
    return Problem("device_copy", {"x": _floats(size, rng)}, EXACT, Traffic(size, size))


def _runtime(rng: Rng, sizes: Sizes) -> Iterator[DeviceCase]:
    for index, group in enumerate(GROUPS):
        for count in (1, 16):
            problem = partial(_allocate, sizes.blocks[index], count)
            yield DeviceCase(f"allocate/blocks={count}", group, problem)
        yield DeviceCase(f"launch/{16**index}_then_wait", group, partial(_launch, 16**index))
        for operation, memory in itertools.product(("upload", "download"), ("pinned", "pageable")):
            size = _size(rng, sizes.copies[index])
            problem = partial(_copy, operation, memory, size)
            yield DeviceCase(_name(operation, memory, f"{size // KIB}KiB"), group, problem)


def cases(rng: Rng, sizes: Sizes, everything: bool) -> Iterator[DeviceCase]:
    """A sample has one case for each kernel in each group."""
    yield from _runtime(rng, sizes)
    yield from _ragged(rng, sizes, everything)
    yield from _dense(rng, sizes, everything)
