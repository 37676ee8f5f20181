"""Pictures of which states are alike."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from scipy.cluster import hierarchy

from neurosim.errors import NeurosimError
from neurosim.plots import style

MOST_LEAVES = 500


def trajectories(
    states: Any, names: Sequence[Any] | None = None, *, ax: Axes | None = None
) -> Axes:
    """Each trial's path through the first two principal components of all the states.

    A path runs from an open circle to a filled one. Two units are drawn as they are.

    Args:
        states: Trials x ticks x units, such as a layer's `Trace`; or one trial's ticks x units.
        names: A name for each trial. Trials of one name share a colour.
        ax: Where to draw.
    """
    states = style.numbers(states, "The states", "trials x ticks x units", [2, 3])
    states = states.reshape(-1, *states.shape[-2:])
    names = style.one_each(names, len(states), "names", "trials")
    reached = np.isfinite(states).all(axis=2)  # a short trial's trace ends in NaN
    if states.shape[2] < 2 or reached.sum() < 2:
        raise NeurosimError(
            "Trajectories need at least two units and two states; try plots.traces."
        )
    labels = ["unit 0", "unit 1"]
    if states.shape[2] > 2:
        states = states - states[reached].mean(axis=0)
        _, spread, components = np.linalg.svd(states[reached], full_matrices=False)
        shares = spread**2 / (np.sum(spread**2) or 1)
        labels = [f"component {k + 1} ({shares[k]:.0%} of variance)" for k in range(2)]
        states = states @ components[:2].T

    ax, lines = style.axes_or_new(ax, (5, 4)), {}
    places = {name: place for place, name in enumerate(dict.fromkeys(names or range(len(states))))}
    for name, path, kept in zip(names or range(len(states)), states, reached, strict=True):
        look, path = style.line_style(places[name]), path[kept]
        (lines[name],) = ax.plot(*path.T, marker=".", markersize=3, linewidth=1, **look)
        ax.plot(*path[:1].T, "o", color=look["color"], markerfacecolor="white")
        ax.plot(*path[-1:].T, "o", color=look["color"])
    ax.set_aspect("equal", adjustable="datalim")
    style.label_axes(ax, *labels)
    if names:
        style.add_legend(ax, list(lines.values()), list(lines))
    return ax


def cluster_tree(
    patterns: Any,
    names: Sequence[Any],
    groups: Sequence[Any] | None = None,
    *,
    method: str = "average",
    metric: str = "euclidean",
    ax: Axes | None = None,
) -> Axes:
    """A hierarchical clustering of patterns, such as each word's mean hidden state.

    Args:
        patterns: Items x units. At most 500 items.
        names: A name for each item.
        groups: A category for each item. It colours the tree and has no part in the clustering.
        method: As for SciPy's `linkage`.
        metric: As for SciPy's `linkage`.
        ax: Where to draw.
    """
    patterns = style.numbers(patterns, "The patterns", "items x units", [2])
    count = len(patterns)
    if not 2 <= count <= MOST_LEAVES:
        raise NeurosimError(f"A cluster tree takes from 2 to {MOST_LEAVES} items, not {count}.")
    names = style.one_each(names, count, "names", "items") or range(count)
    groups = style.one_each(groups, count, "groups", "items")
    try:
        merges = hierarchy.linkage(patterns, method, metric)
    except ValueError as error:
        raise NeurosimError(f"These patterns cannot be clustered: {error}") from None

    palette = {name: style.colour(k) for k, name in enumerate(dict.fromkeys(groups or ()))}
    order = hierarchy.leaves_list(merges)
    # Each node's distance, row and colour: first the leaves, then each merge as it is made.
    colours = [palette[group] for group in groups] if groups else ["black"] * count
    nodes = list(zip([0.0] * count, np.argsort(order).astype(float), colours, strict=True))
    ax = style.axes_or_new(ax, (5, max(3, 0.8 + 0.16 * count)))
    for first, second, distance, _ in merges:
        (_, top, one), (_, bottom, other) = pair = nodes[int(first)], nodes[int(second)]
        middle = (top + bottom) / 2
        for start, row, colour in pair:
            ax.plot([start, distance, distance], [row, row, middle], color=colour, linewidth=1.2)
        nodes.append((distance, middle, one if one == other else style.GREY))

    leaves = [str(names[item]) for item in order]
    ax.set_yticks(range(count), leaves, fontsize="small", **style.LITERAL)
    ax.yaxis.tick_right()
    ax.tick_params(axis="y", length=0)
    ax.set(xlim=(1.03 * merges[:, 2].max() or 1, 0), ylim=(count - 0.3, -0.7))
    ax.spines[["left", "top", "right"]].set_visible(False)
    style.label_axes(ax, f"{metric} distance", "")
    if groups:
        keys = [Line2D([], [], color=colour) for colour in palette.values()]
        style.add_legend(ax, keys, list(palette))
    return ax
