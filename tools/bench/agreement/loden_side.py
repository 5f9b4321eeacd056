"""Calls Loden's operators, through call.cc."""

import json
import subprocess
from collections.abc import Mapping
from typing import Any

import numpy as np
from driver import install

from .tensor import DisagreementError, Tensor

TARGET = "//tools/bench/agreement:call"


def _to_json(tensor: Tensor) -> dict[str, object]:
    values = tensor.values
    elements = values.astype(float).ravel().tolist()
    return vars(tensor) | {"dtype": values.dtype.name, "shape": values.shape, "values": elements}


def _from_json(tensor: dict[str, Any]) -> Tensor:
    values = np.array(tensor.pop("values"), float).astype(tensor.pop("dtype"))
    shape = tensor.pop("shape")
    return Tensor(values.reshape(shape), **tensor)


class Loden:
    def __init__(self, place: str) -> None:
        install.build([TARGET])
        self._process = subprocess.Popen(
            [install.binary(TARGET), place], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )

    def close(self) -> None:
        self._process.communicate()

    def call(self, operator: str, arguments: Mapping[str, object]) -> list[Tensor]:
        assert self._process.stdin and self._process.stdout
        request = json.dumps({"operator": operator, "arguments": arguments}, default=_to_json)
        self._process.stdin.write(f"{request}\n".encode())
        self._process.stdin.flush()
        if not (line := self._process.stdout.readline()):
            raise OSError(f"Loden ended with status {self._process.wait()} on {operator}")
        reply = json.loads(line)
        if "error" in reply:
            raise DisagreementError(f"Loden refuses it: {reply['error']}")
        return [_from_json(tensor) for tensor in reply["results"]]
