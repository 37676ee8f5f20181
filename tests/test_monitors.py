"""Monitors that thin, pool and stream, checked against whole traces kept in memory."""

import gc
import pickle
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import neurosim as ns

cue = ns.Layer("cue", 3)
out = ns.Layer("out", ["a", "b"], ns.Logistic(), dt=0.3, noise=ns.GaussianNoise(0.5))
network = ns.Network(ns.Projection(cue, out), scheduler=ns.Synchronous())
examples = ns.Examples(
    {"cue": np.random.default_rng(0).random((4, 3))},
    {"out": [[0, 1], [1, 0], [1, 1], [0, 0]]},
    labels={"kind": ["y", "x", "y", "x"], "length": [3, 6, 6, 5]},
)


def record(repeats=3, **monitors):
    return ns.Simulator(network).test(examples, ticks="length", repeats=repeats, record=monitors)


@given(st.integers(1, 7))
def test_thinning_takes_every_nth_tick(every):
    results = record(all=ns.Trace(out), some=ns.Trace(out, every=every))
    np.testing.assert_array_equal(results["some"], results["all"][:, ::every])


def test_extremes_are_those_of_the_trace():
    results = record(all=ns.Trace(out), high=ns.Maximum(out), low=ns.Minimum(out))
    np.testing.assert_array_equal(results["high"], np.nanmax(results["all"][:, 1:], axis=1))
    np.testing.assert_array_equal(results["low"], np.nanmin(results["all"][:, 1:], axis=1))


@given(st.integers(2, 40))
def test_pooling_equals_grouping_the_trials(repeats):
    results = record(repeats, all=ns.Trace(out), by=ns.Trace(out, pool="kind"))
    table = results.pooled("by").set_index(["kind", "tick", "unit"])
    for group, kind in enumerate("yx"):
        traces = results["all"][results.trials.kind == kind].astype(float)
        np.testing.assert_allclose(results["by"][group], np.nanmean(traces, axis=0))
        row, last = table.loc[kind, 6, "b"], traces[:, 6, 1]
        assert row.sd == pytest.approx(np.nanstd(last, ddof=1))
        assert (row.n, row.missing) == (repeats, repeats)


def test_a_pooled_latency_counts_its_timeouts():
    rise = out["a"] > 0.6
    results = record(20, each=ns.Latency(rise), pooled=ns.Latency(rise, pool=True))
    row = results.pooled("pooled").iloc[0]
    assert 0 < row.missing == results.trials.each_timeout.sum() < 80
    assert results["pooled"] == pytest.approx(np.nanmean(results["each"]))
    assert "pooled" not in results.trials


@pytest.mark.parametrize("batch", ["trial", "epoch"])
def test_pooling_by_epoch_in_training(batch):
    def train(monitor):
        learner = ns.Backprop(0.1, update_every=batch)
        sim = ns.Simulator(network)
        sim.train(examples, learner, 2, ticks=2)
        return sim.train(examples, learner, 3, ticks=2, repeats=3, record={"a": monitor})

    expected = train(ns.Value(out["a"])).trials.groupby(["epoch", "kind"]).a.mean()
    history = train(ns.Value(out["a"], pool=["epoch", "kind"]))
    found = history.pooled("a").set_index(["epoch", "kind"])["mean"].sort_index()
    assert list(found.index) == list(expected.index)
    np.testing.assert_allclose(found, expected)
    assert len(history.listing) == 0


def test_a_file_holds_what_memory_would(tmp_path):
    results = record(all=ns.Trace(out), file=ns.Trace(out, to=tmp_path / "p{participant}.npy"))
    np.testing.assert_array_equal(np.load(tmp_path / "p0.npy"), results["all"])
    np.testing.assert_array_equal(results["file"], results["all"])
    assert [each.name for each in tmp_path.iterdir()] == ["p0.npy"]


def test_a_file_is_never_overwritten(tmp_path):
    (path := tmp_path / "kept.npy").write_text("precious")
    with pytest.raises(ns.NeurosimError, match="will not overwrite"):
        record(file=ns.Trace(out, to=path))
    with pytest.raises(ns.NeurosimError, match="both write"):
        record(a=ns.Trace(out, to=tmp_path / "new.npy"), b=ns.Value(out, to=tmp_path / "new.npy"))
    gc.collect()
    assert path.read_text() == "precious"
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: ns.Value(out, every=2), "needs at='tick'"),
        (lambda: ns.Trace(out, pool=True, to="x.npy"), "keeps no trials"),
        (lambda: ns.Trace(out, to=3), "file's name"),
        (lambda: record(x=ns.Trace(out, pool="kinds")), "Did you mean 'kind'"),
        (lambda: ns.Simulator(network).test(ticks=2**32, record={"x": ns.Trace(out)}), "every="),
    ],
)
def test_bad_monitors_are_refused(make, message):
    with pytest.raises(ns.NeurosimError, match=message):
        make()


def test_results_can_be_pickled_but_not_then_replayed():
    results = record(end=ns.Value(out))
    copy = pickle.loads(pickle.dumps(results))
    np.testing.assert_array_equal(copy["end"], results["end"])
    with pytest.raises(ns.NeurosimError, match="another process"):
        copy.replay(0)


LONG_RUN = """
import neurosim as ns
layer = ns.Layer("layer", 64, ns.Logistic())
sim = ns.Simulator(ns.Network(layer, scheduler=ns.Synchronous()))
for ticks in 1000, 600_000:
    record = {"all": ns.Trace(layer, to=f"{ticks}.npy"), "mean": ns.Mean(layer)}
    sim.test(ticks=ticks, record=record)
    print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
def test_streaming_does_not_grow_memory(tmp_path):
    done = subprocess.run([sys.executable, "-c", LONG_RUN], cwd=tmp_path, capture_output=True)
    short, long = map(int, done.stdout.split())
    written = (tmp_path / "600000.npy").stat().st_size // 1024
    assert written > 140_000 and long - short < written / 3
