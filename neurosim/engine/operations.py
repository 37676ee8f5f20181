"""Small operations of general use."""

from neurosim.engine.arena import Array, Cell
from neurosim.engine.views import lanes


def copy(to: Array, source: Array) -> None:
    for r in range(len(to)):
        for j in lanes(to):
            to[r, j] = source[r, j]


def fill(to: Array, value: float) -> None:
    for r in range(len(to)):
        for j in lanes(to):
            to[r, j] = value


def add_scaled(to: Array, start: Array, values: Array, scale: float) -> None:
    for r in range(len(to)):
        for j in lanes(to):
            to[r, j] = start[r, j] + scale * values[r, j]


def add_product(to: Array, start: Array, values: Array, factors: Array) -> None:
    for r in range(len(to)):
        for j in lanes(to):
            to[r, j] = start[r, j] + values[r, j] * factors[r, j]


def assign(cell: Cell, source: Cell, offset: int) -> None:
    cell[0] = source[0] + offset


def equals(cell: Cell, value: int) -> bool:
    return cell[0] == value


def outdated(seen: Cell, counter: Cell, other: Cell) -> bool:
    """Whether either counter has gone up since this was last asked."""
    before, seen[0] = seen[0], counter[0] + other[0]
    return before != seen[0]


def add_to(cell: Cell, amount: Cell) -> None:
    cell[0] += amount[0]
