"""An operation's arguments as words on the tape, and back again.

`pack` gives an operand's kind, which decides what is compiled, and its words, which do not.
"""

import struct
from collections.abc import Iterator
from types import FunctionType
from typing import Any

import attrs
import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from neurosim.engine.agents import Agent, Agents, Kind
from neurosim.engine.arena import LANES, Signal, padded
from neurosim.engine.freezing import Frozen, freeze
from neurosim.engine.random import Draws
from neurosim.engine.views import INT, View

LIVE = -1  # in place of a row count: as many rows as there are trials running


class Function:
    """A function as an operand. It is compiled into the operation."""

    def __init__(self, function: Any, single: bool = True) -> None:
        plain = function if isinstance(function, FunctionType) else lambda *args: function(*args)
        self.function, self.frozen = function, freeze(plain, single)


@attrs.frozen
class FunctionKind:
    fingerprint: str
    frozen: Frozen = attrs.field(eq=False, repr=False)


def may_raise(operand: Any) -> bool:
    if isinstance(operand, Agents):
        return operand.kind.may_raise
    return isinstance(operand, Function) and operand.frozen.may_raise


def pack(operand: Any, words: list[int], exact: bool) -> Any:
    """Append the operand's words, and return its kind. With `exact`, loops skip the padding."""
    if isinstance(operand, Signal):
        rows, size = operand.values.shape
        words += (operand.address, (LIVE if operand.batch else rows) << 32 | size)
        return operand.values.dtype.char, 2, "exact" if exact else "padded"
    if isinstance(operand, np.ndarray):
        layout = "plain" if operand.flags.c_contiguous else "exact"  # as a signal's values are
        assert (
            layout == "plain" or operand.strides[0] == padded(operand.shape[1]) * operand.itemsize
        )
        sizes = len(operand) if operand.ndim == 1 else len(operand) << 32 | operand.shape[1]
        words += (operand.ctypes.data, sizes)
        return operand.dtype.char, operand.ndim, layout
    if isinstance(operand, int | np.integer):
        words.append(int(operand))
        return "int"
    if isinstance(operand, float):
        words += struct.unpack("q", struct.pack("d", operand))
        return "float"
    if isinstance(operand, Agents):
        for field in operand.fields.values():
            pack(field, words, exact)
        return operand.kind
    if isinstance(operand, Function):
        return FunctionKind(operand.frozen.fingerprint, operand.frozen)
    if isinstance(operand, tuple):
        return "draws" if isinstance(operand, Draws) else "tuple", tuple(
            pack(each, words, exact) for each in operand
        )
    assert operand is None, operand
    return None


class OneRow(np.ndarray):
    """Reads the same at every row index, as a compiled view of a single row does."""

    def __getitem__(self, index: Any) -> Any:
        return np.asarray(self)[(0, index[1]) if isinstance(index, tuple) else 0]


def as_python(operand: Any, live: int) -> Any:
    """The operand as an uncompiled operation takes it."""
    if isinstance(operand, Signal):
        values = operand.values[:live] if operand.batch else operand.values
        return values.view(OneRow) if len(values) == 1 else values
    if isinstance(operand, Agents):
        return operand.as_python()
    if isinstance(operand, Function):
        return operand.function
    if isinstance(operand, tuple):
        members = tuple(as_python(each, live) for each in operand)
        return Draws(*members) if isinstance(operand, Draws) else members
    return operand


def name_of(kind: Any) -> str:
    return kind.fingerprint if isinstance(kind, Kind | FunctionKind) else repr(kind)


def type_of(kind: Any) -> Any:
    match kind:
        case None:
            return types.none
        case "int":
            return types.int64
        case "float":
            return types.float32
        case Kind():
            return Agent(kind)
        case FunctionKind():
            return numba.typeof(kind.frozen.value)
        case "draws", members:
            return types.NamedTuple([type_of(each) for each in members], Draws)
        case "tuple", members:
            return types.BaseTuple.from_types([type_of(each) for each in members])
        case dtype, ndim, layout:
            return View(numba.from_dtype(np.dtype(dtype)), ndim, layout)


def unpack(context: Any, builder: Any, kind: Any, words: Iterator[Any], live: Any) -> Any:
    """Generate the code that reads one operand of this Numba type from the tape."""
    if kind == types.int64:
        return next(words)
    if kind == types.float32:
        return builder.fptrunc(builder.bitcast(next(words), ir.DoubleType()), ir.FloatType())
    if isinstance(kind, View):
        return _unpack_view(context, builder, kind, next(words), next(words), live)
    if isinstance(kind, Agent):
        fields = [unpack(context, builder, view, words, live) for view in kind.views]
        if kind.chosen:
            fields = [builder.extract_value(view, 0) for view in fields]
        return cgutils.make_anonymous_struct(builder, fields)
    if isinstance(kind, types.BaseTuple):
        members = [unpack(context, builder, member, words, live) for member in kind]
        return context.make_tuple(builder, kind, members)
    return context.get_dummy_value()


def _unpack_view(
    context: Any, builder: Any, kind: View, address: Any, sizes: Any, live: Any
) -> Any:
    """Only two words, for the tape shares the first-level cache with the weights."""
    data = builder.inttoptr(address, context.get_data_type(kind.dtype).as_pointer())
    rows, size = INT(1), sizes
    if kind.ndim == 2:
        rows, size = builder.ashr(sizes, INT(32)), builder.and_(sizes, INT(2**32 - 1))
    # Rounded here, so that LLVM knows that a loop over the padding has no remainder.
    rounded = builder.and_(builder.add(size, INT(LANES - 1)), INT(-LANES))
    stride = size if kind.layout == "plain" else rounded
    stride = builder.select(builder.icmp_signed("==", rows, INT(1)), INT(0), stride)
    rows = builder.select(builder.icmp_signed("==", rows, INT(LIVE)), live, rows)
    room = rounded if kind.layout == "padded" else size
    return cgutils.make_anonymous_struct(builder, [data, rows, size, stride, room])
