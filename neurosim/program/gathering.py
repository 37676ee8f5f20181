"""Summing a layer's input."""

from neurosim.engine.arena import Signal
from neurosim.engine.operations import add_scaled, outdated
from neurosim.layer import Layer
from neurosim.network import Link
from neurosim.program.circuit import Circuit
from neurosim.program.layers import Inputs
from neurosim.program.weights import begin_sums, sum_singly


def is_steady(circuit: Circuit, link: Link) -> bool:
    """Whether a link carries the same input throughout the current event."""
    constant = link.projection.is_bias or link.sender in circuit.roles.clamped
    return constant and not circuit.weights[link.projection].transmission


def sum_inputs(
    circuit: Circuit,
    layer: Layer,
    inputs: Inputs,
    only: Signal | None = None,
    noisy: bool = True,
    repeat: int = 0,
) -> None:
    """Record the sum of a layer's bias, external input and projections into `inputs`.

    Args:
        only: Holds, for each trial, the one unit to sum for.
        noisy: Whether projections carry their noise.
        repeat: How often this tick has summed these inputs before; each time meets new noise.
    """
    tape, clock, state = circuit.tape, circuit.clock, circuit.layers[layer]
    links, start = circuit.network.into(layer), circuit.zeros(layer.size)
    if links and links[0].projection.is_bias:
        start = circuit.weights[links.pop(0).projection].stored
    external = layer in circuit.roles.external and not state.unit.asks_for("external")
    split = inputs.excitation is not None
    steady = [link for link in links if is_steady(circuit, link) and not split]
    varying = [link for link in links if link not in steady]

    def add_whole(out: Signal, start: Signal, link: Link) -> Signal:
        sent = circuit.layers[link.sender].output
        circuit.weights[link.projection].multiply(out, start, sent, link.reversed, noisy)
        return out

    def add_steady(out: Signal, start: Signal) -> Signal:
        if external:
            tape.emit(add_scaled, out, start, state.external, 1.0)
            start = out
        for link in steady:
            start = add_whole(out, start, link)
        return start

    if (steady or external) and (circuit.roles.most_ticks > 1 or only is not None):
        name = f"steady{'' if noisy else ' drive'}"
        kept, seen = state.signal(name), circuit.arena.cell(f"layer/{layer.name}/{name}/seen")
        with tape.when(outdated, seen, clock.revision, clock.onsets):
            start = add_steady(kept, start)
    else:
        start = add_steady(inputs.net, start)

    if split or (not varying and start is not inputs.net):
        tape.emit(begin_sums, *inputs, start, only)
    for link in varying:
        weights = circuit.weights[link.projection]
        noise = weights.transmission if noisy else None
        if not (noise or split or only is not None):
            start = add_whole(inputs.net, start, link)
            continue
        sent, columns = circuit.layers[link.sender].output, weights.matrix(not link.reversed, noisy)
        draws = circuit.draws(link.projection.name, link.reversed, repeat, used=bool(noise))
        tape.emit(sum_singly, *inputs, start, sent, columns, noise, draws, only)
        start = inputs.net
