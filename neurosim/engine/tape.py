"""A program of operations, with loops and conditions.

An operation is a plain function of arrays and numbers. It returns nothing, or answers a question
with True or False.
"""

import re
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeAlias

import attrs
import numpy as np

from neurosim.engine.agents import Agents
from neurosim.engine.arena import Cell
from neurosim.engine.compiling import RAISED, compiled
from neurosim.engine.operands import Function, as_python, may_raise, pack
from neurosim.engine.precision import is_users
from neurosim.engine.runner import HEADER, runner
from neurosim.errors import NeurosimError, SlowCodeWarning

Operation: TypeAlias = Callable[..., Any]
SLICE = 0.01  # seconds between returns to Python


def always() -> bool:
    return True


@attrs.define(eq=False)
class Row:
    operation: Operation
    operands: tuple[Any, ...]
    then: Callable[[], object] | None = None  # called, as Python, when the answer is yes
    place: int = 0
    after: tuple[int, int] = (0, 0)  # where to go on no, and on yes
    complaint: Exception | None = None  # why it runs as Python
    noticed: bool = False


@attrs.define(eq=False)
class Block:
    """Rows that run in turn: once, or if or while the `test` answers yes."""

    items: "list[Row | Block]" = attrs.Factory(list)
    test: Row | None = None
    repeats: bool = False
    otherwise: "Block | None" = None
    opened: int = 0  # the tape's length when this block began


class Tape:
    """Record with `emit`, `when` and `loop`; then `assemble`, and `advance` until `finished`."""

    def __init__(self, live: Cell) -> None:
        self.live = live  # how many rows of each batch signal are in use
        self.length = 0
        self.open = [Block()]
        self.position = np.zeros(1, np.int64)
        self.finished = False
        self._laps = 16

    def emit(
        self, operation: Operation, *operands: Any, then: Callable[[], object] | None = None
    ) -> Row:
        """Add an operation. If it answers yes, `then` is called and `advance` returns."""
        row = Row(operation, operands, then)
        self.open[-1].items.append(row)
        self.length += 1
        return row

    def reserve(self) -> Block:
        """A gap, to be filled through `into` once it is known what belongs there."""
        block = Block(opened=self.length)
        self.open[-1].items.append(block)
        return block

    @contextmanager
    def into(self, block: Block) -> Iterator[Block]:
        self.open.append(block)
        try:
            yield block
        finally:
            self.open.pop()

    def when(self, test: Operation, *operands: Any) -> Any:
        block = self.reserve()
        block.test, block.otherwise = Row(test, operands), Block()
        return self.into(block)

    def loop(self, test: Operation, *operands: Any) -> Any:
        block = self.reserve()
        block.test, block.repeats = Row(test, operands), True
        return self.into(block)

    @property
    def loops(self) -> list[Block]:
        """The loops around the point of recording, outermost first."""
        return [block for block in self.open if block.repeats]

    def assemble(self) -> None:
        self.emit(always, then=lambda: setattr(self, "finished", True))
        words: list[int] = []
        self.rows = {}
        for row in _rows(self.open[0]):
            row.place = len(words)
            self.rows[row.place] = row
            words += [0] * HEADER
            exact = any(map(may_raise, row.operands))
            kinds = tuple(pack(operand, words, exact) for operand in row.operands)
            code = compiled(row.operation, kinds)
            if isinstance(code, Exception):
                if not any(isinstance(each, Agents | Function) for each in row.operands):
                    raise code
                row.complaint, code = code, compiled(always, ())
            words[row.place] = code.entry
        _link(self.open[0], 0)
        for row in self.rows.values():
            no, yes = row.after
            words[row.place + 1 : row.place + HEADER] = no, -1 if row.then or row.complaint else yes
        self.words = np.array(words, np.int64)
        self._addresses = [each.ctypes.data for each in (self.words, self.position, self.live)]

    def advance(self) -> None:
        """Run for about 10 ms, or until some row's `then` has been called."""
        run, deadline = runner(), time.perf_counter() + SLICE
        while (started := time.perf_counter()) < deadline:
            answer = run(*self._addresses, self._laps)
            if answer < 0:
                taken = time.perf_counter() - started
                self._laps = max(1, int(self._laps * min(8.0, SLICE / max(taken, 1e-6))))
                continue
            row = self.rows[self.position[0]]
            if answer == RAISED:
                self._interpret(row)  # for the real exception, with the user's line
                raise NeurosimError(f"The compiled code of {_owner(row)} raised an exception.")
            if row.complaint:
                answer = bool(self._interpret(row))
                self._notice(row)
            self.position[0] = row.after[answer]
            if answer and row.then:
                row.then()
                return

    def _interpret(self, row: Row) -> Any:
        with np.errstate(all="ignore"):
            return row.operation(*(as_python(each, self.live[0]) for each in row.operands))

    def _notice(self, row: Row) -> None:
        """Said once the code has run, so that a plain mistake in it gives only its own error."""
        if row.noticed:
            return
        for other in self.rows.values():
            other.noticed |= bool(other.complaint) and _owner(other) == _owner(row)
        places = re.findall(r'File "(.+?)", line (\d+)', str(row.complaint))
        places = [each for each in places if is_users(each[0]) and "numba" not in each[0]]
        file, line = places[0] if places else _first_line(row)
        message = (
            f"{_owner(row)} runs as Python, which is much slower: "
            f"Numba cannot compile line {line} of {file}."
        )
        warnings.warn_explicit(message, SlowCodeWarning, file, int(line), registry=_noticed)


_noticed: dict[Any, Any] = {}  # the warnings module's record of what it has shown


def _users_code(row: Row) -> list[Any]:
    functions = [each.function for each in row.operands if isinstance(each, Function)]
    for each in row.operands:
        if isinstance(each, Agents):
            functions += each.methods
    return functions or [row.operation]


def _owner(row: Row) -> str:
    function = _users_code(row)[0]
    return getattr(function, "__qualname__", repr(function))


def _first_line(row: Row) -> tuple[str, int]:
    code = getattr(_users_code(row)[0], "__code__", row.operation.__code__)
    return code.co_filename, code.co_firstlineno


def _rows(block: Block) -> Iterator[Row]:
    if block.test:
        yield block.test
    for item in block.items:
        if isinstance(item, Row):
            yield item
        else:
            yield from _rows(item)
    if block.otherwise:
        yield from _rows(block.otherwise)


def _link(block: Block, after: int) -> int:
    """Tell each row what follows it, and return the place at which the block starts."""
    following = block.test.place if block.test and block.repeats else after
    for item in reversed(block.items):
        if isinstance(item, Row):
            item.after, following = (following, following), item.place
        else:
            following = _link(item, following)
    if not block.test:
        return following
    block.test.after = (_link(block.otherwise, after) if block.otherwise else after, following)
    return block.test.place
