"""Times Loden and its peers turn about, checks that they agree, and prints a row for each case.

The rows go to stdout, tab-separated, and a summary to stderr. Peers are installed on first use.
"""

import argparse
import re
import subprocess
import sys
import tempfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

import numpy as np

from . import device, install, report
from .case import Case
from .contestants import Role
from .race import race
from .suites import alloc, channel, dense, files, overhead, ragged
from .traces import TraceError
from .worker import Worker, WorkerError, save_arrays

SUITES = {
    "overhead": overhead.cases,
    "dense": dense.cases,
    "ragged": ragged.cases,
    "alloc": alloc.cases,
    "files": files.cases,
    "channel": channel.cases,
}


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("tools/compare", description=__doc__)
    add = parser.add_argument
    add("suite", choices=[*SUITES, "cuda"])
    add("--seed", type=int, default=0, metavar="N", help="draws shapes, lengths and data")
    add("--all", action="store_true", help="run every case, not an even sample")
    add("--filter", default="", metavar="REGEX", help="run only the cases whose name matches")
    add("--ours-only", action="store_true", help="leave out the peers")
    add("--verbose", action="store_true", help="show the time of every formulation")
    add("--trace", type=Path, metavar="FILE", help="alloc: replay this TraceAllocator file")
    add("--place", default="cuda:0", help="cuda: the device; sim:0 runs small sizes with no GPU")
    add("--limit", type=float, metavar="SECONDS", help="cuda: start no case after this time")
    options = parser.parse_args()
    if options.seed < 0:
        parser.error("--seed must not be negative")
    if options.trace and options.suite != "alloc":
        parser.error("--trace is for the alloc suite")
    try:
        re.compile(options.filter)
    except re.error as error:
        parser.error(f"--filter: {error}")
    return options


def select_cases(options: argparse.Namespace) -> Iterator[Case]:
    if options.trace:
        cases = alloc.saved_trace_cases(options.trace)
    else:
        cases = SUITES[options.suite](np.random.default_rng(options.seed), options.all)
    for case in cases:
        threads = [n for n in case.threads if re.search(options.filter, case.row_name(n))]
        contestants = [
            contestant
            for contestant in case.contestants
            if not options.ours_only
            or contestant.is_loden
            or contestant.role in (Role.FLOOR, Role.REFERENCE)
        ]
        if threads:
            yield replace(case, threads=threads, contestants=contestants)


def run(cases: Sequence[Case], seed: int, folder: Path) -> Iterator[report.Row | WorkerError]:
    """A case that fails gives its error, and the next one gets new workers."""
    with ExitStack() as running:
        workers: list[Worker] = []
        for case in cases:
            problem = case.problem(np.random.default_rng([seed, zlib.crc32(case.name.encode())]))
            save_arrays(problem.arguments, folder)
            for threads in case.threads:
                if case.needs_new_workers or case.contestants != [w.contestant for w in workers]:
                    running.close()
                    workers = [
                        running.enter_context(closing(Worker(contestant, folder)))
                        for contestant in case.contestants
                    ]
                name = case.row_name(threads)
                try:
                    timings = race(problem, threads, workers)
                except WorkerError as error:
                    workers = []
                    yield WorkerError(f"{name}: {error}")
                else:
                    yield report.Row(
                        name,
                        case.group,
                        case.kernel,
                        timings,
                        problem.traffic,
                        problem.peak_requested,
                    )


def compare(options: argparse.Namespace) -> None:
    if options.suite == "cuda":
        device.compare(options)
        return
    cases = list(select_cases(options))
    if not cases:
        sys.exit(f"tools/compare: no case of {options.suite} matches '{options.filter}'")
    install.build({c.target for case in cases for c in case.contestants if c.target})

    print(report.HEADER, flush=True)
    rows, failures = [], []
    with tempfile.TemporaryDirectory(prefix="loden-compare-") as folder:
        for row in run(cases, options.seed, Path(folder)):
            if isinstance(row, WorkerError):
                failures.append(str(row))
                print(f"FAILED {row}", file=sys.stderr)
                continue
            rows.append(row)
            report.print_row(options.suite, row)
            if options.verbose:
                report.print_formulations(row)
    report.print_summary(rows, options.suite)
    if failures:
        sys.exit("\n  ".join([f"\ntools/compare: {len(failures)} cases failed", *failures]))


if __name__ == "__main__":
    try:
        compare(parse_options())
    except (OSError, subprocess.CalledProcessError, TraceError) as failure:
        sys.exit(f"tools/compare: {failure}")
    except KeyboardInterrupt:
        sys.exit(130)
