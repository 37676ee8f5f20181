"""The contract that every monitor keeps."""

import math
import os
from typing import Any, ClassVar, Literal

import attrs

from neurosim.engine.arena import Array
from neurosim.errors import NeurosimError
from neurosim.measures import Measure, as_measure
from neurosim.parameters import instance_of, one_of, state, whole

MOMENTS = ("tick", "event", "trial")


def _groups(given: Any) -> tuple[str, ...] | None:
    if given is None or isinstance(given, bool):
        return () if given else None
    return tuple(map(str, given)) if isinstance(given, list | tuple) else (str(given),)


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
        pool: Keep only running statistics over trials: `True` for all trials together, or the
            labels to group them by, which may include "item" and "epoch".
        to: Stream the results to this new .npy file. "{participant}" in it becomes the number.
    """

    measure: Measure = attrs.field(converter=as_measure)
    event: str | None = attrs.field(default=None, kw_only=True)
    at: Literal["tick", "event", "trial"] = attrs.field(
        default="tick", kw_only=True, validator=one_of(*MOMENTS)
    )
    every: int = attrs.field(default=1, kw_only=True, validator=whole(1))
    pool: tuple[str, ...] | None = attrs.field(default=None, kw_only=True, converter=_groups)
    to: str | os.PathLike[str] | None = attrs.field(
        default=None,
        kw_only=True,
        validator=instance_of(str | os.PathLike, "a file's name", optional=True),  # type: ignore[arg-type]
    )
    result: float = state(math.nan)

    sees_onset: ClassVar[bool] = False  # also observe the starting state, as tick 0
    outlasts_event: ClassVar[bool] = False  # go on watching from the event to the trial's end
    keeps_all: ClassVar[bool] = False  # keep the result of every observation, not just the last

    def __attrs_post_init__(self) -> None:
        kind = type(self).__name__
        if self.every != 1 and self.at != "tick":
            raise NeurosimError(f"{kind}: every= counts ticks, so it needs at='tick'.")
        if self.to and self.pool is not None:
            raise NeurosimError(f"{kind}: pool= keeps no trials, so there are none to send to=.")

    def columns(self, name: str, results: Array) -> dict[str, Any]:
        """What goes into the table of trials. By default, a result that is one number."""
        return {name: results} if results.ndim == 1 else {}
