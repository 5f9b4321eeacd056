"""The `classify` example's training, from the same weights. The time is that of one step."""

import os
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from ..case import Argument, Case, Problem, Rng
from ..contestants import LIBTORCH, LODEN, REFERENCE
from ..results import Agreement
from .batch import offsets_of

STEPS = 200
LINES = 800  # A whole number of batches.
WIDTH = 16
# No mean loss is above 1, so each is within 1e-4 of libtorch's.
FOLLOWS = Agreement(5e-5, peer_slack=1)

Line = tuple[str, list[str]]  # A label and its words.


def case() -> Case:
    """On text/genre.tsv in the folder LODEN_TEST_DATA, or else on made-up lines."""
    name, lines = "zipf", _zipf_lines
    if folder := os.environ.get("LODEN_TEST_DATA"):
        name, lines = "genre", partial(_file_lines, Path(folder) / "text/genre.tsv")
    problem = partial(_problem, lines)
    return Case(f"classify/{name}", "small", problem, (LODEN, *LIBTORCH, REFERENCE))


def _file_lines(path: Path, rng: Rng) -> list[Line]:
    rows = [line.split("\t") for line in path.read_text("utf-8").splitlines()]
    picks = rng.choice(len(rows), LINES, replace=len(rows) < LINES)
    return [(rows[i][0], re.findall(r"\w+", rows[i][1].casefold())) for i in picks]


def _zipf_lines(rng: Rng) -> list[Line]:
    """Two labels, each with its own tilt to the words' frequencies."""
    vocabulary = 20_000
    odds = rng.lognormal(0, 0.5, (2, vocabulary)) / np.arange(1, vocabulary + 1)
    odds /= odds.sum(axis=1, keepdims=True)
    lengths = np.ceil(rng.lognormal(2.9, 0.4, LINES)).astype(int)
    return [
        (str(label), [str(word) for word in rng.choice(vocabulary, length, p=odds[label])])
        for label, length in zip(rng.integers(2, size=LINES), lengths, strict=True)
    ]


def _problem(draw_lines: Callable[[Rng], list[Line]], rng: Rng) -> Problem:
    lines = draw_lines(rng)
    names, labels = np.unique([label for label, _ in lines], return_inverse=True)
    numbers: dict[str, int] = {}
    ids = [numbers.setdefault(word, len(numbers)) for _, words in lines for word in words]
    arguments: dict[str, Argument] = {
        "ids": np.array(ids),
        "offsets": offsets_of(np.array([len(words) for _, words in lines])),
        "labels": labels,
        "head": rng.normal(0, WIDTH**-0.5, (WIDTH, len(names))).astype(np.float32),
        "words": len(numbers),
        "steps": STEPS,
    }
    return Problem("classify", arguments, FOLLOWS, steps=STEPS)
