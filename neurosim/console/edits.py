"""The changes that a user can make to a stopped run. Each is checked whole before it is made."""

from collections.abc import Callable
from functools import partial
from operator import attrgetter
from typing import Any, TypeAlias

import numpy as np

from neurosim.console.expressions import parse, select_units, split_selection
from neurosim.console.nearest import Vocabulary
from neurosim.console.stepper import Stepper
from neurosim.engine.arena import Array
from neurosim.errors import NeurosimError, unknown
from neurosim.layer import Layer
from neurosim.learners.base import LocalLearner
from neurosim.measures import indices_of
from neurosim.network import Network
from neurosim.program.controls import catalogue, check_setting
from neurosim.projection import Projection
from neurosim.simulator.stages import all_parts

Change: TypeAlias = Callable[[], None]


def select_weights(given: Any, network: Network) -> tuple[Projection, list[Array]]:
    """A projection, and some senders and receivers, from "a->b" or "a->b[senders, receivers]"."""
    name, parts = split_selection(given) if isinstance(given, str) else (given, [])
    projection = network.projection(name)
    parts = [0, *parts] if projection.is_bias and len(parts) == 1 else parts
    if len(parts) not in (0, 2):
        raise NeurosimError(f"Choose weights as {projection.name}[SENDERS, RECEIVERS].")
    senders, receivers = parts or [slice(None)] * 2
    return projection, [projection.sender.indices(senders), projection.receiver.indices(receivers)]


def name_in(given: Any) -> str:
    if isinstance(given, str):
        return split_selection(given)[0]
    return given.name if isinstance(given, Layer | Projection) else name_in(str(given))


def _require_live(learner: Any, name: str) -> None:
    """Refuse a learner's parameter that was read once, when the run was recorded."""
    path = name.partition(".")[2]
    if path in ("momentum", "decay", "loss.radius"):
        if not attrgetter(path)(learner):
            raise NeurosimError(f"{name} began at 0, so it is no part of this run. Begin above 0.")
    elif path != "rate" and "." not in path and not isinstance(learner, LocalLearner):
        raise NeurosimError(f"{name} was fixed when this run began.")


class Editor:
    """Turns what was asked for into a change that can be made again after any rewind."""

    def __init__(self, stepper: Stepper, vocabulary: Vocabulary) -> None:
        self.stepper, self.run, self.vocabulary = stepper, stepper.run, vocabulary
        self.sim, self.network = self.run.sim, self.run.sim.network

    def set(self, target: Any, value: Any) -> Change:
        name, circuit = name_in(target), self.run.circuit
        if name in self.network.projections:
            return self._set_weights(target, value)
        parts = [] if isinstance(target, Layer) else split_selection(str(target))[1]
        units = parts[0] if len(parts) == 1 else parts or slice(None)
        if name in circuit.controls.arrays:
            return self._set_parameter(name, units, value)
        states = {name: (layer, "activation") for name, layer in self.network.layers.items()}
        for layer in self.network.layers.values():
            states |= {f"{layer.name}.{key}": (layer, key) for key in circuit.layers[layer].state}
        if name not in states:
            known = [*states, *circuit.controls.arrays, *self.network.projections]
            raise unknown("layer, state, projection or parameter", name, known, "in this run")
        (layer, key), row = states[name], self.stepper.row
        chosen = layer.indices(units)
        values = self._values(value, chosen.shape, layer, chosen)
        return partial(np.put, circuit.layers[layer].state[key].values[row], chosen, values)

    def _set_parameter(self, name: str, units: Any, value: Any) -> Change:
        run, owner = self.run, self.network.layers.get(name.rpartition(".")[0])
        arrays = run.circuit.controls.arrays[name]
        if any(name == each for each, *_ in run.circuit.controls.schedules):
            raise NeurosimError(f"{name} follows a Schedule, which would undo the change.")
        if any(name in stage.settings for stage in run.stages):
            raise NeurosimError(f"An event sets {name}, and would undo the change.")
        chosen = indices_of(units, len(arrays[0]), owner.names if owner else None, name)
        values = self._values(value, chosen.shape)
        learners = [(f"learner{i or ''}", e) for i, e in enumerate(getattr(run, "learners", ()))]
        for learner in (each for key, each in learners if name.startswith(f"{key}.")):
            _require_live(learner, name)
        if name in (known := catalogue([*all_parts(self.network, run.examples), *learners])):
            for each in np.unique(values):
                check_setting(known, name, each.item())

        def change() -> None:
            run.edited.add(name)
            for array in arrays:
                array[chosen] = values

        return change

    def _set_weights(self, target: Any, value: Any) -> Change:
        projection, chosen = select_weights(target, self.network)
        block, handle = np.ix_(*chosen), self.sim[projection]
        if not handle.connected[block].any():
            raise NeurosimError(f"There is no connection at {target}.")
        values = self._values(value, (len(chosen[0]), len(chosen[1])))

        def edited() -> Array:
            weights = handle.weights.copy()
            weights[block] = values
            if projection.is_mirrored:
                weights[np.ix_(*chosen[::-1])] = values.T
            return np.where(handle.connected, weights, 0)

        projection.check(edited())
        return lambda: handle.set_weights(edited())

    def clamp(self, target: Any, value: Any) -> Change:
        """With no value, release."""
        layer, chosen = select_units(target, self.network)
        values = None if value is None else self._values(value, chosen.shape, layer, chosen)

        def change() -> None:
            units = self.sim[layer][chosen]
            units.heal()
            units.release() if values is None else units.clamp(values)
            run, state = self.run, self.run.circuit.layers[layer]
            if run.stop is not None and layer in run.checkpoints[run.stop].roles.clamped:
                state.activation.values[:, chosen] = state.clamp.values[:, chosen]

        return change

    def lesion(self, target: Any) -> Change:
        known = [*self.network.layers, *self.network.projections]
        if (name := name_in(target).removesuffix(".activation")) not in known:
            raise unknown("layer or projection", name, known)
        if name in self.network.layers:
            layer, units = select_units(target, self.network)
            return self.sim[layer][units].lesion
        projection, chosen = select_weights(target, self.network)
        where = np.zeros(projection.shape, bool)
        where[np.ix_(*chosen)] = True
        return partial(self.sim[projection].lesion, where=where)

    def _values(
        self, value: Any, shape: tuple[int, ...], layer: Layer | None = None, units: Any = None
    ) -> Array:
        """Numbers as given, from a measure as it is now, or from a pattern's quoted name."""
        if layer and isinstance(value, str) and value[:1] == value[-1:] and value[:1] in "'\"":
            values = self.vocabulary.pattern(layer, value[1:-1])[units]
        elif np.ndim(value) == 2:
            values = np.asarray(value, float)
        else:
            values = self.stepper.read(parse(value, self.network))
        if not np.isfinite(values).all():
            raise NeurosimError(f"Values must be finite, not {values[~np.isfinite(values)][0]}.")
        if values.size not in (1, np.prod(shape)) or (values.ndim == 2 and values.shape != shape):
            wanted = " x ".join(map(str, shape))
            raise NeurosimError(f"Give one value or {wanted}, not {values.size}.")
        return np.resize(values, shape)
