"""A participant that is interrupted in training carries on, and ends with the same bits."""

from contextlib import contextmanager

import attrs
import numpy as np
import pytest

import neurosim as ns
from neurosim.engine import tape
from neurosim.study import checkpoints


@attrs.frozen
class Twice(ns.Model):
    """Trains twice, and lets the first History steer the second."""

    update_every: object = "trial"
    callback: str = "pure"

    def network(self):
        meaning = ns.Layer("meaning", 5, ns.Logistic(), noise=ns.GaussianNoise(0.2))
        return ns.Network(ns.Projection(ns.Layer("form", 4), meaning), scheduler=ns.Layerwise())

    def run(self, sim):
        rng, seen = sim.rng("words"), []
        words = ns.Examples({"form": rng.random((20, 4))}, {"meaning": rng.random((20, 5))})
        held_out = ns.Examples({"form": rng.random((2, 4))})
        unit = sim.network.layers["meaning"][0]
        score = {
            "pure": lambda _: sim.test(held_out, record={"v": ns.Value(unit)})["v"].sum(),
            "appends": lambda _: seen.append(sim.epoch) or 0,
        }[self.callback]
        rate = ns.Schedule({0: 0.1, 20: 0.05})
        learner = ns.Backprop(rate, momentum=0.5, update_every=self.update_every)
        first = sim.train(words, learner, 30, tests={"score": score, "loss": words}, test_every=12)
        between = sim.weights("form", "meaning")
        learner = ns.Backprop(first.error[3] / 100, momentum=0.5)
        record = {"each": ns.Value(unit), "pooled": ns.Value(unit, pool="epoch")}
        second = sim.train(words, learner, 30, probability=rng.random(20), record=record)
        return {
            "first": first.epochs.to_numpy(),
            "between": between,
            "second": second.trials.to_numpy(float),
            "pooled": second["pooled"],
            "end": sim.weights("form", "meaning"),
            "seen": np.array(seen),
        }


@pytest.fixture(autouse=True)
def small_steps(monkeypatch):
    """Return to Python after every few trials, and take a checkpoint whenever one is asked for."""
    advance = tape.Tape.advance

    def briefly(self):
        self._pace = tape.Pace(37)
        advance(self)

    monkeypatch.setattr(tape.Tape, "advance", briefly)
    monkeypatch.setattr(tape, "time", Clock(0.006))
    monkeypatch.setattr(checkpoints, "time", Clock(0))
    monkeypatch.setattr(checkpoints, "EVERY", 0)


@attrs.define
class Clock:
    step: float
    now: float = 0

    def perf_counter(self):
        self.now += self.step
        return self.now

    monotonic = perf_counter


def participate(model, folder, stop_at=None, seed=0):
    """The results, or None if stopped at that epoch; and the epochs at which it was seen."""
    sim, epochs = ns.Simulator(model.network(), seed), []

    def look():
        epochs.append(sim.epoch)
        if stop_at and sim.epoch >= stop_at:
            raise KeyboardInterrupt

    @contextmanager
    def watcher(run):
        yield look

    sim.watchers += [checkpoints.Checkpoints(folder), watcher] if folder else []
    try:
        return model.run(sim), epochs
    except KeyboardInterrupt:
        return None, epochs


@pytest.mark.parametrize("update_every", ["trial", 7])
@pytest.mark.parametrize("stops", [[14], [45], [5, 26, 33, 50]])
def test_training_carries_on_from_its_checkpoint(tmp_path, update_every, stops):
    model = Twice(update_every)
    for stop in stops:
        assert participate(model, tmp_path, stop)[0] is None
    resumed, epochs = participate(model, tmp_path)
    assert stops[-1] <= epochs[0] < stops[-1] + 5
    np.testing.assert_equal(resumed, participate(model, None)[0])


def test_what_a_callback_does_on_the_way_is_never_skipped(tmp_path):
    model = Twice(callback="appends")
    participate(model, tmp_path, 45)
    resumed = participate(model, tmp_path)[0]
    assert list(resumed["seen"]) == [12, 24, 30]
    np.testing.assert_equal(resumed, participate(model, None)[0])


def test_a_checkpoint_that_is_damaged_or_from_another_start_is_ignored(tmp_path):
    participate(Twice(), tmp_path, 45, seed=1)
    (tmp_path / "0.npz").write_bytes((tmp_path / "0.npz").read_bytes()[:-9])
    np.testing.assert_equal(participate(Twice(), tmp_path)[0], participate(Twice(), None)[0])
