"""Time within a trial: its events, and their ticks."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import numpy as np

from neurosim.engine.arena import Array, Cell, Signal
from neurosim.engine.operations import assign, copy, fill
from neurosim.engine.random import PER_STEP, key_of, offset
from neurosim.engine.tape import Block
from neurosim.errors import NeurosimError
from neurosim.layer import Context, Layer
from neurosim.program.circuit import Circuit, Roles
from neurosim.program.layers import hold
from neurosim.program.reading import Reading
from neurosim.program.tick import Tick
from neurosim.program.trial import Clamps
from neurosim.simulator.presenting import copy_row, look_up_number, present
from neurosim.simulator.recording import Recorder
from neurosim.simulator.stages import Source, Stage


class Timeline:
    """Records a trial's loops, once for each phase that a learner asks for.

    Args:
        items: The example in each row.
        checkpoint: Called, with "onset" or "tick", at each point where a run could be stopped.
    """

    def __init__(
        self,
        circuit: Circuit,
        stages: Sequence[Stage],
        scheduler: Any,
        items: Signal,
        recorder: Recorder,
        is_stream: bool,
        checkpoint: Callable[[str], None],
    ) -> None:
        self.circuit, self.tape, self.clock = circuit, circuit.tape, circuit.clock
        self.stages, self.scheduler, self.items = stages, scheduler, items
        self.recorder, self.is_stream, self.checkpoint = recorder, is_stream, checkpoint
        self.inputs = Clamps(inputs=tuple({each: 0 for s in stages for each in s.inputs}))
        self.targets = Clamps(targets=tuple({each: 0 for s in stages for each in s.targets}))
        self.has_sequences = any(
            source.table.starts is not None
            for stage in stages
            for source in (*stage.inputs.values(), *stage.targets.values())
        )
        self.has_grace = any(stage.grace.table.any() for stage in stages)
        self.stage_count, self.phases = len(stages), 0
        self.most_ticks, self.has_empty_events = 0, False

    def phase(self, clamp: Clamps) -> Iterator[str]:
        circuit, clock = self.circuit, self.clock
        if self.phases and self.is_stream:
            raise NeurosimError("reset=False needs a single learner, with a single phase.")
        plans = [self._plan(stage, clamp) for stage in self.stages]
        lengths = [
            _ticks_by_item(stage, plan[2]) for stage, plan in zip(self.stages, plans, strict=True)
        ]
        self.most_ticks = int(np.sum(lengths, axis=0).max())
        if circuit.purpose == "train" and not self.most_ticks:
            raise NeurosimError(
                "The trials have no ticks, so nothing would run to be learned from."
            )
        self.has_empty_events = any(
            ticks.table.min() == 0 and (index or ticks.table.any())
            for index, (_, _, ticks) in enumerate(plans)
        )
        watched = self.recorder if self.phases == 0 else Recorder(circuit, {}, self.stages)
        watched.begin(lengths)
        circuit.roles, circuit.tick = Roles(), None
        if not self.is_stream:
            for layer in circuit.network.layers.values():
                circuit.layers[layer].reset(activation=layer not in plans[0][1].clamped)
        self.tape.emit(begin_phase, clock.elapsed, clock.step, clock.age, self.is_stream)
        for index, (stage, (held, roles, ticks)) in enumerate(zip(self.stages, plans, strict=True)):
            circuit.roles, circuit.tick = roles, None
            before_steps = self.tape.reserve()
            with self._each_step(stage), self._settings(stage):
                self._onset(index, stage, held, ticks, before_steps)
                watched.at_onset(index)
                self.checkpoint("onset")
                if roles.most_ticks:
                    with self._each_tick(roles):
                        self._tick(stage)
                        watched.after_tick(index)
                        yield "tick"
                        self.checkpoint("tick")
                watched.after_event(index)
                yield "event"
        watched.end()
        self.phases += 1

    def _plan(self, stage: Stage, clamp: Clamps) -> tuple[dict[Layer, Source], Roles, Source]:
        """What this stage holds in this phase, what that makes of each layer, and its length."""
        layers = self.circuit.network.layers.values()
        held = {layer: each for layer, each in stage.inputs.items() if layer in clamp.inputs}
        held |= {layer: each for layer, each in stage.targets.items() if layer in clamp.targets}
        partly = [layer for layer, source in held.items() if source.has_gaps]
        clamped = [
            layer
            for layer in layers
            if (layer in held or not layer.unit)
            and layer not in partly
            and not isinstance(layer, Context)
        ]
        ticks = stage.ticks
        anything_free = any(each.unit and each not in clamped for each in layers)
        if ticks is None or (self.circuit.purpose == "train" and not anything_free):
            count = self.scheduler.default_ticks if anything_free else 1
            if count is None or (anything_free and stage.until is not None):
                raise NeurosimError(
                    f"Say how long event {stage.name!r} can last under "
                    f"{type(self.scheduler).__name__}: pass ticks= to the run or to the Event."
                )
            ticks = Source("ticks", np.array([count]), stage.grace.first * 0)
        if ticks.advance or len(stage.grace.table) + len(stage.min_ticks.table) > 2:
            self.circuit.one_at_a_time()
        if stage.targets and 0 < (stage.ticks or ticks).table.max() <= stage.grace.table.min():
            raise NeurosimError(f"Event {stage.name!r} has targets, but is all grace.")
        if anything_free and stage.min_ticks.table.min() > ticks.table.max():
            raise NeurosimError(f"Event {stage.name!r} has more min_ticks than ticks.")
        fewest = int(ticks.table.min())
        if stage.until is not None:
            fewest = min(fewest, max(1, int(stage.min_ticks.table.min())))
        sometimes = [layer for layer in partly if held[layer].has_full_rows]
        roles = Roles(
            clamped, partly, list(stage.start), list(stage.external), list(stage.targets),
            fewest, int(ticks.table.max()), sometimes,
        )  # fmt: skip
        return held, roles, ticks

    def _each_step(self, stage: Stage) -> AbstractContextManager[Any]:
        if stage.repeats is None:
            return nullcontext()
        return self.tape.loop(next_step, self.clock.step, self.items, stage.repeats)

    def _each_tick(self, roles: Roles) -> AbstractContextManager[Any]:
        clock = self.clock
        counters = (clock.tick, clock.limit, clock.elapsed, clock.age)
        if roles.fewest_ticks == roles.most_ticks == 1:
            self.tape.emit(next_tick, *counters)
            return nullcontext()
        return self.tape.loop(next_tick, *counters)

    def _number(self, to: Array, source: Source) -> None:
        step = self.clock.step if source.advance else self.clock.zero
        self.tape.emit(look_up_number, to, self.items, source.first, step, source.table)

    @contextmanager
    def _settings(self, stage: Stage) -> Iterator[None]:
        """Change parameters for the length of an event."""
        circuit, restore = self.circuit, []
        before = self.tape.reserve()
        yield
        for name, source in stage.settings.items():
            if len(source.table) > 1:
                circuit.one_at_a_time()
            if any(map(circuit.controls.by_tick, circuit.controls.arrays[name])):
                raise NeurosimError(
                    f"{name} follows a Schedule by tick, so an event cannot set it."
                )
            for values in circuit.controls.arrays[name]:
                key = circuit.unique(f"unset/{name}")
                kept = circuit.arena.signal(key, 1, len(values), dtype=values.dtype).values[0]
                with self.tape.into(before):
                    self.tape.emit(copy_row, kept, values)
                    self._number(values, source)
                restore.append((values, kept))
        for values, kept in restore:
            self.tape.emit(copy_row, values, kept)

    def _onset(
        self, index: int, stage: Stage, held: dict[Layer, Source], ticks: Source, once: Block
    ) -> None:
        """Show the event's patterns. `once` comes before all the steps of a sequence."""
        circuit, tape, clock, roles = self.circuit, self.tape, self.clock, self.circuit.roles
        counters = (clock.stage, clock.event, clock.step, clock.tick, clock.limit, clock.onsets)
        tape.emit(begin_event, *counters, index, key_of(self.phases, stage.name), roles.most_ticks)
        circuit.gap("event")
        if len(ticks.table) > 1:
            self._number(clock.limit, ticks)
        if self.has_grace and ticks is stage.ticks:
            self._number(clock.grace, stage.grace)
        elif self.has_grace:  # the event has shrunk to one tick, which must count
            tape.emit(assign, clock.grace, clock.zero, 0)

        def show(to: Signal, source: Source, layer: Layer, role: str = "input") -> None:
            present(circuit, self.items, to, source, layer, role)

        for layer in circuit.network.layers.values():
            state = circuit.layers[layer]
            if target := stage.targets.get(layer):
                with nullcontext() if target.advance or target.noise else tape.into(once):
                    show(state.target, target, layer, "target")
            elif layer in self.targets:
                tape.emit(fill, state.target, np.nan)
            if layer in stage.external:
                show(state.external, stage.external[layer], layer)
            elif any(layer in each.external for each in self.stages):
                tape.emit(fill, state.external, 0.0)
            if layer in stage.start:
                show(state.activation, stage.start[layer], layer)
                if memory := state.carried.get("memory"):
                    tape.emit(copy, memory, state.activation)
            to = state.clamp if layer in roles.partly_clamped else state.activation
            if layer in held and held[layer] is stage.targets.get(layer):
                tape.emit(copy, to, state.target)
            elif layer in held:
                show(to, held[layer], layer)
            elif layer in roles.clamped:
                tape.emit(fill, to, 0.0)
            if layer in roles.partly_clamped:
                tape.emit(hold, state.activation, state.clamp)
            elif layer in roles.clamped and state.held:  # for a debugger's release to go back to
                tape.emit(copy, state.clamp, state.activation)
            state.publish()
        circuit.gap("onset")

    def _tick(self, stage: Stage) -> None:
        circuit, clock = self.circuit, self.clock
        circuit.gap("tick")
        circuit.tick = Tick(circuit)
        circuit.tick.record(self.scheduler)
        if stage.until is not None:
            circuit.one_at_a_time()
            least = circuit.arena.cell("clock/least")
            self._number(least, stage.min_ticks)
            met = Reading(circuit).evaluate(stage.until)
            self.tape.emit(end_if, met, clock.tick, least, clock.limit)


def _ticks_by_item(stage: Stage, ticks: Source) -> Array:
    if stage.repeats is None:
        return ticks.table[ticks.first]
    if not ticks.advance:
        return ticks.table[ticks.first] * stage.repeats
    return np.add.reduceat(ticks.table, ticks.first)


def begin_phase(elapsed: Cell, step: Cell, age: Cell, is_stream: bool) -> None:
    elapsed[0], step[0], age[0] = 0, -1, age[0] if is_stream else 0


def next_step(step: Cell, items: Array, lengths: Array) -> bool:
    more = step[0] + 1 < lengths[items[0, 0]]
    step[0] += more
    return more


def begin_event(
    stage: Cell, event: Cell, step: Cell, tick: Cell, limit: Cell, onsets: Cell, index: int,
    key: int, ticks: int,
) -> None:  # fmt: skip
    step[0] = max(step[0], 0)
    stage[0], event[0], tick[0] = index, offset(key, step[0], PER_STEP), 0
    limit[0] = ticks
    onsets[0] += 1


def next_tick(tick: Cell, limit: Cell, elapsed: Cell, age: Cell) -> bool:
    if tick[0] >= limit[0]:
        return False
    tick[0] += 1
    elapsed[0] += 1
    age[0] += 1
    return True


def end_if(condition: Array, tick: Cell, least: Cell, limit: Cell) -> None:
    if condition[0, 0] > 0 and tick[0] >= least[0]:
        limit[0] = tick[0]
