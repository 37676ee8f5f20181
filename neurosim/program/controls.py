"""The parts' parameters as arrays that a schedule, an event or the user can change by name."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

import attrs
import numpy as np

from neurosim.engine.arena import Arena, Array, Cell, Signal
from neurosim.engine.tape import Tape
from neurosim.errors import NeurosimError, look_up
from neurosim.parameters import Field, Schedule, fields_of


def catalogue(parts: Iterable[tuple[str, Any]]) -> dict[str, list[tuple[Any, Field]]]:
    """Every "part.field" that can be set, and the parts that answer to it."""
    found = defaultdict(list)
    for name, part in parts:
        for field in fields_of(part):
            if not field.is_state and field.name != "update_every":
                found[f"{name}.{field.name}"].append((part, field))
    return dict(found)


def check_setting(known: Mapping[str, list[tuple[Any, Field]]], name: str, value: Any) -> None:
    """Refuse an unknown name, or a value that the part itself would refuse."""
    for part, field in look_up("parameter", name, known):
        declared = attrs.fields_dict(type(part)).get(field.name)
        if field.is_whole and np.ndim(value) == 0 and not isinstance(value, Schedule):
            if value != int(value):
                raise NeurosimError(f"{name} must be a whole number, not {value}.")
            value = int(value)
        if declared and declared.validator:
            declared.validator(part, declared, value)


class Controls:
    """Gives each parameter its array, and keeps those on a schedule up to date."""

    def __init__(self, arena: Arena, settings: Mapping[str, Any]) -> None:
        self.arena, self.settings = arena, settings
        self.arrays: dict[str, list[Array]] = defaultdict(list)
        self.schedules: list[tuple[str, Array, Schedule]] = []
        self._bound: dict[tuple[int, str], Signal] = {}

    def bind(self, name: str, part: Any, size: int | None = None) -> dict[str, Signal | Cell]:
        """A part's parameters, each with `size` values or, with no size, a single shared one."""
        fields = [field for field in fields_of(part) if not field.is_state]
        signals = {field.name: self.signal(name, part, field, size or 1) for field in fields}
        return {key: each if size else each.values[0] for key, each in signals.items()}

    def signal(self, owner: str, part: Any, field: Field, size: int = 1) -> Signal:
        name = f"{owner}.{field.name}"
        if (id(part), name) not in self._bound:
            field = attrs.evolve(field, value=self.settings.get(name, field.value))
            if np.shape(field.start) not in ((), (size,)):
                wanted = "one number" + (f" or {size}" if size > 1 else "")
                raise NeurosimError(f"{name} must be {wanted}, not shape {np.shape(field.start)}.")
            if field.is_whole and np.any(np.asarray(field.start) % 1):
                raise NeurosimError(f"{name} is declared as an int, but is {field.start}.")
            dtype = np.int64 if field.is_whole else np.float32
            key = f"parameter/{name}/{len(self.arrays[name])}"
            signal = self.arena.signal(key, 1, size, field.start, dtype)
            self._bound[id(part), name] = signal
            self.arrays[name].append(signal.values[0])
            if isinstance(field.value, Schedule):
                self.schedules.append((name, signal.values[0], field.value))
        return self._bound[id(part), name]

    def by_tick(self, values: Any) -> Schedule | None:
        """The schedule by tick that changes these values, if one does."""
        found = (plan for _, each, plan in self.schedules if np.may_share_memory(each, values))
        return next((plan for plan in found if plan.per == "tick"), None)

    def at_trial_start(self, parameter: Any) -> Signal:
        if plan := self.by_tick(parameter.values):
            return Signal.of(np.broadcast_to(plan.values[0], parameter.size))
        return parameter

    def follow(self, tape: Tape, per: str, time: Cell, offset: int = 0) -> None:
        """Record the operations that bring these schedules up to this time."""
        for _, values, schedule in self.schedules:
            if schedule.per == per:
                knots = np.array(list(schedule.values.items()), np.float64)
                tape.emit(follow, values, knots, time, offset, schedule.interpolate)


def follow(values: Array, knots: Array, clock: Cell, offset: int, interpolate: bool) -> None:
    time, low, high = clock[0] + offset, 0, len(knots)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if knots[middle, 0] <= time else (low, middle)
    value = knots[low, 1]
    if interpolate and high < len(knots):
        share = (time - knots[low, 0]) / (knots[high, 0] - knots[low, 0])
        value += share * (knots[high, 1] - value)
    for j in range(len(values)):
        values[j] = value
