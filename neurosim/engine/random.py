"""Random draws as pure functions of where and when they are made, with no running state.

A 64-bit key names the seed, part, item, presentation and tick. Each unit's or sender's draw is then
a 32-bit hash of that key and its index, so a layer's draws are computed eight at a time.
"""

import functools
import hashlib
import math
from typing import Any, NamedTuple

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from neurosim.engine.agents import Agent, Agents
from neurosim.engine.arena import Array, Cell
from neurosim.engine.freezing import compiled_as, freeze
from neurosim.engine.maths import F, log

U64: Any = np.uint64
PER_STEP, PER_TICK, PER_RECEIVER = 0x5851F42D4C957F2D, 0x2545F4914F6CDD1D, 0x369DEA0F31A53F85


def key_of(*names: object) -> int:
    """The key for a sequence of names and numbers; the same in every process."""
    text = "\0".join(map(str, names)).encode()
    return int.from_bytes(hashlib.blake2b(text, digest_size=8).digest(), "little", signed=True)


def generator(*names: object) -> np.random.Generator:
    return np.random.default_rng(key_of(*names) % 2**64)


def _mix(key: int, counter: int) -> int:
    """SplitMix64: a new key for each value of the counter."""
    z = U64(key) + (U64(counter) + U64(1)) * U64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> U64(30))) * U64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> U64(27))) * U64(0x94D049BB133111EB)
    return np.int64(z ^ (z >> U64(31)))  # type: ignore[return-value]


@intrinsic
def _hash(typer: Any, key: Any, index: Any) -> Any:
    """24 bits from two multiply-xorshift rounds, with half of the key added before each.

    It is written in 32-bit instructions, which Numba's arithmetic would widen.
    """

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        word = ir.IntType(32)
        halves = (args[0], builder.lshr(args[0], args[0].type(32)))
        x = builder.mul(builder.trunc(args[1], word), word(0x9E3779B9))
        for half, shift, factor in zip(halves, (16, 15), (0x21F0AAAD, 0x735A2D97), strict=True):
            x = builder.add(x, builder.trunc(half, word))
            x = builder.mul(builder.xor(x, builder.lshr(x, word(shift))), word(factor))
        return builder.lshr(x, word(8))

    return types.int32(types.int64, types.int64), lower


def _offset(key: int, count: int, step: int) -> int:
    return np.int64(U64(key) + U64(count) * U64(step))  # type: ignore[return-value]


def _uniform(key: int, index: int) -> float:
    return F(_hash(key, index)) * F(2.0**-24)


def _normal(u: float, v: float) -> float:
    """Box and Muller's transform, with a series for the sine."""
    angle = (F(v) - F(0.5 - 2.0**-25)) * F(math.pi)
    z = angle * angle
    tail = F(-1 / 5040) + z * (F(1 / 362880) + z * F(-1 / 39916800))
    sine = angle * (F(1) + z * (F(-1 / 6) + z * (F(1 / 120) + z * tail)))
    return math.sqrt(F(-2) * log(F(1) - F(u))) * sine


def _also_for_python(function: Any) -> Any:
    """Python code calls the compiled function too, so that both meet the same noise."""
    compiled = freeze(function).value
    callable_from_python = functools.cache(lambda: numba.njit(lambda *args: compiled(*args)))

    def call(*args: Any) -> Any:
        return callable_from_python()(*args)

    call.__name__ = function.__name__
    return compiled_as(compiled)(call)


mix, offset, uniform, normal = map(_also_for_python, (_mix, _offset, _uniform, _normal))


class Rng:
    """What a part gets as `rng`."""

    def __init__(self, key: int, index: int) -> None:
        self.key, self.index, self.drawn = key, index, 0

    def random(self) -> float:
        """A draw from [0, 1)."""
        self.drawn += 1
        return uniform(mix(self.key, self.drawn), self.index)

    def normal(self) -> float:
        """A draw from the standard normal distribution."""
        return normal(self.random(), self.random())


_RNG = Agent(
    Agents(
        Rng(0, 0),
        {name: np.zeros(1, np.int64) for name in ("key", "index", "drawn")},
        offers=("random", "normal"),
        writable={"drawn"},
    ).kind
)


@intrinsic
def _new_rng(typer: Any, key: Any, index: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        slots = [cgutils.alloca_once_value(builder, value) for value in (*args, args[0].type(0))]
        return cgutils.make_anonymous_struct(builder, slots)

    return _RNG(types.int64, types.int64), lower


compiled_as(_new_rng)(Rng)


class Draws(NamedTuple):
    """The operand from which an operation gets its keys."""

    site: int  # the seed, participant, part and purpose
    trials: Any  # a key for each row's item and presentation
    event: Cell
    tick: Cell


def key_for(draws: Draws, row: int, receiver: int = 0) -> int:
    """A sum of unrelated keys and odd multiples. `mix` scrambles it when it is used."""
    keys = int(draws.site ^ draws.trials[row, 0] ^ draws.event[0])
    return offset(offset(keys, draws.tick[0], PER_TICK), receiver, PER_RECEIVER)


def below(key: int, limit: int) -> int:
    """A whole number from 0 to limit - 1, where the limit is under 2^32."""
    return np.int64((U64(key) >> U64(32)) * U64(limit) >> U64(32))  # type: ignore[return-value]


def shuffle(order: Array, key: int) -> None:
    """Fill `order` with a random permutation of its indices."""
    for i in range(len(order)):
        other = below(mix(key, i), i + 1)
        order[i] = order[other]
        order[other] = i
