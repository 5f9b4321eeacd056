"""The operators that rearrange rows."""

from functools import partial

import torch  # type: ignore[import-not-found]

from .bags import Bags, embedding_bag, pickers
from .case import Case, Formulation, Formulations, Tensor, operation, segments_of

pad = torch.ops.aten._jagged_to_padded_dense_forward.default
unpad = torch.ops.aten._padded_dense_to_jagged_forward.default

WINDOW_LENGTH = 3  # As in workloads/ragged.h.

MOVES = (
    *("sequence_pad", "sequence_unpad", "to_time_major", "from_time_major", "sequence_expand"),
    *("sequence_expand_as", "sequence_reverse", "sequence_slice", "sequence_pick"),
    "sequence_enumerate",
)


@operation(*MOVES, *(f"{name}_grad" for name in MOVES))
def _move(c: Case) -> Formulations:
    x, shape = c["x"], c.integers("shape")
    rows = x.flatten(0, -2)
    for name, move in Bags.of(c).movers(*rows.shape):
        yield Formulation(name, partial(move, rows), lambda y: y.view(shape))
    offsets = c.offsets
    if c.operation in ("sequence_pad", "sequence_unpad_grad"):
        yield Formulation("jagged_to_padded", lambda: pad(x, [offsets], shape[1:2]))
    elif c.operation in ("sequence_unpad", "sequence_pad_grad"):
        yield Formulation("padded_to_jagged", lambda: unpad(x, [offsets], shape[0]))
    elif c.operation == "sequence_expand_as_grad":
        reduce = torch.segment_reduce
        yield Formulation("segment_reduce", lambda: reduce(x, "sum", offsets=offsets, unsafe=True))


@operation("sequence_lengths")
def _lengths(c: Case) -> Formulations:
    starts, ends = c.offsets[:-1], c.offsets[1:]
    yield Formulation("sub", lambda: ends.sub(starts))


@operation("sequence_mask")
def _mask(c: Case) -> Formulations:
    for name, dtype in (("int64", torch.int64), ("int32", torch.int32)):
        row, column = c.arange(int(c.lengths.max())).to(dtype), c.lengths[:, None].to(dtype)
        yield Formulation(f"less_{name}", partial(torch.lt, row, column))


@operation("sequence_concat")
def _concat(c: Case) -> Formulations:
    x, y, x_targets, y_targets = c["x"], c["y"], c["x_targets"], c["y_targets"]
    shape, sources = (len(x) + len(y), x.shape[1]), torch.cat((x_targets, y_targets)).argsort()
    yield Formulation(
        "index_copy",
        lambda: x.new_empty(shape).index_copy_(0, x_targets, x).index_copy_(0, y_targets, y),
    )
    yield Formulation("cat+index_select", lambda: torch.cat((x, y)).index_select(0, sources))


@operation("sequence_concat_grad")
def _concat_grad(c: Case) -> Formulations:
    dy, targets = c["dy"], (c["x_targets"], c["y_targets"])
    sizes = [len(each) for each in targets]
    for name, pick in pickers(torch.cat(targets), dy.shape[1]):
        yield Formulation(
            f"{name}+split", partial(lambda pick: pick(dy).split_with_sizes(sizes), pick)
        )


@operation("merge_batches")
def _merge(c: Case) -> Formulations:
    pair = c["x"], c["y"]
    yield Formulation("cat", lambda: torch.cat(pair))


@operation("merge_batches_grad")
def _merge_grad(c: Case) -> Formulations:
    dy, sizes = c["dy"], [c.integers(name)[0] for name in "xy"]
    yield Formulation("split", lambda: dy.split_with_sizes(sizes))


@operation("sequence_reshape")
def _reshape(c: Case) -> Formulations:
    """The new offsets are all that there is to compute, so they are not free."""
    x, offsets, shape = c["x"], c.offsets, c.integers("dy")
    joined = shape[1] // x.shape[1]
    yield Formulation("view+div", lambda: (x.view(shape), offsets.floor_divide(joined)))


@operation("sequence_reshape_grad")
def _reshape_grad(c: Case) -> Formulations:
    dy, shape = c["dy"], c.integers("x")
    yield Formulation("view", lambda: dy.view(shape))


def _neighbours(c: Case, *, mirrored: bool) -> tuple[Tensor, Tensor]:
    """Bags of the products of each row's window with their taps, or with the opposite ones."""
    bags = Bags.of(c)
    tap = segments_of(bags.bounds).remainder(WINDOW_LENGTH).int()
    ids = bags.sources * WINDOW_LENGTH + (WINDOW_LENGTH - 1 - tap if mirrored else tap)
    return ids, bags.bounds[::WINDOW_LENGTH].contiguous()


@operation("sequence_conv")
def _conv(c: Case) -> Formulations:
    x, weights = c["x"], c["weights"]
    (rows, width), outputs = x.shape, weights.shape[1]
    for name, lay_out in Bags.of(c).movers(rows, width):
        yield Formulation(f"{name}+mm", partial(lambda f: f(x).view(rows, -1).mm(weights), lay_out))
    side_by_side = weights.view(WINDOW_LENGTH, width, -1).transpose(0, 1).flatten(1)
    bags = _neighbours(c, mirrored=False)
    yield Formulation(
        "mm+embedding_bag", lambda: embedding_bag(x.mm(side_by_side).view(-1, outputs), *bags)
    )


@operation("sequence_conv_grad")
def _conv_grad(c: Case) -> Formulations:
    """These rely on the window being centred. The first gets the forward windows for free."""
    x, weights, dy, windows = c["x"], c["weights"], c["dy"], Bags.of(c)
    (rows, width), bags, transposed = x.shape, _neighbours(c, mirrored=True), weights.t()
    saved = embedding_bag(x, windows.sources, windows.bounds).view(rows, -1).t()
    yield Formulation(
        "mm+embedding_bag",
        lambda: (embedding_bag(dy.mm(transposed).view(-1, width), *bags), saved.mm(dy)),
    )
    mirrored = weights.view(WINDOW_LENGTH, width, -1).flip(0).transpose(1, 2).flatten(0, 1)
    for name, lay_out in windows.movers(*dy.shape):
        yield Formulation(
            f"{name}+mm",
            partial(lambda f: (f(dy).view(rows, -1).mm(mirrored), saved.mm(dy)), lay_out),
        )
