"""The contract that every scheduler keeps."""

from typing import ClassVar

import attrs

from neurosim.program.tick import Tick


@attrs.frozen
class Scheduler:
    """Says who updates when, and knows no learner, noise, monitor or batch.

    A subclass defines `tick(net)`, which is recorded once and then run compiled. It can use
    `net.free`, `net.layer(name)`, `net.in_order(layers)`, `net.pick(layers)`, `net.gather(...)`,
    `net.update(...)` and `with net.every(n):`.
    """

    default_ticks: ClassVar[int | None] = None  # an event's length, if nothing else gives it

    def tick(self, net: Tick) -> None:
        raise NotImplementedError(f"{type(self).__name__} must define tick(self, net).")
