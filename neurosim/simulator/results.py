"""What a run found."""

import functools
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np

from neurosim.data.examples import Examples
from neurosim.engine.arena import Array
from neurosim.errors import NeurosimError, look_up
from neurosim.monitors.base import Monitor

if TYPE_CHECKING:
    import pandas as pd


def _table(columns: Mapping[str, Any]) -> "pd.DataFrame":
    import pandas as pd  # slow to import, and not needed until a table is

    return pd.DataFrame(columns)


@attrs.frozen(eq=False, repr=False, slots=False)
class Results:
    """What the monitors recorded. `results[name]` is an array with a row for each trial."""

    participant: int
    examples: Examples
    listing: Array  # each trial's item and repeat
    monitors: Mapping[str, Monitor]
    arrays: Mapping[str, Array]

    def __getitem__(self, name: str) -> Array:
        return look_up("monitor", name, self.arrays)

    @functools.cached_property
    def trials(self) -> "pd.DataFrame":
        """A row for each trial: participant, item, repeat, the labels, and each one-number result."""
        items, labels = self.listing[:, 0], self.examples.labels
        groups = [
            self._when() | {"item": self.examples.names[items], "repeat": self.listing[:, 1]},
            {name: values[items] for name, values in labels.items() if not np.ndim(values[0])},
            *(each.columns(name, self.arrays[name]) for name, each in self.monitors.items()),
        ]
        names = [name for group in groups for name in group]
        for name in {name for name in names if names.count(name) > 1}:
            raise NeurosimError(
                f"Two columns of the results are named {name!r}; rename a label or monitor."
            )
        return _table({name: column for group in groups for name, column in group.items()})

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
