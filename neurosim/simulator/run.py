"""One call of `train` or `test`: its tape, and where that has got to."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from neurosim.data.events import Event
from neurosim.data.examples import Examples
from neurosim.engine.arena import Arena, Array, Cell, Signal
from neurosim.engine.operations import add_to, assign, copy, fill
from neurosim.engine.tape import Row
from neurosim.errors import NeurosimError
from neurosim.measures import as_condition
from neurosim.monitors.base import Monitor
from neurosim.network import require_scheduler
from neurosim.parameters import require_whole
from neurosim.program.circuit import Circuit, OneAtATime
from neurosim.simulator import ordering
from neurosim.simulator.recording import Recorder
from neurosim.simulator.results import Results
from neurosim.simulator.stages import Resolver
from neurosim.simulator.timeline import Timeline

if TYPE_CHECKING:
    from neurosim.simulator.simulator import Simulator

Probe = Callable[[Circuit, str, Cell], bool]


class Run:
    """A pass of a network over examples. Call `advance` until `finished`.

    Attributes:
        trials: Rows of (item, repeat), for one epoch.
        order: The rows of `trials`, in the order in which this epoch runs them.
        probes: Each is called as the tape is recorded, with the circuit, a moment ("onset", "tick",
            "trial" or "epoch") and a cell. It may record operations that set the cell to 1, which
            stops the run there, and returns whether it did. Call `build` after changing these.
        stopped_at: The moment at which the last `advance` was stopped by a probe, if it was.
    """

    purpose: Literal["train", "test"] = "test"
    epochs = 1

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
        self.arena, self.recorded = Arena(), dict[str, Array]()
        self.probes: list[Probe] = []
        self.stopped_at: str | None = None
        self._stop: int | None = None  # which of the stops the run is at
        self._begun = False

    def build(self) -> None:
        """Record the tape. It may be recorded again before the run begins, or where a probe stopped it."""
        assert not self._begun or self._stop is not None
        try:
            self._record()
        except OneAtATime:
            assert not self._begun
            self.tile, self.arena = 1, Arena()
            self._record()
        if self._stop is not None:
            self.circuit.tape.position[0] = self._stops[self._stop].after[1]

    def _record(self) -> None:
        sim = self.sim
        carried = sim.arena if self.is_stream and self.purpose == "train" else self.arena
        self.circuit = circuit = Circuit(
            sim.network, self.purpose, (sim.seed, sim.participant), sim.arena, self.arena, carried,
            self.tile, sim.settings, self.describe,
        )  # fmt: skip
        self.items = circuit.signal("items", 1, dtype=np.int64)
        count = self.epochs * len(self.trials)
        self.recorder = Recorder(circuit, self.monitors, self.stages, count, self.recorded)
        self.timeline = Timeline(
            circuit,
            self.stages,
            self.scheduler,
            self.items,
            self.recorder,
            self.is_stream,
            self._checkpoint,
        )
        self._stops: dict[int, Row] = {}
        self._checkpoints = 0
        self._record_epochs()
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
        if self.purpose == "train" and any(
            s.per == "trial" for *_, s in circuit.controls.schedules
        ):
            circuit.one_at_a_time()
        times = {
            "epoch": (clock.epoch, 0),
            "trial": (clock.trained, 0),
            "tick": (clock.elapsed, -1),
        }
        for moment, gaps in circuit.gaps.items():
            for gap in gaps:
                with tape.into(gap):
                    if moment in times:
                        circuit.controls.follow(tape, moment, *times[moment])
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
        self._checkpoints += 1
        flag = self.arena.cell("stop")
        if sum(probe(self.circuit, moment, flag) for probe in self.probes):
            stop = partial(self._stopped, self._checkpoints, moment)
            self._stops[self._checkpoints] = self.circuit.tape.emit(take_flag, flag, then=stop)

    def _stopped(self, number: int, moment: str) -> None:
        self._stop, self.stopped_at = number, moment

    def advance(self) -> None:
        """Run for about 10 ms, or until a probe stops the run."""
        self._begun, self._stop, self.stopped_at = True, None, None
        self.circuit.tape.advance()

    @property
    def finished(self) -> bool:
        return self.circuit.tape.finished

    @property
    def progress(self) -> float:
        """The share of the trials that have run."""
        return (
            1.0 if self.finished else self.circuit.clock.done[0] / (self.epochs * len(self.trials))
        )

    def describe(self, row: int = 0) -> str:
        """Where the trial in this row has got to."""
        clock = self.circuit.clock
        epoch = f"in epoch {clock.epoch[0] + 1}" if self.purpose == "train" else "in testing"
        item, event = (
            self.examples.name(self.items.values[row, 0]),
            self.stages[clock.stage[0]].name,
        )
        event = f"event {event!r}, " if len(self.stages) > 1 else ""
        return f"{epoch}, at item {item}, {event}tick {clock.tick[0]}"

    def results(self) -> Results:
        arrays = {each.name: each.result() for each in self.recorder.recordings}
        return Results(self.sim.participant, self.examples, self.trials, self.monitors, arrays)


def take_flag(flag: Cell) -> bool:
    raised, flag[0] = flag[0] != 0, 0
    return raised
