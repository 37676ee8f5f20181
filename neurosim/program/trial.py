"""What a learner can say."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Protocol

import attrs
import numpy as np

from neurosim.engine.agents import Agents
from neurosim.engine.arena import Array, Cell, Signal
from neurosim.engine.bytecode import uses_of
from neurosim.engine.operations import copy
from neurosim.engine.tape import Block
from neurosim.engine.views import accumulate, lanes
from neurosim.errors import DivergenceError, NeurosimError, unknown
from neurosim.layer import Layer
from neurosim.measures import Measure, Stored, as_measure
from neurosim.program.backward import Backward, Saved, refusal, refuse
from neurosim.program.changes import Changes
from neurosim.program.circuit import Circuit
from neurosim.program.layers import require_finite
from neurosim.program.reading import Reading
from neurosim.program.tick import Tick
from neurosim.projection import Projection

LOSS_METHODS = dict.fromkeys(("error", "gradient"), ("output", "target"))


@attrs.frozen
class Clamps:
    """Layers to hold at their inputs, and layers to hold at their targets. Add them with `+`."""

    inputs: tuple[Layer, ...] = ()
    targets: tuple[Layer, ...] = ()

    def __add__(self, other: "Clamps") -> "Clamps":
        return Clamps(self.inputs + other.inputs, self.targets + other.targets)

    def __iter__(self) -> Iterator[Layer]:
        return iter(self.inputs + self.targets)


class Timeline(Protocol):
    """The simulator's time loops, as a trial needs them."""

    inputs: Clamps
    targets: Clamps
    most_ticks: int
    has_sequences: bool
    has_empty_events: bool
    is_stream: bool
    stage_count: int

    def phase(self, clamp: Clamps) -> Iterator[str]:
        """Record the trial's events once, yielding "tick" or "event" at the end of each."""


class Trial:
    """The `run` that a learner's `trial` method is given. The method is recorded once.

    Attributes:
        inputs: The layers that the examples give inputs for.
        targets: The layers that they give targets for.
        plastic: The projections that this learner may change. A bias is one of them, from a sender
            that is always 1.
    """

    def __init__(
        self, circuit: Circuit, timeline: Timeline, changes: Changes, total: str = "error"
    ) -> None:
        self.inputs, self.targets = timeline.inputs, timeline.targets
        self.plastic = tuple(changes.plastic)
        self.is_scored, self._total = False, circuit.arena.cell(total, 0, np.float64)
        self._circuit, self._tape = circuit, circuit.tape
        self._timeline, self._changes = timeline, changes
        self._ticks: list[tuple[Tick, Block]] = []
        self._errors: dict[Layer, Signal] = {}  # compared, and not yet sent back
        self._reached: set[Projection] | None = None
        self._reading = Reading(circuit, learning=True)

    def ticks(self, clamp: Clamps | None = None) -> Iterator[None]:
        """Run the trial from its start. The body of `for _ in run.ticks():` follows every tick."""
        return self._phase(clamp, "tick")

    def events(self, clamp: Clamps | None = None) -> Iterator[None]:
        """Run the trial from its start. The loop's body follows every event."""
        return self._phase(clamp, "event")

    def settle(self, clamp: Clamps | None = None) -> Mapping[Layer, Measure]:
        """Run the trial from its start, and return what each layer sends at the end."""
        if self._timeline.has_sequences:
            raise NeurosimError(
                f"{type(self._changes.learner).__name__} learns from the end of each trial, and "
                "would miss all but the last event of a sequence. Make each event an example."
            )
        for _ in self._phase(clamp, None):
            pass
        return {layer: self.keep(layer.output) for layer in self._circuit.layers}

    def keep(self, measure: Measure) -> Measure:
        """A measure's present value, for use after the state has moved on."""
        name = self._circuit.unique(f"kept/{measure.size}")
        kept = self._circuit.signal(name, measure.size)
        self._tape.emit(copy, kept, self._reading.evaluate(measure))
        return Stored(measure.text, measure.size, measure.names, kept)

    @contextmanager
    def last(self, ticks: int) -> Iterator[int]:
        """Within `run.ticks()`: do the `with` block only on each event's last few ticks.

        It gives how many those are, which is one where every layer is clamped.
        """
        roles, clock = self._circuit.roles, self._circuit.clock
        ticks = ticks if self._circuit.tick.free else 1
        if roles.fewest_ticks < ticks:
            raise NeurosimError(
                f"The learner samples the last {ticks} ticks, but an event can end after "
                f"{roles.fewest_ticks}."
            )
        with self._tape.when(is_among_last, clock.tick, clock.limit, ticks):
            yield ticks
        self._reading = Reading(self._circuit, learning=True)

    def _phase(self, clamp: Clamps | None, wanted: str | None) -> Iterator[None]:
        if clamp is not None and not isinstance(clamp, Clamps):
            raise NeurosimError(
                f"clamp must be run.inputs, run.targets or their sum, not {clamp!r}."
            )
        self._ticks, self._errors = [], {}
        for moment in self._timeline.phase(self.inputs if clamp is None else clamp):
            tick = self._circuit.tick
            if moment == "tick":
                self._ticks.append((tick, self._tape.reserve()))
            if moment == wanted:
                self._reading = Reading(self._circuit, learning=True)
                yield
                self._keep_errors(tick, moment)
                self.update_if("tick")
        self._reading = Reading(self._circuit, learning=True)

    def update_if(self, cadence: str) -> None:
        if self._changes.learner.update_every == cadence:
            self._changes.update()

    def compare(self, loss: Any, of: str = "activation") -> Mapping[Layer, Measure]:
        """Score the layers that have targets now, adding to the epoch's error.

        Args:
            of: The quantity that is compared with the target.

        Returns:
            For each such layer, the direction in which each value should move.
        """
        circuit, clock, errors = self._circuit, self._circuit.clock, {}
        fields = circuit.controls.bind(f"{self._changes.name}.loss", loss)
        agent, total = Agents(loss, fields, LOSS_METHODS), self._total
        importance = self._changes.importance or circuit.signal("equal importance", 1, 1.0)
        radius = fields["radius"] if loss.radius else None
        for layer in circuit.roles.scored:
            values, state = self._reading.quantity(layer, of), circuit.layers[layer]
            error = circuit.signal(circuit.unique(f"compared/{layer.name}"), layer.size)
            self._tape.emit(
                compare, error, total, agent, values, state.target, radius, importance,
                clock.tick, clock.grace, then=self._complaint(loss, layer, of, values),
            )  # fmt: skip
            errors[layer] = Stored(f"{layer.name}.error", layer.size, layer.names, error)
            if of == "activation":
                self._errors[layer] = error
        self.is_scored |= bool(errors)
        return errors

    def _complaint(self, loss: Any, layer: Layer, of: str, values: Signal) -> Any:
        def complain() -> None:
            circuit = self._circuit
            require_finite(circuit, layer, of, values.values)
            both = (values.values, circuit.layers[layer].target.values)
            outputs, targets = (each[: circuit.clock.live[0]] for each in both)
            spans = [
                f"{np.nanmin(each):.3g} to {np.nanmax(each):.3g}" for each in (outputs, targets)
            ]
            worst = int(np.abs(outputs - 0.5).max(axis=1).argmax())
            raise DivergenceError(
                f"The {type(loss).__name__} of layer {layer.name!r} is not finite "
                f"{circuit.describe(worst)}: its {of} runs from "
                f"{spans[0]}, and its targets from {spans[1]}."
            )

        return complain

    def _keep_errors(self, tick: Tick, moment: str) -> None:
        """Errors that a tick's body did not send back wait for a later backward pass."""
        for layer, error in self._errors.items():
            saved = Saved(self._circuit, f"{layer.name}/error", layer.size, error)

            def inject(back: Backward, layer: Layer = layer, saved: Saved = saved) -> None:
                if back.wants(layer, tick.roles):
                    back.give(layer, "activation", saved.recall(back))

            reason = "an error from run.events() must be sent back within that loop"
            tick.adjoints.append(inject if moment == "tick" else refusal(reason))
        self._errors = {}

    def backward(self, depth: int | None = None) -> None:
        """Send the compared errors back through the last `depth` ticks, or the whole trial."""
        circuit, timeline, clock = self._circuit, self._timeline, self._circuit.clock
        crosses_trials = timeline.is_stream and depth is not None
        slots = depth if crosses_trials else min(depth or math.inf, timeline.most_ticks)
        assert isinstance(slots, int)
        if timeline.has_empty_events:
            refuse("only a trial's first event may have no ticks")
        if slots > 1 and crosses_trials and timeline.stage_count > 1:
            refuse("with reset=False and a depth above 1, a trial can have only one Event")
        if not self._ticks:
            return
        back = Backward(circuit, self._changes, slots, whole=depth is None and slots > 1)
        for layer, error in self._errors.items():
            if back.wants(layer, circuit.roles):
                back.give(layer, "activation", error)
        self._errors = {}
        back.run(self._ticks, clock.age if crosses_trials else clock.elapsed)
        self._reached = (self._reached or set()) | back.reached

    def require_targets(self) -> None:
        """Refuse examples that have no targets."""
        if not list(self.targets):
            name = type(self._changes.learner).__name__
            raise NeurosimError(f"{name} needs targets, and these examples have none.")

    def require_reached(self) -> None:
        """Refuse a backward pass too shallow to reach weights that bear on a target."""
        for projection in self.plastic if self._reached is not None else ():
            bears = self._circuit.network.downstream([projection.receiver]) & set(self.targets)
            if bears and projection.receiver not in self.inputs and projection not in self._reached:  # type: ignore[operator]
                raise NeurosimError(
                    f"No error reaches projection {projection.name!r}, so it would never learn. "
                    "Give the trial more ticks or the learner more depth, or make it frozen."
                )

    def change(self, projection: Projection, pre: Any, post: Any, scale: float = 1.0) -> None:
        """Ask for each weight to change by scale * pre * post, which the optimiser then applies."""
        signals = []
        for given, size in zip((pre, post), projection.shape, strict=True):
            measure = as_measure(given)
            if measure.size not in (1, size):
                raise NeurosimError(
                    f"{projection} needs {size} values, but {measure} has {measure.size}."
                )
            signals.append(self._reading.evaluate(measure.spread(size)))
        self._changes.add(projection, signals[0], signals[1], scale)

    def change_by_rule(self, projections: Sequence[Projection]) -> None:
        """Ask for the change that the learner's own `change(pre, post, weight)` gives."""
        ends = [
            (self._as_seen(each.sender, "pre"), self._as_seen(each.receiver, "post"))
            for each in projections
        ]
        for projection, (pre, post) in zip(projections, ends, strict=True):
            self._changes.add_by_rule(projection, pre, post)

    def _as_seen(self, layer: Layer, argument: str) -> Agents:
        state = self._circuit.layers[layer]
        if layer.unit and "net" in self._changes.rule(None).kind.attributes:
            self._reading.quantity(layer, "net")
        extra = {"output": state.output, "target": state.target, "net": state.inputs.net}
        fields = state.parameters | state.state | extra
        for name, _, where in uses_of(type(self._changes.learner).change, argument):
            if name not in fields and not hasattr(state.unit, name):
                raise unknown("field", name, fields, f"of layer {layer.name!r} {where}")
        return Agents(state.unit, fields)


def compare(
    error: Array, total: Cell, loss: Any, values: Array, targets: Array, radius: Any,
    importance: Array, tick: Cell, grace: Cell,
) -> bool:  # fmt: skip
    """Answers whether the error has stopped being finite."""
    size, zero = np.int32(values.shape[1] if tick[0] > grace[0] else 0), np.float32(0)
    for r in range(len(error)):
        running = zero
        for j in lanes(error):
            value, target = values[r, j], targets[r, j]
            scored = (np.int32(j) < size) & (not math.isnan(target))
            if radius is not None:
                scored &= not abs(value - target) < radius[0]
                target = min(max(value, target - radius[0]), target + radius[0])
            cost, direction = loss.do_error(value, target), loss.do_gradient(value, target)
            running = accumulate(running, np.float32(cost) if scored else zero)
            error[r, j] = np.float32(direction) if scored else zero
        total[0] += importance[r, 0] * running
    return not math.isfinite(total[0])


def is_among_last(tick: Cell, limit: Cell, count: int) -> bool:
    return limit[0] - tick[0] < count
