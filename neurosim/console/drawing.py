"""What views are drawn with. Shape carries every value, and colour only repeats its sign."""

import io
import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from rich.console import Console, Group
from rich.table import Table
from rich.text import Text

from neurosim.engine.arena import Array

WIDTH = 80
POSITIVE, NEGATIVE, QUIET = "color(166)", "color(32)", "color(244)"  # legible on black and white
SHADES, DASHES, HEIGHTS = "░▒▓█", "-=≡", "▁▂▃▄▅▆▇█"
HTML = '<pre style="line-height:1.2;font-family:Menlo,Consolas,monospace">{code}</pre>'


class View:
    """Something to look at. It prints as text, in colour through rich, and as HTML in Jupyter."""

    def __init__(self, *parts: Any) -> None:
        self.parts = [text(part) if isinstance(part, str) else part for part in parts]

    def __rich__(self) -> Group:
        return Group(*self.parts)

    def _recorded(self) -> Console:
        console = Console(file=io.StringIO(), width=WIDTH, record=True, force_jupyter=False)
        console.print(self)
        return console

    def __repr__(self) -> str:
        return "\n".join(line.rstrip() for line in self._recorded().export_text().splitlines())

    def _repr_html_(self) -> str:
        return self._recorded().export_html(inline_styles=True, code_format=HTML)


def text(value: Any, style: str = "") -> Text:
    """Text that stays text: neither markup nor a terminal's control codes have any effect."""
    return Text("".join(c if c.isprintable() else repr(c)[1:-1] for c in str(value)), style)


def number(value: Any, signed: bool = False) -> str:
    value, sign = float(value) + 0.0, "+" if signed and value else ""
    if math.isnan(value):
        return "nan"
    return f"{value:{sign}.0f}" if value.is_integer() and abs(value) < 1e9 else f"{value:{sign}.4g}"


def table(heads: Sequence[str], rows: Iterable[Sequence[Any]], left: int = 1) -> Table:
    """The first `left` columns, and any without a heading, are text; the rest are numbers."""
    grid = Table(box=None, pad_edge=False, header_style=QUIET, show_header=any(heads))
    for index, head in enumerate(heads):
        is_text = index < left or not head
        grid.add_column(text(head), justify="left" if is_text else "right", overflow="fold")
    for row in rows:
        grid.add_row(*(each if isinstance(each, Text) else text(each) for each in row))
    return grid


def listed(names: Sequence[Any], most: int = 10) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return (", ".join(map(str, names[:most])) or "none") + more


def unit_names(names: Sequence[str] | None, units: Iterable[int]) -> list[str]:
    return [names[unit] if names else str(unit) for unit in units]


def scale_of(*values: Array, least: float = 0.0) -> float:
    """The size that a full cell stands for."""
    largest = max(np.abs(each).max(where=np.isfinite(each), initial=least) for each in values)
    return float(largest) or 1.0


def heat(values: Array, scale: float) -> Text:
    """A cell for each value."""
    cells = Text(no_wrap=True)
    for share in (np.asarray(values, float) / scale).tolist():
        if not math.isfinite(share):
            cells.append(" " if math.isnan(share) else "!")
        elif abs(share) < 0.05:
            cells.append("·", QUIET)
        else:
            marks, colour = (SHADES, POSITIVE) if share > 0 else (DASHES, NEGATIVE)
            cells.append(marks[min(int(abs(share) * len(marks)), len(marks) - 1)], colour)
    return cells


def legend(scale: float, note: str = "") -> Text:
    ramp = heat(np.array([-1, -0.5, -0.2, 0, 0.2, 0.4, 0.6, 1]), 1)
    return Text.assemble(number(-scale), " ", ramp, " ", number(scale), note, style=QUIET)


def bar(value: float, scale: float, width: int = 12) -> Text:
    length = round(min(abs(value) / scale, 1) * width) if math.isfinite(value) else 0
    return Text("█" * length, POSITIVE) if value > 0 else Text("≡" * length, NEGATIVE)


def shrink(values: Array, most: int, axis: int = 0) -> tuple[Array, int]:
    """At most so many cells, each the value of greatest size in its span; and that span."""
    span = -(-values.shape[axis] // most)
    starts = np.arange(0, values.shape[axis], span)
    high, low = (each.reduceat(values, starts, axis) for each in (np.fmax, np.fmin))
    return np.where(high >= -low, high, low), span


def sparkline(values: Sequence[float] | Array, width: int) -> Text:
    """From the lowest value to the highest; if there are too many, evenly spaced ones."""
    shown = np.asarray(values)[np.linspace(0, len(values) - 1, min(width, len(values)), dtype=int)]
    finite = shown[np.isfinite(shown)]
    low, span = (finite.min(), np.ptp(finite) or 1) if len(finite) else (0, 1)
    marks = [HEIGHTS[round(7 * (x - low) / span)] if np.isfinite(x) else " " for x in shown]
    return Text("".join(marks), POSITIVE, no_wrap=True)
