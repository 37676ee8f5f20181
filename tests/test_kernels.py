"""The vector code: at awkward sizes, past its blocking limits, and on other processors."""

import math

import attrs
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from small import end, items, pair, python

import neurosim as ns

SIZES = (1, 7, 9, 65)
SHAPES = [(a, b, c) for a in SIZES for b in SIZES for c in (1, 9)]
SHAPES += [(600, 600, 7), (3, 600, 300), (8, 16, 64), (513, 257, 25)]


def check_one_step(shape, count, cadence, density):
    """A linear layer and a tanh layer, forward and back, against matrix algebra."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(count, shape[0])) * (rng.random((count, shape[0])) < density)
    t = rng.normal(size=(count, shape[2]))
    source = ns.Layer("in", shape[0])
    # A logistic unit is not 0 at a net input of 0, so any sum that took in the padding would show.
    hidden = ns.Layer("hidden", shape[1], ns.Logistic())
    out = ns.Layer("out", shape[2], ns.Linear(), bias=False)
    parts = [
        ns.Projection(a, b, ns.Normal(0, a.size**-0.5))
        for a, b in ((source, hidden), (hidden, out))
    ]
    sim = ns.Simulator(ns.Network(*parts, scheduler=ns.Layerwise()))
    names = ("in->hidden", "hidden.bias", "hidden->out")
    before = [sim.weights(name).astype(float) for name in names]
    first, bias, second = (each.copy() for each in before)

    found = end(sim, out, items(x)).reshape(count, -1)
    assert_allclose(found, 1 / (1 + np.exp(-x @ first - bias)) @ second, atol=2e-5)
    assert_array_equal(end(sim, out, items(x[-1:])).ravel(), found[-1])

    rate, batch = 0.1 / shape[1], count if cadence == "epoch" else cadence
    sim.train(items(x, t), ns.Backprop(rate, update_every=cadence), order="ordered")
    for rows in np.split(np.arange(count), range(batch, count, batch)):
        h = 1 / (1 + np.exp(-x[rows] @ first - bias))
        error = t[rows] - h @ second
        back = error @ second.T * h * (1 - h)
        first += rate * x[rows].T @ back
        bias += rate * back.sum(axis=0)
        second += rate * h.T @ error
    for name, start, expected in zip(names, before, (first, bias, second), strict=True):
        tolerance = 1e-4 * np.abs(expected - start).max() + 5e-7
        assert_allclose(sim.weights(name), expected, 0, tolerance, err_msg=name)


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_products(shape):
    for count, cadence, density in (
        (2, 1, 1),
        (3, 1, 0.1),
        (7, "epoch", 1),
        (19, 9, 1),
        (9, 9, 0.1),
    ):
        check_one_step(shape, count, cadence, density)


@pytest.mark.parametrize("shape", [(7, 9, 1), (600, 300, 9)], ids=str)
def test_a_batch_larger_than_a_tile(shape):
    check_one_step(shape, 300, "epoch", 1)


@pytest.mark.parametrize("size", [*SIZES, 600])
def test_sums_taken_term_by_term(size):
    weights, x = (np.random.default_rng(k).normal(size=(size, size)) for k in range(2))
    silent = {"noise": ns.GaussianNoise(0)}
    for options in ({"joined": silent}, {"scheduler": ns.Asynchronous("fixed")}):
        sim, out = pair(size=size, initial=weights, **options)
        found = end(sim, out, items(x[:9]), ticks=1 if "joined" in options else size)
        assert_allclose(found.reshape(-1, size), x[:9] @ weights, atol=1e-5 * size)


@pytest.mark.parametrize(
    "environment",
    [{"NUMBA_CPU_NAME": "generic"}, {"NEUROSIM_CHECK_BOUNDS": 0}],
    ids=["generic processor", "no bounds checks"],
)
def test_products_as_other_users_get_them(environment):
    script = (
        "import test_kernels as k\n"
        "for shape in (1, 7, 1), (9, 65, 9), (600, 300, 7): k.test_products(shape)"
    )
    python("-c", script, PYTHONPATH=__file__.removesuffix("test_kernels.py"), **environment)


FUNCTIONS = {
    "exp": (lambda x: math.exp(x), np.linspace(-87, 88, 20_001)),
    "log": (
        lambda x: math.log(x),
        np.r_[np.geomspace(1e-37, 1e38, 9999), np.linspace(0.5, 2, 9999)],
    ),
    "log2": (lambda x: np.log2(x), np.geomspace(1e-37, 1e38, 20_001)),
    "tanh": (
        lambda x: math.tanh(x),
        np.r_[np.linspace(-60, 60, 9999), np.geomspace(1e-30, 1, 9999)],
    ),
}


def mapped(function, values):
    layer = ns.Layer("in", len(values))
    sim = ns.Simulator(ns.Network(layer, scheduler=ns.Layerwise()))
    return end(sim, function(layer.activation), items([values]))[0]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_functions_are_within_a_few_units_in_the_last_place(name):
    function, values = FUNCTIONS[name]
    exact = getattr(np, name)(np.float32(values).astype(float))
    errors = (mapped(lambda x: x.map(function), values) - exact) / np.spacing(np.float32(exact))
    assert np.abs(errors).max() <= 8


@pytest.mark.parametrize("name", FUNCTIONS)
def test_functions_at_their_edges(name):
    over, under = np.float32([[0, 1, -1, 0, 1, -1, 1e30, -1e30, 200, -200], [0, 0, 0, *[1] * 7]])
    with np.errstate(all="ignore"):
        expected = getattr(np, name)(over / under)
    assert_allclose(mapped(lambda x: (x / under).map(FUNCTIONS[name][0]), over), expected, 1e-6)


@attrs.define
class Inverse(ns.Unit):
    def update(self, net):
        self.activation = 1 / net


def test_what_happens_in_the_padding_stays_there():
    source, hidden = ns.Layer("in", 3), ns.Layer("hidden", 3, Inverse())
    out = ns.Layer("out", 3, ns.Linear(), bias=False)
    for noise in (None, ns.GaussianNoise(0)):
        parts = ns.Projection(source, hidden, np.eye(3)), ns.Projection(hidden, out, 1, noise=noise)
        sim = ns.Simulator(ns.Network(*parts, scheduler=ns.Layerwise()))
        examples = items([[1, 2, 4]] * 8)
        for learner in (
            ns.Hebb(0),
            ns.Oja(0),
            ns.Hebb(0, update_every=8, optimiser=ns.CappedMomentum()),
        ):
            sim.train(examples, learner)
            assert_array_equal(end(sim, out, examples), np.full((8, 3), 1.75))
