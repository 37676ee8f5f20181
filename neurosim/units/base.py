"""The contract that every unit keeps."""

from typing import Any, ClassVar

import attrs
import numpy as np

from neurosim.engine.bytecode import parameters_of
from neurosim.engine.maths import moderate_exp
from neurosim.parameters import state

INPUTS = ("net", "excitation", "inhibition", "external", "rng")


@attrs.define
class Unit:
    """An agent with its own parameters, state and rule. A layer runs one for each of its units.

    A subclass defines `update`, which sets `self.activation` and takes, by name, any of:

    - `net`: the summed input;
    - `excitation`, `inhibition`: its positive and its negative terms, summed apart;
    - `external`: an event's external input, which is then left out of the other three;
    - `rng`: with `random()` and `normal()`.

    It may also define:

    - `output()`: what the unit sends, if that is not its activation;
    - `slope()`: the derivative of activation by `net` just after `update`, for backpropagation.
      It may take `net`;
    - `compete(activations)`: changes the whole layer's array in place, after every unit's update;
      and for backpropagation `compete_back(activations, errors)`, which changes `errors` in place.

    Any field is one number, or one for each unit.
    """

    activation: float = state(0.0)
    biased: ClassVar[bool] = False  # whether a layer of these learns a bias unless told not to
    absent: ClassVar[float | None] = None  # the activation that a lesioned unit brings to `compete`

    def asks_for(self, *names: str) -> bool:
        """Whether `update` takes any of these inputs."""
        return not set(names).isdisjoint(parameters_of(type(self).update))  # type: ignore[attr-defined]


def logistic(x: Any) -> Any:
    """1 / (1 + e^-x), kept just inside (0, 1) so that a saturated unit can still learn."""
    return 1 / (1 + moderate_exp(-np.minimum(np.maximum(x, -80.0), 16.5)))
