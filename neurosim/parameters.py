"""The fields of a part: parameters, which may follow a schedule, and state."""

from collections.abc import Callable, Mapping
from numbers import Integral
from operator import attrgetter
from typing import Any, Literal

import attrs
import numpy as np

from neurosim.errors import NeurosimError, unknown

Validator = Callable[[Any, Any, Any], None]
NUMBERS = (int, float, np.number, np.bool_)
UNDECORATED_FIELD = type(attrs.field())


def state(start: Any) -> Any:
    """Declare a field that a part's methods change. It returns to `start` at each trial.

    In a unit, `start` may be the name of a parameter that is declared before it.
    """
    default = attrs.Factory(attrgetter(start), takes_self=True) if isinstance(start, str) else start
    return attrs.field(default=default, kw_only=True, metadata={"state": True, "start": start})


def starting_parameters(part: Any) -> dict[str, str]:
    """The state fields that start at a parameter's value, unless they were given their own."""
    named = {field.name: field.metadata.get("start") for field in attrs.fields(type(part))}
    return {
        name: start
        for name, start in named.items()
        if isinstance(start, str) and getattr(part, name) is getattr(part, start)
    }


def _owner(part: Any, field: Any) -> str:
    name = getattr(part, "name", None)
    return f"{type(part).__name__}{f' {name!r}' if name else ''}: {field.name}"


def within(low: float = -np.inf, high: float = np.inf, *, above: bool = False) -> Validator:
    """An attrs validator for finite numbers from `low` (or `above` it) to `high`."""
    if high < np.inf:
        rule = f"above {low:g} and at most {high:g}" if above else f"between {low:g} and {high:g}"
    else:
        rule = "finite" if low == -np.inf else f"{'above' if above else 'at least'} {low:g}"

    def check(part: Any, field: Any, value: Any) -> None:
        values = np.asarray(list(value.values.values()) if isinstance(value, Schedule) else value)
        if values.dtype.kind not in "biuf":
            raise NeurosimError(f"{_owner(part, field)} must be a number, not {value!r}.")
        good = np.isfinite(values) & (values > low if above else values >= low) & (values <= high)
        if not good.all():
            raise NeurosimError(f"{_owner(part, field)} must be {rule}, not {values[~good][0]}.")

    return check


def require_whole(what: str, value: Any, least: int = 0) -> None:
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < least:
        raise NeurosimError(f"{what} must be a whole number, at least {least}, not {value!r}.")


def whole(least: int = 0) -> Validator:
    """An attrs validator for whole numbers."""

    def check(part: Any, field: Any, value: Any) -> None:
        for each in value.values.values() if isinstance(value, Schedule) else [value]:
            require_whole(_owner(part, field), each, least)

    return check


def one_of(*choices: Any) -> Validator:
    """An attrs validator for a few named choices."""

    def check(part: Any, field: Any, value: Any) -> None:
        if value not in choices:
            raise unknown("value", value, choices, f"for {_owner(part, field)}")

    return check


def instance_of(kind: type, example: str, optional: bool = False) -> Validator:
    def check(part: Any, field: Any, value: Any) -> None:
        if not isinstance(value, kind) and not (optional and value is None):
            raise NeurosimError(f"{_owner(part, field)} must be {example}, not {value!r}.")

    return check


def _in_time_order(values: Mapping[int, float]) -> dict[int, float]:
    if not isinstance(values, Mapping):
        raise NeurosimError(f"A Schedule takes a dict of times and values, not {values!r}.")
    for time in values:
        require_whole("A time in a Schedule", time)
    return dict(sorted(values.items()))


@attrs.frozen(eq=False)
class Schedule:
    """A parameter that changes over time: `Schedule({0: 0.5, 100: 0.1}, per="epoch")`.

    Args:
        values: The value from each time onward. Times count from 0, which must be among them.
        per: What is counted: epochs or trials of training so far, or ticks within each trial.
        interpolate: Move in straight lines between the values, instead of in steps.
    """

    values: Mapping[int, float] = attrs.field(converter=_in_time_order)
    per: Literal["epoch", "trial", "tick"] = attrs.field(
        default="epoch", validator=one_of("epoch", "trial", "tick")
    )
    interpolate: bool = False

    def __attrs_post_init__(self) -> None:
        if 0 not in self.values:
            raise NeurosimError(f"A Schedule needs a value for {self.per} 0: {self.values}.")
        within()(self, attrs.fields(Schedule).values, self)


def is_numeric(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return bool(value) and all(isinstance(each, NUMBERS) for each in value)
    if hasattr(value, "__array__"):
        return np.asarray(value).dtype.kind in "biuf"
    return isinstance(value, (*NUMBERS, Schedule))


@attrs.frozen
class Field:
    name: str
    value: Any
    is_state: bool = False
    is_whole: bool = False

    @property
    def start(self) -> Any:
        return self.value.values[0] if isinstance(self.value, Schedule) else self.value


def fields_of(part: Any) -> list[Field]:
    """A part's numeric fields, and any numeric constants on a user's class."""
    found = {}
    for owner in reversed(type(part).__mro__[:-1]):
        if not owner.__module__.startswith("neurosim.") or ".models." in owner.__module__:
            for name, value in vars(owner).items():
                if isinstance(value, UNDECORATED_FIELD):
                    raise NeurosimError(f"Put @attrs.define above class {owner.__name__}.")
                if isinstance(value, NUMBERS) and not name.startswith("_"):
                    found[name] = Field(name, value, False, type(value) is int)
    for field in attrs.fields(type(part)):
        value = getattr(part, field.name)
        if field.name in found:
            raise NeurosimError(
                f"{type(part).__name__}.{field.name} would be ignored. Put @attrs.define above the "
                f"class, and give it a type: `{field.name}: float = {found[field.name].value}`."
            )
        if is_numeric(value):
            is_state = field.metadata.get("state", field.name == "activation")
            is_whole = field.type in (int, bool, "int", "bool")
            found[field.name] = Field(field.name, value, is_state, is_whole)
    for name, value in getattr(part, "__dict__", {}).items():
        if name not in found and is_numeric(value):
            found[name] = Field(name, value, False, type(value) is int)
    return list(found.values())
