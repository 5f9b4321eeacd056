"""Runs the `cuda` suite. A device's time is scarce, so workers stay up and rounds are few."""

import argparse
import copy
import os
import re
import select
import sys
import tempfile
import time
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from statistics import geometric_mean

import numpy as np

from . import install, report
from .case import Problem, Rng
from .contestants import FLOOR, Contestant, Role
from .race import Rules, Timing, race
from .suites import cuda
from .worker import Worker, WorkerError, save_arrays

RULES = Rules(rounds=5, min_rounds=3, enough_ns=5e6, trial_margins=(3.0, 1.3), excuses_peers=True)
PATIENCE_SECONDS = 20
STARTING_SECONDS = 90  # PyTorch and cuBLAS may have to be read from a cold disk.
BANDWIDTH_TARGET = 0.8


class _DeviceWorker(Worker):
    """Is not stopped between requests, since no thread of it spins, but is ended if it hangs."""

    def __init__(self, contestant: Contestant, folder: Path) -> None:
        super().__init__(contestant, folder)
        self._ready_by = time.monotonic() + STARTING_SECONDS

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def entered_as(self, contestant: Contestant) -> "_DeviceWorker":
        """The same process, with other arguments."""
        twin = copy.copy(self)
        twin.contestant = contestant
        return twin

    def peak_memory(self, index: int) -> None:
        return None

    def _await_reply(self) -> None:
        assert self._process.stdout
        patience = max(PATIENCE_SECONDS, self._ready_by - time.monotonic())
        if self.is_alive and not select.select([self._process.stdout], [], [], patience)[0]:
            self._process.kill()
            self._process.wait()
            raise WorkerError(f"{self.contestant} gave no answer in {patience:.0f} s")

    def _rest(self) -> None:
        self._ready_by = 0


def _bundled_libraries() -> dict[str, str]:
    return {"LD_LIBRARY_PATH": install.BUNDLE_LIBRARY_PATH} if install.BUNDLE_LIBRARY_PATH else {}


def _contestants(place: str) -> list[Contestant]:
    """Loden, PyTorch, and on a GPU the driver's pool."""
    backend, _, number = place.partition(":")
    device = f"cuda:{number or 0}" if backend == "cuda" else "cpu"
    loden = "//tools/bench/ours:device_worker"
    pool = "//tools/bench/cuda_pool:worker"
    python = (os.environ.get("PYTHON", "python3"), "-B")
    libraries = _bundled_libraries
    return [
        Contestant("loden", Role.OURS, loden, "", libraries, {"place": place}, is_loden=True),
        Contestant(
            "pytorch", Role.PEER, "torch_worker.py", "", dict, {"on": device}, python=python
        ),
        Contestant("cudaMallocAsync", Role.PEER, pool, "", libraries, {"device": number or "0"}),
    ][: 3 if backend == "cuda" else 2]


class _Field:
    """The running workers. One that has ended is started again for the next case."""

    def __init__(self, contestants: Sequence[Contestant], folder: Path, ours_only: bool) -> None:
        self._folder = folder
        self._ours_only = ours_only
        self._workers = [_DeviceWorker(contestant, folder) for contestant in contestants]
        pytorch = contestants[1]
        arguments = {**pytorch.arguments, "in_float64": "1"}
        self._reference = replace(
            pytorch, role=Role.REFERENCE, settings="float64", arguments=arguments
        )

    def close(self) -> None:
        for worker in self._workers:
            worker.close()

    def race(self, problem: Problem) -> list[Timing]:
        for index, worker in enumerate(self._workers):
            if not worker.is_alive:
                worker.close()
                self._workers[index] = _DeviceWorker(worker.contestant, self._folder)
        save_arrays(problem.arguments, self._folder)
        entrants = self._workers[:1] if self._ours_only else self._workers
        timings = race(problem, 1, [*entrants, self._workers[1].entered_as(self._reference)], RULES)
        if not self._ours_only and all(timing.contestant.is_loden for timing in timings):
            raise WorkerError("no peer has a formulation that works")
        return timings


def _bandwidth(field: _Field, sizes: cuda.Sizes) -> float | None:
    """Bytes read and written in a nanosecond, by the fastest copy within the device."""
    problem = cuda.device_copy(sizes, np.random.default_rng(0))
    assert problem.traffic
    try:
        return problem.traffic.total / min(timing.ns for timing in field.race(problem))
    except WorkerError as error:
        print(f"There are no floors: {error}", file=sys.stderr)
        return None


def _row(
    field: _Field,
    name: str,
    case: cuda.DeviceCase,
    rng: Rng,
    bandwidth: float | None,
) -> report.Row:
    problem = case.problem(rng)
    timings = field.race(problem)
    if problem.traffic and bandwidth:
        timings.append(Timing(FLOOR, "copy", problem.traffic.total / bandwidth, True, None))
    # Smaller cases run from the cache, so the summary does not hold them against the floor.
    traffic = problem.traffic if case.group == "large" else None
    return report.Row(name, case.group, case.name.split("/")[0], timings, traffic, None)


def _summary(
    rows: Sequence[report.Row], is_ragged: Callable[[report.Row], bool], bandwidth: float | None
) -> Iterator[str]:
    slow = [row for row in rows if (row.ratio(Role.PEER) or 1) < 0.9]
    yield f"\n{len(slow)} of {len(rows)} cases are under 0.9x"
    if bandwidth:
        yield f"A copy within the device reads and writes {bandwidth:.0f} GB/s"
    for kind, wanted in (("ragged", True), ("dense", False)):
        large = (row for row in rows if row.traffic and is_ragged(row) == wanted)
        if shares := sorted((s, r.case) for r in large if (s := r.ratio(Role.FLOOR))):
            reached = sum(share >= BANDWIDTH_TARGET for share, _ in shares)
            yield (
                f"  large {kind} cases reach {geometric_mean(s for s, _ in shares):.0%} of that"
                f" by geometric mean; {reached} of {len(shares)} reach {BANDWIDTH_TARGET:.0%};"
                f" worst {shares[0][0]:.0%}  {shares[0][1]}"
            )


def compare(options: argparse.Namespace) -> None:
    on_gpu = options.place.startswith("cuda")
    sizes = cuda.FULL if on_gpu else cuda.TINY
    drawn = cuda.cases(np.random.default_rng(options.seed), sizes, options.all)
    named = ((f"{case.group}/{case.name}", case) for case in drawn)
    cases = {name: case for name, case in named if re.search(options.filter, name)}
    if not cases:
        sys.exit(f"tools/compare: no case of cuda matches '{options.filter}'")
    contestants = _contestants(options.place)
    install.build([c.target for c in contestants if c.target] + ["//:cuda"] * on_gpu)

    print(report.HEADER, flush=True)
    start = time.monotonic()
    rows: list[report.Row] = []
    failures = []
    with (
        tempfile.TemporaryDirectory(prefix="loden-compare-") as folder,
        closing(_Field(contestants, Path(folder), options.ours_only)) as field,
    ):
        bandwidth = _bandwidth(field, sizes)
        for name, case in cases.items():
            if options.limit and time.monotonic() - start > options.limit:
                break
            began = time.monotonic()
            rng = np.random.default_rng([options.seed, zlib.crc32(name.encode())])
            try:
                rows.append(_row(field, name, case, rng, bandwidth))
            except (WorkerError, ValueError, MemoryError, OSError) as error:
                failures.append(name)
                print(f"FAILED {name}: {error}", file=sys.stderr)
                continue
            report.print_row("cuda", rows[-1])
            if options.verbose:
                report.print_formulations(rows[-1])
                print(f"{time.monotonic() - began:16.2f} s   for the case", file=sys.stderr)

    report.print_summary(rows)
    print(*_summary(rows, lambda r: cases[r.case].is_ragged, bandwidth), sep="\n", file=sys.stderr)
    if left := len(cases) - len(rows) - len(failures):
        print(f"Out of time: {left} cases were not run", file=sys.stderr)
    if failures or left:
        summary = f"\ntools/compare: {len(failures)} cases failed, and {left} were not run"
        sys.exit("\n  ".join([summary, *failures]))
