"""Writing examples as a Lens file."""

import bz2
import gzip
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from neurosim.data.events import Event
from neurosim.data.examples import Examples
from neurosim.data.files import replacing
from neurosim.data.lens import DURATIONS, EVENT_PROCS, EXAMPLE_PROC, SET_PROC
from neurosim.data.lens_scanner import Scanner
from neurosim.data.patterns import Patterns
from neurosim.errors import NeurosimError, look_up
from neurosim.parameters import require_whole

PACKERS: dict[str, Any] = {".gz": gzip, ".Z": gzip, ".bz": bz2, ".bz2": bz2}


def write_lens(
    examples: Examples, path: str | Path, frequency: str | None, ticks_per_interval: int
) -> None:
    """See `Examples.to_lens`."""
    require_whole("ticks_per_interval", ticks_per_interval, 1)
    data = "".join(_lines(examples, frequency, ticks_per_interval)).encode()
    packer = PACKERS.get(Path(path).suffix)
    with replacing(path) as draft:
        draft.write_bytes(packer.compress(data) if packer else data)


def _lines(examples: Examples, frequency: str | None, ticks_per_interval: int) -> Iterator[str]:
    labels, times = examples.labels, _times(examples)
    sides = {"I:": examples.inputs, "T:": examples.targets}
    groups = {name: _string(name) for side in sides.values() for name in side}
    for role, side in zip(("inputs", "targets"), sides.values(), strict=True):
        sizes = ",".join(f"{' '.join(name.split())}:{each.width}" for name, each in side.items())
        yield f"# {role} {sizes}\n"
    for proc in dict.fromkeys(filter(None, labels.get(SET_PROC, ()))):
        yield f"proc: {_string(proc)}\n"
    for keyword in [keyword for keyword, ticks in times.items() if np.ndim(ticks) == 0]:
        yield f"{keyword} {times.pop(keyword) / ticks_per_interval:.12g}\n"
    yield ";\n"
    if frequency is None and "freq" not in labels:
        frequencies = np.ones(len(examples))
    else:
        frequencies = look_up("label", frequency or "freq", labels, "for the frequency")
    if frequencies.dtype.kind not in "biuf" or not (frequencies >= 0).all():
        raise NeurosimError(f"Label {frequency or 'freq'!r} must hold numbers, at least 0.")
    for item, name in enumerate(examples.names.tolist()):
        count = 1 if examples.lengths is None else examples.lengths[item]
        fields = [] if name == item else [f"name: {_string(str(name))}"]
        if frequencies[item] != 1:
            fields.append(f"freq: {float(frequencies[item])}")
        if EXAMPLE_PROC in labels and labels[EXAMPLE_PROC][item]:
            fields.append(f"proc: {_string(labels[EXAMPLE_PROC][item])}")
        yield " ".join([*fields, f"{count}\n"])
        for event in range(count):
            selector = [str(event)]
            for keyword, ticks in times.items():
                selector.append(f"{keyword} {_in(ticks[item], event) / ticks_per_interval:.12g}")
            if EVENT_PROCS in labels and (proc := _in(labels[EVENT_PROCS][item], event)):
                selector.append(f"proc: {_string(proc)}")
            yield f"[{' '.join(selector)}]"
            for mark, side in sides.items():
                ranges = (_ranges(groups[key], each, item, event) for key, each in side.items())
                yield f" {mark}{''.join(ranges)}" if side else ""
            yield "\n"
        yield ";\n"


def _in(value: Any, event: int) -> Any:
    """An event's value, from an example's one value or its list of them."""
    return value[event] if isinstance(value, list | tuple | np.ndarray) else value


def _times(examples: Examples) -> dict[str, Any]:
    """For each of Lens's times that the examples give: ticks, or a label's column of them."""
    if examples.input_noise or examples.target_noise:
        raise NeurosimError("A Lens file cannot hold noise. Take it off with examples.replace().")
    event, *others = examples.events or [Event()]
    timing = {field: getattr(event, field) for field in DURATIONS.values()}
    if others or not event.is_like(Event(event.name, **timing)):
        raise NeurosimError(
            "Only one Event, with ticks, min_ticks and grace, can be written to a Lens file. "
            "Give each event a row of a sequence, or write examples.replace(events=None)."
        )
    times = {}
    for keyword, field in DURATIONS.items():
        if isinstance(ticks := timing[field], str):
            times[keyword] = look_up("label", ticks, examples.labels, f"for {field}")
        elif ticks != getattr(Event(), field):
            times[keyword] = ticks
    return times


def _string(text: str) -> str:
    if re.fullmatch(r"(?!nan)[a-z]\w*", text, re.ASCII | re.IGNORECASE):
        return text
    for written in (f"{{{text}}}", f"{{\n{text}}}", text):
        with suppress(NeurosimError):
            if "\r" not in text and Scanner(written, "").string("") == text:
                return written
    raise NeurosimError(
        f"A Lens file cannot hold the text {text!r}: brackets and quotes must balance, and no line "
        "may begin with # or hold a carriage return."
    )


def _number(value: Any) -> str:
    return "-" if value != value else str(np.float32(value)).removesuffix(".0")


def _ranges(group: str, patterns: Patterns, item: int, event: int) -> str:
    """One group's values in one event: sparse, unless they are many and varied."""
    fill, units, values = patterns.entries(item, event)
    by_value = defaultdict(list)
    for unit, value in zip(units.tolist(), values.tolist(), strict=True):
        by_value[value if value == value else np.nan].append(str(unit))
    if len(by_value) > max(1, patterns.width // 4):
        row = np.full(patterns.width, fill)
        row[units] = values
        return f" ({group}) {' '.join(map(_number, row))}"
    lists = [(fill, ["*"])] * bool(fill) + list(by_value.items())
    return "".join(f" {{{group} {_number(value)}}} {' '.join(each)}" for value, each in lists)
