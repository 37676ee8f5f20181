"""Where weights start."""

from typing import Any

import attrs
import numpy as np

from neurosim.engine.arena import Array
from neurosim.errors import NeurosimError
from neurosim.parameters import within


@attrs.frozen
class Uniform:
    """Weights drawn evenly from `low` to `high`."""

    low: float = attrs.field(default=-1.0, validator=within())
    high: float = attrs.field(default=1.0, validator=within())

    def __attrs_post_init__(self) -> None:
        if self.low > self.high:
            raise NeurosimError(f"Uniform: low ({self.low}) is above high ({self.high}).")

    def draw(self, rng: np.random.Generator, shape: tuple[int, int]) -> Array:
        return self.low + (self.high - self.low) * rng.random(shape, np.float32)


@attrs.frozen
class Normal:
    """Weights drawn from a normal distribution."""

    mean: float = attrs.field(default=0.0, validator=within())
    sd: float = attrs.field(default=1.0, validator=within(0))

    def draw(self, rng: np.random.Generator, shape: tuple[int, int]) -> Array:
        return self.mean + self.sd * rng.standard_normal(shape, np.float32)


def as_initial(value: Any) -> Any:
    """A distribution as it is; numbers as a private array."""
    if hasattr(value, "draw"):
        return value
    if isinstance(value, list | tuple) and len({np.shape(row) for row in value}) > 1:
        raise NeurosimError("The rows of the initial weights differ in length.")
    if np.asarray(value).dtype.kind not in "biuf":
        raise NeurosimError(
            f"Initial weights must be numbers, ns.Uniform or ns.Normal, not {value!r}."
        )
    return np.array(value, np.float32)
