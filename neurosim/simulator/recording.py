"""Running monitors, and keeping what they find."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np

from neurosim.engine.agents import Agents
from neurosim.engine.arena import Array, Cell, Signal
from neurosim.engine.operations import assign, copy, equals
from neurosim.errors import unknown
from neurosim.parameters import fields_of
from neurosim.program.circuit import Circuit
from neurosim.program.reading import Reading
from neurosim.simulator.keeping import Keeper
from neurosim.simulator.stages import Stage


class Recording:
    """One monitor's state in a run.

    Attributes:
        window: The stages that it watches.
    """

    def __init__(self, circuit: Circuit, keeper: Keeper, stages: Sequence[Stage]) -> None:
        name, monitor = keeper.name, keeper.monitor
        self.circuit, self.keeper, self.name, self.monitor = circuit, keeper, name, monitor
        self.window, events = range(len(stages)), [stage.name for stage in stages]
        if monitor.event is not None:
            if monitor.event not in events:
                raise unknown("event", monitor.event, events, f"for monitor {name!r}")
            first = events.index(monitor.event)
            self.window = range(first, len(stages) if monitor.outlasts_event else first + 1)
        size, fields = monitor.measure.size, fields_of(monitor)
        starts = {f.name: Signal.of(np.broadcast_to(f.start, size), np.float64) for f in fields}
        self.state = {
            field.name: circuit.signal(f"monitor/{name}/{field.name}", size, dtype=np.float64)
            for field in fields
            if field.is_state
        }
        self.starts, fixed = starts, {f.name: f for f in fields if f.is_whole and not f.is_state}
        whole = {
            key: Signal.of(np.broadcast_to(f.start, size), np.int64) for key, f in fixed.items()
        }
        self.agents = Agents(
            monitor,
            starts | whole | self.state,
            {"observe": ("value", "tick")},
            self.state,
            single=False,
        )
        self.origin, self.count = (
            circuit.arena.cell(f"monitor/{name}/clock/{each}") for each in "oc"
        )

    def allocate(self, ticks: Sequence[Array], stages: Sequence[Stage]) -> None:
        monitor, kept = self.monitor, 1
        if monitor.keeps_all and monitor.at == "tick":
            most = int(np.sum([ticks[index] for index in self.window], axis=0).max())
            kept = monitor.sees_onset + most // monitor.every
        elif monitor.keeps_all and monitor.at == "event":
            repeats = [stages[index].repeats for index in self.window]
            kept = sum(1 if each is None else int(each.max()) for each in repeats)
        size = monitor.measure.size
        self.keeper.shape = (kept,) * monitor.keeps_all + (size,) * (size > 1)
        self.row = self.keeper.prepare(self.circuit)

    def observe(self, reading: Reading) -> None:
        clock, kept = self.circuit.clock, self.keeper.values if self.monitor.keeps_all else None
        values = reading.evaluate(self.monitor.measure)
        timing = (clock.elapsed, self.origin, self.row, self.count)
        self.circuit.tape.emit(observe, self.agents, values, kept, *timing)

    def end(self) -> None:
        emit, results = self.circuit.tape.emit, self.state["result"]
        if self.monitor.keeps_all:
            emit(pad_results, self.keeper.values, results, self.row, self.count)
        else:
            emit(write_results, self.keeper.values, results, self.row)
        self.keeper.after_trial(self.circuit)


class Recorder:
    """Records every monitor's operations at the timeline's moments."""

    def __init__(
        self, circuit: Circuit, keepers: Mapping[str, Keeper], stages: Sequence[Stage]
    ) -> None:
        self.circuit, self.tape, self.stages = circuit, circuit.tape, stages
        self.recordings = [Recording(circuit, each, stages) for each in keepers.values()]

    def begin(self, ticks: Sequence[Array]) -> None:
        """At the start of a trial, given each stage's greatest length for each item."""
        for each in self.recordings:
            each.allocate(ticks, self.stages)
            for name, signal in each.state.items():
                self.tape.emit(copy, signal, each.starts[name])
            self.tape.emit(assign, each.count, self.circuit.clock.zero, 0)

    def at_onset(self, index: int) -> None:
        clock = self.circuit.clock
        if starting := [each for each in self.recordings if each.window[0] == index]:
            with self.tape.when(equals, clock.step, 0):
                reading = Reading(self.circuit)
                for each in starting:
                    self.tape.emit(assign, each.origin, clock.elapsed, 0)
                    if each.monitor.sees_onset and each.monitor.at == "tick":
                        each.observe(reading)

    def after_tick(self, index: int) -> None:
        reading = Reading(self.circuit)
        for each in self._watching(index, "tick"):
            if each.monitor.every == 1:
                each.observe(reading)
                continue
            with self.tape.when(
                is_multiple, self.circuit.clock.elapsed, each.origin, each.monitor.every
            ):
                each.observe(Reading(self.circuit))

    def after_event(self, index: int) -> None:
        reading, repeats = Reading(self.circuit), self.stages[index].repeats
        for each in self._watching(index, "event"):
            each.observe(reading)
        if ending := [each for each in self._watching(index, "trial") if each.window[-1] == index]:
            with ExitStack() as last_step:
                if repeats is not None:
                    items = self.circuit.signal("items", 1, dtype=np.int64)
                    last_step.enter_context(
                        self.tape.when(is_last, self.circuit.clock.step, items, repeats)
                    )
                for each in ending:
                    each.observe(reading)

    def end(self) -> None:
        for each in self.recordings:
            each.end()

    def _watching(self, index: int, moment: str) -> list[Recording]:
        return [
            each for each in self.recordings if index in each.window and each.monitor.at == moment
        ]


def observe(
    monitors: Any, values: Array, kept: Any, elapsed: Cell, origin: Cell, done: Cell, count: Cell
) -> None:
    size, tick, place, first = values.shape[1], elapsed[0] - origin[0], count[0], done[0]
    for r in range(len(values)):
        for j in range(size):
            monitor = monitors[r, j]
            monitor.do_observe(float(values[r, j]), tick)
            if kept is not None:
                kept[first + r, place * size + j] = monitor.result
    count[0] += 1


def write_results(values: Array, results: Array, done: Cell) -> None:
    for r in range(len(results)):
        for j in range(results.shape[1]):
            values[done[0] + r, j] = results[r, j]


def pad_results(values: Array, results: Array, done: Cell, count: Cell) -> None:
    for r in range(len(results)):
        for j in range(count[0] * results.shape[1], values.shape[1]):
            values[done[0] + r, j] = np.nan


def is_multiple(elapsed: Cell, origin: Cell, every: int) -> bool:
    return (elapsed[0] - origin[0]) % every == 0


def is_last(step: Cell, items: Array, lengths: Array) -> bool:
    return step[0] + 1 == lengths[items[0, 0]]
