"""Lesions, weight noise and scaling, and what is kept so that they can be undone.

A severity is a level and not a step: asking again replaces the last level. Runs see only the
arena's `weights/`, `mask/`, `held/` and `dead/` arrays, which are worked out here from the others.
"""

from typing import Any

import numpy as np

from neurosim.engine.arena import Arena, Array
from neurosim.engine.random import generator
from neurosim.errors import NeurosimError
from neurosim.layer import Layer
from neurosim.parameters import require_whole
from neurosim.projection import Projection

CHOSEN, DRAWN = 1, 2  # flags: lesioned by name, and as part of a random share


def require_number(what: str, value: Any, most: float = np.inf) -> None:
    is_number = np.ndim(value) == 0 and np.asarray(value).dtype.kind in "iuf"
    if not (is_number and 0 <= value <= most and np.isfinite(value)):
        rule = f"from 0 to {most:g}" if most < np.inf else "of at least 0"
        raise NeurosimError(f"{what} must be a number {rule}, not {value!r}.")


class _Damage:
    """One part's arrays. An array that would hold only its default is not kept."""

    def __init__(
        self, arena: Arena, identity: tuple[int, int], name: str, shape: tuple[int, int]
    ) -> None:
        self.arena, self.identity, self.name, self.shape = arena, identity, name, shape

    def get(self, kind: str, default: Any) -> Array:
        kept = self.arena.arrays.get(f"{kind}/{self.name}")
        return np.full(self.shape, default, np.float32) if kept is None else kept.copy()

    def put(self, kind: str, values: Array, default: Any) -> None:
        key = f"{kind}/{self.name}"
        if (np.isnan(values) if np.isnan(default) else values == default).all():
            self.arena.arrays.pop(key, None)
        else:
            self.arena.signal(key, *self.shape).values[:] = values

    def rng(self, purpose: str, seed: int) -> np.random.Generator:
        require_whole("seed", seed)
        return generator(*self.identity, self.name, purpose, seed)

    def marked(self, marks: Array, among: Array, share: float | None, seed: int) -> Array:
        """The flags with all of `among` lesioned, or with the first `share` in a fixed order."""
        flags = marks.astype(np.int8)
        if share is None:
            flags[among] |= CHOSEN
            return flags
        require_number(f"The share of {self.name!r} to lesion", share, 1)
        order = self.rng("lesion", seed).permutation(flags.size)
        order = order[among.flat[order]]
        flags[among] &= ~DRAWN
        flags.flat[order[: int(share * len(order) + 0.5)]] |= DRAWN
        return flags


class UnitDamage(_Damage):
    """A layer's clamps and lesions. A lesioned unit is held at 0, whatever its clamp."""

    def __init__(self, arena: Arena, identity: tuple[int, int], layer: Layer) -> None:
        super().__init__(arena, identity, layer.name, (1, layer.size))

    @property
    def lesioned(self) -> Array:
        return self.get("dead", 0)[0] != 0

    def lesion(self, units: Any, share: float | None, seed: int) -> None:
        among = np.zeros(self.shape, bool)
        among[0, units] = True
        self.put("dead", self.marked(self.get("dead", 0), among, share, seed), 0)
        self._hold()

    def heal(self, units: Any) -> None:
        self._assign("dead", units, 0, 0)

    def clamp(self, units: Any, value: Any) -> None:
        self._assign("clamp", units, value, np.nan)

    def _assign(self, kind: str, units: Any, value: Any, default: float) -> None:
        values = self.get(kind, default)
        values[0, units] = value
        self.put(kind, values, default)
        self._hold()

    def _hold(self) -> None:
        self.put("held", np.where(self.lesioned, 0, self.get("clamp", np.nan)), np.nan)


class WeightDamage(_Damage):
    """A projection's cuts, scale and noise: weights = uncut * (scale * intact + noise).

    What is learned or set after the damage outlasts it. A weight that has not changed since is
    restored exactly, from a copy.
    """

    def __init__(self, arena: Arena, identity: tuple[int, int], projection: Projection) -> None:
        super().__init__(arena, identity, projection.name, projection.shape)
        self.projection = projection

    @property
    def lesioned(self) -> Array:
        return self.get("cut", 0) != 0

    @property
    def connected(self) -> Array:
        connected = self.get("mask", 1) != 0
        if self.projection.is_hollow:
            np.fill_diagonal(connected, False)
        return connected

    @property
    def weights(self) -> Array:
        """The weights as they would be with no cuts."""
        return np.where(self.lesioned, self.get("severed", 0), self.get("weights", 0))

    def _store(self, weights: Array) -> None:
        self.put("severed", np.where(self.lesioned, weights, np.nan), np.nan)
        self.arena.arrays[f"weights/{self.name}"][:] = np.where(self.lesioned, 0, weights)

    def lesion(self, where: Array, share: float | None, seed: int) -> None:
        among = where & (self.connected | self.lesioned)
        if self.projection.is_mirrored:  # a pair of units has one connection
            among = np.triu(among | among.T)
        self._cut(self.projection.mirror(self.marked(self.get("cut", 0), among, share, seed)))

    def _cut(self, flags: Array) -> None:
        weights, mask = self.weights, (self.get("mask", 1) != 0) | self.lesioned
        self.put("cut", flags, 0)
        self.put("mask", mask & (flags == 0), 1)
        self._store(weights)

    def add_noise(self, sd: float, seed: int) -> None:
        require_number(f"The sd of the noise on {self.name!r}", sd)
        draws = self.projection.mirror(
            self.rng("noise", seed).standard_normal(self.shape, np.float32)
        )
        self._distort(self.get("scale", 1), sd * draws * (self.connected | self.lesioned))

    def scale(self, factor: float) -> None:
        require_number(f"The factor to scale {self.name!r} by", factor)
        self._distort(np.full(self.shape, float(factor)), self.get("noise", 0))

    def _distort(self, scale: Array, noise: Array) -> None:
        now, last, old_scale = self.weights, self.get("damaged", np.nan), self.get("scale", 1)
        learned = self.get("intact", 0) + (now - last) / np.where(old_scale, old_scale, 1)
        intact = np.where(now == last, self.get("intact", 0), self._bounded(learned))
        intact = np.where(np.isnan(last), now, intact)
        with np.errstate(over="ignore", invalid="ignore"):
            scale, noise = scale.astype(np.float32), noise.astype(np.float32)  # as they are kept
            is_distorted = bool((scale != 1).any() or noise.any())
            damaged = self._bounded(scale * intact + noise) if is_distorted else intact
        if is_distorted and not np.isfinite(damaged).all():
            raise NeurosimError(f"That damage would leave weights of {self.name!r} not finite.")
        self.put("scale", scale, 1)
        self.put("noise", noise, 0)
        for kind, values in ("intact", intact), ("damaged", damaged):
            self.put(kind, np.where(is_distorted, values, np.nan), np.nan)
        self._store(damaged)

    def _bounded(self, weights: Array) -> Array:
        bounded = np.clip(weights, *self.projection.limits)
        return np.where(self.connected | self.lesioned, bounded, 0).astype(np.float32)

    def heal(self) -> None:
        self._distort(np.ones(self.shape), np.zeros(self.shape))
        self._cut(np.zeros(self.shape))

    def set_weights(self, weights: Array) -> None:
        """A weight that is given a new value is taken as undamaged."""
        stored = self.arena.arrays[f"weights/{self.name}"]
        changed = self.connected & (weights != stored)
        self.put("damaged", np.where(changed, np.nan, self.get("damaged", np.nan)), np.nan)
        stored[:] = np.where(self.connected, weights, 0)
