"""The table on stdout, and the summary on stderr."""

import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from statistics import geometric_mean

from .case import Traffic
from .contestants import Contestant, Role
from .race import Timing

HEADER = "suite\tcase\tours_ns\tpeer\tpeer_ns\tfloor_ns\tratio"

MIB = 1 << 20
MEMORY_BOUND_BYTES = 16 * MIB  # A case that moves this much is judged against the floor.
LISTED_CASES = 15
# By suite: a factor on the bytes requested, and MiB on top of that.
MEMORY_BOUNDS = {"alloc": (1.15, 32), "files": (1.1, 0)}


@dataclass(frozen=True)
class Row:
    case: str
    group: str
    kernel: str
    timings: Sequence[Timing]
    traffic: Traffic | None
    peak_requested: int | None

    def fastest(self, who: Role | Contestant) -> Timing | None:
        finalists = (
            timing
            for timing in self.timings
            if timing.is_finalist and who in (timing.contestant, timing.contestant.role)
        )
        return min(finalists, key=lambda timing: timing.ns, default=None)

    def ratio(self, who: Role | Contestant, over: Role = Role.OURS) -> float | None:
        theirs, base = self.fastest(who), self.fastest(over)
        return theirs.ns / base.ns if theirs and base else None


def print_row(suite: str, row: Row) -> None:
    def ns(role: Role) -> str:
        timing = row.fastest(role)
        return f"{timing.ns:.1f}" if timing else "-"

    peer, ratio = row.fastest(Role.PEER), row.ratio(Role.PEER)
    peer_name = peer.contestant.name if peer else "-"
    cells = [suite, row.case, ns(Role.OURS), peer_name, ns(Role.PEER), ns(Role.FLOOR)]
    print(*cells, f"{ratio:.2f}" if ratio else "-", sep="\t", flush=True)


def print_formulations(row: Row) -> None:
    for timing in sorted(row.timings, key=lambda timing: timing.ns):
        note = "" if timing.is_finalist else "  (trials only)"
        line = f"{timing.ns:16.1f} ns  {timing.contestant}: {timing.formulation}{note}"
        print(line, file=sys.stderr)


def print_summary(rows: Sequence[Row], suite: str = "") -> None:
    for line in _summary(rows):
        print(line, file=sys.stderr)
    if suite in MEMORY_BOUNDS:
        factor, extra = MEMORY_BOUNDS[suite]
        if memory := [line for row in rows for line in _memory(row, factor, extra)]:
            title = f"Peak memory (the bound is {factor}x what is requested plus {extra} MiB)"
            print("", title, *memory, sep="\n", file=sys.stderr)


def _summary(rows: Sequence[Row]) -> Iterator[str]:
    def lead(row: Row) -> float | None:
        return row.ratio(Role.PEER)

    def over_floor(row: Row) -> float | None:
        return row.ratio(Role.OURS, over=Role.FLOOR)

    bound = [r for r in rows if r.traffic and r.traffic.total >= MEMORY_BOUND_BYTES]
    yield from _by_kernel(rows)
    yield from _listed("Worst cases against the fastest peer", rows, lead, reverse=False)
    yield from _listed("Large cases furthest from the floor", bound, over_floor, reverse=True)
    yield from _ratios("Fastest peer over Loden", rows, lead, min)

    for other in dict.fromkeys(timing.contestant for row in rows for timing in row.timings):
        if other.role is Role.SHOWN and not other.is_loden:
            yield from _not_counted(other, rows)

    yield from _ratios(
        f"Loden over the floor, in cases that move {MEMORY_BOUND_BYTES // MIB} MiB or more",
        bound,
        over_floor,
        max,
    )


def _by_kernel(rows: Sequence[Row]) -> Iterator[str]:
    groups = ["all", *dict.fromkeys(row.group for row in rows)]
    kernels: dict[str, dict[str, list[float]]] = {}
    for row in rows:
        if ratio := row.ratio(Role.PEER):
            for group in ("all", row.group):
                kernels.setdefault(row.kernel, {}).setdefault(group, []).append(ratio)
    if kernels:
        yield f"\n{'Fastest peer over Loden, by kernel':<36}" + "".join(f"{g:>8}" for g in groups)
    for kernel, ratios in sorted(kernels.items(), key=lambda item: geometric_mean(item[1]["all"])):
        means = (f"{geometric_mean(ratios[g]):.2f}" if g in ratios else "-" for g in groups)
        yield f"  {kernel:<34}" + "".join(f"{mean:>8}" for mean in means)


def _listed(
    title: str, rows: Sequence[Row], ratio_of: Callable[[Row], float | None], *, reverse: bool
) -> Iterator[str]:
    ranked = sorted(
        (r for r in rows if ratio_of(r)), key=lambda r: ratio_of(r) or 0, reverse=reverse
    )
    if ranked:
        yield f"\n{title}"
    for row in ranked[:LISTED_CASES]:
        peer = row.fastest(Role.PEER)
        against = f"  ({peer.contestant.name}: {peer.formulation})" if peer else ""
        yield f"  {ratio_of(row):6.2f}x  {row.case}{against}"


def _not_counted(other: Contestant, rows: Sequence[Row]) -> Iterator[str]:
    return _ratios(f"Not counted: {other} over Loden", rows, lambda row: row.ratio(other), min)


def _ratios(
    title: str,
    rows: Sequence[Row],
    ratio_of: Callable[[Row], float | None],
    worst_of: Callable[[list[tuple[float, str]]], tuple[float, str]],
) -> Iterator[str]:
    groups: dict[str, list[tuple[float, str]]] = {}
    for row in rows:
        if ratio := ratio_of(row):
            for group in ("all", row.group):
                groups.setdefault(group, []).append((ratio, row.case))
    if groups:
        yield f"\n{title}"
    for group, ratios in groups.items():
        mean = geometric_mean(ratio for ratio, _ in ratios)
        worst, case = worst_of(ratios)
        yield (
            f"  {group:<7}{len(ratios):4} cases  geometric mean {mean:6.2f}x"
            f"  worst {worst:5.2f}x  {case}"
        )


def _memory(row: Row, factor: float, extra: int) -> Iterator[str]:
    for timing in row.timings:
        if row.peak_requested and (reserved := timing.peak_memory):
            verdict = "within" if reserved <= factor * row.peak_requested + extra * MIB else "OVER"
            yield (
                f"  {reserved / MIB:7.0f} MiB for {row.peak_requested / MIB:5.0f} MiB"
                f"  {reserved / row.peak_requested:5.2f}x  {verdict:<6}"
                f"  {row.case}  {timing.contestant}"
            )
