"""Examples as lines of text, or of JSON."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from neurosim.data.examples import Examples
from neurosim.data.patterns import Patterns

WIDEST_ROW = 16  # a wider pattern is shown as a list of its units
MOST_SHOWN = 12  # of those units, and of an example's events


def _number(value: Any) -> float | int | None:
    """The shortest number that gives this one in single precision."""
    if value != value:
        return None
    short = float(str(np.float32(value)))
    return int(short) if short.is_integer() and abs(short) < 2**53 else short


def _text(value: Any) -> str:
    """A name or a label, with anything that could steer a terminal spelled out."""
    text = f"{value:g}" if isinstance(value, float) else str(value)
    text = text if text.isprintable() else repr(text)
    return text if len(text) <= 60 else text[:57] + "..."


def _events(examples: Examples, item: int) -> int:
    return 1 if examples.lengths is None else int(examples.lengths[item])


def _row(patterns: Patterns, item: int, event: int) -> list[Any]:
    fill, units, values = patterns.entries(item, event)
    row = [_number(fill)] * patterns.width
    for unit, value in zip(units, values, strict=True):
        row[unit] = _number(value)
    return row


def as_json(examples: Examples) -> Iterator[str]:
    """A list with each example's name, frequency and events, whose layers are joined in order."""
    labels, sides = examples.labels, {"input": examples.inputs, "target": examples.targets}
    frequencies = labels.get("freq", labels.get("frequency", np.ones(len(examples))))
    yield "["
    for item, (name, frequency) in enumerate(
        zip(examples.names, frequencies.tolist(), strict=True)
    ):
        events = [
            {
                role: [value for each in side.values() for value in _row(each, item, event)]
                for role, side in sides.items()
            }
            for event in range(_events(examples, item))
        ]
        example = {
            "name": name if isinstance(name, str) else None,
            "freq": _number(frequency) if isinstance(frequency, float | int) else frequency,
            "events": events,
        }
        yield json.dumps(example) + "," * (item + 1 < len(examples))
    yield "]"


def as_text(
    examples: Examples, source: str, count: int, units: Mapping[str, Sequence[str]]
) -> Iterator[str]:
    """A summary, and the first few examples.

    Args:
        units: For some layers, their units' names.
    """
    sides = {"input": examples.inputs, "target": examples.targets}
    events = "" if examples.lengths is None else f", {examples.lengths.sum():,} events"
    yield f"{source}: {len(examples):,} example{'s' * (len(examples) > 1)}{events}"
    summary = {
        f"{role}s": [f"{layer} ({each.width})" for layer, each in side.items()]
        for role, side in sides.items()
    }
    summary["labels"] = [
        f"{_text(label)} ({'text' if isinstance(np.ravel(values[0])[0], str) else 'numbers'})"
        for label, values in examples.labels.items()
    ]
    summary["timing"] = [
        f"{field} {'varies' if isinstance(value, str) else value}"
        for event in examples.events or ()
        for field in ("ticks", "min_ticks", "grace")
        if (value := getattr(event, field))
    ]
    yield from (f"{title + ':':9}{', '.join(items)}" for title, items in summary.items() if items)
    columns = [(role, *column) for role, side in sides.items() for column in side.items()]
    widest = max(len(layer) for _, layer, _ in columns)
    for item in range(min(count, len(examples))):
        labels = (f"  {_text(key)}={_text(each[item])}" for key, each in examples.labels.items())
        yield f"\n{_text(examples.names[item])}{''.join(labels)}"
        for event in range(min(_events(examples, item), MOST_SHOWN)):
            for place, (role, layer, patterns) in enumerate(columns):
                when = "" if examples.lengths is None else f"{'' if place else f'event {event}':10}"
                shown = _pattern(patterns, item, event, units.get(layer))
                yield f"  {when}{role:7}{layer:{widest}}  {shown}"
        if _events(examples, item) > MOST_SHOWN:
            yield f"  ... and {_events(examples, item) - MOST_SHOWN:,} more events"
    if len(examples) > count:
        yield f"\n... and {len(examples) - count:,} more"


def _pattern(patterns: Patterns, item: int, event: int, names: Sequence[str] | None) -> str:
    def show(value: Any) -> str:
        return "-" if value is None else f"{value:g}"

    if patterns.width <= WIDEST_ROW and not names:
        return " ".join(map(show, _row(patterns, item, event)))
    fill, units, values = patterns.entries(item, event)
    listed = [
        _text(names[unit] if names else unit) + f":{show(_number(value))}" * int(value != 1)
        for unit, value in zip(units[:MOST_SHOWN], values, strict=False)
    ]
    listed += [f"... ({len(units)} in all)"] * (len(units) > MOST_SHOWN)
    if not listed:
        return f"all {show(_number(fill))}"
    return f"on: {', '.join(listed)}" + f"; the rest {show(_number(fill))}" * int(fill != 0)
