"""Schedulers x learners x units x noise x batch sizes, against the float64 reference.

Every scheduler, learner and unit meet, and noise and batch size rotate so that every pair of
choices meets too. NEUROSIM_FULL_CROSS=1 runs the whole product, which takes about half an hour.
"""

import itertools
import os
from functools import partial

import numpy as np
import pytest
from reference import Reference, check_test, check_training

import neurosim as ns

SCHEDULERS = {
    "asynchronous": (ns.Asynchronous(), 6),
    "synchronous": (ns.Synchronous(), 3),
    "layerwise": (ns.Layerwise(), 2),
}
LEARNERS = {
    "hebb": partial(ns.Hebb, 0.01),
    "hopfield": partial(ns.Hopfield, 0.003),
    "oja": partial(ns.Oja, 0.01),
    "delta": partial(ns.Delta, 0.01, projections=["hidden->out"]),
    "perceptron": partial(ns.Delta, 0.01, error="activation", projections=["hidden->out"]),
    "elman": partial(ns.Backprop, 0.01, depth=1),
    "through_time": partial(ns.Backprop, 0.01),
    "contrastive": partial(ns.ContrastiveHebbian, 0.01),
    "boltzmann": partial(ns.Boltzmann, 0.01, samples=2),
}
UNITS = {
    "linear": ns.Linear(),
    "logistic": ns.Logistic(1.5),
    "tanh": ns.Tanh(0.8),
    "relu": ns.ReLU(),
    "softmax": ns.Softmax(2.0),
    "threshold": ns.Threshold(0.05),
    "bipolar": ns.Threshold(off=-1),
    "stochastic": ns.StochasticBinary(0.7),
    "interactive": ns.InteractiveActivation(excitation_gain=0.8, inhibition_gain=0.5, rest=0.05),
    "accumulator": ns.LeakyAccumulator(dt=0.3, noise=0.2),
    "winners": ns.KWinners(2),
}
NOISES = {  # by the argument that takes it
    "none": {},
    "gaussian_net": {"noise": ns.GaussianNoise(0.2)},
    "multiplied_activation": {"activation_noise": ns.MultiplicativeNoise(0.2)},
    "failure": {"transmission": ns.TransmissionFailure(0.3)},
    "failure_in_test": {"transmission": ns.TransmissionFailure(0.3, during="test")},
    "uniform_weights": {"weight_noise": ns.UniformNoise(0.2)},
    "flipped_inputs": {"input_noise": ns.Flip(0.2)},
}
BATCHES = ("trial", 3, 8)  # from 8 on, trials run side by side
AXES = (SCHEDULERS, LEARNERS, UNITS, NOISES, BATCHES)


def cells():
    if os.environ.get("NEUROSIM_FULL_CROSS"):
        return list(itertools.product(*AXES))
    return [
        (scheduler, learner, unit, list(NOISES)[(3 * i + j + k) % 7], BATCHES[(i + j + 2 * k) % 3])
        for (i, scheduler), (j, learner), (k, unit) in itertools.product(*map(enumerate, AXES[:3]))
    ]


def refusals(scheduler, learner, unit, noise):
    """Every reason that the documentation gives for refusing this cell."""
    gradient = learner in ("elman", "through_time")
    smooth = unit in ("linear", "logistic", "tanh", "relu", "softmax")
    reasons = {
        "does not take `net`": unit == "interactive" and noise == "gaussian_net",
        "compete": scheduler == "asynchronous" and unit in ("softmax", "winners"),
        "one unit at a time": gradient and scheduler == "asynchronous",
        "has no slope": gradient and not smooth,
        "transmission noise": gradient and noise == "failure",
        "No error reaches": learner == "elman" and scheduler == "synchronous",
    }
    return [reason for reason, applies in reasons.items() if applies]


def build(scheduler, unit, noise):
    on_layers = {site: noise[site] for site in ("noise", "activation_noise") if site in noise}
    source = ns.Layer("in", 3)
    hidden, out = ns.Layer("hidden", 5, unit, **on_layers), ns.Layer("out", 3, unit, **on_layers)
    connect = partial(
        ns.Projection,
        initial=ns.Uniform(-0.5, 0.5),
        noise=noise.get("transmission"),
        weight_noise=noise.get("weight_noise"),
    )
    if isinstance(scheduler, ns.Layerwise):
        rest = connect(ns.Context("before", hidden, 0.5), hidden), connect(hidden, out)
    else:
        rest = connect(hidden, hidden, symmetric=True), connect(hidden, out, symmetric=True)
    rng = np.random.default_rng(0)
    examples = ns.Examples(
        {"in": rng.random((9, 3))},
        {"out": rng.random((9, 3))},
        input_noise={"in": noise["input_noise"]} if "input_noise" in noise else None,
    )
    return ns.Simulator(
        ns.Network(connect(source, hidden), *rest, scheduler=scheduler), 1
    ), examples


@pytest.mark.parametrize(("scheduler", "learner", "unit", "noise", "batch"), cells())
def test_cell_matches_the_reference_or_is_refused(scheduler, learner, unit, noise, batch):
    order, ticks = SCHEDULERS[scheduler]
    rule = LEARNERS[learner](update_every=batch)
    if reasons := refusals(scheduler, learner, unit, noise):
        with pytest.raises(ns.NeurosimError, match="|".join(reasons)):
            sim, examples = build(order, UNITS[unit], NOISES[noise])
            sim.train(examples, rule, ticks=ticks)
        return
    sim, examples = build(order, UNITS[unit], NOISES[noise])
    reference = Reference(sim)
    assert check_training(sim, reference, examples, rule, ticks=ticks) > 1e-4
    check_test(sim, reference, examples[:2] if batch == "trial" else examples, ticks=ticks)


def test_every_pair_of_choices_meets():
    for a, b in itertools.combinations(range(len(AXES)), 2):
        assert len({(cell[a], cell[b]) for cell in cells()}) == len(AXES[a]) * len(AXES[b])
