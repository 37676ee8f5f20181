"""Whether a unit's `slope` is the whole truth about its `update`, tried on the bare unit."""

import copy
import itertools
from typing import Any

import numpy as np

from neurosim.engine.bytecode import parameters_of
from neurosim.errors import NeurosimError
from neurosim.parameters import fields_of
from neurosim.units.base import Unit

NETS = (-2.3, -0.71, -0.13, 0.29, 0.83, 1.9)  # none is a round number, where a kink might be
NUDGE = 1e-5


class _SteadyRng:
    def random(self) -> float:
        return 0.4

    def normal(self) -> float:
        return 0.3


def _extremes(unit: Unit) -> set[int]:
    """The units to try: those with each field's least and greatest values."""
    starts = [field.start for field in fields_of(unit)]
    return {int(pick(start)) for start in starts for pick in (np.argmin, np.argmax)}


def _after(unit: Unit, index: int, *nets: float) -> Any:
    """A copy of one of the layer's units, after these inputs."""
    agent: Any = copy.copy(unit)
    for field in fields_of(unit):
        if field.value is not field.start or np.ndim(field.value):
            object.__setattr__(agent, field.name, np.take(field.start, index, mode="clip").item())
    for net in nets:
        offered = {"net": net, "external": 0.0, "rng": _SteadyRng()}
        agent.update(*(offered[name] for name in parameters_of(type(unit).update)))  # type: ignore[attr-defined]
    return agent


def require_slope(unit: Any, layer: str, through_time: bool) -> None:
    """Refuse a unit through which backpropagation would give the wrong gradient."""
    kind = type(unit).__name__
    refusal = f"Error cannot be propagated back through layer {layer!r}: {kind}"
    if not hasattr(unit, "slope"):
        raise NeurosimError(f"{refusal} has no slope() method.")
    if hasattr(unit, "output") or unit.asks_for("excitation", "inhibition"):
        raise NeurosimError(f"{refusal} uses output(), excitation or inhibition.")
    if hasattr(unit, "compete") and not hasattr(unit, "compete_back"):
        raise NeurosimError(f"{refusal} has compete() but no compete_back().")
    for index, net in itertools.product(_extremes(unit), NETS):
        agent = _after(unit, index, net)
        claimed = agent.slope(*[net] * len(parameters_of(type(unit).slope)))
        above, below = (_after(unit, index, net + step).activation for step in (NUDGE, -NUDGE))
        measured = (above - below) / (2 * NUDGE)
        if not abs(claimed - measured) <= 1e-3 * abs(measured) + 1e-5:
            raise NeurosimError(
                f"{kind}.slope() in layer {layer!r} gives {claimed:.4g} at net = {net}, "
                f"but the slope of its update() there is {measured:.4g}."
            )
        if through_time and _after(unit, index, 0.9, -0.4, net).activation != agent.activation:
            raise NeurosimError(
                f"{refusal} remembers earlier ticks, which its slope() does not cover. Use "
                "depth=1, or time-average a unit that does not with Layer(dt=...)."
            )
