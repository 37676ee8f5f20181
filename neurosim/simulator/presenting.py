"""Putting examples' values into signals."""

import math
from typing import Any

import numpy as np

from neurosim.engine.arena import Array, Cell, Signal
from neurosim.engine.operations import copy
from neurosim.engine.random import Draws, Rng, key_for
from neurosim.engine.views import as_array, lanes
from neurosim.layer import Layer
from neurosim.program.circuit import Circuit
from neurosim.program.layers import disturb
from neurosim.simulator.stages import Source


def present(
    circuit: Circuit, items: Signal, to: Signal, source: Source, layer: Layer, role: str
) -> None:
    """Record the copying of each running trial's pattern, with its noise."""
    tape, clock, patterns = circuit.tape, circuit.clock, source.table
    rows = (items, source.first, clock.step if source.advance else clock.zero)
    if patterns.is_sparse:
        table = patterns.rows
        ends, columns = np.asarray(table.indptr, np.int64), np.asarray(table.indices, np.int32)
        tape.emit(scatter, to, *rows, ends, columns, table.data, patterns.fill)
    else:
        tape.emit(look_up, to, *rows, patterns.rows)
    if noise := circuit.noise(source.noise, f"{layer.name}.{role}_noise", patterns=True):
        # A pattern meets the same noise in every event and phase that shows it.
        row = source.first[0] if patterns.starts is not None else 0
        draws = circuit.draws(layer.name, role, source.name, row, event=rows[2], tick=clock.zero)
        if source.has_gaps:
            tape.emit(copy, clean := circuit.signal(f"clean pattern/{to.size}", to.size), to)
        if hasattr(source.noise, "apply_to_pattern"):
            tape.emit(disturb_pattern, to, noise, draws)
        else:
            tape.emit(disturb, to, noise, draws, None)
        if source.has_gaps:
            tape.emit(keep_gaps, to, clean)


def look_up(to: Array, items: Array, first: Array, step: Cell, table: Array) -> None:
    for r in range(len(to)):
        row = first[items[r, 0]] + step[0]
        for j in lanes(to):
            to[r, j] = table[row, j]


def scatter(
    to: Array, items: Array, first: Array, step: Cell, ends: Array, columns: Array, values: Array,
    fill: Array,
) -> None:  # fmt: skip
    for r in range(len(to)):
        row = first[items[r, 0]] + step[0]
        for j in lanes(to):
            to[r, j] = fill[row]
        for entry in range(ends[row], ends[row + 1]):
            to[r, columns[entry]] = values[entry]


def disturb_pattern(values: Array, noise: Any, draws: Draws) -> None:
    for r in range(len(values)):
        noise.do_apply_to_pattern(as_array(values[r]), Rng(key_for(draws, r), 0))


def keep_gaps(values: Array, clean: Array) -> None:
    for r in range(len(values)):
        for j in lanes(values):
            values[r, j] = clean[r, j] if math.isnan(clean[r, j]) else values[r, j]


def look_up_number(to: Array, items: Array, first: Array, step: Cell, table: Array) -> None:
    """Trials run side by side only if they agree on this number, so the first speaks for all."""
    for j in range(len(to)):
        to[j] = table[first[items[0, 0]] + step[0]]


def copy_row(to: Array, source: Array) -> None:
    for j in range(len(to)):
        to[j] = source[j]
