"""What all the plots share: the figure, the colours, and text that stays text."""

import io
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from neurosim.engine.arena import Array
from neurosim.errors import NeurosimError
from neurosim.layer import Layer

COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
"""Okabe and Ito's palette for colour-blind readers, without its yellow, which is faint on white."""

DASHES = ("-", "--", "-.")
MARKERS = "osD^vPX"
GREY = "#555555"
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}  # a user's "$" is a dollar
SLANTED: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
MOST_NAMES = 80  # along one axis; more could not be read


class NotebookFigure(Figure):
    """A figure that a notebook shows although pyplot never made it."""

    def _repr_png_(self) -> bytes:
        self.savefig(image := io.BytesIO(), format="png", dpi=110)
        return image.getvalue()


def subplots(
    rows: int = 1, columns: int = 1, size: tuple[float, float] | None = None, **options: Any
) -> tuple[Figure, Any]:
    """A new figure and its axes, which pyplot does not hold. Save it with `figure.savefig(path)`.

    Args:
        rows: How many rows of axes.
        columns: How many columns of axes.
        size: The width and height, in inches.
        **options: As for matplotlib's `Figure.subplots`, such as `sharey=True`.
    """
    size = size or (1 + 4 * columns, 0.4 + 3 * rows)
    figure = NotebookFigure(figsize=size, dpi=200, layout="constrained")
    axes = figure.subplots(rows, columns, **options)
    for ax in figure.axes:
        ax.set_prop_cycle(color=COLOURS)
        ax.spines[["top", "right"]].set_visible(False)
    return figure, axes


def axes_or_new(ax: Axes | None, size: tuple[float, float] | None = None) -> Axes:
    if ax is None:
        return subplots(size=size)[1]
    if not isinstance(ax, Axes):
        raise NeurosimError(f"ax must be one matplotlib Axes, not a {type(ax).__name__}.")
    return ax


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def line_style(index: int) -> dict[str, Any]:
    """Dashes tell lines apart once the colours run out."""
    return {"color": colour(index), "linestyle": DASHES[index // len(COLOURS) % len(DASHES)]}


def label_axes(ax: Axes, x: object, y: object) -> None:
    ax.set_xlabel(str(x), **LITERAL)
    ax.set_ylabel(str(y), **LITERAL)


def name_ticks(axis: Axis, names: Sequence[Any] | None, **text: Any) -> None:
    """Put the names at 0, 1, 2 and so on, or whole numbers if there are none or too many."""
    if names is None or len(names) > MOST_NAMES:
        axis.set_major_locator(
            MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True, min_n_ticks=1)
        )
        return
    size = "medium" if len(names) <= 12 else "small" if len(names) <= 40 else "x-small"
    axis.set_ticks(range(len(names)), list(map(str, names)), fontsize=size, **LITERAL, **text)


def add_legend(
    ax: Axes, handles: Sequence[Any], names: Sequence[Any], title: str = "", beside: bool = False
) -> None:
    outside: dict[str, Any] = {"loc": "center left", "bbox_to_anchor": (1, 0.5)}
    place = outside if beside or len(handles) > 4 else {}
    # The names go in afterwards, as matplotlib would drop any that begins with an underscore.
    legend = ax.legend(handles, [" "] * len(handles), edgecolor="none", fontsize="small", **place)
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=str(name), **LITERAL)
    legend.set_title(title)
    legend.get_title().set(size="small", **LITERAL)


def numbers(values: Any, what: str, layout: str, dimensions: Sequence[int]) -> Array:
    """The values as floats, if they have one of these numbers of dimensions."""
    try:
        array = np.asarray(values, float)
    except (TypeError, ValueError):
        raise NeurosimError(f"{what} must be an array of numbers, {layout}.") from None
    if array.ndim not in dimensions or not array.size:
        raise NeurosimError(f"{what} must be {layout}, not of shape {array.shape}.")
    return array


def one_each(names: Any, count: int, what: str, of: str) -> list[Any] | None:
    """The names as a list, if there is one for each thing. A layer stands for its units' names."""
    names = names.names if isinstance(names, Layer) else names
    if names is None:
        return None
    if np.ndim(names) != 1 or len(names) != count:
        raise NeurosimError(
            f"{what} must be a list with one entry for each of the {count} {of}, "
            f"not {np.size(names)}."
        )
    return list(names)
