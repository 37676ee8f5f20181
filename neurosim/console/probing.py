"""The operations that the debugger adds to a tape, and those that it runs beside one."""

from collections.abc import Iterator
from contextlib import contextmanager

import attrs
import numpy as np

from neurosim.console.snapshots import PLACE
from neurosim.engine.arena import Array, Cell
from neurosim.engine.operations import equals
from neurosim.engine.tape import Tape
from neurosim.errors import NeurosimError
from neurosim.measures import Measure, Quantity
from neurosim.program.circuit import Circuit, OneAtATime
from neurosim.program.reading import Reading
from neurosim.simulator.run import Run

# What a place holds. The first six only ever go up, so any of them can be a goal.
POINT = 0  # checkpoints passed
STEP = 1  # ticks, and the starting states of trials
EVENT = 2  # events begun
TRIAL = 3  # trials begun
ENDED = 4  # trials ended
EPOCH = 5  # the epoch in progress, counting from 1
PHASE = 6  # of the trial, for a learner that runs several
BEGAN = 7  # the point at which this phase began
LEARNED = 8  # the first point after the weights last changed
REVISION = 9  # the weights' revision at that point
NEVER = 2**62
ONSET, TICK, TRIAL_END, EPOCH_END = range(4)
MOMENTS = {"onset": ONSET, "tick": TICK, "trial": TRIAL_END, "epoch": EPOCH_END}


@attrs.define(eq=False)
class Breakpoint:
    """Stops the run when its condition comes to hold, or holds as a trial starts."""

    condition: Measure
    held: Array  # for each row: 1 if the condition held at the last checkpoint, 2 if that is new


class Probe:
    """Counts a run's progress, and stops it at a goal or, while armed, at a breakpoint."""

    def __init__(self, run: Run) -> None:
        self.place = run.arena.signal(PLACE, 1, REVISION + 1, dtype=np.int64).values[0]
        self.goal, self.armed = np.full(EPOCH + 1, NEVER), np.zeros(1, np.int64)
        self.breakpoints: dict[int, Breakpoint] = {}

    def __call__(self, circuit: Circuit, moment: str, flag: Cell) -> bool:
        tape, c = circuit.tape, circuit.clock
        for layer in circuit.network.layers.values():  # so that any change can be shown
            for signal in circuit.layers[layer].carried.values():
                circuit.before_tick(signal)
        clock = (c.stage, c.step, c.done, c.live, c.epoch, c.revision)
        tape.emit(pass_point, flag, self.place, self.goal, MOMENTS[moment], *clock)
        if self.breakpoints and moment in ("onset", "tick"):
            with tape.when(equals, self.armed, 1):
                reading = Reading(circuit)
                for each in self.breakpoints.values():
                    tape.emit(meet, flag, each.held, reading.evaluate(each.condition), self.place)
        return True


@contextmanager
def aside(circuit: Circuit) -> Iterator[Tape]:
    """Record operations on a tape of their own, and run them at the end of the block."""
    main, circuit.tape = circuit.tape, Tape(circuit.clock.live)
    names = set(circuit.arena.arrays)
    try:
        yield circuit.tape
        circuit.tape.assemble()
        while not circuit.tape.finished:
            circuit.tape.advance()
    finally:
        circuit.tape = main
        for name in circuit.arena.arrays.keys() - names:
            del circuit.arena.arrays[name]


def evaluate(run: Run, measure: Measure) -> Array:
    """A measure's values where the run has stopped, with a row for each running trial."""
    assert run.stop is not None
    circuit = run.circuit
    _, _, circuit.roles, circuit.tick = run.checkpoints[run.stop]
    # Reading a clamped layer's net input sums it anew, which the run must not see.
    sums = [each.values for state in circuit.layers.values() for each in state.inputs if each]
    before = [each.copy() for each in sums]
    if isinstance(measure, Quantity):
        circuit.tick = None  # for a single reading, nothing is saved by noticing what has changed
    try:
        with aside(circuit):
            signal = Reading(circuit).evaluate(measure)
    except OneAtATime:
        raise NeurosimError(f"{measure} cannot be read while a batch runs side by side.") from None
    live = int(circuit.clock.live[0])
    values = np.broadcast_to(signal.values[:live], (live, measure.size)).copy()
    for array, saved in zip(sums, before, strict=True):
        array[:] = saved
    return values


def pass_point(
    flag: Cell, place: Array, goal: Array, moment: int, stage: Cell, step: Cell, done: Cell,
    live: Cell, epoch: Cell, revision: Cell,
) -> None:  # fmt: skip
    place[POINT] += 1
    if moment == TICK:
        place[STEP] += 1
    elif moment == TRIAL_END:
        place[ENDED], place[PHASE] = place[TRIAL], 0
    elif moment == ONSET:
        place[EVENT] += 1
        if stage[0] == 0 and step[0] == 0:
            place[STEP] += 1
            place[PHASE] += 1
            place[TRIAL], place[EPOCH], place[BEGAN] = done[0] + live[0], epoch[0] + 1, place[POINT]
    if place[REVISION] != revision[0]:
        place[LEARNED], place[REVISION] = place[POINT], revision[0]
    for counter in range(EPOCH + 1):
        if place[counter] >= goal[counter]:
            flag[0] = 1


def meet(flag: Cell, held: Array, condition: Array, place: Array) -> None:
    for r in range(len(condition)):
        if not condition[r, 0] > 0:
            held[r] = 0
        elif held[r] and place[POINT] != place[BEGAN]:
            held[r] = 1
        else:
            held[r], flag[0] = 2, 1
