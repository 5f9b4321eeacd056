"""Paddle's side of the `ragged` suite.

Calls go straight to the C++ bindings, below the Python API and its checks. A gradient that is also
a forward operator is called as that. Some operators need a static graph, and are left out:
sequence_expand, fused_embedding_seq_pool, and the gradient kernel of sequence_pool.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import paddle  # type: ignore[import-not-found]
from driver.results import Array
from paddle import _C_ops as ops
from paddle import _legacy_C_ops as legacy

Tensor: TypeAlias = Any

SEQUENCE_POOL_MODES = {"sum": "SUM", "mean": "AVERAGE", "sqrt": "SQRT", "max": "MAX"}
SEQUENCE_POOL_MODES |= {"first": "FIRST", "last": "LAST"}
SEGMENT_POOL_MODES = {"sum": "SUM", "mean": "MEAN", "max": "MAX", "min": "MIN"}
ARITHMETIC = {"add": ops.add, "sub": ops.subtract, "mul": ops.multiply, "div": ops.divide}
NO_PADDING = -1

# As in workloads/ragged.h.
WINDOW = ("contextStart", -1, "contextLength", 3)
LEARNING_RATE = 0.125
ADAGRAD_EPSILON = 1e-6


def arrays(result: Tensor) -> list[Array]:
    return [tensor.numpy() for tensor in (result if isinstance(result, tuple | list) else [result])]


def with_offsets(result: Tensor) -> list[Array]:
    return [result.numpy(), np.array(result.get_tensor().lod()[0])]


def sparse_rows(result: Tensor) -> list[Array]:
    selected = result.get_selected_rows()
    return [np.array(selected.rows()), np.array(selected.get_tensor())]


@dataclass(frozen=True)
class Formulation:
    name: str
    call: Callable[[], Tensor]
    bindings: int = 1  # How many times a call crosses from Python to C++.
    describe: Callable[[Any], list[Array]] = arrays


@dataclass(frozen=True)
class Case:
    operation: str
    arguments: dict[str, str]

    @property
    def mode(self) -> str:
        return self.arguments["mode"]

    def shape(self, name: str) -> list[int]:
        return [int(extent) for extent in self.arguments[name].split(",")]

    def array(self, name: str) -> Array:
        return np.fromfile(name, self.arguments[f"{name}.dtype"]).reshape(self.shape(name))

    def dense(self, name: str) -> Tensor:
        return paddle.to_tensor(self.array(name))

    def ragged(self, name: str, offsets: str = "offsets") -> Tensor:
        return self.with_lod(self.dense(name), offsets)

    def with_lod(self, tensor: Tensor, offsets: str = "offsets") -> Tensor:
        tensor.get_tensor().set_lod([self.array(offsets).tolist()])
        return tensor

    def lengths(self, offsets: str = "offsets") -> Array:
        return np.diff(self.array(offsets))

    def segments(self) -> Tensor:
        lengths = self.lengths()
        return paddle.to_tensor(np.arange(len(lengths), dtype=np.int32).repeat(lengths))

    def sparse(self) -> Tensor:
        """Python can make SelectedRows only as an embedding's gradient."""
        table = paddle.zeros([int(self.arguments["height"]), self.shape("x")[1]])
        table.stop_gradient = False
        with paddle.set_grad_enabled(True):
            ops.embedding(self.dense("ids"), table, NO_PADDING, True).backward(self.dense("x"))
        return table.grad


SetUp: TypeAlias = Callable[[Case], Iterator[Formulation]]
OPERATIONS: dict[str, SetUp] = {}


def serves(*operations: str) -> Callable[[SetUp], None]:
    return lambda set_up: OPERATIONS.update(dict.fromkeys(operations, set_up))


def backward(forward: Callable[..., Tensor], inputs: list[Tensor], dy: Tensor) -> Formulation:
    """Gradient kernels are reached only through autograd."""
    for tensor in inputs:
        tensor.stop_gradient = False
    with paddle.set_grad_enabled(True):
        outputs, gradients = [forward(*inputs)], [dy]
    run = paddle.base.core.eager.run_partial_grad
    return Formulation(
        "grad", lambda: run(outputs, inputs, gradients, True, False, True, False, [])
    )


@serves("sequence_pool", "sequence_expand_as_grad")
def _pool(case: Case) -> Iterator[Formulation]:
    x = case.ragged("x")
    if mode := SEQUENCE_POOL_MODES.get(case.mode or "sum"):
        pool = legacy.sequence_pool
        yield Formulation("sequence_pool", lambda: pool(x, "pooltype", mode, "is_test", True)[0])
    if reduction := SEGMENT_POOL_MODES.get(case.mode or "sum"):
        segments, reduce = case.segments(), ops.segment_pool
        yield Formulation("segment_pool", lambda: reduce(x, segments, reduction))


@serves("sequence_expand_as", "sequence_pool_grad")
def _expand_as(case: Case) -> Iterator[Formulation]:
    if case.mode in ("", "sum"):
        rows, like = (
            case.dense("dy" if case.mode else "x"),
            case.with_lod(case.segments().astype("float32")),
        )
        expand = legacy.sequence_expand_as
        yield Formulation("sequence_expand_as", lambda: expand(rows, like))


@serves("embedding")
def _embedding(case: Case) -> Iterator[Formulation]:
    table, ids, look_up, gather = case.dense("table"), case.dense("ids"), ops.embedding, ops.gather
    yield Formulation("embedding", lambda: look_up(ids, table, NO_PADDING, False))
    yield Formulation("gather", lambda: gather(table, ids, 0))


@serves("pooled_embedding")
def _pooled_embedding(case: Case) -> Iterator[Formulation]:
    table, ids, segments = case.dense("table"), case.dense("ids"), case.segments()
    gather, reduce, reduction = ops.gather, ops.segment_pool, SEGMENT_POOL_MODES[case.mode]
    yield Formulation(
        "gather+segment_pool",
        lambda: reduce(gather(table, ids, 0), segments, reduction),
        bindings=2,
    )


@serves("sequence_softmax", "sequence_softmax_grad")
def _softmax(case: Case) -> Iterator[Formulation]:
    softmax = legacy.sequence_softmax
    if case.operation == "sequence_softmax" and case.shape("x")[1] == 1:
        x = case.ragged("x")
        yield Formulation("sequence_softmax", lambda: softmax(x))
    elif case.operation == "sequence_softmax_grad" and case.shape("y")[1] == 1:
        yield backward(softmax, [case.with_lod(case.dense("y").log())], case.ragged("dy"))


@serves("sequence_arithmetic")
def _arithmetic(case: Case) -> Iterator[Formulation]:
    x, rows = case.ragged("x"), case.dense("y")
    expand, combine = legacy.sequence_expand_as, ARITHMETIC[case.mode]
    yield Formulation("sequence_expand_as", lambda: combine(x, expand(rows, x)), bindings=2)


@serves("sequence_erase")
def _erase(case: Case) -> Iterator[Formulation]:
    ids, tokens, erase = case.ragged("ids"), case.array("tokens").tolist(), legacy.sequence_erase
    yield Formulation("sequence_erase", lambda: erase(ids, "tokens", tokens), describe=with_offsets)


@serves("merge_rows")
def _merge_rows(case: Case) -> Iterator[Formulation]:
    rows, merge = case.sparse(), ops.merge_selected_rows
    yield Formulation("merge_selected_rows", lambda: merge(rows), describe=sparse_rows)


@serves("sparse_sgd", "add_to_dense")
def _sgd(case: Case) -> Iterator[Formulation]:
    table, rows, sgd = case.dense("table"), case.sparse(), ops.sgd_
    rate = paddle.to_tensor([LEARNING_RATE if case.operation == "sparse_sgd" else -1.0])
    yield Formulation("sgd", lambda: sgd(table, rate, rows, None, False)[0])


@serves("sparse_adagrad")
def _adagrad(case: Case) -> Iterator[Formulation]:
    table, moments, rows = case.dense("table"), case.dense("moments"), case.sparse()
    rate, adagrad = paddle.to_tensor([LEARNING_RATE]), ops.adagrad_
    yield Formulation(
        "adagrad", lambda: adagrad(table, rows, moments, rate, None, ADAGRAD_EPSILON, False)[:2]
    )


@serves("sequence_mask")
def _mask(case: Case) -> Iterator[Formulation]:
    lengths, mask = case.dense("lengths"), legacy.sequence_mask
    attributes = ("maxlen", int(case.lengths().max()), "out_dtype", 0)  # 0 stands for bool.
    yield Formulation("sequence_mask", lambda: mask(lengths, None, *attributes))


@serves("sequence_pad", "sequence_unpad_grad")
def _pad(case: Case) -> Iterator[Formulation]:
    x, zero, pad = case.ragged("x"), paddle.zeros([1]), legacy.sequence_pad
    yield Formulation("sequence_pad", lambda: pad(x, zero, "padded_length", -1)[0])


@serves("sequence_unpad", "sequence_pad_grad")
def _unpad(case: Case) -> Iterator[Formulation]:
    x, lengths, unpad = case.dense("x"), paddle.to_tensor(case.lengths()), legacy.sequence_unpad
    yield Formulation("sequence_unpad", lambda: unpad(x, lengths))


@serves("sequence_concat")
def _concat(case: Case) -> Iterator[Formulation]:
    pair, concat = [case.ragged("x"), case.ragged("y", "other_offsets")], legacy.sequence_concat
    yield Formulation("sequence_concat", lambda: concat(pair))


@serves("sequence_concat_grad")
def _concat_grad(case: Case) -> Iterator[Formulation]:
    pair = [case.ragged("x"), case.ragged("y", "other_offsets")]
    yield backward(lambda *inputs: legacy.sequence_concat(list(inputs)), pair, case.dense("dy"))


@serves("sequence_reverse", "sequence_reverse_grad")
def _reverse(case: Case) -> Iterator[Formulation]:
    x, reverse = case.ragged("x"), legacy.sequence_reverse
    yield Formulation("sequence_reverse", lambda: reverse(x))


@serves("sequence_slice", "sequence_slice_grad")
def _slice(case: Case) -> Iterator[Formulation]:
    starts = case.dense("starts").reshape([-1, 1])
    lengths = paddle.to_tensor(case.lengths("other_offsets")).reshape([-1, 1])
    slice_ = legacy.sequence_slice
    if case.operation == "sequence_slice":
        x = case.ragged("x")
        yield Formulation("sequence_slice", lambda: slice_(x, starts, lengths))
    else:
        x = case.with_lod(paddle.zeros(case.shape("shape")))
        yield backward(lambda x: slice_(x, starts, lengths), [x], case.ragged("x", "other_offsets"))


@serves("sequence_reshape")
def _reshape(case: Case) -> Iterator[Formulation]:
    x, width, reshape = case.ragged("x"), case.shape("dy")[1], legacy.sequence_reshape
    yield Formulation(
        "sequence_reshape", lambda: reshape(x, "new_dim", width), describe=with_offsets
    )


@serves("sequence_conv", "sequence_conv_grad")
def _conv(case: Case) -> Iterator[Formulation]:
    x, weights, conv = case.ragged("x"), case.dense("weights"), legacy.sequence_conv
    if case.operation == "sequence_conv":
        yield Formulation("sequence_conv", lambda: conv(x, weights, *WINDOW))
    else:
        yield backward(lambda *inputs: conv(*inputs, *WINDOW), [x, weights], case.ragged("dy"))
