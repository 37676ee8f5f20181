"""Losses: how far an output is from its target. They are summed over units, ticks and trials."""

import math
from typing import Any

import attrs
import numpy as np

from neurosim.errors import NeurosimError
from neurosim.parameters import within

TINY = 1e-36


@attrs.frozen
class Loss:
    """How far an output is from its target.

    A subclass defines `error(output, target)`, and `gradient(output, target)`, which is minus the
    derivative of that by the output.

    Args:
        radius: An output within this distance of its target has no error. Further off, it is
            compared with the nearest point that is.
    """

    radius: float = attrs.field(default=0.0, kw_only=True, validator=within(0))


@attrs.frozen
class SquaredError(Loss):
    """(target - output)^2 / 2, so that the gradient is target - output."""

    def error(self, output: float, target: float) -> float:
        return 0.5 * (target - output) * (target - output)

    def gradient(self, output: float, target: float) -> float:
        return target - output


def surprise(output: float, target: float) -> float:
    """target * ln(target / output), which is 0 for a target of 0, and NaN below 0."""
    cost = target * math.log(np.maximum(target, TINY) / np.maximum(output, TINY))
    return cost if (output >= 0) & (target >= 0) else math.nan


@attrs.frozen
class CrossEntropy(Loss):
    """t ln(t / o) + (1 - t) ln((1 - t) / (1 - o)), for units that are each a probability."""

    def error(self, output: float, target: float) -> float:
        return surprise(output, target) + surprise(1 - output, 1 - target)

    def gradient(self, output: float, target: float) -> float:
        return (target - output) / np.maximum(output * (1 - output), TINY)


@attrs.frozen
class Divergence(Loss):
    """t ln(t / o), for a layer that is one distribution, such as a softmax."""

    def error(self, output: float, target: float) -> float:
        return surprise(output, target)

    def gradient(self, output: float, target: float) -> float:
        return target / np.maximum(output, TINY)


def require_loss(learner: Any, field: Any, loss: Any) -> None:
    """An attrs validator: a loss whose gradient agrees with its error."""
    if not (isinstance(loss, Loss) and hasattr(loss, "error") and hasattr(loss, "gradient")):
        raise NeurosimError(
            f"Expected a Loss with error() and gradient(), such as ns.SquaredError(), not {loss!r}."
        )
    for output, target in ((0.23, 1.0), (0.71, 0.0), (0.42, 0.87)):
        measured = (loss.error(output - 1e-6, target) - loss.error(output + 1e-6, target)) / 2e-6
        claimed = loss.gradient(output, target)
        if not math.isclose(claimed, measured, rel_tol=1e-3, abs_tol=1e-5):
            raise NeurosimError(
                f"{type(loss).__name__}.gradient({output}, {target}) gives {claimed:.4g}, but "
                f"minus the derivative of its error() there is {measured:.4g}."
            )
