"""Units that are on or off."""

from typing import Any, ClassVar

import attrs
import numpy as np

from neurosim.parameters import whole, within
from neurosim.units.base import Unit, logistic


@attrs.define
class Threshold(Unit):
    """1 if net exceeds the threshold, and otherwise `off` (0, or -1 for bipolar units)."""

    threshold: float = attrs.field(default=0.0, validator=within())
    off: float = attrs.field(default=0.0, validator=within())

    def update(self, net: float) -> None:
        self.activation = 1.0 if net > self.threshold else self.off


@attrs.define
class StochasticBinary(Unit):
    """1 with probability logistic(net / temperature), and otherwise `off`."""

    temperature: float = attrs.field(default=1.0, validator=within(0, above=True))
    off: float = attrs.field(default=0.0, validator=within())

    def update(self, net: float, rng: Any) -> None:
        self.activation = 1.0 if rng.random() < logistic(net / self.temperature) else self.off


@attrs.define
class KWinners(Unit):
    """1 for the `k` units with the most input and 0 for the rest. Earlier units win a tie."""

    k: int = attrs.field(default=1, validator=whole(1))
    absent: ClassVar[float] = -1e30

    def update(self, net: float) -> None:
        self.activation = net

    def compete(self, activations: Any) -> None:
        # The best k so far, in rising order; most units fall at the first comparison.
        k = min(self.k, len(activations))
        winners, inputs = np.empty(k, np.int64), np.full(k, -np.inf, np.float32)
        for j in range(len(activations)):
            if activations[j] > inputs[0]:
                place = 0
                while place + 1 < k and activations[j] > inputs[place + 1]:
                    winners[place], inputs[place] = winners[place + 1], inputs[place + 1]
                    place += 1
                winners[place], inputs[place] = j, activations[j]
            activations[j] = 0
        for winner in winners:
            activations[winner] = 1
