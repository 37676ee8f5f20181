"""One simulated participant."""

import copy
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack
from typing import Any, Literal, Self, TypeAlias, overload

import numpy as np

from neurosim.data.events import Event
from neurosim.data.examples import Examples
from neurosim.engine.arena import Arena, Array, collect_garbage_after
from neurosim.engine.random import generator
from neurosim.errors import NeurosimError, unknown
from neurosim.layer import Layer
from neurosim.learners.base import Learner
from neurosim.measures import Measure
from neurosim.monitors.base import Monitor
from neurosim.network import Network
from neurosim.parameters import is_numeric, require_whole
from neurosim.program.controls import catalogue, check_setting
from neurosim.program.weights import initialise
from neurosim.projection import Projection
from neurosim.schedulers.base import Scheduler
from neurosim.simulator import storage
from neurosim.simulator.handles import LayerHandle, ProjectionHandle
from neurosim.simulator.origin import twin_of
from neurosim.simulator.results import History, Results
from neurosim.simulator.run import Run
from neurosim.simulator.training import Training

# Entered as a run begins. What it yields is called each time the run returns to Python.
Watcher: TypeAlias = Callable[[Run], AbstractContextManager[Callable[[], object]]]


class Simulator:
    """A network's weights and all else that changes, for one participant.

    Every draw follows from the seed and the participant's number.

    Attributes:
        arena: All that lasts from one run to the next, as named arrays.
        settings: Parameters changed with `set`.
        watchers: Follow every run, as `watch=` follows one.
        last_run: The run in progress, or the latest.
    """

    def __init__(self, network: Network, seed: int = 0, participant: int = 0) -> None:
        if not isinstance(network, Network):
            raise NeurosimError(f"A Simulator needs an ns.Network, not {network!r}.")
        require_whole("seed", seed)
        require_whole("participant", participant)
        self.network, self.seed, self.participant = network, int(seed), int(participant)
        self.arena = Arena()
        self.settings: dict[str, Any] = {}
        self.watchers: list[Watcher] = []
        self.last_run: Run | None = None
        for projection in network.projections.values():
            initialise(self.arena, projection, (self.seed, self.participant))

    @property
    def epoch(self) -> int:
        """The epochs of training so far."""
        return int(self.arena.cell("epochs")[0])

    def train(
        self,
        examples: Examples,
        learner: Learner | Sequence[Learner],
        epochs: int = 1,
        *,
        order: Literal["shuffled", "ordered"] = "shuffled",
        repeats: Any = 1,
        probability: Any = None,
        importance: Any = None,
        criterion: float | None = None,
        tests: Mapping[str, Examples | Callable[["Simulator"], float]] | None = None,
        test_every: int = 1,
        ticks: int | str | None = None,
        until: Measure | None = None,
        events: Sequence[Event] | None = None,
        record: Mapping[str, Monitor] | None = None,
        scheduler: Scheduler | None = None,
        reset: bool = True,
        watch: Watcher | None = None,
    ) -> History:
        """Learn from the examples. A second call carries on: epoch count, schedules and momentum.

        `repeats`, `probability` and `importance` each take a number for each example, or a label's
        name. The arguments from `ticks` on are as for `test`.

        Args:
            learner: One, or several with their own `projections`. Each runs the trial in turn,
                and the error is that of the first that has one.
            repeats: How often each example comes in an epoch.
            probability: Draw each epoch's trials with replacement, in these proportions.
            importance: Scale each example's error and weight changes.
            criterion: Stop after the first epoch whose error is below this.
            tests: Scores to take during training: examples, for the learner's error on them, or a
                function of this simulator that leaves it unchanged.
            test_every: The epochs between those scores. The last epoch is always scored.
        """
        run = Training(
            self, examples, learner, epochs=epochs, order=order, repeats=repeats,
            probability=probability, importance=importance, criterion=criterion, tests=tests,
            test_every=test_every, ticks=ticks, until=until, events=events, record=record,
            scheduler=scheduler, reset=reset,
        )  # fmt: skip
        self._complete(run, watch)
        return run.results()

    def test(
        self,
        examples: Examples | None = None,
        *,
        ticks: int | str | None = None,
        until: Measure | None = None,
        events: Sequence[Event] | None = None,
        record: Mapping[str, Monitor] | None = None,
        repeats: Any = 1,
        scheduler: Scheduler | None = None,
        reset: bool = True,
        watch: Watcher | None = None,
    ) -> Results:
        """Run the examples without learning. The same item and repeat always meet the same noise.

        Args:
            examples: With none, there is one trial, of the events' own patterns.
            ticks: The length of each event that does not give its own; or a label's name.
            until: A condition that ends the last event early.
            events: A timeline in place of the examples' own.
            record: Monitors, by the names that their results will have.
            repeats: How many trials of each example, each with fresh noise.
            scheduler: One in place of the network's.
            reset: If false, each trial starts where the last ended, and the order is kept.
            watch: Something that follows the run as it goes, such as `ns.Dashboard()`.
        """
        run = Run(
            self, examples, ticks=ticks, until=until, events=events, record=record, repeats=repeats,
            scheduler=scheduler, reset=reset,
        )  # fmt: skip
        self._complete(run, watch)
        return run.results()

    def _complete(self, run: Run, watch: Watcher | None) -> None:
        run.build()
        collect_garbage_after(run.arena.nbytes + (0 if self.last_run else self.arena.nbytes))
        self.last_run = run
        with ExitStack() as stack:
            watchers = self.watchers if watch is None else [*self.watchers, watch]
            updates = [stack.enter_context(watcher(run)) for watcher in watchers]
            while not run.finished:
                run.advance()
                for update in updates:
                    update()

    def debug(self, *args: Any, **options: Any) -> Any:
        """Step through a run. See `neurosim.console.debugger.debug` for the arguments."""
        from neurosim.console.debugger import debug

        return debug(self, *args, **options)

    def set(self, name: str, value: Any) -> None:
        """Change a unit's or a noise's parameter from now on: `sim.set("hidden.gain", 2)`."""
        if not is_numeric(value):
            raise NeurosimError(f"{name} must be a number, numbers or a Schedule, not {value!r}.")
        check_setting(catalogue(self.network.parts()), name, value)
        self.settings[name] = copy.deepcopy(value)

    def copy(self) -> "Simulator":
        """The same participant, as it is now. It meets the same noise, and changes separately."""
        twin = twin_of(self, self.arena.arrays)
        twin.watchers = list(self.watchers)
        return twin

    def heal(self) -> None:
        """Undo all lesions, weight noise and scaling. Anything learned since is kept."""
        for layer in self.network.layers.values():
            self[layer].heal()
        for projection in self.network.projections.values():
            self[projection].heal()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write all that this simulator has learned and undergone to one file, atomically."""
        storage.save(self, path)

    @classmethod
    def load(cls, path: str | os.PathLike[str], network: Network) -> Self:
        """The simulator that was saved, ready to carry on. The file holds no code.

        Args:
            path: A file that `save` wrote.
            network: One with the same layers and projections.
        """
        sim = cls(network)
        storage.restore(sim, path)
        return sim

    def __getstate__(self) -> dict[str, Any]:
        # A run holds addresses in this process's memory, and watchers hold its screen.
        return vars(self) | {"watchers": [], "last_run": None}

    def rng(self, purpose: str) -> np.random.Generator:
        """A NumPy generator for making this participant's own materials, the same at each call."""
        return generator(self.seed, self.participant, "materials", purpose)

    def weights(self, sender: Any, receiver: Layer | str | None = None) -> Array:
        """A copy of the weights between two layers, or of a projection: senders x receivers."""
        return self[self.network.projection(sender, receiver)].weights

    @overload
    def __getitem__(self, part: Layer) -> LayerHandle: ...
    @overload
    def __getitem__(self, part: Projection) -> ProjectionHandle: ...
    @overload
    def __getitem__(self, part: str | tuple[Any, Any]) -> Any: ...
    def __getitem__(self, part: Any) -> Any:
        """A layer or a projection as it is in this simulator, given itself or its name.

        A projection can also be given by its layers: `sim["input", "hidden"]`.
        """
        network = self.network
        if isinstance(part, tuple) and len(part) == 2:
            part = network.projection(*part)
        if isinstance(part, Layer) or str(part) in network.layers:
            return LayerHandle(self, network.layer(part))
        if isinstance(part, Projection) or str(part) in network.projections:
            return ProjectionHandle(self, network.projection(part))
        raise unknown("layer or projection", part, [*network.layers, *network.projections])

    def __repr__(self) -> str:
        return f"Simulator(seed={self.seed}, participant={self.participant}, epoch={self.epoch})"
