"""A live view of a run."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
from rich.console import Console
from rich.live import Live
from rich.table import Table
from rich.text import Text

from neurosim.console.drawing import (
    POSITIVE,
    QUIET,
    View,
    heat,
    number,
    scale_of,
    shrink,
    sparkline,
    text,
)  # fmt: skip
from neurosim.console.expressions import parse
from neurosim.engine.arena import Array, Cell, Signal
from neurosim.errors import NeurosimError
from neurosim.program.circuit import Circuit, OneAtATime
from neurosim.program.reading import Reading
from neurosim.simulator.run import Run

INTERVAL, SHARE = 0.25, 0.02  # the least seconds between drawings; the most of the time they take
LONG_TRIAL = 10_000  # ticks; a longer trial is sampled as it goes, and not only at its end
SPAN = 44  # characters of a bar, a curve or a map


class Dashboard:
    """Shows a run's progress, error curve, test scores and chosen measures: `watch=Dashboard()`.

    It changes no result. It does nothing if output is piped, or on one of a study's threads.

    Args:
        *shown: Layers or measures, or their text. They are sampled at the ends of trials or, in
            very long trials, between ticks.
        transient: Clear the display when the run ends.
        console: A rich Console to draw on, in place of the terminal or the notebook.
        **named: More measures, under these names.
    """

    def __init__(
        self, *shown: Any, transient: bool = False, console: Console | None = None, **named: Any
    ) -> None:
        self.shown = {getattr(each, "text", getattr(each, "name", each)): each for each in shown}
        self.shown |= named
        self.transient, self.console = transient, console

    @contextmanager
    def __call__(self, run: Run) -> Iterator[Callable[[], None]]:
        console = self.console or Console(stderr=True)
        is_seen = console.is_jupyter or (
            console.is_terminal and (self.console or Console()).is_terminal
        )
        is_alone = self.console or threading.current_thread() is threading.main_thread()
        board = Board(run, self.shown)
        if run.begun or not (is_seen and is_alone):
            yield lambda: None
            return
        if self.shown:
            run.probes.append(board.probe)
            run.build()
        with _display(console, self.transient) as show:
            due = 0.0

            def update() -> None:
                nonlocal due
                if (now := time.perf_counter()) >= due:
                    show(board.view())
                    due = now + max(INTERVAL, (time.perf_counter() - now) / SHARE)

            try:
                yield update
            finally:
                show(board.view())


class Board:
    """What a dashboard knows of one run."""

    def __init__(self, run: Run, shown: Mapping[str, Any]) -> None:
        self.run, self.started = run, time.perf_counter()
        self.measures = {name: parse(each, run.sim.network) for name, each in shown.items()}
        self.samples = {k: Signal.of(np.full(e.size, np.nan)) for k, e in self.measures.items()}
        self.pasts = {name: deque[float](maxlen=SPAN) for name in self.measures}
        self.wanted = np.ones(1, np.int64)

    def probe(self, circuit: Circuit, moment: str, flag: Cell) -> bool:
        run, clock = self.run, circuit.clock
        if moment == "trial" or (moment == "tick" and run.timeline.most_ticks > LONG_TRIAL):
            total = run.epochs * len(run.trials) if moment == "trial" else -1
            with circuit.tape.when(is_wanted, self.wanted, clock.done, clock.live, total):
                reading = Reading(circuit)
                for name, measure in self.measures.items():
                    try:
                        values = reading.evaluate(measure)
                    except OneAtATime:
                        if run.purpose == "test":  # which gives the same bits one at a time
                            raise
                        raise NeurosimError(f"{measure} cannot be shown of a batch.") from None
                    circuit.tape.emit(keep_last, self.samples[name], values)
        return False

    def view(self) -> View:
        grid = Table.grid(padding=(0, 1))
        for width in (14, SPAN, 20):
            grid.add_column(max_width=width, no_wrap=True)
        for name, *rest in (*self._progress(), *self._curves(), *self._samples()):
            grid.add_row(text(name, "bold"), *(text(e) if isinstance(e, str) else e for e in rest))
        self.wanted[0] = 1
        return View(grid)

    def _progress(self) -> Iterator[tuple[Any, ...]]:
        run, taken = self.run, time.perf_counter() - self.started
        clock, count, share = run.circuit.clock, len(run.trials), run.progress
        if not run.finished and run.timeline.most_ticks > LONG_TRIAL:
            share += clock.live[0] * clock.elapsed[0] / run.timeline.most_ticks / count / run.epochs
        done = round(min(share, 1) * SPAN)
        bar = Text.assemble(("━" * done, POSITIVE), ("─" * (SPAN - done), QUIET))
        left = f", {_clock(taken / share - taken)} left" if 0 < share < 1 else ""
        yield run.purpose, bar, _clock(taken) + left
        where = f"{clock.done[0]:,} of {count * run.epochs:,} trials"
        yield "", f"epoch {run.sim.epoch:,}, {where}" if run.purpose == "train" else where, ""

    def _curves(self) -> Iterator[tuple[Any, ...]]:
        run: Any = self.run
        if run.purpose == "train":
            done = run.epochs_done
            if run.is_scored and len(errors := run.errors[:done]):
                yield "error", sparkline(errors, SPAN), _ends(errors)
            for name, scores in run.scores.items():
                if len(taken := scores[:done][np.isfinite(scores[:done])]):
                    yield name, sparkline(taken, SPAN), _ends(taken)

    def _samples(self) -> Iterator[tuple[Any, ...]]:
        for name, sample in self.samples.items():
            values, past = sample.values[0], self.pasts[name]
            if len(values) > 1:
                cells = heat(shrink(values, SPAN)[0], scale_of(values, least=1))
                yield name, cells, f"mean {number(values.mean())}"
                continue
            past.extend(values[: not self.wanted[0]])
            yield name, sparkline(list(past), SPAN), number(values[0])


def _ends(curve: Array) -> str:
    return f"{curve[0]:.3g} to {curve[-1]:.3g}"


def _clock(seconds: float) -> str:
    return "{}:{:02}".format(*divmod(round(seconds), 60))


@contextmanager
def _display(console: Console, transient: bool) -> Iterator[Callable[[View], Any]]:
    if console.is_jupyter:  # rich's own Live would need ipywidgets here
        from IPython.display import display

        handle = display(View(), display_id=True)
        yield handle.update
        if transient:
            handle.update(View())
        return
    with Live(console=console, auto_refresh=False, transient=transient) as live:
        yield lambda view: live.update(view, refresh=True)


def is_wanted(wanted: Cell, done: Cell, live: Cell, total: int) -> bool:
    """When the display has asked, and at the run's last trial."""
    asked, wanted[0] = wanted[0] != 0, 0
    return asked or done[0] + live[0] == total


def keep_last(sample: Array, values: Array) -> None:
    for j in range(sample.shape[1]):
        sample[0, j] = values[len(values) - 1, j]
