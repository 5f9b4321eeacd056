"""Chooses a GoogleTest program's cases, and runs them so that no failure takes others with it."""

import re
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from .manifest import Test
from .tally import Tally
from .unpacked import OUT_OF_TIME, Ended, Unpacked

_TARGETS = {"cpu", "baseline", "avx2", "avx512", "sim", "cuda", "meta"}
_ABOUT_CUDA = re.compile("cuda|gpu|nccl|cublas", re.IGNORECASE)
_SANITIZER_REPORT = re.compile(r"^========= (?!COMPUTE-SANITIZER|ERROR SUMMARY)\S", re.MULTILINE)
_MOST_CASES_A_PROCESS = 500  # Their names must fit in one argument.


def _listed(output: str) -> Iterator[str]:
    suite = ""
    for line in output.splitlines():
        if match := re.fullmatch(r"(\S+\.)(\s+#.*)?", line):
            suite = match[1]
        elif suite and (match := re.match(r"  (\S+)", line)) and "DISABLED_" not in suite + line:
            yield suite + match[1]


def _targets_of(case: str) -> set[str]:
    """The back ends and instruction sets in the name of the case's parameter."""
    return _TARGETS & set(case.partition(".")[2].partition("/")[2].split("_"))


def choose(test: Test, cases: Sequence[str], backend: str) -> list[str]:
    """The cases for `backend`, and for CUDA also those that are about nothing else."""
    own = [case for case in cases if backend in _targets_of(case)]
    if backend != "cuda":
        return own
    others = [case for case in cases if not _targets_of(case)]
    if own and "cuda" not in test.tags and not _ABOUT_CUDA.search(test.path):
        others = list(filter(_ABOUT_CUDA.search, others))
    return own + others


def _sections(output: str) -> Iterator[tuple[str, str | None, str]]:
    """Each case that started, its verdict if it got one, and what it printed."""
    parts = re.split(r"\[ RUN      \] (\S+)\n", output)
    for case, text in zip(parts[1::2], parts[2::2], strict=True):
        end = re.search(rf"\[ +(OK|FAILED|SKIPPED) +\] {re.escape(case)}[ ,\n]", text)
        yield (case, end[1], text[: end.start()]) if end else (case, None, text)


@dataclass(frozen=True)
class Program:
    unpacked: Unpacked
    test: Test
    log: Path
    deadline: float
    patience: float
    sanitizer: Sequence[str] = ()  # compute-sanitizer and its options.

    def cases(self, tally: Tally) -> list[str]:
        log = self.unpacked.scratch / f"{self.log.name}.list"
        ended = self._start((), ["--gtest_list_tests"], log)
        if ended.fault:
            tally.fail("(listing its cases)", f"{ended.fault}\n{ended.output}")
            return []
        return list(_listed(ended.output))

    def run(self, cases: Sequence[str], tally: Tally) -> None:
        """A bad address ruins a process's GPU context, so each failure starts a new process."""
        left = list(cases)
        while left and time.monotonic() < self.deadline and not self.unpacked.is_stopping:
            batch = left[:_MOST_CASES_A_PROCESS]
            flags = ["--gtest_fail_fast", "--gtest_color=no", f"--gtest_filter={':'.join(batch)}"]
            if self.sanitizer:  # It cannot see the ends of blocks inside the cache's segments.
                flags.append("--loden_cache_memory=false")
            ended = self._start(self.sanitizer, flags, self.log)
            done = set(self._count(ended, batch, tally))
            if not done:
                if ended.fault != OUT_OF_TIME:
                    tally.fail("(before its first case)", f"{ended.fault}\n{ended.output}")
                break
            left = [case for case in left if case not in done]
        tally.not_run += len(left)

    def _count(self, ended: Ended, batch: Sequence[str], tally: Tally) -> Iterator[str]:
        """Yields the cases that it counts: those up to the first failure."""
        last = None
        for case, verdict, text in _sections(ended.output):
            if case not in batch:  # A child process's.
                continue
            yield (last := case)
            if verdict is None:
                tally.fail(case, f"{ended.fault or 'ended with no verdict'}\n{text}")
                return
            if verdict == "FAILED" or (self.sanitizer and _SANITIZER_REPORT.search(text)):
                tally.fail(case, text)
                return
            if verdict == "OK":
                tally.passed += 1
            else:
                tally.skipped += 1
        if last and ended.fault:
            tail = ended.output.rpartition(last)[2]
            tally.fail(f"(after {last})", f"{ended.fault}\n{tail}")

    def _start(self, sanitizer: Sequence[str], flags: Sequence[str], log: Path) -> Ended:
        unpacked, test = self.unpacked, self.test
        command = [*sanitizer, str(unpacked.workspace / test.path), *test.arguments, *flags]
        scratch = {"TEST_TMPDIR": tempfile.mkdtemp(dir=unpacked.scratch)}
        environment = unpacked.environment | scratch | test.environment
        return unpacked.run(command, environment, log, self.deadline, self.patience)
