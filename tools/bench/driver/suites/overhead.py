"""The fixed cost of a call: making tensors and views, and operators on almost no data."""

from collections.abc import Callable, Iterator
from functools import partial

from .. import draw
from ..case import Case, Expected, Problem, Rng
from ..contestants import LIBTORCH, LODEN

Shape = tuple[int, int]

SIDES = {"small": (2, 16), "medium": (64, 256), "large": (1024, 4096)}


def cases(rng: Rng, everything: bool) -> Iterator[Case]:
    """Five cases a group. They are so few that a sample is all of them."""
    for group, sides in SIDES.items():
        shape = partial(_draw_shape, rng, sides)
        yield _case(group, "create", _create, shape(power_of_two=False))
        if group == "small":
            yield _case(group, "sum", _sum, (4, 4))
            for operation in ("add", "call_by_handle", "call_by_name"):
                yield _case(group, operation, partial(_add, operation), (4, 4))
        else:
            yield _case(group, "create", _create, shape(power_of_two=True))
            yield _case(group, "slice", _slice, shape(power_of_two=False))
            yield _case(group, "reshape", _reshape, shape(power_of_two=group == "medium"))
            yield _case(group, "transpose", _transpose, shape(power_of_two=False))


def _draw_shape(rng: Rng, sides: tuple[int, int], *, power_of_two: bool) -> Shape:
    rows, columns = (draw.size(rng, *sides, power_of_two=power_of_two) for _ in range(2))
    return rows, columns


def _case(group: str, name: str, problem: Callable[[Shape, Rng], Problem], shape: Shape) -> Case:
    return Case(f"{name}/{shape[0]}x{shape[1]}", group, partial(problem, shape), (LODEN, *LIBTORCH))


def _create(shape: Shape, rng: Rng) -> Problem:
    return Problem("create", {"shape": shape}, Expected(shape))


def _slice(shape: Shape, rng: Rng) -> Problem:
    x = draw.floats(rng, *shape)
    begin, end = sorted(map(int, rng.choice(len(x), 2, replace=False)))
    return Problem("slice", {"x": x, "begin": begin, "end": end}, Expected.of(x[begin:end]))


def _reshape(shape: Shape, rng: Rng) -> Problem:
    x = draw.floats(rng, *shape)
    target = (shape[1], 1, shape[0])
    return Problem("reshape", {"x": x, "shape": target}, Expected.of(x.reshape(target)))


def _transpose(shape: Shape, rng: Rng) -> Problem:
    x = draw.floats(rng, *shape)
    return Problem("transpose", {"x": x}, Expected.of(x.T))


def _add(operation: str, shape: Shape, rng: Rng) -> Problem:
    x, y = draw.floats(rng, *shape), draw.floats(rng, *shape)
    return Problem(operation, {"x": x, "y": y}, Expected.of(x + y))


def _sum(shape: Shape, rng: Rng) -> Problem:
    x = draw.floats(rng, *shape)
    return Problem("sum", {"x": x}, Expected.of(x.sum(dtype=float), tolerance=1e-5))
