"""The prompt's commands: each reads the rest of its line, and calls a method of the debugger."""

import re
import shlex
from collections.abc import Callable
from typing import Any, NamedTuple

from neurosim.console.debugger import Debugger
from neurosim.console.drawing import View, table, text
from neurosim.errors import NeurosimError, look_up, unknown

PLACES = ("epoch", "trial", "item", "repeat", "event", "tick")
VIEWS = ("show", "why", "nearest", "weights", "where", "print")
REPEATED = ("step", "next", "finish", "continue", "back")  # by an empty line
ALIASES = {
    "s": "step", "n": "next", "c": "continue", "b": "break", "p": "print", "q": "quit", "h": "help",
    "?": "help", "exit": "quit", "breakpoints": "info",
}  # fmt: skip


class Leave(Exception):
    """The user has done with this run; and, if `for_good`, with the debugger."""

    def __init__(self, for_good: bool) -> None:
        self.for_good = for_good


class Command(NamedTuple):
    usage: str
    summary: str
    act: Callable[[Debugger, str], View]
    examples: tuple[str, ...] = ()


def _whole(word: str) -> int:
    if not re.fullmatch(r"[0-9]{1,18}", word):
        raise NeurosimError(f"Expected a whole number, not {word!r}.")
    return int(word)


def _with_count(rest: str) -> list[Any]:
    """ "semantics 8" as ["semantics", 8]."""
    match = re.fullmatch(r"(.+?)\s+([0-9]+)", rest)
    return [match[1], _whole(match[2])] if match else [rest]


def _assignment(rest: str) -> list[str]:
    """ "a[1, 2] = 3", with or without the sign, as its two sides."""
    if not (match := re.fullmatch(r"((?:`[^`]*`|\[[^]]*\]|[^\s=`[])+)[\s=]+([^\s=].*)", rest)):
        raise NeurosimError("Say what to change and its value, as in: LAYER[3] = 1")
    return list(match.groups())


def _next(debugger: Debugger, rest: str) -> View:
    if rest == "run":
        raise Leave(for_good=False)
    return debugger.next(rest or "event")


def _goto(debugger: Debugger, rest: str) -> View:
    if rest in ("start", "end"):
        return debugger.restart() if rest == "start" else debugger.end()
    try:
        words = shlex.split(rest)
    except ValueError as error:
        raise NeurosimError(f"{error}.") from None
    words = ["tick", *words] if rest.isdigit() else words
    if len(words) % 2:
        raise NeurosimError("Give pairs, as in: goto item 'the dog' tick 20")
    places: dict[str, Any] = {}
    for key, word in zip(words[::2], words[1::2], strict=True):
        if key not in PLACES:
            raise unknown("place", key, PLACES)
        is_name = key == "item" or (key == "event" and not word.isdigit())
        places[key] = word if is_name else _whole(word)
    return debugger.goto(**places)


def _watch(debugger: Debugger, rest: str) -> View:
    name = rest.partition(" ")[0]
    if name in VIEWS and (name != rest or name not in debugger.network.layers):
        return debugger.watch(lambda each: carry_out(each, rest), rest)
    return debugger.watch(rest) if rest else debugger.info()


def _quit(debugger: Debugger, rest: str) -> View:
    raise Leave(for_good=True)


def _help(debugger: Debugger, rest: str) -> View:
    if rest:
        name = ALIASES.get(rest, rest)
        usage, summary, _, examples = look_up("command", name, COMMANDS)
        return View(text(f"{name} {usage}", "bold"), summary, *(f"  {name} {e}" for e in examples))
    rows = [(text(f"{name} {each.usage}", "bold"), each.summary) for name, each in COMMANDS.items()]
    return View(table(["", ""], rows), "Enter repeats a move, Tab completes, Ctrl-C interrupts.")


# A usage in brackets is optional.
COMMANDS = {
    "step": Command("[N]", "Run N ticks.", lambda d, r: d.step(_whole(r or "1"))),
    "next": Command(
        "[LEVEL]", "Run to the start of the next event, trial, epoch or run.", _next,
        ("trial", "run"),
    ),
    "finish": Command("", "Run to the end of this trial.", lambda d, r: d.finish()),
    "continue": Command("", "Run to a breakpoint, or to the end.", lambda d, r: d.continue_()),
    "back": Command("[N]", "Rewind N ticks.", lambda d, r: d.back(_whole(r or "1"))),
    "goto": Command(
        "PLACE", "Go to an epoch, trial, item, repeat, event or tick.", _goto,
        ("tick 40", "item 'the dog' event 2", "epoch 12 trial 3", "start", "end"),
    ),
    "break": Command(
        "[CONDITION]", "Stop whenever it comes to hold; or list.",
        lambda d, r: d.break_(r) if r else d.info(),
        ("hidden.count_above(0.5) >= 10", "out[3] < 0.5 and tick > 20", "settled()"),
    ),
    "watch": Command(
        "[WHAT]", "After each move, show a measure or a view; or list.", _watch,
        ("hidden.mean()", "nearest out"),
    ),
    "delete": Command(
        "[N ...]", "Delete these breakpoints and watches, or all.",
        lambda d, r: d.delete(*map(_whole, r.split())),
    ),
    "info": Command("", "List the breakpoints, watches and edits.", lambda d, r: d.info()),
    "print": Command(
        "MEASURE", "Print a measure or a parameter.", Debugger.print,
        ("abs(out - out.target).sum()", "hidden.net[0:5]", "failure.probability"),
    ),
    "show": Command(
        "LAYER", "Map a layer, what has just changed and its target.", Debugger.show,
        ("hidden", "hidden[0:20]", "hidden.drive"),
    ),
    "why": Command(
        "LAYER[UNIT] [N]", "Take a unit's input apart, N senders a projection.",
        lambda d, r: d.why(*_with_count(r)), ("hidden[17]", "out[dog] 20"),
    ),
    "nearest": Command(
        "LAYER [N]", "Name the N closest patterns.", lambda d, r: d.nearest(*_with_count(r))
    ),
    "weights": Command(
        "[A->B]", "Map the weights and their last change.", lambda d, r: d.weights(r or None),
        ("hidden->out", "hidden->out[0:8, 3]", "out.bias"),
    ),
    "graph": Command("", "Show the architecture.", lambda d, r: d.graph()),
    "where": Command("", "Show the epoch, item, event and tick.", lambda d, r: d.where()),
    "set": Command(
        "WHAT = VALUE", "Change units' state, weights or a parameter.",
        lambda d, r: d.set(*_assignment(r)),
        ("hidden[3] = 1", "out = 'dog'", "hidden->out[3, 0] = -2", "failure.probability = 0"),
    ),
    "clamp": Command(
        "UNITS = VALUE", "Hold units at a value.", lambda d, r: d.clamp(*_assignment(r)),
        ("hidden[3, 8] = 1", "out = out.target"),
    ),
    "lesion": Command(
        "WHAT", "Hold units at 0, or cut connections.", Debugger.lesion,
        ("hidden[0:10]", "hidden->out", "hidden->out[3, :]"),
    ),
    "release": Command("UNITS", "Free clamped or lesioned units.", Debugger.release),
    "undo": Command("", "Take back the last edit.", lambda d, r: d.undo()),
    "help": Command("[COMMAND]", "List the commands, or give examples of one.", _help),
    "quit": Command("", "Leave the debugger.", _quit),
}  # fmt: skip


def split(line: str) -> tuple[str, str]:
    """The command's full name, and the rest of the line."""
    word, rest = [*line.split(maxsplit=1), "", ""][:2]
    return ALIASES.get(word, word), rest.strip()


def carry_out(debugger: Debugger, line: str) -> View:
    name, rest = split(line)
    if name not in COMMANDS:
        if re.match(r"\w*", name)[0] in debugger.network.layers:  # type: ignore[index]
            raise NeurosimError(f"That is not a command. Try: print {line.strip()}")
        raise NeurosimError(f"{unknown('command', name, COMMANDS)} (help lists them all)")
    command = COMMANDS[name]
    if (rest and not command.usage) or (not rest and command.usage[:1].isalpha()):
        raise NeurosimError(f"Usage: {name} {command.usage}".strip() + f". See: help {name}")
    return command.act(debugger, rest)
