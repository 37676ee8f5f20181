"""The backward pass: the recorded ticks' adjoints, in reverse.

An error here is the direction in which a value should move, so it is minus the loss's gradient.
"""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

from neurosim.engine.arena import Array, Cell, Signal
from neurosim.engine.bytecode import parameters_of
from neurosim.engine.operations import add_product, add_scaled, assign, copy, equals, fill
from neurosim.engine.products import propagate_back
from neurosim.engine.tape import Block, Row
from neurosim.engine.views import lanes
from neurosim.errors import NeurosimError
from neurosim.layer import Context, Layer
from neurosim.network import Link
from neurosim.program.changes import Changes
from neurosim.program.circuit import Circuit, Roles

if TYPE_CHECKING:
    from neurosim.program.tick import Tick

Key: TypeAlias = tuple[Layer, str]  # a layer, and which of its values an error belongs to
Adjoint: TypeAlias = Callable[["Backward"], None]


def refuse(reason: str) -> None:
    raise NeurosimError(f"Error cannot be propagated back: {reason}.")


def refusal(reason: str, key: Key | None = None) -> Adjoint:
    """The adjoint of a step that has none; with a key, it matters only if error gets there."""

    def adjoint(back: "Backward") -> None:
        if key is None or key in back.errors:
            refuse(reason)

    return adjoint


class Saved:
    """A value from this point of the forward pass. It costs nothing unless an adjoint recalls it.

    Args:
        source: The signal, or a function that records how to write the value into a signal.
        start: What it is taken to have been in a stream's earlier runs, if they did not keep it.
    """

    def __init__(
        self,
        circuit: Circuit,
        name: str,
        size: int,
        source: Signal | Callable[[Signal], Any],
        start: float = 0.0,
    ) -> None:
        self.circuit, self.name, self.size, self.source = circuit, name, size, source
        self.gap, self.start = circuit.tape.reserve(), start
        self._now: Signal | None = None
        self._histories: dict[int, Signal] = {}

    def recall(self, back: "Backward", intact: bool = True, at_onset: bool = False) -> Signal:
        """The value at the tick being reversed.

        Args:
            intact: Whether the source is unchanged at the end of its tick.
            at_onset: Whether only each event's first tick will be asked for.
        """
        circuit, tape, clock = self.circuit, self.circuit.tape, self.circuit.clock
        if back.slots == 1:
            return self._current(copied=not intact)
        if back.slots not in self._histories:
            now, name = self._current(copied=False), f"history/{self.name}/{back.slots}"
            history = circuit.carried.signal(name, back.slots * circuit.tile, self.size, self.start)
            self._histories[back.slots] = history
            with (
                tape.into(self.gap),
                tape.when(equals, clock.tick, 1) if at_onset else nullcontext(),
            ):
                tape.emit(keep, history, now, clock.age, back.slots, circuit.tile)
        then = circuit.signal(f"recalled/{self.name}", self.size)
        tape.emit(fetch, then, self._histories[back.slots], back.age, back.slots, circuit.tile)
        return then

    def _current(self, copied: bool) -> Signal:
        if isinstance(self.source, Signal) and not copied:
            return self.source
        if self._now is None:
            self._now = self.circuit.signal(f"saved/{self.name}", self.size)
            with self.circuit.tape.into(self.gap):
                if isinstance(self.source, Signal):
                    self.circuit.tape.emit(copy, self._now, self.source)
                else:
                    self.source(self._now)
        return self._now


class Gathered(NamedTuple):
    """One link's part in a sum of inputs."""

    link: Link
    sent: Saved
    fresh: bool  # whether the sender had been updated earlier in the tick
    at_onset: Saved | None  # what it sends throughout the event, if it holds still


class Backward:
    """One pass back through the last `slots` ticks.

    Attributes:
        errors: The errors that may be nonzero at this point, and where each is. Knowing this while
            recording saves clearing, and adding to, arrays of zeros.
        age: Holds the number of the tick being reversed.
        overwritten: The layers updated later in that tick.
    """

    def __init__(self, circuit: Circuit, changes: Changes, slots: int, whole: bool) -> None:
        self.circuit, self.tape, self.changes = circuit, circuit.tape, changes
        self.slots, self.whole = slots, whole
        self.errors: dict[Key, Signal] = {}
        self.age = circuit.clock.age if slots == 1 else circuit.arena.cell("backward/age")
        self.overwritten: set[Layer] = set()
        self.reached: set[Any] = set()  # the projections that got a change
        self._useful = circuit.network.downstream(
            link.receiver for link in circuit.network.links if link.projection in changes.plastic
        )
        self._carried: list[Key] = []
        self._at_onset: list[Callable[[], None]] = []

    def wants(self, layer: Layer, roles: Roles) -> bool:
        """Whether error at this layer's activation can reach a weight that learns."""
        return layer in self._useful and layer not in roles.clamped

    def take(self, layer: Layer, role: str) -> Signal | None:
        """The error, if there is any, leaving none behind."""
        return self.errors.pop((layer, role), None)

    def into(self, layer: Layer, role: str) -> tuple[Signal, Signal]:
        """Where to write an error, and what to add it to."""
        start = self.errors.get((layer, role)) or self.circuit.zeros(layer.size)
        self.errors[layer, role] = self._buffer(layer, role)
        return self.errors[layer, role], start

    def give(self, layer: Layer, role: str, error: Signal) -> None:
        if (layer, role) in self.errors:
            self.tape.emit(add_scaled, *self.into(layer, role), error, 1.0)
        else:
            self.errors[layer, role] = error

    def own(self, layer: Layer, role: str) -> Signal | None:
        """The error, if there is any, in an array that may be changed."""
        if (layer, role) in self.errors:
            self._make_real([(layer, role)])
        return self.errors.get((layer, role))

    def scale(self, layer: Layer, role: str, factors: Saved) -> None:
        if error := self.take(layer, role):
            self.tape.emit(add_product, *self.into(layer, role), error, factors.recall(self))

    def when(self, adjoints: Sequence[Adjoint], *test: Any) -> None:
        """Reverse steps that ran only on a condition."""
        keys = [*self._carried, *self.errors] if self.slots > 1 else self._all_keys()
        self._make_real(keys)
        with self.tape.when(*test):
            for adjoint in reversed(adjoints):
                adjoint(self)
            self._make_real(keys)

    def _buffer(self, layer: Layer, role: str) -> Signal:
        return self.circuit.layers[layer].signal(f"error/{role}")

    def _make_real(self, keys: Sequence[Key]) -> None:
        """Put these errors in their own arrays, zeros included, for paths that meet here."""
        for key in keys:
            buffer, error = self._buffer(*key), self.errors.get(key)
            if error is None:
                self.tape.emit(fill, buffer, 0.0)
            elif error.address != buffer.address:
                self.tape.emit(copy, buffer, error)
            self.errors[key] = buffer

    def _all_keys(self, nets: set[Layer] | None = None) -> list[Key]:
        keys = []
        for layer in self.circuit.network.layers.values():
            if layer in self._useful:
                keys.append((layer, "activation"))
                if isinstance(layer, Context):
                    keys.append((layer, "memory"))
                elif nets is None or layer in nets:
                    keys.append((layer, "net"))
                if layer.averages == "input":
                    keys.append((layer, "averaged net"))
        return keys

    def through_links(self, layer: Layer, links: Sequence[Gathered], roles: Roles) -> None:
        """The adjoint of gathering."""
        if not (error := self.take(layer, "net")):
            return
        steady = []
        for link, sent, fresh, at_onset in links:
            weights = self.circuit.weights[link.projection]
            learns = link.projection in self.changes.plastic
            passes = self.wants(link.sender, roles) and (fresh or self.slots > 1)
            if weights.transmission and (learns or passes):
                reason = f"projection {link.projection.name!r} has transmission noise in training"
                refuse(f"{reason}. Give it during='test', or use activation_noise")
            if learns and weights.noise and not _only_adds(weights.noise.part):
                refuse(f"the weight_noise of {link.projection.name!r} does not simply add to it")
            if learns and link.projection.is_mirrored and not link.projection.is_hollow:
                refuse(f"projection {link.projection.name!r} is symmetric, with self-connections")
            passing = self._pass_back(link, error) if passes else None
            if learns and at_onset and self.whole and roles.most_ticks > 1:
                steady.append((link, at_onset))
            elif learns:
                self._change(
                    link, sent.recall(self, link.sender not in self.overwritten), error, passing
                )
        if steady:
            self._sum_over_event(layer, steady, error)

    def _pass_back(self, link: Link, error: Signal) -> Row | None:
        """Returns the operation, if it could also change the weights that it reads."""
        weights, row = self.circuit.weights[link.projection], None
        out, start = self.into(link.sender, "activation")
        if self.circuit.tile == 1 and not link.projection.one_to_one:
            matrix = weights.matrix(link.reversed)
            row = self.tape.emit(propagate_back, out, start, error, matrix, None, None)
            row = row if matrix is weights.stored else None
        else:
            weights.multiply(out, start, error, transposed=not link.reversed)
        weights.last_read = self.tape.length
        return row

    def _sum_over_event(self, layer: Layer, links: list[tuple[Link, Saved]], error: Signal) -> None:
        """A sender that holds still needs one product for the event, with the summed error."""
        total = self.circuit.signal(self.circuit.unique(f"steady error/{layer.name}"), layer.size)
        self.tape.emit(add_scaled, total, total, error, 1.0)

        def at_onset() -> None:
            for link, sent in links:
                self._change(link, sent.recall(self, at_onset=True), total)
            self.tape.emit(fill, total, 0.0)

        self._at_onset.append(at_onset)

    def _change(self, link: Link, sent: Signal, error: Signal, passing: Row | None = None) -> None:
        self.reached.add(link.projection)
        pre, post = (error, sent) if link.reversed else (sent, error)
        # A mirrored matrix takes the mean of a pair's two changes, and the gradient is their sum.
        scale = 2.0 if link.projection.is_mirrored else 1.0
        self.changes.add(link.projection, pre, post, scale, passing)

    def run(self, ticks: Sequence[tuple["Tick", Block]], reach: Cell) -> None:
        """Reverse the ticks, each given with a gap for its log; `reach` holds how many ran."""
        circuit, tape, clock = self.circuit, self.tape, self.circuit.clock
        if self.slots == 1:
            for adjoint in reversed(ticks[-1][0].adjoints):
                adjoint(self)
            return
        log = circuit.carried.signal(f"history/log/{self.slots}", self.slots, 2, dtype=np.int64)
        left, kind, tick = (
            circuit.arena.cell(f"backward/{name}") for name in ("left", "kind", "tick")
        )
        self._carried = self._all_keys(set().union(*(each.carries_net for each, _ in ticks)))
        self._make_real(self._carried)
        tape.emit(assign, self.age, clock.age, 1)
        tape.emit(assign, left, reach, 0)
        with tape.loop(step_back, self.age, left, kind, tick, log, clock.age):
            for number, (recorded, gap) in enumerate(ticks):
                with tape.into(gap):
                    tape.emit(note, log, clock.age, number, clock.tick)
                self.when(
                    [lambda _, each=recorded: self._reverse(each, tick)], equals, kind, number
                )  # type: ignore[misc]

    def _reverse(self, recorded: "Tick", tick: Cell) -> None:
        for layer in recorded.roles.clamped:
            self.take(layer, "activation")
        for adjoint in reversed(recorded.adjoints):
            adjoint(self)
        started = [layer for layer in recorded.roles.started if layer in self._useful]
        partly = [layer for layer in recorded.roles.partly_clamped if layer in self._useful]
        if not (self._at_onset or started or partly):
            return

        def at_onset(_: Backward) -> None:
            while self._at_onset:
                self._at_onset.pop()()
            for layer in started:
                self.take(layer, "activation")
                self.take(layer, "memory")
            for layer in partly:
                self.scale(layer, "activation", recorded.unclamped[layer])

        self.when([at_onset], equals, tick, 1)


def _only_adds(noise: Any) -> bool:
    return hasattr(noise, "slope") and not parameters_of(noise.slope) and noise.slope() == 1


def keep(history: Array, values: Array, age: Cell, slots: int, tile: int) -> None:
    first = (age[0] - 1) % slots * tile
    for r in range(len(values)):
        for j in lanes(values):
            history[first + r, j] = values[r, j]


def fetch(values: Array, history: Array, age: Cell, slots: int, tile: int) -> None:
    first = (age[0] - 1) % slots * tile
    for r in range(len(values)):
        for j in lanes(values):
            values[r, j] = history[first + r, j]


def note(log: Array, age: Cell, kind: int, tick: Cell) -> None:
    slot = (age[0] - 1) % len(log)
    log[slot, 0], log[slot, 1] = kind, tick[0]


def step_back(age: Cell, left: Cell, kind: Cell, tick: Cell, log: Array, now: Cell) -> bool:
    age[0] -= 1
    left[0] -= 1
    if left[0] < 0 or now[0] - age[0] >= len(log):
        return False
    slot = (age[0] - 1) % len(log)
    kind[0], tick[0] = log[slot, 0], log[slot, 1]
    return True
