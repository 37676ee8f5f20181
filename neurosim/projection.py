"""Connections from one layer to another."""

from typing import Any, Literal

import attrs
import numpy as np

from neurosim.engine.arena import Array
from neurosim.errors import NeurosimError
from neurosim.initial import Uniform, as_initial
from neurosim.layer import A_NOISE, ALWAYS_ON, Layer
from neurosim.noise import Noise
from neurosim.parameters import instance_of, one_of, within

SIGNS = {None: (-np.inf, np.inf), "excitatory": (0.0, np.inf), "inhibitory": (-np.inf, 0.0)}


@attrs.frozen(eq=False, repr=False)
class Projection:
    """Weighted connections, as a matrix of senders x receivers.

    Args:
        initial: A number, a matrix, `Uniform` or `Normal`. Drawn weights are given the `sign` and
            clipped to the `bounds`; given ones must obey them.
        one_to_one: Connect each unit only to its counterpart.
        density: Make each connection with this probability.
        mask: A matrix that is true where there is a connection.
        self_connections: Within a layer, connect each unit to itself too.
        symmetric: Use the same weights in both directions.
        frozen: Do not learn.
        bounds: The lowest and highest weight.
        sign: Keep the weights excitatory or inhibitory.
        rate: A learning rate in place of the learner's.
        noise: Applied to each sender's signal in each receiver's sum, afresh at each tick.
        weight_noise: Applied to each weight, afresh at each trial. The stored weight is untouched.
        name: By default, "sender->receiver".
    """

    sender: Layer = attrs.field(validator=instance_of(Layer, "a Layer"))
    receiver: Layer = attrs.field(validator=instance_of(Layer, "a Layer"))
    initial: Any = attrs.field(default=Uniform(), converter=as_initial)
    one_to_one: bool = attrs.field(default=False, kw_only=True)
    density: float = attrs.field(default=1.0, kw_only=True, validator=within(0, 1))
    mask: Array | None = attrs.field(
        default=None, kw_only=True, converter=attrs.converters.optional(np.array)
    )
    self_connections: bool = attrs.field(default=False, kw_only=True)
    symmetric: bool = attrs.field(default=False, kw_only=True)
    frozen: bool = attrs.field(default=False, kw_only=True)
    bounds: tuple[float, float] = attrs.field(default=(-np.inf, np.inf), kw_only=True)
    sign: Literal["excitatory", "inhibitory"] | None = attrs.field(
        default=None, kw_only=True, validator=one_of(*SIGNS)
    )
    rate: Any = attrs.field(
        default=None, kw_only=True, validator=attrs.validators.optional(within(0))
    )
    noise: Noise | None = attrs.field(default=None, kw_only=True, validator=A_NOISE)
    weight_noise: Noise | None = attrs.field(default=None, kw_only=True, validator=A_NOISE)
    name: str = attrs.field(kw_only=True)

    @name.default
    def _join_names(self) -> str:
        ends = (getattr(layer, "name", layer) for layer in (self.sender, self.receiver))
        return "{}->{}".format(*ends)

    def __attrs_post_init__(self) -> None:
        for layer in (self.receiver, self.sender) if self.symmetric else (self.receiver,):
            if layer.unit is None:
                self._refuse(f"layer {layer.name!r} has no unit, so it cannot receive input")
        if self.one_to_one and self.sender.size != self.receiver.size:
            self._refuse(f"one_to_one needs layers of one size, not {self.shape}")
        if np.shape(self.bounds) != (2,) or np.asarray(self.bounds).dtype.kind not in "iuf":
            self._refuse(f"bounds must be (lowest, highest), not {self.bounds!r}")
        if not self.limits[0] <= self.limits[1]:
            self._refuse(f"no weight can obey bounds={self.bounds} and sign={self.sign}")
        if self.mask is not None:
            self._require_shape("mask", self.mask)
            if not np.isin(self.mask, (0, 1)).all():
                self._refuse("the mask must hold only 0 and 1, or True and False")
            if self.is_mirrored and not np.array_equal(self.mask, self.mask.T):
                self._refuse("it is symmetric, but its mask is not")
        if isinstance(self.initial, np.ndarray):
            self.check(self.initial)

    def _refuse(self, reason: str) -> None:
        raise NeurosimError(f"Projection {self.name!r}: {reason}.")

    def _require_shape(self, what: str, values: Array) -> None:
        if values.shape != self.shape and not (self.is_bias and values.shape == self.shape[1:]):
            self._refuse(f"{what} must be senders x receivers, {self.shape}, not {values.shape}")

    def check(self, weights: Array) -> None:
        """Refuse given weights that break this projection's rules."""
        if weights.ndim:
            self._require_shape("the weights", weights)
        low, high = np.array(self.limits, np.float32)
        if not np.isfinite(weights).all():
            self._refuse(f"weights must be finite, not {weights[~np.isfinite(weights)][0]}")
        outside = ((weights < low) | (weights > high)) & ((weights != 0) | (weights.ndim == 0))
        if outside.any():
            self._refuse(f"weights must be from {low:g} to {high:g}, not {weights[outside][0]:g}")
        if weights.ndim == 2 and self.is_hollow and (diagonal := np.diagonal(weights)).any():
            unit = np.flatnonzero(diagonal)[0]
            self._refuse(
                f"unit {unit} has a weight of {diagonal[unit]:g} to itself. "
                "Zero the diagonal, or pass self_connections=True"
            )
        if self.is_mirrored and not np.allclose(weights, weights.T):
            self._refuse("it is symmetric, but the given weights are not")

    @property
    def shape(self) -> tuple[int, int]:
        return self.sender.size, self.receiver.size

    @property
    def is_bias(self) -> bool:
        return self.sender is ALWAYS_ON

    @property
    def is_hollow(self) -> bool:
        """Whether the diagonal is held at zero."""
        return self.sender is self.receiver and not (self.self_connections or self.one_to_one)

    @property
    def is_mirrored(self) -> bool:
        """Whether the matrix equals its own transpose."""
        return self.symmetric and self.sender is self.receiver

    @property
    def limits(self) -> tuple[float, float]:
        low, high = SIGNS[self.sign]
        return float(max(low, self.bounds[0])), float(min(high, self.bounds[1]))

    def draw_mask(self, rng: np.random.Generator) -> Array | None:
        """Where there are connections, the diagonal aside. None means everywhere."""
        masks = [] if self.mask is None else [self.mask != 0]
        if self.one_to_one:
            masks.append(np.eye(self.sender.size, dtype=bool))
        if self.density < 1:
            masks.append(self.mirror(rng.random(self.shape, np.float32)) < self.density)
        return np.logical_and.reduce(masks) if masks else None

    def draw_weights(self, rng: np.random.Generator) -> Array:
        """Initial weights, before the mask."""
        if isinstance(self.initial, np.ndarray):
            weights = np.broadcast_to(self.initial, self.shape)
        else:
            weights = self.initial.draw(rng, self.shape)
            if self.sign:
                weights = np.abs(weights) * (1 if self.sign == "excitatory" else -1)
            weights = np.clip(weights, *self.limits)
        return self.mirror(weights)

    def mirror(self, values: Array) -> Array:
        return np.triu(values) + np.triu(values, 1).T if self.is_mirrored else values

    def __repr__(self) -> str:
        return f"Projection({self.name!r})"
