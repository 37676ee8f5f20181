"""The contracts that learners keep."""

from collections.abc import Iterator, Sequence
from typing import Any

import attrs

from neurosim.engine.bytecode import parameters_of, require_returns
from neurosim.errors import NeurosimError
from neurosim.learners.losses import SquaredError
from neurosim.learners.optimisers import Momentum, Optimiser, Steepest
from neurosim.parameters import Schedule, instance_of, one_of, require_whole, within
from neurosim.program.trial import Trial


def rate_field() -> Any:
    """A learning rate that must be given, as the first argument."""
    return attrs.field(validator=within(0))


def _cadence(learner: Any, field: Any, value: Any) -> None:
    if isinstance(value, str):
        one_of("tick", "trial", "epoch")(learner, field, value)
    else:
        require_whole("update_every", value, 1)


@attrs.frozen
class Learner:
    """Says which phases run and what change they imply. It writes no weight itself.

    A subclass defines `trial(run)`, which is recorded once and then run compiled. See `Trial`.

    Args:
        rate: Multiplies every change.
        momentum: The share of each step that is carried into the next.
        decay: The share of each weight that is lost at each update.
        optimiser: By default, plain steps with the momentum above.
        update_every: "tick", "trial", a number of trials, or "epoch". Changes till then are summed.
        projections: Those to train, with their receivers' biases. By default, all but the frozen.
    """

    rate: float | Schedule = attrs.field(default=1.0, kw_only=True, validator=within(0))
    momentum: float | Schedule = attrs.field(default=0.0, kw_only=True, validator=within(0, 1))
    decay: float | Schedule = attrs.field(default=0.0, kw_only=True, validator=within(0, 1))
    optimiser: Optimiser | None = attrs.field(
        default=None,
        kw_only=True,
        validator=instance_of(Optimiser, "an Optimiser, such as ns.Adam()", optional=True),
    )
    update_every: str | int = attrs.field(default="trial", kw_only=True, validator=_cadence)
    projections: Sequence[Any] | None = attrs.field(default=None, kw_only=True)

    def __attrs_post_init__(self) -> None:
        rule = type(self.chosen_optimiser)
        if not hasattr(rule, "step"):
            raise NeurosimError(f"{rule.__name__} has no step() method.")
        require_returns(self.chosen_optimiser, "step")
        if self.momentum and "momentum" not in parameters_of(rule.step):
            raise NeurosimError(f"{rule.__name__} does not use momentum={self.momentum}.")

    def trial(self, run: Trial) -> None:
        raise NotImplementedError(f"{type(self).__name__} must define trial(self, run).")

    def assess(self, run: Trial) -> None:
        """Score a trial of a test set. By default: squared error at the end of each event."""
        for _ in run.events():
            run.compare(SquaredError())

    def moments(self, run: Trial) -> Iterator[None]:
        """With inputs and targets clamped: each event's end or, if updates come then, each tick."""
        loop = run.ticks if self.update_every == "tick" else run.events
        return loop(clamp=run.inputs + run.targets)

    @property
    def chosen_optimiser(self) -> Optimiser:
        return self.optimiser or (Momentum() if self.momentum else Steepest())

    @property
    def is_plain(self) -> bool:
        """Whether a step is just rate * change."""
        return not (self.optimiser or self.momentum or self.decay)


@attrs.frozen
class LocalLearner(Learner):
    """The short form: one rule for each connection.

    A subclass defines `change(pre, post, weight)`, which returns the change. That is multiplied by
    the rate, unless it uses `self.rate` itself. `pre` and `post` have the unit's fields, and its
    `output`, `net` and `target` (NaN where there is none). Inputs and targets are clamped, the
    other layers run, and the rule applies at the end of each event, or at every tick with
    `update_every="tick"`.
    """

    def trial(self, run: Trial) -> None:
        if not hasattr(self, "change"):
            raise NeurosimError(f"{type(self).__name__} has no change(pre, post, weight) method.")
        require_returns(self, "change")
        for _ in self.moments(run):
            run.change_by_rule(run.plastic)
