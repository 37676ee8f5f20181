"""Noise: what is done to a value. Where it is attached decides which values."""

from typing import Any, Literal

import attrs
import numpy as np

from neurosim.parameters import one_of, whole, within


@attrs.frozen
class Noise:
    """Attach to a layer's net input or activation, a projection's signals or weights, or examples.

    A subclass defines `apply(value, rng)`, which returns the noisy value. For backpropagation it
    also defines `slope(value, rng)`, which meets the same draws. Noise on examples may instead
    define `apply_to_pattern(values, rng)`, which changes a whole pattern in place.

    Args:
        name: Lets an event change a parameter: `set={"failure.probability": 0}`.
        during: When the noise is on.
    """

    name: str | None = attrs.field(default=None, kw_only=True)
    during: Literal["train", "test", "both"] = attrs.field(
        default="both", kw_only=True, validator=one_of("train", "test", "both")
    )


@attrs.frozen
class GaussianNoise(Noise):
    """Adds a normal draw with standard deviation `sd`."""

    sd: float = attrs.field(validator=within(0))

    def apply(self, value: float, rng: Any) -> float:
        return value + self.sd * rng.normal()

    def slope(self) -> float:
        return 1.0


@attrs.frozen
class UniformNoise(Noise):
    """Adds a uniform draw from -`spread` to `spread`."""

    spread: float = attrs.field(validator=within(0))

    def apply(self, value: float, rng: Any) -> float:
        return value + self.spread * (2 * rng.random() - 1)

    def slope(self) -> float:
        return 1.0


@attrs.frozen
class MultiplicativeNoise(Noise):
    """Multiplies by a normal draw with mean 1 and standard deviation `sd`."""

    sd: float = attrs.field(validator=within(0))

    def apply(self, value: float, rng: Any) -> float:
        return value * self.slope(rng)

    def slope(self, rng: Any) -> float:
        return 1 + self.sd * rng.normal()


@attrs.frozen
class Flip(Noise):
    """With this probability, turns 1 into `off` and `off` into 1."""

    probability: float = attrs.field(validator=within(0, 1))
    off: float = attrs.field(default=0.0, validator=within())

    def apply(self, value: float, rng: Any) -> float:
        return 1 + self.off - value if rng.random() < self.probability else value

    def slope(self, rng: Any) -> float:
        return -1.0 if rng.random() < self.probability else 1.0


@attrs.frozen
class TransmissionFailure(Noise):
    """With this probability, the value is lost. Survivors are not rescaled."""

    probability: float = attrs.field(validator=within(0, 1))

    def apply(self, value: float, rng: Any) -> float:
        return 0.0 if rng.random() < self.probability else value

    def slope(self, rng: Any) -> float:
        return self.apply(1.0, rng)


@attrs.frozen
class Subset(Noise):
    """Keeps `keep` of a pattern's active units, drawn afresh at each presentation."""

    keep: int = attrs.field(validator=whole())

    def apply_to_pattern(self, values: Any, rng: Any) -> None:
        active, count = np.empty(len(values) + 1, np.int64), 0
        for j in range(len(values)):
            active[count] = j
            count += values[j] > 0
        while count > self.keep:
            chosen = min(int(rng.random() * count), count - 1)
            values[active[chosen]] = 0
            count -= 1
            active[chosen] = active[count]
