"""The usual orders of updating."""

from collections.abc import Mapping
from typing import ClassVar, Literal

import attrs

from neurosim.layer import Layer
from neurosim.parameters import one_of
from neurosim.program.tick import ORDERS, Tick
from neurosim.schedulers.base import Scheduler


@attrs.frozen
class Asynchronous(Scheduler):
    """One unit a tick: drawn with replacement, in permuted sweeps, or in fixed order."""

    order: Literal["random", "permuted", "fixed"] = attrs.field(
        default="random", validator=one_of(*ORDERS)
    )

    def tick(self, net: Tick) -> None:
        unit = net.pick(net.free, self.order)
        net.gather(unit)
        net.update(unit)


@attrs.frozen
class _ByLayer(Scheduler):
    every: Mapping[str, int] = attrs.field(factory=dict)

    def periods(self, net: Tick) -> dict[Layer, int]:
        return dict.fromkeys(net.free, 1) | {net.layer(key): n for key, n in self.every.items()}


@attrs.frozen
class Synchronous(_ByLayer):
    """All units at once, each from the others' previous state.

    Args:
        every: For layers that update less often, the ticks between updates: `{"slow": 5}`.
    """

    def tick(self, net: Tick) -> None:
        periods = self.periods(net)
        for step in (net.gather, net.update):
            for layer in net.free:
                with net.every(periods[layer]):
                    step(layer)


@attrs.frozen
class Layerwise(_ByLayer):
    """Each layer after those that feed it, so that one tick carries input to output.

    Args:
        every: For layers that update less often, the ticks between updates: `{"slow": 5}`.
    """

    default_ticks: ClassVar[int] = 1

    def tick(self, net: Tick) -> None:
        periods = self.periods(net)
        for layer in net.in_order(net.free):
            with net.every(periods[layer]):
                net.gather(layer)
                net.update(layer)
