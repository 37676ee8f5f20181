"""Pictures of a matrix: activity over time, and weights."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.patches import Patch

from neurosim.errors import NeurosimError
from neurosim.plots import style

MOST_SQUARES = 250_000
CORNERS = np.array([(-0.5, -0.5), (0.5, -0.5), (0.5, 0.5), (-0.5, 0.5)])


def raster(
    values: Any,
    names: Any = None,
    *,
    steps: Sequence[Any] | None = None,
    limits: tuple[float, float] | None = None,
    label: str = "activation",
    ax: Axes | None = None,
) -> Axes:
    """One trial's activity: a row for each unit, and a column for each tick.

    Args:
        values: Ticks x units, such as one trial of a `Trace`. NaN is left blank.
        names: The units' names, or their layer.
        steps: A name for each tick, such as the words of a sentence.
        limits: The values at the ends of the colour scale. By default it starts at 0, or is
            centred on 0 if any value is negative.
        label: What the colours show.
        ax: Where to draw.
    """
    values = style.numbers(values, "The raster's values", "ticks x units", [2])
    names = style.one_each(names, values.shape[1], "names", "units")
    steps = style.one_each(steps, len(values), "steps", "ticks")
    largest = np.abs(values[np.isfinite(values)]).max(initial=0) or 1
    low, high = limits or (-largest if (values < 0).any() else 0, largest)
    ax = style.axes_or_new(ax, (5.5, _inches(names, 3.4)))
    colours = "RdBu_r" if low == -high else "cividis"
    image = ax.imshow(
        values.T, colours, aspect="auto", origin="upper", interpolation="none", vmin=low, vmax=high
    )
    ax.figure.colorbar(image, ax=ax).set_label(label, **style.LITERAL)
    style.name_ticks(ax.xaxis, steps, **style.SLANTED)
    style.name_ticks(ax.yaxis, names)
    style.label_axes(ax, "" if steps else "tick", "" if names else "unit")
    return ax


def hinton(
    weights: Any, senders: Any = None, receivers: Any = None, *, ax: Axes | None = None
) -> Axes:
    """A square for each weight, its area in proportion to the weight's size.

    Args:
        weights: Senders x receivers, as `sim.weights` gives them. At most 250,000.
        senders: The rows' names, or their layer.
        receivers: The columns' names, or their layer.
        ax: Where to draw.
    """
    weights = style.numbers(weights, "The weights", "senders x receivers", [2])
    if weights.size > MOST_SQUARES:
        raise NeurosimError(
            f"{weights.size:,} squares could not be told apart; the limit is {MOST_SQUARES:,}. "
            "Draw a part of the matrix, or use plots.raster."
        )
    if not np.isfinite(weights).all():
        raise NeurosimError(f"Weights must be finite, not {weights[~np.isfinite(weights)][0]}.")
    senders = style.one_each(senders, weights.shape[0], "senders", "rows")
    receivers = style.one_each(receivers, weights.shape[1], "receivers", "columns")
    ax = style.axes_or_new(ax, (1 + _inches(receivers, 4), _inches(senders, 4)))

    rows, columns = np.nonzero(weights)
    shown, largest = weights[rows, columns], np.abs(weights).max()
    sides = 0.9 * np.sqrt(np.abs(shown) / largest)
    squares = np.c_[columns, rows][:, None] + sides[:, None, None] * CORNERS
    negative, positive = style.COLOURS[:2]
    fills = np.where(shown > 0, positive, negative).tolist()
    ax.add_collection(PolyCollection(list(squares), facecolors=fills, linewidths=0))
    ax.set(xlim=(-0.6, weights.shape[1] - 0.4), ylim=(weights.shape[0] - 0.4, -0.6), aspect="equal")
    style.name_ticks(ax.xaxis, receivers, rotation=90)
    style.name_ticks(ax.yaxis, senders)
    style.label_axes(ax, "receiver", "sender")
    keys = [Patch(color=positive), Patch(color=negative)]
    style.add_legend(ax, keys, ["positive", "negative"], f"largest: {largest:.3g}", beside=True)
    return ax


def _inches(names: Sequence[Any] | None, least: float) -> float:
    """Room for these names along an axis."""
    count = len(names or ())
    return max(least, 1 + 0.13 * count) if count <= style.MOST_NAMES else least
