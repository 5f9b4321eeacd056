"""Allocating and freeing behind a shared handle. Times are for one allocation and its free.

With two threads, each does the whole case at once. Only traces that say so touch the memory.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from .. import draw
from ..case import Argument, Case, Expected, Problem, Rng
from ..contestants import LODEN, LODEN_ON_SIM, MALLOCS
from ..traces import Trace, load_chrome_trace
from ..transformer import Transformer

KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30

SIZES = {"small": (64, 4 * KIB), "medium": (8 * KIB, MIB), "large": (2 * MIB, GIB)}
LIVE_BLOCKS = {"small": 256, "medium": 64, "large": 8}

HOLES = 65536
# Larger holes would not fit in memory, so large requests meet holes that are all too small.
HOLE_SIZES = {"small": SIZES["small"], "medium": (8 * KIB, 32 * KIB), "large": (KIB, 32 * KIB)}

# Each has over 1 GiB live at its peak.
TRANSFORMERS = {
    "deep": Transformer(
        layers=12, width=256, vocabulary=8000, tokens=5000, sequence_lengths=(32, 256)
    ),
    "wide": Transformer(
        layers=4, width=768, vocabulary=16384, tokens=2048, sequence_lengths=(128, 512)
    ),
}

# A worker's result is how far a block of the case's first size is from 64-byte alignment.
ALIGNED = Expected.of(np.zeros(()))


def cases(rng: Rng, everything: bool) -> Iterator[Case]:
    """The same patterns in each range of sizes, then the traces. A sample is all of them."""
    for group, (low, high) in SIZES.items():
        middle = 1 << (low * high).bit_length() // 2
        lower = draw.size(rng, low, middle, power_of_two=False)
        upper = draw.size(rng, middle, high, power_of_two=False)
        for size in (low, lower, upper, high):
            yield _case(f"pair/bytes={size}", group, partial(_pair, size))
        yield _case("mixed", group, partial(_mixed, group))
        yield _case("holes", group, partial(_among_holes, group))
        yield _case("freed_by_another_thread", group, partial(_hand_over, group), threads=[2])
    for name, transformer in TRANSFORMERS.items():
        yield from _trace_cases(name, transformer.train(rng))


def saved_trace_cases(path: Path) -> Iterator[Case]:
    return _trace_cases("_".join(path.name.split()), load_chrome_trace(path))


def _case(
    name: str, group: str, problem: Callable[[Rng], Problem], threads: Sequence[int] = (1, 2)
) -> Case:
    return Case(name, group, problem, (LODEN, *MALLOCS), threads, needs_new_workers=True)


def _trace_cases(name: str, trace: Trace) -> Iterator[Case]:
    """One thread issues a training step. The host may not touch the memory of `sim`."""

    def problem(touch: bool, rng: Rng) -> Problem:
        replay = _problem("replay", trace, **({"touch": 1} if touch else {}))
        return replace(replay, peak_requested=trace.peak_bytes)

    untouched = _case(f"{name}/untouched", "trace", partial(problem, False), threads=[1])
    yield replace(untouched, contestants=(*untouched.contestants, LODEN_ON_SIM))
    yield _case(f"{name}/touched", "trace", partial(problem, True), threads=[1])


def _problem(pattern: str, trace: Trace, **options: Argument) -> Problem:
    """The patterns are those of workloads/alloc.h."""
    arguments = {"pattern": pattern, "events": trace.events(), **options}
    return Problem("allocate", arguments, ALIGNED, steps=trace.allocations)


def _all_live(sizes: Sequence[int]) -> Trace:
    trace = Trace()
    for size in sizes:
        trace.allocate(size)
    return trace


def _pair(size: int, rng: Rng) -> Problem:
    return _problem("pair", _all_live([size]))


def _churn(group: str, rng: Rng) -> Trace:
    """Keeps some blocks live, and replaces a random one with a block of a random size."""
    trace = Trace()
    live: list[int] = []
    for size in draw.sizes(rng, *SIZES[group], 16 * LIVE_BLOCKS[group]):
        if len(live) == LIVE_BLOCKS[group]:
            trace.free(live.pop(rng.integers(len(live))))
        live.append(trace.allocate(size))
    return trace


def _mixed(group: str, rng: Rng) -> Problem:
    return _problem("replay", _churn(group, rng))


def _among_holes(group: str, rng: Rng) -> Problem:
    holes = np.array(draw.sizes(rng, *HOLE_SIZES[group], HOLES))
    return _problem("replay", _churn(group, rng), holes=holes)


def _hand_over(group: str, rng: Rng) -> Problem:
    return _problem("hand_over", _all_live(draw.sizes(rng, *SIZES[group], LIVE_BLOCKS[group])))
