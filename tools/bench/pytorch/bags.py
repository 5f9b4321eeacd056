"""The ways to add up, pick and spread rows. Which row goes where is worked out for free."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeAlias

import torch  # type: ignore[import-not-found]

from .case import Case, Tensor, segments_of

Step: TypeAlias = Callable[[Tensor], Tensor]
Steps: TypeAlias = Iterator[tuple[str, Step]]

BAG_MODES = {"sum": 0, "mean": 1, "max": 2}


def embedding_bag(
    rows: Tensor, ids: Tensor, offsets: Tensor, mode: str = "sum", weights: Tensor = None
) -> Tensor:
    pool = torch._embedding_bag_forward_only
    return pool(rows, ids, offsets, False, BAG_MODES[mode], False, weights, True)[0]


def pickers(ids: Tensor, width: int) -> Steps:
    expanded = ids.long()[:, None].expand(-1, width)
    yield "index_select", lambda x: x.index_select(0, ids)
    yield "gather", lambda x: x.gather(0, expanded)


def reducers(c: Case, width: int, mode: str = "sum") -> Steps:
    """The ways to reduce each sequence's rows by sum, mean, max or min."""
    offsets, segments, shape = c.offsets, c.segments, (len(c.lengths), width)
    targets, how = (
        segments[:, None].expand(-1, width),
        {"max": "amax", "min": "amin"}.get(mode, mode),
    )
    if mode == "sum":
        yield "index_add", lambda x: x.new_zeros(shape).index_add_(0, segments, x)
    else:
        yield (
            "scatter_reduce",
            lambda x: x.new_empty(shape).scatter_reduce_(0, targets, x, how, include_self=False),
        )
    yield "segment_reduce", lambda x: torch.segment_reduce(x, mode, offsets=offsets, unsafe=True)
    if mode in BAG_MODES:
        ids, bounds = c.arange(c.rows).int(), offsets.int()
        yield "embedding_bag", lambda x: embedding_bag(x, ids, bounds, mode)


@dataclass(frozen=True)
class Bags:
    """Row i of a result is the sum of the rows `sources[bounds[i]:bounds[i + 1]]` of an input."""

    sources: Tensor
    bounds: Tensor

    @staticmethod
    def of(c: Case) -> "Bags":
        return Bags(c["sources"], c["bounds"])

    def movers(self, rows: int, width: int) -> Steps:
        """For an input of that shape."""
        sources, bounds, counts = self.sources, self.bounds, self.bounds.diff()
        shape, targets = (len(counts), width), segments_of(bounds)
        if bool((counts == 1).all()):
            yield from pickers(sources, width)
            return
        if len(sources) == rows and bool((torch.bincount(sources) == 1).all()):
            goals = torch.empty_like(targets).index_copy_(0, sources.long(), targets)
            yield "index_add", lambda x: x.new_zeros(shape).index_add_(0, goals, x)
            if int(counts.max()) == 1:
                yield "index_copy", lambda x: x.new_zeros(shape).index_copy_(0, goals, x)
        elif int(counts.max()) == 1:
            picks = sources.new_zeros(shape[0]).index_copy_(0, targets, sources)
            empty = (counts == 0).nonzero()[:, 0]
            yield "index_select+fill", lambda x: x.index_select(0, picks).index_fill_(0, empty, 0)
        yield "embedding_bag", lambda x: embedding_bag(x, sources, bounds)
