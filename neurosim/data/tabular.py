"""Examples from a table."""

from array import array
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse

from neurosim.data.cells import Cells, is_list
from neurosim.data.codes import Features, Slots
from neurosim.data.examples import TRIAL_KEYS, Examples, per_example
from neurosim.data.files import LARGEST
from neurosim.data.patterns import Patterns
from neurosim.engine.arena import Array, Signal
from neurosim.errors import NeurosimError
from neurosim.layer import Layer

NAME_COLUMNS = ("item", "name")


def read_examples(
    table: Any,
    inputs: Any,
    targets: Any,
    name: str | None,
    trial: str | None,
    labels: Any,
    missing: str | None,
    decimal: str | None,
    file_options: dict[str, Any],
) -> Examples:
    """See `Examples.from_table`."""
    sides = [_mapping(inputs, "inputs"), _mapping(targets, "targets")]
    codes = [code for side in sides for code in side.values()]
    if labels is not None and not isinstance(labels, Mapping):
        labels = {each: each for each in ([labels] if isinstance(labels, str) else labels)}
    wanted = [header for code in codes for header in _headers(code)]
    wanted += [*filter(None, (name, trial)), *(labels or {}).values()]
    cells = Cells(table, wanted, missing, decimal, **file_options)
    name = name or trial or next(filter(cells.has, NAME_COLUMNS), None)
    coded = [code.column for code in codes if isinstance(code, Features | Slots)]
    cells.words = {cells.find(header) for header in [*coded, *filter(None, (name, trial))]}

    starts = None if trial is None else _trial_starts(cells, cells.find(trial))
    patterns = [
        {layer: _patterns(cells, layer, code, starts) for layer, code in side.items()}
        for side in sides
    ]
    if labels is None:
        used = cells.words.union(*(_columns(cells, code) for code in codes))
        rest = [column for column in range(len(cells.headers)) if column not in used]
        labels = {cells.label_name(column): cells.headers[column] for column in rest}
        labels = {f"table_{k}" if k in TRIAL_KEYS else k: header for k, header in labels.items()}
    columns = {label: cells.label(cells.find(header)) for label, header in labels.items()}
    names = None if name is None else cells.texts(cells.find(name))
    if starts is not None and names is not None:
        columns = {label: per_example(values, starts) for label, values in columns.items()}
        names = names[starts[:-1]]
    return Examples(*patterns, names=names, labels=columns)


def _mapping(given: Any, role: str) -> Mapping[Any, Any]:
    if given is not None and not isinstance(given, Mapping):
        raise NeurosimError(f"{role} must be a dict from layers to columns, not {given!r}.")
    return given or {}


def _headers(code: Any) -> list[str]:
    if isinstance(code, Features | Slots):
        return [code.column]
    headers = [*map(str, code)] if np.iterable(code) and not isinstance(code, str) else [str(code)]
    if not headers:
        raise NeurosimError("A layer's list of columns is empty.")
    return headers


def _columns(cells: Cells, code: Any) -> list[int]:
    if isinstance(code, str):
        return cells.find_numbered(code)
    return [cells.find(header) for header in _headers(code)]


def _trial_starts(cells: Cells, column: int) -> Array:
    trials = cells.texts(column)
    firsts = np.flatnonzero(np.concatenate([[True], trials[1:] != trials[:-1]]))
    for row in firsts[pd.Index(trials[firsts]).duplicated()][:1]:
        raise cells.error(
            row, column, f"trial {trials[row]!r} began earlier. Keep a trial's rows together."
        )
    return np.append(firsts, len(trials))


def _patterns(cells: Cells, layer: Layer | str, code: Any, starts: Array | None) -> Patterns:
    if isinstance(code, Features | Slots):
        patterns = _coded(cells, layer, code, starts)
    else:
        columns = _columns(cells, code)
        numbers = np.hstack([_numbers(cells, column) for column in columns])
        headers = tuple(cells.headers[column] for column in columns)
        patterns = Patterns(Signal.of(numbers), starts, None, headers)
    if isinstance(layer, Layer) and layer.size != patterns.width:
        raise NeurosimError(
            f"{cells.source} gives {patterns.width} values for layer {layer.name!r}, from "
            f"{', '.join(map(repr, _headers(code)[:6]))}, but the layer has {layer.size} units."
        )
    return patterns


def _numbers(cells: Cells, column: int) -> Array:
    numbers = cells.numbers(column)
    for row in np.flatnonzero((abs(numbers) > LARGEST).any(axis=1))[:1]:
        raise cells.error(row, column, "a value is too large for single precision.")
    return numbers.astype(np.float32)


def _coded(cells: Cells, layer: Any, code: Features | Slots, starts: Array | None) -> Patterns:
    column, (width, coder) = cells.find(code.column), code.coder(layer)
    units, values, ends = array("i"), array("f"), array("q", [0])
    fill = np.zeros(len(cells.frame), np.float32)
    for row, cell in enumerate(cells.values(column)):
        try:
            if not is_list(cell) and cell == cells.missing:
                fill[row] = np.nan
            elif is_list(cell) or cell.strip():
                cell = cells.with_points(cell) if isinstance(code, Features) else cell
                pattern = coder(cell if is_list(cell) else cell.strip())
                units.extend(pattern)
                values.extend(pattern.values())
            else:
                raise NeurosimError(f"the cell is blank. For no unit on, write {code.empty}")
        except NeurosimError as error:
            raise cells.error(row, column, error) from None
        ends.append(len(units))
    rows = scipy.sparse.csr_array((values, units, ends), (len(fill), width), copy=True)
    rows.sort_indices()
    return Patterns(rows, starts, fill, (code.units or ()) if isinstance(code, Features) else ())
