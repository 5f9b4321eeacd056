"""What the steps found, and the table that ends a run."""

import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass, field

SHOWN_LINES = 12
SHOWN_COLUMNS = 200
SHOWN_FAILURES = 3  # Of one row. The logs have the others.
LISTED_FAILURES = 30


@dataclass
class Tally:
    """One row: a program's cases in one step. `not_run` is for want of time or of a tool."""

    step: str
    name: str
    passed: int = 0
    failed: list[str] = field(default_factory=list)
    skipped: int = 0
    not_run: int = 0

    def fail(self, case: str, output: str) -> None:
        self.failed.append(case)
        if len(self.failed) <= SHOWN_FAILURES:
            lines = [line for line in output.splitlines() if line.strip()][:SHOWN_LINES]
            text = "".join(f"    {line[:SHOWN_COLUMNS]}\n" for line in lines)
            sys.stdout.write(f"FAILED {self.step}: {self.name} {case}\n{text}")


@dataclass
class Table:
    rows: list[Tally] = field(default_factory=list)
    seconds: dict[str, float] = field(default_factory=dict)  # Of each step.
    notes: list[str] = field(default_factory=list)

    def add(self, step: str, rows: Sequence[Tally], start: float) -> None:
        self.rows += rows
        self.seconds[step] = time.monotonic() - start

    @property
    def is_good(self) -> bool:
        return all(self._verdict(step) == "passed" for step in self.seconds)

    def print(self) -> None:
        failures = [f"{row.step}: {row.name} {case}" for row in self.rows for case in row.failed]
        if failures:
            print("\nFailed:", *failures[:LISTED_FAILURES], sep="\n  ")
        if len(failures) > LISTED_FAILURES:
            print(f"  and {len(failures) - LISTED_FAILURES} more")
        for row in self.rows:
            if row.not_run or (row.skipped and not row.passed and not row.failed):
                print(f"{row.step}: {row.name}: {row.skipped} skipped, {row.not_run} not run")
        print(*self.notes, sep="\n")
        line = "{:<10}{:>8}{:>8}{:>9}{:>9}{:>9}  {}".format
        print(line("step", "passed", "failed", "skipped", "not run", "seconds", "verdict"))
        for step, seconds in self.seconds.items():
            print(line(step, *self._counts(step), f"{seconds:.0f}", self._verdict(step)))

    def _counts(self, step: str) -> tuple[int, int, int, int]:
        rows = [row for row in self.rows if row.step == step]
        return (
            sum(row.passed for row in rows),
            sum(len(row.failed) for row in rows),
            sum(row.skipped for row in rows),
            sum(row.not_run for row in rows),
        )

    def _verdict(self, step: str) -> str:
        passed, failed, _, not_run = self._counts(step)
        if failed:
            return "FAILED"
        if not_run:
            return "INCOMPLETE"
        return "passed" if passed else "NOTHING RAN"
