"""Working out measures at one point of the tape."""

from contextlib import AbstractContextManager, ExitStack

import numpy as np

from neurosim.engine.arena import Array, Cell, Signal, aligned
from neurosim.engine.operations import add_scaled, copy, fill, outdated
from neurosim.errors import NeurosimError
from neurosim.layer import Layer
from neurosim.measures import Measure
from neurosim.program.circuit import Circuit
from neurosim.program.gathering import sum_inputs
from neurosim.program.layers import Inputs, blend, hold
from neurosim.program.tick import Tick


class Reading:
    """Evaluates measures, each part once. Make a new one wherever the state may have changed.

    Args:
        learning: Whether weight changes depend on what is read.
    """

    def __init__(self, circuit: Circuit, learning: bool = False) -> None:
        self.circuit, self.tape, self.learning = circuit, circuit.tape, learning
        self._measures: dict[int, tuple[Measure, Signal]] = {}
        self._quantities: dict[tuple[Layer, str], Signal] = {}

    def evaluate(self, measure: Measure) -> Signal:
        if id(measure) not in self._measures:
            self._measures[id(measure)] = (measure, measure.emit(self))
        return self._measures[id(measure)][1]

    def temporary(self, size: int) -> Signal:
        return Signal(aligned(self.circuit.tile, size), batch=True)

    def quantity(self, layer: Layer, name: str) -> Signal:
        if (layer, name) not in self._quantities:
            if layer not in self.circuit.layers:
                self.circuit.network.layer(layer, "in a measure")
            self._quantities[layer, name] = self._work_out(layer, name)
        return self._quantities[layer, name]

    def _work_out(self, layer: Layer, name: str) -> Signal:
        circuit, state = self.circuit, self.circuit.layers[layer]
        if name in state.state:
            return state.state[name]
        if name in ("output", "target"):
            return getattr(state, name)
        if name == "change":
            change, before = self.temporary(layer.size), circuit.before_tick(state.activation)
            self.tape.emit(add_scaled, change, state.activation, before, -1.0)
            return change
        if layer.unit is None:
            raise NeurosimError(f"Layer {layer.name!r} receives no input, so it has no {name}.")
        if name == "net":
            if layer in circuit.roles.clamped or self._learns_from_stale_net(layer):
                Tick(circuit).gather_layer(layer, learning=self.learning)
            return state.inputs.net
        if name == "drive":
            return self._drive(layer).net
        return self._response(layer, self._drive(layer))["activation"]

    def _learns_from_stale_net(self, layer: Layer) -> bool:
        """Whether a scheduler may have passed over some of a partly clamped layer's units."""
        roles, tick = self.circuit.roles, self.circuit.tick
        is_current = tick and layer in tick.always_updated
        return self.learning and layer in roles.partly_clamped and not is_current

    def _drive(self, layer: Layer) -> Inputs:
        circuit, inputs = self.circuit, self.circuit.layers[layer].new_inputs("drive ")
        links = circuit.network.into(layer)
        senders = [circuit.layers[link.sender].output for link in links]
        with self._if_changed(f"{layer.name}/drive", senders):
            sum_inputs(circuit, layer, inputs, noisy=False)
        for link in links if self.learning else ():
            circuit.weights[link.projection].last_read = self.tape.length
        return inputs

    def _response(self, layer: Layer, inputs: Inputs) -> dict[str, Signal]:
        """The state that a spare copy of the units reaches from this input."""
        state = self.circuit.layers[layer]
        spare = {name: state.signal(f"response/{name}") for name in state.state}
        for name, signal in spare.items():
            self.tape.emit(copy, signal, state.state[name])
        state.respond(units := state.agents(spare), inputs, None, repeat=-1)
        if state.has("compete"):
            state.compete(units, spare["activation"])
        return spare

    def _if_changed(self, name: str, watched: list[Signal]) -> AbstractContextManager[object]:
        """Where most ticks change nothing, skip work whose inputs are as they last were."""
        circuit, tick, clock = self.circuit, self.circuit.tick, self.circuit.clock
        at_each_tick = tick and tick.block.repeats and tick.block is self.tape.open[-1]
        if not at_each_tick or tick.always_updated >= set(tick.free):
            return ExitStack()
        circuit.one_at_a_time()
        name = circuit.unique(f"unchanged/{name}")
        seen = circuit.arena.cell(name)
        for index, signal in enumerate(watched):
            last = circuit.signal(f"{name}/{index}", signal.size)
            self.tape.emit(notice_change, seen, last, signal)
        return self.tape.when(outdated, seen, clock.revision, clock.onsets)

    def settled(self, tolerance: float) -> Signal:
        circuit, tick, result = self.circuit, self.circuit.tick, self.temporary(1)
        self.tape.emit(fill, result, float(tick is not None))  # nothing has settled at an onset
        for layer in tick.free if tick else ():
            state = circuit.layers[layer]
            if layer in tick.always_updated:
                pairs = [(each, circuit.before_tick(each)) for each in state.carried.values()]
            else:
                pairs = [(state.carried[name], each) for name, each in self._next(layer).items()]
            for now, other in pairs:
                self.tape.emit(require_close, result, now, other, tolerance)
        for state in circuit.layers.values():
            if memory := state.carried.get("memory"):  # what a context will hold on the next tick
                self.tape.emit(require_close, result, state.activation, memory, tolerance)
        return result

    def _next(self, layer: Layer) -> dict[str, Signal]:
        """What the layer would carry after one more update of each unit."""
        state, inputs, averaged = self.circuit.layers[layer], self._drive(layer), {}
        if layer.averages == "input":
            net = averaged["averaged net"] = self.temporary(layer.size)
            self.tape.emit(
                blend, net, state.carried["averaged net"], inputs.net, float(layer.dt), None
            )
            inputs = Inputs(net)
        spare = self._response(layer, inputs)
        activation = spare["activation"]
        if layer.averages == "output":
            self.tape.emit(blend, activation, state.activation, activation, float(layer.dt), None)
        if layer in self.circuit.roles.partly_clamped:
            self.tape.emit(hold, activation, state.clamp)
        if state.held:
            self.tape.emit(hold, activation, state.held)
        return spare | averaged


def notice_change(seen: Cell, last: Array, now: Array) -> None:
    changed = False
    for j in range(now.shape[1]):
        changed |= last[0, j] != now[0, j]
        last[0, j] = now[0, j]
    if changed:
        seen[0] = 0


def require_close(result: Array, a: Array, b: Array, tolerance: float) -> None:
    for r in range(len(result)):
        close = True
        for j in range(a.shape[1]):
            close &= abs(a[r, j] - b[r, j]) <= tolerance
        result[r, 0] *= np.float32(close)
