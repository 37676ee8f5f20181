"""Means by condition, with intervals over participants."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from neurosim.data.examples import TRIAL_KEYS
from neurosim.errors import NeurosimError, unknown
from neurosim.simulator.results import Results

STATISTICS = ("measure", "mean", "low", "high", "sd", "se", "participants", "trials", "timeouts")


def summarise(
    trials: pd.DataFrame | Results,
    measures: str | Sequence[str],
    by: str | Sequence[str] = (),
    *,
    confidence: float = 0.95,
) -> pd.DataFrame:
    """A row for each measure in each condition.

    Trials are averaged within each participant first, so each participant counts once. A trial that
    timed out has no value: it is left out of the mean, and counted.

    Args:
        trials: A table with a row for each trial and a `participant` column; or a test's results.
        measures: The columns to average.
        by: The columns whose values make the conditions. A missing value is a condition too.
        confidence: The coverage of the interval, which is Student's t over participants.

    Returns:
        The conditions; `measure`, if given a list; `mean`, `low`, `high`, `sd` and `se` over the
            participants' means; `participants`, how many have a mean; `trials`, all of the
            condition's; and `timeouts`, those flagged in the column MEASURE_timeout.
    """
    from scipy.special import stdtrit  # slow to import

    frame = trials.trials if isinstance(trials, Results) else trials
    if not isinstance(frame, pd.DataFrame):
        raise NeurosimError(f"Expected a table of trials, not {type(frame).__name__}.")
    is_single = isinstance(measures, str)
    measures, by = ([each] if isinstance(each, str) else list(each) for each in (measures, by))
    for name in ("participant", *measures, *by):
        if name not in frame.columns:
            raise unknown("column", name, frame.columns)
    for name in sorted(set(by) & set(STATISTICS)):
        raise NeurosimError(f"The summary has its own column {name!r}; rename that condition.")
    if not measures or not 0 < confidence < 1:
        raise NeurosimError(
            f"summarise needs a measure, and a confidence between 0 and 1; "
            f"it was given {measures} and {confidence}."
        )
    frame = frame.reset_index(drop=True)
    keys = [frame[name] for name in by] or [pd.Series(0, frame.index)]
    options: dict[str, Any] = {"dropna": False, "observed": True}
    conditions = frame.groupby(keys, **options).ngroup()
    labels = frame[by].set_index(conditions).loc[lambda x: ~x.index.duplicated()].sort_index()
    summaries = []
    for name in measures:
        timeouts = frame.get(f"{name}_timeout", pd.Series(False, frame.index)).fillna(False)
        values = _numbers(frame[name]).mask(timeouts.astype(bool))
        means = (
            values.groupby([conditions, frame["participant"]], **options).mean().groupby(level=0)
        )
        mean, count, se = means.mean(), means.count(), means.sem()
        margin = se * stdtrit(count - 1, (1 + confidence) / 2)
        counts = timeouts.astype(int).groupby(conditions)
        columns = (name, mean, mean - margin, mean + margin, means.std(), se, count)
        summaries.append(
            labels.assign(
                **dict(zip(STATISTICS, (*columns, counts.size(), counts.sum()), strict=True))
            )
        )
    return pd.concat(summaries, ignore_index=True).drop(columns=["measure"] * is_single)


def _numbers(column: pd.Series) -> pd.Series:
    column = column.convert_dtypes() if column.dtype == object else column
    if column.dtype.kind not in "biuf":
        raise NeurosimError(f"Column {column.name!r} holds {column.dtype}, which has no mean.")
    return column.astype("Float64").astype(np.float64)


def grand_means(results: Mapping[str, Any]) -> dict[str, float]:
    """The mean of each plain number or, if there is none, of each table's numeric columns."""
    numbers = {
        name: float(np.mean(value))
        for name, value in results.items()
        if isinstance(value, np.ndarray) and value.ndim == 1 and value.dtype.kind in "biuf"
    }
    return numbers or {
        f"{name}.{column}": float(_numbers(values).groupby(table["participant"]).mean().mean())
        for name, table in results.items()
        if isinstance(table, pd.DataFrame)
        for column, values in table.items()
        if column not in TRIAL_KEYS and values.dtype.kind in "biuf"
    }
