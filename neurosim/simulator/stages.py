"""Events, checked against the examples and the network, with every name looked up."""

from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from neurosim.data.events import Event
from neurosim.data.examples import Examples
from neurosim.data.patterns import Patterns
from neurosim.engine.arena import Array
from neurosim.errors import NeurosimError, look_up, unknown
from neurosim.layer import Context, Layer
from neurosim.measures import Measure
from neurosim.network import Network
from neurosim.noise import Noise
from neurosim.program.controls import catalogue, check_setting

MOST_TICKS = 10**12  # in one event


@attrs.frozen(eq=False)
class Source:
    """Values for each example and step: row `first[item] + step * advance` of a table."""

    name: str
    table: Any  # Patterns; or for durations and settings, an array
    first: Array
    advance: int = 0
    noise: Noise | None = None
    has_gaps: bool = False  # whether any value is NaN

    @property
    def has_full_rows(self) -> bool:
        """Whether any pattern has no NaN."""
        rows, fill = self.table.table, self.table.fill
        if fill is None:
            return not np.isnan(rows).any(axis=1).all()
        unlisted = np.isnan(fill) & (np.diff(rows.indptr) < rows.shape[1])
        return not (unlisted | np.isnan(rows.sum(axis=1)).ravel()).all()


@attrs.frozen(eq=False)
class Stage:
    """One declared event. With sequences, it may repeat for each of an example's rows."""

    name: str
    repeats: Array | None
    ticks: Source | None
    min_ticks: Source
    grace: Source
    until: Measure | None
    inputs: dict[Layer, Source]
    targets: dict[Layer, Source]
    external: dict[Layer, Source]
    start: dict[Layer, Source]
    settings: dict[str, Source]


class Resolver:
    """Makes the stages of a run.

    Args:
        ticks: For events that give no length of their own.
        until: The same, for their stop condition.
    """

    def __init__(
        self, network: Network, examples: Examples, ticks: int | str | None, until: Measure | None
    ) -> None:
        self.network, self.examples, self.ticks, self.until = network, examples, ticks, until
        self.named: set[str] = set()  # the columns that events have asked for
        self.row = 0  # of a sequence, for the event in hand
        self.advance = 0

    def stages(self, events: Sequence[Event] | Event | None) -> list[Stage]:
        examples = self.examples
        events = [Event()] if events is None else [events] if isinstance(events, Event) else events
        if not events or not all(isinstance(event, Event) for event in events):
            raise NeurosimError(f"events must be a list of ns.Event, not {events!r}.")
        names = [event.name for event in events]
        for name in {name for name in names if names.count(name) > 1}:
            raise NeurosimError(f"Two events are named {name!r}.")
        if self.ticks is not None and all(event.ticks is not None for event in events):
            raise NeurosimError(f"ticks={self.ticks} would do nothing: every event gives its own.")
        if examples.lengths is not None and len(events) > 1:
            for item in np.flatnonzero(examples.lengths != len(events))[:1]:
                raise NeurosimError(
                    f"There are {len(events)} events, but item {examples.name(item)} is a sequence "
                    f"of {examples.lengths[item]}. Give one event for each row, or one for all."
                )
        self.advance = int(examples.lengths is not None and len(events) == 1)
        stages = []
        for self.row, event in enumerate(events):
            stages.append(self._stage(event, self.until if event is events[-1] else None))
        for role in ("inputs", "targets"):
            for column in getattr(examples, role).keys() - self.named:
                self.network.layer(column, f"in the examples' {role}")
        for role in ("input_noise", "target_noise"):
            for name in getattr(examples, role):
                self.network.layer(name, f"in the examples' {role}")
        return stages

    def _stage(self, event: Event, until: Measure | None) -> Stage:
        examples, where = self.examples, f"in event {event.name!r}"
        external = self._sources(event.external, "external", where)
        start = self._sources(event.start, "start", where)
        for layer in (each for each in start if each.averages == "input"):
            raise NeurosimError(
                f"Layer {layer.name!r} averages its input over time, so an activation that it "
                f"starts with {where} would be gone after a tick. Use integrate='output'."
            )
        given = {"inputs": event.inputs, "targets": event.targets}
        for role in given:
            if given[role] is ...:
                released = {layer.name for layer in (*external, *start) if role == "inputs"}
                layers = self.network.layers.keys() - released
                given[role] = [name for name in getattr(examples, role) if name in layers]
        inputs, targets = (self._sources(given[role], role, where) for role in given)
        for layer in inputs.keys() & {*external, *start}:
            if not inputs[layer].has_gaps:
                raise NeurosimError(
                    f"Layer {layer.name!r} is clamped {where}, so it cannot also be "
                    "started or driven."
                )
        ticks = self.ticks if event.ticks is None else event.ticks
        if until is not None and event.until is not None:
            raise NeurosimError(f"until= is given both to the run and {where}.")
        return Stage(
            event.name,
            examples.lengths if self.advance else None,
            None if ticks is None else self._duration(ticks, f"ticks {where}"),
            self._duration(event.min_ticks, f"min_ticks {where}"),
            self._duration(event.grace, f"grace {where}"),
            until if event.until is None else event.until,
            inputs, targets, external, start,
            {name: self._setting(name, value, where) for name, value in event.set.items()},
        )  # fmt: skip

    def _sources(self, given: Any, role: str, where: str) -> dict[Layer, Source]:
        if not isinstance(given, Mapping):
            keys = [] if given is None else [given] if isinstance(given, str | Layer) else given
            given = {key: getattr(key, "name", key) for key in keys}
        sources = {}
        for key, value in given.items():
            layer = self.network.layer(key, f"for {role} {where}")
            if layer.unit is None and role != ("start" if isinstance(layer, Context) else "inputs"):
                raise NeurosimError(
                    f"Layer {layer.name!r} has no unit, so it takes no {role} {where}."
                )
            sources[layer] = self._source(layer, value, role, where)
        return sources

    def _source(self, layer: Layer, value: Any, role: str, where: str) -> Source:
        examples = self.examples
        if isinstance(value, str):
            pools = (examples.targets, examples.inputs)[:: -1 if role == "targets" else 1]
            if role in ("inputs", "targets") and value == layer.name:
                pools = pools[1:]  # never take a layer's target for its input, unasked
            columns = {key: each for pool in pools for key, each in pool.items()}
            patterns = look_up("column", value, columns, f"for {role} {where}")
            self.named.add(value)
            name, what = value, f"The examples' column {value!r}"
        else:
            name, what = where, f"The pattern for {role} {where}"
            patterns = Patterns.of([self._literal(layer, value)], what)
            if patterns.starts is not None or patterns.first_where(np.isinf) is not None:
                raise NeurosimError(f"{what} must be one row of finite numbers.")
        if patterns.width != layer.size:
            raise NeurosimError(
                f"{what} has {patterns.width} values in each pattern, but layer {layer.name!r} "
                f"has {layer.size} units."
            )
        patterns.require_order(layer.names or (), what, f"layer {layer.name!r}")
        gap = patterns.first_where(np.isnan)
        if gap is not None and (layer.unit is None or role in ("external", "start")):
            raise NeurosimError(
                f"{what} has a missing value (NaN) in item {examples.name(gap)}, but layer "
                f"{layer.name!r} needs a number for each unit's {role.removesuffix('s')}."
            )
        noise = (examples.target_noise if role == "targets" else examples.input_noise).get(
            layer.name
        )
        if not isinstance(value, str):
            return Source(
                name, patterns, np.zeros(len(examples), np.int64), 0, None, gap is not None
            )
        return Source(name, patterns, *self._rows(patterns.starts), noise, gap is not None)

    @staticmethod
    def _literal(layer: Layer, value: Any) -> Any:
        """A pattern, a number for every unit, or values for some units by name."""
        if not isinstance(value, Mapping):
            return np.full(layer.size, value) if np.ndim(value) == 0 else value
        pattern = np.zeros(layer.size)
        for unit, each in value.items():
            pattern[layer.indices(unit)] = each
        return pattern

    def _rows(self, starts: Array | None) -> tuple[Array, int]:
        if starts is None:
            return np.arange(len(self.examples)), 0
        return starts[:-1] + self.row, self.advance

    def _numbers(self, value: Any, what: str) -> Source:
        """A number, or a label that holds a number, or one for each event, for each example."""
        examples = self.examples
        if not isinstance(value, str):
            return Source(what, np.array([value], np.float64), np.zeros(len(examples), np.int64))
        column, starts = look_up("label", value, examples.labels, f"for {what}"), None
        if np.ndim(column[0]):
            if not np.array_equal([np.size(each) for each in column], examples.lengths):  # type: ignore[arg-type]
                raise NeurosimError(f"Label {value!r} must have one number for each event.")
            column, starts = np.concatenate(column), np.cumsum([0, *map(len, column)])
        if column.dtype.kind not in "biuf" or not np.isfinite(column).all():
            raise NeurosimError(f"Label {value!r}, used for {what}, must hold finite numbers.")
        return Source(what, column.astype(np.float64), *self._rows(starts))

    def _duration(self, value: int | str, what: str) -> Source:
        source = self._numbers(value, what)
        for bad in source.table[(source.table < 0) | (source.table % 1 != 0)][:1]:
            raise NeurosimError(f"{what} must be a whole number, at least 0, not {bad:g}.")
        if source.table.max() > MOST_TICKS:
            raise NeurosimError(f"{what} is {source.table.max():g}; the limit is {MOST_TICKS:g}.")
        return attrs.evolve(source, table=source.table.astype(np.int64))

    def _setting(self, name: str, value: Any, where: str) -> Source:
        known = catalogue(all_parts(self.network, self.examples))
        if name not in known:
            raise unknown("parameter", name, known, where)
        if np.ndim(value) or not isinstance(value, str | int | float | np.number):
            raise NeurosimError(f"{name} {where} must be one number, or the name of a label.")
        source = self._numbers(value, f"{name} {where}")
        for each in np.unique(source.table):
            check_setting(known, name, each.item())
        return source


def all_parts(network: Network, examples: Examples) -> list[tuple[str, Any]]:
    """The network's parts and the examples' noise, named as their parameters are."""
    parts = list(network.parts())
    for role in ("input_noise", "target_noise"):
        for layer, noise in getattr(examples, role).items():
            parts.append((noise.name or f"{layer}.{role}", noise))
    return parts
