"""Buffers between two threads and between two processes, by round trip and by stream."""

import itertools
from collections.abc import Iterator
from functools import partial

from .. import draw
from ..case import Case, Expected, Problem, Rng
from ..contestants import loden_channels, tensorpipe

SIZES = {
    "64B": ("small", 64),
    "64KiB": ("medium", 64 << 10),
    "1MiB": ("medium", 1 << 20),
    "64MiB": ("large", 64 << 20),
}
# TensorPipe's ways to do each operation. A channel has to beat its pipe too.
WAYS = {"channel": ("basic", "direct", "payload", "tensor"), "pipe": ("payload", "tensor")}
# Everyone enters with the threads placed by the kernel, and with a core for each end.
CORES = ("any", "apart")


class _Exchange(Case):
    """Each end has the threads that its library starts."""

    def row_name(self, threads: int) -> str:
        return f"{self.group}/{self.name}"


def cases(rng: Rng, everything: bool) -> Iterator[Case]:
    """The sizes are fixed. With `everything`, Loden's Pipe races TensorPipe's as well."""
    operations = WAYS if everything else ["channel"]
    for operation, between, by, (label, (group, size)) in itertools.product(
        operations, ("threads", "processes"), ("round_trip", "stream"), SIZES.items()
    ):
        contexts = ("own", "shared") if between == "threads" else ("own",)
        peers = itertools.starmap(tensorpipe, itertools.product(WAYS[operation], contexts, CORES))
        yield _Exchange(
            f"{operation}_{by}/{between}/{label}",
            group,
            partial(_problem, operation, between, by, size),
            (*map(loden_channels, CORES), *peers),
            threads=(1,),
        )


def _problem(operation: str, between: str, by: str, size: int, rng: Rng) -> Problem:
    x = draw.floats(rng, size // 4)
    return Problem(operation, {"x": x, "between": between, "by": by}, Expected.of(x))
