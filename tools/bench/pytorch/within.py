"""The operators that compute within each sequence."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import torch  # type: ignore[import-not-found]

from .bags import Step, reducers
from .case import Case, Formulation, Formulations, Tensor, operation
from .moves import pad

aten = torch.ops.aten
attend = torch._C._nn.scaled_dot_product_attention

MAX_PADDING_GROWTH = 32
EVERY_ROW = 1 << 62

# For tensors of [sequences, length, ...].
DenseCode = Callable[..., Sequence[Tensor]]


def _by_length(
    c: Case, name: str, code: DenseCode, inputs: Sequence[Tensor], limit: int = EVERY_ROW
) -> Formulation:
    """Runs the code once for each length. It gives at most `limit` rows of a sequence."""
    lengths, counts = (t.tolist() for t in c.lengths.unique(return_counts=True))
    shapes = list(zip(counts, lengths, strict=True))
    sizes = [count * length for count, length in shapes]
    there = c.lengths[c.segments].argsort(stable=True)
    back = c.lengths.repeat_interleave(c.lengths.clamp_max(limit)).argsort(stable=True).argsort()

    def call() -> list[Tensor]:
        parts = [x.index_select(0, there).split_with_sizes(sizes) for x in inputs]
        outputs = [
            [y.flatten(0, 1) for y in code(*(torch.unflatten(x, 0, shape) for x in group))]
            for shape, *group in zip(shapes, *parts, strict=True)
        ]
        return [torch.cat(pieces).index_select(0, back) for pieces in zip(*outputs, strict=True)]

    return Formulation(f"{name}_by_length", call)


def _padded(c: Case, name: str, code: DenseCode, x: Tensor, limit: int = EVERY_ROW) -> Formulations:
    """Runs the code once, on the batch padded with minus infinity, if that is not too large."""
    offsets, longest = [c.offsets], int(c.lengths.max())
    if len(c.lengths) * longest > MAX_PADDING_GROWTH * c.rows:
        return
    kept = (c.arange(min(longest, limit)) < c.lengths[:, None]).flatten().nonzero()[:, 0]

    def call() -> list[Tensor]:
        outputs = code(pad(x, offsets, [longest], -math.inf))
        return [y.flatten(0, 1).index_select(0, kept) for y in outputs]

    yield Formulation(f"{name}_padded", call)


@operation("sequence_softmax")
def _softmax(c: Case) -> Formulations:
    x, segments = c["x"], c.segments

    def in_steps(highest: Step, add_up: Step) -> Tensor:
        y = highest(x).index_select(0, segments)
        torch.sub(x, y, out=y).exp_()
        return y.div_(add_up(y).index_select(0, segments))

    ways = zip(reducers(c, x.shape[1], "max"), reducers(c, x.shape[1]), strict=True)
    for (_, highest), (name, add_up) in ways:
        yield Formulation(name, partial(in_steps, highest, add_up))
    yield _by_length(c, "softmax", lambda x: [x.softmax(1)], [x])
    yield from _padded(c, "softmax", lambda x: [x.softmax(1)], x)


@operation("sequence_softmax_grad")
def _softmax_grad(c: Case) -> Formulations:
    y, dy, segments = c["y"], c["dy"], c.segments

    def in_steps(add_up: Step) -> Tensor:
        terms = dy.mul(y)
        return terms.addcmul_(y, add_up(terms).index_select(0, segments), value=-1)

    for name, add_up in reducers(c, y.shape[1]):
        yield Formulation(name, partial(in_steps, add_up))


@operation("sequence_arithmetic")
def _arithmetic(c: Case) -> Formulations:
    x, rows, segments, combine = c["x"], c["y"], c.segments, getattr(torch, c.mode)
    yield Formulation("index_select", lambda: combine(x, rows.index_select(0, segments)))


@operation("sequence_arithmetic_grad")
def _arithmetic_grad(c: Case) -> Formulations:
    x, rows, dy, segments, mode = c["x"], c["y"], c["dy"], c.segments, c.mode

    def in_steps(add_up: Step) -> tuple[Tensor, Tensor]:
        if mode in ("add", "sub"):
            return dy, add_up(dy).neg_() if mode == "sub" else add_up(dy)
        factors, sums = rows.reciprocal() if mode == "div" else rows, add_up(dy.mul(x))
        dx = factors.index_select(0, segments).mul_(dy)
        return dx, sums.mul_(factors).mul_(factors).neg_() if mode == "div" else sums

    for name, add_up in reducers(c, x.shape[1]):
        yield Formulation(name, partial(in_steps, add_up))


@operation("sequence_top_k")
def _top_k(c: Case) -> Formulations:
    x, k = c["x"], c.integer("k")

    def best(batch: Tensor) -> Sequence[Tensor]:
        return tuple(batch.topk(min(k, batch.size(1)), 1))

    yield _by_length(c, "topk", best, [x], k)
    yield from _padded(c, "topk", best, x, k)


@operation("sequence_top_k_grad")
def _top_k_grad(c: Case) -> Formulations:
    dy, positions = c["dy"], c["ids"]
    starts = c.offsets[:-1].repeat_interleave(c["other_offsets"].diff())[:, None]
    shape = (c.rows, dy.shape[1])
    yield Formulation("scatter", lambda: dy.new_zeros(shape).scatter_(0, positions + starts, dy))


def _variable_length_attention(c: Case, inputs: Sequence[Tensor], causal: bool) -> Formulations:
    """The fused kernels behind nested tensors. They need a width that is a multiple of 8."""
    offsets, longest, width = c.offsets.int(), int(c.lengths.max()), inputs[0].shape[2]
    spare, scale = -width % 8, width**-0.5
    efficient = aten._efficient_attention_forward.default
    flash = aten._flash_attention_forward.default
    batch = (offsets, offsets, longest, longest, 0.0)

    def widened(tensors: Sequence[Tensor]) -> Sequence[Tensor]:
        return [torch.constant_pad_nd(x, (0, spare)) for x in tensors] if spare else tensors

    as_one_batch = [x[None] for x in inputs]
    yield Formulation(
        "efficient",
        lambda: efficient(*widened(as_one_batch), None, *batch, int(causal), scale=scale),
        lambda outputs: outputs[0][0, ..., :width],
    )
    if inputs[0].dtype == torch.bfloat16:
        yield Formulation(
            "flash",
            lambda: flash(*widened(inputs), *batch, causal, False, scale=scale),
            lambda outputs: outputs[0][..., :width],
        )


@operation("sequence_attention")
def _attention(c: Case) -> Formulations:
    inputs, causal = [c["query"], c["key"], c["x"]], c.mode == "causal"

    def fused(*tensors: Tensor) -> list[Tensor]:
        return [attend(*(x.transpose(1, 2) for x in tensors), None, 0, causal).transpose(1, 2)]

    yield _by_length(c, "sdpa", fused, inputs)
    if inputs[0].is_cuda:
        yield from _variable_length_attention(c, inputs, causal)


# The next three make offsets or row numbers, so those are not free here.


@operation("row_sequences")
def _row_sequences(c: Case) -> Formulations:
    lengths, starts, rows = c.lengths, c.offsets[1:-1], c.rows
    yield Formulation("cumsum", lambda: starts.new_zeros(rows).scatter_(0, starts, 1).cumsum_(0))
    yield Formulation("repeat", lambda: torch.repeat_interleave(lengths, output_size=rows))


@operation("row_positions")
def _row_positions(c: Case) -> Formulations:
    starts, rows = c.offsets[:-1], c.rows
    resets = torch.cat((starts.new_zeros(1), 1 - c.lengths[:-1]))
    yield Formulation(
        "cumsum", lambda: starts.new_ones(rows).scatter_(0, starts, resets).cumsum_(0)
    )


@operation("sequence_erase")
def _erase(c: Case) -> Formulations:
    ids, tokens, offsets = c["ids"].flatten(), c["tokens"], c.offsets
    first, *others = tokens.tolist()

    def keep(kept: Tensor) -> tuple[Tensor, Tensor]:
        rows = kept.nonzero().squeeze_(1)
        return ids.index_select(0, rows).unsqueeze_(1), torch.searchsorted(rows, offsets)

    def unlike_each() -> Tensor:
        kept = ids.ne(first)
        for token in others:
            kept.mul_(ids.ne(token))
        return kept

    yield Formulation("ne", lambda: keep(unlike_each()))
    yield Formulation("isin", lambda: keep(torch.isin(ids, tokens, invert=True)))
