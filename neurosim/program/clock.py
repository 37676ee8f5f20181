"""The counters of a run, each a cell that operations read and write."""

from neurosim.engine.arena import Arena


class Clock:
    """Where a run has got to.

    Args:
        own: Holds what ends with the run.
        lasting: Holds what a later run carries on from.
        carried: Holds what goes with the network's activity; either of the other two.
    """

    def __init__(self, own: Arena, lasting: Arena, carried: Arena) -> None:
        self.epoch = lasting.cell("epochs")  # of training, finished so far
        self.trained = lasting.cell("trials")  # of training, finished so far
        self.first = own.cell("clock/first")  # the place in this epoch of the first trial running
        self.done = own.cell("clock/done")  # trials finished in this run
        self.live = own.cell("clock/live")  # trials running side by side
        self.stage = own.cell("clock/stage")  # which of the declared events is running
        self.step = own.cell("clock/step")  # which row of a sequence
        self.event = own.cell("clock/event")  # a key for the phase, the event's name and the step
        self.tick = own.cell("clock/tick")  # ticks begun in this event
        self.limit = own.cell("clock/limit")  # the tick after which this event ends
        self.grace = own.cell("clock/grace")  # opening ticks of this event that have no error
        self.elapsed = own.cell("clock/elapsed")  # ticks begun in this phase of the trial
        self.age = carried.cell("clock/age")  # ticks begun since activity was reset
        self.onsets = own.cell("clock/onsets", 1)  # goes up at each event
        self.revision = own.cell("clock/revision", 1)  # goes up when weights change, or at an edit
        self.zero = own.cell("clock/zero")
