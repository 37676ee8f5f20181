"""A unit's input, term by term. The tick that summed it is run again, and paused at the sum."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any

import attrs
import numpy as np
from rich.text import Text

from neurosim.console.drawing import View, bar, number, scale_of, table, text, unit_names
from neurosim.console.probing import BEGAN, POINT, REVISION, aside
from neurosim.console.snapshots import PLACE
from neurosim.console.stepper import Stepper
from neurosim.engine.arena import Array
from neurosim.engine.random import Draws, Rng, key_for
from neurosim.errors import NeurosimError
from neurosim.layer import Layer
from neurosim.network import Link
from neurosim.program.tick import Picked, Tick


@attrs.frozen(eq=False)
class Terms:
    """One projection's part in a sum: for each sender, what it sent, what arrived, its weight."""

    link: Link
    sent: Array
    arrived: Array
    weights: Array


@attrs.frozen(eq=False)
class Input:
    """A unit's summed input.

    Attributes:
        tick: When it was summed; None if this is what the unit would get now, without noise.
        net: The simulator's own total, with any noise on the layer's net input.
    """

    tick: int | None
    terms: list[Terms]
    external: float
    net: float


class Witness:
    """Stands in for a run's scheduler, and notes the point at which each unit's input is summed."""

    def __init__(self, scheduler: Any) -> None:
        self.scheduler: Any = scheduler.scheduler if isinstance(scheduler, Witness) else scheduler
        self.default_ticks = getattr(self.scheduler, "default_ticks", None)
        self.wanted = np.zeros(3, np.int64)  # the point, row and unit to pause at
        self.on_sum: Callable[[Layer, int, bool], None] = lambda *_: None

    def tick(self, net: Tick) -> None:
        gather, repeats, circuit = net.gather, Counter[Layer](), net.circuit
        place = circuit.arena.signal(PLACE, 1, REVISION + 1, dtype=np.int64).values[0]

        def gather_and_note(target: Any) -> None:
            gather(target)
            index, first = target.index if isinstance(target, Picked) else None, 0
            for layer in [net.layer(target)] if index is None else target.layers:
                if layer in net.free:
                    # The last entry is for a sum of the whole layer's input.
                    last = circuit.signal(f"debug/summed/{layer.name}", layer.size + 1, 0, np.int64)
                    told = partial(self._tell, layer, repeats[layer], layer in net.roles.external)
                    operands = (last, place, index, first, self.wanted)
                    net.tape.emit(note_sum, *operands, then=told)
                    repeats[layer] += 1
                first += layer.size

        vars(net)["gather"] = gather_and_note
        self.scheduler.tick(net)

    def _tell(self, layer: Layer, repeat: int, driven: bool) -> None:
        self.on_sum(layer, repeat, driven)

    def input_to(self, stepper: Stepper, layer: Layer, unit: int) -> Input:
        """The unit's last sum in this trial or, if there has been none, what it would get now."""
        run, found = stepper.run, []
        if layer.unit is None:
            raise NeurosimError(f"Layer {layer.name!r} receives no input. Try: show {layer.name}")
        assert run.stop is not None
        roles, last = run.checkpoints[run.stop].roles, run.arena.get(f"debug/summed/{layer.name}")
        point = int(last.values[stepper.row, [unit, -1]].max()) if last else 0
        if point <= stepper.place[BEGAN] or layer in roles.clamped:
            now = _read_input(stepper, layer, unit, None, layer in roles.external)
            return attrs.evolve(now, net=float(stepper.read(layer.drive)[unit]))

        def read(summed: Layer, repeat: int, driven: bool) -> None:
            if summed is layer:
                found.append(_read_input(stepper, layer, unit, repeat, driven))

        try:
            with stepper.visiting(point - 1):
                self.wanted[:], self.on_sum = (point, stepper.row, unit), read
        finally:
            self.wanted[:] = 0
        return found[-1]


def _read_input(
    stepper: Stepper, layer: Layer, unit: int, repeat: int | None, driven: bool
) -> Input:
    """With a `repeat`, the tape is just past that sum of this tick, whose draws are made again."""
    circuit, row, terms = stepper.run.circuit, stepper.row, []
    for link in circuit.network.into(layer):
        weights, output = circuit.weights[link.projection], circuit.layers[link.sender].output
        sent, arrived = output.values[row].copy(), output.values[row].copy()
        with aside(circuit) as tape:
            matrix = weights.matrix(noisy=repeat is not None).values
            if repeat is not None and weights.transmission:
                draws = circuit.draws(link.projection.name, link.reversed, repeat)
                tape.emit(transmit, arrived, weights.transmission, draws, row, unit)
        column = matrix[unit] if link.reversed else matrix[:, unit]
        terms.append(Terms(link, sent, arrived, column.copy()))
    state = circuit.layers[layer]
    external = state.external.values[row, unit] * (driven and not state.unit.asks_for("external"))
    tick = None if repeat is None else int(circuit.clock.elapsed[0])
    return Input(tick, terms, float(external), float(state.inputs.net.values[row, unit]))


def why_view(stepper: Stepper, layer: Layer, unit: int, found: Input, most: int) -> View:
    state, row = stepper.run.circuit.layers[layer], stepper.row
    values = {name: each.values[row, unit] for name, each in state.carried.items()}
    fixed = {name: each.values[0, unit] for name, each in state.parameters.items()}  # type: ignore[union-attr]
    facts = ", ".join(f"{name} {number(each)}" for name, each in (values | fixed).items())
    title = f"{layer.name}[{unit_names(layer.names, [unit])[0]}]"
    parts: list[Any] = [Text.assemble(text(title, "bold"), text(f": {facts}"))]
    if state.held and not np.isnan(state.held.values[0, unit]):
        parts.append("It is held by a clamp or a lesion, whatever its input.")
    if found.tick is None:
        parts.append("It is clamped, or not yet updated. This is its input now, without noise.")
    rows, total, lost = _sender_rows(found, most)
    parts.append(table(["sender", "output", "weight", "adds", "", "noise"], rows))
    if layer.noise and found.tick is not None:
        parts.append(f"Noise on the net input added {number(found.net - total, True)}.")
    verdict = f"Net input{f' at tick {found.tick}' if found.tick else ''}: {number(found.net)}"
    if "threshold" in fixed:
        side = "above" if found.net > fixed["threshold"] else "not above"
        verdict += f", {side} its threshold of {number(fixed['threshold'])}"
    parts.append(text(f"{verdict}.", "bold"))
    if lost:
        parts.append(f"Had every signal arrived as it was sent: {number(total + lost)}.")
    if (now := number(stepper.read(layer.drive)[unit])) != number(total + lost):
        parts.append(f"Its input now, without noise: {now}.")
    return View(*parts)


def _sender_rows(found: Input, most: int) -> tuple[list[list[Any]], float, float]:
    """Each projection's total and largest terms; the sum of all; and what noise took from it."""
    rows: list[list[Any]] = []
    total, lost = found.external, 0.0
    scale = scale_of(np.zeros(1), *(each.sent * each.weights for each in found.terms))
    for each in found.terms:
        meant, adds = each.sent * each.weights, each.arrived * each.weights
        dropped, sender = (each.arrived == 0) & (meant != 0), each.link.sender
        total, lost = total + adds.sum(dtype=float), lost + (meant - adds).sum(dtype=float)
        note = f"dropped {dropped.sum()} of {np.count_nonzero(meant)}" if dropped.any() else ""
        rows.append([text(each.link.projection.name, "bold"), "", "", _sum(adds), "", note])
        if each.link.projection.is_bias:
            continue
        sizes = np.maximum(abs(meant), abs(adds))
        order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
        shown = np.r_[order[:most], order[most:][dropped[order[most:]]][:most]]
        for i, name in zip(shown, unit_names(sender.names, shown), strict=True):
            note = number(adds[i] - meant[i], True) if adds[i] != meant[i] else ""
            numbers = number(each.sent[i]), number(each.weights[i], True), number(adds[i], True)
            marks = bar(adds[i], scale, 8), "dropped" if dropped[i] else note
            rows.append([f"  {sender.name}[{name}]", *numbers, *marks])
        if len(rest := np.setdiff1d(order, shown)):
            rows.append([f"  {len(rest):,} more", "", "", _sum(adds[rest]), "", ""])
    if found.external:
        rows.append([text("external", "bold"), "", "", number(found.external, True), "", ""])
    return rows, total, lost


def _sum(values: Array) -> str:
    return number(values.sum(dtype=float), signed=True)


def note_sum(last: Array, place: Array, index: Any, first: int, wanted: Array) -> bool:
    whole, point, found = last.shape[1] - 1, place[POINT] + 1, False
    for r in range(len(last)):
        unit = whole if index is None else index[r, 0] - first
        if index is None or 0 <= unit < whole:
            last[r, unit] = point
            found |= point == wanted[0] and r == wanted[1] and (unit == whole or unit == wanted[2])
    return found


def transmit(signals: Array, noise: Any, draws: Draws, row: int, unit: int) -> None:
    key = key_for(draws, row, unit)
    for i in range(len(signals)):
        signals[i] = noise.do_apply(signals[i], Rng(key, i))
