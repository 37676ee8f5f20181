"""Bad input gets one short NeurosimError, in the user's own names, and changes nothing."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import neurosim as ns

FORM, MEANING = ns.Layer("form", 2), ns.Layer("meaning", ["cat", "dog"], ns.Logistic())
FAILURE = ns.TransmissionFailure(0.1, name="failure", during="test")
NETWORK = ns.Network(ns.Projection(FORM, MEANING, noise=FAILURE), scheduler=ns.Layerwise())
WORDS = ns.Examples(
    {"form": np.eye(2)}, {"meaning": np.eye(2)}, names=["bark", "bank"], labels={"soa": [1, -2]}
)
BACKPROP = ns.Backprop(0.1)


def network(*parts, scheduler=ns.Layerwise()):
    return ns.Simulator(ns.Network(*parts, scheduler=scheduler))


def during(sim, **event):
    return sim.test(WORDS, events=[ns.Event("prime", **event)])


# Each case: what the user does with a simulator, then what the message must contain.
CASES = [
    (lambda s: ns.TransmissionFailure(1.5), "probability", "between 0 and 1", "1.5"),
    (lambda s: ns.GaussianNoise(ns.Schedule({0: 1, 5: -1})), "sd", "-1"),
    (lambda s: ns.GaussianNoise(1, during="training"), "'training'", "'train'"),
    (lambda s: ns.Layer("form", 0), "'form'", "at least 1", "0"),
    (lambda s: ns.Layer("form", 2.5), "'form'", "2.5"),
    (lambda s: ns.Layer("form", 2, ns.Logistic), "'form'", "ns.Logistic()"),
    (lambda s: ns.Layer("form", 2, ns.Logistic([1, 2, 3])), "'form'", "gain", "(3,)"),
    (lambda s: ns.Layer("form", 2, ns.Logistic(), dt=0), "'form'", "dt", "0"),
    (lambda s: ns.Layer("form", ["a", "a"]), "'form'", "'a'"),
    (lambda s: ns.Layer("form", 2, noise=FAILURE), "'form'", "input_noise"),
    (lambda s: network(ns.Layer("x", 2, ns.Linear(), bias=[1, 2, 3])), "x.bias", "(3,)"),
    (lambda s: network(ns.Layer("x", 2, ns.KWinners([1, 2]))), "k", "[1, 2]"),
    (lambda s: ns.Projection(FORM, MEANING, np.ones((3, 2))), "form->meaning", "(2, 2)", "(3, 2)"),
    (lambda s: ns.Projection(FORM, MEANING, np.nan), "form->meaning", "nan"),
    (lambda s: ns.Projection(FORM, MEANING, [[1, 2], [3]]), "weights"),
    (lambda s: ns.Projection(FORM, MEANING, -1, sign="excitatory"), "form->meaning", "-1"),
    (lambda s: ns.Projection(FORM, MEANING, bounds=1), "form->meaning", "bounds"),
    (lambda s: ns.Projection(MEANING, FORM), "'form'", "no unit"),
    (lambda s: ns.Projection("form", MEANING), "a Layer", "'form'"),
    (lambda s: network(FORM, ns.Layer("form", 3)), "Two different layers", "'form'"),
    (lambda s: network(FORM, scheduler=ns.Layerwise), "ns.Layerwise()"),
    (lambda s: network(ns.Projection(MEANING, MEANING)).test(), "meaning -> meaning", "Context"),
    (lambda s: ns.Schedule({5: 1}), "epoch 0"),
    (lambda s: ns.Schedule([0.5, 0.1]), "Schedule"),
    (lambda s: ns.Backprop(-0.1), "rate", "-0.1"),
    (lambda s: ns.Backprop(0.1, update_every="epochs"), "'epochs'", "'epoch'"),
    (lambda s: ns.Backprop(0.1, momentum=0.9, optimiser=ns.Adam()), "Adam", "momentum"),
    (lambda s: ns.Backprop(0.1, loss="cross-entropy"), "Loss", "'cross-entropy'"),
    (lambda s: s.test(ns.Examples({"from": np.eye(2)})), "'from'", "Did you mean 'form'"),
    (lambda s: s.test(ns.Examples({"form": np.eye(3)})), "'form'", "3 values", "2 units"),
    (lambda s: s.test(WORDS.replace(inputs={"form": [[0, 1], [1, np.nan]]})), "'bank'", "NaN"),
    (lambda s: s.test(np.eye(2)), "Examples", "ndarray"),
    (lambda s: s.test(WORDS, ticks=-1), "ticks", "-1"),
    (lambda s: s.test(WORDS, ticks="soa"), "ticks", "-2"),
    (lambda s: s.test(WORDS, ticks=10**30), "ticks"),
    (lambda s: s.test(WORDS, repeats=[1, 0.5]), "'bank'", "0.5"),
    (lambda s: s.test(WORDS, scheduler=ns.Synchronous()), "ticks="),
    (lambda s: s.test(WORDS, scheduler=ns.Layerwise({"meening": 2})), "Did you mean 'meaning'"),
    (lambda s: s.test(WORDS, ticks=5, until=MEANING.activation > 0), "meaning", ".any()"),
    (lambda s: s.test(WORDS, ticks=5, until=ns.settled), "settled"),
    (lambda s: s.test(WORDS, record={"x": MEANING.activation}), "'x'", "ns.Value"),
    (lambda s: s.test(WORDS, record={"x": ns.Value(ns.Layer("other", 1))}), "'other'"),
    (lambda s: s.test(WORDS, record={"x": ns.Value(MEANING, event="trail")}), "'trial'"),
    (lambda s: s.test(WORDS, record={"x": ns.Value(MEANING)})["y"], "'y'"),
    (lambda s: MEANING["dgo"], "'dgo'", "Did you mean 'dog'"),
    (lambda s: MEANING[0] > 0 and MEANING[1] > 0, "&"),
    (lambda s: ns.settled(-1), "tolerance", "-1"),
    (lambda s: during(s, set={"failure.probabilty": 0}), "Did you mean 'failure.probability'"),
    (lambda s: during(s, set={"failure.probability": 1.5}), "probability", "1.5"),
    (lambda s: during(s, external={"form": 1}), "'form'", "'prime'"),
    (lambda s: during(s, start={"meaning": [1, 2, 3]}), "'prime'", "3 values"),
    (lambda s: during(s, ticks=2, min_ticks=5, until=ns.settled()), "'prime'", "min_ticks"),
    (lambda s: s.set("meaning.gian", 2), "Did you mean 'meaning.gain'"),
    (lambda s: s.set("meaning.gain", "high"), "gain", "'high'"),
    (lambda s: s["meening"], "Did you mean 'meaning'"),
    (lambda s: s.weights("meaning", "form"), "meaning->form"),
    (lambda s: s.train(WORDS, ns.Backprop), "ns.Backprop(rate="),
    (lambda s: s.train(WORDS, BACKPROP, 1.5), "epochs", "1.5"),
    (lambda s: s.train(WORDS, BACKPROP, order="shuffle"), "Did you mean 'shuffled'"),
    (lambda s: s.train(WORDS, BACKPROP, criterion="low"), "criterion", "'low'"),
    (lambda s: s.train(WORDS, BACKPROP, importance="soa"), "'bank'", "-2"),
    (lambda s: s.train(WORDS, BACKPROP, probability=[1, 1], repeats=[2, 0]), "repeats"),
    (lambda s: s.train(WORDS, BACKPROP, ticks=0), "ticks"),
    (lambda s: s.train(WORDS, BACKPROP, events=[ns.Event("e", 2, grace=2)]), "'e'", "grace"),
    (lambda s: s.train(WORDS, BACKPROP, tests=WORDS), "tests"),
    (lambda s: s.train(WORDS, BACKPROP, 9, tests={"t": ns.Examples({"from": [1]})}), "'from'"),
    (lambda s: s.train(WORDS.replace(targets=None), BACKPROP), "targets"),
    (lambda s: s.train(WORDS.replace(targets=None), ns.ContrastiveHebbian(1)), "targets"),
    (lambda s: s.train(WORDS, ns.Hebb(1), criterion=0.1), "criterion"),
    (lambda s: s.train(WORDS, ns.Hebb(1, projections=["form-meaning"])), "'form->meaning'"),
    (lambda s: s.train(WORDS, [BACKPROP, ns.Hebb(1)]), "projections="),
    (
        lambda s: s.train(
            WORDS.replace(targets={"meaning": -np.eye(2)}), ns.Backprop(1, loss=ns.CrossEntropy())
        ),
        *("CrossEntropy", "'meaning'", "-1"),
    ),
]


@pytest.mark.parametrize("case", CASES, ids=lambda case: " ".join(case[1:]))
def test_refusal(case):
    mistake, *wanted = case
    sim = ns.Simulator(NETWORK)
    with pytest.raises(ns.NeurosimError) as caught:
        mistake(sim)
    message = str(caught.value)
    assert len(message) < 300 and all(words in message for words in wanted), message
    assert_array_equal(
        sim.weights("form", "meaning"), ns.Simulator(NETWORK).weights("form", "meaning")
    )
    assert sim.epoch == 0
