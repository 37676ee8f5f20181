"""Telling users which line of theirs makes a part run as Python."""

import re
import warnings
from collections.abc import Sequence
from typing import Any

from neurosim.engine.agents import Agents
from neurosim.engine.operands import Function
from neurosim.engine.precision import is_users
from neurosim.errors import SlowCodeWarning

_shown: dict[Any, Any] = {}  # the warnings module's own record, by which it shows each only once


def _users_function(operation: Any, operands: Sequence[Any]) -> Any:
    """The function among the operands that the operation calls."""
    functions = [each.function for each in operands if isinstance(each, Function)]
    called = operation.__code__.co_names
    for agents in (each for each in operands if isinstance(each, Agents)):
        pairs = zip(agents.callers, agents.methods, strict=True)
        functions += [method for name, method in pairs if name in called]
    return next(iter(functions), operation)


def owner(operation: Any, operands: Sequence[Any]) -> str:
    function = _users_function(operation, operands)
    return getattr(function, "__qualname__", repr(function))


class Notices:
    """One for each function. Give it once the code has run, so that a plain mistake in the code
    raises its own error and nothing else."""

    def __init__(self) -> None:
        self._seen: set[int] = set()
        self._owners: set[str] = set()

    def give(self, operation: Any, operands: Sequence[Any], complaint: Exception) -> None:
        if id(complaint) in self._seen:
            return
        self._seen.add(id(complaint))
        if (name := owner(operation, operands)) in self._owners:
            return
        self._owners.add(name)
        code = getattr(_users_function(operation, operands), "__code__", operation.__code__)
        places = re.findall(r'File "(.+?)", line (\d+)', str(complaint))
        places = [each for each in places if is_users(each[0]) and "numba" not in each[0]]
        file, line = places[0] if places else (code.co_filename, code.co_firstlineno)
        message = (
            f"{name} runs as Python, which is much slower: "
            f"Numba cannot compile line {line} of {file}."
        )
        warnings.warn_explicit(message, SlowCodeWarning, file, int(line), registry=_shown)
