"""What a run found."""

import functools
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np

from neurosim.data.examples import TRIAL_KEYS, Examples
from neurosim.engine.arena import Array
from neurosim.errors import NeurosimError, look_up, unknown
from neurosim.monitors.base import Monitor
from neurosim.simulator.keeping import Pool
from neurosim.simulator.origin import Origin

if TYPE_CHECKING:
    import pandas as pd

    from neurosim.console.debugger import Debugger


def _table(columns: Mapping[str, Any]) -> "pd.DataFrame":
    import pandas as pd  # slow to import, and not needed until a table is

    return pd.DataFrame(columns)


@attrs.frozen(eq=False, repr=False, slots=False)
class Results:
    """What the monitors recorded. `results[name]` is an array with a row for each trial.

    For a monitor with `pool=`, it is the mean, with a row for each group if there are groups.
    """

    participant: int
    examples: Examples
    listing: Array  # each trial's item and repeat
    monitors: Mapping[str, Monitor]
    arrays: Mapping[str, Array]
    pools: Mapping[str, Pool] = attrs.field(factory=dict, kw_only=True)
    origin: Origin | None = attrs.field(default=None, kw_only=True)

    def __getitem__(self, name: str) -> Array:
        return look_up("monitor", name, self.arrays)

    @functools.cached_property
    def trials(self) -> "pd.DataFrame":
        """A row for each trial: participant, item, repeat, labels, and each one-number result."""
        items, labels = self.listing[:, 0], self.examples.labels
        groups = [
            self._keys(),
            {name: values[items] for name, values in labels.items() if not np.ndim(values[0])},
        ]
        for name, monitor in self.monitors.items():
            if monitor.pool is None:
                groups.append(monitor.columns(name, self.arrays[name]))
        names = [name for group in groups for name in group]
        for name in {name for name in names if names.count(name) > 1}:
            raise NeurosimError(
                f"Two columns of the results are named {name!r}; rename a label or monitor."
            )
        return _table({name: column for group in groups for name, column in group.items()})

    def pooled(self, name: str) -> "pd.DataFrame":
        """A pooled monitor's mean and sd, with a row for each group, tick or event, and unit.

        `n` counts the trials that gave a number, and `missing` those that had timed out or ended.
        """
        pool, monitor = look_up("pooled monitor", name, self.pools), self.monitors[name]
        group, *places = np.indices(pool.mean.shape).reshape(pool.mean.ndim, -1)
        columns = {key: each[group] for key, each in pool.groups.items()}
        if monitor.keeps_all and monitor.at == "tick":
            columns["tick"] = (places[0] + (not monitor.sees_onset)) * monitor.every
        elif monitor.keeps_all and monitor.at == "event":
            columns["event"] = places[0] + 1
        if monitor.measure.size > 1:
            names = monitor.measure.names
            columns["unit"] = np.take(names, places[-1]) if names else places[-1]
        for key in ("mean", "sd", "n", "missing"):
            columns[key] = getattr(pool, key).ravel()
        return _table({"participant": self.participant, **columns})

    def replay(
        self, row: Any = None, *, item: Any = None, repeat: int | None = None, **options: Any
    ) -> "Debugger":
        """Step through one of these trials, with the weights and the noise that it had.

        Args:
            row: A row of `trials`, or its number.
            item: In place of a row, the first trial of the item with this name, and this `repeat`.
            **options: `vocabulary`, as for `Simulator.debug`.
        """
        from neurosim.console.debugger import replay

        if self.origin is None:
            raise NeurosimError(
                "These results cannot be replayed: they were copied from another process, or "
                "their run was edited in the debugger."
            )
        number = self._find(row, {"item": item, "repeat": repeat})
        return replay(self.origin.revive(), number, **options)

    def _find(self, row: Any, wanted: dict[str, Any]) -> int:
        """A trial's number. A row is known by its contents, for sorting a table may renumber it."""
        wanted = {key: each for key, each in wanted.items() if each is not None}
        count, names = len(self.listing), self.examples.names
        if (row is None) == (not wanted):
            raise NeurosimError("Say which trial to replay: give a row of .trials, or item=.")
        if isinstance(row, int | np.integer):
            if not -count <= row < count:
                raise NeurosimError(f"There are {count} trials, and so no row {row}.")
            return int(row) % count
        if hasattr(row, "iloc") and row.ndim == 2:
            if len(row) != 1:
                raise NeurosimError(f"Give one row to replay, not {len(row)}.")
            row = row.iloc[0]
        if row is not None:
            given = row._asdict() if hasattr(row, "_asdict") else row
            if isinstance(given, str) or "item" not in given:
                raise NeurosimError("Give a row of .trials that has its item, or give item=.")
            wanted = {key: given[key] for key in TRIAL_KEYS if key in given}
        if "item" in wanted and wanted["item"] not in names.tolist():
            raise unknown("item", wanted["item"], names)
        columns, fits = self._keys(), np.ones(count, bool)
        for key in wanted.keys() & columns.keys():
            fits &= columns[key] == wanted[key]
        found = np.flatnonzero(fits)
        if len(found) > 1 and (label := getattr(row, "name", -1)) in found:
            return int(label)
        if len(found) == 0 or (len(found) > 1 and row is not None):
            what = ", ".join(f"{key} {each}" for key, each in wanted.items())
            raise NeurosimError(f"{len(found)} of these trials have {what}; give a row's number.")
        return int(found[0])

    def _keys(self) -> dict[str, Any]:
        items, repeats = self.listing.T
        return self._when() | {"item": self.examples.names[items], "repeat": repeats}

    def _when(self) -> dict[str, Any]:
        return {"participant": np.full(len(self.listing), self.participant)}

    def __repr__(self) -> str:
        shapes = "".join(f", {name}: {each.shape}" for name, each in self.arrays.items())
        return f"Results({len(self.listing)} trials{shapes})"


@attrs.frozen(eq=False, repr=False, slots=False)
class History(Results):
    """What training found. Trials are listed only if something was recorded."""

    first_epoch: int
    by_epoch: Mapping[str, Array]

    @property
    def error(self) -> Array:
        """The loss summed over each epoch, each trial's as it ran; NaN if the learner has none."""
        return self.by_epoch["error"]

    @functools.cached_property
    def epochs(self) -> "pd.DataFrame":
        """A row for each epoch, counting from 1: participant, epoch, error, and each test set."""
        numbers = self.first_epoch + 1 + np.arange(len(self.error))
        return _table({"participant": self.participant, "epoch": numbers, **self.by_epoch})

    def _when(self) -> dict[str, Any]:
        epochs = self.first_epoch + 1 + np.arange(len(self.error))
        return super()._when() | {
            "epoch": np.repeat(epochs, len(self.listing) // max(1, len(epochs)))
        }

    def __repr__(self) -> str:
        last = f", last error {self.error[-1]:.6g}" if len(self.error) else ""
        return f"History({len(self.error)} epochs{last})"
