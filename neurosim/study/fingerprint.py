"""A digest of any value in memory, for what has no file: a notebook's model, or a callback."""

import hashlib
import sys
from collections.abc import Callable, Iterable, Iterator
from types import FunctionType, MethodType, ModuleType
from typing import Any

import attrs
import numpy as np

from neurosim.engine.freezing import digest, read
from neurosim.study.faults import is_users


def fingerprint(value: Any, skip: Iterable[Any] = ()) -> str:
    """A digest of a value in memory, following the user's own functions and classes."""
    seen = {id(each): (each, "skipped") for each in skip}

    def follow(value: Any) -> str:
        if id(value) not in seen:
            seen[id(value)] = value, "itself"  # held, so that its id is not used again
            seen[id(value)] = value, _digest(value, follow)
        return seen[id(value)][1]

    return follow(value)


def _digest(value: Any, follow: Callable[[Any], str]) -> str:
    if callable(value) and not isinstance(value, type):  # a cached function counts as its code
        value = getattr(value, "__wrapped__", value)
    if isinstance(value, MethodType):
        return follow([value.__func__, value.__self__])
    if isinstance(value, ModuleType):
        return value.__name__
    if isinstance(value, FunctionType | type) and not _is_users(value):
        return f"{value.__module__}.{value.__qualname__}"
    if isinstance(value, FunctionType):
        reading = read(value.__code__)
        outer = [value.__globals__.get(name) for name in sorted(reading.paths)]
        closed = [cell.cell_contents for cell in value.__closure__ or () if not _is_empty(cell)]
        return digest(reading.fingerprint, follow([outer, closed, value.__defaults__]))
    if isinstance(value, type):
        members = {
            name: getattr(member, "fget", getattr(member, "__func__", member))
            for name, member in vars(value).items()
            if not name.startswith("__") and name not in ("report", "scores")
        }
        return follow([value.__bases__, members])
    if isinstance(value, dict):
        return follow(list(value.items()))
    if isinstance(value, list | tuple):
        return digest([follow(each) for each in value])
    if isinstance(value, set | frozenset):
        return digest(sorted(map(follow, value)))
    if isinstance(value, np.ndarray):
        if value.dtype == object:
            return follow(value.tolist())
        return digest(value.dtype, value.shape, hashlib.sha256(value.tobytes()).digest())
    if value is None or isinstance(value, int | float | str | bytes):
        return digest(value)
    if attrs.has(type(value)) and not _is_users(type(value)):  # its fields, and not its caches
        return follow([type(value), attrs.astuple(value, recurse=False)])
    try:  # any other object, by the parts that pickle would rebuild it from
        parts = value.__reduce_ex__(4)
        return follow([list(each) if isinstance(each, Iterator) else each for each in parts])
    except Exception:  # such as a lock or an open file, which holds no part of a model
        return type(value).__name__


def _is_empty(cell: Any) -> bool:
    try:
        return cell.cell_contents is cell
    except ValueError:  # a variable of the enclosing function that has no value yet
        return True


def _is_users(definition: Any) -> bool:
    module = str(definition.__module__)
    return is_users(module, str(getattr(sys.modules.get(module), "__file__", "")))
