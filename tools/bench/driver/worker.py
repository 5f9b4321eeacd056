"""The driver's end of a contestant's process.

A worker reads one request a line, and answers each with one line. Arrays pass as files of raw
elements in its working directory, and as the arguments NAME (the shape), NAME.strides and
NAME.dtype. With NAME.elements, the file holds fewer elements than that, to be repeated. On any
failure a worker says why on stderr and exits, or answers `failed:` and the reason.

    set_up OPERATION NAME=VALUE...   the names of its formulations of that case, if it has any
    result INDEX                     SHAPE:COUNT for each output, with COUNT float32s in `result`
    time INDEX WARM_UPS CALLS        the nanoseconds that CALLS calls take, after WARM_UPS more
    peak_memory INDEX                the most bytes that it has held, or nothing
"""

import os
import signal
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np

from .case import BFLOAT16, Argument, Periodic, memory_of
from .contestants import Contestant
from .results import Output

_CPUS = os.sched_getaffinity(0)


class WorkerError(Exception):
    """A contestant failed, or gave a wrong result."""


def save_arrays(arguments: Mapping[str, Argument], folder: Path) -> None:
    for name, value in arguments.items():
        if isinstance(value, np.ndarray):
            # Overwriting a file would make the kernel write it to disk during the timing.
            (folder / name).unlink(missing_ok=True)
            elements = value.period if isinstance(value, Periodic) else memory_of(value)
            elements.tofile(folder / name)


def _words(name: str, value: Argument) -> Iterator[str]:
    if isinstance(value, np.ndarray):
        yield from _words(name, value.shape)
        yield from _words(f"{name}.strides", tuple(s // value.itemsize for s in value.strides))
        yield f"{name}.dtype={'bfloat16' if value.dtype == BFLOAT16 else value.dtype}"
        if isinstance(value, Periodic):
            yield f"{name}.elements={memory_of(value).size}"
    else:
        yield f"{name}={','.join(map(str, value)) if isinstance(value, tuple) else value}"


class Worker:
    """Is stopped between requests, so that its spinning threads take no core from the others."""

    def __init__(self, contestant: Contestant, folder: Path) -> None:
        self.contestant = contestant
        self._folder = folder
        # In a process group of its own, the kernel ends it if the driver dies while it is stopped.
        self._process = subprocess.Popen(
            contestant.command(),
            cwd=folder,
            env={**os.environ, **contestant.environment()},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            process_group=0,
        )

    def close(self) -> None:
        with self._process:
            self._process.kill()

    def set_up(self, operation: str, arguments: Mapping[str, Argument]) -> list[str]:
        os.sched_setaffinity(self._process.pid, _CPUS)
        arguments = {**self.contestant.arguments, **arguments}
        return self._ask("set_up", operation, *(w for a in arguments.items() for w in _words(*a)))

    def spread_threads(self) -> None:
        """Keeps the main thread on one CPU and the others off it, until the next case.

        Left alone, the kernel often resumes them all on one CPU, and a batch is over before it
        moves any.
        """
        main = self._process.pid
        first = {min(_CPUS)}
        for task in Path(f"/proc/{main}/task").iterdir():
            thread = int(task.name)
            with suppress(ProcessLookupError):  # It was just ending.
                os.sched_setaffinity(thread, first if thread == main else _CPUS - first or first)

    def result(self, index: int) -> list[Output]:
        reply = [word.split(":") for word in self._ask("result", index)]
        with (self._folder / "result").open("rb") as file:
            outputs = [
                Output(
                    tuple(int(extent) for extent in shape.split(",") if extent),
                    np.fromfile(file, np.float32, int(count)),
                )
                for shape, count in reply
            ]
        (self._folder / "result").unlink()
        return outputs

    def time(self, index: int, warm_ups: int, calls: int) -> float:
        """Nanoseconds a call."""
        return int(self._ask("time", index, warm_ups, calls)[0]) / calls

    def peak_memory(self, index: int) -> int | None:
        reply = self._ask("peak_memory", index)
        return int(reply[0]) if reply else None

    def _await_reply(self) -> None:
        os.killpg(self._process.pid, signal.SIGCONT)

    def _rest(self) -> None:
        os.killpg(self._process.pid, signal.SIGSTOP)
        os.waitid(os.P_PID, self._process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)

    def _ask(self, *words: object) -> list[str]:
        process = self._process
        assert process.stdin and process.stdout
        request = " ".join(map(str, words))
        with suppress(BrokenPipeError):  # Reported below.
            process.stdin.write(f"{request}\n".encode())
        self._await_reply()
        reply: str = process.stdout.readline().decode()
        if not reply.endswith("\n"):
            status = process.wait()
            raise WorkerError(f"{self.contestant} ended with status {status} on '{words[0]}'")
        self._rest()
        if reply.startswith("failed:"):
            raise WorkerError(f"{self.contestant} {reply.strip()}")
        return reply.split()
