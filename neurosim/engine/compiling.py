"""An operation as machine code: compiled alone on first use, cached on disk, called by address."""

import functools
import hashlib
import itertools
import logging
import pickle
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
import numpy as np
from numba import types
from numba.core.errors import NumbaError, UnsupportedBytecodeError
from numba.extending import intrinsic

from neurosim.engine.freezing import digest, freeze
from neurosim.engine.operands import name_of, type_of, unpack
from neurosim.engine.views import CHECK_BOUNDS, INT

NO, YES, RAISED = 0, 1, 2  # what a compiled operation returns
SIGNATURE = types.int64(types.CPointer(types.int64), types.int64)
COMPILER_ERRORS = (NumbaError, UnsupportedBytecodeError, NotImplementedError)

log = logging.getLogger("neurosim.compiling")
_lock = threading.Lock()
_operations: dict[tuple[Any, ...], Any] = {}
invoke: Any = None  # each copy of `entry` has its own


def entry(words: Any, live: int) -> int:
    return invoke(words, live)


def compiled(operation: Callable[..., Any], kinds: tuple[Any, ...]) -> Any:
    """The operation for these kinds of operand: a C function, or the compiler's complaint."""
    key = (operation, kinds)
    if key not in _operations:
        with _lock:
            if key not in _operations:
                try:
                    code = _compile(operation, kinds)
                    code.entry = address_of(code)
                    _operations[key] = code
                except COMPILER_ERRORS as complaint:
                    _operations[key] = complaint
    return _operations[key]


def _compile(operation: Callable[..., Any], kinds: tuple[Any, ...]) -> Any:
    frozen = freeze(operation)

    @intrinsic
    def invoke(typer: Any, words: Any, live: Any) -> Any:
        log.info("compiling %s", operation.__name__)
        operand_types = tuple(type_of(kind) for kind in kinds)
        frozen.value.compile(operand_types)
        return types.int64(words, live), functools.partial(
            _call_with_operands, frozen.value.overloads[operand_types]
        )

    space = {"__name__": __name__, "invoke": invoke}
    fingerprint = digest(salt(), frozen.fingerprint, [name_of(kind) for kind in kinds])
    return cached(FunctionType(entry.__code__, space), operation.__name__, fingerprint, SIGNATURE)


def cached(function: FunctionType, name: str, fingerprint: str, signature: Any) -> Any:
    function.__qualname__ = f"{name}_{fingerprint}"  # Numba names its cache files after this
    try:
        return numba.cfunc(signature, cache=True)(function)
    except (OSError, RuntimeError, EOFError, pickle.UnpicklingError):  # read-only, or damaged
        return numba.cfunc(signature)(function)


def address_of(code: Any) -> int:
    """The function behind the C wrapper, which would only add a second call to each operation."""
    return code._library.get_pointer_to_function(code.native_name.removeprefix("cfunc."))


def _call_with_operands(result: Any, context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """Call the compiled function. An exception becomes a status, for Numba would swallow it."""
    words = (builder.load(builder.gep(args[0], [INT(index)])) for index in itertools.count())
    inner = result.signature
    operands = [unpack(context, builder, kind, words, args[1]) for kind in inner.args]
    context.add_linking_libs([result.library])
    status, value = context.call_internal_no_propagate(builder, result.fndesc, inner, operands)
    answer = builder.zext(value, INT) if isinstance(inner.return_type, types.Boolean) else INT(NO)
    return builder.select(status.is_error, INT(RAISED), answer)


@functools.cache
def salt() -> str:
    """What fingerprints leave out: the libraries, and the engine's own code generators."""
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    versions = (sys.version, numba.__version__, np.__version__)
    return digest(versions, CHECK_BOUNDS, hashlib.sha256(sources).hexdigest())
