"""Sparse rows, as a pair of ids and values or as a sparse tensor."""

from collections.abc import Callable, Iterator
from functools import partial

import torch  # type: ignore[import-not-found]

from .bags import Steps
from .case import Case, Formulation, Formulations, Tensor, operation

ROW_SCALE, LEARNING_RATE, ADAGRAD_EPSILON = 1.5, 0.125, 1e-6  # As in workloads/ragged.h.

Rows = tuple[Tensor, Tensor]


def _merges(c: Case) -> Iterator[tuple[str, Callable[[], Rows]]]:
    ids, x = c["ids"], c["x"]
    width = x.shape[1]

    def by_unique() -> Rows:
        rows, inverse = torch._unique(ids, True, True)
        return rows, x.new_zeros((rows.numel(), width)).index_add_(0, inverse, x)

    def by_sort() -> Rows:
        ordered, order = ids.sort()
        rows, _, counts = torch._VF.unique_consecutive(ordered, return_counts=True)
        return rows, torch._embedding_bag_forward_only(x, order, counts.cumsum(0).sub_(counts))[0]

    def by_coalesce() -> Rows:
        merged = sparse.coalesce()
        return merged._indices()[0], merged._values()

    yield "unique+index_add", by_unique
    yield "sort+embedding_bag", by_sort
    sparse = torch.sparse_coo_tensor(ids[None], x, (c.integer("height"), width))
    yield "coalesce", by_coalesce


def _additions(c: Case, scale: float) -> Steps:
    """The ways to add `scale` times the sparse rows to a dense tensor."""
    ids, x = c["ids"], c["x"]
    yield "index_add", lambda dense: dense.index_add_(0, ids, x, alpha=scale)
    # Atomics round at every row, which bfloat16 cannot bear if an id is common.
    name, merge = list(_merges(c))[1]
    yield f"{name}+index_add", lambda dense: dense.index_add_(0, *merge(), alpha=scale)


@operation("add_to_dense", "sparse_sgd")
def _add_to_table(c: Case) -> Formulations:
    for name, add in _additions(c, -LEARNING_RATE if c.operation == "sparse_sgd" else 1):
        table = c["table"]
        yield Formulation(name, partial(add, table))


@operation("to_dense")
def _to_dense(c: Case) -> Formulations:
    like = torch.empty(0, dtype=c.dtype("x.dtype"), device=c.device)
    shape = (c.integer("height"), c.integers("x")[1])
    for name, add in _additions(c, 1):
        yield Formulation(name, partial(lambda add: add(like.new_zeros(shape)), add))


@operation("scale_rows")
def _scale_rows(c: Case) -> Formulations:
    ids, x = c["ids"], c["x"]
    yield Formulation("mul", lambda: (ids, x.mul(ROW_SCALE)))


@operation("merge_rows")
def _merge_rows(c: Case) -> Formulations:
    for name, merge in _merges(c):
        yield Formulation(name, merge)


def _adagrad_step(merge: Callable[[], Rows], table: Tensor, moments: Tensor) -> Callable[[], Rows]:
    def step() -> Rows:
        rows, gradient = merge()
        sums = moments.index_select(0, rows).addcmul_(gradient, gradient)
        moments.index_copy_(0, rows, sums)
        changes = gradient.div_(sums.sqrt_().add_(ADAGRAD_EPSILON))
        return table.index_add_(0, rows, changes, alpha=-LEARNING_RATE), moments

    return step


@operation("sparse_adagrad")
def _adagrad(c: Case) -> Formulations:
    for name, merge in _merges(c):
        yield Formulation(name, _adagrad_step(merge, c["table"], c["moments"]))
