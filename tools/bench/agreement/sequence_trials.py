"""The sequence operators. Where Paddle has none of that name, it composes one.

Given two levels, some of Paddle's take the top one's offsets for rows. Those get only one.
"""

from dataclasses import replace

import numpy as np

from .draw import Draw, offsets
from .paddle_side import Graph, Variable
from .tensor import Tensor
from .trial import Gradient, Trial, checks, gradient

POOLS = {"sum": "SUM", "mean": "AVERAGE", "sqrt": "SQRT", "max": "MAX"}
POOLS |= {"first": "FIRST", "last": "LAST"}


def pool(g: Graph, x: Tensor | Variable, mode: str, pad_value: float = 0.0) -> Variable:
    return g.op("sequence_pool", "Out", "MaxIndex", X=x, pooltype=POOLS[mode], pad_value=pad_value)


def _column(numbers: list[int]) -> Tensor:
    return Tensor(np.array(numbers).reshape(-1, 1))


@checks("sequence_pool")
def _pool(d: Draw) -> Trial:
    x, mode, pad_value = d.ragged(), d.choice(*POOLS), d.number()
    if d.choice(True, False):
        x = replace(x, values=x.values.round())  # Ties, of which the first maximum wins.
    return Trial(
        {"x": x, "mode": mode, "pad_value": pad_value},
        lambda g: pool(g, x, mode, pad_value),
        gradient(x, x=x, mode=mode),
    )


@checks("sequence_softmax")
def _softmax(d: Draw) -> Trial:
    x = d.ragged(width=1)
    return Trial(
        {"x": x}, lambda g: g.op("sequence_softmax", X=x), Gradient([x], lambda y: {"y": y})
    )


@checks("sequence_arithmetic")
def _arithmetic(d: Draw) -> Trial:
    x, operation = d.ragged(), d.choice("add", "sub", "mul", "div")
    rows = Tensor(d.dense(len(x.lengths), d.width).values + 2)
    arguments = {"x": x, "operation": operation, "rows": rows}
    return Trial(
        arguments,
        lambda g: g.op(
            f"elementwise_{operation}", X=x, Y=g.op("sequence_expand_as", X=rows, Y=replace(x))
        ),
        gradient(x, rows, **arguments),
    )


@checks("sequence_expand")
def _expand(d: Draw) -> Trial:
    reference = d.lod()
    level = d.integer(-1, len(reference) - 1)
    count = len(reference[level]) - 1
    x = d.choice(d.ragged([offsets(d.lengths(count))]), d.dense(count, d.width))
    like = d.ragged(reference)
    return Trial(
        {"x": x, "reference": reference, "level": level},
        lambda g: g.op("sequence_expand", X=x, Y=like, ref_level=level),
        gradient(x, lod=x.lod, reference=reference, level=level),
    )


@checks("sequence_expand_as")
def _expand_as(d: Draw) -> Trial:
    like = d.ragged()
    x = d.dense(len(like.lengths), d.width)
    return Trial(
        {"x": x, "reference": like.lod},
        lambda g: g.op("sequence_expand_as", X=x, Y=like),
        gradient(x),
    )


@checks("sequence_pad")
def _pad(d: Draw) -> Trial:
    x, value = d.ragged(d.lod(may_nest=False)), d.number()
    length = d.choice(None, int(x.lengths.max()) + d.integer(1, 3))
    row = d.choice(None, d.dense(d.width))
    fill = row or Tensor(np.array([value], d.dtype))
    return Trial(
        {"x": x, "length": length} | ({"row": row} if row else {"value": value}),
        lambda g: g.op(
            "sequence_pad", "Out", "Length", X=x, PadValue=fill, padded_length=length or -1
        ),
        gradient(x, lod=x.lod),
    )


@checks("sequence_lengths")
def _lengths(d: Draw) -> Trial:
    x, fill = d.ragged(d.lod(may_nest=False)), d.dense(1)
    return Trial(
        {"lod": x.lod}, lambda g: g.op("sequence_pad", "Length", "Out", X=x, PadValue=fill)
    )


@checks("sequence_unpad")
def _unpad(d: Draw) -> Trial:
    lengths = d.lengths()
    length = max(lengths) + d.integer(0, 3)
    padded = d.dense(len(lengths), length, d.width)
    return Trial(
        {"padded": padded, "lod": [offsets(lengths)]},
        lambda g: g.op("sequence_unpad", X=padded, Length=Tensor(np.array(lengths))),
        gradient(padded, length=length),
    )


def _mask(d: Draw, lengths: Tensor, length: int | None, **arguments: object) -> Trial:
    dtype, code = d.choice(("bool", 0), ("int64", 3), ("float32", 5))
    return Trial(
        {"length": length, "dtype": dtype, **arguments},
        lambda g: g.op("sequence_mask", "Y", X=lengths, maxlen=length or -1, out_dtype=code),
    )


@checks("sequence_mask")
def _sequence_mask(d: Draw) -> Trial:
    lod = d.lod()
    return _mask(d, Tensor(np.diff(lod[-1])), d.choice(None, d.integer(1, 20)), lod=lod)


@checks("length_mask")
def _length_mask(d: Draw) -> Trial:
    numbers = np.array(d.lengths(12), d.choice("int32", "int64"))
    lengths = Tensor(numbers.reshape(d.choice((12,), (3, 4))))
    trial = _mask(d, lengths, d.integer(1, 20))
    return replace(trial, arguments={**trial.arguments, "lengths": lengths})


@checks("sequence_concat")
def _concat(d: Draw) -> Trial:
    first = d.ragged(d.lod(may_nest=False))
    inputs = [first]
    for _ in range(d.integer(1, 3)):
        inputs.append(d.ragged([offsets(d.lengths(len(first.lengths)))]))
    return Trial(
        {"inputs": inputs},
        lambda g: g.op("sequence_concat", X=inputs),
        gradient(*inputs, inputs=inputs),
    )


@checks("sequence_reverse")
def _reverse(d: Draw) -> Trial:
    x = d.ragged()
    return Trial({"x": x}, lambda g: g.op("sequence_reverse", "Y", X=x), gradient(x))


@checks("sequence_slice")
def _slice(d: Draw) -> Trial:
    x = d.ragged()
    lengths = [d.integer(min(length, 1), length) for length in x.lengths]
    starts = [d.integer(0, spare) for spare in x.lengths - lengths]
    return Trial(
        {"x": x, "offsets": starts, "lengths": lengths},
        lambda g: g.op("sequence_slice", X=x, Offset=_column(starts), Length=_column(lengths)),
        gradient(x, lod=x.lod, offsets=starts),
    )


@checks("sequence_reshape")
def _reshape(d: Draw) -> Trial:
    before, after = d.integers(1, 4, 2)
    *above, last = d.lod()
    x = d.ragged([*above, [after * offset for offset in last]], before * d.width)
    return Trial(
        {"x": x, "width": after * d.width},
        lambda g: g.op("sequence_reshape", X=x, new_dim=after * d.width),
        gradient(x, x=x),
    )


@checks("sequence_erase")
def _erase(d: Draw) -> Trial:
    x, tokens = d.ids(8), d.integers(0, 9, d.integer(1, 5))
    return Trial({"x": x, "tokens": tokens}, lambda g: g.op("sequence_erase", X=x, tokens=tokens))


@checks("sequence_enumerate")
def _enumerate(d: Draw) -> Trial:
    """Paddle takes a column for a vector. Its ids have no gradient."""
    x, length, pad_value = d.ids(100, may_nest=False), d.integer(2, 5), d.integer(-1, 1)
    return Trial(
        {"x": replace(x, values=x.values.ravel()), "length": length, "pad_value": pad_value},
        lambda g: g.op("sequence_enumerate", X=x, win_size=length, pad_value=pad_value),
    )


@checks("sequence_conv")
def _conv(d: Draw) -> Trial:
    d.dtype = "float32"  # Paddle's fails in float64.
    x, length = d.ragged(), d.integer(1, 4)
    start = d.integer(-length, 1)
    # Paddle's gradient of the filter is wrong if every window of some sequence starts past its end.
    has_gradient = not any((x.lengths > 0) & (x.lengths <= start))
    weights = d.dense(length * d.width, d.integer(1, 9))
    arguments = {"x": x, "filter": weights, "start": start, "length": length}
    return Trial(
        arguments,
        lambda g: g.op(
            "sequence_conv", X=x, Filter=weights, contextStart=start, contextLength=length
        ),
        gradient(x, weights, **arguments) if has_gradient else None,
    )


def _ranks(g: Graph, x: Tensor) -> Variable:
    return g.op("lod_rank_table", kind="LOD_RANK_TABLE", X=x, level=0)


def _step_sizes(x: Tensor) -> list[int]:
    return [int((x.lengths > step).sum()) for step in range(x.lengths.max())]


@checks("to_time_major")
def _to_time_major(d: Draw) -> Trial:
    """Paddle gives a list of steps, and reorders a row of each sequence to show the order."""
    x = d.ragged(d.lod(may_nest=False))

    def paddle(g: Graph) -> list[Variable]:
        ranks = _ranks(g, x)
        steps = g.op("lod_tensor_to_array", kind="LOD_TENSOR_ARRAY", X=x, RankTable=ranks)
        numbers = Tensor(np.arange(len(x.lengths)))
        order = g.op("reorder_lod_tensor_by_rank", X=numbers, RankTable=ranks)
        return [g.op("tensor_array_to_tensor", "Out", "OutIndex", X=steps, axis=0), order]

    def with_steps(result: Tensor) -> Tensor:
        return replace(result, lod=[offsets(_step_sizes(x))]) if result.values.ndim > 1 else result

    return Trial({"x": x}, paddle, gradient(x, lod=x.lod), with_steps)


@checks("from_time_major")
def _from_time_major(d: Draw) -> Trial:
    like = d.ragged(d.lod(may_nest=False))
    steps = d.dense(*like.values.shape)

    def paddle(g: Graph) -> Variable:
        return g.op(
            "array_to_lod_tensor", X=g.split(steps, _step_sizes(like)), RankTable=_ranks(g, like)
        )

    return Trial({"steps": steps, "lod": like.lod}, paddle, gradient(steps))
