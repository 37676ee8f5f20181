"""Copies of Python functions for Numba, each with a fingerprint of everything it reaches.

Numba's own cache runs stale code after an edit to a helper or a global. Here one walk both copies a
function and hashes it. The copy's globals hold only what was hashed, so compiled code can depend on
nothing else. Only bytecode is read, so this works in notebooks and at the prompt.
"""

import dis
import functools
import hashlib
import sys
from collections import ChainMap
from collections.abc import Callable
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple, TypeVar

import numba
import numpy as np

from neurosim.engine.bytecode import code_objects, refuse_is_true
from neurosim.engine.precision import jit
from neurosim.errors import NeurosimError

F = TypeVar("F", bound=Callable[..., Any])

LIBRARIES = {"builtins", "math", "_operator", "numpy", "numba"}  # their versions are in the salt
REPLACEMENTS: dict[Any, Any] = {}  # a function -> what compiled code calls in its place
FLOAT32_REPLACEMENTS: dict[Any, Any] = {}  # the same, in single-precision code only
_compiled: dict[str, Any] = {}  # by fingerprint, so that a shared helper is compiled once


class Frozen(NamedTuple):
    value: Any  # what Numba should see
    fingerprint: str
    may_raise: bool = False
    names: frozenset[str] = frozenset()  # the globals and attributes that its code mentions


def compiled_as(replacement: Any) -> Callable[[F], F]:
    """Decorator: the function is for Python, and compiled code calls `replacement`."""

    def register(function: F) -> F:
        REPLACEMENTS[function] = replacement
        return function

    return register


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:24]


class Reading(NamedTuple):
    paths: dict[str, set[tuple[str, ...]]]  # outer name -> attribute chains, as in np.linalg.norm
    imports: set[str]
    names: frozenset[str]
    fingerprint: str
    may_raise: bool


@functools.lru_cache(maxsize=4096)
def read(code: CodeType) -> Reading:
    paths: dict[str, set[tuple[str, ...]]] = {}
    steps = [step for each in code_objects(code) for step in dis.get_instructions(each)]
    for index, step in enumerate(steps):
        if step.opname in ("LOAD_GLOBAL", "LOAD_DEREF"):
            end = index + 1
            while steps[end].opname in ("LOAD_ATTR", "LOAD_METHOD"):
                end += 1
            chain = tuple(each.argval for each in steps[index + 1 : end])
            paths.setdefault(step.argval, set()).add(chain)
    body = [
        (each.co_code, each.co_names, each.co_varnames, each.co_argcount, each.co_exceptiontable,
         [constant for constant in each.co_consts if not isinstance(constant, CodeType)])
        for each in code_objects(code)
    ]  # fmt: skip
    return Reading(
        paths,
        {step.argval for step in steps if step.opname == "IMPORT_NAME"},
        frozenset(name for each in code_objects(code) for name in each.co_names),
        digest(body),
        any(s.opname in ("RAISE_VARARGS", "BINARY_SUBSCR") or s.argrepr == "[]" for s in steps),
    )


def freeze(function: Any, single: bool = False, callers: tuple[Any, ...] = ()) -> Frozen:
    """A compilable copy of a function. With `single`, its arithmetic stays in float32."""
    if not isinstance(function, FunctionType) or function in REPLACEMENTS:
        return _freeze_value(function, {()}, single, callers)
    if (function.__module__ or "").startswith("neurosim.engine"):
        return _freeze_engine_function(function)
    return _freeze_function(function, single, callers)


@functools.cache
def _freeze_engine_function(function: FunctionType) -> Frozen:
    return _freeze_function(function, False, ())._replace(may_raise=False)


def _freeze_function(function: FunctionType, single: bool, callers: tuple[Any, ...]) -> Frozen:
    code, callers = function.__code__, (*callers, function)
    reading = read(code)
    refuse_is_true(function)
    for module in reading.imports:
        refuse_random(module, callers[0])

    def reach(name: str, value: Any) -> Frozen:
        return _freeze_value(value, reading.paths.get(name, {()}), single, callers)

    outer = ChainMap(function.__globals__, {"pow": pow, "print": print})  # see _freeze_value
    names = {name: reach(name, outer[name]) for name in sorted(reading.paths) if name in outer}
    closure = zip(code.co_freevars, function.__closure__ or (), strict=True)
    cells = [reach(name, cell.cell_contents) for name, cell in closure]
    defaults = reach("", function.__defaults__)
    reached = [*names.values(), *cells, defaults]
    fingerprint = digest(
        reading.fingerprint, single, list(names), [each.fingerprint for each in reached]
    )
    if fingerprint not in _compiled:
        space = {"__name__": __name__} | {name: each.value for name, each in names.items()}
        closed = tuple(CellType(each.value) for each in cells)
        copy = FunctionType(code, space, function.__name__, defaults.value, closed)
        # Numba names linker symbols after this, and they outlive the process in its cache.
        copy.__qualname__ = f"{function.__name__}_{fingerprint}"
        _compiled[fingerprint] = jit(copy, single)
    may_raise = reading.may_raise or any(each.may_raise for each in reached)
    mentioned = reading.names.union(*(each.names for each in reached))
    return Frozen(_compiled[fingerprint], fingerprint, may_raise, mentioned)


class Uncompilable:
    """Stands in for a value that cannot be fingerprinted. Numba stops at the line that uses it."""


def _freeze_value(
    value: Any, paths: set[tuple[str, ...]], single: bool, callers: tuple[Any, ...]
) -> Frozen:
    if value is None or isinstance(value, bool | int | float | str | np.generic):
        return Frozen(value, repr(value))
    if isinstance(value, np.ndarray):
        return Frozen(value.copy(), digest(value.dtype, value.shape, value.tobytes()))
    if type(value) is tuple:
        items = [_freeze_value(item, {()}, single, callers) for item in value]
        return _combine(tuple(item.value for item in items), items)
    if isinstance(value, ModuleType):
        refuse_random(value.__name__, *callers[:1])
        module, items = ModuleType(value.__name__), []
        for name in sorted({path[0] for path in paths if path and hasattr(value, path[0])}):
            further = {path[1:] for path in paths if path[:1] == (name,)}
            items.append(_freeze_value(getattr(value, name), further, single, callers))
            setattr(module, name, items[-1].value)
        return _combine(module, items)
    home = getattr(value, "__module__", None) or type(getattr(value, "__self__", value)).__module__
    refuse_random(home, *callers[:1])
    if value is pow:  # Numba takes pow(10, -1) to be 0
        return freeze(_power, single, callers)
    if value is print:  # compiled, it would wait for the GIL for ever
        return Frozen(Uncompilable(), "print")
    if callable(value) and (name := getattr(value, "__name__", "")):
        if isinstance(value, numba.core.extending._Intrinsic):
            return Frozen(value, name)
        if value in REPLACEMENTS:
            return Frozen(REPLACEMENTS[value], name)
        if single and value in FLOAT32_REPLACEMENTS:
            return Frozen(FLOAT32_REPLACEMENTS[value], f"float32 {name}")
        if home.split(".")[0] in LIBRARIES and getattr(sys.modules[home], name, None) is value:
            return Frozen(value, f"{home}.{name}")
        value = getattr(value, "py_func", value)  # a user's own @njit helper
        if isinstance(value, FunctionType) and value not in callers:
            return freeze(value, single, callers)
    return Frozen(Uncompilable(), "uncompilable")


def _power(base: Any, exponent: Any) -> Any:
    return (1.0 * base) ** exponent


def _combine(value: Any, items: list[Frozen]) -> Frozen:
    fingerprint = digest([item.fingerprint for item in items])
    names = frozenset[str]().union(*(item.names for item in items))
    return Frozen(value, fingerprint, any(item.may_raise for item in items), names)


def refuse_random(module: str, user: Any = None) -> None:
    if module in ("random", "_random") or module.startswith("numpy.random"):
        raise NeurosimError(
            f"{user.__qualname__} draws from {module.lstrip('_')}, which the simulator's "
            "seed does not govern. Take an `rng` argument and call rng.random() or rng.normal()."
        )
