"""Measures: expressions over a network's state, for monitors, stop conditions and learners.

A measure has one value, or one for each unit. A condition is a measure that is 1 or 0.
"""

import math
from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any, Protocol

import attrs
import numpy as np

from neurosim.engine.arena import Array, Signal
from neurosim.engine.maths import highest
from neurosim.engine.operands import Function
from neurosim.engine.tape import Tape
from neurosim.engine.views import accumulate, as_array, copy_rows, lanes
from neurosim.errors import NeurosimError, unknown


class Reader(Protocol):
    """Where a measure finds the state that it reads, and records its operations."""

    tape: Tape

    def evaluate(self, measure: "Measure") -> Signal: ...
    def quantity(self, layer: Any, name: str) -> Signal: ...
    def settled(self, tolerance: float) -> Signal: ...
    def temporary(self, size: int) -> Signal: ...


def _binary(symbol: str, function: Callable[[Any, Any], Any], swap: bool = False) -> Any:
    def method(self: "Measure", other: Any) -> "Measure":
        a, b = (as_measure(other), self) if swap else (self, as_measure(other))
        if a.size != b.size and 1 not in (a.size, b.size):
            raise NeurosimError(f"{a} has {a.size} values, but {b} has {b.size}.")
        size = max(a.size, b.size)
        text = f"{symbol}({a}, {b})" if symbol.isalpha() else f"({a} {symbol} {b})"
        inputs = (a.spread(size), b.spread(size))
        return Computed(text, size, a.names or b.names, combine, inputs, function)

    return method


@attrs.frozen(eq=False, repr=False)
class Measure:
    """An expression such as `semantics.count_above(0.5) >= 10`.

    Measures take arithmetic, comparisons, `&`, `|`, `~`, `abs`, and indexing by unit or name.
    """

    text: str
    size: int
    names: tuple[str, ...] | None

    def emit(self, reader: Reader) -> Signal:
        """Record the operations that compute this measure, and return where they leave it."""
        raise NotImplementedError

    __add__, __radd__ = (_binary("+", lambda a, b: a + b, swap) for swap in (False, True))
    __sub__, __rsub__ = (_binary("-", lambda a, b: a - b, swap) for swap in (False, True))
    __mul__, __rmul__ = (_binary("*", lambda a, b: a * b, swap) for swap in (False, True))
    __truediv__, __rtruediv__ = (_binary("/", lambda a, b: a / b, swap) for swap in (False, True))
    __lt__ = _binary("<", lambda a, b: a < b)
    __le__ = _binary("<=", lambda a, b: a <= b)
    __gt__ = _binary(">", lambda a, b: a > b)
    __ge__ = _binary(">=", lambda a, b: a >= b)
    __eq__ = _binary("==", lambda a, b: a == b)
    __ne__ = _binary("!=", lambda a, b: a != b)
    __and__ = _binary("&", lambda a, b: (a > 0) & (b > 0))
    __or__ = _binary("|", lambda a, b: (a > 0) | (b > 0))
    __hash__ = object.__hash__
    __array_ufunc__ = None  # so that `array - measure` is a measure too
    _power = _binary("**", lambda a, b: a**b)
    _at_least = _binary("max", lambda a, b: b if b > a else a)
    _at_most = _binary("min", lambda a, b: b if b < a else a)
    _where = _binary("where", lambda a, b: a if b > 0 else math.nan)

    def __pow__(self, power: Any) -> "Measure":
        return self * self if isinstance(power, Real) and power == 2 else self._power(power)

    def __neg__(self) -> "Measure":
        return 0 - self

    def __abs__(self) -> "Measure":
        return attrs.evolve(self.map(abs), text=f"abs({self})")

    def __invert__(self) -> "Measure":
        return (self > 0) == 0

    def __bool__(self) -> bool:
        raise NeurosimError(
            f"{self} has no value until it runs. Join conditions with &, | and ~, each in "
            "brackets, in place of and, or, not or a chain of comparisons."
        )

    def __repr__(self) -> str:
        return self.text

    def __getitem__(self, units: int | str | slice | Sequence[int | str]) -> "Measure":
        chosen = indices_of(units, self.size, self.names, self.text)
        names = self.names and tuple(self.names[index] for index in chosen)
        return Computed(f"{self}[{units!r}]", len(chosen), names, take, (self,), chosen)

    def spread(self, size: int) -> "Measure":
        """This measure with `size` values: a single value is repeated."""
        if self.size == size:
            return self
        return Computed(self.text, size, None, take, (self,), np.zeros(size, np.int64))

    def clip(self, low: Any, high: Any) -> "Measure":
        return self._at_least(low)._at_most(high)

    def where(self, condition: "Measure") -> "Measure":
        """This measure where the condition holds, and NaN where it does not."""
        return self._where(condition)

    def map(self, function: Callable[[float], float]) -> "Measure":
        """A function of one number, applied to each value."""
        text = f"{self}.map({getattr(function, '__name__', function)})"
        return Computed(text, self.size, self.names, transform, (self,), function)

    def _reduce(self, name: str, operation: Callable[..., None], *extra: Any) -> "Measure":
        return Computed(f"{self}.{name}()", 1, None, operation, (self,), *extra)

    def sum(self) -> "Measure":
        return self._reduce("sum", total)

    def mean(self) -> "Measure":
        return attrs.evolve(self.sum() / self.size, text=f"{self}.mean()")

    def max(self) -> "Measure":
        return self._reduce("max", largest, False)

    def min(self) -> "Measure":
        return attrs.evolve(0 - (-self).max(), text=f"{self}.min()")

    def argmax(self) -> "Measure":
        """The index of the largest value; the first, in a tie."""
        return self._reduce("argmax", largest, True)

    def any(self) -> "Measure":
        return self.count_above(0) > 0

    def all(self) -> "Measure":
        return self.count_above(0) == self.size

    def count_above(self, threshold: Any) -> "Measure":
        """How many values exceed the threshold."""
        limits = as_measure(threshold)
        if limits.size not in (1, self.size):
            raise NeurosimError(f"{self} has {self.size} values, but {limits} has {limits.size}.")
        text = f"{self}.count_above({limits})"
        return Computed(text, 1, None, count_above, (self, limits.spread(self.size)))


@attrs.frozen(eq=False, repr=False)
class Computed(Measure):
    """operation(result, *inputs, extra)."""

    operation: Callable[..., None]
    inputs: tuple[Measure, ...]
    extra: Any = None

    def emit(self, reader: Reader) -> Signal:
        operands: list[Any] = [reader.evaluate(each) for each in self.inputs]
        if self.extra is not None:
            operands.append(Function(self.extra) if callable(self.extra) else self.extra)
        result = reader.temporary(self.size)
        reader.tape.emit(self.operation, result, *operands)
        return result


@attrs.frozen(eq=False, repr=False)
class Stored(Measure):
    """Values that are already in a signal: a constant, or what a learner has kept."""

    signal: Signal

    def emit(self, reader: Reader) -> Signal:
        return self.signal

    def spread(self, size: int) -> Measure:
        if self.size == size or self.signal.batch:
            return super().spread(size)
        return Stored(self.text, size, None, Signal.of(np.full(size, self.signal.values[0, 0])))


@attrs.frozen(eq=False, repr=False)
class Quantity(Measure):
    """One of a layer's own arrays."""

    layer: Any
    name: str

    def emit(self, reader: Reader) -> Signal:
        return reader.quantity(self.layer, self.name)


@attrs.frozen(eq=False, repr=False)
class Settled(Measure):
    tolerance: float

    def emit(self, reader: Reader) -> Signal:
        return reader.settled(self.tolerance)


@attrs.frozen(eq=False, repr=False)
class Custom(Measure):
    function: Callable[..., Any]
    inputs: tuple[Measure, ...]

    def emit(self, reader: Reader) -> Signal:
        inputs, result = tuple(map(reader.evaluate, self.inputs)), reader.temporary(self.size)
        reader.tape.emit(apply, result, Function(self.function, single=False), inputs)
        return result


def settled(tolerance: float = 0.0) -> Measure:
    """The condition that no unit's state moves by more than `tolerance` in a tick.

    Where a tick updates only some units, it holds when no unit would move, without noise.
    """
    if not isinstance(tolerance, Real) or not 0 <= float(tolerance) < math.inf:
        raise NeurosimError(f"settled: tolerance must be a number, at least 0, not {tolerance!r}.")
    return Settled(f"settled({tolerance})", 1, None, float(tolerance))


def measure(function: Callable[..., Any], *inputs: Any) -> Measure:
    """A measure from your own function of some measures, each passed to it as a NumPy array.

    The function returns a number or an array. It is called once here, to learn which.
    """
    name, measures = getattr(function, "__name__", "measure"), tuple(map(as_measure, inputs))
    if not measures:
        raise NeurosimError(f"Say what {name} reads: ns.measure({name}, layer.activation).")
    with np.errstate(all="ignore"):
        sample = function(*(np.full(each.size, 0.5, np.float32) for each in measures))
    if sample is None or np.ndim(sample) > 1:
        raise NeurosimError(f"{name} must return a number or a 1-D array, not {sample!r}.")
    return Custom(f"{name}{measures}", np.size(sample), None, function, measures)


def as_measure(value: Any) -> Measure:
    """A measure as it is; a layer as its activation; numbers as a constant."""
    value = getattr(value, "activation", value)
    if isinstance(value, Measure):
        return value
    numbers = np.asarray(value)
    if numbers.dtype.kind not in "biuf" or numbers.ndim > 1:
        raise NeurosimError(f"Expected a measure, such as layer.activation, not {value!r}.")
    text = repr(value) if numbers.ndim == 0 else f"<{numbers.size} values>"
    return Stored(text, numbers.size, None, Signal.of(numbers))


def as_condition(value: Any) -> Measure:
    condition = as_measure(value)
    if condition.size != 1:
        raise NeurosimError(
            f"A condition has one value, but {condition} has {condition.size}. "
            "Reduce it with .any() or .all()."
        )
    return condition


def indices_of(units: Any, size: int, names: Sequence[str] | None, owner: str) -> Array:
    """The positions of units given by index, name, slice, mask or list."""
    if isinstance(units, slice):
        chosen = np.arange(size)[units].tolist()
    elif np.ndim(units) == 1 and np.asarray(units).dtype == bool and len(units) == size:
        chosen = np.flatnonzero(units).tolist()
    else:
        chosen = list(units) if np.ndim(units) else [units]
    places = {name: index for index, name in enumerate(names or ())}
    for unit in chosen:
        if isinstance(unit, str):
            if unit not in places:
                raise unknown("unit", unit, places, f"in {owner}")
        elif not isinstance(unit, int | np.integer) or not -size <= unit < size:
            raise NeurosimError(f"{owner} has units 0 to {size - 1}, and no unit {unit}.")
    if not chosen:
        raise NeurosimError(f"{units!r} selects no unit of {owner}.")
    return np.array([places[u] if isinstance(u, str) else u % size for u in chosen], np.int64)


def combine(result: Array, a: Array, b: Array, function: Any) -> None:
    for r in range(len(result)):
        for j in lanes(result):
            result[r, j] = function(a[r, j], b[r, j])


def transform(result: Array, values: Array, function: Any) -> None:
    for r in range(len(result)):
        for j in lanes(result):
            result[r, j] = function(values[r, j])


def take(result: Array, values: Array, indices: Array) -> None:
    for r in range(len(result)):
        for j in range(len(indices)):
            result[r, j] = values[r, indices[j]]


def total(result: Array, values: Array) -> None:
    for r in range(len(result)):
        running = np.float32(0)
        for j in range(values.shape[1]):
            running = accumulate(running, values[r, j])
        result[r, 0] = running


def count_above(result: Array, values: Array, limits: Array) -> None:
    size = np.int32(values.shape[1])
    for r in range(len(result)):
        count = np.int32(0)
        for j in lanes(values):
            count = accumulate(
                count, np.int32((values[r, j] > limits[r, j]) & (np.int32(j) < size))
            )
        result[r, 0] = count


def largest(result: Array, values: Array, index: bool) -> None:
    for r in range(len(result)):
        best, most = 0, highest(values[r])
        while index and values[r, best] < most:
            best += 1
        result[r, 0] = np.float32(best) if index and most == most else most


def apply(result: Array, function: Any, inputs: tuple[Array, ...]) -> None:
    for r in range(len(result)):
        as_array(result[r])[:] = function(*copy_rows(inputs, r))  # copies, for a measure only reads
