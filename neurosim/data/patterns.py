"""One column of a set of examples: a pattern, or a sequence of patterns, for each."""

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from neurosim.engine.arena import Array, Signal
from neurosim.errors import NeurosimError


@attrs.frozen(eq=False)
class Patterns:
    """Rows of values, and which example each belongs to.

    Attributes:
        rows: A dense signal, or a SciPy CSR array.
        starts: For sequences, each example's first row, and then the number of rows.
        fill: For sparse rows, the value in each row of the units that it leaves out.
        units: The columns' names, if they had any.
    """

    rows: Any
    starts: Array | None = None
    fill: Array | None = None
    units: tuple[str, ...] = ()

    @classmethod
    def of(cls, values: Any, what: str, starts: Any = None, fill: Any = 0.0) -> "Patterns":
        """From examples x units (dense or SciPy sparse), or events x units for each example."""
        if isinstance(values, Patterns):
            return values
        starts = None if starts is None else np.asarray(starts, np.int64)
        if hasattr(values, "tocsr"):
            if values.ndim != 2:
                raise NeurosimError(f"{what} must be examples x units, not shape {values.shape}.")
            rows = values.tocsr().astype(np.float32)
            rows.sum_duplicates()
            return cls(rows, starts, np.full(rows.shape[0], fill, np.float32))
        units = tuple(map(str, getattr(values, "columns", ())))
        if hasattr(values, "to_numpy"):
            values = values.to_numpy()
        try:
            if len(values) and np.ndim(values[0]) == 2:
                starts = np.cumsum([0, *map(len, values)])
                _require_same_width(what, [np.shape(each)[1:] for each in values])
                values = np.concatenate(values)
            elif not isinstance(values, np.ndarray) or values.dtype == object:
                _require_same_width(what, [np.shape(each) for each in values])
                values = list(values)
            table = np.asarray(values, np.float32)
        except NeurosimError:
            raise
        except (TypeError, ValueError, KeyError) as error:
            raise NeurosimError(
                f"{what} must hold a row of numbers for each example: {error}"
            ) from None
        if table.ndim not in (1, 2):
            raise NeurosimError(f"{what} must be examples x units, not shape {table.shape}.")
        return cls(Signal.of(table[:, None] if table.ndim == 1 else table), starts, None, units)

    @classmethod
    def sparse(cls, rows: Any, fill: Array, starts: Array | None = None) -> "Patterns":
        """From a CSR array, without those of its entries that equal their row's fill."""
        needed = np.flatnonzero(rows.data != np.repeat(fill, np.diff(rows.indptr)))
        if len(needed) < rows.nnz:
            ends = np.searchsorted(needed, rows.indptr).astype(rows.indptr.dtype)
            rows = type(rows)((rows.data[needed], rows.indices[needed], ends), rows.shape)
        return cls(rows, starts, fill)

    @classmethod
    def join(cls, parts: Sequence["Patterns"]) -> "Patterns":
        """One after another. The parts have one width, and all or none are sequences."""
        starts, units = None, max((part.units for part in parts), key=len)
        if parts[0].starts is not None:
            starts = np.concatenate([[0], *(part.lengths for part in parts)]).cumsum()  # type: ignore[arg-type]
        if not any(part.is_sparse for part in parts):
            return cls(
                Signal.of(np.concatenate([part.table for part in parts])), starts, None, units
            )
        import scipy.sparse  # slow to import, and already loaded if any part is sparse

        rows = scipy.sparse.vstack([scipy.sparse.csr_array(part.table) for part in parts], "csr")
        fills = [np.zeros(len(p.table), np.float32) if p.fill is None else p.fill for p in parts]
        return cls(rows, starts, np.concatenate(fills), units)

    @property
    def is_sparse(self) -> bool:
        return not isinstance(self.rows, Signal)

    @property
    def table(self) -> Any:
        return self.rows if self.is_sparse else self.rows.values

    @property
    def width(self) -> int:
        return self.table.shape[1]

    @property
    def lengths(self) -> Array | None:
        return None if self.starts is None else np.diff(self.starts)

    def __len__(self) -> int:
        return self.table.shape[0] if self.starts is None else len(self.starts) - 1

    def __getitem__(self, example: int) -> Array:
        """One example's pattern, or its events x units."""
        rows = self.take(np.array([range(len(self))[example]])).dense()
        return rows[0] if self.starts is None else rows

    def dense(self) -> Array:
        """A copy of all the rows."""
        if self.fill is None:
            return self.table.copy()
        values = np.repeat(self.fill[:, None], self.width, axis=1)
        entries = self.rows.tocoo()
        values[entries.row, entries.col] = entries.data
        return values

    def entries(self, example: int, event: int) -> tuple[float, Array, Array]:
        """One row: the value that most units have, and the other units with their values."""
        row = example if self.starts is None else self.starts[example] + event
        if self.fill is None:
            units = np.flatnonzero(self.table[row])
            return 0.0, units, self.table[row, units]
        span = slice(*self.rows.indptr[row : row + 2])
        return self.fill[row], self.rows.indices[span], self.rows.data[span]

    def held(self, lengths: Array) -> "Patterns":
        """As sequences: a single pattern is repeated for each of its example's events."""
        if self.starts is not None:
            return self
        rows = self.take(np.repeat(np.arange(len(self)), lengths))
        return attrs.evolve(rows, starts=np.concatenate([[0], lengths]).cumsum())

    def without_gaps(self, value: float) -> "Patterns":
        """With this value in place of each NaN."""
        if self.fill is None:
            return attrs.evolve(self, rows=Signal.of(np.nan_to_num(self.table, nan=value)))
        rows = self.rows.copy()
        rows.data = np.nan_to_num(rows.data, nan=value)
        return attrs.evolve(self, rows=rows, fill=np.nan_to_num(self.fill, nan=value))

    def take(self, examples: Array) -> "Patterns":
        rows, starts = examples, None
        if self.starts is not None:
            lengths = self.starts[examples + 1] - self.starts[examples]
            starts = np.concatenate([[0], np.cumsum(lengths)])
            rows = np.arange(starts[-1]) + np.repeat(self.starts[examples] - starts[:-1], lengths)
        if self.fill is None:
            return Patterns(Signal.of(self.table[rows]), starts, None, self.units)
        return Patterns(self.rows[rows], starts, self.fill[rows], self.units)

    def require_order(self, names: Sequence[str], what: str, where: str) -> None:
        """Refuse columns that have these very names, in another order."""
        ours, theirs = ([name.casefold() for name in each] for each in (self.units, names))
        if ours != theirs and sorted(ours) == sorted(theirs):
            place = next(k for k, name in enumerate(ours) if name != theirs[k])
            raise NeurosimError(
                f"{what} has {self.units[place]!r} where {where} has {names[place]!r}. "
                "Put the units in the same order."
            )

    def first_where(self, test: Any) -> int | None:
        """The first example that has a value for which the test, a NumPy function, is true."""
        if self.fill is None:
            rows = np.flatnonzero(test(self.table).any(axis=1))
        else:
            ends = self.rows.indptr
            listed = np.searchsorted(ends, np.flatnonzero(test(self.rows.data))[:1], "right") - 1
            filled = np.flatnonzero(test(self.fill) & (np.diff(ends) < self.width))
            rows = np.union1d(listed, filled[:1])
        if not len(rows):
            return None
        return int(
            rows[0] if self.starts is None else np.searchsorted(self.starts, rows[0], "right") - 1
        )


def _require_same_width(what: str, shapes: list[tuple[int, ...]]) -> None:
    for index, shape in enumerate(shapes):
        if shape != shapes[0]:
            raise NeurosimError(
                f"{what}: example {index} has patterns of shape {shape}, but example 0 has "
                f"{shapes[0]}."
            )
