"""Views of values, layers, weights and the architecture."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from rich.text import Text

from neurosim.console.drawing import (
    View,
    bar,
    heat,
    legend,
    listed,
    number,
    scale_of,
    shrink,
    table,
    text,
    unit_names,
)  # fmt: skip
from neurosim.engine.arena import Array
from neurosim.layer import Context
from neurosim.network import Network
from neurosim.projection import Projection

MOST_ROWS = 48  # named units that get a line each
COLUMNS, ROWS = 20, 16  # of a layer's map


def value_view(title: str, values: Array, names: Sequence[str] | None) -> View:
    if len(values) == 1:
        return View(f"{title} = {number(values[0])}")
    if len(values) > MOST_ROWS:
        cells = heat(shrink(values, 76)[0], scale_of(values))
        return View(f"{title}: {len(values):,} values, {_spread(values)}", cells)
    shown = [f"{names[i]}={number(x)}" if names else number(x) for i, x in enumerate(values)]
    return View(f"{title} = [{', '.join(shown)}]")


def _spread(values: Array) -> str:
    if not len(known := values[~np.isnan(values)]):
        return "all nan"
    return f"{number(known.min())} to {number(known.max())}, mean {number(known.mean())}"


def layer_view(title: str, labels: Sequence[str], panels: Mapping[str, Array]) -> View:
    """The first panel, and beside it any of "change", "target" and "held" that has a number."""
    panels = {
        key: each for i, (key, each) in enumerate(panels.items())
        if i == 0 or not np.isnan(each).all()
    }  # fmt: skip
    values = next(iter(panels.values()))
    scale = scale_of(values, panels.get("target", values), least=float("activation" in panels))
    head = Text.assemble(text(title, "bold"), f": {len(values):,} units, {_spread(values)}")
    if len(values) <= (COLUMNS if labels[0].isdigit() else MOST_ROWS):
        rows = []
        for i, label in enumerate(labels):
            shown = [_cell(key, each[i], scale) for key, each in panels.items()]
            rows.append([label, bar(values[i], scale), *shown])
        return View(head, table(["unit", "", *panels], rows))
    return View(head, *_maps(labels, panels, scale), *_notes(labels, values, panels))


def _cell(panel: str, value: float, scale: float) -> str:
    """With the same decimals down a column. No change, and no target, are left blank."""
    if np.isnan(value) or (panel == "change" and not value):
        return ""
    return format(value, "+" * (panel == "change") + (".3f" if 0.1 <= scale < 1e4 else ".2e"))


def _maps(labels: Sequence[str], panels: Mapping[str, Array], scale: float) -> list[Any]:
    columns, note = {}, ""
    for key, values in panels.items():
        cells, span = shrink(values, COLUMNS * ROWS)
        own = scale_of(values) if key == "change" else scale
        starts = range(0, len(cells), COLUMNS)
        if key != "held":
            columns[key] = [heat(cells[start : start + COLUMNS], own) for start in starts]
        if key == "change" and own != scale and np.any(values):
            note = f" (change: {number(own)})"
    if span > 1:
        note += f"; a cell is the largest of {span} units"
    firsts = [labels[start * span][:12] for start in starts]
    grid = table(["unit", *columns], zip(firsts, *columns.values(), strict=True), left=4)
    return [grid, legend(scale, note)]


def _notes(labels: Sequence[str], values: Array, panels: Mapping[str, Array]) -> list[str]:
    def largest(sizes: Array, shown: Array, signed: bool = False) -> str:
        order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes > 0)]
        return listed([f"{labels[i]} ({number(shown[i], signed)})" for i in order], 3)

    if np.isin(values, (0, 1)).all():
        on = np.flatnonzero(values)
        notes = [f"{len(on):,} on: {listed(unit_names(labels, on), 24)}"]
    else:
        notes = [f"largest: {largest(abs(values), values)}"]
    if (change := panels.get("change")) is not None:
        notes.append(f"just changed: {largest(abs(change), change, True)}")
    if (target := panels.get("target")) is not None:
        notes.append(f"off target: {largest(abs(values - target), values - target, True)}")
    if (held := panels.get("held")) is not None:
        notes.append(f"held: {largest(np.isfinite(held) * 1, held)}")
    return notes


def weights_view(
    projection: Projection, chosen: Sequence[Array], weights: Array, change: Array, when: str
) -> View:
    """A map of some senders' weights to some receivers, and of a change in them."""
    ends = (projection.sender, projection.receiver)
    senders, receivers = (unit_names(e.names, units) for e, units in zip(ends, chosen, strict=True))
    weights, change = weights[np.ix_(*chosen)], change[np.ix_(*chosen)]
    panels = {"weights": weights} | ({"change": change} if change.any() else {})
    shape = f": {len(senders):,} senders (down) x {len(receivers):,} receivers (across)"
    parts: list[Any] = [Text.assemble(text(projection.name, "bold"), shape)]
    if len(receivers) <= 6 and len(senders) <= ROWS:
        for key, each in panels.items():
            rows = [[name, *map(number, row)] for name, row in zip(senders, each, strict=True)]
            parts.append(table([key, *receivers], rows))
    else:
        maps, keys = [], []
        for key, each in panels.items():
            cells, down = shrink(each, ROWS + 4)
            cells, across = shrink(cells, 62 // len(panels), axis=1)
            maps.append([heat(row, scale_of(each)) for row in cells])
            keys.append(legend(scale_of(each), f" {key}: {_spread(each)}"))
        names = [name[:12] for name in senders[::down]]
        parts += [table(["sender", *panels], zip(names, *maps, strict=True), left=3), *keys]
        if down * across > 1:
            parts.append(f"A cell is the largest of {down} x {across} weights.")
    if not change.any():
        return View(*parts, f"Unchanged {when}.")
    i, j = np.unravel_index(np.abs(change).argmax(), change.shape)
    largest = f"{number(change[i, j], True)}, from {senders[i]} to {receivers[j]}"
    return View(*parts, f"{np.count_nonzero(change):,} changed {when}; the most by {largest}.")


def graph_view(network: Network, scheduler: Any) -> View:
    """Each layer, and under it what it receives."""
    parts = []
    for layer in network.layers.values():
        kind = type(layer.unit).__name__ if layer.unit else "input"
        if isinstance(layer, Context):
            kind = f"a copy of {layer.of.name}, one tick late"
        notes = [f"{layer.size:,} units", kind, *[f"dt {layer.dt:g}"] * (layer.dt < 1)]
        notes += _noises(layer.noise, layer.activation_noise)
        parts.append(Text.assemble(text(layer.name, "bold"), text(f": {', '.join(notes)}")))
        links = network.into(layer)
        for link in links:
            p, branch = link.projection, "└" if link is links[-1] else "├"
            flags = [flag for flag in ("symmetric", "one_to_one", "frozen") if getattr(p, flag)]
            notes = [p.name, "{} x {}".format(*p.shape), *flags, *_noises(p.noise, p.weight_noise)]
            source = "bias" if p.is_bias else link.sender.name
            parts.append(text(f"  {branch}─ from {source} ({', '.join(notes)})"))
    return View(*parts, f"scheduler: {scheduler!r}")


def _noises(*noises: Any) -> list[str]:
    return [each.name or type(each).__name__ for each in noises if each]
