"""Ways to turn the text in a table's cell into a pattern."""

import re
from collections import Counter
from collections.abc import Sequence
from string import ascii_lowercase
from typing import Any

import attrs

from neurosim.errors import NeurosimError, unknown
from neurosim.layer import Layer
from neurosim.parameters import instance_of, one_of, require_whole

LIST_SEPARATORS = re.compile(r"[,;|\n]")


def _distinct(given: Any) -> tuple[str, ...]:
    names = tuple(map(str, given))
    for name, count in Counter(names).items():
        if count > 1:
            raise NeurosimError(f"{name!r} is listed twice among the units or symbols.")
    return names


def _places(names: Sequence[str]) -> dict[str, int]:
    return {name: place for place, name in enumerate(names)}


@attrs.frozen
class Features:
    """A column whose cells name the units that are on, such as `furry, barks`.

    `furry:0.5` gives a value other than 1.

    Args:
        column: The column's header.
        units: The units' names, in order. By default, those of the layer.
        separator: What stands between names. By default commas, semicolons or bars, or else spaces.
        empty: The cell that means that no unit is on.
    """

    column: str = attrs.field(validator=instance_of(str, "text"))
    units: tuple[str, ...] | None = attrs.field(
        default=None, converter=attrs.converters.optional(_distinct)
    )
    separator: str | None = attrs.field(default=None, kw_only=True)
    empty: str = attrs.field(default="-", kw_only=True)

    def found_in(self, table: Any, **options: Any) -> list[str]:
        """Every feature in a table's column, sorted: names for a layer's units.

        Args:
            **options: `sheet`, `encoding` and `decimal`, as for `Examples.from_table`.
        """
        from neurosim.data.cells import Cells  # pandas is slow to import

        cells = Cells(table, [self.column], **options)
        cells.words = {column := cells.find(self.column)}
        values = [*map(cells.with_points, cells.values(column))]
        # Where some cells are lists with separators, a cell without one is a single name.
        has_lists = any(isinstance(cell, str) and LIST_SEPARATORS.search(cell) for cell in values)
        lists = (self._names(cell, spaces=not has_lists) for cell in values)
        if found := sorted({_with_value(name)[0] for names in lists for name in names}):
            return found
        raise NeurosimError(f"{cells.source} has no features in column {self.column!r}.")

    def _names(self, cell: Any, spaces: bool = True) -> list[str]:
        if not isinstance(cell, str):
            return [str(each) for each in cell]
        if cell == self.empty:
            return []
        parts = cell.split(self.separator) if self.separator else LIST_SEPARATORS.split(cell)
        if len(parts) == 1 and spaces and not self.separator:
            return cell.split()
        return list(filter(None, map(str.strip, parts)))

    def coder(self, layer: Layer | str) -> tuple[int, Any]:
        """The patterns' width, and a function from a cell to the values of its units."""
        names = getattr(layer, "names", None)
        if self.units and names and self.units != names:
            raise NeurosimError(f"Features({self.column!r}) and {layer!r} name different units.")
        places = _places(self.units or names or ())
        if not places:
            raise NeurosimError(
                f"Features({self.column!r}) needs the units' names: give units=, or use a Layer "
                f"with named units as the key. Features({self.column!r}).found_in(table) has them."
            )

        def code(cell: Any) -> dict[int, float]:
            pattern = {}
            is_one = isinstance(cell, str) and (cell in places or _with_value(cell)[0] in places)
            for each in [cell] if is_one else self._names(cell):
                name, value = (each, 1.0) if each in places else _with_value(each)
                if name not in places:
                    raise unknown("feature", name, places)
                pattern[places[name]] = value
            return pattern

        return len(places), code


def _with_value(feature: str) -> tuple[str, float]:
    name, _, value = feature.rpartition(":")
    is_number = re.fullmatch(r"\s*-?[0-9]*\.?[0-9]+", value)
    return (name.strip(), float(value)) if name and is_number else (feature, 1.0)


@attrs.frozen
class Slots:
    """A column of strings, coded by position: each slot has one unit for each symbol.

    Args:
        column: The column's header.
        length: The number of slots. By default, as many as fill the layer.
        symbols: The letters, in the units' order. Case matters. If it is a list with symbols of
            several letters, such as phonemes, the symbols in a cell are separated by spaces.
        align: The end that a short string starts from.
        empty: The symbol for a slot that has no unit on.
    """

    column: str = attrs.field(validator=instance_of(str, "text"))
    length: int | None = None
    symbols: tuple[str, ...] = attrs.field(default=ascii_lowercase, converter=_distinct)
    align: str = attrs.field(default="left", kw_only=True, validator=one_of("left", "right"))
    empty: str = attrs.field(default="_", kw_only=True)

    def __attrs_post_init__(self) -> None:
        require_whole(f"The number of symbols of Slots({self.column!r})", len(self.symbols), 1)
        if self.length is not None:
            require_whole(f"The length of Slots({self.column!r})", self.length, 1)

    @property
    def units(self) -> list[str]:
        """Names for a layer's units: a1, b1, ... a2, b2, ..., where the number is the slot."""
        slots = range(1, self._length(None) + 1)
        return [f"{symbol}{slot}" for slot in slots for symbol in self.symbols]

    def _length(self, layer: Any) -> int:
        if self.length is None and not isinstance(layer, Layer):
            raise NeurosimError(f"Slots({self.column!r}) needs a length, or a Layer as its key.")
        return self.length or max(1, layer.size // len(self.symbols))

    def coder(self, layer: Layer | str) -> tuple[int, Any]:
        """The patterns' width, and a function from a cell to the values of its units."""
        length, places = self._length(layer), _places(self.symbols)
        is_spaced = any(len(symbol) > 1 for symbol in self.symbols)

        def code(cell: Any) -> dict[int, float]:
            symbols = cell.split() if is_spaced and isinstance(cell, str) else list(map(str, cell))
            if len(symbols) > length:
                raise NeurosimError(f"{cell!r} has {len(symbols)} symbols, for {length} slots.")
            pattern = {}
            for slot, symbol in enumerate(
                symbols, (length - len(symbols)) * (self.align != "left")
            ):
                if symbol in places:
                    pattern[slot * len(places) + places[symbol]] = 1.0
                elif symbol != self.empty:
                    raise unknown("symbol", symbol, places, f"in {cell!r}")
            return pattern

        return length * len(places), code
