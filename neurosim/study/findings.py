"""What a model's `report` yields, besides plain text."""

from typing import Any

import attrs


@attrs.frozen(eq=False)
class Table:
    """A DataFrame that is printed, and written to NAME.csv."""

    name: str
    frame: Any
    title: str = ""


@attrs.frozen(eq=False)
class Figure:
    """A matplotlib figure that is written to NAME.png."""

    name: str
    figure: Any


@attrs.frozen
class Claim:
    """Something that a paper says, and whether this run bears it out."""

    text: str
    held: bool = attrs.field(converter=bool)
    ours: Any = ""
    paper: Any = ""
