"""Tables in files."""

import csv
import io
import re
import zipfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from neurosim.data.files import NUMBER, decode, file_errors, read_bytes, replacing, require_small
from neurosim.errors import NeurosimError, look_up

SEPARATORS = ",;\t"
MOST_CELLS = 200_000_000
TOP = 100  # the header is among this many rows
# What a spreadsheet would run. Text that already looks escaped is included, so that it comes back.
FORMULA = re.compile(rf"'*+(?:[\t\r\n]|\s*+(?!{NUMBER}\Z)[=+\-@\uff1d\uff0b\uff0d\uff20])")


def _escape(cell: Any) -> Any:
    if isinstance(cell, np.ndarray):  # whose own text would be rounded, and cut short
        return cell.tolist()
    return f"'{cell}" if isinstance(cell, str) and FORMULA.match(cell) else cell


def _clean(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell) else cell.strip()


def write_table(frame: pd.DataFrame, path: str | Path) -> None:
    """Write a CSV file, or a TSV file if the name ends in .tsv, without the index.

    Text that a spreadsheet would run as a formula gets an apostrophe in front, which `read_table`
    takes off again. Numbers are untouched.
    """
    if (suffix := Path(path).suffix.lower()).startswith(".xls"):
        raise NeurosimError(f"Cannot write {path}: tables are written as .csv or .tsv.")
    safe = frame.rename(columns=_escape)
    for place, kind in enumerate(frame.dtypes):
        if not pd.api.types.is_numeric_dtype(kind):
            cells = map(_escape, frame.iloc[:, place])
            safe.isetitem(place, pd.Series(cells, frame.index, object))
    with replacing(path) as draft:
        # With any other line end, a lone carriage return in a cell would be left unquoted.
        safe.to_csv(
            draft, sep="\t" if suffix == ".tsv" else ",", index=False, lineterminator="\r\n"
        )


def read_table(
    path: str | Path, columns: Sequence[str] = (), sheet: str | None = None, encoding: str = "utf-8"
) -> pd.DataFrame:
    """Read a CSV, TSV or xlsx file, with every cell as text and without spaces around it.

    Empty rows, what is above the header, and columns without a header are left out. The index has
    each row's number as a spreadsheet shows it, and `attrs["separator"]` a text file's separator.

    Args:
        columns: Names that the header should have, by which it is told from a title.
        sheet: In a workbook, by default the one that has those columns.
    """
    with file_errors(path), Path(path).open("rb") as file:
        data = read_bytes(file, path)
    if data.startswith(b"PK\x03\x04"):
        cells, separator = _read_sheet(data, path, columns, sheet), None
    elif data.startswith(b"\xd0\xcf\x11\xe0"):
        raise NeurosimError(f"{path} is an old or encrypted workbook. Save it as .xlsx or CSV.")
    elif sheet is not None:
        raise NeurosimError(f"{path} is not a workbook, so it has no sheet {sheet!r}.")
    else:
        cells, separator = _read_text(decode(data, path, encoding), path, columns)
    filled = (cells != "").any(axis=1)
    if not filled.any():
        raise NeurosimError(f"{path} is empty.")
    place = _find_header(cells[:TOP].tolist(), columns)[1]
    rows, header = np.flatnonzero(filled[place + 1 :]) + place + 1, cells[place]
    if separator:
        width = _width(header)
        for row in rows[(cells[rows, width:] != "").any(axis=1)][:1]:
            raise NeurosimError(
                f"{path}, row {row + 1}: there are {_width(cells[row])} cells, but the header, in "
                f"row {place + 1}, has {width}. A cell with {separator!r} in it needs quotes."
            )
    named = np.flatnonzero(header != "")
    frame = pd.DataFrame(cells[np.ix_(rows, named)], rows + 1, header[named], object)
    frame.attrs["separator"] = separator
    return frame


def key_of(header: object) -> str:
    """What is compared in headers: not case, and not the kind of space between words."""
    return re.sub(r"[\s_]+", " ", str(header)).strip().casefold()


def stem_of(header: object) -> tuple[str, int] | None:
    """For a header such as x1 or x_1, its key without the number, and the number."""
    key = key_of(header)
    stem = key.rstrip("0123456789")
    return (stem.rstrip(" ."), int(key[len(stem) :])) if 0 < len(key) - len(stem) < 10 else None


def _width(row: Any) -> int:
    return max((place + 1 for place, cell in enumerate(row) if cell), default=0)


def _find_header(rows: list[list[str]], columns: Sequence[str]) -> tuple[tuple[int, ...], int]:
    """How well these rows make a table with those columns, and which of them is its header."""
    widths = [_width(row) for row in rows]
    counts = Counter(filter(None, widths))
    usual = max(counts, key=lambda width: (counts[width], width), default=0)
    wanted, fits = set(map(key_of, columns)), []
    for row, width in zip(rows, widths, strict=True):
        names = {*map(key_of, row), *(stem[0] for stem in map(stem_of, row) if stem)}
        fits.append((len(wanted & names), width >= usual))
    place = fits.index(max(fits))
    is_split = widths[place] > 1
    return (fits[place][0], is_split, is_split * counts[widths[place]], widths[place]), place


def _top_rows(text: str, separator: str) -> list[list[str]]:
    rows = []
    reader = csv.reader(io.StringIO(text[: 2**22], ""), delimiter=separator, skipinitialspace=True)
    with suppress(csv.Error):  # a very long cell, as the wrong separator gives
        for row in islice(reader, TOP):
            rows.append([cell.strip() for cell in row])
    return rows or [[]]


def _read_text(text: str, path: object, columns: Sequence[str]) -> tuple[Any, str]:
    if "\0" in text:
        raise NeurosimError(f"{path} is not text in this encoding. Save it as UTF-8 CSV or .xlsx.")
    tops = {separator: _top_rows(text, separator) for separator in SEPARATORS}
    separator = max(tops, key=lambda each: _find_header(tops[each], columns)[0])
    width = max(1, *map(len, tops[separator]))
    _require_few(max(text.count("\n"), text.count("\r")), width, path)
    with file_errors(path, pd.errors.ParserError, pd.errors.EmptyDataError):
        frame = pd.read_csv(
            io.BytesIO(text.encode()), sep=separator, header=None, dtype=object, na_filter=False,
            names=range(width), skip_blank_lines=False,
            skipinitialspace=True, low_memory=False,
        )  # fmt: skip
    codes, distinct = pd.factorize(frame.to_numpy().ravel())
    if '"' in text and any("\n" in cell or "\r" in cell or separator in cell for cell in distinct):
        _require_paired_quotes(text, path, separator)
    return np.array([*map(_clean, distinct)], object)[codes].reshape(frame.shape), separator


def _require_paired_quotes(text: str, path: object, separator: str) -> None:
    """pandas lets a stray quote, such as SAMPA's mark of stress, swallow the cells after it."""
    lines, rows = io.StringIO(re.sub('" +', '"', text), ""), 0
    try:
        for _ in csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True):
            rows += 1
    except csv.Error as error:
        if "expected after" in str(error):
            raise NeurosimError(
                f"{path}, row {rows + 1}: a cell begins with a quote, but does not end with one. "
                'To keep a quote, double it and put quotes round the cell: """like this".'
            ) from None


def _read_sheet(data: bytes, path: object, columns: Sequence[str], sheet: str | None) -> Any:
    import openpyxl  # slow to import

    # openpyxl has no exception of its own for a damaged workbook.
    with file_errors(path, Exception):
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            require_small(sum(member.file_size for member in archive.infolist()), path)
        book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
        sheets = {each.title: each for each in book.worksheets}
        if sheet is None:
            tops = {name: list(islice(_sheet_rows(each), TOP)) for name, each in sheets.items()}
            sheet = _find_sheet(tops, path, columns)
        rows, width = [], 0
        for row in _sheet_rows(look_up("sheet", sheet, sheets, f"in {path}")):
            rows.append(row)
            _require_few(len(rows), width := max(width, len(row)), path)
    padded = [row + [""] * (width - len(row)) for row in rows]
    return np.array(padded, object).reshape(len(rows), width)


def _sheet_rows(sheet: Any) -> Iterator[list[str]]:
    sheet.reset_dimensions()  # the size that a sheet declares is often wrong
    for cells in sheet.iter_rows(values_only=True):
        row = [*map(_cell_text, cells)]
        yield row[: _width(row)]


def _require_few(rows: int, columns: int, path: object) -> None:
    if rows * columns > MOST_CELLS:
        raise NeurosimError(
            f"{path} reaches {rows:,} rows and {columns:,} columns, past the limit of "
            f"{MOST_CELLS:,} cells."
        )


def _find_sheet(tops: dict[str, Any], path: object, columns: Sequence[str]) -> str:
    found = {name: _find_header(rows, columns)[0][0] for name, rows in tops.items() if any(rows)}
    best = [name for name in found if found[name] == max(found.values())] or list(tops)[:1]
    if len(best) > 1:
        raise NeurosimError(f"{path} has several sheets; say which to read: {', '.join(best)}.")
    return best[0]


def _cell_text(cell: Any) -> str:
    if isinstance(cell, bool):
        return str(cell).upper()  # as the spreadsheet shows it
    return "" if cell is None else _clean(str(cell))
