"""Debugging a model file: its own `run` method is called, and stopped in the runs that it makes."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import attrs
from threadpoolctl import threadpool_limits

from neurosim.console.dashboard import Dashboard
from neurosim.console.debugger import Debugger
from neurosim.console.prompt import Prompt
from neurosim.errors import NeurosimError, unknown
from neurosim.simulator.run import Run
from neurosim.simulator.simulator import Simulator
from neurosim.study.model import Model

ENDING = "back and goto still work; next run goes on to the model's next train or test."


class _Quit(BaseException):
    """Leaves the model's own code, whatever exceptions that catches."""


@attrs.define
class Tour:
    """Stops in the first run that fits and then, at `next run`, in each that has the item."""

    model: Model
    training: bool = False
    epoch: int | None = None
    item: str | None = None
    repeat: int | None = None
    prompt: Prompt = attrs.Factory(lambda: Prompt(ENDING))
    _last: Debugger | None = None
    _names: dict[str, None] = attrs.Factory(dict)  # of the items in runs that were passed over

    def take(self, seed: int, participant: int) -> None:
        sim = Simulator(self.model.network(), seed, participant)
        sim.watchers.append(self._watch)
        try:
            with threadpool_limits(1):  # as in a study, for BLAS's bits vary with its threads
                self.model.run(sim)
        except _Quit:
            return
        if self._last:
            self.prompt.console.print("The model has no more runs.")
        elif self._names:
            raise unknown(
                "item", self.item, self._names, "in training" if self.training else "in testing"
            )
        elif self.epoch:
            raise NeurosimError(f"This model has no epoch {self.epoch}; it trains for {sim.epoch}.")
        else:
            raise NeurosimError(
                "This model never trains."
                if self.training
                else "This model has no test; try --train."
            )

    def _fits(self, run: Run) -> bool:
        if not run.epochs or not (self._last or self.training == (run.purpose == "train")):
            return False
        if self.epoch and not self._last and self.epoch > run.sim.epoch + run.epochs:
            return False
        names = run.examples.names.astype(str)
        self._names |= dict.fromkeys(names if self.item else ())
        return self.item is None or self.item in names

    @contextmanager
    def _watch(self, run: Run) -> Iterator[Callable[[], Any]]:
        run.writes_files = False
        if not self._fits(run):
            with Dashboard(transient=True)(run) as update:
                yield update
            return
        debugger = Debugger(run, self.model.vocabulary(run.sim))
        if self._last:
            debugger.inherit(self._last)
        else:
            self.prompt.console.print("Type help for the commands.", style="color(244)")
        if self.item is not None or not self._last:
            debugger.goto(
                epoch=None if self._last else self.epoch, item=self.item, repeat=self.repeat
            )
        self._last = debugger
        if not self.prompt.attend(debugger):
            raise _Quit
        debugger.stepper.complete()
        yield lambda: None
