"""The stretches of time that make up a trial."""

from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np

from neurosim.measures import Measure, as_condition
from neurosim.parameters import instance_of, require_whole


def _duration(event: Any, field: Any, value: Any) -> None:
    if value is not None and not isinstance(value, str):
        require_whole(f"Event {event.name!r}: {field.name}", value)


A_MAPPING = instance_of(Mapping, "a dict")


@attrs.frozen(eq=False)
class Event:
    """A stretch of a trial. Wherever a value goes, so can the name of a column of the examples.

    Args:
        name: How monitors refer to it.
        ticks: Its length; with `until`, its greatest length. By default, the run's `ticks`.
        min_ticks: With `until`, its least length.
        until: A condition that ends it, such as `ns.settled()`.
        inputs: Patterns to clamp, by layer; or the layers that take the example's inputs; or None.
            By default, the example's inputs, less any layer that the event starts or drives.
            A unit whose value is NaN stays free. An input layer that is given nothing is 0.
        targets: The same for targets. A unit whose target is NaN has no error.
        external: Patterns to add to layers' net input.
        start: Patterns to give layers at the onset, and then release.
        set: Parameters to change for the length of the event: `{"failure.probability": 0}`.
        grace: The opening ticks in which no error is counted.
    """

    name: str = attrs.field(default="trial", validator=instance_of(str, "text"))
    ticks: int | str | None = attrs.field(default=None, validator=_duration)
    min_ticks: int | str = attrs.field(default=0, kw_only=True, validator=_duration)
    until: Measure | None = attrs.field(
        default=None, kw_only=True, converter=attrs.converters.optional(as_condition)
    )
    inputs: Any = attrs.field(default=..., kw_only=True)
    targets: Any = attrs.field(default=..., kw_only=True)
    external: Mapping[Any, Any] = attrs.field(factory=dict, kw_only=True, validator=A_MAPPING)
    start: Mapping[Any, Any] = attrs.field(factory=dict, kw_only=True, validator=A_MAPPING)
    set: Mapping[str, Any] = attrs.field(factory=dict, kw_only=True, validator=A_MAPPING)
    grace: int | str = attrs.field(default=0, kw_only=True, validator=_duration)

    def is_like(self, other: "Event") -> bool:
        """Whether every argument is the same."""
        ours, theirs = (attrs.astuple(each, recurse=False) for each in (self, other))
        return all(map(_same, ours, theirs))


def _same(one: Any, other: Any) -> bool:
    if isinstance(one, Mapping) and isinstance(other, Mapping):
        return one.keys() == other.keys() and all(_same(one[key], other[key]) for key in one)
    if isinstance(one, Measure) or isinstance(other, Measure):
        return one is other  # == would make another measure
    return one is other or np.array_equal(one, other)
