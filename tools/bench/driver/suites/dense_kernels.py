"""The table of dense kernels: each one's operands, and the bytes that it must write."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..case import Array, Problem, Traffic
from ..results import Agreement, Moments
from .matrices import ITEM_SIZE, POSITIVE, PRECISION, SIGNED, UNIT, Domain, Matrices, convert

EXACT = Agreement()
INDEX_SIZE = 8

UNSTRIDED = ("contiguous",)
STRIDED = ("contiguous", "strided")
BROADCAST = ("contiguous", "strided", "broadcast")
AXES = ("axis=0", "axis=1")


@dataclass(frozen=True)
class Kernel:
    problem: Callable[[Matrices], Problem]
    layouts: Sequence[str] = STRIDED
    variants: Sequence[str] = ("",)
    dtypes: Sequence[str] = ("float32", "bfloat16")


def _unary(m: Matrices, domain: Domain = SIGNED) -> Problem:
    return m.problem(m.nbytes, x=m.laid_out(domain))


def _binary(m: Matrices, domain: Domain = SIGNED) -> Problem:
    return m.problem(m.nbytes, x=m.plain(domain), y=m.laid_out(domain))


def _comparison(m: Matrices) -> Problem:
    x, y = m.plain(), m.laid_out()
    x[::2] = y[::2]
    return m.problem(m.size, EXACT, x=x, y=y)


def _activation_grad(m: Matrices, domain: Domain = SIGNED) -> Problem:
    return m.problem(m.nbytes, dy=m.laid_out(), x=m.plain(domain))


def _where(m: Matrices) -> Problem:
    return m.problem(m.nbytes, EXACT, condition=m.flags(), x=m.plain(), y=m.laid_out())


def _cast(m: Matrices) -> Problem:
    target = "bfloat16" if m.dtype == "float32" else "float32"
    check = Agreement(PRECISION[target])
    return m.problem(m.size * ITEM_SIZE[target], check, x=m.laid_out(), dtype=target)


def _generated(m: Matrices) -> Problem:
    return m.problem(m.nbytes, shape=m.shape)


def _random(m: Matrices, mean: float, deviation: float) -> Problem:
    return m.problem(m.nbytes, Moments(m.shape, mean, deviation, PRECISION[m.dtype]), shape=m.shape)


def _join(m: Matrices) -> Problem:
    half = (m.shape[0] // 2, m.shape[1])
    x, y = m.plain(shape=half), m.laid_out(shape=half)
    return m.problem(2 * x.nbytes, EXACT, x=x, y=y, axis=m.axis)


def _indices(m: Matrices) -> Array:
    return m.rng.integers(m.shape[m.axis], size=m.shape[m.axis])


def _gather(m: Matrices) -> Problem:
    indices = _indices(m)
    problem = m.problem(m.nbytes, EXACT, x=m.laid_out(), indices=indices, axis=m.axis)
    if m.axis == 1 or m.layout != "contiguous":
        return problem
    read = indices.nbytes + m.nbytes * len(np.unique(indices)) // len(indices)
    return replace(problem, traffic=Traffic(read, m.nbytes))


def _scatter_add(m: Matrices) -> Problem:
    return m.problem(m.nbytes, x=m.plain(), indices=_indices(m), y=m.laid_out(), axis=m.axis)


def _product_columns(m: Matrices) -> int:
    return min(m.shape[1], m.max_multiply_adds // m.size)


def _matmul(m: Matrices) -> Problem:
    return m.problem(None, x=m.plain(), y=m.laid_out(shape=(m.shape[1], _product_columns(m))))


def _batched_matmul(m: Matrices) -> Problem:
    """The matrix is cut into a batch of smaller ones."""
    side = min(m.shape[1], _product_columns(m), 1 << (m.size.bit_length() // 3 + 1))
    side -= m.size.bit_count() > 1 and side.bit_count() == 1
    shape = (max(2, m.size // side**2), side, side)
    return m.problem(None, x=m.plain(shape=shape), y=m.laid_out(shape=shape))


def _linear(m: Matrices) -> Problem:
    depth, columns = m.shape[1], _product_columns(m)
    bound = depth**-0.5
    weight = m.laid_out((-bound, bound), (depth, columns))
    bias = m.plain(UNIT, (columns,))
    return m.problem(None, x=m.plain(), weight=weight, bias=bias, activation=m.variant)


def _reduction(m: Matrices, domain: Domain) -> Problem:
    if m.variant == "all":
        return m.problem(m.item_size, x=m.laid_out(domain))
    return m.problem(m.nbytes // m.shape[m.axis], x=m.laid_out(domain), axis=m.axis)


def _arg_extreme(m: Matrices) -> Problem:
    return m.problem(m.shape[1 - m.axis] * INDEX_SIZE, EXACT, x=m.laid_out(), axis=m.axis)


def _top_k(m: Matrices) -> Problem:
    k = min(m.shape[m.axis] // 2, int(m.rng.integers(2, 17)))
    written = k * m.shape[1 - m.axis] * (m.item_size + INDEX_SIZE)
    return m.problem(written, EXACT, x=m.laid_out(), k=k, axis=m.axis)


def _along_axis(m: Matrices, domain: Domain = SIGNED) -> Problem:
    return m.problem(m.nbytes, x=m.laid_out(domain), axis=m.axis)


def _softmax_grad(m: Matrices, *, log: bool) -> Problem:
    y = m.rng.random(m.shape, dtype=np.float32) + np.float32(0.01)
    y /= y.sum(m.axis, keepdims=True)
    y = convert(np.log(y) if log else y, m.dtype)
    return m.problem(m.nbytes, dy=m.laid_out(), y=y, axis=m.axis)


def _layer_norm(m: Matrices) -> Problem:
    return m.problem(m.nbytes, x=m.laid_out(), weight=m.row(), bias=m.row())


def _norm_grad_check(m: Matrices) -> Agreement:
    """Most of a short row's gradient cancels, and libtorch sums the columns in the dtype itself."""
    return Agreement(PRECISION[m.dtype], terms=4, peer_slack=100)


def _layer_norm_grad(m: Matrices) -> Problem:
    weight = m.row()
    written = m.nbytes + 2 * weight.nbytes
    return m.problem(written, _norm_grad_check(m), dy=m.laid_out(), x=m.plain(), weight=weight)


def _labels(m: Matrices) -> Array:
    return m.rng.integers(m.shape[1], size=m.shape[0])


def _cross_entropy(m: Matrices) -> Problem:
    return m.problem(m.shape[0] * m.item_size, x=m.laid_out(), indices=_labels(m))


def _cross_entropy_grad(m: Matrices) -> Problem:
    return m.problem(m.nbytes, dy=m.plain(shape=m.shape[:1]), x=m.laid_out(), indices=_labels(m))


def _rms_norm(m: Matrices) -> Problem:
    return m.problem(2 * m.nbytes, x=m.laid_out(), y=m.plain(), weight=m.row())


def _rms_norm_grad(m: Matrices) -> Problem:
    weight = m.row()
    written, check = m.nbytes + weight.nbytes, _norm_grad_check(m)
    return m.problem(written, check, dy=m.laid_out(), y=m.plain(), x=m.plain(), weight=weight)


def _each(names: str, kernel: Kernel) -> dict[str, Kernel]:
    return dict.fromkeys(names.split(), kernel)


KERNELS = {
    **_each("neg abs square exp sin cos erf floor ceil round scale clamp", Kernel(_unary)),
    **_each("relu sigmoid tanh gelu silu softplus leaky_relu", Kernel(_unary)),
    **_each("reciprocal sqrt rsqrt log log1p", Kernel(partial(_unary, domain=POSITIVE))),
    **_each("add sub mul maximum minimum", Kernel(_binary, BROADCAST)),
    **_each("div pow", Kernel(partial(_binary, domain=POSITIVE), BROADCAST)),
    **_each(
        "relu_grad gelu_grad silu_grad softplus_grad leaky_relu_grad",
        Kernel(_activation_grad, BROADCAST),
    ),
    **_each("sigmoid_grad tanh_grad", Kernel(partial(_activation_grad, domain=UNIT), BROADCAST)),
    **_each(
        "equal not_equal less less_equal greater greater_equal", Kernel(_comparison, BROADCAST)
    ),
    "logical_not": Kernel(_unary, dtypes=("bool",)),
    **_each("logical_and logical_or", Kernel(_binary, BROADCAST, dtypes=("bool",))),
    "where": Kernel(_where, BROADCAST),
    "cast": Kernel(_cast),
    **_each("fill arange", Kernel(_generated, UNSTRIDED)),
    "uniform": Kernel(partial(_random, mean=0.5, deviation=math.sqrt(1 / 12)), UNSTRIDED),
    "normal": Kernel(partial(_random, mean=0, deviation=1), UNSTRIDED),
    **_each("concat stack", Kernel(_join, variants=AXES)),
    "gather": Kernel(_gather, variants=AXES),
    "scatter_add": Kernel(_scatter_add, BROADCAST, AXES),
    "matmul": Kernel(_matmul),
    "batched_matmul": Kernel(_batched_matmul, BROADCAST),
    "linear": Kernel(_linear, variants=("none", "relu", "gelu", "silu", "sigmoid", "tanh")),
    # Sums are of positive terms, so that the result shows their size.
    **_each("sum mean", Kernel(partial(_reduction, domain=UNIT), variants=(*AXES, "all"))),
    **_each("max min", Kernel(partial(_reduction, domain=SIGNED), variants=(*AXES, "all"))),
    **_each("argmax argmin", Kernel(_arg_extreme, variants=AXES)),
    "cumsum": Kernel(partial(_along_axis, domain=UNIT), variants=AXES),
    "top_k": Kernel(_top_k, variants=AXES),
    **_each("softmax log_softmax", Kernel(_along_axis, variants=AXES)),
    "softmax_grad": Kernel(partial(_softmax_grad, log=False), variants=AXES),
    "log_softmax_grad": Kernel(partial(_softmax_grad, log=True), variants=AXES),
    "layer_norm": Kernel(_layer_norm),
    "layer_norm_grad": Kernel(_layer_norm_grad),
    "l2_normalize": Kernel(_unary),
    "cross_entropy": Kernel(_cross_entropy),
    "cross_entropy_grad": Kernel(_cross_entropy_grad),
    "rms_norm": Kernel(_rms_norm),
    "rms_norm_grad": Kernel(_rms_norm_grad),
}
