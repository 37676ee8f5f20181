"""What a function does, read from its bytecode, which a notebook or the prompt has too."""

import dis
import functools
from collections.abc import Callable, Iterator
from itertools import pairwise
from types import CodeType
from typing import Any, NamedTuple

from neurosim.errors import NeurosimError


class Use(NamedTuple):
    """An attribute of one of a function's arguments."""

    name: str
    assigns: bool
    where: str


def code_objects(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from code_objects(constant)


def parameters_of(method: Callable[..., Any]) -> tuple[str, ...]:
    """The names that a method asks for, after `self`."""
    return method.__code__.co_varnames[1 : method.__code__.co_argcount]


@functools.lru_cache(maxsize=1024)
def uses_of(method: Callable[..., Any], argument: str | None = None) -> list[Use]:
    """The attributes of this argument that a method reads or assigns; by default, of `self`."""
    code, uses = method.__code__, []
    for each in code_objects(code):
        steps = list(dis.get_instructions(each))
        for before, step, after in zip(steps, steps[1:], steps[2:], strict=False):
            loaded = before.argval[-1] if isinstance(before.argval, tuple) else before.argval
            is_ours = "FAST" in before.opname and loaded == (argument or code.co_varnames[0])
            in_place = step.opname == "COPY" and after.opname == "LOAD_ATTR"  # as in self.x += 1
            if is_ours and (in_place or step.opname in ("LOAD_ATTR", "LOAD_METHOD", "STORE_ATTR")):
                line = step.positions and step.positions.lineno
                where = f"in {method.__qualname__} ({code.co_filename}, line {line})"
                name = (after if in_place else step).argval
                uses.append(Use(name, in_place or step.opname == "STORE_ATTR", where))
    return uses


@functools.lru_cache(maxsize=1024)
def returns_a_value(function: Callable[..., Any]) -> bool:
    for before, step in pairwise(dis.get_instructions(function)):
        is_none = "CONST" in before.opname and before.argrepr == "None"
        if step.opname == "RETURN_VALUE" and not is_none:
            return True
        if step.opname == "RETURN_CONST" and step.argval is not None:
            return True
    return False


def require_returns(part: object, *names: str) -> None:
    """Refuse any of these methods that the part has, if it never returns a value."""
    for method in (getattr(type(part), name) for name in names if hasattr(part, name)):
        if not returns_a_value(method):
            raise NeurosimError(f"{method.__qualname__} must return its value, but has no return.")


def require_assigns(method: Callable[..., Any], field: str) -> None:
    """Refuse a method that returns what it should assign, and so would do nothing."""
    acts = "super" in method.__code__.co_names or any(use.assigns for use in uses_of(method))
    if returns_a_value(method) and not acts:
        raise NeurosimError(
            f"{method.__qualname__} returns a value, which is not used. Assign it to self.{field}."
        )


@functools.lru_cache(maxsize=1024)
def refuse_is_true(function: Callable[..., Any]) -> None:
    """A part's fields are kept as numbers, for which `is True` and `is False` never hold."""
    for before, step in pairwise(dis.get_instructions(function)):
        is_truth = "CONST" in before.opname and before.argrepr in ("True", "False")
        if is_truth and step.opname == "IS_OP":
            raise NeurosimError(
                f"{function.__qualname__} has `is {before.argrepr}`, in line "
                f"{step.positions and step.positions.lineno}. Write `if x` or `if not x`."
            )
