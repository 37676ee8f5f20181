"""The usual things to record."""

import math
from typing import Any, ClassVar, Literal

import attrs
import numpy as np

from neurosim.engine.arena import Array
from neurosim.measures import as_condition
from neurosim.monitors.base import MOMENTS, Monitor
from neurosim.parameters import one_of, state


@attrs.define
class Value(Monitor):
    """The measure at the end of the trial, or of the named event."""

    at: Literal["tick", "event", "trial"] = attrs.field(
        default="trial", kw_only=True, validator=one_of(*MOMENTS)
    )

    def observe(self, value: float) -> None:
        self.result = value


@attrs.define
class Trace(Monitor):
    """The starting value, then the value after each tick. A shorter trial's trace ends in NaN.

    With `at="event"`, it is the value at the end of each event.
    """

    sees_onset: ClassVar[bool] = True
    keeps_all: ClassVar[bool] = True

    def observe(self, value: float) -> None:
        self.result = value


@attrs.define
class Latency(Monitor):
    """Ticks from the onset of the trial, or of the named event, until a condition first holds.

    It does not stop the trial. If the trial ends first, it is NA, and NAME_timeout is true.
    """

    sees_onset: ClassVar[bool] = True
    outlasts_event: ClassVar[bool] = True

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        as_condition(self.measure)

    def observe(self, value: float, tick: int) -> None:
        if value > 0 and math.isnan(self.result):
            self.result = tick

    def columns(self, name: str, results: Array) -> dict[str, Any]:
        import pandas as pd  # slow to import, and not needed until a table is

        return {name: pd.array(results, dtype="Int64"), f"{name}_timeout": np.isnan(results)}


@attrs.define
class Total(Monitor):
    """The sum of the measure over ticks."""

    result: float = state(0.0)

    def observe(self, value: float) -> None:
        self.result += value


@attrs.define
class Mean(Monitor):
    """The mean of the measure over ticks."""

    total: float = state(0.0)
    count: float = state(0.0)

    def observe(self, value: float) -> None:
        self.total += value
        self.count += 1
        self.result = self.total / self.count


@attrs.define
class Maximum(Monitor):
    """The measure's highest value over ticks."""

    def observe(self, value: float) -> None:
        if value > self.result or math.isnan(self.result):
            self.result = value


@attrs.define
class Minimum(Monitor):
    """The measure's lowest value over ticks."""

    def observe(self, value: float) -> None:
        if value < self.result or math.isnan(self.result):
            self.result = value
