"""Checking what a model's `report` yields, and laying it out as text."""

import io
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import takewhile
from numbers import Integral, Real
from typing import Any

import attrs
import numpy as np
import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table as Grid
from rich.text import Text

from neurosim.errors import NeurosimError
from neurosim.study.findings import Claim, Figure, Table
from neurosim.study.model import Model
from neurosim.study.outcomes import flatten, require_name

MOST_ROWS = 40  # that are printed; a table's file has them all


def gather(model: Model, results: Mapping[str, Any]) -> Iterator[Any]:
    taken = {(Table, name.casefold()) for name in results}
    for finding in model.report(results) or ():
        if not isinstance(finding, str | Table | Figure | Claim):
            raise NeurosimError(
                f"{type(model).__name__}.report() yielded a {type(finding).__name__}. It may yield "
                "text, ns.Table(name, frame), ns.Figure(name, figure) and ns.Claim(text, held)."
            )
        if isinstance(finding, Table | Figure):
            what = f"A {type(finding).__name__} of report()"
            require_name(finding.name, what)
            if (key := (type(finding), finding.name.casefold())) in taken:
                raise NeurosimError(f"{what} is named {finding.name!r}, as another result is.")
            taken.add(key)  # type: ignore[arg-type]
        if isinstance(finding, Table):
            finding = attrs.evolve(finding, frame=flatten(pd.DataFrame(finding.frame)))
        if isinstance(finding, Figure):  # axes will do for their figure
            finding = attrs.evolve(finding, figure=getattr(finding.figure, "figure", None))
            if not hasattr(finding.figure, "savefig"):
                raise NeurosimError(f"Figure {finding.name!r} is not a matplotlib figure.")
        yield finding


def claims_table(claims: Sequence[Claim]) -> pd.DataFrame:
    rows = [(each.text, each.paper, each.ours, each.held) for each in claims]
    return pd.DataFrame(rows, columns=["claim", "paper", "ours", "held"], dtype=object)


def literal(value: Any, style: str = "") -> Text:
    """A value as short text that a terminal will not take for markup or commands."""
    if isinstance(value, Real) and not isinstance(value, Integral) and not np.isnan(float(value)):
        value = f"{value:.0f}" if 1000 <= abs(float(value)) < 1e9 else f"{value:.4g}"
    elif np.ndim(value) == 0 and pd.isna(value):
        value = "NA"
    return Text(re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "?", str(value)), style)


def grid(headings: Iterable[Any], right: Sequence[bool] = ()) -> Grid:
    table = Grid(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for index, heading in enumerate(headings):
        is_right = index < len(right) and right[index]
        table.add_column(literal(heading), justify="right" if is_right else "left", overflow="fold")
    return table


def _blocks(console: Console, frame: pd.DataFrame, keys: int) -> Iterator[Grid]:
    """The table, in as many blocks as fit the width. Each repeats the first `keys` columns."""
    cells = [[literal(value) for value in row] for row in frame.itertuples(index=False)]
    widths = [2 + max(map(len, each)) for each in zip(map(literal, frame), *cells, strict=True)]
    while sum(widths[:keys]) >= console.width // 2 and keys:
        keys -= 1
    blocks = [list(range(keys))]
    for index in range(keys, len(widths)):
        room = console.width + 2 - sum(widths[each] for each in blocks[-1])
        if widths[index] > room and len(blocks[-1]) > keys:
            blocks.append(list(range(keys)))
        blocks[-1].append(index)
    for block in blocks:
        table = grid(
            frame.columns[block], [each.kind in "iuf" for each in frame.dtypes.iloc[block]]
        )
        for row in cells:
            table.add_row(*(row[index] for index in block))
        yield table


def show_table(console: Console, frame: pd.DataFrame, title: str, keys: int) -> None:
    console.print(literal(title, "bold"))
    for index, block in enumerate(_blocks(console, frame.head(MOST_ROWS), keys)):
        console.line(bool(index))
        console.print(block)
    if len(frame) > MOST_ROWS:
        console.print(f"... and {len(frame) - MOST_ROWS:,} more rows", highlight=False)
    console.line()


def show(console: Console, findings: Sequence[Any]) -> None:
    """Text and tables in their order, and then all the claims."""
    for finding in findings:
        if isinstance(finding, str):
            console.print(literal(finding))
            console.line()
        elif isinstance(finding, Table):
            labels = takewhile(lambda kind: kind.kind != "f", finding.frame.dtypes)
            keys = max(1, len(list(labels)))
            show_table(console, finding.frame, finding.title or finding.name, keys)
    if claims := [each for each in findings if isinstance(each, Claim)]:
        table = grid(["Claim", "Paper", "Ours", ""])
        table.columns[-1].no_wrap = True
        for claim in claims:
            verdict = Text("held", "green") if claim.held else Text("NOT held", "bold red")
            table.add_row(*map(literal, (claim.text, claim.paper, claim.ours)), verdict)
        held = sum(claim.held for claim in claims)
        console.print(table, Text(f"\n{held} of {len(claims)} claims held.", "bold"))


def as_text(findings: Sequence[Any]) -> str:
    file = io.StringIO()
    show(Console(file=file, width=100, color_system=None, force_jupyter=False), findings)
    return "\n".join(line.rstrip() for line in file.getvalue().splitlines()).strip()
