"""A look at, and a hand on, one simulator's layers, units and weights."""

from typing import TYPE_CHECKING, Any

import attrs
import numpy as np

from neurosim.engine.arena import Array
from neurosim.errors import NeurosimError, unknown
from neurosim.layer import ALWAYS_ON, Layer
from neurosim.parameters import fields_of
from neurosim.projection import Projection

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
        given = np.asarray(weights, np.float32)
        self.projection.check(given)
        stored = self.sim.arena.arrays[f"weights/{self.projection.name}"]
        stored[:] = np.where(self.connected, given, 0)

    @property
    def connected(self) -> Array:
        """True where there is a connection."""
        mask = self.sim.arena.arrays.get(f"mask/{self.projection.name}")
        connected = np.ones(self.projection.shape, bool) if mask is None else mask != 0
        if self.projection.is_hollow:
            np.fill_diagonal(connected, False)
        return connected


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
        chosen = self.layer.indices(units)
        return LayerHandle(self.sim, self.layer, chosen[0] if np.isscalar(units) else chosen)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        values = self._values(self.layer)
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
        """Hold these units at a value, in every run, until they are released."""
        self.sim.arena.signal(f"held/{self.layer.name}", 1, self.layer.size, np.nan).values[
            0, self.units
        ] = value

    def lesion(self) -> None:
        """Hold these units at 0."""
        self.clamp(0.0)

    def release(self) -> None:
        """Undo a clamp or a lesion."""
        self.clamp(np.nan)
        if np.isnan(self.sim.arena.arrays[key := f"held/{self.layer.name}"]).all():
            del self.sim.arena.arrays[key]
