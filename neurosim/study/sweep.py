"""A study at each point of a grid of parameters."""

import math
import os
from collections.abc import Iterable, Mapping
from concurrent.futures import Executor
from contextlib import nullcontext
from numbers import Real
from typing import Any

import attrs
import numpy as np
import pandas as pd

from neurosim.errors import NeurosimError, look_up
from neurosim.study.folder import Folder
from neurosim.study.grid import Grid
from neurosim.study.loading import ModelLike
from neurosim.study.outcomes import Stacked
from neurosim.study.participants import Group, Progress, check_counts, complete
from neurosim.study.record import record_of
from neurosim.study.study import Study, StudyError, as_table, collect, describe_failures
from neurosim.study.sweep_figure import draw_sweep

COLUMNS = ("participants", "misfit", "best")  # of the table, besides parameters and scores


@attrs.frozen(eq=False, repr=False)
class Sweep:
    """What a grid of studies gave. `sweep[name]` is one of the `results`.

    Attributes:
        table: A row for each cell: its parameters, how many participants finished, the model's
            `scores` and, given targets, `misfit` and `best`.
        results: Each table and number that `run` returned, for all cells and participants, with
            a column for each parameter.
        studies: Each cell's study, arrays and all, in the table's order.
        best: The parameters of the cell nearest to the targets, among those in which every
            participant finished; None if there is none.
        figure: A matplotlib figure of each score against the parameters.
    """

    table: pd.DataFrame
    results: Mapping[str, pd.DataFrame]
    studies: list[Study]
    targets: Mapping[str, float]
    best: dict[str, Any] | None
    figure: Any

    def __getitem__(self, name: str) -> pd.DataFrame:
        return self.results[name]

    def __repr__(self) -> str:
        return f"Sweep({len(self.studies)} cells{f'; best: {self.best}' if self.best else ''})"


def run_sweep(
    model: ModelLike,
    grid: Mapping[str, Iterable[Any]],
    participants: int | None = None,
    *,
    targets: Mapping[str, float] | None = None,
    seed: int = 0,
    workers: int | None = None,
    executor: Executor | None = None,
    out: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> Sweep:
    """Run a study for every combination of some parameters' values.

    Every cell has the same participants, and equals `run_study` with its parameters. The other
    arguments are as for that function.

    Args:
        grid: The values of each parameter: `{"rate": [0.1, 0.2], "epochs": [64, 128]}`.
        targets: Values for some of the model's `scores`. By default, the model's own `targets`.
            A cell's `misfit` is the root mean square of (score - target) / target, in which a
            target of 0 does not divide.
    """
    cells = Grid.of(model, grid)
    first = cells.models[0]
    size = first.participants if participants is None else participants
    check_counts(size, seed, workers, len(cells.models))
    targets = _checked(first.targets if targets is None else targets)
    for each in cells.models:
        each.network()
    folder = None if out is None else Folder(out, cells.record(seed, size))
    with folder.claim(overwrite) if folder else nullcontext():
        groups = [Group(each, seed, size, {}) for each in cells.models]
        for group in groups if folder else ():
            place = folder.path / "cells" / cells.folder_name(group.model)  # type: ignore[union-attr]
            group.store = Folder(place, record_of(group.model, seed, size))
            group.store.open()
        complete(groups, workers, executor, progress)
        studies = [collect(group) for group in groups]
        failures = [
            f"With {cells.label(each.model)}: {describe_failures(each.failures, size)}"
            for each in studies
            if each.failures
        ]
        sweep = _compare(cells, studies, targets) if any(s.participants for s in studies) else None
        if folder and sweep:
            folder.clear_outputs()
            for name, table in {**sweep.results, "sweep": sweep.table}.items():
                folder.write(name, table)
            folder.draw("sweep", sweep.figure)
            folder.note(finished=not failures, targets=targets)
    if failures or sweep is None:
        heading = f"Participants failed in {len(failures)} of {len(studies)} cells."
        raise StudyError("\n".join([heading, *failures[:3]]), sweep)
    return sweep


def _checked(targets: Mapping[str, Any]) -> dict[str, float]:
    numbers = {}
    for name, value in targets.items():
        try:
            numbers[name] = float(value)
        except (TypeError, ValueError):
            numbers[name] = math.nan
        if not math.isfinite(numbers[name]):
            raise NeurosimError(f"The target for {name} must be a finite number, not {value!r}.")
    return numbers


def _scores(study: Study) -> dict[str, float]:
    scores = dict(study.model.scores(study.results)) if study.participants else {}
    for name, value in scores.items():
        if name in COLUMNS:
            raise NeurosimError(f"A score cannot be named {name!r}, which the sweep's table uses.")
        if not isinstance(value, Real) and value is not pd.NA:
            raise NeurosimError(f"Score {name!r} must be one number, not {type(value).__name__}.")
    return {name: math.nan if each is pd.NA else float(each) for name, each in scores.items()}


def _compare(grid: Grid, studies: list[Study], targets: dict[str, float]) -> Sweep:
    cells = pd.DataFrame([grid.cell(each.model) for each in studies])
    scores = pd.DataFrame([_scores(each) for each in studies], cells.index)
    best = None
    if targets:
        errors = [
            (look_up("score", name, dict(scores.items()), "in the targets") - aim) / (aim or 1)
            for name, aim in targets.items()
        ]
        scores["misfit"] = np.sqrt(np.mean(np.square(errors), axis=0))
    counts = pd.DataFrame({"participants": [len(each.participants) for each in studies]})
    table = _beside(cells, counts.join(scores))
    if targets:
        whole = scores["misfit"][[not each.failures for each in studies]].dropna()
        table["best"] = table.index == (whole.idxmin() if len(whole) else -1)
        for index in table.index[table["best"]]:
            best = {name: getattr(studies[index].model, name) for name in grid.names}
    parts: dict[str, list[pd.DataFrame]] = {}
    for index, study in enumerate(studies):
        for name, value in study.results.items():
            if name.casefold() == "sweep":
                raise NeurosimError(f"A result cannot be named {name!r}, as the sweep's table is.")
            if (own := as_table(name, value, study.participants)) is not None:
                parts.setdefault(name, []).append(_beside(cells.iloc[[index] * len(own)], own))
    results = Stacked({name: pd.concat(each, ignore_index=True) for name, each in parts.items()})
    return Sweep(table, results, studies, targets, best, draw_sweep(cells, scores, targets))


def _beside(parameters: pd.DataFrame, table: pd.DataFrame) -> pd.DataFrame:
    """The parameters' columns and then the table's. A name in both becomes set_NAME on the left."""
    clashes = {name: f"set_{name}" for name in parameters if name in (*table, *COLUMNS)}
    return parameters.rename(columns=clashes).reset_index(drop=True).join(table)
