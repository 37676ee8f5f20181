"""Places in a run as a user knows them: epoch, trial, item, event and tick."""

from typing import Any

import numpy as np

from neurosim.console.drawing import View, number, table
from neurosim.console.probing import ENDED, EPOCH, EVENT, PHASE, POINT, STEP, TRIAL
from neurosim.console.stepper import Outcome, Stepper
from neurosim.errors import NeurosimError, unknown
from neurosim.parameters import require_whole
from neurosim.simulator.run import Run
from neurosim.simulator.training import Training

STOPS = {
    "onset": "at an event's onset", "tick": "after a tick", "trial": "at the end of a trial",
    "epoch": "at the end of an epoch",
}  # fmt: skip


def position(stepper: Stepper) -> dict[str, Any]:
    """Epochs, trials within an epoch, phases and events count from 1; tick 0 is the start."""
    run, clock, row = stepper.run, stepper.run.circuit.clock, stepper.row
    trial = (int(stepper.place[TRIAL] - clock.live[0]) + row) % len(run.trials)
    item, repeat = run.trials[run.order[trial]]
    return {
        "epoch": int(stepper.place[EPOCH]) - (run.purpose == "test"),
        "trial": trial + 1,
        "item": run.examples.names[item : item + 1].tolist()[0],
        "repeat": int(repeat),
        "event": int(clock.stage[0] + clock.step[0]) + 1,
        "tick": int(clock.elapsed[0]),
        "moment": stepper.moment,
    }


def count_events(stepper: Stepper) -> int:
    run = stepper.run
    lengths = run.stages[0].repeats
    return len(run.stages) if lengths is None else int(lengths[run.items.values[stepper.row, 0]])


def describe(stepper: Stepper) -> tuple[str, str]:
    """The trial, and the time within it."""
    run, clock, at = stepper.run, stepper.run.circuit.clock, position(stepper)
    if at["moment"] == "epoch":
        return f"train: epoch {at['epoch']}", "at its end"
    parts = [f"epoch {at['epoch']}"] * (run.purpose == "train") + [f"item {at['item']!r}"]
    parts += [f"repeat {at['repeat']}"] * (at["repeat"] > 0)
    trial, parts = f"{run.purpose}: {', '.join(parts)}", []
    if run.timeline.phases > 1 and stepper.place[PHASE]:
        parts.append(f"phase {stepper.place[PHASE]}")
    if len(run.stages) > 1:
        parts.append(f"event {run.stages[clock.stage[0]].name!r}")
    elif run.stages[0].repeats is not None:
        parts.append(f"event {at['event']} of {count_events(stepper)}")
    ending = {"trial": " (end of trial)", "onset": " (onset)" * (at["event"] > 1), "tick": ""}
    tick = f"tick {at['tick']}{ending[at['moment']]}"
    return trial, ", ".join([*parts, tick])


def where(stepper: Stepper) -> View:
    run, at, clock = stepper.run, position(stepper), stepper.run.circuit.clock
    item, beside = run.items.values[stepper.row, 0], int(clock.live[0]) - 1
    trial = f"{at['trial']:,} of {len(run.trials):,}" + f", beside {beside} more" * (beside > 0)
    event = f"{at['event']} of {count_events(stepper)}"
    rows = [
        ("run", f"{run.purpose}, {STOPS[at['moment']]}"),
        ("participant", f"{run.sim.participant}, seed {run.sim.seed}"),
        ("epoch", f"{at['epoch']}" + " finished before this test" * (run.purpose == "test")),
        ("trial", trial),
        ("item", f"{at['item']}, repeat {at['repeat']}"),
        *((f"  {k}", v[item]) for k, v in run.examples.labels.items() if not np.ndim(v[item])),
        ("event", f"{event}, {run.stages[clock.stage[0]].name!r}"),
        (
            "tick",
            f"{at['tick']} of the trial; {clock.tick[0]} of {clock.limit[0]} in the event",
        ),
    ]
    if isinstance(run, Training) and at["epoch"] > run.first_epoch + 1:
        error = run.errors[at["epoch"] - run.first_epoch - 2]
        rows.append(("last epoch's error", number(error)))
    return View(table(["", ""], rows))


def trials_of(run: Run, item: Any, repeat: int | None = None) -> list[int]:
    """Where an item comes in the present epoch, counting from 1."""
    items, repeats = run.trials[run.order].T
    fits = (run.examples.names.astype(str) == str(item))[items]
    return (np.flatnonzero(fits if repeat is None else fits & (repeats == repeat)) + 1).tolist()


def go(stepper: Stepper, **wanted: Any) -> Outcome:
    """Go to a place, taking what is not given from the present. A bad one changes nothing."""
    for key in ("epoch", "trial", "repeat", "tick"):
        if wanted.get(key) is not None:
            require_whole(key, wanted[key], int(key in ("epoch", "trial")))
    before = stepper.point, stepper.trial
    try:
        return _go(stepper, **wanted)
    except _NoSuchPlace:
        stepper.seek(POINT, before[0])
        stepper.trial = before[1]
        raise


class _NoSuchPlace(NeurosimError):
    pass


def _go(
    stepper: Stepper, epoch: Any, trial: Any, item: Any, repeat: Any, event: Any, tick: Any
) -> Outcome:
    run, place, outcome = stepper.run, stepper.place, "goal"
    clock, count = run.circuit.clock, len(run.trials)
    if item is None and repeat is not None:
        item = position(stepper)["item"]
    if item is not None and str(item) not in run.examples.names.astype(str):
        raise unknown("item", item, run.examples.names)
    if trial is not None and (trial > count or item is not None):
        raise NeurosimError(f"Give either an item, or a trial from 1 to {count}.")
    if epoch is not None:
        if run.purpose == "test":
            raise NeurosimError("A test has no epochs.")
        first = run.first_epoch
        if not first < epoch <= first + run.epochs:
            raise NeurosimError(f"This run has epochs {first + 1} to {first + run.epochs}.")
        if (reached := stepper.seek(EPOCH, epoch)) != "goal":
            return reached
    if item is not None:
        if not (trials := trials_of(run, item, repeat)):
            which = "" if repeat is None else f" with repeat {repeat}"
            raise _NoSuchPlace(f"Item {item!r} has no trial{which} here.")
        trial = trials[0]
    if trial is not None:
        stepper.trial = (int(place[TRIAL]) - 1) // count * count + trial
        if (reached := stepper.seek(TRIAL, stepper.trial)) != "goal":
            return reached
    this_trial = {ENDED: int(place[TRIAL])}
    if event is not None:
        names = [stage.name for stage in run.stages]
        nth = names.index(event) + 1 if event in names else event
        if not isinstance(nth, int):
            raise _NoSuchPlace(str(unknown("event", event, names)))
        if not 1 <= nth <= count_events(stepper):
            raise _NoSuchPlace(f"This trial has events 1 to {count_events(stepper)}.")
        outcome = stepper.seek(EVENT, int(place[EVENT]) - position(stepper)["event"] + nth)
    if tick is not None and outcome == "goal":
        origin = int(place[STEP]) - (0 if event is not None else int(clock.elapsed[0]))
        if tick or event is None:
            return stepper.seek(STEP, min(origin + tick, 2**62), this_trial)
    return outcome  # type: ignore[return-value]
