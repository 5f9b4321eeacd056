"""The dense kernels. A gradient gets for free whatever autograd would have saved."""

from collections.abc import Callable
from functools import partial

import torch  # type: ignore[import-not-found]

from .case import OPERATIONS, Case, Formulation, Formulations, Tensor, operation

aten = torch.ops.aten
nn = torch._C._nn

# As in workloads/dense.h.
SCALE, SHIFT, CLAMP_LIMIT, LEAK, FILL_VALUE, EPSILON = 1.5, 0.25, 2, 0.125, 3, 1e-5


def _call(function: Callable[..., object], *arguments: object) -> Callable[[], object]:
    return lambda: function(*arguments)


def _direct(name: str, operands: str, *attributes: object, **ways: Callable[..., object]) -> None:
    """An operation that is one call, of the named operands and then the attributes."""

    def set_up(c: Case) -> Formulations:
        values = [c.integer(n) if n == "axis" else c[n] for n in operands.split()]
        for way, function in ways.items():
            yield Formulation(way, _call(function, *values, *attributes))

    OPERATIONS[name] = set_up


for _name in (
    *("neg", "abs", "reciprocal", "sqrt", "rsqrt", "exp", "log", "log1p", "sin", "cos", "erf"),
    *("floor", "ceil", "round", "relu", "sigmoid", "tanh", "square"),
):
    _direct(_name, "x", **{_name: getattr(torch, _name)})
for _name in ("gelu", "silu", "softplus"):
    _direct(_name, "x", **{_name: getattr(nn, _name)})
for _name, _theirs in (
    *((name, name) for name in ("add", "sub", "mul", "div", "pow", "maximum", "minimum")),
    *(("equal", "eq"), ("not_equal", "ne"), ("less", "lt"), ("less_equal", "le")),
    *(("greater", "gt"), ("greater_equal", "ge"), ("matmul", "mm"), ("batched_matmul", "bmm")),
):
    _direct(_name, "x y", **{_theirs: getattr(torch, _theirs)})

_direct("logical_not", "x", logical_not=torch.logical_not, bitwise_not=torch.bitwise_not)
_direct("logical_and", "x y", logical_and=torch.logical_and, bitwise_and=torch.bitwise_and)
_direct("logical_or", "x y", logical_or=torch.logical_or, bitwise_or=torch.bitwise_or)
_direct("clamp", "x", -CLAMP_LIMIT, CLAMP_LIMIT, clamp=torch.clamp)
_direct("leaky_relu", "x", LEAK, leaky_relu=nn.leaky_relu)
_direct("where", "condition x y", where=torch.where)
_direct("relu_grad", "dy x", 0, backward=aten.threshold_backward.default)
_direct("sigmoid_grad", "dy x", backward=aten.sigmoid_backward.default)
_direct("tanh_grad", "dy x", backward=aten.tanh_backward.default)
_direct("gelu_grad", "dy x", backward=aten.gelu_backward.default)
_direct("silu_grad", "dy x", backward=aten.silu_backward.default)
_direct("softplus_grad", "dy x", 1, 20, backward=aten.softplus_backward.default)
_direct("leaky_relu_grad", "dy x", LEAK, False, backward=aten.leaky_relu_backward.default)
_direct("argmax", "x axis", argmax=torch.argmax, max=lambda x, axis: x.max(axis)[1])
_direct("argmin", "x axis", argmin=torch.argmin, min=lambda x, axis: x.min(axis)[1])
_direct("softmax", "x axis", False, softmax=torch._softmax)
_direct("log_softmax", "x axis", False, log_softmax=torch._log_softmax)
_direct("concat", "x y axis", cat=lambda x, y, axis: torch.cat((x, y), axis))
_direct("stack", "x y axis", stack=lambda x, y, axis: torch.stack((x, y), axis))


@operation("scale")
def _scale(c: Case) -> Formulations:
    x = c["x"]
    shift = torch.tensor(SHIFT, dtype=x.dtype)  # On the host, it goes to the kernel by value.
    yield Formulation("mul+add", lambda: x.mul(SCALE).add_(SHIFT))
    yield Formulation("add", lambda: torch.add(shift, x, alpha=SCALE))


@operation("cast")
def _cast(c: Case) -> Formulations:
    yield Formulation("to", _call(c["x"].to, c.dtype()))


@operation("fill", "arange", "uniform", "normal")
def _generate(c: Case) -> Formulations:
    shape, like = c.integers("shape"), torch.empty(0, dtype=c.dtype(), device=c.device)
    count, options = shape[0] * shape[1], {"dtype": like.dtype, "device": like.device}
    ways = {
        "fill": lambda: like.new_full(shape, FILL_VALUE),
        "arange": lambda: torch.arange(count, **options),
        "uniform": lambda: like.new_empty(shape).uniform_(),
        "normal": lambda: like.new_empty(shape).normal_(),
    }
    yield Formulation(c.operation, ways[c.operation])


@operation("gather", "scatter_add")
def _index(c: Case) -> Formulations:
    x, indices, axis = c["x"], c["indices"], c.integer("axis")
    expanded = indices.unsqueeze(1 - axis).expand_as(x)
    if c.operation == "gather":
        yield Formulation("index_select", lambda: x.index_select(axis, indices))
        yield Formulation("gather", lambda: x.gather(axis, expanded))
    else:
        y = c["y"]
        yield Formulation("index_add", lambda: x.index_add(axis, indices, y))
        yield Formulation("scatter_add", lambda: x.scatter_add(axis, expanded, y))


@operation("linear")
def _linear(c: Case) -> Formulations:
    x, weight, bias, name = c["x"], c["weight"], c["bias"], c.arguments["activation"]
    in_place = {"gelu": nn.gelu_, "silu": nn.silu_, "none": lambda y: y}
    activate = in_place.get(name) or getattr(torch, f"{name}_")
    yield Formulation("addmm", lambda: activate(bias.addmm(x, weight)))
    if name in ("relu", "gelu"):  # Its GELU is the approximate one, which bfloat16 lets pass.
        fused = partial(torch._addmm_activation, use_gelu=name == "gelu")
        yield Formulation("addmm_activation", _call(fused, bias, x, weight))


@operation("sum", "mean", "max", "min")
def _reduce(c: Case) -> Formulations:
    x, axes = c["x"], c.integers("axis") if "axis" in c.arguments else []
    reduce = getattr(torch, c.operation)
    if c.operation in ("sum", "mean") or not axes:
        yield Formulation(c.operation, _call(reduce, x, *axes))
    if c.operation in ("max", "min"):
        yield Formulation(f"a{c.operation}", _call(getattr(torch, f"a{c.operation}"), x, *axes))


@operation("cumsum")
def _cumsum(c: Case) -> Formulations:
    x, axis, dtype = c["x"], c.integer("axis"), c.dtype()
    yield Formulation("cumsum", lambda: x.cumsum(axis))
    if dtype == torch.bfloat16:  # On a GPU its running total is bfloat16 too, and stops growing.
        yield Formulation("in_float32", lambda: x.cumsum(axis, dtype=torch.float32).to(dtype))


@operation("top_k")
def _top_k(c: Case) -> Formulations:
    """Ties may go either way, so positions are checked by what they point at."""
    x, k, axis = c["x"], c.integer("k"), c.integer("axis")
    yield Formulation("topk", _call(x.topk, k, axis), lambda b: (b[0], x.gather(axis, b[1])))


@operation("softmax_grad", "log_softmax_grad")
def _softmax_grad(c: Case) -> Formulations:
    backward = getattr(torch, f"_{c.operation.removesuffix('_grad')}_backward_data")
    yield Formulation("backward", _call(backward, c["dy"], c["y"], c.integer("axis"), c.dtype()))


@operation("layer_norm")
def _layer_norm(c: Case) -> Formulations:
    x = c["x"]
    call = _call(torch.native_layer_norm, x, x.shape[1:], c["weight"], c["bias"], EPSILON)
    yield Formulation("native_layer_norm", call, lambda outputs: outputs[0])


@operation("layer_norm_grad")
def _layer_norm_grad(c: Case) -> Formulations:
    x, dy, weight = c["x"], c["dy"], c["weight"]
    _, mean, scale = torch.native_layer_norm(x, x.shape[1:], weight, weight, EPSILON)
    arguments = (dy, x, x.shape[1:], mean, scale, weight, weight, [True] * 3)
    yield Formulation("backward", _call(aten.native_layer_norm_backward.default, *arguments))


@operation("l2_normalize")
def _l2_normalize(c: Case) -> Formulations:
    x, norms = c["x"], torch.linalg.vector_norm
    yield Formulation("div", lambda: x.div(norms(x, 2, 1, True).clamp_min_(EPSILON)))
    width = x.shape[1:]
    weight = x.new_full(width, width[0] ** -0.5)
    yield Formulation("rms_norm", _call(torch.rms_norm, x, width, weight, EPSILON**2))


@operation("cross_entropy")
def _cross_entropy(c: Case) -> Formulations:
    no_reduction = 0
    call = _call(nn.cross_entropy_loss, c["x"], c["indices"], None, no_reduction)
    yield Formulation("cross_entropy_loss", call)


@operation("cross_entropy_grad")
def _cross_entropy_grad(c: Case) -> Formulations:
    x, dy, labels, dtype = c["x"], c["dy"], c["indices"], c.dtype()
    saved, total = x.log_softmax(1), x.new_zeros(())
    column, dloss, nll_backward = labels[:, None], dy[:, None], aten.nll_loss_backward.default

    def backward() -> Tensor:
        dsaved = nll_backward(dy, saved, labels, None, 0, -100, total)
        return torch._log_softmax_backward_data(dsaved, saved, 1, dtype)

    yield Formulation("backward", backward)
    yield Formulation(
        "exp+scatter", lambda: saved.exp().mul_(dloss).scatter_add_(1, column, -dloss)
    )
