"""Stepping through a run from Python. Each command of the prompt is a method here."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from neurosim.console import travel, views
from neurosim.console.drawing import WIDTH, View, table, text, unit_names
from neurosim.console.edits import Change, Editor, name_in, select_weights
from neurosim.console.expressions import parse, select_units
from neurosim.console.nearest import Vocabulary
from neurosim.console.probing import ENDED, EPOCH, EVENT, LEARNED, NEVER, POINT, STEP, TRIAL
from neurosim.console.stepper import Outcome, Stepper
from neurosim.console.why import Input, Witness, why_view
from neurosim.errors import NeurosimError, look_up
from neurosim.layer import Layer
from neurosim.measures import as_condition
from neurosim.parameters import require_whole
from neurosim.simulator.origin import twin_of
from neurosim.simulator.results import Results
from neurosim.simulator.run import Run

if TYPE_CHECKING:
    from neurosim.simulator.simulator import Simulator

LEVELS = {"tick": STEP, "event": EVENT, "trial": TRIAL, "epoch": EPOCH}
OUTCOMES = {"interrupt": "Interrupted.", "end": "The run has ended."}


class Debugger:
    """A run that can be stepped, rewound, looked into and edited.

    Get one from `Simulator.debug` or `Results.replay`. Methods take measures or their text, and
    return a view, which prints, and renders in Jupyter.

    Attributes:
        sim: The simulator, as it is at the present point.
    """

    def __init__(self, run: Run, vocabulary: Any = None) -> None:
        self.run, self.sim, self.network = run, run.sim, run.sim.network
        self.vocabulary = Vocabulary(self.network, vocabulary, [run.lessons, run.examples])
        run.scheduler = self.witness = Witness(run.scheduler)
        self.sim.last_run = run
        self.stepper = Stepper(run)
        self.editor = Editor(self.stepper, self.vocabulary)
        self.watches: dict[int, tuple[str, Callable[[Debugger], View]]] = {}
        self.numbered, self.outcome = 0, "goal"
        self._chosen = 0  # the trial that was asked for by name, at whose end `continue` stops

    @property
    def position(self) -> dict[str, Any]:
        """The epoch, trial, item, repeat, event, tick and moment."""
        return travel.position(self.stepper)

    def step(self, ticks: int = 1) -> View:
        """Run so many ticks. A new trial's starting state counts as one."""
        require_whole("The number of ticks", ticks, 1)
        return self._forward({STEP: min(int(self.stepper.place[STEP]) + ticks, NEVER)})

    def next(self, level: str = "event") -> View:
        """Run to the start of the next "event", "trial" or "epoch"."""
        counter = look_up("level", level, LEVELS)
        return self._forward({counter: int(self.stepper.place[counter]) + 1})

    def finish(self) -> View:
        """Run to the end of this trial, and past its learning."""
        return self._forward({ENDED: int(self.stepper.place[ENDED]) + 1})

    def continue_(self) -> View:
        """Run to a breakpoint or the end; in a test item chosen by name, to its trial's end."""
        place = self.stepper.place
        within = self.run.purpose == "test" and place[ENDED] < place[TRIAL] == self._chosen
        return self.finish() if within else self._forward({})

    def back(self, ticks: int = 1) -> View:
        """Rewind so many ticks."""
        require_whole("The number of ticks", ticks, 1)
        stepper, at = self.stepper, self.position
        if stepper.point == 1:
            return self.status("This is the start of the run.")
        # From just after a tick (the next onset, or the learning), the first step is to that tick.
        learned = at["moment"] in ("trial", "epoch") and self.run.purpose == "train"
        past = learned or (at["moment"] == "onset" and at["event"] > 1)
        return self._arrived(stepper.seek(STEP, max(int(stepper.place[STEP]) + past - ticks, 1)))

    def goto(
        self, tick: int | None = None, *, event: int | str | None = None, item: Any = None,
        repeat: int | None = None, trial: int | None = None, epoch: int | None = None,
    ) -> View:  # fmt: skip
        """Go to a place, earlier or later, passing any breakpoints.

        What is not given stays as it is, or is the start of what is. `tick` counts from the start
        of the trial, or of the `event` if there is one. `trial` counts from 1 within the epoch.
        """
        places = {"epoch": epoch, "trial": trial, "item": item, "repeat": repeat}
        outcome = travel.go(self.stepper, event=event, tick=tick, **places)
        if item is not None or trial is not None:
            self._chosen = self.stepper.trial
        return self._arrived(outcome)

    def restart(self) -> View:
        """Go back to the start of the run. Edits are kept."""
        return self._arrived(self.stepper.seek(POINT, 1))

    def end(self) -> View:
        """Go to the end of the run, passing any breakpoints."""
        return self._arrived(self.stepper.seek(POINT, NEVER))

    def _forward(self, goals: dict[int, int]) -> View:
        start = self.stepper.point
        outcome = self.stepper.forward(goals)
        edits = [each for each in self.stepper.edits if start < each.point <= self.stepper.point]
        return self._arrived(outcome, *(f"Made again: {each.text}" for each in edits))

    def _arrived(self, outcome: Outcome, *notes: str) -> View:
        self.outcome = outcome
        found = [*notes, OUTCOMES[outcome]] if outcome in OUTCOMES else [*notes]
        for key, each in self.stepper.breakpoints.items():
            if outcome == "breakpoint" and (rows := np.flatnonzero(each.held == 2)).size:
                self.stepper.view(int(rows[0]))
                found.append(f"Breakpoint {key}: {each.condition}")
        return self.status(*found)

    def status(self, *notes: str) -> View:
        """Where the run is, and whatever is being watched."""
        inputs = self.run.stages[self.run.circuit.clock.stage[0]].inputs
        names = {each.name: self.vocabulary.exactly(each, self._state(each)) for each in inputs}
        shown = ", ".join(f"{layer}: {name}" for layer, name in names.items() if name)
        trial, time = travel.describe(self.stepper)
        time += shown and f" | {shown}"
        lines = [f"{trial}, {time}"] if len(trial + time) < WIDTH - 2 else [trial, f"  {time}"]
        return View(
            *notes,
            *(text(each, "bold") for each in lines),
            *(show(self) for _, show in self.watches.values()),
        )

    def break_(self, condition: Any) -> View:
        """Stop whenever this condition comes to hold."""
        measure = as_condition(parse(condition, self.network))
        self.stepper.set_breakpoint(self.numbered + 1, measure)
        self.numbered += 1
        note = " (it holds now, so it must first fail)" if self.value(measure) > 0 else ""
        return View(f"Breakpoint {self.numbered}: {measure}{note}")

    def watch(self, what: Any, label: str | None = None) -> View:
        """After every move, print a measure, or show the view that a function of this returns."""
        show = what if callable(what) else lambda debugger: debugger.print(what)
        view, self.numbered = show(self), self.numbered + 1
        self.watches[self.numbered] = (label or str(what), show)
        return view

    def delete(self, *numbers: int) -> View:
        """Delete breakpoints and watches by their numbers; with none, all of them."""
        known = [*self.stepper.breakpoints, *self.watches]
        for missing in set(numbers) - set(known):
            raise NeurosimError(f"No breakpoint or watch has the number {missing}.")
        for key in set(numbers or known):
            if not self.watches.pop(key, None):
                self.stepper.set_breakpoint(key, None)
        return self.info()

    def inherit(self, other: "Debugger") -> None:
        """Take on the breakpoints and watches of a debugger of the same network."""
        if other.network is self.network:
            self.watches, self.numbered = other.watches, other.numbered
            for key, each in other.stepper.breakpoints.items():
                self.stepper.set_breakpoint(key, each.condition)

    def info(self) -> View:
        """The breakpoints, watches and edits."""
        rows = [(k, f"break {e.condition}") for k, e in self.stepper.breakpoints.items()]
        rows = sorted([*rows, *((k, f"watch {label}") for k, (label, _) in self.watches.items())])
        edits = [("", f"{each.text} ({each.where})") for each in self.stepper.edits]
        return View(table(["", ""], [*rows, *edits]) if rows or edits else "Nothing is set.")

    def value(self, measure: Any) -> Any:
        """A measure's present value: a number or an array."""
        values = self.stepper.read(parse(measure, self.network))
        return float(values[0]) if len(values) == 1 else values

    def print(self, measure: Any) -> View:
        """A measure's present value; or a parameter's, given its name."""
        if isinstance(measure, str) and measure in self.run.circuit.controls.arrays:
            values = self.run.circuit.controls.arrays[measure][0]
            return views.value_view(measure, values if np.ptp(values) else values[:1], None)
        measure = parse(measure, self.network)
        return views.value_view(measure.text, self.stepper.read(measure), measure.names)

    def show(self, what: Any) -> View:
        """A layer or some of its units, with their last change and target; or any measure."""
        try:
            layer, units = select_units(what, self.network)
        except NeurosimError:
            measure = parse(what, self.network)
            labels = unit_names(measure.names, range(measure.size))
            return views.layer_view(measure.text, labels, {"value": self.stepper.read(measure)})
        keys = ("activation", "change", "target")
        panels = {key: self.stepper.read(layer.quantity(key))[units] for key in keys}
        panels["held"] = self.sim.arena.arrays[f"held/{layer.name}"][0, units]
        return views.layer_view(layer.name, unit_names(layer.names, units), panels)

    def input_to(self, unit: Any) -> Input:
        """What `why` shows, as arrays."""
        return self.witness.input_to(self.stepper, *self._one_unit(unit))

    def why(self, unit: Any, senders: int = 6) -> View:
        """A unit's last summed input, such as "hidden[3]"'s, and so many senders a projection."""
        require_whole("The number of senders", senders)
        return why_view(self.stepper, *self._one_unit(unit), self.input_to(unit), senders)

    def _one_unit(self, given: Any) -> tuple[Layer, int]:
        layer, units = select_units(given, self.network)
        if len(units) != 1:
            raise NeurosimError(f"Choose one unit, such as {layer.name}[{units[0]}].")
        return layer, int(units[0])

    def nearest(self, layer: Any, count: int = 4) -> View:
        """The named patterns that are closest to a layer's activations."""
        require_whole("The number of patterns", count, 1)
        layer = self.network.layer(name_in(layer))
        return self.vocabulary.view(layer, self._state(layer), count)

    def _state(self, layer: Layer) -> Any:
        return self.run.circuit.layers[layer].activation.values[self.stepper.row]

    def weights(self, which: Any = None) -> View:
        """A map of "a->b" or "a->b[senders, receivers]", and of its last change; or of them all."""
        if which is None:
            return View(*map(self.weights, self.network.projections.values()))
        projection, chosen = select_weights(which, self.network)
        stepper, name = self.stepper, f"weights/{projection.name}"
        stored, point = self.sim.arena.arrays[name], int(stepper.place[LEARNED])
        if point <= 1:
            change, when = stored - stepper.snapshots.kept[0].lasting[name], "in this run"
        else:
            with stepper.visiting(point - 1):
                before = stored.copy()
            with stepper.visiting(point):
                change, at = stored - before, self.position
            when = "by the last learning (epoch {epoch}, trial {trial}, tick {tick})".format(**at)
        return views.weights_view(projection, chosen, stored, change, when)

    def graph(self) -> View:
        """The architecture."""
        return views.graph_view(self.network, self.witness.scheduler)

    def where(self) -> View:
        """The participant, epoch, item with its labels, event and tick."""
        return travel.where(self.stepper)

    def set(self, target: Any, value: Any) -> View:
        """Change units' state, weights or a parameter, once: `set("hidden[3]", 1)`."""
        return self._edit(f"set {target} = {value}", self.editor.set(target, value))

    def clamp(self, units: Any, value: Any) -> View:
        """Hold units at a value until they are released."""
        return self._edit(f"clamp {units} = {value}", self.editor.clamp(units, value))

    def release(self, units: Any) -> View:
        """Free clamped or lesioned units."""
        return self._edit(f"release {units}", self.editor.clamp(units, None))

    def lesion(self, target: Any) -> View:
        """Hold units at 0, or cut connections."""
        return self._edit(f"lesion {target}", self.editor.lesion(target))

    def _edit(self, label: str, change: Change) -> View:
        label = " ".join(label.split())[:200]
        self.stepper.edit(label, change, ", ".join(travel.describe(self.stepper)))
        return self.status(f"Edit {len(self.stepper.edits)}: {label}")

    def undo(self) -> View:
        """Take back the last edit, and be where the run would be without it."""
        return self.status(f"Undone: {self.stepper.undo().text}")

    def results(self) -> Results:
        """What the whole run gives, with any edits. The debugger stays where it is."""
        return self.stepper.results()

    def do(self, command: str) -> View:
        """Carry out one line as typed at the prompt."""
        from neurosim.console.commands import carry_out

        return carry_out(self, command)

    def prompt(self) -> None:
        """Take commands from the terminal, or from a pipe, until `quit`."""
        from neurosim.console.prompt import Prompt

        Prompt().attend(self)

    def __repr__(self) -> str:
        return repr(self.status())

    def _repr_html_(self) -> str:
        return self.status()._repr_html_()


class _Built(Exception):
    """Takes a run out of `train` or `test` before it begins."""


def debug(
    sim: "Simulator", examples: Any = None, learner: Any = None, *more: Any, vocabulary: Any = None,
    **options: Any,
) -> Debugger:  # fmt: skip
    """Stop before the first tick of a test or, given a learner, of training.

    The run is of a copy of the simulator, so neither learning nor edits change the original.

    Args:
        vocabulary: What `nearest` compares with, if not the examples tested and last trained on:
            other examples, or by layer, `{name: pattern}` or `{slot: {name: pattern}}`.
        **options: As for `Simulator.test` or `Simulator.train`.
    """

    def take(run: Run) -> Any:
        raise _Built(run)

    twin = twin_of(sim, sim.arena.arrays)
    twin.last_run, twin.watchers = sim.last_run, [take]
    try:
        if learner is None:
            twin.test(examples, *more, **options)
        else:
            twin.train(examples, learner, *more, **options)
    except _Built as built:
        twin.watchers, (run,) = [], built.args
    return Debugger(run, vocabulary)


def replay(run: Run, number: int, vocabulary: Any = None) -> Debugger:
    """Stop at the start of a run's trial, numbered from 0. A test's trial can be run alone."""
    if run.purpose == "test" and not run.is_stream:
        run.trials, run.order, number = run.trials[[number]], run.order[:1], 0
    debugger = Debugger(run, vocabulary)
    epoch, trial = divmod(number, len(run.trials))
    in_training = run.purpose == "train"
    debugger.goto(trial=trial + 1, epoch=run.first_epoch + epoch + 1 if in_training else None)
    return debugger
