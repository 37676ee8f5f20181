"""The loop that runs a tape.

A row of the tape is the operation's address, where to go if it answers no, where to go if it
answers yes, and its operands. A negative place hands control to Python.
"""

import ctypes
import functools
import platform
from collections.abc import Callable
from types import FunctionType
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from neurosim.engine.compiling import RAISED, SIGNATURE, cached, salt
from neurosim.engine.views import INT

HEADER = 3
FLUSH_TO_ZERO = 0x8040  # on x86, values that decay below 1e-38 would run a hundred times slower
IS_X86 = platform.machine().lower() in ("x86_64", "amd64")


@intrinsic
def call(typer: Any, tape: Any, place: Any, live: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        row = builder.gep(args[0], [args[1]])
        result, inputs = SIGNATURE.return_type, SIGNATURE.args
        kind = context.call_conv.get_function_type(result, inputs)
        function = builder.inttoptr(builder.load(row), kind.as_pointer())
        function.args = [ir.Constant(each, None) for each in kind.args]  # as if it were declared
        operands = [builder.gep(row, [INT(HEADER)]), args[2]]
        return context.call_conv.call_function(builder, function, result, inputs, operands)[1]

    return types.int64(tape, types.int64, types.int64), lower


@intrinsic
def set_float_mode(typer: Any, keep: Any, add: Any) -> Any:
    """Set this thread's mode to (mode & keep) | add, and return what it was."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if not IS_X86:
            return args[0]
        slot = cgutils.alloca_once(builder, args[0].type)
        kind = ir.FunctionType(ir.VoidType(), [slot.type])
        read, write = (
            cgutils.get_or_insert_function(builder.module, kind, f"llvm.x86.sse.{name}mxcsr")
            for name in ("st", "ld")
        )
        builder.call(read, [slot])
        before = builder.load(slot)
        builder.store(builder.or_(builder.and_(before, args[0]), args[1]), slot)
        builder.call(write, [slot])
        return before

    return types.int32(types.int32, types.int32), lower


def run(tape: Any, position: Any, live: Any, laps: int) -> int:
    """Run from position[0] for `laps` turns of loops. Returns -1, or the stopping row's answer."""
    mode = set_float_mode(-1, FLUSH_TO_ZERO)
    place, stopped = position[0], -1
    while laps:
        answer = call(tape, place, live[0])
        if answer == 0:  # a branch, so that the processor need not wait for the answer
            following = tape[place + 1]
        elif answer == RAISED:
            following = -1
        else:
            following = tape[place + 2]
        if following <= place:
            if following < 0:
                stopped = answer
                break
            laps -= 1
        place = following
    position[0] = place
    set_float_mode(0, mode)
    return stopped


@functools.cache
def runner() -> Callable[..., int]:
    """`run`, taking addresses. Called through ctypes, it releases the GIL."""
    words = types.CPointer(types.int64)
    signature = types.int64(words, words, words, types.int64)
    machine_code = cached(FunctionType(run.__code__, globals()), "run", salt(), signature)
    prototype = ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_void_p] * 3, ctypes.c_int64)
    function: Any = prototype(machine_code.address)
    function.owner = machine_code
    return function
