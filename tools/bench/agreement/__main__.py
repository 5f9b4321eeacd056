"""Checks each sequence, embedding and sparse operator, and its gradient, against Paddle 2.6.

Inputs are random, in float32 and float64. Wherever Paddle accepts one, the results must have the
same dtype, shape, LoD and rows, and values within 1e-5 or 1e-12 of the largest. Paddle is installed
on first use.
"""

import argparse
import re
import subprocess
import sys
import zlib
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, field

import numpy as np

from . import paddle_side, sequence_trials, sparse_trials  # noqa: F401  They fill TRIALS.
from .draw import Draw
from .loden_side import Loden
from .paddle_side import Graph, RefusedError, Variable
from .tensor import DisagreementError, Tensor, difference
from .trial import TRIALS, Arguments, Translation


@dataclass
class Tally:
    differences: list[float] = field(default_factory=list)
    refusals: list[str] = field(default_factory=list)
    disagreements: list[str] = field(default_factory=list)

    @property
    def compared(self) -> int:
        return len(self.differences) + len(self.disagreements)


class Referee:
    def __init__(self, loden: Loden) -> None:
        self._loden = loden
        self.tallies: dict[str, Tally] = defaultdict(Tally)

    def run_trial(self, operator: str, number: int, draw: Draw) -> None:
        trial = TRIALS[operator](draw)

        def forward(graph: Graph) -> list[Variable]:
            results = trial.paddle(graph)
            return results if isinstance(results, list) else [results]

        results = self._compare(operator, number, trial.arguments, forward, trial.translate)
        if not (gradient := trial.gradient):
            return
        if not results:
            self.tallies[f"{operator}_grad"].refusals.append("there was no forward result")
            return
        dy = draw.like(results[0])
        self._compare(
            f"{operator}_grad",
            number,
            {"dy": dy, **gradient.arguments(results[0])},
            lambda graph: graph.gradients(forward(graph)[0], dy, list(gradient.inputs)),
            gradient.translate,
        )

    def _compare(
        self,
        operator: str,
        number: int,
        arguments: Arguments,
        build: Callable[[Graph], list[Variable]],
        translate: Translation,
    ) -> Sequence[Tensor]:
        """Returns Loden's results, if Paddle agrees with them."""
        tally = self.tallies[operator]
        try:
            theirs = map(translate, paddle_side.run(build))
            ours = self._loden.call(operator, arguments)
            tally.differences.append(
                max(difference(a, b) for a, b in zip(ours, theirs, strict=True))
            )
        except RefusedError as reason:
            tally.refusals.append(f"input {number}: {reason}")
        except DisagreementError as reason:
            tally.disagreements.append(f"input {number}: {reason}")
        else:
            return ours
        return []


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("tools/agree", description=__doc__)
    add = parser.add_argument
    add("--seed", type=int, default=0, metavar="N", help="draws the inputs")
    add("--inputs", type=int, default=20, metavar="N", help="how many for each operator")
    add("--filter", default="", metavar="REGEX", help="only the operators whose name matches")
    add("--place", default="cpu", help="where Loden computes: cpu, sim:0 or cuda:0")
    add("--verbose", action="store_true", help="show why Paddle refuses an input")
    options = parser.parse_args()
    if options.seed < 0 or options.inputs < 1:
        parser.error("--seed must not be negative, and --inputs must be at least 1")
    try:
        options.operators = [name for name in TRIALS if re.search(options.filter, name)]
    except re.error as error:
        parser.error(f"--filter: {error}")
    if not options.operators:
        parser.error(f"no operator matches '{options.filter}'")
    return options


def print_row(*cells: object) -> None:
    print("{:32}{:>9}{:>9}{:>11}{:>20}".format(*cells), flush=True)


def agree(options: argparse.Namespace, loden: Loden) -> None:
    print_row("operator", "compared", "refused", "disagreed", "largest difference")
    failures = []
    for operator in options.operators:
        referee = Referee(loden)
        for number in range(options.inputs):
            rng = np.random.default_rng([options.seed, zlib.crc32(operator.encode()), number])
            referee.run_trial(operator, number, Draw(rng))
        for name, tally in referee.tallies.items():
            largest = f"{max(tally.differences):.1e}" if tally.differences else "-"
            print_row(name, tally.compared, len(tally.refusals), len(tally.disagreements), largest)
            failures += [f"{name}, {reason}" for reason in tally.disagreements]
            if not tally.compared:
                failures.append(f"{name}: Paddle refused every input")
            if options.verbose:
                print(*tally.refusals, sep="\n", file=sys.stderr)
    if failures:
        sys.exit("\n  ".join([f"\ntools/agree: {len(failures)} failures", *failures]))


if __name__ == "__main__":
    try:
        settings = parse_options()
        with closing(Loden(settings.place)) as program:
            agree(settings, program)
    except (OSError, subprocess.CalledProcessError) as failure:
        sys.exit(f"tools/agree: {failure}")
    except KeyboardInterrupt:
        sys.exit(130)
