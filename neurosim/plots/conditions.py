"""Means by condition, with 95% confidence intervals."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import LogFormatter

from neurosim.engine.arena import Array
from neurosim.errors import NeurosimError, unknown
from neurosim.plots import style
from neurosim.study.summaries import summarise

CHOOSE_A_UNIT = "If they are trials x ticks x units, choose a unit, or take the mean over units."


def traces(
    values: Any,
    trials: pd.DataFrame | None = None,
    by: Any = None,
    *,
    x: Sequence[Any] | Array | None = None,
    xlabel: str = "tick",
    ylabel: str = "",
    band: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """The mean time course in each condition: `traces(results["on"], results.trials, "senses")`.

    The band is a 95% confidence interval over participants or, with only one, over trials. A line
    is dotted wherever some of its trials have no value, as they had ended, and is there the mean of
    the rest.

    Args:
        values: Trials x ticks, as a `Trace` gives them; or participants x trials x ticks.
        trials: A table with a row for each trial, in the same order.
        by: The columns of that table that define the conditions. Without a table, a label for each
            trial.
        x: A number or a name for each tick. By default, 0, 1, 2 and so on.
        xlabel: What the ticks are.
        ylabel: What the values are.
        band: Whether to draw the intervals.
        ax: Where to draw.
    """
    values = style.numbers(values, "The traces", "[participants x] trials x ticks", [1, 2, 3])
    if values.ndim == 3 and trials is None and by is None:
        raise NeurosimError(
            f"Traces of shape {values.shape} need their table of trials, if they are participants "
            f"x trials x ticks. {CHOOSE_A_UNIT}"
        )
    values = values.reshape((1,) * (3 - values.ndim) + values.shape)
    people, count, ticks = values.shape
    if trials is None:
        style.one_each(by, count, "Without a table, by", "trials")
        labels = pd.DataFrame({"": [""] * count if by is None else by})
        trials = pd.concat(labels.assign(participant=k) for k in range(people))
        by = None if by is None else ""
    trials, factors = _table(trials, by)
    if len(trials) != people * count:
        raise NeurosimError(
            f"The table has {len(trials)} rows, but the traces hold {people * count} trials. "
            f"{CHOOSE_A_UNIT}"
        )
    x = style.one_each(x, ticks, "x", "ticks") or range(ticks)
    is_named = not pd.api.types.is_numeric_dtype(pd.Series(x))
    places = np.arange(ticks) if is_named else np.array(x)
    values, ax = values.reshape(-1, ticks), style.axes_or_new(ax)

    lines, participants = {}, _participants(trials)
    for index, (name, rows) in enumerate(_conditions(trials, factors)):
        sampled = participants[rows] if len(set(participants)) > 1 else rows
        lines[name] = _draw_mean(ax, places, values[rows], sampled, index, band)
    if is_named:
        style.name_ticks(ax.xaxis, x, **style.SLANTED)
    elif places.dtype.kind == "i":
        style.name_ticks(ax.xaxis, None)
    style.label_axes(ax, "" if is_named and xlabel == "tick" else xlabel, ylabel)
    if factors:
        style.add_legend(ax, list(lines.values()), list(lines), _join(factors))
    return ax


def learning_curves(
    history: Any,
    columns: str | Sequence[str] | None = None,
    by: str | Sequence[str] | None = None,
    *,
    log: bool = False,
    ax: Axes | None = None,
) -> Axes:
    """The error, and each test set's score, by epoch.

    With several participants, the band is a 95% confidence interval over them. A line is dotted
    once some have stopped, and is there the mean of the rest.

    Args:
        history: What `train` returned, or its `epochs` table, or several such tables joined.
        columns: The scores to draw. By default, all.
        by: Columns of the table that define conditions, such as a swept parameter.
        log: Put the scores on a logarithmic scale.
        ax: Where to draw.
    """
    table, factors = _table(getattr(history, "epochs", history), by)
    if columns is None:
        numeric = table.select_dtypes("number").dropna(axis=1, how="all")
        columns = [each for each in numeric if each not in ("participant", "epoch", *factors)]
    columns = _columns(table, columns)
    _columns(table, "epoch")
    if not columns:
        raise NeurosimError("There is no curve to draw: this training had no error and no tests.")
    table = table.assign(participant=_participants(table))
    if table.duplicated(["participant", "epoch", *factors]).any():
        raise NeurosimError(
            "A participant has two rows for one epoch. Give by= the column that sets them apart."
        )

    ax = style.axes_or_new(ax)
    lines: dict[str, Any] = {}
    for name, rows in _conditions(table, factors):
        for column in columns:
            wide = table.iloc[rows].pivot(index="participant", columns="epoch", values=column)
            wide = wide.dropna(axis=1, how="all")  # a test set is scored only now and then
            label = _join([name] * bool(factors) + [column] * (len(columns) > 1))
            lines[label] = _draw_mean(
                ax, wide.columns.to_numpy(), wide.to_numpy(float), wide.index, len(lines), True
            )
    if log:
        ax.set_yscale("log")
        ax.yaxis.set_major_formatter("{x:g}")  # mathtext's parser is not safe on threads
        ax.yaxis.set_minor_formatter(LogFormatter())
    style.name_ticks(ax.xaxis, None)
    style.label_axes(ax, "epoch", columns[0] if len(columns) == 1 else "score")
    if len(lines) > 1:
        style.add_legend(ax, list(lines.values()), list(lines), _join(factors))
    return ax


def means(trials: Any, value: str, by: str | Sequence[str], *, ax: Axes | None = None) -> Axes:
    """Each condition's mean and confidence interval, as `ns.summarise` gives them.

    The interval is over participants, so one participant has none. Trials that timed out are no
    part of a mean, and are counted above it.

    Args:
        trials: What `test` returned, or its `trials` table, or several such tables joined.
        value: The column to average.
        by: The columns that define the conditions. The first runs along the axis, and any others
            are told apart by colour and marker.
        ax: Where to draw.
    """
    trials, factors = _table(getattr(trials, "trials", trials), by)
    if not factors:
        raise NeurosimError("plots.means needs at least one column in by=.")
    summary = summarise(trials, value, factors)
    levels, places = _conditions(summary, factors[:1]), np.empty(len(summary))
    for place, (_, rows) in enumerate(levels):
        places[rows] = place

    ax, bars, series = style.axes_or_new(ax), {}, _conditions(summary, factors[1:])
    for index, (name, rows) in enumerate(series):
        x = places[rows] + 0.4 * (index - (len(series) - 1) / 2) / len(series)
        mean, low, high = summary[["mean", "low", "high"]].to_numpy(float)[rows].T
        colour, marker = style.colour(index), style.MARKERS[index % len(style.MARKERS)]
        bars[name] = ax.errorbar(
            x, mean, [mean - low, high - mean], fmt=marker, color=colour, capsize=3
        )
        for place, timeouts in zip(x, summary["timeouts"].to_numpy()[rows], strict=True):
            if timeouts:
                ax.text(
                    place, 1.02, f"{timeouts} timed out", transform=ax.get_xaxis_transform(),
                    rotation=45, rotation_mode="anchor", size="x-small", color=colour,
                )  # fmt: skip
    names = [name for name, _ in levels]
    style.name_ticks(ax.xaxis, names, **(style.SLANTED if len("".join(names)) > 40 else {}))
    ax.set_xlim(-0.5, len(levels) - 0.5)
    style.label_axes(ax, factors[0], value)
    if factors[1:]:
        style.add_legend(ax, list(bars.values()), list(bars), _join(factors[1:]), beside=True)
    return ax


def _draw_mean(ax: Axes, x: Array, values: Array, sampled: Any, index: int, band: bool) -> Any:
    """One line, from rows x ticks. The rows of each member of the sample are averaged first."""
    wide = pd.DataFrame(values).groupby(np.asarray(sampled)).mean().rename_axis("participant")
    long = wide.reset_index().melt("participant", var_name="tick")
    mean, low, high = summarise(long, "value", "tick")[["mean", "low", "high"]].to_numpy(float).T
    look, whole = style.line_style(index), ~np.isnan(values).any(axis=0)
    (line,) = ax.plot(x, np.where(whole, mean, np.nan), marker="o" if len(x) <= 20 else "", **look)
    line.set_markersize(3)
    if not whole.all():
        ax.plot(x, mean, color=look["color"], linestyle=":")
    if band:
        ax.fill_between(x, low, high, color=look["color"], alpha=0.2, linewidth=0)
    return line


def _table(table: Any, by: Any) -> tuple[pd.DataFrame, list[str]]:
    if not isinstance(table, pd.DataFrame):
        raise NeurosimError(
            f"Expected a table, such as results.trials, not {type(table).__name__}."
        )
    if table.empty:
        raise NeurosimError("The table has no rows.")
    return table, _columns(table, by)


def _columns(table: pd.DataFrame, names: Any) -> list[str]:
    names = [] if names is None else [names] if isinstance(names, str) else list(names)
    for name in names:
        if name not in table:
            raise unknown("column", name, table.columns)
    return names


def _participants(table: pd.DataFrame) -> Array:
    return np.asarray(table.get("participant", np.zeros(len(table))))


def _conditions(table: pd.DataFrame, factors: list[str]) -> list[tuple[str, Array]]:
    """Each condition's name and row numbers, in one order for every plot."""
    if not factors:
        return [("", np.arange(len(table)))]
    groups = table[factors].reset_index(drop=True).groupby(factors, dropna=False, observed=True)
    return [(_join(key), rows.index.to_numpy()) for key, rows in groups]


def _join(names: Sequence[Any]) -> str:
    return ", ".join(map(str, names))
