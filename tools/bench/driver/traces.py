"""Sequences of allocations and frees, in the form that workers replay."""

import json
from pathlib import Path

import numpy as np

from .case import Array

FREE = -1  # In place of a size.


class TraceError(Exception):
    """A saved trace cannot be replayed."""


class Trace:
    """Each event names a slot, which holds one live block and is reused once that is freed."""

    def __init__(self) -> None:
        self.allocations = 0
        self.peak_bytes = 0
        self._events: list[tuple[int, int]] = []
        self._live: dict[int, int] = {}
        self._live_bytes = 0
        self._empty_slots: list[int] = []

    def allocate(self, size: int) -> int:
        slot = self._empty_slots.pop() if self._empty_slots else len(self._live)
        self._events.append((slot, size))
        self._live[slot] = size
        self._live_bytes += size
        self.allocations += 1
        self.peak_bytes = max(self.peak_bytes, self._live_bytes)
        return slot

    def free(self, *slots: int) -> None:
        for slot in slots:
            self._events.append((slot, FREE))
            self._live_bytes -= self._live.pop(slot)
            self._empty_slots.append(slot)

    def events(self) -> Array:
        """Rows of a slot and a size. They end by freeing what is left, so that they can repeat."""
        return np.array(self._events + [(slot, FREE) for slot in self._live], np.int64)


def load_chrome_trace(path: Path) -> Trace:
    """Reads the file that a TraceAllocator saves."""
    trace = Trace()
    slots: dict[object, int] = {}
    try:
        for event in json.loads(path.read_bytes())["traceEvents"]:
            if event.get("ph") not in ("i", "I"):
                continue
            if event["name"] == "allocate":
                size = event["args"]["bytes"]
                if not isinstance(size, int) or not 0 <= size < 1 << 63:
                    raise ValueError(f"{size!r} is not a size")
                # jemalloc crashes on freeing an aligned block of no bytes by its size.
                slots[event["args"]["id"]] = trace.allocate(max(size, 1))
            # A block may be older than the trace.
            elif event["name"] == "free" and event["args"]["id"] in slots:
                trace.free(slots.pop(event["args"]["id"]))
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise TraceError(f"{path} is not an allocation trace: {error!r}") from error
    if not trace.allocations:
        raise TraceError(f"{path} has no allocations")
    return trace
