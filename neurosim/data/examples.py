"""A set of examples."""

import functools
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from neurosim.data import combining
from neurosim.data.events import Event
from neurosim.data.patterns import Patterns
from neurosim.engine.arena import Array
from neurosim.engine.random import key_of
from neurosim.errors import NeurosimError, look_up, unknown
from neurosim.noise import Noise

TRIAL_KEYS = ("participant", "epoch", "item", "repeat")  # what tells trials apart in the results


def _by_name(given: Mapping[Any, Any] | None) -> dict[str, Any]:
    if given is not None and not hasattr(given, "items"):
        raise NeurosimError(f"Examples take dicts keyed by name, not {type(given).__name__}.")
    return {
        getattr(key, "name", key): each for key, each in ({} if given is None else given).items()
    }


def _inputs(given: Mapping[Any, Any] | None) -> dict[str, Patterns]:
    return {key: Patterns.of(each, f"inputs[{key!r}]") for key, each in _by_name(given).items()}


def _targets(given: Mapping[Any, Any] | None) -> dict[str, Patterns]:
    return {key: Patterns.of(each, f"targets[{key!r}]") for key, each in _by_name(given).items()}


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


def _labels(given: Mapping[str, Any] | None) -> dict[str, Array]:
    return {key: _column(each) for key, each in _by_name(given).items()}


def _timeline(events: Any) -> Any:
    return [events] if isinstance(events, Event) else events


def per_example(values: Array, starts: Array) -> Any:
    """A label from a value for each event: lists, unless no example's events differ."""
    firsts = values[starts[:-1]]
    held = np.repeat(firsts, np.diff(starts))
    if ((held == values) | ((held != held) & (values != values))).all():
        return firsts
    return [each.tolist() for each in np.split(values, starts[1:-1])]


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

    inputs: dict[str, Patterns] = attrs.field(default=None, converter=_inputs)
    targets: dict[str, Patterns] = attrs.field(default=None, converter=_targets)
    names: Array = attrs.field(
        default=None, kw_only=True, converter=attrs.converters.optional(_column)
    )
    labels: dict[str, Array] = attrs.field(default=None, kw_only=True, converter=_labels)
    events: Sequence[Event] | None = attrs.field(default=None, kw_only=True, converter=_timeline)
    input_noise: dict[str, Noise] = attrs.field(default=None, kw_only=True, converter=_by_name)
    target_noise: dict[str, Noise] = attrs.field(default=None, kw_only=True, converter=_by_name)
    # Whether whole numbers among the names are only places in a set, and may change in a join.
    _numbered: bool = attrs.field(default=False, kw_only=True)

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
            object.__setattr__(self, "_numbered", True)
        for what, patterns in self.patterns.items():
            self._check(what, patterns)
        for layer, noise in (self.input_noise | self.target_noise).items():
            if not isinstance(noise, Noise):
                raise NeurosimError(f"The noise for {layer!r} must be a Noise, not {noise!r}.")

    def _check(self, what: str, patterns: Patterns) -> None:
        if (item := patterns.first_where(np.isinf)) is not None:
            raise NeurosimError(f"{what} has an infinite value in item {self.name(item)}.")
        if patterns.lengths is not None and self.lengths is not None:
            faulty = (patterns.lengths != self.lengths) | (self.lengths == 0)
            for item in np.flatnonzero(faulty)[:1]:
                raise NeurosimError(
                    f"Item {self.name(item)} has {patterns.lengths[item]} events in {what}. Each "
                    "of an item's sequences must have the same length, and at least one event."
                )

    @staticmethod
    def from_table(
        table: Any,
        inputs: Mapping[Any, Any] | None = None,
        targets: Mapping[Any, Any] | None = None,
        *,
        name: str | None = None,
        trial: str | None = None,
        labels: Sequence[str] | Mapping[str, str] | None = None,
        missing: str | None = None,
        decimal: str | None = None,
        sheet: str | None = None,
        encoding: str = "utf-8",
    ) -> "Examples":
        """Read a DataFrame, or a CSV, TSV or xlsx file. Headers match in any case.

        Args:
            inputs: For each layer or layer's name, where its patterns are: `Features`, `Slots`, or
                columns of numbers. These are a list of names, or one name: "x" is the column x,
                whose cells may hold several numbers, or else the columns x1, x2 and so on.
            targets: The same, for targets.
            name: The column of items' names. By default, `trial`, or "item" or "name" if present.
            trial: A column that has one value for all the rows of a trial. The rows are its events.
            labels: The columns to keep as labels, or a dict from new names to those columns. By
                default, all that are not used otherwise, with their names in lower case.
            missing: The text that stands for "no value" (NaN), such as "NA" or "".
            decimal: The decimal mark, "." or ",", if the table leaves it in doubt.
            sheet: The workbook's sheet, if several have the columns.
            encoding: A text file's encoding.
        """
        from neurosim.data.tabular import read_examples  # pandas is slow to import

        file_options = {"sheet": sheet, "encoding": encoding}
        return read_examples(
            table, inputs, targets, name, trial, labels, missing, decimal, file_options
        )

    @staticmethod
    def from_lens(
        path: str | Path,
        inputs: Any = None,
        targets: Any = None,
        *,
        ticks_per_interval: int | None = None,
        missing_input: float | None = None,
        encoding: str = "utf-8",
    ) -> "Examples":
        """Read a Lens example file, which may be compressed. Frequencies become the label "freq".

        Args:
            inputs: The input groups, in the Lens network's order: layers, or sizes by name.
            targets: The same, for output groups.
            ticks_per_interval: The Lens network's, which turns the file's times into ticks.
            missing_input: A number in place of missing inputs (`-`), which an input layer cannot
                take. A layer that has a unit keeps them: they leave its units free.
            encoding: The file's encoding.
        """
        from neurosim.data.lens import read_lens  # SciPy is slow to import

        return read_lens(path, inputs, targets, ticks_per_interval, missing_input, encoding)

    def to_lens(
        self, path: str | Path, *, frequency: str | None = None, ticks_per_interval: int = 1
    ) -> None:
        """Write a Lens example file: patterns, names, frequencies and times, but no other labels.

        Args:
            path: A name that ends in .gz or .bz2 gives a compressed file.
            frequency: The label to write as `freq:`. By default, "freq" if there is one.
            ticks_per_interval: The Lens network's, which turns ticks into the file's times.
        """
        from neurosim.data.lens_writer import write_lens

        write_lens(self, path, frequency, ticks_per_interval)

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

    @functools.cached_property
    def _indices(self) -> Array:
        return np.arange(len(self))

    @functools.cached_property
    def _places(self) -> dict[str, list[int]]:
        places = defaultdict(list)
        for index, name in enumerate(self.names.tolist()):
            places[str(name)].append(index)
        return dict(places)

    def name(self, index: Any) -> str:
        """An item's name, as messages show it."""
        return repr(self.names[index : index + 1].tolist()[0])

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, items: Any) -> "Examples":
        """Some of the examples, by name, position, slice or mask. They keep their names."""
        items = [items] if isinstance(items, str) else items
        if np.ndim(items) == 1 and all(isinstance(each, str) for each in items):
            for name in (name for name in items if name not in self._places):
                raise unknown("item", name, self._places)
            items = np.array([index for name in items for index in self._places[name]], int)
        chosen = np.atleast_1d(self._indices[items])
        return self.replace(
            inputs={key: each.take(chosen) for key, each in self.inputs.items()},
            targets={key: each.take(chosen) for key, each in self.targets.items()},
            names=self.names[chosen],
            numbered=self._numbered,
            labels={key: each[chosen] for key, each in self.labels.items()},
        )

    def where(self, /, **labels: Any) -> "Examples":
        """The examples whose labels have a value, have one of a list of values, or pass a test.

        `words.where(senses="many", length=[3, 4], frequency=lambda f: f > 10)`
        """
        chosen = np.ones(len(self), bool)
        for label, wanted in labels.items():
            values = look_up("label", label, self.labels).tolist()
            test = wanted if callable(wanted) else _is_among(wanted, values, label)
            chosen &= np.fromiter(map(test, values), bool, len(values))
        if not chosen.any():
            raise NeurosimError(f"No example meets the conditions on {' and '.join(labels)}.")
        return self[chosen]

    def split(
        self, share: float, *, seed: int = 0, balance: str | None = None, group: str | None = None
    ) -> tuple["Examples", "Examples"]:
        """Two random parts, each in the original order: `train, test = words.split(0.8)`.

        Args:
            share: The share of the examples, or of the groups, that goes to the first part.
            seed: Fixes the draw.
            balance: A label, each of whose values is split in that share.
            group: A label. Examples that have the same value stay together.
        """
        first = combining.draw_split(self, share, seed, balance, group)
        return self[first], self[~first]

    def join(self, *others: "Examples") -> "Examples":
        """These examples and then the others; also written `words + nonwords`.

        All must have the same layers, events and noise. A label that some lack is NaN or "" there.
        Unnamed items whose numbers are already taken get later ones.
        """
        for other in others:
            if not isinstance(other, Examples):
                raise NeurosimError(f"Only Examples can be joined, not {type(other).__name__}.")
        return self.replace(**combining.joined_columns([self, *others]))

    def __add__(self, other: "Examples") -> "Examples":
        return self.join(other)

    def replace(self, **changes: Any) -> "Examples":
        """A copy with some arguments changed: `words.replace(events=timeline)`."""
        changes.setdefault("numbered", self._numbered and "names" not in changes)
        return attrs.evolve(self, **changes)

    def __repr__(self) -> str:
        columns = [*self.patterns, *(f"labels[{key!r}]" for key in self.labels)]
        return f"Examples({len(self)} items: {', '.join(columns)})"


def _is_among(wanted: Any, values: list[Any], label: str) -> Callable[[Any], bool]:
    if np.ndim(values[0]):
        raise NeurosimError(f"Label {label!r} has a list for each example; test it by a function.")
    known = dict.fromkeys(values)
    listed = list(wanted) if np.iterable(wanted) and not isinstance(wanted, str) else [wanted]
    for value in (value for value in listed if value not in known):
        if isinstance(value, str) != isinstance(values[0], str):
            raise NeurosimError(f"Label {label!r} has values like {values[0]!r}, not {value!r}.")
        raise unknown("value", value, known, f"of label {label!r}")
    return set(listed).__contains__
