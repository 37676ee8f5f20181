"""One call of `train` or `test`: its tape, and where that has got to."""

import copy as copying
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self

import numpy as np

from neurosim.data.events import Event
from neurosim.data.examples import Examples
from neurosim.engine.arena import Arena, Cell, Signal
from neurosim.engine.operations import add_to, assign, copy, fill
from neurosim.engine.tape import Block, Row
from neurosim.errors import NeurosimError
from neurosim.measures import as_condition
from neurosim.monitors.base import Monitor
from neurosim.network import require_scheduler
from neurosim.parameters import require_whole
from neurosim.program.circuit import Circuit, OneAtATime, Roles
from neurosim.simulator import ordering
from neurosim.simulator.keeping import FileKeeper, Keeper, PoolKeeper, keeper_for
from neurosim.simulator.origin import Origin
from neurosim.simulator.recording import Recorder
from neurosim.simulator.results import Results
from neurosim.simulator.stages import Resolver
from neurosim.simulator.timeline import Timeline

if TYPE_CHECKING:
    from neurosim.simulator.simulator import Simulator

Probe = Callable[[Circuit, str, Cell], bool]


class Checkpoint(NamedTuple):
    """A place on the tape where a run could be stopped, and what was being recorded there."""

    moment: str
    gap: Block
    roles: Roles
    tick: Any


class Run:
    """A pass of a network over examples. Call `advance` until `finished`.

    Attributes:
        trials: Rows of (item, repeat), for one epoch.
        order: The rows of `trials`, in the order in which this epoch runs them.
        probes: Each is called as the tape is recorded, with the circuit, a moment ("onset", "tick",
            "trial" or "epoch") and a cell. It may record operations that set the cell to 1, which
            stops the run there, and returns whether it did. Call `build` after changing these.
        stop: Which of the `checkpoints` a probe has stopped the run at, if one has.
        edited: The parameters whose arrays a debugger may have changed.
        lessons: The examples that the simulator is, or was last, trained on.
        origin: What the run began from, once it has begun.
        is_muted: Whether to take no scores, as when going over ground a second time.
    """

    purpose: Literal["train", "test"] = "test"
    epochs, first_epoch = 1, 0

    def __init__(
        self,
        sim: "Simulator",
        examples: Examples | None,
        *,
        ticks: int | str | None,
        until: Any,
        events: Sequence[Event] | None,
        record: Mapping[str, Monitor] | None,
        repeats: Any,
        scheduler: Any,
        reset: bool,
    ) -> None:
        examples = Examples(names=[0]) if examples is None else examples
        if not isinstance(examples, Examples):
            raise NeurosimError(f"Expected ns.Examples, not {type(examples).__name__}.")
        if not isinstance(record or {}, Mapping):
            raise NeurosimError(
                "record must be a dict of names and monitors: {'end': ns.Value(...)}."
            )
        if ticks is not None and not isinstance(ticks, str):
            require_whole("ticks", ticks)
        self.sim, self.examples, self.monitors = sim, examples, dict(record or {})
        self.scheduler, self.is_stream = scheduler or sim.network.scheduler, not reset
        require_scheduler(self.scheduler)
        resolver = Resolver(
            sim.network, examples, ticks, None if until is None else as_condition(until)
        )
        self.stages = resolver.stages(examples.events if events is None else events)
        self.trials = ordering.list_trials(examples, repeats)
        self.order = np.arange(len(self.trials))
        self.batch = len(self.trials)  # trials that run side by side never cross a multiple of this
        self.tile = 1 if self.is_stream else ordering.tile_for(sim.network, len(self.trials))
        self.lessons: Examples | None = sim.last_run.lessons if sim.last_run else None
        self._reset()

    def _reset(self) -> None:
        self.arena, self.keepers = Arena(), dict[str, Keeper]()
        self.probes: list[Probe] = []
        self.stop: int | None = None
        self.edited: set[str] = set()
        self.origin: Origin | None = None
        self.begun, self.writes_files, self.is_muted = False, True, False

    def again(self, sim: "Simulator") -> Self:
        """A copy of this run, which must not have begun, for another simulator to build."""
        twin = copying.copy(self)
        for name in ("circuit", "recorder", "timeline", "checkpoints", "_stops"):
            vars(twin).pop(name, None)
        twin.sim = sim
        twin._reset()
        return twin

    @property
    def lists_trials(self) -> bool:
        """Whether any monitor keeps something of each trial."""
        return any(getattr(each, "pool", None) is None for each in self.monitors.values())

    def build(self) -> None:
        """Record the tape. It may be recorded again before the run begins, or at a `stop`."""
        assert not self.begun or self.stop is not None
        try:
            self._record()
        except OneAtATime:
            self.one_at_a_time()
            self._record()
        if self.stop is not None:
            self.resume_at(self.stop)

    def one_at_a_time(self) -> None:
        """From the next `build`, run no trials side by side."""
        assert not self.begun
        self.tile, self.arena = 1, Arena()

    def resume_at(self, stop: int) -> None:
        """Have the next `advance` go on from this checkpoint."""
        self.stop, tape = stop, self.circuit.tape
        tape.position[0], tape.finished = self._stops[stop].after[1], False

    def _record(self) -> None:
        sim = self.sim
        carried = sim.arena if self.is_stream and self.purpose == "train" else self.arena
        self.circuit = circuit = Circuit(
            sim.network, self.purpose, (sim.seed, sim.participant), sim.arena, self.arena, carried,
            self.tile, sim.settings, self.describe,
        )  # fmt: skip
        self.items = circuit.signal("items", 1, dtype=np.int64)
        run = (self.examples, sim.participant, self.epochs, len(self.trials))
        self.keepers = self.keepers or {
            name: keeper_for(name, each, *run) for name, each in self.monitors.items()
        }
        self.recorder = Recorder(circuit, self.keepers, self.stages)
        self.timeline = Timeline(
            circuit, self.stages, self.scheduler, self.items, self.recorder, self.is_stream,
            self._checkpoint,
        )  # fmt: skip
        self.checkpoints: list[Checkpoint] = []
        self._record_epochs()
        self._record_probes()
        self._fill_gaps()
        circuit.tape.assemble()

    def _record_epochs(self) -> None:
        self.circuit.gap("epoch")
        with self._each_trial():
            self._record_trial()

    def _record_trial(self) -> None:
        for _ in self.timeline.phase(self.timeline.inputs):
            pass

    @contextmanager
    def _each_trial(self) -> Iterator[None]:
        circuit, tape, clock = self.circuit, self.circuit.tape, self.circuit.clock
        timings = ordering.timings(self.examples, self.stages)
        tape.emit(assign, clock.first, clock.zero, 0)
        tape.emit(assign, clock.live, clock.zero, 0)
        items = Signal(self.items.values)  # every row, for it is the live count that changes here
        listing = (self.trials, self.order, timings, self.tile, self.batch)
        with tape.loop(ordering.next_trials, items, clock.first, clock.live, *listing):
            circuit.gap("trial")
            yield
            self._checkpoint("trial")
            tape.emit(add_to, clock.done, clock.live)

    def _fill_gaps(self) -> None:
        """Record what only the rest of the tape could show to be needed."""
        circuit, tape, clock = self.circuit, self.circuit.tape, self.circuit.clock
        cadences = {schedule.per for *_, schedule in circuit.controls.schedules}
        if self.purpose == "train" and "trial" in cadences:
            circuit.one_at_a_time()
        times = {
            "epoch": ("epoch", clock.epoch, 0),
            "trial": ("trial", clock.trained, 0),
            "event": ("tick", clock.elapsed, 0),  # its patterns meet its first tick's values
            "tick": ("tick", clock.elapsed, -1),
        }
        for moment, gaps in circuit.gaps.items():
            for gap in gaps:
                with tape.into(gap):
                    if moment in times:
                        circuit.controls.follow(tape, *times[moment])
                    for before, signal in circuit.tracked.values():
                        if moment == "tick":
                            tape.emit(copy, before, signal)
                        elif moment == "onset":
                            tape.emit(fill, before, np.nan)
                    if moment == "trial" and circuit.draws_anything:
                        epoch = clock.epoch if self.purpose == "train" else clock.zero
                        listing = (self.trials, self.order, self.examples.keys, epoch)
                        tape.emit(ordering.key_trials, circuit.keys, clock.first, *listing)

    def _checkpoint(self, moment: str) -> None:
        circuit = self.circuit
        gap = circuit.tape.reserve()
        self.checkpoints.append(Checkpoint(moment, gap, circuit.roles, circuit.tick))

    def _record_probes(self) -> None:
        """Last of all, so that the run's own operations and arrays are the same without them."""
        circuit, flag = self.circuit, self.arena.cell("stop")
        self._stops: dict[int, Row] = {}
        for number, (moment, gap, circuit.roles, circuit.tick) in enumerate(self.checkpoints):
            with circuit.tape.into(gap):
                if sum(probe(circuit, moment, flag) for probe in self.probes):
                    stopped = partial(setattr, self, "stop", number)
                    self._stops[number] = circuit.tape.emit(take_flag, flag, then=stopped)

    def advance(self) -> None:
        """Run for about 10 ms, or until a probe stops the run."""
        if not self.begun:
            self.begin()
        self.stop = None
        self.circuit.tape.advance()
        for keeper in self.keepers.values():
            keeper.release()

    def begin(self) -> None:
        """Claim the monitors' files, and note the origin. The first `advance` does this."""
        files = [each for each in self.keepers.values() if isinstance(each, FileKeeper)]
        for index, keeper in enumerate(files):
            keeper.path = keeper.path if self.writes_files else None
            keeper.require_free()
            if keeper.path and keeper.path in [each.path for each in files[:index]]:
                raise NeurosimError(f"Two monitors would both write {keeper.path}.")
        self.begun, self.origin = True, Origin(self)

    @property
    def finished(self) -> bool:
        return self.circuit.tape.finished

    @property
    def progress(self) -> float:
        """The share of the trials that have run."""
        total = self.epochs * len(self.trials)
        return 1.0 if self.finished else self.circuit.clock.done[0] / total

    def describe(self, row: int = 0) -> str:
        """Where the trial in this row has got to."""
        clock = self.circuit.clock
        epoch = f"in epoch {clock.epoch[0] + 1}" if self.purpose == "train" else "in testing"
        item = self.examples.name(self.items.values[row, 0])
        event = f"event {self.stages[clock.stage[0]].name!r}, " if len(self.stages) > 1 else ""
        return f"{epoch}, at item {item}, {event}tick {clock.tick[0]}"

    def findings(self, epochs: int) -> dict[str, Any]:
        """What any kind of results holds of the monitors, after so many epochs."""
        pooling = [each for each in self.keepers.values() if isinstance(each, PoolKeeper)]
        return {
            "monitors": self.monitors,
            "arrays": {name: each.result(epochs) for name, each in self.keepers.items()},
            "pools": {each.name: each.pool(epochs, self.first_epoch) for each in pooling},
            "origin": self.origin,
        }

    def results(self) -> Results:
        return Results(self.sim.participant, self.examples, self.trials, **self.findings(1))


def take_flag(flag: Cell) -> bool:
    raised, flag[0] = flag[0] != 0, 0
    return raised
