"""Runs Loden's GPU tests, a sample under compute-sanitizer, the examples and the `cuda` suite.

It goes on after a failure, and ends with a table. The status is 0 if every step passed.
"""

import argparse
import itertools
import os
import random
import re
import shlex
import shutil
import signal
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from . import gtest
from .manifest import Test
from .tally import Table, Tally
from .unpacked import Unpacked

LIMITS = {"tests": 200, "sanitizer": 110, "examples": 20, "bench": 135}  # Seconds: under 8 minutes.
SANITIZED_CASES = 2  # Of each program.
LEAST_ACCURACY = 90  # Percent, on a text whose labels have words of their own.


@dataclass(frozen=True)
class Step:
    name: str
    options: argparse.Namespace
    unpacked: Unpacked
    logs: Path  # A folder for this step alone.
    deadline: float
    notes: list[str]

    @property
    def backend(self) -> str:
        return str(self.options.place).partition(":")[0]

    def matches(self, name: str) -> bool:
        exclude = self.options.exclude
        return bool(self.options.filter.search(name)) and not (exclude and exclude.search(name))


def _run_programs(
    step: Step, tests: Sequence[Test], sanitizer: Sequence[str] = (), most: int | None = None
) -> list[Tally]:
    def run(test: Test) -> Tally:
        tally = Tally(step.name, test.path)
        log = step.logs / test.path.replace("/", ".")
        patience = step.options.patience
        program = gtest.Program(step.unpacked, test, log, step.deadline, patience, sanitizer)
        cases = gtest.choose(test, program.cases(tally), step.backend)
        cases = [case for case in cases if step.matches(f"{test.path} {case}")]
        if most is not None and len(cases) > most:
            cases = random.Random(f"{step.options.seed} {test.path}").sample(cases, most)
        program.run(cases, tally)
        return tally

    # The kernels' tests take longest, so they start first.
    together = [test for test in tests if "exclusive" not in test.tags]
    together.sort(key=lambda test: not test.path.startswith(("tests/large", "tests/kernels")))
    with ThreadPoolExecutor(step.options.jobs) as pool:
        tallies = list(pool.map(run, together))
    return tallies + [run(test) for test in tests if test not in together]


def run_tests(step: Step) -> list[Tally]:
    manifest = step.unpacked.manifest
    missing = [Tally(step.name, label, failed=["(not built)"]) for label in manifest.not_built]
    return missing + _run_programs(step, manifest.tests)


def run_sanitizer(step: Step) -> list[Tally]:
    toolkit = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "bin")
    tool = shutil.which("compute-sanitizer") or shutil.which("compute-sanitizer", path=toolkit)
    if not tool:
        return [Tally(step.name, "compute-sanitizer is not installed", not_run=1)]
    # Tests provoke errors from CUDA's calls on purpose.
    sanitizer = [tool, f"--tool={step.options.tool}", "--error-exitcode=9", "--print-limit=5"]
    sanitizer += ["--report-api-errors=no", "--require-cuda-init=no"]
    sanitizer += ["--target-processes=application-only", "--show-backtrace=device"]
    tests = step.unpacked.manifest.tests
    if step.options.filter.pattern:
        return _run_programs(step, tests, sanitizer)
    of_kernels = [test for test in tests if test.path.startswith("tests/kernels/")]
    return _run_programs(step, of_kernels, sanitizer, SANITIZED_CASES)


def _labelled_text(file: Path) -> Path:
    rng = random.Random(0)
    with file.open("w") as text:
        for _ in range(3000):
            label = rng.choice(["red", "green", "blue"])
            stems = [label, label, *rng.choices([label, "any"], k=rng.randrange(20))]
            words = (stem + rng.choice("abcdefghijklmnopqrst") for stem in stems)
            text.write(f"{label}\t{' '.join(words)}\n")
    return file


def _classify_fault(output: str, _: str) -> str | None:
    accuracy = re.search(r"accuracy on held-out lines: +([\d.]+)%", output)
    return None if accuracy and float(accuracy[1]) >= LEAST_ACCURACY else "did not learn"


def _search_fault(output: str, on_cpu: str) -> str | None:
    found, expected = (re.findall(r"^\d\.\d{3}  (\S+)$", t, re.MULTILINE) for t in (output, on_cpu))
    return None if found and found == expected else f"found {found}, and on the CPU {expected}"


def run_examples(step: Step) -> list[Tally]:
    unpacked = step.unpacked

    def run(name: str, arguments: list[str], judge: Callable[[str, str], str | None]) -> Tally:
        tally, program = Tally(step.name, name), unpacked.workspace / "tools/examples" / name
        if not program.exists():
            return Tally(step.name, f"{name} is not in the bundle", not_run=1)
        here, on_cpu = (
            unpacked.run(
                [str(program), f"--place={place}", *arguments],
                unpacked.environment,
                step.logs / name,
                step.deadline,
                step.options.patience,
            )
            for place in (step.options.place, "cpu")
        )
        if fault := here.fault or on_cpu.fault or judge(here.output, on_cpu.output):
            tally.fail("", f"{fault}\n{here.output}")
        else:
            tally.passed += 1
        return tally

    text = _labelled_text(unpacked.scratch / "labelled.tsv")
    return [run("search", [], _search_fault), run("classify", [str(text)], _classify_fault)]


def run_bench(step: Step) -> list[Tally]:
    options, unpacked, tally = step.options, step.unpacked, Tally(step.name, "cuda")
    command = [sys.executable, "-B", "-P", "-m", "driver", "cuda", f"--place={options.place}"]
    seconds = step.deadline - time.monotonic()
    command += [f"--seed={options.seed}", f"--limit={max(seconds - 5, 1):.0f}"]
    pattern = options.filter.pattern
    if options.exclude:
        pattern = f"^(?!.*(?:{options.exclude.pattern})).*(?:{pattern})"
    command += [f"--filter={pattern}", *shlex.split(options.bench_args)]
    # PyTorch keeps the machine's libraries: only Loden's workers get the bundle's.
    environment = {
        "LODEN_BUNDLE_LIBRARY_PATH": unpacked.library_path,
        "PYTHONPATH": f"{unpacked.workspace / 'tools/bench'}:{os.environ['PYTHONPATH']}",
        "OPENBLAS_NUM_THREADS": "1",
    }
    ended = unpacked.run(command, environment, step.logs / "cuda", step.deadline, seconds)
    lines = ended.output.splitlines()
    tally.passed = sum(line.startswith("cuda\t") for line in lines)
    for before, line in itertools.pairwise(lines):
        if failure := re.match(r"FAILED (\S+): (.*)", line):
            # A worker that ends has said why just before.
            tally.fail(failure[1], failure[2] + (f"\n{before}" if "ended" in failure[2] else ""))
        elif left := re.match(r"Out of time: (\d+)", line):
            tally.not_run = int(left[1])
    if ended.fault and not tally.failed and not tally.not_run:
        tally.fail("(the driver)", "\n".join([ended.fault, *lines[-10:]]))
    if summary := re.search(r"^Fastest peer over Loden\n(.+\n|\n(?!tools/))*", ended.output, re.M):
        step.notes.append("\n" + summary[0])
    if not options.logs:
        print(ended.output)
    return [tally]


STEPS = {
    "tests": run_tests,
    "sanitizer": run_sanitizer,
    "examples": run_examples,
    "bench": run_bench,
}


def _pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except re.error as error:
        raise argparse.ArgumentTypeError(str(error)) from error


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("run", description=__doc__)
    add = parser.add_argument
    add("steps", nargs="*", metavar="STEP", help=f"of {', '.join(STEPS)}; default: all")
    add("--place", default="cuda:0", help="default: cuda:0; sim:0 needs no GPU")
    add("--filter", type=_pattern, default="", metavar="REGEX", help="only the cases that match")
    add("--exclude", type=_pattern, metavar="REGEX", help="leave out the cases that match")
    add("--logs", type=Path, metavar="DIR", help="keep all output there, in STEP.log")
    add("--seed", type=int, default=0, metavar="N", help="draws the sanitizer's and suite's cases")
    add("--jobs", type=int, default=len(os.sched_getaffinity(0)), metavar="N", help="tests at once")
    add("--limit", type=float, metavar="SECONDS", help="for each step")
    add("--patience", type=float, default=90, metavar="SECONDS", help="with a silent test")
    add("--tool", default="memcheck", help="compute-sanitizer's: memcheck, racecheck, initcheck")
    add("--bench-args", default="", metavar="TEXT", help="for the suite, as in --bench-args=--all")
    options = parser.parse_intermixed_args()
    if unknown := set(options.steps) - set(STEPS):
        parser.error(f"no step {', '.join(sorted(unknown))}: there are {', '.join(STEPS)}")
    if options.jobs < 1:
        parser.error("--jobs must be at least 1")
    on_gpu = options.place.startswith("cuda")
    options.steps = options.steps or [step for step in STEPS if on_gpu or step != "sanitizer"]
    return options


def run_step(name: str, options: argparse.Namespace, unpacked: Unpacked, table: Table) -> None:
    print(f"== {name}")
    start, logs = time.monotonic(), Path(tempfile.mkdtemp(dir=unpacked.scratch))
    step = Step(name, options, unpacked, logs, start + (options.limit or LIMITS[name]), table.notes)
    try:
        rows = STEPS[name](step)
    except Exception:
        rows = [Tally(name, "the step itself")]
        rows[0].fail("", "\n".join(traceback.format_exc().splitlines()[-8:]))
    table.add(name, rows, start)
    if options.logs:
        with (options.logs / f"{name}.log").open("wb") as combined:
            for log in sorted(logs.iterdir()):
                combined.write(f"==== {log.name}\n".encode() + log.read_bytes())


def main() -> int:
    options, table = parse_options(), Table()
    if options.logs:
        options.logs.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="loden-", ignore_cleanup_errors=True) as folder:
        unpacked = Unpacked(Path(__file__).resolve().parents[1], Path(folder))
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: setattr(unpacked, "is_stopping", True))
        if options.place.startswith("cuda"):
            for library, found in unpacked.cuda_libraries.items():
                print(f"{library}: {found or 'NOT FOUND'}")
        for name in options.steps:
            if not unpacked.is_stopping:
                run_step(name, options, unpacked, table)
    table.print()
    return 0 if table.is_good and not unpacked.is_stopping else 1


if __name__ == "__main__":
    sys.exit(main())
