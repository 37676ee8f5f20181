"""What a scheduler can say. Each step records its operations, and leaves behind its adjoint."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import attrs
import numpy as np

from neurosim.engine.arena import Array, Cell, Signal
from neurosim.engine.bytecode import parameters_of
from neurosim.engine.operations import add_product, add_scaled, copy
from neurosim.engine.random import Draws, below, key_for, mix, shuffle
from neurosim.errors import NeurosimError, unknown
from neurosim.layer import ALWAYS_ON, Context, Layer
from neurosim.noise import Noise
from neurosim.parameters import require_whole
from neurosim.program import layers as ops
from neurosim.program.backward import Adjoint, Backward, Gathered, Saved, refusal
from neurosim.program.circuit import Circuit
from neurosim.program.gathering import is_steady, sum_inputs
from neurosim.units.checks import require_slope

ORDERS = ("random", "permuted", "fixed")


@attrs.frozen(eq=False)
class Picked:
    """One unit from among some layers, chosen afresh at each tick."""

    layers: tuple[Layer, ...]
    index: Signal  # counting through the layers in turn


class Tick:
    """The `net` that a scheduler's `tick` method is given.

    Attributes:
        free: The layers that this event leaves to be updated.
    """

    def __init__(self, circuit: Circuit) -> None:
        self.circuit, self.tape, self.roles = circuit, circuit.tape, circuit.roles
        everything = circuit.network.layers.values()
        self.free = [each for each in everything if each.unit and each not in self.roles.clamped]
        self.adjoints: list[Adjoint] = []
        self.block = self.tape.open[-1]
        self.updated: set[Layer] = set()
        self.always_updated: set[Layer] = set()  # every unit, at every tick
        self.carries_net: set[Layer] = set()  # may be updated from an earlier tick's input
        self.steady: dict[Layer, Saved] = {}  # what each wholly clamped layer sends
        self.unclamped: dict[Layer, Saved] = {}  # which units of a partly clamped one are free
        self._contexts = [each for each in everything if isinstance(each, Context)]
        self._gathered: set[Layer] = set()
        self._conditional = False
        self._repeats: Counter[tuple[Any, ...]] = Counter()

    def record(self, scheduler: Any) -> None:
        states, emit = self.circuit.layers, self.tape.emit
        for weights in self.circuit.weights.values():  # a monitor may read any of them
            weights.last_read = self.tape.length
        for layer in (ALWAYS_ON, *self.roles.clamped):
            self.steady[layer] = self._save(layer, "steady", states[layer].output)
        for layer in self.roles.partly_clamped:
            mark = partial(lambda clamp, out: emit(ops.mark_free, out, clamp), states[layer].clamp)
            self.unclamped[layer] = self._save(layer, "unclamped", mark)
        for context in self._contexts:
            state = states[context]
            self._copy(state.activation, (context, "activation"), state.carried["memory"], context)
            self._hold(context)
        if self.free:
            scheduler.tick(self)
        for context in self._contexts:
            memory = states[context].carried["memory"]
            self._copy(memory, (context, "memory"), states[context.of].output, context.of)

    def layer(self, layer: Layer | str) -> Layer:
        """The network's layer of this name."""
        return self.circuit.network.layer(layer, "in the scheduler")

    def in_order(self, layers: Sequence[Layer]) -> list[Layer]:
        """These layers, each after those that feed it. A cycle among them is an error."""
        return self.circuit.network.ordered(layers)

    def pick(self, layers: Sequence[Layer], order: str = "random") -> Picked:
        """One unit of these layers: "random" with replacement, or "permuted" or "fixed" sweeps."""
        if order not in ORDERS:
            raise unknown("order", order, ORDERS)
        circuit, chosen = self.circuit, tuple(map(self.layer, layers))
        for layer in set(chosen) & set(self.roles.sometimes_clamped) if len(chosen) > 1 else ():
            raise NeurosimError(
                f"Some items clamp all of layer {layer.name!r} and others only part, so its units "
                "would use up ticks that an item run alone would keep. Run the two kinds apart."
            )
        count, name = sum(layer.size for layer in chosen), circuit.unique("pick")
        index = circuit.signal(name, 1, dtype=np.int64)
        tick = circuit.clock.age if order == "fixed" else circuit.clock.tick
        draws = circuit.draws("scheduler", self._repeat("pick"))
        if order == "random":
            self.tape.emit(pick_any, index, count, draws)
        else:
            sweep = circuit.signal(f"{name}/sweep", count, np.arange(count), np.int64)
            self.tape.emit(pick_next, index, sweep, tick, order == "permuted", draws)
        reason = "the scheduler updates one unit at a time. Use ns.Synchronous() or ns.Layerwise()"
        self.adjoints.append(refusal(reason))
        return Picked(chosen, index)

    def gather(self, target: Layer | str | Picked) -> None:
        """Sum the input to a layer, or to a picked unit."""
        for layer, only in self._each(target):
            self.gather_layer(layer, only)

    def update(self, target: Layer | str | Picked) -> None:
        """Update a layer, or a picked unit, from the input last gathered."""
        for layer, only in self._each(target):
            self._update(layer, only)

    @contextmanager
    def every(self, ticks: int) -> Iterator[None]:
        """Do what is in the `with` block only on a trial's first tick and each `ticks` after."""
        require_whole("The number of ticks between updates", ticks, 1)
        if ticks == 1:
            yield
            return
        outer = (self.adjoints, self._conditional, set(self._gathered))
        inner: list[Adjoint] = []
        self.adjoints, self._conditional = inner, True
        with self.tape.when(is_due, self.circuit.clock.age, ticks):
            yield
        self.adjoints, self._conditional, self._gathered = outer
        self.adjoints.append(lambda back: back.when(inner, is_due, back.age, ticks))

    def _each(self, target: Layer | str | Picked) -> Iterator[tuple[Layer, Signal | None]]:
        """The free layers that a step applies to. A clamped layer is left alone."""
        if not isinstance(target, Picked):
            if (layer := self.layer(target)) in self.free:
                yield layer, None
            return
        first = 0
        for layer in target.layers:
            only = target.index
            if len(target.layers) > 1:
                only = self.circuit.signal(f"layer/{layer.name}/picked", 1, dtype=np.int64)
                self.tape.emit(pick_within, only, target.index, first, layer.size)
            if layer in self.free:
                yield layer, only
            first += layer.size

    def _repeat(self, *step: Any) -> int:
        self._repeats[step] += 1
        return self._repeats[step] - 1

    def _save(
        self, layer: Layer, role: str, write: Signal | Callable[[Signal], Any], start: float = 0.0
    ) -> Saved:
        name = f"{layer.name}/{role}/{self._repeat('save', layer, role)}"
        return Saved(self.circuit, name, layer.size, write, start)

    def gather_layer(self, layer: Layer, only: Signal | None = None, learning: bool = True) -> None:
        circuit, state, links = self.circuit, self.circuit.layers[layer], []
        repeat = self._repeat("gather", layer) if layer in self.free else 0
        sum_inputs(circuit, layer, state.inputs, only, repeat=repeat)
        for link in circuit.network.into(layer):
            if learning:
                circuit.weights[link.projection].last_read = self.tape.length
            sent = self._save(link.sender, f"to {layer.name}", circuit.layers[link.sender].output)
            steady = self.steady.get(link.sender) if is_steady(circuit, link) else None
            links.append(Gathered(link, sent, link.sender in self.updated, steady))
        self._gathered.add(layer)
        self.adjoints.append(lambda back: back.through_links(layer, links, self.roles))
        self._disturb(layer, "noise", state.inputs.net, only)

    def _update(self, layer: Layer, only: Signal | None) -> None:
        state, emit = self.circuit.layers[layer], self.tape.emit
        inputs, source, result = state.inputs, "net", "activation"
        again = layer in self.updated
        average_back = partial(_average_back, layer=layer, again=again)
        assert state.units
        if layer.averages == "input":
            averaged, source = state.carried["averaged net"], "averaged net"
            emit(ops.blend, averaged, averaged, inputs.net, float(layer.dt), only)
            self.adjoints.append(partial(average_back, average="averaged net", new="net"))
            inputs = ops.Inputs(averaged)
        if layer.averages == "output":
            before, result = state.signal("before update"), "response"
            emit(copy, before, state.activation)

        state.respond(state.units, inputs, only, self._repeat("update", layer))
        slopes = partial(emit, ops.slopes, state.units, inputs.net)
        slope = self._save(layer, "slope", lambda out: slopes(out, None, None))
        later_steps = (state.has("compete"), layer.averages == "output", layer.activation_noise)
        altered = any((*later_steps, state.held, layer in self.unclamped))

        def update_back(back: Backward) -> None:
            intact = back.slots == 1 and not altered and layer not in back.overwritten
            back.overwritten.add(layer)
            if error := back.take(layer, result):
                require_slope(layer.unit, layer.name, through_time=back.slots > 1 or again)
                if intact and not parameters_of(state.unit.slope):  # the units can be asked now
                    slopes(*back.into(layer, source), error)
                else:
                    emit(add_product, *back.into(layer, source), error, slope.recall(back))

        self.adjoints.append(update_back)
        if state.has("compete"):
            self._compete(layer, result, only)
        if layer.averages == "output":
            emit(ops.blend, state.activation, before, state.activation, float(layer.dt), only)
            self.adjoints.append(partial(average_back, average="activation", new="response"))
        self._disturb(layer, "activation_noise", state.activation, only)
        self._hold(layer)

        self.updated.add(layer)
        if only is None and not self._conditional:
            self.always_updated.add(layer)
        if layer not in self._gathered:
            self.carries_net.add(layer)

    def _compete(self, layer: Layer, role: str, only: Signal | None) -> None:
        state, emit = self.circuit.layers[layer], self.tape.emit
        if only is not None:
            raise NeurosimError(
                f"The {type(layer.unit).__name__} units of layer {layer.name!r} compete, so they "
                "cannot be updated one at a time. Use ns.Synchronous() or ns.Layerwise()."
            )
        assert state.units
        state.compete(state.units, state.activation)
        winners = self._save(layer, "competed", lambda out: emit(copy, out, state.activation))

        def compete_back(back: Backward) -> None:
            if error := back.own(layer, role):
                require_slope(layer.unit, layer.name, through_time=back.slots > 1)
                emit(ops.compete_back, error, winners.recall(back), state.units)

        self.adjoints.append(compete_back)

    def _disturb(self, layer: Layer, site: str, values: Signal, only: Signal | None) -> None:
        given: Noise | None = getattr(layer, site)
        if not (noise := self.circuit.noise(given, f"{layer.name}.{site}")):
            return
        repeat = self._repeat(site, layer) if layer in self.free else 0
        draws, emit = self.circuit.draws(layer.name, site, repeat), self.tape.emit
        role = "net" if site == "noise" else "activation"
        slope = self._save(
            layer, site, lambda out: emit(ops.noise_slopes, out, values, noise, draws)
        )
        emit(ops.disturb, values, noise, draws, only)
        reason = f"{type(given).__name__} on layer {layer.name!r} has no slope() method"
        self.adjoints.append(
            (lambda back: back.scale(layer, role, slope))
            if hasattr(given, "slope")
            else refusal(reason, (layer, role))
        )

    def _hold(self, layer: Layer) -> None:
        """Keep clamped and lesioned units where they are, and pass no error through them."""
        state, emit = self.circuit.layers[layer], self.tape.emit
        if layer in self.unclamped:
            emit(ops.hold, state.activation, state.clamp)
            self.adjoints.append(
                lambda back: back.scale(layer, "activation", self.unclamped[layer])
            )
        if state.held:
            free = self._save(layer, "free", lambda out: emit(ops.mark_free, out, state.held), 1.0)
            self.adjoints.append(lambda back: back.scale(layer, "activation", free))
        state.publish()

    def _copy(self, to: Signal, key: tuple[Layer, str], source: Signal, of: Layer) -> None:
        self.tape.emit(copy, to, source)
        source_key = (of, "memory" if key[1] == "activation" else "activation")

        def copy_back(back: Backward) -> None:
            if (error := back.take(*key)) and back.wants(of, self.roles):
                self.tape.emit(add_scaled, *back.into(*source_key), error, 1.0)

        self.adjoints.append(copy_back)


def _average_back(back: Backward, layer: Layer, average: str, new: str, again: bool) -> None:
    """The adjoint of: average += dt * (new - average). `again`: it moved earlier in this tick."""
    if error := back.take(layer, average):
        back.tape.emit(add_scaled, *back.into(layer, new), error, float(layer.dt))
        if back.slots > 1 or again:
            back.tape.emit(add_scaled, *back.into(layer, average), error, 1.0 - layer.dt)


def pick_any(index: Array, count: int, draws: Draws) -> None:
    for r in range(len(index)):
        index[r, 0] = below(mix(key_for(draws, r), 0), count)


def pick_next(index: Array, sweeps: Array, tick: Cell, permuted: bool, draws: Draws) -> None:
    place = (tick[0] - 1) % sweeps.shape[1]
    for r in range(len(index)):
        if permuted and place == 0:
            shuffle(sweeps[r], key_for(draws, r))
        index[r, 0] = sweeps[r, place]


def pick_within(unit: Array, index: Array, first: int, size: int) -> None:
    """The picked unit's place in one layer, or -1 if it is in another."""
    for r in range(len(unit)):
        unit[r, 0] = index[r, 0] - first if first <= index[r, 0] < first + size else -1


def is_due(age: Cell, period: int) -> bool:
    return (age[0] - 1) % period == 0
