"""A look at, and a hand on, one simulator's layers, units and weights."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np

from neurosim.engine.arena import Array
from neurosim.errors import NeurosimError, unknown
from neurosim.layer import ALWAYS_ON, Layer
from neurosim.measures import indices_of
from neurosim.parameters import Schedule, fields_of
from neurosim.projection import Projection
from neurosim.simulator.damage import UnitDamage, WeightDamage

if TYPE_CHECKING:
    from neurosim.simulator.simulator import Simulator


@attrs.frozen
class ProjectionHandle:
    """`sim[projection]`."""

    sim: "Simulator" = attrs.field(repr=False)
    projection: Projection

    @property
    def weights(self) -> Array:
        """A read-only copy of the weights, senders x receivers."""
        weights = self.sim.arena.arrays[f"weights/{self.projection.name}"].copy()
        weights.flags.writeable = False  # an edit to a copy would be lost in silence
        return weights

    def set_weights(self, weights: Any) -> None:
        """Replace the weights. Where there is no connection, they stay 0."""
        given = _numbers(weights, f"The weights of {self.projection.name!r}")
        self.projection.check(given)
        self._damage.set_weights(given)

    @property
    def connected(self) -> Array:
        """True where there is a connection that is not lesioned."""
        return self._damage.connected

    @property
    def lesioned(self) -> Array:
        """True where a connection is lesioned."""
        return self._damage.lesioned

    def lesion(self, share: float | None = None, *, where: Any = None, seed: int = 0) -> None:
        """Cut connections. They stay at 0 through any training, until `heal`.

        Args:
            share: Cut this share of them, in place of any share cut before. A larger share takes
                in every smaller one. By default, all of them.
            where: A matrix of senders x receivers that is true for the connections to consider.
            seed: Picks another random lesion of the same participant.
        """
        shape = self.projection.shape
        chosen = np.ones(shape, bool) if where is None else np.asarray(where)
        if chosen.shape != shape or chosen.dtype != bool:
            raise NeurosimError(
                f"where= must be a matrix of True and False, of shape {shape} for "
                f"{self.projection.name!r}, not {chosen.dtype} of shape {chosen.shape}."
            )
        self._damage.lesion(chosen, share, seed)

    def add_noise(self, sd: float, *, seed: int = 0) -> None:
        """Add a normal draw to each weight, in place of any added before.

        Every `sd` scales the same draws; `seed` picks others. Weights keep within their bounds.
        """
        self._damage.add_noise(sd, seed)

    def scale(self, factor: float) -> None:
        """Multiply the undamaged weights by a factor, in place of any factor given before."""
        self._damage.scale(factor)

    def heal(self) -> None:
        """Undo every lesion, noise and scaling. Anything learned since is kept."""
        self._damage.heal()

    @property
    def _damage(self) -> WeightDamage:
        return WeightDamage(self.sim.arena, (self.sim.seed, self.sim.participant), self.projection)


@attrs.frozen
class LayerHandle:
    """`sim["semantics"]`, or some of its units: `sim["semantics"][17]`.

    Its attributes are the units' state at the end of the last trial run: `activation`, `net`,
    `output`, `target`, and the unit's own fields.
    """

    sim: "Simulator" = attrs.field(repr=False)
    layer: Layer
    units: Any = slice(None)

    def __getitem__(self, units: Any) -> "LayerHandle":
        """Some of these units, by position among them, name, slice, mask or list."""
        among, names = np.atleast_1d(self._indices), self.layer.names
        names = names and tuple(names[index] for index in among)
        chosen = among[indices_of(units, len(among), names, f"layer {self.layer.name!r}")]
        return LayerHandle(self.sim, self.layer, chosen[0] if np.isscalar(units) else chosen)

    def __iter__(self) -> Iterator["LayerHandle"]:
        return (LayerHandle(self.sim, self.layer, each) for each in np.atleast_1d(self._indices))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        values, setting = (
            self._values(self.layer),
            self.sim.settings.get(f"{self.layer.name}.{name}"),
        )
        if setting is not None and not isinstance(setting, Schedule):  # may be newer than the run
            values[name] = np.broadcast_to(setting, self.layer.size)
        if name not in values:
            raise AttributeError(
                str(unknown("quantity", name, values, f"of layer {self.layer.name!r}"))
            )
        return values[name][self.units].copy()

    def _values(self, layer: Layer) -> dict[str, Array]:
        if (run := self.sim.last_run) is None:
            starts = {"activation": getattr(layer, "start", float(layer is ALWAYS_ON))}
            starts |= (
                {field.name: field.start for field in fields_of(layer.unit)} if layer.unit else {}
            )
            return {name: np.broadcast_to(start, layer.size) for name, start in starts.items()}
        state, row = run.circuit.layers[layer], max(0, run.circuit.clock.live[0] - 1)
        signals = state.state | {
            "net": state.inputs.net,
            "output": state.output,
            "target": state.target,
        }
        values = {name: signal.values[row] for name, signal in signals.items()}
        return values | {name: signal.values[0] for name, signal in state.parameters.items()}  # type: ignore[union-attr]

    @property
    def contributions(self) -> dict[str, Array]:
        """By projection, what each sender now adds to these units' input, without noise."""
        if self.sim.last_run is None:
            raise NeurosimError("Nothing has run yet, so nothing contributes.")
        found = {}
        for link in self.sim.network.into(self.layer):
            weights = self.sim[link.projection].weights
            terms = self._values(link.sender)["output"][:, None] * (
                weights.T if link.reversed else weights
            )
            found[link.projection.name] = terms[:, self.units]
        return found

    def clamp(self, value: Any) -> None:
        """Hold these units at a value, or at one each, in every run, until they are released."""
        what, count = f"The clamp on layer {self.layer.name!r}", self.lesioned.size
        values = _numbers(value, what)
        if values.shape not in ((), (count,)) or not np.isfinite(values).all():
            raise NeurosimError(f"{what} must be one finite number or {count}, not {value!r}.")
        self._damage.clamp(np.atleast_1d(self._indices), values)

    def release(self) -> None:
        """Undo a clamp or a lesion."""
        self._damage.clamp(self.units, np.nan)
        self.heal()

    @property
    def lesioned(self) -> Array:
        """True for each of these units that is lesioned."""
        return self._damage.lesioned[self.units]

    def lesion(self, share: float | None = None, *, seed: int = 0) -> None:
        """Hold units at 0, in testing and in training, until `heal`.

        Args:
            share: Lesion this share of these units, in place of any share lesioned before. A larger
                share takes in every smaller one. By default, all of them.
            seed: Picks another random lesion of the same participant.
        """
        self._damage.lesion(self.units, share, seed)

    def heal(self) -> None:
        """Undo any lesion of these units."""
        self._damage.heal(self.units)

    @property
    def _indices(self) -> Array:
        return np.arange(self.layer.size)[self.units]

    @property
    def _damage(self) -> UnitDamage:
        return UnitDamage(self.sim.arena, (self.sim.seed, self.sim.participant), self.layer)


def _numbers(given: Any, what: str) -> Array:
    try:
        return np.asarray(given, np.float32)
    except (TypeError, ValueError) as error:
        raise NeurosimError(f"{what} must be numbers: {error}") from None
