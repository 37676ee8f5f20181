"""Examples from Lens's files."""

import re
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from neurosim.data.events import Event
from neurosim.data.examples import Examples, per_example
from neurosim.data.lens_parser import Parser
from neurosim.data.lens_scanner import GAP, read_text
from neurosim.engine.arena import Array
from neurosim.errors import NeurosimError
from neurosim.layer import Layer
from neurosim.parameters import require_whole

MOST_UNITS = 10_000_000
DURATIONS = {"max:": "ticks", "min:": "min_ticks", "grace:": "grace"}  # as an Event calls them
SET_PROC, EXAMPLE_PROC, EVENT_PROCS = "lens_set_proc", "lens_proc", "lens_event_procs"
ONE_LEADING_INTEGER = re.compile(rf"{GAP}\d++{GAP}\D")


def parse(path: str | Path, inputs: Any, targets: Any, encoding: str = "utf-8") -> Parser:
    sizes = _sizes(inputs, "inputs"), _sizes(targets, "targets")
    if not any(sizes):
        raise NeurosimError("A Lens file gives no sizes, so name its groups: inputs={'a': 2}.")
    text = read_text(Path(path), encoding)
    parser = Parser(text, path, *sizes)
    try:
        parser.read(skip=2)  # Lens drops these: in old files they were the layers' sizes
    except NeurosimError:
        # Unless the first example cannot do without it, because it was that example's event count.
        if parser.names or not ONE_LEADING_INTEGER.match(text):
            raise
        parser = Parser(text, path, *sizes)
        parser.read(skip=0)
    return parser


def _layers(given: Any) -> list[Any]:
    return [] if given is None else [given] if isinstance(given, Layer | str | int) else list(given)


def _sizes(given: Any, role: str) -> dict[str, int]:
    sizes: dict[Any, Any]
    if isinstance(given, Mapping):
        sizes = {getattr(key, "name", key): size for key, size in given.items()}
    elif all(isinstance(each, Layer) for each in _layers(given)):
        sizes = {layer.name: layer.size for layer in _layers(given)}
    else:
        raise NeurosimError(f"{role} must be layers, or sizes by name, not {given!r}.")
    for name, size in sizes.items():
        require_whole(f"The size of group {name!r}", size, 1)
    if sum(sizes.values()) > MOST_UNITS:
        raise NeurosimError(f"The {role} have more than the limit of {MOST_UNITS:,} units.")
    return {name: int(size) for name, size in sizes.items()}


def examples_of(parser: Parser, ticks_per_interval: int | None = None) -> Examples:
    if not parser.names:
        raise NeurosimError(f"{parser.source} holds no examples.")
    starts = np.asarray(parser.starts)
    sequences = starts if starts[-1] > len(parser.names) else None
    labels: dict[str, Any] = {"freq": np.asarray(parser.frequencies)} | _procs(parser, starts)
    timing: dict[str, Any] = {}
    for field, ticks in _durations(parser, ticks_per_interval).items():
        if (ticks == ticks[0]).all():
            timing[field] = int(ticks[0])
        else:
            timing[field], labels[field] = field, per_example(ticks, starts)
    return Examples(
        parser.inputs.patterns(parser.by_row("defI:"), sequences),
        parser.targets.patterns(parser.by_row("defT:"), sequences),
        names=parser.names,
        numbered=True,
        labels=labels,
        events=[Event(**timing)] if timing else None,
    )


def _durations(parser: Parser, ticks_per_interval: int | None) -> dict[str, Array]:
    """Each event's ticks, for the times that the file gives. An event lasts to a tick's end."""
    durations = {}
    for keyword, field in DURATIONS.items():
        times = parser.by_row(keyword)
        if np.isnan(times).all() and not (keyword == "max:" and ticks_per_interval):
            continue
        ticks = np.nan_to_num(times, nan=keyword == "max:") * (ticks_per_interval or 1)
        for time in ticks[(ticks % 1 != 0) & (ticks_per_interval is None)][:1]:
            raise NeurosimError(
                f"{parser.source} has {keyword} {time:g}, which is not a whole number of ticks. "
                "Give the ticks per interval of the Lens network."
            )
        if ticks.max() >= 2**31:
            raise NeurosimError(f"{parser.source}: {keyword} passes the limit of {2**31:,} ticks.")
        durations[field] = np.ceil(ticks.round(3)).astype(np.int64)
    return durations


def _procs(parser: Parser, starts: Array) -> dict[str, Any]:
    labels: dict[str, Any] = {}
    if parser.set_procs:
        labels[SET_PROC] = ["\n".join(parser.set_procs)] * len(parser.names)
    if parser.example_procs:
        labels[EXAMPLE_PROC] = [parser.example_procs.get(i, "") for i in range(len(parser.names))]
    if parser.event_procs:
        procs = np.full(starts[-1], "", object)
        procs[list(parser.event_procs)] = np.array(list(parser.event_procs.values()), object)
        labels[EVENT_PROCS] = per_example(procs, starts)
    if labels:
        warnings.warn(
            f"{parser.source} has Tcl code (proc:), which is never run. Whatever it did in Lens is "
            f"not done here. Its text is in the labels: {', '.join(labels)}.",
            stacklevel=5,
        )
    return labels


def read_lens(
    path: str | Path,
    inputs: Any,
    targets: Any,
    ticks_per_interval: int | None,
    missing_input: float | None,
    encoding: str,
) -> Examples:
    """See `Examples.from_lens`."""
    if ticks_per_interval is not None:
        require_whole("ticks_per_interval", ticks_per_interval, 1)
    examples = examples_of(parse(path, inputs, targets, encoding), ticks_per_interval)
    layers = [each for each in _layers(inputs) + _layers(targets) if isinstance(each, Layer)]
    for layer in layers:
        if layer.dt < 1 and examples.events and ticks_per_interval is None:
            raise NeurosimError(
                f"{path} gives times in intervals, and layer {layer.name!r} has dt={layer.dt:g}. "
                f"Give ticks_per_interval, which in Lens would be {1 / layer.dt:.0f}."
            )
    if missing_input is None:
        return examples
    free = {layer.name for layer in layers if layer.unit}
    return examples.replace(
        inputs={
            name: patterns if name in free else patterns.without_gaps(missing_input)
            for name, patterns in examples.inputs.items()
        }
    )
