"""The contract that every monitor keeps."""

import math
from typing import Any, ClassVar, Literal

import attrs

from neurosim.engine.arena import Array
from neurosim.measures import Measure, as_measure
from neurosim.parameters import one_of, state, whole

MOMENTS = ("tick", "event", "trial")


@attrs.define
class Monitor:
    """Watches a measure and reduces it to a `result` for each trial. It only reads.

    A subclass defines `observe`, which runs in float64 for each of the measure's values and takes,
    by name, `value`, or `tick`: the ticks since watching began. It sets `self.result`, and any
    `ns.state` fields of its own. In training, monitors watch the learner's first phase.

    Args:
        measure: What to watch.
        event: Watch only this event.
        at: Observe after each tick, after each event, or once at the end.
        every: Observe only at each so many ticks.
    """

    measure: Measure = attrs.field(converter=as_measure)
    event: str | None = attrs.field(default=None, kw_only=True)
    at: Literal["tick", "event", "trial"] = attrs.field(
        default="tick", kw_only=True, validator=one_of(*MOMENTS)
    )
    every: int = attrs.field(default=1, kw_only=True, validator=whole(1))
    result: float = state(math.nan)

    sees_onset: ClassVar[bool] = False  # also observe the starting state, as tick 0
    outlasts_event: ClassVar[bool] = False  # go on watching from the event to the trial's end
    keeps_all: ClassVar[bool] = False  # keep the result of every observation, not just the last

    def columns(self, name: str, results: Array) -> dict[str, Any]:
        """What goes into the table of trials. By default, a result that is one number."""
        return {name: results} if results.ndim == 1 else {}
