"""Scores taken during training: a learner's error on a test set, or a user's function."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np

from neurosim.data.examples import Examples
from neurosim.engine.arena import collect_garbage_after
from neurosim.errors import NeurosimError
from neurosim.learners.base import Learner
from neurosim.parameters import is_numeric
from neurosim.program.changes import Changes
from neurosim.program.trial import Trial
from neurosim.simulator.run import Run

if TYPE_CHECKING:
    from neurosim.simulator.simulator import Simulator


class Assessment(Run):
    """A test in which a learner scores each trial, and changes nothing."""

    def __init__(
        self, sim: "Simulator", examples: Examples, learner: Learner, **options: Any
    ) -> None:
        options.update(record=None, repeats=1)
        super().__init__(sim, examples, **options)
        self.learner = learner
        self.build()

    def _record_trial(self) -> None:
        changes = Changes(self.circuit, self.learner, "learner", (), None)
        self.learner.assess(trial := Trial(self.circuit, self.timeline, changes))
        if not trial.is_scored:
            raise NeurosimError("A test set needs targets, to give an error.")

    def error(self) -> float:
        while not self.finished:
            self.advance()
        collect_garbage_after(self.arena.nbytes + self.sim.arena.nbytes)
        return float(self.arena.arrays["error"][0, 0])


@attrs.frozen(eq=False)
class Score:
    """One of `train`'s `tests`, with the learner and the options that a test set is run with."""

    test: Examples | Callable[["Simulator"], float]
    learner: Learner
    options: Mapping[str, Any]

    def take(self, sim: "Simulator") -> float:
        if isinstance(self.test, Examples):
            return Assessment(sim, self.test, self.learner, **self.options).error()
        outer, sim.watchers = (sim.last_run, sim.watchers), []  # its runs are not for watching
        try:
            return _call_leaving_unchanged(self.test, sim)
        finally:
            sim.last_run, sim.watchers = outer


def check_tests(sim: "Simulator", tests: Any, learner: Learner, options: Any) -> dict[str, Score]:
    """The scores, each refused now if it would be refused after an epoch of training."""
    if not isinstance(tests, Mapping):
        raise NeurosimError("tests must be a dict of names and examples: {'held out': words}.")
    for name, test in tests.items():
        if name in ("participant", "epoch", "error"):
            raise NeurosimError(f"A test cannot be named {name!r}, which the history uses.")
        if isinstance(test, Examples):
            Assessment(sim, test, learner, **options)
        elif not callable(test):
            raise NeurosimError(f"Test {name!r} must be Examples or a function, not {test!r}.")
    return {name: Score(test, learner, options) for name, test in tests.items()}


def _call_leaving_unchanged(test: Callable[["Simulator"], float], sim: "Simulator") -> float:
    """The training in progress would miss some changes, such as a new lesion, so allow none."""
    before = sim.arena.snapshot()
    score, after = test(sim), sim.arena.arrays
    if before.keys() != after.keys() or any(
        values.tobytes() != after[name].tobytes() for name, values in before.items()
    ):
        sim.arena.restore(before)
        raise NeurosimError(
            "A function in tests= changed the simulator. Let it change sim.copy(), or make "
            "the change between two calls of train."
        )
    if np.ndim(score) or not is_numeric(score):
        raise NeurosimError(f"A function in tests= must return one number, not {score!r}.")
    return score
