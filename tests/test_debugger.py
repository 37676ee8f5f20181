"""Stepping, rewinding and editing, checked against plain runs."""

import attrs
import numpy as np
import pytest
from debugged import (
    KINDS,
    MEANINGS,
    WORDS,
    contrastive,
    delta,
    elman,
    settling,
    through_time,
    trained_attractor,
)  # fmt: skip
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from small import items, pair

import neurosim as ns
from neurosim.console import snapshots
from neurosim.simulator import origin


def start(kind):
    sim, arguments, options = kind()
    return sim.debug(*arguments, **options)


def run_plainly(kind, before=lambda sim: None):
    sim, arguments, options = kind()
    before(sim)
    return sim, (sim.test if len(arguments) == 1 else sim.train)(*arguments, **options)


def state(debugger):
    arrays = debugger.sim.arena.arrays | {
        layer.name: each.activation.values for layer, each in debugger.run.circuit.layers.items()
    }
    return debugger.position, {name: each.tobytes() for name, each in arrays.items()}


def assert_same_end(debugger, sim, results):
    assert_array_equal(debugger.results()["x"], results["x"])
    debugger.end()
    for name in sim.network.projections:
        assert_array_equal(debugger.sim.weights(name), sim.weights(name))


MOVES = st.one_of(
    st.builds("{} {}".format, st.sampled_from(["step", "back"]), st.integers(1, 30)),
    st.sampled_from([
        "next event", "next trial", "next epoch", "finish", "continue", "goto start", "goto end",
        "goto tick 1", "break meaning.max() > 0.55", "break meaning.net.sum() > 0", "delete",
        "why meaning[2]", "weights", "show meaning.drive", "print meaning.net", "where",
    ]),
)  # fmt: skip


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=10)
@given(moves=st.lists(MOVES, min_size=4, max_size=14), often=st.booleans())
def test_no_moves_or_looks_change_a_bit(kind, moves, often):
    debugger, seen = start(kind), {}
    for move in moves:
        debugger.stepper.snapshots.spacing *= not often
        debugger.do(move)
        now = state(debugger)[1]
        assert seen.setdefault(debugger.stepper.point, now) == now
    assert_same_end(debugger, *run_plainly(kind))


@pytest.mark.parametrize("kind", KINDS)
def test_back_retraces_each_step(kind):
    debugger, path = start(kind), []
    for _ in range(30):
        path.append(state(debugger))
        debugger.step()
    for expected in reversed(path):
        debugger.back()
        assert state(debugger) == expected
    assert "start of the run" in str(debugger.back())


def test_snapshots_are_bounded_and_dense_near_the_present(monkeypatch):
    monkeypatch.setattr(snapshots, "MOST", 12)
    debugger = start(settling)
    for _ in range(300):
        debugger.stepper.snapshots.spacing = 0
        debugger.step()
    points = [each.place[0] for each in debugger.stepper.snapshots.kept]
    assert len(points) == 12 and points[0] == 1
    assert debugger.stepper.point - points[-2] <= 4


def test_a_breakpoint_stops_where_a_latency_is_measured():
    sim = trained_attractor()
    rise = sim.network.layers["meaning"].count_above(0.5) >= 2
    trials = sim.test(WORDS, ticks=40, record={"rt": ns.Latency(rise)}).trials.dropna()
    debugger, firsts = sim.debug(WORDS, ticks=40), {}
    debugger.break_("meaning.count_above(0.5) >= 2")
    while "Breakpoint 1" in str(debugger.continue_()):
        firsts.setdefault(debugger.position["item"], debugger.position["tick"])
    assert len(firsts) > 1 and firsts == dict(zip(trials["item"], trials.rt, strict=True))


def test_goto_finds_a_trial_within_a_batch():
    _, history = run_plainly(through_time)
    debugger = start(through_time)
    for epoch, item, repeat in (3, "cat", 2), (1, "dog", 0), (4, "ant", 3):
        debugger.do(f"goto epoch {epoch} item {item} repeat {repeat} event score tick 1")
        rows = history.trials.query("epoch == @epoch and item == @item and repeat == @repeat")
        assert_array_equal(debugger.value("meaning.change"), history["x"][rows.index[0], 4])


@pytest.mark.parametrize("kind", [settling, elman, through_time, contrastive])
def test_why_adds_up_to_the_real_net_input(kind):
    debugger, dropped, summed = start(kind), 0, 0
    for _ in range(5):
        debugger.step(7)
        for layer in [each for each in debugger.network.layers.values() if each.unit]:
            real = debugger.run.circuit.layers[layer].inputs.net.values[0].copy()
            for unit in range(4):
                found = debugger.input_to(layer[unit])
                total = sum(each.arrived @ each.weights for each in found.terms)
                noisy = layer.noise and found.tick
                assert total == pytest.approx(found.net, abs=0.6 if noisy else 1e-5)
                assert found.tick is None or found.net == real[unit]
                summed += found.tick is not None
                dropped += sum((each.arrived != each.sent).sum() for each in found.terms)
    assert summed > 5 and (dropped > 0) == (kind in (settling, contrastive))


def test_weights_shows_the_last_change():
    debugger = start(delta)
    debugger.step(6)
    debugger.finish()
    debugger.back()
    before = debugger.sim.weights("form->meaning")
    debugger.finish()
    change = debugger.sim.weights("form->meaning") - before
    debugger.step()
    shown = " ".join(str(debugger.weights("form->meaning")).split())
    assert f"{np.count_nonzero(change)} changed" in shown and f"{change.max():+.4g}" in shown


EDITS = {
    "lesion meaning[1, 2]": lambda sim: sim["meaning"][[1, 2]].lesion(),
    "clamp form[7] = 2": lambda sim: sim["form"][7].clamp(2),
    "lesion form->meaning": lambda sim: sim["form->meaning"].lesion(),
    "set form->meaning = 0.25": lambda sim: sim["form->meaning"].set_weights(
        np.full((8, 12), 0.25)
    ),
}


@pytest.mark.parametrize("kind", [settling, through_time])
@pytest.mark.parametrize("edit", EDITS)
def test_an_edit_at_the_start_equals_the_same_change_to_the_simulator(kind, edit):
    debugger = start(kind)
    debugger.do(edit)
    assert_same_end(debugger, *run_plainly(kind, EDITS[edit]))
    debugger.undo()
    assert_same_end(debugger, *run_plainly(kind))


def test_a_parameter_can_be_set():
    debugger = start(settling)
    debugger.do("set failure.probability 0")
    assert_same_end(debugger, *run_plainly(settling, lambda sim: sim.set("failure.probability", 0)))


@pytest.mark.parametrize("edit", [*EDITS, "set meaning = 'dog'", "set meaning.threshold[4] = -1"])
def test_rewinding_respects_an_edit(edit):
    plain, debugger = start(settling), start(settling)
    debugger.step(10)
    debugger.do(edit)
    edited = debugger.results()["x"]
    debugger.back(4)
    plain.step(6)
    assert state(debugger) == state(plain)
    assert "Made again" in str(debugger.step(9))
    assert_array_equal(debugger.results()["x"], edited)
    assert not np.array_equal(edited, plain.results()["x"])
    debugger.undo()
    plain.step(9)
    assert state(debugger) == state(plain)


def test_an_edit_reaches_a_context():
    debugger = start(elman)
    debugger.goto(1, item="dog")
    debugger.set("hidden[2]", 0.125)
    debugger.step()
    assert debugger.value("previous[2]") == 0.125


def test_an_edit_that_shortens_a_trial_leaves_no_old_trace():
    sim = trained_attractor()
    meaning = sim.network.layers["meaning"]
    record = {"x": ns.Trace(meaning[11])}
    debugger = sim.debug(WORDS["ant"], ticks=20, until=meaning[11] > 0, record=record)
    assert len(debugger.results()["x"].nonzero()[0]) == 0
    debugger.step(2)
    debugger.clamp(meaning[11], 1)
    assert_array_equal(debugger.results()["x"][0], [0, 0, 0, 1, *[np.nan] * 17])


def test_the_simulator_is_left_alone_and_scores_are_taken_once():
    sim, calls = trained_attractor(), []
    before = sim.arena.snapshot()
    tests = {"count": lambda sim: calls.append(sim.epoch) or 0.0}
    debugger = sim.debug(WORDS, ns.Delta(0.1), 3, tests=tests)
    debugger.lesion("meaning[0]")
    for move in "goto end", "goto start", "goto end":
        debugger.do(move)
    assert calls == [21, 22, 23]
    assert before.keys() == sim.arena.arrays.keys()
    assert all(np.array_equal(each, sim.arena.arrays[name]) for name, each in before.items())


def test_divergence_stops_just_short():
    layer = ns.Layer("runaway", 1, ns.Linear(activation=1.0), bias=False)
    loop = ns.Projection(layer, layer, 1e10, self_connections=True)
    debugger = ns.Simulator(ns.Network(loop, scheduler=ns.Synchronous())).debug(ticks=9)
    with pytest.raises(ns.DivergenceError, match="runaway"):
        debugger.continue_()
    assert debugger.position["tick"] == 3 and debugger.value(layer) == pytest.approx(1e30)


def test_a_replay_has_the_weights_and_noise_of_its_trial():
    sim, results = run_plainly(settling)
    sim["form->meaning"].lesion()
    sim.set("failure.probability", 1)
    shuffled = results.trials.iloc[::-1].reset_index(drop=True)
    for row, number in (7, 7), (shuffled.iloc[1], 10), (shuffled[:1], 11):
        assert_array_equal(results.replay(row).results()["x"][0], results["x"][number])
    assert results.replay(item="bee", repeat=2).position["repeat"] == 2
    assert "dog" in str(results.replay(0).nearest("meaning"))
    for wrong, message in ({"item": "bea"}, "mean 'bee'"), ({"row": 12}, "no row 12"), ({}, "Say"):
        with pytest.raises(ns.NeurosimError, match=message):
            results.replay(**wrong)


def test_a_training_trial_can_be_replayed():
    _, history = run_plainly(elman)
    row = history.trials.iloc[9]
    debugger = history.replay(row)
    debugger.step()
    assert (debugger.position["epoch"], debugger.position["item"]) == (3, row["item"])
    assert_array_equal(debugger.value("hidden"), history["x"][9, 1])


def test_a_large_simulator_replays_only_while_unchanged(monkeypatch):
    monkeypatch.setattr(origin, "MOST_COPIED", 0)
    sim, results = run_plainly(settling)
    assert_array_equal(results.replay(4).results()["x"][0], results["x"][4])
    sim.train(WORDS, ns.Delta(0.1))
    with pytest.raises(ns.NeurosimError, match="weights have changed"):
        results.replay(4)


BAD = {
    "stpe": "Did you mean 'step'",
    "step x": "whole number",
    "step 0": "at least 1",
    "show meanin": "Did you mean 'meaning'",
    "show": "Usage: show LAYER",
    "why meaning": "one unit",
    "why meaning[12]": "units 0 to 11",
    "why form[1]": "receives no input",
    "break meaning > 0": r"\.any\(\)",
    "break form.net.sum() > 0": "receives no input",
    "break meaning.sum() >": "Cannot read",
    "goto item cow": "Unknown item",
    "goto item dog repeat 9": "no trial with repeat 9",
    "goto item dog event 3": "events 1 to 1",
    "goto epoch 2": "no epochs",
    "set failure.probability = 1.5": "between 0 and 1",
    "set failure.probabilty = 0": "Did you mean",
    "set meaning = [1, 2]": "one value or 12",
    "set meaning[0] = 1e999": "finite",
    "set meaning->meaning[1, 1] = 1": "no connection",
    "clamp meaning = 'cow'": "Unknown pattern",
    "lesion form->meaning[1]": "SENDERS, RECEIVERS",
    "delete 4": "number 4",
    "undo": "no edit",
    "print __import__('os').getcwd()": "Unknown method",
    "print meaning.__class__": "Unknown quantity",
    "print meaning.map(abs)": "Unknown method",
    "print (lambda: 1)()": "not a measure",
    "print " + "-" * 5000 + "meaning": "too deeply",
}


def test_a_bad_command_gets_a_hint_and_loses_nothing():
    debugger = start(settling)
    debugger.step(12)
    before = state(debugger)
    for command, hint in BAD.items():
        with pytest.raises(ns.NeurosimError, match=hint):
            debugger.do(command)
        assert state(debugger) == before, command
    assert str(debugger.info()) == "Nothing is set."
    assert_same_end(debugger, *run_plainly(settling))


def test_expressions_agree_with_numpy():
    debugger = start(through_time)
    debugger.goto(4)
    a, t = debugger.value("meaning"), debugger.value("`meaning`.target")
    expected = {
        "abs(meaning - meaning.target).sum()": abs(a - t).sum(),
        "2 * meaning[-1] ** 2 - 1": 2 * a[-1] ** 2 - 1,
        "meaning[2:9:3].mean()": a[2:9:3].mean(),
        "0.4 < meaning.max() < 2 and not tick == 3": 0.4 < a.max() < 2,
        "tick + epoch": 5,
    }
    for text, value in expected.items():
        assert debugger.value(text) == pytest.approx(float(value), rel=1e-5)


def test_nearest_gives_items_with_one_pattern_one_line():
    sim, _ = pair()
    examples = items([[1, 0]] * 5, np.eye(2)[[0, 1, 0, 0, 1]], names=list("abcde"))
    (debugger := sim.debug(examples)).step()
    first, second = str(debugger.nearest("out")).splitlines()[1:]
    assert first.startswith("a and 2 more ") and second.startswith("b/e ")


def test_nearest_names_both_sides_of_a_blend_and_each_slot():
    sim = trained_attractor()
    debugger = sim.debug(ns.Examples({"form": np.zeros((1, 8))}), ticks=1)
    debugger.set("meaning", MEANINGS[2] + (np.arange(12) == 0))
    first, second = str(debugger.nearest("meaning", 2)).splitlines()[1:]
    assert first.startswith("cat") and first.endswith("3 of 3")
    assert second.startswith("ant") and second.endswith("1 of 3")
    halves = {"low": np.zeros(6), "high": np.ones(6)}
    debugger = sim.debug(WORDS, ticks=1, vocabulary={"meaning": {"left": halves, "right": halves}})
    debugger.set("meaning[6:]", 1)
    assert str(debugger.nearest("meaning")).splitlines()[1].split() == [
        "low",
        "0.00",
        "high",
        "0.00",
    ]


@attrs.define
class Rectified(ns.Unit):
    def update(self, net):
        self.activation = net

    def output(self):
        return max(self.activation, 0.0)


def test_views_fit_a_screen_and_keep_names_as_text():
    odd = ns.Layer("[red]odd", ["[bold]a", "<b>\x1b[2J", "c" * 200], Rectified())
    huge = ns.Layer("huge", 10_000, ns.Logistic())
    network = ns.Network(
        ns.Projection(odd, huge), ns.Projection(huge, odd), scheduler=ns.Synchronous()
    )
    debugger = ns.Simulator(network).debug(ns.Examples({}, {"huge": np.ones((1, 10_000))}), ticks=3)
    debugger.step(2)
    debugger.set("`[red]odd`[0, 1]", [-2, 3])
    assert_array_equal(debugger.value("`[red]odd`.output[0:2]"), [0, 3])
    views = ["show huge", "print huge", "why `[red]odd`[2]", "weights huge->[red]odd", "graph"]
    for command in [*views, "nearest huge", "show `[red]odd`"]:
        view = debugger.do(command)
        lines = str(view).splitlines()
        assert max(map(len, lines)) <= 80 and len(lines) <= 30, command
    assert "[bold]a" in str(view) and "\x1b" not in str(view)
    assert "&lt;b&gt;" in view._repr_html_()


def test_a_released_input_goes_back_to_its_pattern():
    sim, out = pair(size=1)
    debugger = sim.debug(items([2]), ticks=3, record={"x": ns.Trace(out)})
    for command in ("step", "lesion in", "step", "release in"):
        debugger.do(command)
    assert debugger.results()["x"].tolist() == [[0, 2, 0, 2]]


def test_an_edited_parameter_reaches_the_test_sets_or_is_refused():
    (sim, _), examples = pair(ns.Logistic(), 1), items([2], [0])
    run = (examples, ns.Backprop(0.1, depth=1))
    (debugger := sim.debug(*run, tests={"held": examples})).set("out.gain", 3)
    for name in ("momentum", "decay", "loss.radius", "depth"):
        with pytest.raises(ns.NeurosimError, match="began"):
            debugger.set(f"learner.{name}", 1)
    sim.set("out.gain", 3)
    assert debugger.results().epochs.equals(sim.train(*run, tests={"held": examples}).epochs)


def test_a_stream_that_carries_on_is_replayed_exactly():
    out = ns.Layer("out", 2, ns.Logistic())
    links = (ns.Projection(each, out) for each in (ns.Layer("in", 2), ns.Context("last", out)))
    sim = ns.Simulator(ns.Network(*links, scheduler=ns.Layerwise()))
    run = (items(np.eye(2), np.eye(2)), ns.Backprop(0.5, depth=3), 2)
    sim.train(*run, reset=False)
    (debugger := sim.debug(*run, reset=False)).end()
    sim.train(*run, reset=False)
    assert np.array_equal(debugger.sim.weights("last", "out"), sim.weights("last", "out"))
