"""A model's parameters: reading them from text, changing them, and recording them."""

import ast
import enum
import math
import sys
import types
import typing
from collections.abc import Iterable, Mapping
from contextlib import suppress
from fractions import Fraction
from pathlib import Path
from typing import Any, Literal, TypeAlias

import attrs
import numpy as np

from neurosim.errors import NeurosimError, look_up
from neurosim.study.fingerprint import fingerprint
from neurosim.study.model import Model

Settings: TypeAlias = Mapping[str, Any] | Iterable[str]
TRUTHS = {"true": True, "yes": True, "on": True, "1": True}
TRUTHS |= {"false": False, "no": False, "off": False, "0": False}
EXPECTED = {bool: "true or false", int: "a whole number", float: "a number", type(None): "none"}


def fields_of(kind: type[Model]) -> dict[str, Any]:
    return {field.name: field for field in attrs.fields(kind) if field.init}


def parameters_of(model: Model) -> dict[str, Any]:
    return {name: getattr(model, name) for name in fields_of(type(model))}


def by_name(settings: Settings) -> dict[str, Any]:
    """A dict, from a dict or from texts of the form NAME=VALUE."""
    if isinstance(settings, Mapping):
        return dict(settings)
    found: dict[str, Any] = {}
    for setting in settings:
        name, equals, value = map(str.strip, setting.partition("="))
        if not equals:
            raise NeurosimError(f"Expected NAME=VALUE, not {setting!r}.")
        if name in found:
            raise NeurosimError(f"{name} is given twice: {found[name]} and {value}.")
        found[name] = value
    return found


def configure(model: Model | type[Model], settings: Settings) -> Model:
    """The model with these parameters changed. Text is read as the parameter's own type."""
    kind = model if isinstance(model, type) else type(model)
    fields, values = fields_of(kind), {} if isinstance(model, type) else parameters_of(model)
    for name, value in by_name(settings).items():
        field = look_up("parameter", name, fields, f"of {kind.__name__}")
        values[name] = _parse(value, name, _types_of(kind, field)) if type(value) is str else value
    for name, field in fields.items():
        if field.default is attrs.NOTHING and name not in values:
            raise NeurosimError(f"{kind.__name__} has no default for {name}: --set {name}=VALUE.")
    try:
        return kind(**{fields[name].alias: value for name, value in values.items()})
    except (ValueError, TypeError) as refusal:  # from a validator, whose first argument says why
        raise NeurosimError(str(refusal.args[0] if refusal.args else repr(refusal))) from None


def _types_of(kind: type[Model], field: Any) -> tuple[Any, ...]:
    """What a field may hold, by its annotation or else by its default."""
    hint = field.type
    if isinstance(hint, str):  # under `from __future__ import annotations`
        holder = types.SimpleNamespace(__annotations__={"hint": hint})
        with suppress(NameError):
            hint = typing.get_type_hints(holder, vars(sys.modules[kind.__module__]))["hint"]
    if hint is None or isinstance(hint, str):
        hint = {int: int | float, bool: bool, float: float, str: str}.get(type(field.default), Any)
    is_union = typing.get_origin(hint) in (typing.Union, types.UnionType)
    options = typing.get_args(hint) if is_union else (hint,)
    return tuple(sorted(options, key=lambda each: each in (str, Path)))  # these take any text


def _parse(text: str, name: str, options: tuple[Any, ...]) -> Any:
    for hint in options:
        with suppress(ValueError, TypeError, KeyError, SyntaxError, ArithmeticError):
            return _read(text, hint)
    if len(options) == 1 and (choices := _choices(options[0])):
        look_up("value", text, choices, f"for {name}")
    expected = (
        EXPECTED.get(hint) or " or ".join(_choices(hint)) or f"a {getattr(hint, '__name__', hint)}"
        for hint in options
    )
    raise NeurosimError(f"{name} must be {' or '.join(expected)}, not {text!r}.")


def _choices(hint: Any) -> dict[str, Any]:
    if typing.get_origin(hint) is Literal:
        return {str(each): each for each in typing.get_args(hint)}
    return dict(hint.__members__) if isinstance(hint, enum.EnumMeta) else {}


def _read(text: str, hint: Any) -> Any:
    if choices := _choices(hint):
        return choices[text]
    if hint is bool:
        return TRUTHS[text.lower()]
    if hint is type(None):
        return {"none": None}[text.lower()]
    if hint in (str, Path):
        return hint(text)
    if hint in (int, float):
        number = float(Fraction(text) if "/" in text else text)
        if math.isnan(number) or (hint is int and not number.is_integer()):
            raise ValueError(text)
        return int(text) if hint is int and text.isdigit() else hint(number)
    if (container := typing.get_origin(hint) or hint) in (tuple, list, dict):
        value = ast.literal_eval(text)
        return container(value if isinstance(value, tuple | list | dict) else [value])
    if hint is not Any:
        return ast.literal_eval(text)
    if text.lower() in ("true", "false"):
        return _read(text, bool)
    for guess in (int, float, type(None)):
        with suppress(ValueError, KeyError, ArithmeticError):
            return _read(text, guess)
    with suppress(ValueError, SyntaxError):
        return ast.literal_eval(text)
    return text


def plain(value: Any) -> Any:
    """A parameter's value as strict JSON, equal for equal values in any process."""
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    if isinstance(value, enum.Enum):
        return value.name
    if isinstance(value, Path) or (isinstance(value, float) and not math.isfinite(value)):
        return str(value)
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, Mapping):
        return {str(key): plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple | range):
        return [plain(each) for each in value]
    if isinstance(value, set | frozenset):
        return sorted(map(plain, value), key=str)
    if attrs.has(type(value)):
        return {type(value).__name__: plain(attrs.asdict(value, recurse=False))}
    return f"{getattr(value, '__name__', type(value).__name__)} {fingerprint(value)}"
