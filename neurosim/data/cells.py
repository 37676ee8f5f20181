"""A table's cells, read as text or as numbers, with errors that say where they are."""

import functools
import math
import os
import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from neurosim.data.files import NUMBER
from neurosim.data.tables import key_of, read_table, stem_of
from neurosim.engine.arena import Array
from neurosim.errors import NeurosimError, unknown

NUMERALS = "0123456789.,eE+-"
WHOLE = re.compile(r"-?[0-9]{1,18}")
PLAIN = re.compile(NUMBER)
GROUPED = re.compile(r"[+-]?[1-9][0-9]{0,2}(?:,[0-9]{3})+(?:\.[0-9]*)?")
EITHER = re.compile(r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}")  # a decimal, or some thousands
CODE = re.compile(r"0[0-9]|\+|[0-9]{19}")  # digits that a number would not keep, as in 007
THOUSANDS_GAP = re.compile(r"(?<=[0-9])[\xa0\u202f\u2009'\u2019](?=[0-9]{3}(?![0-9]))")
VALUE_COMMA = re.compile(r"(:\s*-?[0-9]+),([0-9]+)(?![\w:.])")  # as in furry:0,5
SWAPPED = str.maketrans(",.", ".,")


def is_list(cell: Any) -> bool:
    return isinstance(cell, list | tuple | set | np.ndarray)


def _untypeset(cell: str) -> str:
    """Without the minus sign of print, or the fixed spaces that some countries put in 12 000."""
    return THOUSANDS_GAP.sub("", cell.replace("\u2212", "-"))


class Cells:
    """A DataFrame, or a file's table. Columns are known by their place in it.

    Args:
        wanted: The columns that will be asked for.

    Attributes:
        words: The columns that hold no numbers, and so say nothing of the decimal mark.
    """

    def __init__(
        self,
        table: Any,
        wanted: Sequence[str],
        missing: str | None = None,
        decimal: str | None = None,
        **file_options: Any,
    ) -> None:
        if isinstance(table, pd.DataFrame):
            self.source = "The table"
            named = [name for name in table.index.names if name not in (None, *table.columns)]
            frame = table.reset_index(named) if named else table
            blanks = frame.isna().sum(axis=1).to_numpy()
            blanks = (
                blanks + frame.select_dtypes(exclude="number").isin([""]).sum(axis=1).to_numpy()
            )
            self.frame = frame[blanks < frame.shape[1]]
        elif isinstance(table, str | os.PathLike):
            self.source, self.frame = (
                os.fspath(table),
                read_table(os.fspath(table), wanted, **file_options),
            )
        else:
            raise NeurosimError(
                f"Expected a DataFrame or a file's name, not {type(table).__name__}."
            )
        if decimal not in (None, ".", ","):
            raise NeurosimError(f"decimal must be '.' or ',', not {decimal!r}.")
        if not len(self.frame):
            raise NeurosimError(f"{self.source} has no rows below its header.")
        self.missing, self.decimal = missing, decimal
        self.headers = [str(header).strip() for header in self.frame.columns]
        self.words: set[int] = set()
        self._by_key = defaultdict(list)
        for column, header in enumerate(self.headers):
            self._by_key[key_of(header)].append(column)

    def error(self, row: Any, column: int, cause: object) -> NeurosimError:
        where = f"row {self.frame.index[row]}, column {self.headers[column]!r}"
        return NeurosimError(f"{self.source}, {where}: {cause}")

    def has(self, name: str) -> bool:
        return key_of(name) in self._by_key

    def find(self, name: str) -> int:
        """The column with this header: in any case, unless that is all that tells two apart."""
        if not self.has(name):
            raise unknown("column", name, self.headers, f"in {self.source}")
        alike = self._by_key[key_of(name)]
        alike = [column for column in alike if self.headers[column] == name] or alike
        if len(alike) > 1:
            raise NeurosimError(f"{self.source} has {len(alike)} columns named {name!r}.")
        return alike[0]

    def find_numbered(self, name: str) -> list[int]:
        """The column with this header, or else those that add a number to it, in that order."""
        stems = enumerate(map(stem_of, self.headers))
        found = sorted((stem[1], i) for i, stem in stems if stem and stem[0] == key_of(name))
        if self.has(name) or not found:
            return [self.find(name)]
        for (number, one), (following, other) in pairwise(found):
            if following != number + 1:
                raise NeurosimError(
                    f"{self.source} has column {self.headers[one]!r} and next "
                    f"{self.headers[other]!r}. If that is meant, give a list of the columns."
                )
        return [column for _, column in found]

    def label_name(self, column: int) -> str:
        header = self.headers[column]
        self.find(header)
        return header.lower() if len(self._by_key[key_of(header)]) == 1 else header

    def values(self, column: int) -> list[Any]:
        """Each cell as text, with "" for a blank. A DataFrame's lists stay lists."""
        return [
            cell if isinstance(cell, str) or is_list(cell) else "" if pd.isna(cell) else str(cell)
            for cell in self.frame.iloc[:, column].tolist()
        ]

    def texts(self, column: int) -> Array:
        """Each cell as text, where none may be blank."""
        texts = np.array([*map(str, self.values(column))], object)
        for row in np.flatnonzero(texts == "")[:1]:
            raise self.error(row, column, "the cell is blank.")
        return texts

    def numbers(self, column: int) -> Array:
        """Rows x the numbers in each cell."""
        return self._without_missing(self._numbers(column))

    def _without_missing(self, values: Array) -> Array:
        """A mark such as -999 counts however it is written, and in a DataFrame's numbers too."""
        if values.dtype == object or not PLAIN.fullmatch(mark := str(self.missing)):
            return values
        is_missing = values == float(mark)
        return np.where(is_missing, np.nan, values) if is_missing.any() else values

    def _numbers(self, column: int) -> Array:
        series = self.frame.iloc[:, column]
        if pd.api.types.is_numeric_dtype(series) and not series.hasnans:
            return series.to_numpy(np.float64)[:, None]
        if is_list(series.iloc[0]):
            with suppress(TypeError, ValueError):  # the slow way, below, finds the row at fault
                if not np.isnan(table := np.array(series.tolist(), np.float64)).any():
                    return table.reshape(len(table), -1)
        cells = [" ".join(map(str, np.ravel(c))) if is_list(c) else c for c in self.values(column)]
        codes, distinct = pd.factorize(np.array(cells, object))
        rows: list[Array] = []
        width = 0
        for code, cell in enumerate(distinct):
            try:
                rows.append(np.array(self._numbers_in(cell), np.float64))
                if cell != self.missing and len(rows[-1]) != (width := width or len(rows[-1])):
                    raise NeurosimError(f"{len(rows[-1])} numbers, but earlier rows have {width}.")
            except NeurosimError as error:
                raise self.error(np.argmax(codes == code), column, error) from None
        return np.array([np.broadcast_to(row, width or 1) for row in rows])[codes]

    def _numbers_in(self, cell: str) -> list[float]:
        if cell == self.missing:
            return [math.nan]
        # A list may be written as Python or NumPy prints it.
        is_bracketed = cell.startswith("[") and cell.endswith("]")
        parts = (cell[1:-1].replace(",", " ") if is_bracketed else _untypeset(cell)).split()
        if not parts:
            raise NeurosimError("the cell is blank. If it means 'no value', give missing=''.")
        return [self._number_in(part) for part in parts]

    def _number_in(self, text: str) -> float:
        number = math.nan if text == self.missing else self.number(text)
        if number is None:
            number = {"true": 1.0, "false": 0.0}.get(text.lower())
        if number is None:
            raise NeurosimError(
                f"{text[:40]!r} is not a number{self._marks_note}. For words, use Features or "
                "Slots; for a mark that means 'no value', give missing=."
            )
        return number

    def number(self, text: str) -> float | None:
        """The number that the text is, if it is one."""
        if "." in text or "," in text:
            marks = self._marks
            if len(marks) != 1 and EITHER.fullmatch(text) and ("," in text or self._is_european):
                raise NeurosimError(
                    f"{text} could be a decimal or some thousands. Give decimal='.' or decimal=','."
                )
            if marks == {","} or (self._is_european and "," in marks):
                text = text.translate(SWAPPED)
            if GROUPED.fullmatch(text):
                text = text.replace(",", "")
        return float(text) if PLAIN.fullmatch(text) else None

    def with_points(self, cell: Any) -> Any:
        """A list of features, with a point for any decimal comma in their values."""
        if is_list(cell) or not (found := VALUE_COMMA.search(cell)) or self._marks == {"."}:
            return cell
        if self._marks != {","}:
            raise NeurosimError(
                f"the comma in {found[0]!r} could be a decimal mark or could part two features. "
                "Give decimal=',' or decimal='.'."
            )
        return VALUE_COMMA.sub(r"\1.\2", cell)

    @property
    def _is_european(self) -> bool:
        return self.frame.attrs.get("separator") == ";"

    @property
    def _marks_note(self) -> str:
        return " (the table has both . and , as decimal marks)" * (len(self._marks) > 1)

    @functools.cached_property
    def _marks(self) -> set[str]:
        """The decimal marks that the table shows beyond doubt."""
        if self.decimal:
            return {self.decimal}
        marks = set()
        for column in set(range(len(self.headers))) - self.words:
            cells = {cell for cell in self.frame.iloc[:, column].tolist() if isinstance(cell, str)}
            cells = {_untypeset(cell) for cell in cells if not cell.startswith("[")}
            parts = {part for cell in cells for part in cell.split()}
            if len(parts) > len(cells) and any(part.isalpha() for part in parts - {self.missing}):
                continue  # prose
            for part in (part for part in parts if not EITHER.fullmatch(part)):
                for mark, text in ((".", part), (",", part.translate(SWAPPED))):
                    if GROUPED.fullmatch(text) or ("." in text and PLAIN.fullmatch(text)):
                        marks.add(mark)
        return marks

    def label(self, column: int) -> Array:
        """Numbers, with NaN for blanks, if that is all the column holds; otherwise its text."""
        return self._without_missing(self._label(column))

    def _label(self, column: int) -> Array:
        series = self.frame.iloc[:, column]
        if pd.api.types.is_numeric_dtype(series):
            return series.to_numpy(float, na_value=np.nan) if series.hasnans else series.to_numpy()
        cells = self.values(column)
        texts = np.fromiter(cells, object, len(cells))
        if any(map(is_list, cells)):
            return texts
        present = {c: _untypeset(c) for c in dict.fromkeys(cells) if c not in ("", self.missing)}
        if not present or any(CODE.match(c) or c.strip(NUMERALS) for c in present.values()):
            return texts
        numbers: dict[str, Any] = {}
        for cell, text in present.items():
            try:
                numbers[cell] = int(text) if WHOLE.fullmatch(text) else self.number(text)
            except NeurosimError as error:
                raise self.error(cells.index(cell), column, error) from None
        if None in numbers.values():
            return texts
        return np.array([numbers.get(cell, math.nan) for cell in cells])
