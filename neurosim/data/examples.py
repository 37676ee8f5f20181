"""A set of examples."""

import functools
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from neurosim.data.events import Event
from neurosim.data.patterns import Patterns
from neurosim.engine.arena import Array
from neurosim.engine.random import key_of
from neurosim.errors import NeurosimError, look_up, unknown
from neurosim.noise import Noise


def _by_name(given: Mapping[Any, Any] | None) -> dict[str, Any]:
    if given is not None and not hasattr(given, "items"):
        raise NeurosimError(f"Examples take dicts keyed by name, not {type(given).__name__}.")
    return {
        getattr(key, "name", key): each for key, each in ({} if given is None else given).items()
    }


def _patterns(role: str) -> Any:
    def convert(given: Mapping[Any, Any] | None) -> dict[str, Patterns]:
        return {key: Patterns.of(each, f"{role}[{key!r}]") for key, each in _by_name(given).items()}

    return convert


def _column(values: Any) -> Array:
    """One entry for each example. Text stays text, and a list for each example stays a list."""
    if np.isscalar(values):
        raise NeurosimError(
            f"Names and labels need one value for each example, not just {values!r}."
        )
    if isinstance(values, np.ndarray) and values.ndim == 1 and values.dtype.kind in "biuf":
        return values.copy()
    items = list(values)
    if all(isinstance(item, int | float | np.number | np.bool_) for item in items):
        return np.array(items)
    return np.fromiter((str(i) if isinstance(i, str) else i for i in items), object, len(items))


@attrs.frozen(eq=False, repr=False, slots=False)
class Examples:
    """Items to train or test on.

    Args:
        inputs: For each layer, examples x units (dense or SciPy sparse); or for each example a
            sequence, events x units. Beside sequences, a single pattern is held for the whole
            trial. A key that is not a layer is a column for an event to name.
        targets: The same, for targets.
        names: By default, 0, 1, 2 and so on. An item's noise follows from its name.
        labels: More columns, which come back in the results: conditions, frequencies, durations.
        events: The trial's timeline. One event serves each row of a sequence; several take one
            row each.
        input_noise: For each layer, noise on its patterns, drawn afresh at each presentation.
        target_noise: The same, for targets.
    """

    inputs: dict[str, Patterns] = attrs.field(default=None, converter=_patterns("inputs"))
    targets: dict[str, Patterns] = attrs.field(default=None, converter=_patterns("targets"))
    names: Array = attrs.field(
        default=None, kw_only=True, converter=attrs.converters.optional(_column)
    )
    labels: dict[str, Array] = attrs.field(
        default=None,
        kw_only=True,
        converter=lambda given: {key: _column(each) for key, each in _by_name(given).items()},
    )
    events: Sequence[Event] | None = attrs.field(default=None, kw_only=True)
    input_noise: dict[str, Noise] = attrs.field(default=None, kw_only=True, converter=_by_name)
    target_noise: dict[str, Noise] = attrs.field(default=None, kw_only=True, converter=_by_name)

    def __attrs_post_init__(self) -> None:
        columns: dict[str, Any] = self.patterns | {
            f"labels[{k!r}]": v for k, v in self.labels.items()
        }
        if self.names is not None:
            columns["names"] = self.names
        counts = {what: len(column) for what, column in columns.items()}
        if len(set(counts.values())) > 1:
            found = ", ".join(f"{what} has {count}" for what, count in counts.items())
            raise NeurosimError(f"The columns differ in their number of examples: {found}.")
        if not any(counts.values()):
            raise NeurosimError("There are no examples.")
        if self.names is None:
            object.__setattr__(self, "names", np.arange(max(counts.values())))
        for what, patterns in self.patterns.items():
            self._check(what, patterns)
        for layer, noise in (self.input_noise | self.target_noise).items():
            if not isinstance(noise, Noise):
                raise NeurosimError(f"The noise for {layer!r} must be a Noise, not {noise!r}.")

    def _check(self, what: str, patterns: Patterns) -> None:
        if (item := patterns.first_where(np.isinf)) is not None:
            raise NeurosimError(f"{what} has an infinite value in item {self.name(item)}.")
        if patterns.lengths is not None and self.lengths is not None:
            for item in np.flatnonzero((patterns.lengths != self.lengths) | (self.lengths == 0))[
                :1
            ]:
                raise NeurosimError(
                    f"Item {self.name(item)} has {patterns.lengths[item]} events in {what}. Each "
                    "of an item's sequences must have the same length, and at least one event."
                )

    @property
    def patterns(self) -> dict[str, Patterns]:
        """Every column of patterns, under the name that messages give it."""
        roles = {"inputs": self.inputs, "targets": self.targets}
        return {f"{role}[{key!r}]": each for role in roles for key, each in roles[role].items()}

    @functools.cached_property
    def lengths(self) -> Array | None:
        """The number of events in each example, if there are sequences."""
        lengths = (each.lengths for each in self.patterns.values())
        return next((each for each in lengths if each is not None), None)

    @functools.cached_property
    def keys(self) -> Array:
        """What each item's draws follow from: its name, and how many before it share the name."""
        seen: Counter[Any] = Counter()
        keys = np.empty(len(self), np.int64)
        for index, name in enumerate(self.names.tolist()):
            keys[index] = key_of(name, seen[name])
            seen[name] += 1
        return keys

    def name(self, index: Any) -> str:
        """An item's name, as messages show it."""
        return repr(self.names[index : index + 1].tolist()[0])

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, items: Any) -> "Examples":
        """Some of the examples, by name, position, slice or mask. They keep their names."""
        if isinstance(items, str) or (
            np.ndim(items) == 1 and all(isinstance(i, str) for i in items)
        ):
            names = self.names.astype(str)
            wanted = [items] if isinstance(items, str) else list(items)
            for name in sorted(set(wanted) - set(names)):
                raise unknown("item", name, names)
            items = [index for name in wanted for index in np.flatnonzero(names == name)]
        chosen = np.atleast_1d(np.arange(len(self))[items])
        return self.replace(
            inputs={key: each.take(chosen) for key, each in self.inputs.items()},
            targets={key: each.take(chosen) for key, each in self.targets.items()},
            names=self.names[chosen],
            labels={key: each[chosen] for key, each in self.labels.items()},
        )

    def where(self, **labels: Any) -> "Examples":
        """The examples whose labels have these values: `words.where(senses="many")`."""
        chosen = np.ones(len(self), bool)
        for label, value in labels.items():
            column = look_up("label", label, self.labels)
            if not (column == value).any():
                raise unknown("value", value, dict.fromkeys(column.tolist()), f"of label {label!r}")
            chosen &= column == value
        return self[chosen]

    def replace(self, **changes: Any) -> "Examples":
        """A copy with some arguments changed: `words.replace(events=timeline)`."""
        return attrs.evolve(self, **changes)

    def __repr__(self) -> str:
        columns = [*self.patterns, *(f"labels[{key!r}]" for key in self.labels)]
        return f"Examples({len(self)} items: {', '.join(columns)})"
