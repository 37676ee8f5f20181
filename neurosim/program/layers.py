"""A layer's arrays in a run, and the operations on its units."""

import math
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from neurosim.engine.agents import Agents
from neurosim.engine.arena import Array, Signal
from neurosim.engine.operations import copy, fill
from neurosim.engine.random import Draws, Rng, key_for
from neurosim.engine.views import accumulate, as_array, lanes
from neurosim.errors import DivergenceError
from neurosim.layer import Context, Layer
from neurosim.parameters import fields_of, starting_parameters
from neurosim.units.base import INPUTS, Unit

if TYPE_CHECKING:
    from neurosim.program.circuit import Circuit

UNIT_METHODS = {
    "update": INPUTS,
    "output": (),
    "slope": ("net",),
    "compete": ("activations",),
    "compete_back": ("activations", "errors"),
}


class Inputs(NamedTuple):
    """A layer's summed input and, if its unit asks for them, the positive and negative terms."""

    net: Signal
    excitation: Signal | None = None
    inhibition: Signal | None = None


class LayerState:
    """One layer's signals.

    Attributes:
        state: The activation, and each other state field of the unit.
        output: What the layer sends.
        target: The current targets, NaN where there is none.
        clamp: The values at which this event holds units, NaN for a free one.
        held: The same for the user's own clamps and lesions, if there are any.
        dead: Nonzero for each lesioned unit, if there are any.
    """

    def __init__(self, circuit: "Circuit", layer: Layer) -> None:
        self.circuit, self.layer = circuit, layer
        self.unit: Any = layer.unit or Unit()
        self.parameters = circuit.controls.bind(layer.name, self.unit, layer.size)
        starts = {field.name: field.start for field in fields_of(self.unit) if field.is_state}
        if isinstance(layer, Context):
            starts["activation"] = starts["memory"] = layer.start
        if layer.averages == "input":
            starts["averaged net"] = 0.0
        self._starts = {
            name: Signal.of(np.broadcast_to(start, layer.size)) for name, start in starts.items()
        }
        for name, parameter in starting_parameters(self.unit).items():
            self._starts[name] = circuit.controls.at_trial_start(self.parameters[parameter])
        self.carried = {name: self._carry(name, each.values) for name, each in self._starts.items()}
        self.state = {
            name: signal
            for name, signal in self.carried.items()
            if name not in ("memory", "averaged net")
        }
        self.activation = self.state["activation"]
        self.output = self._carry("output", 0.0) if self.has("output") else self.activation
        self.inputs = self.new_inputs("", carried=True)
        self.target = self.signal("target", np.nan)
        self.external = self.signal("external")
        self.clamp = self.signal("clamp")
        self.held = circuit.lasting.get(f"held/{layer.name}")
        self.dead = circuit.lasting.get(f"dead/{layer.name}")
        self.units = self.agents(self.state) if layer.unit else None

    def _carry(self, name: str, start: Any) -> Signal:
        circuit, key = self.circuit, f"layer/{self.layer.name}/{name}"
        return circuit.carried.signal(key, circuit.tile, self.layer.size, start, batch=True)

    def signal(self, name: str, start: Any = None) -> Signal:
        return self.circuit.signal(f"layer/{self.layer.name}/{name}", self.layer.size, start)

    def has(self, method: str) -> bool:
        return callable(getattr(self.unit, method, None))

    def new_inputs(self, prefix: str, carried: bool = False) -> Inputs:
        split = self.layer.unit and self.unit.asks_for("excitation", "inhibition")
        make = self._carry if carried else self.signal
        return Inputs(*(make(prefix + name, None) for name in Inputs._fields[: 3 if split else 1]))

    def agents(self, state: dict[str, Signal]) -> Agents:
        return Agents(self.unit, self.parameters | state, UNIT_METHODS, writable=state)

    def reset(self, activation: bool) -> None:
        """Return to the starting state; the activation too, unless it is about to be replaced."""
        tape = self.circuit.tape
        for name, signal in self.carried.items():
            if activation or name != "activation":
                tape.emit(copy, signal, self._starts[name])
        for each in self.inputs if self.layer.unit else ():
            if each:
                tape.emit(fill, each, 0.0)

    def respond(self, units: Agents, inputs: Inputs, only: Signal | None, repeat: int) -> None:
        """Run the units' own update, and stop the run if a value is no longer finite."""
        net, random = inputs.net, self.unit.asks_for("rng")
        draws = self.circuit.draws(self.layer.name, "unit", repeat, used=random)
        split = (inputs.excitation or net, inputs.inhibition or net)

        def diverged() -> None:
            values = units.fields["activation"].values  # type: ignore[union-attr]
            require_finite(self.circuit, self.layer, "net input", net.values)
            require_finite(self.circuit, self.layer, "activation", values)

        self.circuit.tape.emit(
            update, units, net, *split, self.external, draws, only, then=diverged
        )

    def publish(self) -> None:
        """After any change of activation: hold the user's clamps, and work out what is sent."""
        if self.held:
            self.circuit.tape.emit(hold, self.activation, self.held)
        if self.output is not self.activation:
            self.circuit.tape.emit(send, self.output, self.units)
            if self.dead:
                self.circuit.tape.emit(replace_dead, self.output, self.dead, 0.0)

    def compete(self, units: Agents, activation: Signal) -> None:
        if self.dead and self.unit.absent is not None:
            self.circuit.tape.emit(replace_dead, activation, self.dead, float(self.unit.absent))
        self.circuit.tape.emit(compete, activation, units)


def require_finite(circuit: "Circuit", layer: Layer, what: str, values: Array) -> None:
    for row, unit in np.argwhere(~np.isfinite(values[: circuit.clock.live[0]]))[:1]:
        name = repr(layer.names[unit]) if layer.names else unit
        advice = " A lower learning rate may help." if circuit.purpose == "train" else ""
        raise DivergenceError(
            f"The {what} of unit {name} in layer {layer.name!r} became {values[row, unit]} "
            f"{circuit.describe(row)}.{advice}"
        )


def update(
    units: Any, net: Array, excitation: Array, inhibition: Array, external: Array, draws: Draws,
    only: Any,
) -> bool:  # fmt: skip
    """Answers whether a value has stopped being finite."""
    zero = probe = np.float32(0)
    for r in range(len(net)):
        key = key_for(draws, r)
        for j in lanes(net, only, r):
            unit, rng = units[r, j], Rng(key, j)
            unit.do_update(net[r, j], excitation[r, j], inhibition[r, j], external[r, j], rng)
            probe = accumulate(probe, zero * (unit.activation + net[r, j]))
    for r in range(len(net) if math.isnan(probe) else 0):  # it may be only the padding
        for j in range(net.shape[1]):
            if not math.isfinite(units[r, j].activation + net[r, j]):
                return True
    return False


def slopes(units: Any, net: Array, out: Array, start: Any, error: Any) -> None:
    """The units' slopes; or, given an error, start + error * slope."""
    for r in range(len(out)):
        for j in lanes(out):
            slope = np.float32(units[r, j].do_slope(net[r, j]))
            out[r, j] = slope if error is None else start[r, j] + error[r, j] * slope


def send(output: Array, units: Any) -> None:
    for r in range(len(output)):
        for j in lanes(output):
            output[r, j] = units[r, j].do_output()


def compete(activation: Array, units: Any) -> None:
    for r in range(len(activation)):
        units[r, 0].do_compete(as_array(activation[r]))


def compete_back(errors: Array, activation: Array, units: Any) -> None:
    for r in range(len(errors)):
        units[r, 0].do_compete_back(as_array(activation[r]), as_array(errors[r]))


def blend(to: Array, old: Array, new: Array, share: float, only: Any) -> None:
    for r in range(len(to)):
        for j in lanes(to, only, r):
            to[r, j] = old[r, j] + share * (new[r, j] - old[r, j])


def hold(values: Array, held: Array) -> None:
    for r in range(len(values)):
        for j in lanes(values):
            values[r, j] = values[r, j] if math.isnan(held[r, j]) else held[r, j]


def replace_dead(values: Array, dead: Array, value: float) -> None:
    for r in range(len(values)):
        for j in lanes(values):
            values[r, j] = value if dead[r, j] else values[r, j]


def mark_free(out: Array, held: Array) -> None:
    for r in range(len(out)):
        for j in lanes(out):
            out[r, j] = math.isnan(held[r, j])


def disturb(values: Array, noise: Any, draws: Draws, only: Any) -> None:
    for r in range(len(values)):
        key = key_for(draws, r)
        for j in lanes(values, only, r):
            values[r, j] = noise.do_apply(values[r, j], Rng(key, j))


def noise_slopes(out: Array, values: Array, noise: Any, draws: Draws) -> None:
    for r in range(len(out)):
        key = key_for(draws, r)
        for j in lanes(out):
            out[r, j] = noise.do_slope(values[r, j], Rng(key, j))
