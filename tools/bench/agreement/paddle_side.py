"""Runs Paddle's operators in a static graph, the only way to reach them all and their gradients."""

import multiprocessing
import os
import resource
import sys
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any, TypeAlias

import numpy as np
import paddle  # type: ignore[import-not-found]

from .tensor import Tensor

Variable: TypeAlias = Any
Kind = paddle.base.core.VarDesc.VarType


class RefusedError(Exception):
    pass


class Graph:
    """Its variables all outlive the run, so that sparse and ragged ones need no feed or fetch."""

    def __init__(self) -> None:
        self._block = paddle.static.default_main_program().global_block()
        self._scope = paddle.static.global_scope()
        self._inputs: dict[Tensor, Variable] = {}

    def input(self, tensor: Tensor) -> Variable:
        if tensor not in self._inputs:
            self._inputs[tensor] = self._new_input(tensor)
        return self._inputs[tensor]

    def op(
        self, name: str, *outputs: str, kind: str = "LOD_TENSOR", **arguments: object
    ) -> Variable:
        """Returns the first output. Inputs are capitalised, and the rest are attributes."""
        inputs = {k: self._variables(v) for k, v in arguments.items() if k[0].isupper()}
        attributes = {k: v for k, v in arguments.items() if k not in inputs}
        dtype = None if kind == "LOD_RANK_TABLE" else next(iter(inputs.values()))[0].dtype
        results = {
            output: self._block.create_var(dtype=dtype, type=getattr(Kind, kind))
            for output in outputs or ["Out"]
        }
        self._block.append_op(type=name, inputs=inputs, outputs=results, attrs=attributes)
        return next(iter(results.values()))

    def update(self, name: str, changed: dict[str, Tensor], **arguments: object) -> list[Variable]:
        """An optimiser's step, in place."""
        inputs = {k: self._variables(v) for k, v in (changed | arguments).items() if k[0].isupper()}
        outputs = {f"{k}Out": inputs[k] for k in changed}
        attributes = {k: v for k, v in arguments.items() if k not in inputs}
        self._block.append_op(type=name, inputs=inputs, outputs=outputs, attrs=attributes)
        return [self.input(tensor) for tensor in changed.values()]

    def split(self, tensor: Tensor, sizes: list[int]) -> Variable:
        """A list of tensors, with so many of its rows each."""
        pieces = paddle.tensor.create_array(tensor.values.dtype.name)
        for index, piece in enumerate(paddle.split(self.input(tensor), sizes)):
            paddle.tensor.array_write(piece, self.input(Tensor(np.array([index]))), pieces)
        return pieces

    def gradients(self, y: Variable, dy: Tensor, inputs: list[Tensor]) -> list[Variable]:
        y.desc.set_shape(dy.values.shape)
        variables = [self.input(tensor) for tensor in inputs]
        return list(paddle.static.gradients([y], variables, [self.input(dy)]))

    def run(self, results: list[Variable]) -> list[Tensor]:
        for variable in results:
            variable.persistable = True
        paddle.static.Executor(paddle.CPUPlace()).run()
        return [self._read(variable) for variable in results]

    def _variables(self, argument: object) -> list[Variable]:
        items = argument if isinstance(argument, list) else [argument]
        return [self.input(item) if isinstance(item, Tensor) else item for item in items]

    def _new_input(self, tensor: Tensor) -> Variable:
        is_sparse = tensor.rows is not None
        shape = tensor.values.shape
        variable = self._block.create_var(
            type=Kind.SELECTED_ROWS if is_sparse else Kind.LOD_TENSOR,
            shape=(tensor.height, *shape[1:]) if is_sparse else shape,
            dtype=tensor.values.dtype,
            lod_level=None if is_sparse else len(tensor.lod),
            persistable=True,
            stop_gradient=tensor.values.dtype.kind != "f",
        )
        held = self._scope.var(variable.name)
        if is_sparse:
            held = held.get_selected_rows()
            held.set_rows(tensor.rows)
            held.set_height(tensor.height)
        held.get_tensor().set(tensor.values, paddle.CPUPlace())
        held.get_tensor().set_lod(tensor.lod)
        return variable

    def _read(self, variable: Variable) -> Tensor:
        held = self._scope.find_var(variable.name)
        if variable.type != Kind.SELECTED_ROWS:
            return Tensor(np.array(held.get_tensor()), held.get_tensor().lod())
        held = held.get_selected_rows()
        return Tensor(np.array(held.get_tensor()), rows=held.rows(), height=held.height())


def run(build: Callable[[Graph], list[Variable]]) -> list[Tensor]:
    """In a process of its own: some inputs crash Paddle, which counts as a refusal."""
    receiver, sender = multiprocessing.Pipe(duplex=False)
    process = multiprocessing.get_context("fork").Process(target=_answer, args=(build, sender))
    with receiver:
        with sender:
            process.start()
        try:
            reply: list[Tensor] | str = receiver.recv()
        except EOFError:
            reply = "it crashed"
    process.join()
    if isinstance(reply, str):
        raise RefusedError(reply)
    return reply


def _answer(build: Callable[[Graph], list[Variable]], sender: Connection) -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    paddle.disable_signal_handler()
    paddle.enable_static()
    try:
        graph = Graph()
        sender.send(graph.run(build(graph)))
    except Exception as error:  # Paddle throws every kind.
        sender.send(str(error))
