"""The distribution of each kind of noise, and the independence of its draws."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import stats
from small import alone, end, items, pair, trace

import neurosim as ns

SIGNIFICANCE = 1e-4
SITES = ("net", "activation", "transmission", "weights", "input", "target")
EVEN = ns.UniformNoise(1)


def sample(site, noise, value=2.0, size=40, count=250, train=False):
    """count x size noisy copies of a value."""
    options = {
        "net": {"noise": noise},
        "activation": {"activation_noise": noise},
        "transmission": {"joined": {"noise": noise}},
        "weights": {"joined": {"weight_noise": noise, "one_to_one": True}, "initial": value},
    }
    sim, out = pair(size=size, **options.get(site, {}))
    given = np.full((count, size), 1.0 if site == "weights" else value)
    on_examples = {
        "input": {"input_noise": {"in": noise}},
        "target": {"target_noise": {"out": noise}},
    }
    examples = items(given, given if site == "target" else None, **on_examples.get(site, {}))
    record = {"x": ns.Value(out.target if site == "target" else out)}
    if train:
        return sim.train(examples, ns.Hebb(0), record=record)["x"]
    return sim.test(examples, record=record)["x"]


@pytest.mark.parametrize("site", SITES)
@pytest.mark.parametrize(
    ("noise", "distribution"),
    [
        (ns.GaussianNoise(0.5), stats.norm(2, 0.5)),
        (ns.UniformNoise(0.5), stats.uniform(1.5, 1)),
        (ns.MultiplicativeNoise(0.5), stats.norm(2, 1)),
    ],
    ids=["gaussian", "uniform", "multiplicative"],
)
def test_graded_noise(site, noise, distribution):
    assert stats.kstest(sample(site, noise).ravel(), distribution.cdf).pvalue > SIGNIFICANCE


@pytest.mark.parametrize("site", SITES)
@pytest.mark.parametrize(
    ("noise", "value", "other"),
    [(ns.Flip(0.3), 0, 1), (ns.Flip(0.3, -1), 1, -1), (ns.TransmissionFailure(0.3), 2, 0)],
    ids=["flip", "bipolar flip", "failure"],
)
def test_all_or_none_noise(site, noise, value, other):
    values = sample(site, noise, value)
    assert set(values.ravel()) == {value, other}
    assert stats.binomtest((values == other).sum(), values.size, 0.3).pvalue > SIGNIFICANCE


def test_probabilities_of_zero_and_one_are_certain():
    assert (sample("transmission", ns.TransmissionFailure(0)) == 2).all()
    assert (sample("transmission", ns.TransmissionFailure(1)) == 0).all()


@pytest.mark.parametrize("site", SITES)
def test_noise_is_on_only_when_asked(site):
    for during, train in itertools.product(("train", "test", "both"), (True, False)):
        values = sample(site, ns.UniformNoise(1, during=during), count=2, train=train)
        assert (values != 2).any() == (during in ("both", "train" if train else "test"))


def test_the_normal_draw_has_its_tails():
    sim, out = alone(ns.Linear(), 2_000_000, noise=ns.GaussianNoise(1))
    values = end(sim, out, ticks=1)[0]
    edges = np.array([-np.inf, *np.arange(-4, 4.1, 0.25), np.inf])
    expected = len(values) * np.diff(stats.norm.cdf(edges))
    assert stats.chisquare(np.histogram(values, edges)[0], expected).pvalue > SIGNIFICANCE


def test_noise_leaves_missing_targets_missing():
    sim, out = pair()
    examples = items([[1, 1]], [[np.nan, 1]], target_noise={"out": ns.TransmissionFailure(1)})
    assert_array_equal(end(sim, out.target, examples), [[np.nan, 0]])


def test_a_subset_keeps_each_set_of_active_units_equally_often():
    sim, out = pair(size=7)
    examples = items([[1, 0, 1, 1, 0, 1, 1]], input_noise={"in": ns.Subset(2)})
    kept, counts = np.unique(end(sim, out, examples, repeats=5000), axis=0, return_counts=True)
    assert (kept.sum(axis=1) == 2).all() and not kept[:, [1, 4]].any() and len(kept) == 10
    assert stats.chisquare(counts).pvalue > SIGNIFICANCE


def test_weights_and_patterns_keep_their_noise_for_one_trial():
    for joined, noise in (({"weight_noise": EVEN}, None), ({}, {"in": EVEN})):
        sim, out = pair(size=1, joined=joined)
        events = [ns.Event("a", 2), ns.Event("b", 2)]
        values = trace(sim, out, items([1], input_noise=noise), events=events, repeats=9)[:, 1:]
        assert (values == values[:, :1]).all() and len(set(values[:, 0])) == 9
        assert sim.weights("in", "out")[0, 0] == 1


def assert_independent(values):
    """Even draws from -1 to 1 are unrelated along every axis, and along every pair of axes."""
    cells = np.minimum((values + 1) * 4, 7).astype(int)
    axes = range(values.ndim)
    shifts = [{axis: lag} for axis in axes for lag in (1, 2, 8) if lag < values.shape[axis]]
    shifts += [{a: 1, b: lag} for a, b in itertools.combinations(axes, 2) for lag in (1, -1)]
    for shift in shifts:
        here, there = (
            tuple(
                slice(max(0, n), min(0, n) or None) for n in (sign * shift.get(a, 0) for a in axes)
            )
            for sign in (1, -1)
        )
        joint = np.bincount((8 * cells[here] + cells[there]).ravel(), minlength=64).reshape(8, 8)
        assert stats.chi2_contingency(joint).pvalue > SIGNIFICANCE / len(shifts), shift


def test_draws_are_independent_across_participants_items_repeats_events_ticks_and_units():
    sim, out = alone(ns.Linear(), 17, noise=EVEN)
    examples = ns.Examples(names=range(10), events=[ns.Event(name, 10) for name in "abc"])
    values = [
        trace(ns.Simulator(sim.network, seed, participant), out, examples, repeats=10)[:, 1:]
        for seed, participant in np.ndindex(2, 3)
    ]
    assert_independent(np.reshape(values, (2, 3, 10, 10, 3, 10, 17)))


@pytest.mark.parametrize("site", ["noise", "weight_noise"])
def test_draws_are_independent_across_senders_receivers_and_time(site):
    def through(sender):
        """The draws that one sender's signal meets, with every other weight at zero."""
        mask = np.arange(12)[:, None] == np.full(12, sender)
        sim, out = pair(size=12, initial=1, joined={site: EVEN, "mask": mask})
        ticks = 20 if site == "noise" else 1
        return trace(sim, out, items(np.ones((600 // ticks, 12))), ticks=ticks)[:, 1:] - 1

    assert_independent(np.squeeze([through(sender) for sender in range(12)]))


def test_draws_are_independent_across_epochs_sequence_rows_and_layers():
    layers = [ns.Layer(name, 9, ns.Linear(), bias=False, noise=EVEN) for name in "ab"]
    parts = [ns.Projection(source, each, 0) for source in [ns.Layer("in", 1)] for each in layers]
    sim = ns.Simulator(ns.Network(*parts, scheduler=ns.Layerwise()))
    record = {each.name: ns.Trace(each) for each in layers}
    history = sim.train(
        items(np.zeros((10, 10, 1))), ns.Hebb(0), 20, order="ordered", ticks=3, record=record
    )
    assert_independent(np.reshape([history[name][:, 1:] for name in "ab"], (2, 20, 10, 10, 3, 9)))
