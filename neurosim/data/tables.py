"""Tables in files."""

import re
from pathlib import Path
from typing import Any

import pandas as pd

NUMBER = r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?"
# What a spreadsheet would run. Text that already looks escaped is included, so that it comes back.
FORMULA = re.compile(rf"'*(?:[\t\r\n]|\s*(?!{NUMBER}\Z)[=+\-@\uff1d\uff0b\uff0d\uff20])")


def _escape(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and FORMULA.match(cell) else cell


def _unescape(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell) else cell


def write_table(frame: pd.DataFrame, path: str | Path) -> None:
    """Write a CSV file, without the index.

    Text that a spreadsheet would run as a formula gets an apostrophe in front, which `read_table`
    takes off again. Numbers are untouched.
    """
    safe = frame.rename(columns=_escape)
    for place, kind in enumerate(frame.dtypes):
        if not pd.api.types.is_numeric_dtype(kind):
            safe.isetitem(place, frame.iloc[:, place].astype(object).map(_escape))
    safe.to_csv(path, index=False, lineterminator="\n")


def read_table(path: str | Path) -> pd.DataFrame:
    """Read a CSV file, with every cell as text."""
    frame = pd.read_csv(path, dtype=str, keep_default_na=False)
    return frame.map(_unescape).rename(columns=_unescape)
