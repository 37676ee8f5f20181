"""The cells of a sweep."""

import itertools
import math
import os
import re
from collections.abc import Iterable, Mapping
from typing import Any

import attrs

from neurosim.engine.freezing import digest
from neurosim.errors import NeurosimError
from neurosim.study.loading import ModelLike, find_model, load_model
from neurosim.study.model import Model
from neurosim.study.record import record_of
from neurosim.study.settings import plain

MOST_CELLS = 100_000


@attrs.frozen(eq=False)
class Grid:
    """The cells: every combination of the parameters' values, the last varying fastest."""

    names: list[str]
    models: list[Model]

    @classmethod
    def of(cls, model: ModelLike, values: Mapping[str, Iterable[Any]]) -> "Grid":
        if not values:
            raise NeurosimError("A sweep needs values to try, as in --set rate=0.1,0.2.")
        lists = {
            name: list(each) if isinstance(each, Iterable) and not isinstance(each, str) else [each]
            for name, each in values.items()
        }
        for name in (name for name, each in lists.items() if not each):
            raise NeurosimError(f"The sweep has no values for {name}.")
        if (count := math.prod(map(len, lists.values()))) > MOST_CELLS:
            raise NeurosimError(f"The grid has {count:,} cells; the limit is {MOST_CELLS:,}.")
        cells = [dict(zip(lists, each, strict=True)) for each in itertools.product(*lists.values())]
        base = find_model(os.fspath(model)) if isinstance(model, str | os.PathLike) else model
        grid, seen = cls(list(lists), [load_model(base, cell) for cell in cells]), set()
        for each in grid.models:
            if (label := grid.label(each)) in seen:
                raise NeurosimError(f"The grid has {label} twice.")
            seen.add(label)
        return grid

    def cell(self, model: Model) -> dict[str, Any]:
        """The swept parameters of one of the models, each as a single number or text."""
        values = {name: plain(getattr(model, name)) for name in self.names}
        return {k: str(v) if isinstance(v, list | dict) else v for k, v in values.items()}

    def label(self, model: Model) -> str:
        return ",".join(f"{name}={value}" for name, value in sorted(self.cell(model).items()))

    def folder_name(self, model: Model) -> str:
        label = self.label(model)
        safe = re.sub(r"[^a-z0-9_.,=+-]", "_", label.lower())[:100]
        return label if safe == label else f"{safe}-{digest(label)[:8]}"

    def record(self, seed: int, participants: int) -> dict[str, Any]:
        """What the sweep's own run.json says."""
        record, cells = record_of(self.models[0], seed, participants), map(self.cell, self.models)
        columns = zip(self.names, zip(*(cell.values() for cell in cells), strict=True), strict=True)
        grid = {name: list(dict.fromkeys(values)) for name, values in columns}
        fixed = {name: each for name, each in record["parameters"].items() if name not in grid}
        return record | {"parameters": fixed, "grid": grid}
