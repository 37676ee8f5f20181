"""What a run began from, so that it can be run again."""

import copy
import zlib
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from neurosim.engine.arena import Arena, Array
from neurosim.errors import NeurosimError

if TYPE_CHECKING:
    from neurosim.simulator.run import Run
    from neurosim.simulator.simulator import Simulator

MOST_COPIED = 2**25  # bytes. A larger simulator is not copied, but checked for change.


def twin_of(sim: "Simulator", arrays: Mapping[str, Array]) -> "Simulator":
    """A simulator like this one, with its own copy of these arrays and no watchers."""
    twin = copy.copy(sim)
    twin.arena, twin.settings = Arena(arrays), dict(sim.settings)
    twin.watchers, twin.last_run = [], None
    return twin


class Origin:
    """A run that has not begun, and the simulator's weights and other state at that moment."""

    def __init__(self, run: "Run") -> None:
        self.run, arena = run.again(twin_of(run.sim, {})), run.sim.arena
        is_small = arena.nbytes <= MOST_COPIED
        self.arrays = arena.snapshot() if is_small else arena.arrays
        self.checksums = None if is_small else _checksums(self.arrays)

    def revive(self) -> "Run":
        """The run again, on a simulator of its own."""
        if self.checksums is not None and self.checksums != _checksums(self.arrays):
            raise NeurosimError(
                "The simulator's weights have changed since this run began, and at over "
                f"{MOST_COPIED // 2**20} MB no copy of them was kept, so it cannot be replayed."
            )
        return self.run.again(twin_of(self.run.sim, self.arrays))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(None), ()  # results travel between processes without their simulator


def _checksums(arrays: Mapping[str, Array]) -> dict[str, int]:
    return {name: zlib.crc32(np.ascontiguousarray(each).data) for name, each in arrays.items()}
