"""Units whose activation is a smooth function of their input."""

import math
from typing import Any, ClassVar

import attrs
import numpy as np

from neurosim.parameters import within
from neurosim.units.base import Unit, logistic


@attrs.define
class Linear(Unit):
    """activation = net."""

    biased: ClassVar[bool] = True

    def update(self, net: float) -> None:
        self.activation = net

    def slope(self) -> float:
        return 1.0


@attrs.define
class Logistic(Unit):
    """activation = 1 / (1 + exp(-gain * net))."""

    gain: float = attrs.field(default=1.0, validator=within())
    biased: ClassVar[bool] = True

    def update(self, net: float) -> None:
        self.activation = logistic(self.gain * net)

    def slope(self) -> float:
        return self.gain * (self.activation * (1 - self.activation))


@attrs.define
class Tanh(Unit):
    """activation = tanh(gain * net)."""

    gain: float = attrs.field(default=1.0, validator=within())
    biased: ClassVar[bool] = True

    def update(self, net: float) -> None:
        self.activation = math.tanh(self.gain * net)

    def slope(self) -> float:
        return self.gain * (1 - self.activation * self.activation)


@attrs.define
class ReLU(Unit):
    """activation = max(net, 0)."""

    biased: ClassVar[bool] = True

    def update(self, net: float) -> None:
        self.activation = net if net > 0 else 0.0

    def slope(self) -> float:
        return 1.0 if self.activation > 0 else 0.0


@attrs.define
class Softmax(Unit):
    """activation = exp(gain * net), divided by the layer's sum of those."""

    gain: float = attrs.field(default=1.0, validator=within())
    biased: ClassVar[bool] = True
    absent: ClassVar[float] = -1e30

    def update(self, net: float) -> None:
        self.activation = self.gain * net

    def slope(self) -> float:
        return self.gain

    def compete(self, activations: Any) -> None:
        largest, total = activations[0], 0.0
        for activation in activations:
            largest = max(largest, activation)
        for j in range(len(activations)):
            # The floor keeps target / activation finite under Divergence.
            activations[j] = math.exp(np.maximum(activations[j] - largest, -70.0))
        for activation in activations:
            total += activation
        for j in range(len(activations)):
            activations[j] /= total

    def compete_back(self, activations: Any, errors: Any) -> None:
        expected = 0.0
        for j in range(len(errors)):
            expected += activations[j] * errors[j]
        for j in range(len(errors)):
            errors[j] = activations[j] * (errors[j] - expected)
