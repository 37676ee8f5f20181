"""The grammar of Lens example files. Rows count the events of all examples, in order."""

import math
import re
from array import array
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import accumulate, repeat
from typing import NamedTuple

import numpy as np
import scipy.sparse

from neurosim.data.lens_scanner import REAL, WHOLE, Scanner, token
from neurosim.data.patterns import Patterns
from neurosim.engine.arena import Array
from neurosim.errors import NeurosimError, unknown

# A few bytes can stand for any amount of work, so each kind is counted before it is done.
LIMITS = {
    "events in one example": 1_000_000,
    "events in one file": 20_000_000,
    "events listed by selectors": 20_000_000,
    "values given by spans and selectors": 100_000_000,
}
TIMES = ("max:", "min:", "grace:")
DEFAULTS = {"defI:": 0.0, "defT:": 0.0, "actI:": 1.0, "actT:": 1.0} | dict.fromkeys(TIMES, math.nan)

PARAMETER = token("|".join([*DEFAULTS, "proc:"]))
EXAMPLE_FIELD = token(f"name:|freq:|proc:|{WHOLE}")
BODY = token(r"[ITBitb]:|[\[;]")
EVENTS = token(rf"\*|{WHOLE}(?:\s*+-\s*+{WHOLE})?")
RANGE = token("[({]")
RANGE_ITEMS = {"(": token(rf"\)|{WHOLE}"), "{": token(rf"}}|{REAL}")}
INTEGER, STAR, SEMICOLON, BRACKET, END = map(token, (WHOLE, r"\*", ";", r"\]", r"\Z"))


class Range(NamedTuple):
    """Values for units, counted within a group or else over all groups. No units means all."""

    group: str | None
    units: Sequence[int] | None
    values: Sequence[float]


class Side:
    """The inputs or the targets: their groups, and the values given so far."""

    def __init__(self, role: str, sizes: Mapping[str, int]) -> None:
        self.role, self.sizes, self.width = role, sizes, sum(sizes.values())
        self.offsets = dict(zip(sizes, accumulate(sizes.values(), initial=0), strict=False))
        self.rows, self.counts = array("i"), array("i")
        self.units, self.values = array("i"), array("f")
        self.fills = {group: (array("i"), array("f")) for group in sizes}  # from `*`
        self.begin_example()

    def begin_example(self) -> None:
        self.cursor = 0  # the event that takes the next data, unless a selector is waiting
        self.selected: Sequence[int] = ()
        self.given: set[int] = set()

    def add(self, rows: Sequence[int], ranges: Sequence[Range]) -> None:
        """Give these rows the ranges' values, of which the later overwrite the earlier."""
        entries: dict[int, float] = {}
        fills: dict[str, float] = {}
        for group, units, values in reversed(ranges):
            if units is None:
                fills = dict.fromkeys(self.sizes if group is None else [group], values[0]) | fills
                continue
            if group is not None:
                units = [unit + self.offsets[group] for unit in units]
            added = dict(zip(units, values, strict=True))
            for each in fills:
                covered = range(self.offsets[each], self.offsets[each] + self.sizes[each])
                added = {unit: value for unit, value in added.items() if unit not in covered}
            if entries:
                for unit, value in added.items():
                    entries.setdefault(unit, value)
            else:
                entries = added
        self.rows.extend(rows)
        self.counts.extend(repeat(len(entries), len(rows)))
        self.units.fromlist(list(entries) * len(rows))
        self.values.fromlist(list(entries.values()) * len(rows))
        for group, value in fills.items():
            self.fills[group][0].extend(rows)
            self.fills[group][1].extend(repeat(value, len(rows)))

    def patterns(self, defaults: Array, starts: Array | None) -> dict[str, Patterns]:
        """Each group's patterns, given each row's value for the units that it does not mention."""
        places = (np.repeat(np.asarray(self.rows), self.counts), np.asarray(self.units))
        table = scipy.sparse.csr_array((self.values, places), (len(defaults), self.width))
        patterns = {}
        for group, offset in self.offsets.items():
            fill = defaults.astype(np.float32)
            fill[np.asarray(self.fills[group][0])] = self.fills[group][1]
            rows = table[:, offset : offset + self.sizes[group]]
            patterns[group] = Patterns.sparse(rows, fill, starts)
        return patterns


class Parser(Scanner):
    """Reads a whole file.

    Attributes:
        names: Each example's name, or its index if it has none.
        starts: Each example's first row, and then the number of rows.
        set_procs: The header's Tcl code. `example_procs` has it by example, `event_procs` by row.
    """

    def __init__(
        self, text: str, source: object, inputs: Mapping[str, int], targets: Mapping[str, int]
    ) -> None:
        super().__init__(text, source)
        self.inputs, self.targets = Side("input", inputs), Side("target", targets)
        self.sides = {"i": [self.inputs], "t": [self.targets], "b": [self.inputs, self.targets]}
        self.names: list[str | int] = []
        self.frequencies, self.starts = array("d"), array("q", [0])
        self.header = dict(DEFAULTS)
        self.changed = {keyword: (array("i"), array("d")) for keyword in DEFAULTS}  # rows, values
        self.active: dict[str, dict[int, float]] = {}  # actI and actT, for this example's events
        self.set_procs: list[str] = []
        self.example_procs: dict[int, str] = {}
        self.event_procs: dict[int, str] = {}
        self.work: Counter[str] = Counter()

    def read(self, skip: int) -> None:
        """Read everything, after passing over up to `skip` integers."""
        for _ in range(skip):
            self.take(INTEGER)
        while keyword := self.take(PARAMETER):
            if keyword == "proc:":
                self.set_procs.append(self.string("the proc"))
            else:
                self.header[keyword] = self._parameter(keyword)
        self.take(SEMICOLON)
        while self.take(END) is None:
            self._example()

    @property
    def has_procs(self) -> bool:
        return bool(self.set_procs or self.example_procs or self.event_procs)

    def by_row(self, keyword: str) -> Array:
        """A parameter's value in each event."""
        values = np.full(self.starts[-1], self.header[keyword])
        values[np.asarray(self.changed[keyword][0])] = self.changed[keyword][1]
        if keyword in TIMES:
            values[np.isnan(values)] = self.header[keyword]
        return values

    def _count(self, what: str, amount: int) -> None:
        self.work[what] += amount
        if self.work[what] > LIMITS[what]:
            raise self.error(f"this passes the limit of {LIMITS[what]:,} {what}.")

    def _parameter(self, keyword: str) -> float:
        value = self.setting(keyword)
        if keyword in TIMES and value < 0:
            raise self.error(f"{keyword} is a time, so it cannot be {value:g}.")
        return value

    def _example(self) -> None:
        name: str | int = len(self.names)
        frequency, count = 1.0, 1
        while field := self.take(EXAMPLE_FIELD):
            if field == "name:":
                name = self.string("the name")
            elif field == "proc:":
                self.example_procs[len(self.names)] = self.string("the proc")
            elif field == "freq:":
                if not (frequency := self.setting(field)) >= 0:
                    raise self.error(f"freq: must be a number, at least 0, not {frequency:g}.")
            elif not (count := int(field)):
                raise self.error("an example needs at least one event, not 0.")
        if count > 1:
            self.work["events in one example"] = 0
            self._count("events in one example", count)
        self._count("events in one file", count)
        self.active = {"actI:": {}, "actT:": {}}
        self.inputs.begin_example()
        self.targets.begin_example()
        while (mark := self.take(BODY)) != ";":
            if mark is None:
                raise self.expected("more data, a [selector] or the ; that ends the example")
            if mark == "[":
                self._selector(count)
            else:
                self._data(mark, count)
        self.names.append(name)
        self.frequencies.append(frequency)
        self.starts.append(self.starts[-1] + count)

    def _selector(self, count: int) -> None:
        spans = []
        while listed := self.take(EVENTS):
            ends = [0, count - 1] if listed == "*" else [*map(int, re.findall(r"\d+", listed))]
            if "-" in listed and ends[0] >= ends[1]:
                raise self.error(f"the span of events {ends[0]}-{ends[1]} must ascend.")
            if ends[-1] >= count:
                raise self._too_few(count, f"there is no event {ends[-1]}")
            spans.append(range(ends[0], ends[-1] + 1))
        spans = spans or [range(count)]
        self._count("events listed by selectors", sum(map(len, spans)))
        events = spans[0] if len(spans) == 1 else sorted(set().union(*spans))
        self.inputs.selected = self.targets.selected = events
        settings: dict[str, float] = {}
        proc = None
        while keyword := self.take(PARAMETER):
            if keyword == "proc:":
                proc = self.string("the proc")
            else:
                settings[keyword] = self._parameter(keyword)
        if not self.take(BRACKET):
            raise self.expected("a selector's events, then its parameters, then ]")
        for keyword, value in settings.items():
            self._count("values given by spans and selectors", len(events))
            if keyword in self.active:
                self.active[keyword].update(dict.fromkeys(events, value))
            else:
                self.changed[keyword][0].extend(self._rows(events))
                self.changed[keyword][1].extend(repeat(value, len(events)))
        if proc is not None:
            self.event_procs.update(dict.fromkeys(self._rows(events), proc))

    def _rows(self, events: Sequence[int]) -> list[int]:
        return list(map(self.starts[-1].__add__, events))

    def _too_few(self, count: int, fault: str) -> NeurosimError:
        return self.error(
            f"{fault}: the example has {count} event{'s' * (count > 1)}, counted from 0. Is a ; "
            "missing, or the number of events that goes before the data?"
        )

    def _receivers(self, side: Side, count: int) -> Sequence[int]:
        """The events that take a side's next data: those just selected, or else the next."""
        events = side.selected or (side.cursor,)
        if events[0] >= count:
            raise self._too_few(count, f"no event is left for this {side.role}")
        if not side.given.isdisjoint(events):
            event = min(side.given.intersection(events))
            raise self.error(f"event {event} already has its {side.role}.")
        side.selected, side.cursor = (), max(side.cursor, events[-1] + 1)
        return events

    def _data(self, mark: str, count: int) -> None:
        sides = self.sides[mark[0].lower()]
        receivers = [self._receivers(side, count) for side in sides]
        keyword = "actT:" if sides[0] is self.targets else "actI:"
        active = self.active[keyword].get(receivers[0][0], self.header[keyword])
        first = self._dense(sides, None, 0) if mark.isupper() else self._sparse(sides, None, active)
        ranges = [first] if first.values else []
        while opener := self.take(RANGE):
            ranges.append(self._range(opener, sides, active))
        for side, events in zip(sides, receivers, strict=True):
            own = [each for each in ranges if each.group is None or each.group in side.sizes]
            if len(events) > 1:
                copies = (len(events) - 1) * sum(len(each.values) for each in own)
                self._count("values given by spans and selectors", copies)
            if ranges:
                side.given.update(events)
                side.add(self._rows(events), own)

    def _range(self, opener: str, sides: list[Side], active: float) -> Range:
        group, number = None, None
        while (item := self.take(RANGE_ITEMS[opener])) not in (")", "}"):
            if item is not None:
                number = item
                continue
            group = self.string("a group's name or the end of the brackets")
            if not any(group in side.sizes for side in sides):
                kind = " or ".join(side.role for side in sides)
                known = [name for side in sides for name in side.sizes]
                raise self.error(str(unknown(f"{kind} group", group[:80], known)))
        if opener == "(":
            return self._dense(sides, group, int(number or 0))
        return self._sparse(sides, group, active if number is None else self.real(number))

    def _dense(self, sides: list[Side], group: str | None, offset: int) -> Range:
        if values := self.reals():
            self._require_unit(sides, group, offset + len(values) - 1)
        return Range(group, range(offset, offset + len(values)), values)

    def _sparse(self, sides: list[Side], group: str | None, value: float) -> Range:
        units = self.wholes()
        if not units:
            return Range(group, None, [value]) if self.take(STAR) else Range(group, [], [])
        lowest = min(units)
        self._require_unit(sides, group, max(max(units), -lowest))
        if lowest < 0:
            units = self._expand(units)
        return Range(group, units, [value] * len(units))

    def _expand(self, numbers: list[int]) -> list[int]:
        """Units from numbers, of which a negative one ends a span."""
        units: list[int] = []
        for previous, number in zip([-1, *numbers], numbers, strict=False):
            if number >= 0:
                units.append(number)
            elif not 0 <= previous <= -number:
                raise self.error(f"the span of units that ends in {number} needs a lower start.")
            else:
                self._count("values given by spans and selectors", -number - previous)
                units += range(previous + 1, -number + 1)
        return units

    def _require_unit(self, sides: list[Side], group: str | None, unit: int) -> None:
        for side in sides:
            size = side.width if group is None else side.sizes.get(group, math.inf)
            if not size:
                raise self.error(f"the file has {side.role}s, but no {side.role} groups are named.")
            if unit >= size:
                owner = f"the {side.role}s have" if group is None else f"group {group!r} has"
                raise self.error(f"this reaches unit {unit}, but {owner} {size}, counted from 0.")
