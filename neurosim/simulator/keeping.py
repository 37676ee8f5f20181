"""Where a monitor's findings go: to memory, to a file, or into running means over trials."""

import math
import mmap
import shutil
import uuid
import weakref
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from neurosim.data.examples import Examples
from neurosim.engine.arena import Array, Cell
from neurosim.engine.bytecode import require_assigns
from neurosim.errors import NeurosimError, look_up
from neurosim.monitors.base import Monitor
from neurosim.program.circuit import Circuit

MOST_IN_MEMORY = 2**32  # values, for one monitor in one run


@attrs.define(eq=False)
class Keeper:
    """Keeps a row for each trial in memory. It outlasts any re-recording of the tape.

    Attributes:
        trials: How many there are in each of the run's `epochs`.
        shape: Of one trial's findings: [observations] [x units].
        values: Where operations write, with each trial's findings flattened into a row.
    """

    name: str
    monitor: Monitor
    examples: Examples
    participant: int
    epochs: int
    trials: int
    shape: tuple[int, ...] = ()
    values: Any = None

    @property
    def dtype(self) -> Any:
        return np.float32 if self.monitor.keeps_all else np.float64

    def prepare(self, circuit: Circuit) -> Cell:
        """Make `values`, and return the cell that holds the row of the first running trial."""
        if self.values is None:
            self.values = self._allocate(self.epochs * self.trials, math.prod(self.shape))
        return circuit.clock.done

    def _allocate(self, rows: int, width: int) -> Array:
        self._require_room(rows, "trials")
        return np.full((rows, width), np.nan, self.dtype)

    def _require_room(self, rows: int, what: str) -> None:
        if rows * math.prod(self.shape) > MOST_IN_MEMORY:
            raise NeurosimError(
                f"Monitor {self.name!r} would keep {rows:,} {what} x {math.prod(self.shape):,} "
                f"values; the limit is {MOST_IN_MEMORY:,}. Thin it with every=, average it with "
                "pool=, or send it to a file with to=."
            )

    def after_trial(self, circuit: Circuit) -> None:
        """Record what is to be done with a finished trial's row."""

    def release(self) -> None:
        """Called every few milliseconds while the run goes on."""

    def result(self, epochs: int) -> Array:
        """The findings of the first so many epochs."""
        return self.values.reshape(-1, *self.shape)[: epochs * self.trials]


class FileKeeper(Keeper):
    """Writes to a mapped .npy file, which gets its name only when the run has finished.

    Attributes:
        path: That name; with none, the file is deleted once nothing uses it.
    """

    path: Path | None

    def _allocate(self, rows: int, width: int) -> Array:
        named = str(self.monitor.to).replace("{participant}", str(self.participant))
        self.path = Path(named).expanduser().absolute()
        self.draft = self.path.with_name(f"{self.path.name}.{uuid.uuid4().hex[:8]}.partial")
        needed = rows * width * np.dtype(self.dtype).itemsize
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            if needed > (free := shutil.disk_usage(self.path.parent).free):
                raise OSError(f"it needs {needed:,} bytes, and the disk has {free:,} free")
            table = np.lib.format.open_memmap(self.draft, "w+", self.dtype, (rows, *self.shape))
        except OSError as error:
            raise NeurosimError(f"Monitor {self.name!r} cannot write {named}: {error}") from None
        self.mapping: Any = table.base
        self.discard = weakref.finalize(self, self.draft.unlink, missing_ok=True)
        return table.reshape(rows, width)

    def require_free(self, advice: str = "") -> None:
        if self.path and self.path.exists():
            raise NeurosimError(
                f"Monitor {self.name!r} will not overwrite {self.path}. {advice}Delete it, or "
                "choose another name; {participant} in a name becomes the participant's number."
            )

    def release(self) -> None:
        if hasattr(mmap, "MADV_DONTNEED"):  # written pages then belong to the file alone
            self.mapping.madvise(mmap.MADV_DONTNEED)

    def result(self, epochs: int) -> Array:
        if self.path and self.discard.detach():
            for epoch in range(epochs, self.epochs):  # those that a criterion cut short
                self.values[epoch * self.trials : (epoch + 1) * self.trials] = np.nan
                self.release()
            self.mapping.flush()
            self.require_free(f"This run's values are in {self.draft}. ")
            self.draft = self.draft.rename(self.path)
        return np.load(self.draft, mmap_mode="r")[: epochs * self.trials]


@attrs.frozen(eq=False)
class Pool:
    """A monitor's statistics over the trials of each group. The arrays are groups x its shape."""

    groups: dict[str, Array]
    n: Array
    missing: Array
    mean: Array
    sd: Array


class PoolKeeper(Keeper):
    """Keeps running statistics for each group of trials, in the arena so that they rewind."""

    def prepare(self, circuit: Circuit) -> Cell:
        self._find_groups()
        self.layers = self.epochs if "epoch" in (self.monitor.pool or ()) else 1
        rows, width = self.layers * self.count, math.prod(self.shape)
        self._require_room(8 * rows, "running totals")
        name = f"monitor/{self.name}/pool"
        self.values = circuit.signal(f"{name}/trial", width, dtype=self.dtype).values
        self.totals = [
            circuit.arena.signal(f"{name}/{each}", rows, width, dtype=np.float64).values
            for each in ("n", "missing", "mean", "squares")
        ]
        return circuit.clock.zero

    def _find_groups(self) -> None:
        """Number the items' groups in order of first appearance."""
        known: dict[str, Any] = {"item": self.examples.names, "epoch": None} | self.examples.labels
        where = f"to pool monitor {self.name!r} by"
        chosen = {key: look_up("label", key, known, where) for key in self.monitor.pool or ()}
        chosen.pop("epoch", None)
        for key in [key for key, column in chosen.items() if np.ndim(column[0])]:
            raise NeurosimError(f"Label {key!r}, {where}, has several values for each example.")
        numbers: dict[tuple[str, ...], int] = {}
        self.group_of = np.zeros(len(self.examples), np.int64)
        for item, values in enumerate(zip(*chosen.values(), strict=True)):
            self.group_of[item] = numbers.setdefault(tuple(map(repr, values)), len(numbers))
        firsts = np.unique(self.group_of, return_index=True)[1]
        self.count, self.groups = len(firsts), {key: each[firsts] for key, each in chosen.items()}

    def after_trial(self, circuit: Circuit) -> None:
        items, stride = circuit.signal("items", 1, dtype=np.int64), self.count * (self.layers > 1)
        grouping = (items, self.group_of, circuit.clock.done, self.trials, stride)
        circuit.tape.emit(pool_trials, *self.totals, self.values, *grouping)

    def pool(self, epochs: int, first_epoch: int) -> Pool:
        by_epoch = "epoch" in (self.monitor.pool or ())
        layers = epochs if by_epoch else 1
        groups = {key: np.tile(each, layers) for key, each in self.groups.items()}
        if by_epoch:
            groups = {"epoch": first_epoch + 1 + np.arange(layers).repeat(self.count)} | groups
        n, missing, mean, squares = (
            each[: layers * self.count].reshape(-1, *self.shape) for each in self.totals
        )
        sd = np.sqrt(squares / np.where(n > 1, n - 1, np.nan))
        return Pool(groups, n.astype(int), missing.astype(int), np.where(n, mean, np.nan), sd)

    def result(self, epochs: int) -> Array:
        means = self.pool(epochs, 0).mean
        return means if self.monitor.pool else means[0, ...]


def keeper_for(name: str, monitor: Monitor, *run: Any) -> Keeper:
    if not isinstance(monitor, Monitor) or not hasattr(monitor, "observe"):
        raise NeurosimError(
            f"record[{name!r}] must be a monitor, such as ns.Value(...) or ns.Trace(...), "
            f"not {monitor!r}."
        )
    require_assigns(type(monitor).observe, "result")  # type: ignore[attr-defined]
    kind = PoolKeeper if monitor.pool is not None else FileKeeper if monitor.to else Keeper
    return kind(name, monitor, *run)


def pool_trials(
    n: Array, missing: Array, mean: Array, squares: Array, values: Array, items: Array,
    group_of: Array, done: Cell, trials: int, stride: int,
) -> None:  # fmt: skip
    """Welford's update, which keeps its precision over any number of trials."""
    for r in range(len(items)):
        group = done[0] // trials * stride + group_of[items[r, 0]]
        for j in range(values.shape[1]):
            value = np.float64(values[r, j])
            if math.isnan(value):
                missing[group, j] += 1
                continue
            n[group, j] += 1
            step = value - mean[group, j]
            mean[group, j] += step / n[group, j]
            squares[group, j] += step * (value - mean[group, j])
