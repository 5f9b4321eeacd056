"""Pooling and look-ups. Sparse rows are a pair of ids and values, cheaper than a sparse tensor."""

from functools import partial

import torch  # type: ignore[import-not-found]

from .bags import Bags, Steps, embedding_bag, pickers, reducers
from .case import Case, Formulation, Formulations, Tensor, operation

aten = torch.ops.aten

PADDING_ID = 0  # As in workloads/ragged.h.


def _scales(c: Case, like: Tensor) -> Tensor:
    """What turns a sequence's sum into its "mean" or "sqrt"."""
    return c.lengths.double().pow(-1 if c.mode == "mean" else -0.5).to(like.dtype)[:, None]


@operation("sequence_pool")
def _pool(c: Case) -> Formulations:
    x = c["x"]
    if c.mode in ("first", "last"):
        steps = pickers(c.offsets[:-1] if c.mode == "first" else c.offsets[1:] - 1, x.shape[1])
        yield from (Formulation(name, partial(pick, x)) for name, pick in steps)
        return
    if c.mode in ("mean", "sqrt"):
        scales = _scales(c, x)
        for name, add_up in reducers(c, x.shape[1]):
            yield Formulation(f"{name}+mul", partial(lambda add_up: add_up(x).mul_(scales), add_up))
    if c.mode != "sqrt":
        for name, reduce in reducers(c, x.shape[1], c.mode):
            yield Formulation(name, partial(reduce, x))


@operation("embedding")
def _embedding(c: Case) -> Formulations:
    table = c["table"]
    for name, pick in pickers(c["ids"], table.shape[1]):
        yield Formulation(name, partial(pick, table))


@operation("pooled_embedding", "weighted_pooled_embedding")
def _pooled_embedding(c: Case) -> Formulations:
    table, ids, offsets, mode = c["table"], c["ids"], c.offsets, c.mode or "sum"
    weights = c["weights"] if "weights" in c.arguments else None
    yield Formulation("embedding_bag", lambda: embedding_bag(table, ids, offsets, mode, weights))
    # Atomics spread a long sequence over the device, where embedding_bag gives it to one warp.
    name, reduce = next(reducers(c, table.shape[1], mode))
    if weights is None:
        yield Formulation(f"index_select+{name}", lambda: reduce(table.index_select(0, ids)))
    else:
        column = weights[:, None]
        yield Formulation(
            f"index_select+mul+{name}", lambda: reduce(table.index_select(0, ids).mul_(column))
        )


def _first_extremes(c: Case, rows: Tensor) -> Tensor:
    """For each sequence and column, the first row that holds its maximum or minimum."""
    width = rows.shape[1]
    extremes = next(reducers(c, width, c.mode))[1](rows).index_select(0, c.segments)
    candidates = torch.where(rows == extremes, c.arange(c.rows).int()[:, None], c.rows)
    return next(reducers(c, width, "min"))[1](candidates).long()


def _pool_gradients(c: Case, dy: Tensor, rows: Tensor) -> Steps:
    """The ways from `dy` to the gradient of the pooled rows, which only an extreme needs."""
    if rows is not None:
        winners, shape = _first_extremes(c, rows), rows.shape
        yield "scatter", lambda dy: dy.new_zeros(shape).scatter_(0, winners, dy)
    elif c.mode in ("mean", "sqrt"):
        scales = _scales(c, dy)
        for name, move in Bags.of(c).movers(*dy.shape):
            yield f"mul+{name}", partial(lambda move, dy: move(dy.mul(scales)), move)
    else:
        yield from Bags.of(c).movers(*dy.shape)


@operation("sequence_pool_grad")
def _pool_grad(c: Case) -> Formulations:
    dy = c["dy"]
    for name, spread in _pool_gradients(c, dy, c["x"] if c.mode in ("max", "min") else None):
        yield Formulation(name, partial(spread, dy))


@operation("pooled_embedding_grad")
def _pooled_embedding_grad(c: Case) -> Formulations:
    dy, ids = c["dy"], c["ids"]
    rows = c["table"].index_select(0, ids) if c.mode == "max" else None
    for name, spread in _pool_gradients(c, dy, rows):
        yield Formulation(name, partial(lambda spread: (ids, spread(dy)), spread))


@operation("weighted_pooled_embedding_grad")
def _weighted_grad(c: Case) -> Formulations:
    table, ids, weights, dy = c["table"], c["ids"], c["weights"], c["dy"]
    offsets, segments, column = c.offsets, c.segments, weights[:, None]

    def in_steps() -> tuple[Tensor, ...]:
        rows = dy.index_select(0, segments)
        dots = table.index_select(0, ids).mul_(rows).sum(1)
        return ids, rows.mul_(column), dots

    yield Formulation("index_select+mul+sum", in_steps)
    backward = aten._embedding_bag_per_sample_weights_backward.default
    singly = c.arange(c.rows + 1)
    for name, rows in (
        ("index_select+mul", lambda: dy.index_select(0, segments).mul_(column)),
        ("embedding_bag", lambda: embedding_bag(dy, segments, singly, "sum", weights)),
    ):
        yield Formulation(
            f"{name}+backward",
            partial(
                lambda rows: (ids, rows(), backward(dy, table, ids, offsets, segments, 0)), rows
            ),
        )


@operation("embedding_grad")
def _embedding_grad(c: Case) -> Formulations:
    """With nothing to leave out there is nothing to compute, so the job is the sparse tensor."""
    dy, ids, height = c["dy"], c["ids"], c.integer("height")
    padding, backward = PADDING_ID if c.mode == "padding" else -1, aten.embedding_sparse_backward
    yield Formulation(
        "backward",
        lambda: backward.default(dy, ids, height, padding, False),
        lambda sparse: (sparse._indices()[0], sparse._values()),
    )

    def kept_rows() -> tuple[Tensor, Tensor]:
        kept = ids.ne(PADDING_ID).nonzero().squeeze_(1)
        return ids.index_select(0, kept), dy.index_select(0, kept)

    if c.mode == "padding":
        yield Formulation("nonzero+index_select", kept_rows)
