"""Loading and saving float32 tensors, each format against the library that it belongs to.

A load reads a file that is in the page cache, and ends with the tensors in memory of their own. A
save makes a new file, so nobody waits for the disk; deleting it again is not timed. The tensors
repeat a random pattern, which spares the driver gigabytes of input.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from .. import draw
from ..case import Case, Expected, Problem, Rng
from ..contestants import FILE_LIBRARIES, LODEN_FILES
from ..results import sample_step

KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30
PATTERN_SIZE = 262_147  # A prime, and far longer than deflate's window.
MANY = 10_000
MEASURED_FROM = 16 * MIB  # Less is lost in the rounding to huge pages.
HUGE_IN_A_SAMPLE = 2


@dataclass(frozen=True)
class Format:
    name: str
    extension: str
    library: str
    # Ranges of bytes. Deflate is so slow that its files are smaller.
    medium: tuple[int, int] = (MIB, 16 * MIB)
    large: tuple[int, int] = (64 * MIB, 256 * MIB)
    each_of_many: tuple[int, int] = (KIB, 4 * KIB)
    huge: int | None = 2 * GIB


FORMATS = (
    Format("safetensors", ".safetensors", "safetensors"),
    Format("npy", ".npy", "numpy"),
    Format("npz", ".npz", "numpy"),
    Format(
        "npz_compressed", ".npz", "numpy", (MIB // 8, MIB), (2 * MIB, 4 * MIB), (128, 256), None
    ),
    Format("paddle", ".pdiparams", "paddle"),
)
OPERATIONS = ("load", "save")


def cases(rng: Rng, everything: bool) -> Iterator[Case]:
    """A sample runs each case with one thread count, and only two of them at 2 GiB."""
    can_be_huge = [(f, operation) for f in FORMATS if f.huge for operation in OPERATIONS]
    sampled = [can_be_huge[i] for i in rng.permutation(len(can_be_huge))[:HUGE_IN_A_SAMPLE]]
    thread_counts = draw.turns(rng, (1, 2))
    for form in FORMATS:
        for operation in OPERATIONS:
            is_huge = everything or (form, operation) in sampled
            odd = partial(draw.size, rng, power_of_two=False)
            for group, count, size in (
                ("small", 1, KIB),
                ("small", 1, odd(4 * KIB, 256 * KIB)),
                ("medium", 1, draw.size(rng, *form.medium, power_of_two=True)),
                ("medium", MANY, odd(*form.each_of_many)),
                ("large", 1, odd(*form.large)),
                ("large", 1, form.huge if form.huge and is_huge else form.large[1]),
            ):
                elements = size // 4
                threads = next(thread_counts)
                yield Case(
                    f"{operation}_{form.name}/{count}x{elements * 4}B",
                    group,
                    partial(_problem, operation, form, count, elements),
                    (LODEN_FILES, FILE_LIBRARIES[form.library]),
                    threads=(1, 2) if everything else (threads,),
                )


def _problem(operation: str, form: Format, count: int, elements: int, rng: Rng) -> Problem:
    pattern = draw.floats(rng, PATTERN_SIZE)
    total = count * elements
    checked = pattern[np.arange(0, total, sample_step(total)) % PATTERN_SIZE]
    return Problem(
        operation,
        {
            "format": form.name,
            "extension": form.extension,
            "count": count,
            "elements": elements,
            "pattern": pattern,
        },
        Expected((count, elements), checked),
        peak_requested=total * 4 if total * 4 >= MEASURED_FROM else None,
    )
