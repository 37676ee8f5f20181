"""Single-precision functions that LLVM can vectorise, which calls to the C library are not.

Parts call `math.exp`, `np.tanh` and so on as usual; compiled, they get these. Each is within a few
units in the last place.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, overload

from neurosim.engine.freezing import FLOAT32_REPLACEMENTS, freeze

F: Any = np.float32
LN2_HIGH, LN2_LOW = F(0.693359375), F(-2.12194440e-4)  # ln 2, split so that k * high is exact
ROUNDER = F(1.5 * 2**23)  # adding this leaves the nearest integer in the low bits
SQRT_HALF_BITS = 0x3F3504F3


@intrinsic
def from_bits(typer: Any, bits: Any) -> Any:
    return types.float32(types.int32), lambda c, b, s, args: b.bitcast(args[0], ir.FloatType())


@intrinsic
def to_bits(typer: Any, value: Any) -> Any:
    return types.int32(types.float32), lambda c, b, s, args: b.bitcast(args[0], ir.IntType(32))


def _exp_within_range(x: float) -> float:
    """2^k e^r, with r within ln(2)/2 of zero."""
    rounded = x * F(1.442695041) + ROUNDER
    k = rounded - ROUNDER
    r = x - k * LN2_HIGH - k * LN2_LOW
    z = r * r  # the series in pairs of terms, which the processor can work on at once
    tail = (F(1 / 2) + r * F(1 / 6)) + z * (F(1 / 24) + r * F(1 / 120) + z * F(1 / 720))
    return (F(1) + (r + z * tail)) * from_bits((to_bits(rounded) + 127) << 23)


def exp(x: float) -> float:
    result = _exp_within_range(x)
    result = F(0) if x < F(-87) else result
    return F(np.inf) if x > F(88.37) else result


def moderate_exp(x: Any) -> Any:
    """e^x, for x known to be within 87 of zero."""
    return np.exp(x)


def log(x: float) -> float:
    """k ln 2 + 2 atanh(s), where x = 2^k m, m is near 1 and s = (m - 1) / (m + 1)."""
    k = np.int32(np.int32(to_bits(x) - SQRT_HALF_BITS) >> 23)
    m = from_bits(to_bits(x) - (k << 23))
    s = (m - F(1)) / (m + F(1))
    z = s * s
    series = F(2) + z * (F(2 / 3) + z * (F(2 / 5) + z * (F(2 / 7) + z * F(2 / 9))))
    result = F(k) * LN2_HIGH + (s * series + F(k) * LN2_LOW)
    result = result if x < F(np.inf) else x
    result = F(-np.inf) if x == F(0) else result
    return F(np.nan) if x < F(0) else result


def log2(x: float) -> float:
    return log(x) * F(1.442695041)


def tanh(x: float) -> float:
    z, twice = x * x, x + x
    twice = F(40) if twice > F(40) else twice
    twice = F(-40) if twice < F(-40) else twice
    near_zero = x * (F(1) + z * (F(-1 / 3) + z * (F(2 / 15) + z * F(-17 / 315))))
    elsewhere = F(1) - F(2) / (_exp_within_range(twice) + F(1))
    return near_zero if z < F(0.04) else elsewhere


def minimum(a: float, b: float) -> float:
    return b if b < a or b != b else a


def maximum(a: float, b: float) -> float:
    return b if b > a or b != b else a


def highest(row: Any) -> float:
    """The largest value, or NaN if there is one. LLVM vectorises this only for integers."""
    best, any_nan = np.int32(-(2**31)), False
    for j in range(len(row)):
        best = max(best, _in_order(to_bits(row[j])))
        any_nan |= row[j] != row[j]
    return F(np.nan) if any_nan else from_bits(_in_order(best))


@intrinsic
def _in_order(typer: Any, bits: Any) -> Any:
    """A float's bits, changed so that they sort as floats do; or those bits changed back."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        word = args[0].type
        return builder.xor(args[0], builder.lshr(builder.ashr(args[0], word(31)), word(1)))

    return types.int32(types.int32), lower


def _replace(original: Any, scalar: Callable[..., float]) -> None:
    """In single-precision code, `original` of numbers is `scalar`; of arrays, it is itself."""

    def replacement(*args: Any) -> None: ...

    @overload(replacement, jit_options={"forceinline": True}, strict=False)
    def choose(*args: Any) -> Any:
        if not all(isinstance(arg, types.Number) for arg in args):
            general = np.exp if original is moderate_exp else original
            return lambda *args: general(*args)
        fast = freeze(scalar).value
        if len(args) == 1:
            return lambda *args: fast(F(args[0]))
        return lambda *args: fast(F(args[0]), F(args[1]))

    FLOAT32_REPLACEMENTS[original] = replacement


for function in (exp, log, log2, tanh, minimum, maximum):
    for library in (math, np):
        if hasattr(library, function.__name__):
            _replace(getattr(library, function.__name__), function)
_replace(moderate_exp, _exp_within_range)
