"""A sweep's plot: a panel for each score."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

MOST_PANELS, MOST_NAMED_LINES, ACROSS = 12, 12, 3


def draw_sweep(cells: pd.DataFrame, scores: pd.DataFrame, targets: Mapping[str, float]) -> Any:
    """The parameter with most values runs along x, with a line for each setting of the others."""
    import matplotlib as mpl  # slow to import
    from matplotlib.figure import Figure

    counts = cells.nunique(dropna=False)
    along = counts.idxmax()
    others = [name for name in cells if name != along and counts[name] > 1]
    lines = [
        ", ".join(f"{k} = {_short(row[k])}" for k in others) for row in cells.to_dict("records")
    ]
    is_numeric = cells[along].dtype.kind in "iuf"
    places, levels = pd.factorize(cells[along].map(str))
    x = cells[along] if is_numeric else pd.Series(places)
    names = sorted(scores, key=lambda name: (name != "misfit", name not in targets))[:MOST_PANELS]
    columns = max(1, min(ACROSS, len(names)))
    rows = max(1, -(-len(names) // columns))
    colours = mpl.colormaps["viridis"](np.linspace(0, 0.85, len(set(lines))))
    figure = Figure(figsize=(3 * columns + 1.5, 2.5 * rows + 0.3), layout="constrained")
    for place, name in enumerate(names, 1):
        ax = figure.add_subplot(rows, columns, place)
        by_line = scores[name].groupby(pd.Series(lines), sort=False)
        for colour, (line, values) in zip(colours, by_line, strict=True):
            order = x[values.index].sort_values().index
            ax.plot(x[order], values[order], "o-", color=colour, markersize=4, label=line)
        if name in targets:
            ax.axhline(targets[name], color="grey", linestyle="--", label="target")
        if is_numeric and x.min() > 0 and x.max() / x.min() >= 30:
            ax.set_xscale("log")
            ax.xaxis.set_major_formatter("{x:g}")
        if not is_numeric:
            ax.set_xticks(range(len(levels)), levels, parse_math=False)
        ax.set_xlabel(along, parse_math=False)
        ax.set_ylabel(name, parse_math=False)
        ax.spines[["top", "right"]].set_visible(False)
    legend = {
        label: handle
        for ax in figure.axes
        for handle, label in zip(*ax.get_legend_handles_labels(), strict=True)
    }
    if 0 < len(legend) <= MOST_NAMED_LINES:
        key = figure.legend(legend.values(), legend, loc="outside right upper", frameon=False)
        for text in key.get_texts():
            text.set_parse_math(False)
    return figure


def _short(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)
