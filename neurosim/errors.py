"""What goes wrong, in the user's own names."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import TypeVar

T = TypeVar("T")


class NeurosimError(ValueError):
    """A fault in what the user asked for. The message is complete without a traceback."""


class DivergenceError(NeurosimError):
    """A value stopped being finite."""


class SlowCodeWarning(UserWarning):
    """A user's part could not be compiled, and runs as Python."""


def unknown(kind: str, name: object, known: Iterable[object], where: str = "") -> NeurosimError:
    """The error for a name that is not among the known ones, with a near spelling if any."""
    names = [str(each) for each in known]
    by_folded = {each.casefold(): each for each in names}
    if near := get_close_matches(str(name).casefold(), by_folded, n=1):
        hint = f"Did you mean {by_folded[near[0]]!r}?"
    elif names:
        hint = f"Choose from: {', '.join(names[:12])}{', ...' if len(names) > 12 else '.'}"
    else:
        hint = "There are none."
    return NeurosimError(f"Unknown {kind} {name!r}{where and ' ' + where}. {hint}")


def look_up(kind: str, name: str, known: Mapping[str, T], where: str = "") -> T:
    if name not in known:
        raise unknown(kind, name, known, where)
    return known[name]
