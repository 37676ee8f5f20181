"""A network laid out for one run: its arrays, and the tape being recorded over them."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping
from typing import Any, Literal

import attrs
import numpy as np

from neurosim.engine.agents import Agents
from neurosim.engine.arena import Arena, Cell, Signal
from neurosim.engine.bytecode import require_returns
from neurosim.engine.random import Draws, key_of
from neurosim.engine.tape import Block, Tape
from neurosim.errors import NeurosimError
from neurosim.layer import ALWAYS_ON, Layer
from neurosim.network import Network
from neurosim.noise import Noise
from neurosim.program.clock import Clock
from neurosim.program.controls import Controls
from neurosim.program.layers import LayerState
from neurosim.program.weights import Weights

NOISE_METHODS = {
    "apply": ("value", "rng"),
    "slope": ("value", "rng"),
    "apply_to_pattern": ("values", "rng"),
}


class OneAtATime(Exception):
    """This run cannot have trials side by side, and must be recorded again without."""


@attrs.frozen
class Roles:
    """What the current event does with each layer."""

    clamped: Collection[Layer] = ()  # wholly held, and so never updated
    partly_clamped: Collection[Layer] = ()
    started: Collection[Layer] = ()
    external: Collection[Layer] = ()
    scored: Collection[Layer] = ()  # has targets
    fewest_ticks: int = 0
    most_ticks: int = 0
    sometimes_clamped: Collection[Layer] = ()  # partly clamped for some items, wholly for others


@attrs.define(eq=False)
class Circuit:
    """What every recorder of operations shares.

    Attributes:
        identity: The seed and the participant, from which every draw follows.
        lasting: The simulator's arena: weights, and all else that outlives the run.
        arena: The run's own arena.
        carried: Whichever of the two holds the layers' activity.
        tile: The most trials that run side by side.
        describe: Says, for an error message, where the trial in a row has got to.
    """

    network: Network
    purpose: Literal["train", "test"]
    identity: tuple[int, int]
    lasting: Arena
    arena: Arena
    carried: Arena
    tile: int
    settings: Mapping[str, Any]
    describe: Callable[[int], str]

    clock: Clock = attrs.field(init=False)
    tape: Tape = attrs.field(init=False)
    controls: Controls = attrs.field(init=False)
    layers: dict[Layer, LayerState] = attrs.field(init=False)
    weights: dict[Any, Weights] = attrs.field(init=False)
    keys: Signal = attrs.field(init=False)  # of each row's item and presentation
    draws_anything: bool = attrs.field(init=False, default=False)
    roles: Roles = attrs.field(init=False, factory=Roles)
    tick: Any = attrs.field(init=False, default=None)  # the last one recorded in this event
    gaps: dict[str, list[Block]] = attrs.field(init=False, factory=dict)
    tracked: dict[int, tuple[Signal, Signal]] = attrs.field(init=False, factory=dict)
    _uses: Counter[str] = attrs.field(init=False, factory=Counter)

    def __attrs_post_init__(self) -> None:
        self.clock = Clock(self.arena, self.lasting, self.carried)
        self.tape = Tape(self.clock.live)
        self.controls = Controls(self.arena, self.settings)
        self.keys = self.signal("keys", 1, dtype=np.int64)
        self.layers = {layer: LayerState(self, layer) for layer in self.network.layers.values()}
        self.layers[ALWAYS_ON] = LayerState(self, ALWAYS_ON)
        self.layers[ALWAYS_ON].activation.values[:] = 1
        self.weights = {each: Weights(self, each) for each in self.network.projections.values()}

    def signal(self, name: str, size: int, start: Any = None, dtype: Any = np.float32) -> Signal:
        """An array with a row for each trial."""
        return self.arena.signal(name, self.tile, size, start, dtype, batch=True)

    def unique(self, name: str) -> str:
        """The name, numbered so that each use gets its own array, and the same one on a rebuild."""
        self._uses[name] += 1
        return f"{name}#{self._uses[name]}"

    def zeros(self, size: int) -> Signal:
        return self.arena.signal(f"zeros/{size}", 1, size)

    def gap(self, moment: str) -> None:
        """Leave room here for whatever later turns out to be needed at this kind of moment."""
        self.gaps.setdefault(moment, []).append(self.tape.reserve())

    def before_tick(self, signal: Signal) -> Signal:
        """What this signal held before the last tick; NaN at an event's onset."""
        if signal.address not in self.tracked:
            before = self.signal(self.unique(f"before/{signal.size}"), signal.size)
            self.tracked[signal.address] = (before, signal)
        return self.tracked[signal.address][0]

    def one_at_a_time(self) -> None:
        if self.tile > 1:
            raise OneAtATime

    def draws(
        self, *site: object, event: Cell | None = None, tick: Cell | None = None, used: bool = True
    ) -> Draws:
        """Keys for this site. They differ by trial and, unless given cells, by event and tick."""
        self.draws_anything |= used
        key = key_of(*self.identity, self.purpose, *site)
        event = self.clock.event if event is None else event
        return Draws(key, self.keys, event, self.clock.tick if tick is None else tick)

    def noise(self, noise: Noise | None, name: str, patterns: bool = False) -> Agents | None:
        """The noise as an operand, or None if there is none in this run."""
        if noise is None or noise.during not in (self.purpose, "both"):
            return None
        if not hasattr(noise, "apply") and not (patterns and hasattr(noise, "apply_to_pattern")):
            raise NeurosimError(f"{type(noise).__name__} at {name} has no apply() method.")
        require_returns(noise, "apply", "slope")
        return Agents(noise, self.controls.bind(noise.name or name, noise), NOISE_METHODS)
