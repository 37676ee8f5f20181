"""Units that build on their own last activation."""

import math
from typing import Any

import attrs
import numpy as np

from neurosim.parameters import state, within
from neurosim.units.base import Unit


@attrs.define
class InteractiveActivation(Unit):
    """McClelland and Rumelhart's unit, with their Jets and Sharks parameters as defaults.

    Input drives the activation toward `maximum` or `minimum`, and it decays toward `rest`, where it
    starts. Only positive activation is sent.
    """

    maximum: float = attrs.field(default=1.0, validator=within())
    minimum: float = attrs.field(default=-0.2, validator=within())
    rest: float = attrs.field(default=-0.1, validator=within())
    decay: float = attrs.field(default=0.1, validator=within(0, 1))
    excitation_gain: float = attrs.field(default=0.1, validator=within(0))
    inhibition_gain: float = attrs.field(default=0.1, validator=within(0))
    external_gain: float = attrs.field(default=0.4, validator=within(0))
    activation: float = state("rest")

    def update(self, excitation: float, inhibition: float, external: float) -> None:
        net = self.excitation_gain * excitation + self.inhibition_gain * inhibition
        net += self.external_gain * external
        room = self.maximum - self.activation if net > 0 else self.activation - self.minimum
        moved = self.activation + net * room - self.decay * (self.activation - self.rest)
        self.activation = np.minimum(np.maximum(moved, self.minimum), self.maximum)

    def output(self) -> float:
        return self.activation if self.activation > 0 else 0.0


@attrs.define
class LeakyAccumulator(Unit):
    """Usher and McClelland's unit: a += dt * (net - leak * a) + noise * sqrt(dt) * N(0, 1).

    The activation never falls below `floor`.
    """

    leak: float = attrs.field(default=0.2, validator=within())
    dt: float = attrs.field(default=0.1, validator=within(0, above=True))
    noise: float = attrs.field(default=0.0, validator=within(0))
    floor: float = 0.0

    def update(self, net: float, rng: Any) -> None:
        moved = self.activation + self.dt * (net - self.leak * self.activation)
        if self.noise > 0:
            moved += self.noise * math.sqrt(self.dt) * rng.normal()
        self.activation = np.maximum(moved, self.floor)
