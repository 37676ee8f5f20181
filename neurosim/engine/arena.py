"""Named arrays that hold all state."""

import gc
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np

LANES = 8  # values in one vector; every row is padded to a multiple of this
CACHE_LINE = 64
MOST_GARBAGE = 2**28  # bytes
_uncollected = 0

Array: TypeAlias = np.ndarray[Any, Any]
Cell: TypeAlias = np.ndarray[Any, Any]  # one value, at index 0


def padded(size: int) -> int:
    return -(-size // LANES) * LANES


def aligned(rows: int, size: int, dtype: Any = np.float32) -> Array:
    """Zeros of shape (rows, size), each row followed by padding that vector code may write on."""
    length = rows * padded(size) * np.dtype(dtype).itemsize
    raw = np.zeros(length + CACHE_LINE, np.uint8)
    start = -raw.ctypes.data % CACHE_LINE
    return raw[start : start + length].view(dtype).reshape(rows, padded(size))[:, :size]


def collect_garbage_after(nbytes: int) -> None:
    """Count bytes that will end in reference cycles, as a tape's do.

    Python's collector counts objects and not their sizes, so it would let gigabytes pile up.
    """
    global _uncollected
    _uncollected += nbytes
    if _uncollected > MOST_GARBAGE:
        _uncollected = 0
        gc.collect()


class Signal:
    """A padded table of numbers.

    A `batch` signal has one row for each trial that can run at once, and operations see only the
    rows in use. Any other signal with a single row reads the same at every row index.
    """

    __slots__ = ("address", "batch", "values")

    def __init__(self, values: Array, batch: bool = False) -> None:
        self.values, self.batch, self.address = values, batch, values.ctypes.data

    @classmethod
    def of(cls, values: Any, dtype: Any = np.float32) -> "Signal":
        """A padded copy of a number, a row or a table."""
        values = np.atleast_2d(values)
        storage = aligned(values.shape[0], values.shape[1], dtype)
        storage[:] = values
        return cls(storage)

    @property
    def size(self) -> int:
        return self.values.shape[1]

    def __reduce__(self) -> tuple[Any, ...]:
        # A plain copy would lose the padding and keep the old address.
        return Signal.of, (self.values, self.values.dtype)


class Arena:
    """Arrays by name. Asking again for a name gives the same array, so a tape can be rebuilt."""

    def __init__(self, arrays: Mapping[str, Array] | None = None) -> None:
        self.arrays: dict[str, Array] = {}
        self.restore(arrays or {})

    def signal(
        self,
        name: str,
        rows: int,
        size: int,
        start: Any = None,
        dtype: Any = np.float32,
        batch: bool = False,
    ) -> Signal:
        if name not in self.arrays or self.arrays[name].shape != (rows, size):
            self.arrays[name] = aligned(rows, size, dtype)
            if start is not None:
                self.arrays[name][:] = start
        return Signal(self.arrays[name], batch)

    def cell(self, name: str, start: Any = None, dtype: Any = np.int64) -> Cell:
        return self.signal(name, 1, 1, start, dtype).values[0]

    def get(self, name: str) -> Signal | None:
        return Signal(self.arrays[name]) if name in self.arrays else None

    @property
    def nbytes(self) -> int:
        return sum(values.nbytes for values in self.arrays.values())

    def snapshot(self) -> dict[str, Array]:
        return {name: values.copy() for name, values in self.arrays.items()}

    def restore(self, snapshot: Mapping[str, Array]) -> None:
        """Hold exactly the snapshot's arrays, in place where they already exist."""
        for name in self.arrays.keys() - snapshot.keys():
            del self.arrays[name]
        for name, values in snapshot.items():
            rows, size = values.shape
            self.signal(name, rows, size, dtype=values.dtype).values[:] = values

    def __reduce__(self) -> tuple[Any, ...]:
        return Arena, (self.arrays,)
