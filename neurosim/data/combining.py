"""Splitting a set of examples, and joining several."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np

from neurosim.data.events import Event
from neurosim.data.patterns import Patterns
from neurosim.engine.arena import Array
from neurosim.engine.random import generator
from neurosim.errors import NeurosimError, look_up
from neurosim.parameters import require_whole

if TYPE_CHECKING:
    from neurosim.data.examples import Examples


def draw_split(
    examples: "Examples", share: float, seed: int, balance: str | None, group: str | None
) -> Array:
    """A mask of the examples that go to the first part."""
    if not (isinstance(share, float | np.floating) and 0 < share < 1):
        raise NeurosimError(f"The share for the first part must be between 0 and 1, not {share!r}.")
    require_whole("seed", seed)
    groups = np.arange(len(examples)) if group is None else _levels(examples, group)
    levels = np.zeros(len(examples), int) if balance is None else _levels(examples, balance)
    strata = np.zeros(groups.max() + 1, int)
    strata[groups] = levels
    if (strata[groups] != levels).any():
        raise NeurosimError(f"To balance {balance!r}, each {group!r} must have one value of it.")
    # Evenly spaced picks from the groups, which are sorted by stratum and shuffled within each.
    rng = generator(seed, "split")
    places = np.lexsort((rng.random(len(strata)), rng.permutation(strata.max() + 1)[strata]))
    count = round(share * len(places))
    if not 0 < count < len(places):
        raise NeurosimError(f"A share of {share:g} of {len(places)} leaves one part empty.")
    first = np.zeros(len(places), bool)
    first[places] = np.diff(np.arange(len(places) + 1) * count // len(places))
    return first[groups]


def _levels(examples: "Examples", label: str) -> Array:
    """A number for each example, equal where the label is."""
    levels: dict[str, int] = {}
    values = look_up("label", label, examples.labels).tolist()
    return np.array([levels.setdefault(repr(value), len(levels)) for value in values])


def joined_columns(sets: Sequence["Examples"]) -> dict[str, Any]:
    """The patterns, names and labels of these sets, one after another."""
    for other in sets[1:]:
        _require_alike(sets[0], other)
    columns: dict[str, Any] = {
        role: {key: _join_patterns(sets, role, key) for key in getattr(sets[0], role)}
        for role in ("inputs", "targets")
    }
    labels = dict.fromkeys(label for each in sets for label in each.labels)
    return columns | {
        "names": _join_names(sets),
        "numbered": all(each._numbered for each in sets),
        "labels": {label: _join_labels(sets, label) for label in labels},
    }


def _join_names(sets: Sequence["Examples"]) -> list[Any]:
    joined: list[Any] = []
    taken: set[int] = set()
    for each in sets:
        names = each.names.tolist()
        if each._numbered and not taken.isdisjoint(names):
            first = max(taken) + 1
            names = [first + name if isinstance(name, int) else name for name in names]
        joined += names
        taken.update(name for name in names if isinstance(name, int))
    return joined


def _require_alike(one: "Examples", other: "Examples") -> None:
    ours, theirs = ({what: p.width for what, p in each.patterns.items()} for each in (one, other))
    for what in ours | theirs:
        if ours.get(what) != theirs.get(what):
            raise NeurosimError(
                f"The examples cannot be joined: {what} has {ours.get(what, 'no')} units in one "
                f"set and {theirs.get(what, 'no')} units in another."
            )
    events = [each.events or [Event()] for each in (one, other)]
    alike = {
        "events": len(events[0]) == len(events[1]) and all(map(Event.is_like, *events)),
        "input_noise": _noise(one.input_noise) == _noise(other.input_noise),
        "target_noise": _noise(one.target_noise) == _noise(other.target_noise),
    }
    for what in (what for what in alike if not alike[what]):
        raise NeurosimError(
            f"The examples cannot be joined: their {what} settings differ. Make them the same "
            f"first, with examples.replace({what}=...)."
        )


def _noise(by_layer: dict[str, Any]) -> dict[str, Any]:
    return {layer: (type(each), repr(attrs.asdict(each))) for layer, each in by_layer.items()}


def _lengths(examples: "Examples") -> Array:
    return np.ones(len(examples), int) if examples.lengths is None else examples.lengths


def _join_patterns(sets: Sequence["Examples"], role: str, key: str) -> Patterns:
    parts = [getattr(each, role)[key] for each in sets]
    named = max((part.units for part in parts), key=len)
    for part in parts:
        part.require_order(named, f"One set's {role}[{key!r}]", "another's")
    if any(part.starts is not None for part in parts):
        parts = [part.held(_lengths(each)) for part, each in zip(parts, sets, strict=True)]
    return Patterns.join(parts)


def _join_labels(sets: Sequence["Examples"], label: str) -> list[Any]:
    firsts = [each.labels[label][0] for each in sets if label in each.labels]
    blank = "" if isinstance(np.ravel(firsts[0])[0], str) else np.nan
    by_event = any(np.ndim(first) for first in firsts)
    joined: list[Any] = []
    for each in sets:
        values = each.labels[label].tolist() if label in each.labels else [blank] * len(each)
        if by_event and not np.ndim(values[0]):
            values = [[value] * count for value, count in zip(values, _lengths(each), strict=True)]
        joined += values
    if any(isinstance(first, str) for first in firsts) and not by_event:  # so that 2 meets "2"
        return [*map(_as_text, joined)]
    return joined


def _as_text(value: Any) -> Any:
    if not isinstance(value, int | float):
        return value
    return "" if np.isnan(value) else str(value).removesuffix(".0")
