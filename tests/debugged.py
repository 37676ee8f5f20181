"""Small runs of every kind, for the debugger's tests; and a model file for its prompt."""

import attrs
import numpy as np

import neurosim as ns

NAMES = ["ant", "bee", "cat", "dog"]
FORMS, MEANINGS = np.eye(4).repeat(2, axis=1), np.eye(4).repeat(3, axis=1)
WORDS = ns.Examples({"form": FORMS}, {"meaning": MEANINGS}, names=NAMES)


def attractor():
    form, meaning = ns.Layer("form", 8), ns.Layer("meaning", 12, ns.Threshold(0.3))
    failure = ns.TransmissionFailure(0.3, name="failure", during="test")
    return ns.Network(
        ns.Projection(form, meaning, initial=0, noise=failure),
        ns.Projection(meaning, meaning, initial=0, noise=failure),
        scheduler=ns.Asynchronous(),
    )


def trained_attractor():
    sim = ns.Simulator(attractor(), seed=3)
    sim.train(WORDS, ns.Delta(0.1), 20)
    return sim


def settling():
    sim = trained_attractor()
    record = {"x": ns.Trace(sim.network.layers["meaning"])}
    return sim, (WORDS,), {"ticks": 25, "repeats": 3, "record": record}


def delta():
    sim = ns.Simulator(attractor())
    record = {"x": ns.Value(sim.network.layers["meaning"].drive, pool="epoch")}
    return sim, (WORDS, ns.Delta(0.1), 9), {"probability": [1, 2, 3, 4], "record": record}


def elman():
    form, meaning = ns.Layer("form", 8), ns.Layer("meaning", 12, ns.Logistic())
    hidden = ns.Layer("hidden", 5, ns.Logistic())
    network = ns.Network(
        ns.Projection(form, hidden),
        ns.Projection(ns.Context("previous", of=hidden), hidden),
        ns.Projection(hidden, meaning),
        scheduler=ns.Layerwise(),
    )
    sentences = WORDS.replace(inputs={"form": [FORMS[: k + 1] for k in range(4)]})
    learner = ns.Backprop(ns.Schedule({0: 0.5, 2: 0.1}), depth=1, update_every="tick")
    return ns.Simulator(network), (sentences, learner, 4), {"record": {"x": ns.Trace(hidden)}}


def through_time():
    """Noisy, with momentum, and with eight trials side by side."""
    form, noise = ns.Layer("form", 8), ns.GaussianNoise(0.1)
    meaning = ns.Layer("meaning", 12, ns.Logistic(), dt=0.5, noise=noise)
    network = ns.Network(
        ns.Projection(form, meaning), ns.Projection(meaning, meaning), scheduler=ns.Synchronous()
    )
    events = [ns.Event("settle", 3, targets=None), ns.Event("score", 2)]
    learner = ns.Backprop(0.1, momentum=0.9, update_every=8)
    options = {"events": events, "repeats": 4, "record": {"x": ns.Trace(meaning.change)}}
    return ns.Simulator(network), (WORDS, learner, 4), options


def contrastive():
    """Two phases, symmetric weights, and one unit at a time from two layers."""
    form, meaning = ns.Layer("form", 8), ns.Layer("meaning", 12, ns.Logistic())
    hidden = ns.Layer("hidden", 5, ns.Logistic())
    failure, jitter = ns.TransmissionFailure(0.3), ns.GaussianNoise(0.1)
    network = ns.Network(
        ns.Projection(form, hidden, weight_noise=jitter),
        ns.Projection(hidden, meaning, symmetric=True, noise=failure),
        scheduler=ns.Asynchronous(),
    )
    options = {"ticks": 20, "record": {"x": ns.Trace(hidden)}}
    return ns.Simulator(network), (WORDS, ns.ContrastiveHebbian(0.2), 2), options


KINDS = [settling, delta, elman, through_time, contrastive]


@attrs.frozen
class Words(ns.Model):
    """Four words settle on their meanings."""

    ticks: int = ns.parameter(60, "The length of a test trial.")

    def network(self):
        return attractor()

    def run(self, sim):
        sim.train(WORDS, ns.Delta(0.1), 20)
        on = sim.network.layers["meaning"].count_above(0.5)
        test = sim.test(WORDS, ticks=self.ticks, repeats=2, record={"rt": ns.Latency(on >= 2)})
        return {"words": test.trials}
