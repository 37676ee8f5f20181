"""The debugger's prompt, on a terminal or a pipe."""

import logging
import re
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import click
from prompt_toolkit import PromptSession
from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document
from prompt_toolkit.history import FileHistory, History, InMemoryHistory
from rich.console import Console
from rich.control import Control, ControlType

from neurosim.console import commands
from neurosim.console.debugger import Debugger
from neurosim.console.drawing import QUIET, text
from neurosim.console.expressions import FUNCTIONS, METHODS, TIMES
from neurosim.errors import NeurosimError
from neurosim.study.faults import explain

PROMPT = "(neurosim) "
PATIENCE = 0.3  # seconds before a command says how it is getting on
WIPE = Control(ControlType.CARRIAGE_RETURN, (ControlType.ERASE_IN_LINE, 2))


class Names(Completer):
    """Completes commands, and the names of layers, quantities, units, parameters and items."""

    def __init__(self, debugger: Debugger) -> None:
        self.debugger = debugger

    def get_completions(self, document: Document, event: CompleteEvent) -> Iterator[Completion]:
        line = document.text_before_cursor.lstrip()
        typed, names = self._candidates(line)
        for name in dict.fromkeys(names):
            if name.startswith(typed):
                yield Completion(name, -len(typed))

    def _candidates(self, line: str) -> tuple[str, list[str]]:
        network, run = self.debugger.network, self.debugger.run
        command, word = commands.split(line)[0], re.split(r"[\s(,]", line)[-1]
        if " " not in line or command == "help":
            return word, list(commands.COMMANDS)
        if match := re.fullmatch(r"goto.* item +(.*)", line):
            items = map(str, run.examples.names)
            return match[1], [repr(each) if " " in each else each for each in items]
        if match := re.search(r"(\w+)[.\w]*\[(?:[^]]*[\s,])?(\w*)$", line):
            return match[2], list(getattr(network.layers.get(match[1]), "names", None) or ())
        special = {
            "next": ["event", "trial", "epoch", "run"],
            "goto": [*commands.PLACES, "start", "end"],
            "weights": list(network.projections),
            "lesion": [*network.layers, *network.projections],
        }
        if command in special:
            return word, special[command]
        names = list(network.layers)
        if command in ("set", "print"):
            names += [
                *run.circuit.controls.arrays,
                *(network.projections if command == "set" else ()),
            ]
        if command in ("print", "break", "watch"):
            names += [*TIMES, *FUNCTIONS, *(commands.VIEWS if command == "watch" else ())]
        if layer := network.layers.get(word.partition(".")[0]):
            ends = [*layer.quantities, *(f"{each}(" for each in METHODS)]
            names += [f"{layer.name}.{end}" for end in ends if "." in word]
        return word, names


class Prompt(logging.Handler):
    """Takes commands for one debugger after another.

    Attributes:
        failures: How many commands have been refused.
    """

    def __init__(self, ending: str = "") -> None:
        super().__init__(logging.INFO)
        self.console, self.ending = Console(highlight=False), ending
        self.is_interactive = sys.stdin.isatty() and sys.stdout.isatty()
        self.session = PromptSession[str](history=_history()) if self.is_interactive else None
        self.failures, self._repeated, self._quiet_until, self._said = 0, "", 0.0, False

    def attend(self, debugger: Debugger) -> bool:
        """Take commands until the user leaves. Answers whether they have asked for the next run."""
        self.console.print(debugger.status())
        while True:
            try:
                if line := self._read(debugger):
                    with self._showing_progress(debugger):
                        view = commands.carry_out(debugger, line)
                    self.console.print(view)
                    if self.ending and debugger.outcome == "end" and self._repeated:
                        self.console.print(text(self.ending, QUIET))
            except commands.Leave as leave:
                self._repeated = ""
                return not leave.for_good
            except EOFError:
                return False
            except KeyboardInterrupt:
                if not self.is_interactive:
                    raise
            except BrokenPipeError:
                raise
            except Exception as error:  # even a fault in the user's own code loses nothing
                self.failures, self._repeated = self.failures + 1, ""
                message = str(error) if isinstance(error, NeurosimError) else explain(error)
                for each in f"Error: {message}".splitlines():
                    self.console.print(text(each, "color(160)"))

    def _read(self, debugger: Debugger) -> str:
        if self.session:
            options = {"completer": Names(debugger), "complete_while_typing": False}
            line = self.session.prompt(PROMPT, **options).strip() or self._repeated  # type: ignore[arg-type]
        elif self.console.is_jupyter:
            line = input(PROMPT).strip() or self._repeated
        elif not (line := sys.stdin.readline()):
            raise EOFError
        elif line := line.strip():
            self.console.print(text(PROMPT + line, QUIET))
        self._repeated = line if commands.split(line)[0] in commands.REPEATED else ""
        return "" if line.startswith("#") else line

    @contextmanager
    def _showing_progress(self, debugger: Debugger) -> Iterator[None]:
        def progress() -> None:
            if time.monotonic() > self._quiet_until:
                self._say(f"Running {debugger.run.describe()}")

        log = logging.getLogger("neurosim.compiling")
        level, self._quiet_until = log.level, time.monotonic() + PATIENCE
        debugger.stepper.on_progress = progress
        log.setLevel(logging.INFO)
        log.addHandler(self)
        try:
            yield
        finally:
            log.removeHandler(self)
            log.setLevel(level)
            debugger.stepper.on_progress = lambda: None
            if self._said:
                self.console.control(WIPE)
            self._said = False

    def emit(self, record: logging.LogRecord) -> None:
        self._say("Compiling this for the first time")

    def _say(self, message: str) -> None:
        """A line that the next replaces."""
        self._quiet_until = time.monotonic() + PATIENCE
        if self.is_interactive:
            self._said = True
            self.console.control(WIPE)
            self.console.print(text(message[: self.console.width - 5] + "...", QUIET), end="")


def _history() -> History:
    path = Path(click.get_app_dir("neurosim"), "history")
    with suppress(OSError):  # with nowhere to write, it lasts only for this session
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
        return FileHistory(path)
    return InMemoryHistory()
