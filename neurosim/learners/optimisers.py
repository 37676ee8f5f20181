"""Optimisers: from the change that a learner asks for to the step that a weight takes."""

import math

import attrs

from neurosim.parameters import state, within


@attrs.define
class Optimiser:
    """A rule that runs for each weight. Its `ns.state` fields last through training.

    A subclass defines `step`, which returns what to add to the weight and takes, by name, any of:

    - `change`: what the learner asked for since the last update;
    - `rate`, `momentum`: the learner's, or the projection's own rate;
    - `norm`: the length of the whole vector of changes;
    - `updates`: how many updates there have been, counting this one.
    """


@attrs.define
class Steepest(Optimiser):
    """step = rate * change."""

    def step(self, change: float, rate: float) -> float:
        return rate * change


@attrs.define
class Momentum(Optimiser):
    """step = rate * change + momentum * the last step."""

    last: float = state(0.0)

    def step(self, change: float, rate: float, momentum: float) -> float:
        self.last = rate * change + momentum * self.last
        return self.last


@attrs.define
class CappedMomentum(Optimiser):
    """Momentum, with the vector of changes first cut to a length of at most `cap`."""

    cap: float = attrs.field(default=1.0, validator=within(0, above=True))
    last: float = state(0.0)

    def step(self, change: float, rate: float, momentum: float, norm: float) -> float:
        self.last = rate * (self.cap / max(norm, self.cap)) * change + momentum * self.last
        return self.last


@attrs.define
class DeltaBarDelta(Optimiser):
    """Momentum, with a gain on each weight's rate (Jacobs, 1988).

    The gain grows by `increment` while the change agrees in sign with the last step, and is
    multiplied by `decrement` when it disagrees.
    """

    increment: float = attrs.field(default=0.1, validator=within(0))
    decrement: float = attrs.field(default=0.9, validator=within(0, 1))
    gain: float = state(1.0)
    last: float = state(0.0)

    def step(self, change: float, rate: float, momentum: float) -> float:
        agreement = change * self.last
        shrunk = self.gain * self.decrement if agreement < 0 else self.gain
        self.gain = self.gain + self.increment if agreement > 0 else shrunk
        self.last = rate * self.gain * change + momentum * self.last
        return self.last


@attrs.define
class Adam(Optimiser):
    """Kingma and Ba's (2015) rule. It takes `beta1` in place of the learner's momentum."""

    beta1: float = attrs.field(default=0.9, validator=within(0, 1 - 1e-6))
    beta2: float = attrs.field(default=0.999, validator=within(0, 1 - 1e-6))
    epsilon: float = attrs.field(default=1e-8, validator=within(0, above=True))
    mean: float = state(0.0)
    square: float = state(0.0)

    def step(self, change: float, rate: float, updates: int) -> float:
        self.mean += (1 - self.beta1) * (change - self.mean)
        self.square += (1 - self.beta2) * (change * change - self.square)
        mean_scale = 1 / (1 - math.exp(updates * math.log(self.beta1)))
        square_scale = 1 / (1 - math.exp(updates * math.log(self.beta2)))
        spread = math.sqrt(self.square * square_scale) + self.epsilon
        return rate * mean_scale * self.mean / spread
