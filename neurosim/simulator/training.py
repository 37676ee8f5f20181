"""A run in which learners change the weights."""

import math
from collections.abc import Sequence
from numbers import Real
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from neurosim.data.examples import Examples
from neurosim.engine.arena import Array, Cell, Signal
from neurosim.engine.operations import add_to
from neurosim.engine.random import key_of
from neurosim.errors import DivergenceError, NeurosimError, unknown
from neurosim.learners.base import Learner
from neurosim.network import Network
from neurosim.parameters import require_whole
from neurosim.program.changes import Changes
from neurosim.program.trial import Trial
from neurosim.projection import Projection
from neurosim.simulator import ordering
from neurosim.simulator.results import History
from neurosim.simulator.run import Run
from neurosim.simulator.scoring import check_tests

if TYPE_CHECKING:
    from neurosim.simulator.simulator import Simulator


class Training(Run):
    """Epochs of learning.

    Attributes:
        first_epoch: How many epochs the simulator had finished before this run.
        errors: The error of each of this run's epochs so far.
    """

    purpose = "train"

    def __init__(
        self,
        sim: "Simulator",
        examples: Examples,
        learners: Learner | Sequence[Learner],
        *,
        epochs: int,
        order: str,
        probability: Any,
        importance: Any,
        criterion: float | None,
        tests: Any,
        test_every: int,
        **options: Any,
    ) -> None:
        super().__init__(sim, examples, **options)
        require_whole("epochs", epochs)
        require_whole("test_every", test_every, 1)
        if not isinstance(criterion, Real | None):
            raise NeurosimError(f"criterion must be a number, not {criterion!r}.")
        if order not in ("shuffled", "ordered"):
            raise unknown("order", order, ("shuffled", "ordered"))
        learners = learners if isinstance(learners, Sequence) else [learners]
        self.plastic = share_projections(sim.network, learners)
        self.learners, self.epochs, self.criterion = learners, epochs, criterion
        judge = max(learners, key=lambda each: type(each).assess is not Learner.assess)
        self.tests = check_tests(sim, {} if tests is None else tests, judge, options)
        self.test_every, self.lessons = test_every, examples
        self.first_epoch, count = sim.epoch, len(self.trials)
        sizes: dict[Any, int] = {"tick": 1, "trial": 1, "epoch": count}
        self.batches = [
            min(sizes.get(each.update_every) or int(each.update_every), count) for each in learners
        ]
        self.batch = math.gcd(*self.batches)
        self.tile = min(self.tile, ordering.tile_for(sim.network, self.batch))
        self.shuffles = order == "shuffled" and not self.is_stream and self.batch < count
        self.cumulative = self.importance = None
        if probability is not None:
            once_each = count == len(examples) and not self.trials[:, 1].any()
            if not once_each or order == "ordered" or self.is_stream:
                raise NeurosimError(
                    "probability= draws the trials, so it excludes repeats, order and reset."
                )
            chances = ordering.per_item(examples, probability, "probability").cumsum()
            self.cumulative, self.shuffles = chances / chances[-1], False
        if importance is not None:
            self.importance = ordering.per_item(examples, importance, "importance")
        self.errors = np.full(epochs, np.nan)
        self.scores = {name: np.full(epochs, np.nan) for name in self.tests}
        self.log = np.zeros((epochs * count * self.lists_trials, 2), np.int64)

    def again(self, sim: "Simulator") -> Self:
        twin = super().again(sim)
        twin.trials, twin.order = self.trials.copy(), self.order.copy()
        twin.errors, twin.log = self.errors.copy(), np.zeros(self.log.shape, np.int64)
        twin.tests, twin.scores = {}, {}
        return twin

    @property
    def epochs_done(self) -> int:
        return self.sim.epoch - self.first_epoch

    def _record_epochs(self) -> None:
        circuit, tape, clock = self.circuit, self.circuit.tape, self.circuit.clock
        total, key = self.arena.cell("error", 0, np.float64), key_of(*circuit.identity, "order")
        last = self.arena.cell("last epoch", self.first_epoch + self.epochs)
        with tape.loop(is_before, clock.epoch, last):
            circuit.gap("epoch")
            if self.cumulative is not None:
                tape.emit(ordering.sample_trials, self.trials, self.cumulative, key, clock.epoch)
            elif self.shuffles:
                tape.emit(ordering.shuffle_trials, self.order, key, clock.epoch)
            with self._each_trial():
                self._record_trial()
                tape.emit(add_to, clock.trained, clock.live)
            criterion = np.array(
                [-np.inf if self.criterion is None else self.criterion], np.float64
            )
            tape.emit(end_epoch, clock.epoch, last, total, self.errors, self.first_epoch, criterion)
            if self.tests:
                tape.emit(is_test_due, clock.epoch, last, self.test_every, then=self._run_tests)
            self._checkpoint("epoch")

    def _record_trial(self) -> None:
        circuit, tape, clock = self.circuit, self.circuit.tape, self.circuit.clock
        importance: Signal | None = None
        if self.importance is not None:
            importance = circuit.signal("importance", 1)
            tape.emit(ordering.weigh_trials, importance, self.items, self.importance)
        if self.lists_trials:
            places = (clock.live, clock.done, clock.first)
            tape.emit(ordering.log_trials, self.log, *places, self.trials, self.order)
        everyone, self.is_scored = [], False
        for index, (learner, plastic) in enumerate(zip(self.learners, self.plastic, strict=True)):
            everyone.append(Changes(circuit, learner, f"learner{index or ''}", plastic, importance))
            total = "unreported error" if self.is_scored else "error"  # or it would count twice
            trial, phases = Trial(circuit, self.timeline, everyone[-1], total), self.timeline.phases
            learner.trial(trial)
            if self.timeline.phases == phases:
                raise NeurosimError(
                    f"{type(learner).__name__}.trial() must run to the end of run.settle(), "
                    "run.ticks() or run.events()."
                )
            trial.require_reached()
            self.is_scored |= trial.is_scored
        if self.criterion is not None and not self.is_scored:
            raise NeurosimError("criterion= needs an error, and this training has none.")
        for changes, batch in zip(everyone, self.batches, strict=True):
            if batch == 1:
                changes.update()
                continue
            with tape.when(ordering.ends_batch, clock.first, clock.live, batch, len(self.trials)):
                changes.update(batched=True)

    def _run_tests(self) -> None:
        sim, settings, now = self.sim, self.sim.settings, self.circuit.controls.arrays
        sim.settings = settings | {name: now[name][0].copy() for name in self.edited}
        try:
            for name, score in () if self.is_muted else self.tests.items():
                self.scores[name][self.epochs_done - 1] = score.take(sim)
        finally:
            sim.settings = settings

    def results(self) -> History:
        for projection in (each for group in self.plastic for each in group):
            if not np.isfinite(self.circuit.weights[projection].stored.values).all():
                raise DivergenceError(
                    f"The weights into layer {projection.receiver.name!r} ({projection.name}) were "
                    f"no longer finite after epoch {self.sim.epoch}. Try a lower learning rate."
                )
        done = self.epochs_done
        trials = done * len(self.trials) * self.lists_trials
        errors = self.errors[:done] if self.is_scored else np.full(done, np.nan)
        by_epoch = {"error": errors} | {name: each[:done] for name, each in self.scores.items()}
        return History(
            self.sim.participant, self.examples, self.log[:trials], first_epoch=self.first_epoch,
            by_epoch=by_epoch, **self.findings(done),
        )  # fmt: skip


def share_projections(network: Network, learners: Sequence[Learner]) -> list[list[Projection]]:
    """The projections that each learner trains. One that names none gets all that are left."""
    for candidate in learners or [None]:  # type: ignore[list-item]
        if not isinstance(candidate, Learner):
            raise NeurosimError(
                f"Expected a Learner, such as ns.Backprop(rate=0.1), not {candidate!r}."
            )
    owners: dict[Projection, int] = {}
    for index, learner in enumerate(learners):
        given = learner.projections or []
        for projection in map(
            network.projection, [given] if isinstance(given, str | Projection) else given
        ):
            if projection.frozen or owners.setdefault(projection, index) != index:
                raise NeurosimError(
                    f"Projection {projection.name!r} is frozen, or has another learner."
                )
    rest = [index for index, learner in enumerate(learners) if learner.projections is None]
    if len(rest) > 1:
        raise NeurosimError("With several learners, all but one must name their projections=.")
    for projection in sorted(network.projections.values(), key=lambda each: each.is_bias):
        beside = [owner for each, owner in owners.items() if each.receiver is projection.receiver]
        if not projection.frozen and (candidates := (beside if projection.is_bias else []) + rest):
            owners.setdefault(projection, candidates[0])
    shares = [
        [p for p in network.projections.values() if owners.get(p) == i]
        for i in range(len(learners))
    ]
    for learner, share in zip(learners, shares, strict=True):
        if not share:
            raise NeurosimError(f"{type(learner).__name__} has no projection to train.")
    return shares


def is_before(epoch: Cell, last: Cell) -> bool:
    return epoch[0] < last[0]


def end_epoch(
    epoch: Cell, last: Cell, total: Cell, errors: Array, first: int, criterion: Cell
) -> None:
    errors[epoch[0] - first] = total[0]
    epoch[0] += 1
    if total[0] < criterion[0]:
        last[0] = epoch[0]
    total[0] = 0


def is_test_due(epoch: Cell, last: Cell, every: int) -> bool:
    return epoch[0] % every == 0 or epoch[0] == last[0]
