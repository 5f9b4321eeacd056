"""A case's arguments as tensors, and the table of operations."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import torch  # type: ignore[import-not-found]

Tensor: TypeAlias = Any


@dataclass(frozen=True)
class Formulation:
    name: str  # One word.
    call: Callable[[], object]
    describe: Callable[[Any], object] = lambda outputs: outputs  # To what is checked. Not timed.
    plain_calls: int = 0  # Of functions that take no tensor, which cannot be counted for it.


Formulations: TypeAlias = Iterator[Formulation]


class Case:
    def __init__(self, operation: str, arguments: dict[str, str]) -> None:
        self.operation = operation
        self.arguments = arguments
        self.device = arguments["on"]
        self.mode = arguments.get("mode", "")
        self.is_reference = "in_float64" in arguments

    def integers(self, name: str) -> list[int]:
        return [int(word) for word in self.arguments[name].split(",") if word]

    def integer(self, name: str) -> int:
        return int(self.arguments[name])

    def dtype(self, name: str = "dtype") -> object:
        dtype = getattr(torch, self.arguments[name])
        return torch.float64 if self.is_reference and dtype.is_floating_point else dtype

    def __getitem__(self, name: str) -> Tensor:
        """A new copy of the array, on the device."""
        stored = getattr(torch, self.arguments[f"{name}.dtype"])
        memory = torch.from_numpy(np.fromfile(name, np.uint8)).to(self.device).view(stored)
        memory = memory.to(self.dtype(f"{name}.dtype"))
        if f"{name}.elements" in self.arguments:
            memory = memory.repeat(self.integer(f"{name}.elements") // len(memory) + 1)
        return memory.as_strided(self.integers(name), self.integers(f"{name}.strides"))

    @cached_property
    def offsets(self) -> Tensor:
        return self["offsets"]

    @cached_property
    def lengths(self) -> Tensor:
        return self.offsets.diff()

    @cached_property
    def rows(self) -> int:
        return int(self.offsets[-1])

    @cached_property
    def segments(self) -> Tensor:
        """Each row's sequence."""
        return segments_of(self.offsets)

    def arange(self, count: int) -> Tensor:
        return torch.arange(count, device=self.device)


def segments_of(offsets: Tensor) -> Tensor:
    rows = torch.arange(int(offsets[-1]), device=offsets.device, dtype=offsets.dtype)
    return torch.searchsorted(offsets, rows, right=True) - 1


SetUp: TypeAlias = Callable[[Case], Formulations]
OPERATIONS: dict[str, SetUp] = {}


def operation(*names: str) -> Callable[[SetUp], SetUp]:
    """Registers a generator of formulations. What it does between them is not timed."""

    def register(set_up: SetUp) -> SetUp:
        OPERATIONS.update(dict.fromkeys(names, set_up))
        return set_up

    return register
