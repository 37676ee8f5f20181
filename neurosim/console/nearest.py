"""Naming a layer's state by the known patterns that are closest to it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from neurosim.console.drawing import View, bar, number, table, text
from neurosim.data.examples import Examples
from neurosim.engine.arena import Array
from neurosim.errors import NeurosimError, unknown
from neurosim.layer import Context, Layer
from neurosim.network import Network

CHUNK = 512  # examples made dense at a time


class Vocabulary:
    """Named patterns: those given for a layer or, failing that, the examples' own.

    Args:
        given: Examples; or by layer, `{name: pattern}` or `{slot: {name: pattern}}`.
    """

    def __init__(self, network: Network, given: Any, examples: Sequence[Examples | None]) -> None:
        if isinstance(given, Examples):
            given, examples = None, [given]
        if not isinstance(given or {}, Mapping):
            raise NeurosimError("A vocabulary is ns.Examples, or {layer: {name: pattern}}.")
        self.examples = [each for each in dict.fromkeys(examples) if each is not None]
        self.slots: dict[Layer, dict[str, tuple[list[str], Array]]] = {}
        for key, patterns in (given or {}).items():
            layer = network.layer(key, "in the vocabulary")
            try:
                is_slotted = all(isinstance(each, Mapping) for each in patterns.values())
                self.slots[layer] = slots = {
                    str(slot): (list(map(str, each)), np.vstack([*each.values()]).astype(float))
                    for slot, each in (patterns if is_slotted else {"": patterns}).items()
                }
            except (AttributeError, TypeError, ValueError) as error:
                raise NeurosimError(
                    f"The vocabulary of layer {layer.name!r} must be {{name: pattern}}: {error}"
                ) from None
            if (width := sum(rows.shape[1] for _, rows in slots.values())) != layer.size:
                raise NeurosimError(
                    f"The vocabulary of layer {layer.name!r} spans {width} units, not {layer.size}."
                )

    def _patterns(self, layer: Layer) -> Iterator[tuple[list[str], Array]]:
        layer = layer.of if isinstance(layer, Context) and layer not in self.slots else layer
        if layer in self.slots:
            yield from [self.slots[layer][""]] if "" in self.slots[layer] else []
            return
        for examples in self.examples:
            column = examples.targets.get(layer.name) or examples.inputs.get(layer.name)
            for start in range(0, len(examples) if column else 0, CHUNK):
                assert column
                chosen = np.arange(start, min(start + CHUNK, len(examples)))
                part, names = column.take(chosen), list(map(str, examples.names[chosen]))
                if part.lengths is not None:
                    events = zip(names, part.lengths, strict=True)
                    names = [f"{name}, event {k + 1}" for name, n in events for k in range(n)]
                yield names, part.dense()

    def pattern(self, layer: Layer, name: str) -> Array:
        known: list[str] = []
        for names, rows in self._patterns(layer):
            if name in names:
                return rows[names.index(name)]
            known += names
        raise unknown("pattern", name, known, f"for layer {layer.name!r}")

    def exactly(self, layer: Layer, values: Array) -> str:
        """The given names, if any, of just this pattern."""
        names, rows = self.slots.get(layer, {}).get("", ([], values[None][:0]))
        return "/".join(names[i] for i in np.flatnonzero(np.isclose(rows, values).all(axis=1)))

    def view(self, layer: Layer, values: Array, count: int) -> View:
        if layer in self.slots and "" not in self.slots[layer]:
            return self._slot_view(layer, values)
        names: dict[int, dict[str, None]] = {}  # those of each distinct pattern, by its hash
        scores, is_binary = [], True
        for some, rows in self._patterns(layer):
            new = []
            for index, name in enumerate(some):
                if (key := hash(rows[index].tobytes())) not in names:
                    new.append(index)
                names.setdefault(key, {})[name] = None
            scores.append(_compare(rows[new], values))
            is_binary &= bool(np.isin(np.nan_to_num(rows), (0, 1)).all())
        if not names:
            raise NeurosimError(
                f"No example has a pattern for layer {layer.name!r}, and no vocabulary names any."
            )
        distance, cosine, shared, active = np.concatenate(scores, axis=1)
        # A half-formed sparse pattern is near the smallest patterns, but points towards its own.
        order = np.lexsort((distance, -cosine) if is_binary else (distance,))
        labels = [*map(_joined, names.values())]
        lines = [
            [labels[i], bar(cosine[i], 1), f"{cosine[i]:.2f}", number(distance[i])]
            + [f"{shared[i]:.0f} of {active[i]:.0f}"] * is_binary
            for i in order[:count]
        ]
        heads = [f"nearest to {layer.name}", "", "cosine", "distance", *["units on"] * is_binary]
        return View(table(heads, lines))

    def _slot_view(self, layer: Layer, values: Array) -> View:
        columns, start = [], 0
        for names, rows in self.slots[layer].values():
            distance = _compare(rows, values[start : start + rows.shape[1]])[0]
            start += rows.shape[1]
            best, *rest = [f"{names[i]} {distance[i]:.2f}" for i in distance.argsort()[:2]]
            columns.append([text(best, "bold"), "".join(rest)])
        slots = list(self.slots[layer])
        if len(slots) <= 5:
            return View(table(slots, zip(*columns, strict=True), left=len(slots)))
        lines = [[slot, *each] for slot, each in zip(slots, columns, strict=True)]
        return View(table(["slot", "nearest", "next"], lines, left=3))


def _joined(names: Iterable[str]) -> str:
    first, *rest = names
    return f"{first} and {len(rest)} more" if len(rest) > 1 else "/".join([first, *rest])


def _compare(rows: Array, values: Array) -> Array:
    """For each row: distance, cosine, how many of its active units are on, and how many it has."""
    state, rows = np.where(np.isnan(rows), 0, values), np.nan_to_num(rows)
    lengths = np.linalg.norm(rows, axis=1) * np.linalg.norm(state, axis=1)
    cosine = (rows * state).sum(axis=1) / np.where(lengths > 0, lengths, 1)
    counts = ((rows > 0.5) & (state > 0.5)).sum(axis=1), (rows > 0.5).sum(axis=1)
    return np.array([np.linalg.norm(rows - state, axis=1), cosine, *counts])
