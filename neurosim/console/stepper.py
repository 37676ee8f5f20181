"""Moving a run forward and back. Going back restores a snapshot and runs forward from it."""

import copy
import signal
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Literal, TypeAlias

import attrs
import numpy as np

from neurosim.console.probing import (
    NEVER,
    POINT,
    REVISION,
    TRIAL,
    Breakpoint,
    Probe,
    aside,
    evaluate,
)  # fmt: skip
from neurosim.console.snapshots import Snapshots
from neurosim.engine.arena import Array
from neurosim.errors import NeurosimError
from neurosim.layer import Context
from neurosim.measures import Measure
from neurosim.simulator.results import Results
from neurosim.simulator.run import Run

Outcome: TypeAlias = Literal["goal", "breakpoint", "interrupt", "end"]


@attrs.frozen
class Edit:
    """A change that is made whenever the run arrives at its point."""

    text: str
    apply: Callable[[], None]
    point: int
    where: str


class Stepper:
    """Drives a run that has not begun, and leaves it at a checkpoint after every call.

    Attributes:
        place: How far it has got, by the counters in `probing`.
        trial: The number of the trial in view, which matters when several run side by side.
        on_progress: Called every few milliseconds during a long move.
    """

    def __init__(self, run: Run) -> None:
        self.run, self.edits, self.trial = run, list[Edit](), 0
        self.on_progress: Callable[[], object] = lambda: None
        if run.purpose == "test":  # batched training must keep its batches to keep its bits
            run.one_at_a_time()
        self._make_holds()
        self.probe, self.snapshots = Probe(run), Snapshots(run)
        self.place, self.breakpoints = self.probe.place, self.probe.breakpoints
        self._interrupted = False
        run.probes.append(self.probe)
        run.writes_files = False
        self._build()
        self.place[REVISION] = run.circuit.clock.revision[0]
        run.begin()
        self._furthest = 0
        self._advance({POINT: 1})

    @property
    def point(self) -> int:
        return int(self.place[POINT])

    @property
    def moment(self) -> str:
        assert self.run.stop is not None
        return self.run.checkpoints[self.run.stop].moment

    @property
    def row(self) -> int:
        """Which of the running trials is in view."""
        live = int(self.run.circuit.clock.live[0])
        row = self.trial - 1 - (int(self.place[TRIAL]) - live)
        return row if 0 <= row < live else 0

    def view(self, row: int) -> None:
        self.trial = int(self.place[TRIAL] - self.run.circuit.clock.live[0]) + row + 1

    def read(self, measure: Measure) -> Array:
        return evaluate(self.run, measure)[self.row]

    def forward(self, goals: Mapping[int, int]) -> Outcome:
        """Run until any of these counters reaches its value, or a breakpoint is met."""
        with self._catching_interrupts():
            for each in self.breakpoints.values():
                now = evaluate(self.run, each.condition)[:, 0] > 0
                each.held[:], each.held[: len(now)] = 0, now
            return self._advance(goals, armed=True)

    def seek(self, counter: int, value: int, limits: Mapping[int, int] | None = None) -> Outcome:
        """Go to the first point, earlier or later, at which the counter has this value."""
        with self._catching_interrupts():
            if self.place[counter] >= value:
                self._restore(counter, value)
            return self._advance({**(limits or {}), counter: value})

    @contextmanager
    def visiting(self, point: int) -> Iterator[None]:
        """Be at an earlier point for the length of the block."""
        present = self.point
        with self._catching_interrupts():
            self._return_to(point)
            try:
                yield
            finally:
                self._advance({POINT: present}, interruptible=False)

    def set_breakpoint(self, number: int, condition: Measure | None) -> None:
        """Add one, or with no condition delete one."""
        if condition is None:
            del self.breakpoints[number]
        else:
            evaluate(self.run, condition)  # a condition that cannot be read is never added
            self.breakpoints[number] = Breakpoint(condition, np.zeros(self.run.tile, np.int64))
        with self._catching_interrupts():
            self._build()

    def edit(self, text: str, apply: Callable[[], None], where: str) -> None:
        with self._catching_interrupts():
            self.edits.append(edit := Edit(text, apply, self.point, where))
            self._furthest = self.point
            self._apply(edit)

    def undo(self) -> Edit:
        """Be where the run would be now had the last edit never been made."""
        if not self.edits:
            raise NeurosimError("There is no edit to undo. To rewind, use back.")
        edit, present = self.edits.pop(), self.point
        self._furthest = min(self._furthest, edit.point)
        with self.visiting(min(edit.point, present)):
            return edit

    def results(self) -> Results:
        """Run to the end for them, and come back."""
        point = self.point
        try:
            if self.seek(POINT, NEVER) == "interrupt":
                raise KeyboardInterrupt
            results = self.run.results()
            # Later moves write to the same arrays, so these results get their own.
            shared = [results.examples, results.monitors, results.origin]
            kept = {id(each): each for each in shared} | (
                {id(results.origin): None} if self.edits else {}
            )
            return copy.deepcopy(results, kept)
        finally:
            self.seek(POINT, point)

    def complete(self) -> None:
        """Run to the very end, after which there is no going back."""
        if self.seek(POINT, NEVER) == "interrupt":
            raise KeyboardInterrupt
        run, arrays = self.run, self.run.sim.arena.arrays
        while not run.finished:
            run.advance()
        for name in [name for name in arrays if name.startswith("held/")]:
            if np.isnan(arrays[name]).all():
                del arrays[name]

    def _advance(
        self, goals: Mapping[int, int], armed: bool = False, interruptible: bool = True
    ) -> Outcome:
        run, goal = self.run, self.probe.goal
        while True:
            if run.stop is not None:
                if any(self.place[counter] >= value for counter, value in goals.items()):
                    return "goal"
                if self._interrupted and interruptible:
                    return "interrupt"
            pauses = [self._furthest, goals.get(POINT, NEVER), *(e.point for e in self.edits)]
            if self.snapshots.due or (self._interrupted and interruptible):
                pauses.append(self.point + 1)
            goal[:], self.probe.armed[0] = NEVER, armed
            goal[list(goals)] = list(goals.values())
            goal[POINT] = min(each for each in pauses if each > self.point)
            self._run_a_while()
            if run.finished:
                if not self.point:
                    raise NeurosimError("This run has no trials to step through.")
                self._return_to(self.point)
                return "end"
            if run.stop is not None:
                self._arrive()
                if armed and any((each.held == 2).any() for each in self.breakpoints.values()):
                    return "breakpoint"
            self.on_progress()

    def _run_a_while(self) -> None:
        self.run.is_muted, started = self.point < self._furthest, time.perf_counter()
        try:
            self.run.advance()
        except Exception:  # such as a value that is no longer finite: stop just short of it
            if self.snapshots.kept:
                self._return_to(self.point)
            raise
        self.snapshots.unsaved += time.perf_counter() - started
        self._furthest = max(self._furthest, self.point)

    def _arrive(self) -> None:
        if self.snapshots.due:
            self.snapshots.take()  # always before this point's edits, so that they can be undone
        self._redo_edits()

    def _return_to(self, point: int) -> None:
        self._restore(POINT, point + 1)
        self._advance({POINT: point}, interruptible=False)

    def _restore(self, counter: int, limit: int) -> None:
        self.snapshots.restore(counter, limit)
        self._refresh()
        self._redo_edits()

    def _redo_edits(self) -> None:
        for edit in self.edits:
            if edit.point == self.point:
                self._apply(edit)

    def _apply(self, edit: Edit) -> None:
        before = {
            layer: each.output.values.copy() for layer, each in self.run.circuit.layers.items()
        }
        edit.apply()
        self._make_holds()
        self._refresh()
        circuit = self.run.circuit
        states = [circuit.layers[layer] for layer in circuit.network.layers.values()]
        with aside(circuit):
            for state in states:
                state.publish()
        # A context has already taken its copy for the next tick, so the edit must reach that too.
        for state in states:
            if isinstance(state.layer, Context):
                for layer in [state.layer.of] * bool(circuit.clock.age[0]) + [state.layer]:
                    now = circuit.layers[layer].output.values
                    np.copyto(state.carried["memory"].values, now, where=now != before[layer])

    def _make_holds(self) -> None:
        """With these on the tape from the start, a backward pass can span a new clamp."""
        for layer in self.run.sim.network.layers.values():
            self.run.sim.arena.signal(f"held/{layer.name}", 1, layer.size, np.nan)

    def _damage(self) -> dict[str, int]:
        arrays = self.run.sim.arena.arrays
        kinds = ("held/", "dead/", "mask/")
        return {key: id(each) for key, each in arrays.items() if key.startswith(kinds)}

    def _refresh(self) -> None:
        """Have cached sums worked out again, and follow any array that has come or gone."""
        if self._damage() != self._built_on:
            self._build()
        self.run.circuit.clock.revision[0] += 1
        self.place[REVISION] += 1

    def _build(self) -> None:
        run, known = self.run, set(self.run.arena.arrays)
        run.build()
        self._built_on = self._damage()
        self.snapshots.adopt({k: v.copy() for k, v in run.arena.arrays.items() if k not in known})
        if run.begun:
            self._refresh()

    @contextmanager
    def _catching_interrupts(self) -> Iterator[None]:
        """Ctrl-C asks for a stop at the next checkpoint, so that no state is left half-made."""
        self._interrupted = False
        if threading.current_thread() is not threading.main_thread():
            yield
            return
        before = signal.signal(signal.SIGINT, lambda *_: setattr(self, "_interrupted", True))
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, before)
