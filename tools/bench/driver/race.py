"""Checks and times every formulation of one problem, turn about."""

import math
import statistics
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from .case import Problem
from .contestants import Contestant, Role
from .results import Agreement, Check, Expected, first_fault
from .worker import Worker, WorkerError

BATCH_NS = 1e6  # Calls are timed in batches of at least this length.
LONG_CALL_NS = 1e7  # A call of this length gains nothing from a warm-up.

_Checks = Callable[[Contestant], list[Check]]  # One for each output.


@dataclass(frozen=True)
class Rules:
    rounds: int = 9
    # A slow entry leaves early, once it has had these rounds and this time in them.
    min_rounds: int = 5
    enough_ns: float = 3e7
    # After each trial, an entry is out if its best time is this many times a rival's.
    trial_margins: Sequence[float] = (10.0, 4.0, 1.5)
    # Whether a peer's formulation that fails or is wrong only drops out, and the case goes on.
    excuses_peers: bool = False


USUAL_RULES = Rules()


@dataclass(frozen=True)
class Timing:
    contestant: Contestant
    formulation: str
    ns: float  # The median of the rounds, or the best trial of one that was out before them.
    is_finalist: bool
    peak_memory: int | None


@dataclass
class _Entry:
    worker: Worker
    index: int
    name: str
    calls: int = 1
    trial_ns: float = math.inf
    rounds_ns: list[float] = field(default_factory=list)

    def time_batch(self) -> float:
        # The others' turns have emptied the caches and put this worker's threads to sleep.
        warm_ups = 0 if LONG_CALL_NS < self.trial_ns < math.inf else max(1, self.calls // 2)
        return self.worker.time(self.index, warm_ups, self.calls)

    def run_round(self, rules: Rules) -> None:
        least = 1 if self.worker.contestant.role is Role.SHOWN else rules.min_rounds
        if len(self.rounds_ns) < least or sum(self.rounds_ns) * self.calls < rules.enough_ns:
            self.rounds_ns.append(self.time_batch())

    def run_trial(self) -> None:
        while (ns := self.time_batch()) * self.calls < BATCH_NS:
            self.calls = math.ceil(1.2 * BATCH_NS / max(ns, 1.0))
        self.trial_ns = min(self.trial_ns, ns)

    def is_within(self, margin: float, entries: Sequence["_Entry"]) -> bool:
        return self.trial_ns <= margin * min(e.trial_ns for e in entries if self._is_rival(e))

    def _is_rival(self, other: "_Entry") -> bool:
        mine, theirs = self.worker.contestant, other.worker.contestant
        return mine is theirs or mine.role is theirs.role is Role.PEER

    def timing(self, steps: int) -> Timing:
        ns = statistics.median(self.rounds_ns or [self.trial_ns]) / steps
        peak_memory = self.worker.peak_memory(self.index)
        return Timing(self.worker.contestant, self.name, ns, bool(self.rounds_ns), peak_memory)


def race(
    problem: Problem, threads: int, workers: Sequence[Worker], rules: Rules = USUAL_RULES
) -> list[Timing]:
    checks = _checks(problem, threads, workers)
    workers = [worker for worker in workers if worker.contestant.role is not Role.REFERENCE]
    entries = [e for worker in workers for e in _enter(worker, problem, threads, checks, rules)]

    if threads > 1:  # The checks have started every worker's threads.
        for worker in workers:
            worker.spread_threads()

    # Trials spare the suite from timing hopeless formulations over and over. They too go turn
    # about, so that one noisy moment cannot put a good formulation out.
    running = entries
    for margin in rules.trial_margins:
        for entry in running:
            entry.run_trial()
        running = [entry for entry in running if entry.is_within(margin, running)]

    for turn in range(rules.rounds):
        first = turn % len(running)
        for entry in running[first:] + running[:first]:
            entry.run_round(rules)
    return [entry.timing(problem.steps) for entry in entries]


def _set_up(worker: Worker, problem: Problem, threads: int) -> list[str]:
    names = worker.set_up(problem.operation, {**problem.arguments, "threads": threads})
    if not names and (worker.contestant.is_loden or worker.contestant.role is Role.REFERENCE):
        raise WorkerError(f"{worker.contestant} has no operation '{problem.operation}'")
    return names


def _checks(problem: Problem, threads: int, workers: Sequence[Worker]) -> _Checks:
    expected = problem.expected
    if not isinstance(expected, Agreement):
        return lambda _: [expected]
    reference = next(worker for worker in workers if worker.contestant.role is Role.REFERENCE)
    _set_up(reference, problem, threads)
    outputs = reference.result(0)
    return lambda who: [expected.expected(o, of_peer=not who.is_loden) for o in outputs]


def _enter(
    worker: Worker, problem: Problem, threads: int, checks: _Checks, rules: Rules
) -> Iterator[_Entry]:
    """Yields the worker's formulations, having checked their results."""
    if worker.contestant.role is not Role.FLOOR:
        expected = checks(worker.contestant)
    elif problem.traffic:
        expected = [Expected(shape=())]
        problem = Problem("stream", vars(problem.traffic), expected[0])
    else:
        return
    for index, name in enumerate(_set_up(worker, problem, threads)):
        try:
            if fault := first_fault(expected, worker.result(index)):
                raise WorkerError(f"{worker.contestant} gives a wrong result with {name}: {fault}")
        except WorkerError as error:
            if not (rules.excuses_peers and worker.contestant.role is Role.PEER):
                raise
            print(f"Left out of {problem.operation}: {error}", file=sys.stderr)
        else:
            yield _Entry(worker, index, name)
