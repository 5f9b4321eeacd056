"""One input of one operator, as Loden and Paddle each take it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from .draw import Draw
from .paddle_side import Graph, Variable
from .tensor import Tensor

Arguments: TypeAlias = Mapping[str, object]
# Puts a result of Paddle's in Loden's form, where the two are meant to differ.
Translation: TypeAlias = Callable[[Tensor], Tensor]


def _unchanged(result: Tensor) -> Tensor:
    return result


@dataclass(frozen=True)
class Gradient:
    """Loden's operator NAME_grad, against what Paddle's autograd gives for `inputs`."""

    inputs: Sequence[Tensor]
    arguments: Callable[[Tensor], Arguments]  # Besides `dy`, given the forward result.
    translate: Translation = _unchanged


def gradient(*tensors: Tensor, **arguments: object) -> Gradient:
    return Gradient(tensors, lambda _: arguments)


@dataclass(frozen=True)
class Trial:
    arguments: Arguments
    paddle: Callable[[Graph], Variable | list[Variable]]
    gradient: Gradient | None = None
    translate: Translation = _unchanged


Maker: TypeAlias = Callable[[Draw], Trial]
TRIALS: dict[str, Maker] = {}


def checks(operator: str) -> Callable[[Maker], None]:
    return lambda make: TRIALS.update({operator: make})
