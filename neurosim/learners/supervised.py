"""Learners that reduce an error."""

from typing import Literal

import attrs

from neurosim.errors import NeurosimError
from neurosim.learners.base import Learner, rate_field
from neurosim.learners.losses import Loss, SquaredError, require_loss
from neurosim.parameters import Schedule, one_of, whole
from neurosim.program.trial import Trial


@attrs.frozen
class Delta(Learner):
    """change = pre * (target - post), with inputs and targets clamped.

    Args:
        error: Whether `post` is the net input, or the activation that this input would give.
    """

    rate: float | Schedule = rate_field()
    error: Literal["net", "activation"] = attrs.field(
        default="net", validator=one_of("net", "activation")
    )

    def trial(self, run: Trial) -> None:
        for p in run.plastic:
            if p.receiver not in run.targets and not (p.symmetric and p.sender in run.targets):
                raise NeurosimError(
                    f"Delta cannot train projection {p.name!r}: layer {p.receiver.name!r} has no "
                    "targets. Give it some, make the projection frozen, or use ns.Backprop."
                )
        for _ in self.moments(run):
            errors = run.compare(SquaredError(), of="net" if self.error == "net" else "response")
            for p in run.plastic:
                if p.receiver in errors:
                    run.change(p, p.sender.output, errors[p.receiver])
                if p.symmetric and not p.is_mirrored and p.sender in errors:
                    run.change(p, errors[p.sender], p.receiver.output)


@attrs.frozen
class Backprop(Learner):
    """Gradient descent on the loss, which counts at every tick that has a target.

    Args:
        depth: How many ticks each error travels back through: 1 for Elman's networks. By default,
            through the whole trial.
    """

    rate: float | Schedule = rate_field()
    loss: Loss = attrs.field(default=SquaredError(), kw_only=True, validator=require_loss)
    depth: int | None = attrs.field(
        default=None, kw_only=True, validator=attrs.validators.optional(whole(1))
    )

    def trial(self, run: Trial) -> None:
        run.require_targets()
        at_each_tick = self.depth is not None or self.update_every == "tick"
        for _ in run.ticks():
            if run.compare(self.loss) and at_each_tick:
                run.backward(self.depth)
        if not at_each_tick:
            run.backward()

    def assess(self, run: Trial) -> None:
        for _ in run.ticks():
            run.compare(self.loss)
