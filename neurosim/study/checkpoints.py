"""Checkpoints within one participant's training.

An interrupted participant's `run` starts again from its first line, and each `train` that it had
reached jumps to where it had got to. So the code between the calls, and the History that each one
returns, are just as they would have been.
"""

import itertools
import time
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from neurosim.data.files import replacing
from neurosim.engine.agents import Agents
from neurosim.engine.arena import Array, Signal
from neurosim.engine.compiling import salt
from neurosim.engine.freezing import digest
from neurosim.engine.operands import Function
from neurosim.simulator.run import Run
from neurosim.simulator.training import Training
from neurosim.study.fingerprint import fingerprint

EVERY = 5.0  # seconds between checkpoints, or more if one takes over a twentieth of that to write
WORTH_KEEPING = 0.2  # seconds; a shorter training is simply done again
MOST_KEPT = 2**30  # bytes of one participant's finished trainings


class Checkpoints:
    """A watcher that keeps a file in this folder for each long training."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.numbers, self.kept = folder, itertools.count(), 0

    @contextmanager
    def __call__(self, run: Run) -> Iterator[Callable[[], None]]:
        if not isinstance(run, Training) or any(each.to for each in run.monitors.values()):
            yield lambda: None
            return
        state = State(run, self.folder / f"{next(self.numbers)}.npz")
        state.restore()
        started = time.monotonic()
        due = started + EVERY

        def save_if_due() -> None:
            nonlocal due
            if (now := time.monotonic()) >= due and not run.finished:
                state.save()
                due = now + max(EVERY, 20 * (time.monotonic() - now))

        was_finished = run.finished
        yield save_if_due
        is_long = time.monotonic() - started >= WORTH_KEEPING or state.path.exists()
        if self.kept > MOST_KEPT:
            state.path.unlink(missing_ok=True)
        elif is_long and not was_finished:
            state.save()
        self.kept += state.path.stat().st_size if state.path.exists() else 0


class State:
    """Every array that a training can reach. A checkpoint holds those that have changed."""

    def __init__(self, run: Training, path: Path) -> None:
        self.run, self.path, self.tape = run, path, run.circuit.tape
        rows = self.tape.rows.values()
        reached = (
            *run.sim.arena.arrays.values(),
            *run.scores.values(),
            *_arrays([row.operands for row in rows]),
            self.tape.position,
        )
        self.arrays = list({id(each): each for each in reached}.values())
        self.at_start = [_checksum(each) for each in self.arrays]
        self.start = digest(salt(), self.at_start, [row.operation.__name__ for row in rows])
        self.outside = self._outside()

    def _outside(self) -> str:
        """A digest of all that the user's callbacks could change, such as a list they add to."""
        run = self.run
        tests = [each.test for each in run.tests.values()]
        interpreted = [
            each.function if isinstance(each, Function) else type(each.part)
            for row in self.tape.rows.values()
            for each in (row.operands if row.complaint else ())
            if isinstance(each, Function | Agents)
        ]
        callbacks = [each for each in (*tests, *interpreted) if callable(each)]
        return fingerprint([callbacks, run.sim.settings, set(run.sim.arena.arrays)], skip=[run.sim])

    def save(self) -> None:
        if self.run.probes or self._outside() != self.outside:
            return  # jumping ahead would skip something that the user's code did on the way
        changed: dict[str, Any] = {
            str(index): each
            for index, each in enumerate(self.arrays)
            if _checksum(each) != self.at_start[index]
        }
        with replacing(self.path) as draft:
            draft.parent.mkdir(parents=True, exist_ok=True)
            np.savez(draft, start=self.start, finished=self.run.finished, **changed)

    def restore(self) -> None:
        """Jump to the checkpoint, if there is a sound one that began from exactly this state."""
        saved = {}
        with (
            suppress(FileNotFoundError, EOFError, ValueError, zipfile.BadZipFile),
            np.load(self.path, allow_pickle=False) as file,
        ):
            saved = dict(file)
        if saved.pop("start", None) == self.start:
            self.run.begin()
            self.tape.finished = bool(saved.pop("finished"))
            for index, values in saved.items():
                self.arrays[int(index)][...] = values


def _arrays(operand: Any) -> Iterator[Array]:
    if isinstance(operand, np.ndarray):
        yield operand
    elif isinstance(operand, Signal):
        yield operand.values
    elif isinstance(operand, Agents):
        yield from _arrays(list(operand.fields.values()))
    elif isinstance(operand, list | tuple):
        for each in operand:
            yield from _arrays(each)


def _checksum(values: Array) -> tuple[Any, ...]:
    return values.shape, zlib.crc32(np.ascontiguousarray(values).data)
