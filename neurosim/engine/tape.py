"""A program of operations, with loops and conditions.

An operation is a plain function of arrays and numbers. It returns nothing, or answers a question
with True or False.
"""

import functools
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeAlias

import attrs
import numpy as np
from numba.core.config import NUMBA_NUM_THREADS

from neurosim.engine.agents import Agents
from neurosim.engine.arena import Cell, Signal
from neurosim.engine.compiling import RAISED, compiled
from neurosim.engine.notices import Notices, owner
from neurosim.engine.operands import Function, as_python, may_raise, pack
from neurosim.engine.runner import HEADER, runner
from neurosim.errors import NeurosimError

Operation: TypeAlias = Callable[..., Any]
SLICE = 0.01  # seconds between returns to Python
LEAST_SHARE = 8_000_000  # multiplications, about 0.2 ms, that are worth waking a thread for


def always() -> bool:
    return True


@attrs.define
class Pace:
    laps: int = 16  # turns of loops that take about one slice


@functools.lru_cache(maxsize=1024)
def pace_for(work: int) -> Pace:
    """Shared by tapes of the same work. Each trial run to find it would wait for the GIL."""
    return Pace()


@attrs.define(eq=False)
class Row:
    operation: Operation
    operands: tuple[Any, ...]
    then: Callable[[], object] | None = None  # called, as Python, when the answer is yes
    place: int = 0
    after: tuple[int, int] = (0, 0)  # where to go on no, and on yes
    complaint: Exception | None = None  # why it runs as Python
    parts: "list[Tape]" = attrs.Factory(list)  # run on as many threads, in its place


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
        self._notices = Notices()
        self._threads: ThreadPoolExecutor | None = None

    def emit(
        self, operation: Operation, *operands: Any, then: Callable[[], object] | None = None
    ) -> Row:
        """Add an operation. If it answers yes, `then` is called and `advance` returns."""
        row = Row(operation, operands, then)
        self.open[-1].items.append(row)
        self.length += 1
        return row

    def share(self, work: int, operation: Operation, *operands: Any) -> None:
        """Add operation(*operands, part, parts), with a part for each core if `work` is enough.

        Off the main thread there is one part, for other participants are using the other cores.
        """
        cores = NUMBA_NUM_THREADS if threading.current_thread() is threading.main_thread() else 1
        count = max(1, min(cores, work // LEAST_SHARE))
        if count == 1:
            self.emit(operation, *operands, 0, 1)
            return
        row = self.emit(always)
        row.parts = [Tape(self.live) for _ in range(count)]
        for index, part in enumerate(row.parts):
            part.emit(operation, *operands, index, count)
            part.assemble()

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
            words[row.place + 1 : row.place + HEADER] = (
                no,
                -1 if row.then or row.complaint or row.parts else yes,
            )
        self.words = np.array(words, np.int64)
        operands = (each for row in self.rows.values() for each in row.operands)
        shapes = [each.values.shape for each in operands if isinstance(each, Signal)]
        self._pace = pace_for(hash((*shapes, *(words[place] for place in self.rows))))
        self._addresses = [each.ctypes.data for each in (self.words, self.position, self.live)]

    def advance(self) -> None:
        """Run for about 10 ms, or until some row's `then` has been called."""
        run, deadline = runner(), time.perf_counter() + SLICE
        while (started := time.perf_counter()) < deadline:
            laps = self._pace.laps
            answer = run(*self._addresses, laps)
            if answer < 0:
                taken = time.perf_counter() - started
                self._pace.laps = max(1, int(laps * min(8.0, SLICE / max(taken, 1e-6))))
                continue
            row = self.rows[self.position[0]]
            if answer == RAISED:
                self._interpret(row)  # for the real exception, with the user's line
                name = owner(row.operation, row.operands)
                raise NeurosimError(f"The compiled code of {name} raised an exception.")
            if row.complaint:
                answer = bool(self._interpret(row))
                self._notices.give(row.operation, row.operands, row.complaint)
            if row.parts:
                self._run_parts(row.parts)
            self.position[0] = row.after[answer]
            if answer and row.then:
                row.then()
                return

    def _run_parts(self, parts: "list[Tape]") -> None:
        def run_whole(part: Tape) -> None:
            part.position[0], part.finished = 0, False
            while not part.finished:
                part.advance()

        self._threads = self._threads or ThreadPoolExecutor(NUMBA_NUM_THREADS - 1)
        others = [self._threads.submit(run_whole, part) for part in parts[1:]]
        try:
            run_whole(parts[0])
        finally:
            for other in others:
                other.result()

    def _interpret(self, row: Row) -> Any:
        with np.errstate(all="ignore"):
            return row.operation(*(as_python(each, self.live[0]) for each in row.operands))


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
