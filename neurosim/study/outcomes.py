"""What one participant's `run` returned, as a file without pickle; and many of those, stacked."""

import io
import itertools
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from neurosim.engine.arena import Array
from neurosim.errors import NeurosimError, look_up
from neurosim.simulator.results import History, Results

TABLES = "tables.json"
CELLS_AT_ONCE = 200_000  # held as Python objects while tables are joined


class Stacked(dict[str, Any]):
    """Results by name, with a near spelling for a name that is not among them."""

    def __missing__(self, name: str) -> Any:
        return look_up("result", name, self)


def require_name(name: Any, what: str) -> None:
    """Names become file names, so they are kept plain."""
    if not isinstance(name, str) or not re.fullmatch(r"\w[\w .=+-]{0,99}", name):
        raise NeurosimError(
            f"{what} is named {name!r}. The name becomes a file's, so use up to 100 letters, "
            "digits, spaces, hyphens and underscores."
        )
    if name.casefold() in ("claims", TABLES):
        raise NeurosimError(f"{what} cannot be named {name!r}, which the run's folder uses.")


def encode(returned: Any) -> bytes:
    """An .npz file: each array by its name, and all the tables in one piece of JSON."""
    if not isinstance(returned, Mapping):
        raise NeurosimError(
            "A model's run() must return a dict of named results, such as "
            f"{{'words': results.trials}}, not {type(returned).__name__}."
        )
    tables, arrays = {}, {}
    named = [each for name, value in returned.items() for each in _unfold(name, value)]
    for name, value in named:
        require_name(name, "A result of run()")
        if isinstance(value, pd.Series):
            value = value.to_frame(name if value.name is None else value.name)
            if value.index.names == [None] and list(value.index) != list(range(len(value))):
                value = value.rename_axis("index")  # as from value_counts()
        if isinstance(value, pd.DataFrame):
            tables[name] = _describe_table(name, flatten(value))
        else:
            arrays[f"array/{name}"] = _as_array(name, value)
    if len({name.casefold() for name, _ in named}) < len(named):
        names = ", ".join(name for name, _ in named)
        raise NeurosimError(f"Two results of run() have one name, or differ only in case: {names}.")
    text = json.dumps(tables, default=_as_json).encode()
    file = io.BytesIO()
    np.savez(file, **{TABLES: np.frombuffer(text, np.uint8)}, **arrays)  # type: ignore[arg-type]
    return file.getvalue()


def _unfold(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """A run's results become its table, and NAME.MONITOR for each that the table cannot hold."""
    if not isinstance(value, Results):
        yield name, value
        return
    yield name, value.epochs if isinstance(value, History) else value.trials
    if isinstance(value, History) and len(value.listing):
        yield f"{name}.trials", value.trials
    for key, monitor in value.monitors.items():
        if monitor.pool is not None:
            yield f"{name}.{key}", value.pooled(key)
        elif value[key].ndim > 1 and key not in value.trials and not monitor.to:
            yield f"{name}.{key}", value[key]


def flatten(frame: pd.DataFrame) -> pd.DataFrame:
    """The table with one row of headings, and with any index that means something as columns."""
    if frame.columns.nlevels > 1:
        names = ["_".join(str(part) for part in each if part != "") for each in frame.columns]
        frame = frame.set_axis(names, axis="columns")
    if frame.index.names == [None] and (frame.index.dtype.kind in "iu" or frame.empty):
        return frame
    return frame.reset_index(drop=all(name in frame.columns for name in frame.index.names))


def _as_array(name: str, value: Any) -> Array:
    try:
        value = value.astype(float).filled(np.nan) if np.ma.is_masked(value) else value
        array = np.asarray(np.nan if value is None or value is pd.NA else value)
    except ValueError:  # rows of different lengths
        array = np.empty(0, object)
    if array.dtype.kind not in "biufcU":
        raise NeurosimError(
            f"Result {name!r} of run() is a {type(value).__name__} that cannot be stacked. "
            "Return a DataFrame, a rectangular array, a number or text."
        )
    return array


def _describe_table(name: str, frame: pd.DataFrame) -> dict[str, Any]:
    if not frame.columns.is_unique:
        repeated = frame.columns[frame.columns.duplicated()][0]
        raise NeurosimError(f"Result {name!r} of run() has two columns named {repeated!r}.")
    kinds = [
        {"categories": kind.categories.tolist(), "ordered": bool(kind.ordered)}
        if isinstance(kind, pd.CategoricalDtype)
        else str(kind)
        for kind in frame.dtypes
    ]
    values = [column.tolist() for _, column in frame.items()]
    return {"columns": frame.columns.tolist(), "types": kinds, "rows": len(frame), "values": values}


def _as_json(value: Any) -> Any:
    if value is pd.NA or value is pd.NaT:
        return None
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else str(value)


def stack(outcomes: Iterable[tuple[int, bytes]], count: int) -> Stacked:
    """Join `count` participants' tables, and stack their arrays along a new first axis."""
    arrays: dict[str, Array] = {}
    frames: dict[str, list[pd.DataFrame]] = {}
    waiting: dict[str, list[tuple[int, Any]]] = {}
    cells, first = 0, None
    for row, (participant, data) in enumerate(outcomes):
        with np.load(io.BytesIO(data), allow_pickle=False) as file:
            tables = json.loads(file[TABLES].tobytes())
            own = {key.removeprefix("array/"): file[key] for key in file if key != TABLES}
        first = participant if first is None else first
        for name in sorted(own.keys() ^ arrays.keys()) if row else ():
            raise NeurosimError(
                f"Result {name!r} came from only one of participants {first} and {participant}. "
                "Return NaN where there is no value."
            )
        for name, values in own.items():
            whole = arrays[name] if row else np.zeros((count, *values.shape), values.dtype)
            arrays[name] = _place(name, whole, row, values)
        for name, table in tables.items():
            waiting.setdefault(name, []).append((participant, table))
            cells += table["rows"] * len(table["columns"])
        if cells > CELLS_AT_ONCE or row == count - 1:
            for name, group in waiting.items():
                frames.setdefault(name, []).extend(_frames(group))
            waiting, cells = {}, 0
    joined = {name: pd.concat(each, ignore_index=True) for name, each in frames.items()}
    return Stacked(joined | arrays)


def _place(name: str, whole: Array, row: int, values: Array) -> Array:
    """Put one participant's values in their row. Arrays of unequal length end in NaN."""
    is_text = whole.dtype.kind == "U"
    is_ragged = values.shape != whole.shape[1:]
    if (
        values.ndim != whole.ndim - 1
        or is_text != (values.dtype.kind == "U")
        or (is_text and is_ragged)
    ):
        raise NeurosimError(
            f"Result {name!r} cannot be stacked: it is {values.dtype.name} of shape {values.shape} "
            f"for one participant, and {whole.dtype.name} of shape {whole.shape[1:]} for another."
        )
    kind = np.result_type(whole, values, *[np.float32] * is_ragged)
    whole = whole.astype(kind, copy=False)
    if is_ragged:
        extra = [max(0, new - old) for new, old in zip(values.shape, whole.shape[1:], strict=True)]
        if any(extra):
            whole = np.pad(whole, [(0, each) for each in (0, *extra)], constant_values=np.nan)
        whole[row] = np.nan
    whole[row : row + 1][(..., *[slice(size) for size in values.shape])] = values  # type: ignore[index]
    return whole


def _frames(tables: list[tuple[int, Any]]) -> Iterator[pd.DataFrame]:
    """One DataFrame for each stretch of participants whose tables have the same columns."""
    for (names, kinds), stretch in itertools.groupby(
        tables, key=lambda each: (each[1]["columns"], each[1]["types"])
    ):
        participants, own = zip(*stretch, strict=True)
        columns = {"participant": np.repeat(participants, [table["rows"] for table in own])}
        for index, (name, kind) in enumerate(zip(names, kinds, strict=True)):
            values = [value for table in own for value in table["values"][index]]
            if name != "participant":
                columns[name] = _column(values, kind)
            elif values != columns[name].tolist():  # such as the people whose data are fitted
                columns["table_participant"] = _column(values, kind)
        yield pd.DataFrame(columns)


def _column(values: list[Any], kind: Any) -> Any:
    if isinstance(kind, dict):  # categories that JSON cannot hold, such as intervals, are text
        return pd.Series(values, dtype=pd.CategoricalDtype(**kind))
    return pd.Series(values, dtype=object if kind.startswith("interval") else kind)
