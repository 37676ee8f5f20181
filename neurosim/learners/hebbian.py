"""Learners that work from the units' activity alone."""

from typing import Any

import attrs

from neurosim.learners.base import Learner, LocalLearner, rate_field
from neurosim.learners.losses import SquaredError
from neurosim.parameters import Schedule, whole, within
from neurosim.program.trial import Trial


@attrs.frozen
class Hebb(Learner):
    """change = pre * post, with inputs and targets clamped."""

    rate: float | Schedule = rate_field()

    def trial(self, run: Trial) -> None:
        for _ in self.moments(run):
            for p in run.plastic:
                run.change(p, p.sender.output, p.receiver.output)


@attrs.frozen
class Hopfield(Learner):
    """change = (2 pre - 1)(2 post - 1), for units of 0 or 1. For -1 or 1, use `Hebb`."""

    rate: float | Schedule = attrs.field(default=1.0, validator=within(0))

    def trial(self, run: Trial) -> None:
        for _ in self.moments(run):
            for p in run.plastic:
                run.change(p, 2 * p.sender.output - 1, 2 * p.receiver.output - 1)


@attrs.frozen
class Oja(LocalLearner):
    """change = post * (pre - post * weight), which finds the first principal component."""

    rate: float = rate_field()

    def change(self, pre: Any, post: Any, weight: float) -> float:
        return self.rate * post.output * (pre.output - post.output * weight)


@attrs.frozen
class ContrastiveHebbian(Learner):
    """change = pre * post with targets clamped, less the same without. Phases start afresh."""

    rate: float | Schedule = rate_field()

    def trial(self, run: Trial) -> None:
        run.require_targets()
        minus = run.settle(clamp=run.inputs)
        run.compare(SquaredError())
        plus = run.settle(clamp=run.inputs + run.targets)
        for p in run.plastic:
            run.change(p, plus[p.sender], plus[p.receiver])
            run.change(p, minus[p.sender], minus[p.receiver], scale=-1)


@attrs.frozen
class Boltzmann(Learner):
    """Contrastive learning from the mean of pre * post over each event's last `samples` ticks."""

    rate: float | Schedule = rate_field()
    samples: int = attrs.field(default=1, validator=whole(1))

    def trial(self, run: Trial) -> None:
        run.require_targets()
        for clamp, sign in ((run.inputs + run.targets, 1), (run.inputs, -1)):
            for _ in run.ticks(clamp):
                with run.last(self.samples) as sampled:
                    for p in run.plastic:
                        run.change(p, p.sender.output, p.receiver.output, sign / sampled)
        run.compare(SquaredError())
