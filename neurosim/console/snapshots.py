"""Copies of a run's state, to rewind to."""

import time
from collections.abc import Mapping

import attrs

from neurosim.engine.arena import Array
from neurosim.simulator.run import Run

PLACE = "debug/place"  # the array, in the run's arena, that says how far it has got
BUDGET, FEWEST, MOST = 2**28, 4, 64  # bytes, and snapshots
SPACING = 0.008  # seconds of running between snapshots, which bounds the wait for a step back


@attrs.define(eq=False)
class Snapshot:
    stop: int
    own: dict[str, Array]
    lasting: dict[str, Array]
    listing: list[Array]

    @property
    def place(self) -> Array:
        return self.own[PLACE][0]


class Snapshots:
    """A bounded number of snapshots: the first, then ever closer together up to the present."""

    def __init__(self, run: Run) -> None:
        self.run, self.kept = run, list[Snapshot]()
        self.listing = [run.order, run.trials] if run.purpose == "train" else []
        self.unsaved, self.spacing = 0.0, 0.0

    @property
    def due(self) -> bool:
        return self.unsaved >= self.spacing

    def take(self) -> None:
        run, started = self.run, time.perf_counter()
        assert run.stop is not None
        listing = [each.copy() for each in self.listing]
        new = Snapshot(run.stop, run.arena.snapshot(), run.sim.arena.snapshot(), listing)
        self.kept.append(new)
        size = sum(each.nbytes for each in (*new.own.values(), *new.lasting.values(), *listing))
        if len(self.kept) > min(max(BUDGET // size, FEWEST), MOST):
            points = [each.place[0] for each in self.kept]

            def loss(i: int) -> float:
                return (points[i + 1] - points[i - 1]) / (points[-1] - points[i])

            del self.kept[min(range(1, len(points) - 1), key=loss)]
        self.unsaved, self.spacing = 0.0, max(SPACING, 5 * (time.perf_counter() - started))

    def restore(self, counter: int, limit: int) -> None:
        """Go back to the last one at which this counter was under the limit, or to the first."""
        while len(self.kept) > 1 and self.kept[-1].place[counter] >= limit:
            self.kept.pop()
        run, snapshot = self.run, self.kept[-1]
        run.arena.restore(snapshot.own)
        run.sim.arena.restore(snapshot.lasting)
        for array, saved in zip(self.listing, snapshot.listing, strict=True):
            array[:] = saved
        run.resume_at(snapshot.stop)
        self.unsaved = 0.0

    def adopt(self, arrays: Mapping[str, Array]) -> None:
        """Give every snapshot the arrays that a new recording of the tape has added."""
        for snapshot in self.kept:
            snapshot.own = {**arrays, **snapshot.own}
