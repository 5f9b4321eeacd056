"""Look-ups in a table, and the operators on sparse rows."""

from dataclasses import replace

import numpy as np

from .draw import Draw
from .paddle_side import Graph, Variable
from .sequence_trials import POOLS, pool
from .tensor import Tensor
from .trial import Gradient, Trial, checks


class _LookUp:
    def __init__(self, d: Draw) -> None:
        height = d.integer(1, 50)
        self.table, column = d.dense(height, d.width), d.ids(height)
        self.ids = replace(column, values=column.values.ravel())
        self.padding_id = d.choice(None, d.integer(0, height - 1))
        self.arguments = {"table": self.table, "ids": self.ids, "padding_id": self.padding_id}

    def rows(self, g: Graph) -> Variable:
        padding = -1 if self.padding_id is None else self.padding_id
        return g.op(
            "lookup_table_v2", W=self.table, Ids=self.ids, padding_idx=padding, is_sparse=True
        )

    def gradient(self, inputs: list[Tensor], **arguments: object) -> Gradient:
        return Gradient(inputs, lambda _: arguments, self._without_padding)

    def _without_padding(self, result: Tensor) -> Tensor:
        """Paddle's sparse gradient has rows for the padding id too."""
        if result.rows is None:
            return result
        kept = [i for i, row in enumerate(result.rows) if row != self.padding_id]
        return replace(result, values=result.values[kept], rows=[result.rows[i] for i in kept])


@checks("embedding")
def _embedding(d: Draw) -> Trial:
    look_up = _LookUp(d)
    table = look_up.table
    grad = look_up.gradient(
        [table], ids=look_up.ids, height=len(table.values), padding_id=look_up.padding_id
    )
    # Called by name, it takes and gives dense tensors.
    return Trial(look_up.arguments, look_up.rows, grad, lambda y: Tensor(y.values))


@checks("pooled_embedding")
def _pooled_embedding(d: Draw) -> Trial:
    look_up, mode, pad_value = _LookUp(d), d.choice(*POOLS), d.number()
    return Trial(
        {**look_up.arguments, "mode": mode, "pad_value": pad_value},
        lambda g: pool(g, look_up.rows(g), mode, pad_value),
        look_up.gradient([look_up.table], **look_up.arguments, mode=mode),
    )


@checks("weighted_pooled_embedding")
def _weighted_pooled_embedding(d: Draw) -> Trial:
    look_up = _LookUp(d)
    weights = d.dense(len(look_up.ids.values))
    arguments = {**look_up.arguments, "weights": weights}
    return Trial(
        arguments,
        lambda g: pool(g, g.op("elementwise_mul", X=look_up.rows(g), Y=weights, axis=0), "sum"),
        look_up.gradient([look_up.table, weights], **arguments),
    )


@checks("merge_rows")
def _merge_rows(d: Draw) -> Trial:
    height = d.integer(1, 50)
    tensors = [d.sparse(height) for _ in range(d.integer(1, 3))]
    operator = "sum" if len(tensors) > 1 else "merge_selected_rows"
    return Trial(
        {"tensors": tensors},
        lambda g: g.op(operator, kind="SELECTED_ROWS", X=tensors),
        translate=Tensor.ascending,
    )


@checks("scale_rows")
def _scale_rows(d: Draw) -> Trial:
    x, scale = d.sparse(d.integer(1, 50)), d.number()
    return Trial(
        {"x": x, "scale": scale}, lambda g: g.op("scale", kind="SELECTED_ROWS", X=x, scale=scale)
    )


def _table_and_rows(d: Draw) -> tuple[Tensor, Tensor]:
    height = d.integer(1, 50)
    return d.dense(height, d.width), d.sparse(height)


@checks("to_dense")
def _to_dense(d: Draw) -> Trial:
    table, x = _table_and_rows(d)
    return Trial({"x": x}, lambda g: g.op("sum", X=[Tensor(np.zeros_like(table.values)), x]))


@checks("add_to_dense")
def _add_to_dense(d: Draw) -> Trial:
    table, x = _table_and_rows(d)
    return Trial({"dense": table, "x": x}, lambda g: g.op("sum", X=[table, x]))


@checks("sparse_sgd")
def _sgd(d: Draw) -> Trial:
    (table, rows), rate = _table_and_rows(d), d.integer(1, 8) / 8
    return Trial(
        {"weights": table, "gradient": rows, "learning_rate": rate},
        lambda g: g.update(
            "sgd", {"Param": table}, Grad=rows, LearningRate=Tensor(np.array([rate], d.dtype))
        ),
    )


@checks("sparse_adagrad")
def _adagrad(d: Draw) -> Trial:
    (table, rows), rate, epsilon = _table_and_rows(d), d.integer(1, 8) / 8, 2.0 ** -d.integer(4, 20)
    moments = Tensor(d.like(table).values + 1)
    return Trial(
        {
            "weights": table,
            "moments": moments,
            "gradient": rows,
            "learning_rate": rate,
            "epsilon": epsilon,
        },
        lambda g: g.update(
            "adagrad",
            {"Param": table, "Moment": moments},
            Grad=rows,
            LearningRate=Tensor(np.array([rate], d.dtype)),
            epsilon=epsilon,
        ),
    )
