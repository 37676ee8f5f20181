"""Backpropagation against finite differences, on random recurrent architectures and timelines.

NEUROSIM_ARCHITECTURES sets how many are tried.
"""

import itertools
import os

import numpy as np
import pytest
from reference import Reference, check_test, check_training

import neurosim as ns

SEEDS = range(int(os.environ.get("NEUROSIM_ARCHITECTURES", 80)))
NOISES = (ns.GaussianNoise(0.2), ns.MultiplicativeNoise(0.2), ns.TransmissionFailure(0.3))


class Generator:
    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)

    def chance(self, probability):
        return self.rng.random() < probability

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def layer(self, name, unit, noisy=True):
        return ns.Layer(
            name,
            self.pick(1, 2, 3, 4),
            unit,
            bias=self.chance(0.7),
            dt=self.pick(1.0, 1.0, 0.3, 0.6),
            integrate=self.pick("input", "output"),
            noise=self.pick(*NOISES) if self.chance(0.15) else None,
            activation_noise=self.pick(*NOISES) if noisy and self.chance(0.15) else None,
        )

    def projection(self, sender, receiver, symmetric=False):
        return ns.Projection(
            sender,
            receiver,
            ns.Uniform(-0.8, 0.8),
            symmetric=symmetric,
            self_connections=self.chance(0.5) and not symmetric,
            density=self.pick(1.0, 1.0, 0.7),
            one_to_one=sender.size == receiver.size and self.chance(0.2) and not symmetric,
            frozen=receiver.name != "out" and self.chance(0.15),
            weight_noise=ns.GaussianNoise(0.2) if self.chance(0.03) else None,
        )

    def network(self, loss):
        """A chain from input to output, with shortcuts, contexts and, where allowed, cycles."""
        bounded = (ns.Logistic(), ns.Logistic(1.7), ns.Softmax(), ns.Softmax(0.6))
        any_unit = (*bounded, ns.Tanh(1.2), ns.Linear(), ns.ReLU())
        squared = isinstance(loss, ns.SquaredError)
        hidden = [self.layer(name, self.pick(*any_unit)) for name in "ab"[: self.pick(0, 1, 2, 2)]]
        out = self.layer("out", self.pick(*(any_unit if squared else bounded)), noisy=squared)
        if out.size == 1 and isinstance(out.unit, ns.Softmax):
            return self.network(loss)
        chain, has_cycles = [ns.Layer("in", 3), *hidden, out], self.chance(0.5)
        parts = []
        for (i, a), (j, b) in itertools.product(enumerate(chain), list(enumerate(chain))[1:]):
            if j == i + 1 or (self.chance(0.35) and (i < j or has_cycles)):
                parts.append(self.projection(a, b, has_cycles and i > 0 and self.chance(0.35)))
        remembered = list(chain)
        for number in range(self.pick(0, 1, 1, 2)):
            remembered.append(ns.Context(f"context{number}", self.pick(*remembered), 0.3))
            parts.append(self.projection(remembered[-1], self.pick(*chain[1:])))
        every = {self.pick(*chain[1:]).name: self.pick(2, 3)} if self.chance(0.3) else {}
        scheduler = (ns.Synchronous if has_cycles else ns.Layerwise)(every)
        return ns.Network(
            *[parts[k] for k in self.rng.permutation(len(parts))], scheduler=scheduler
        )

    def examples(self, network, count, one_event):
        layers = {name: layer for name, layer in network.layers.items() if layer.unit}
        style = self.pick("plain", "sequences", *["events", "events", "rows"] * (not one_event))
        events = self.pick(2, 3) if style in ("events", "rows") else 1
        lengths = self.rng.integers(2, 4, count) if style == "sequences" else [events] * count

        def column(size, gaps=0.0, rows=style in ("sequences", "rows")):
            shapes = [(length, size) if rows else (size,) for length in lengths]
            drawn = [self.rng.uniform(0.05, 0.95, shape) for shape in shapes]
            return [np.where(self.rng.random(each.shape) < gaps, np.nan, each) for each in drawn]

        inputs, targets = {"in": column(3)}, {"out": column(layers["out"].size, self.pick(0, 0.3))}
        timeline = []
        for number in range(events):
            roles = {
                "inputs": {"in": "in"} if self.chance(0.8) else {},
                "external": {},
                "start": {},
            }
            for name, layer in layers.items():
                role = self.pick("inputs", "partial", "external", "start", *[None] * 7)
                is_last = number == events - 1
                if role is None or (role == "inputs" and is_last):
                    continue
                if role == "start" and layer.averages == "input":
                    continue
                inputs[key := f"{name} {number}"] = column(layer.size, rows=False)
                for pattern in inputs[key] if role == "partial" else ():
                    pattern[self.rng.permutation(layer.size)[: (layer.size + 1) // 2]] = np.nan
                roles["inputs" if role == "partial" else role][name] = key
            ticks = self.pick(1, 2, 3, "ticks") if number < events - 1 else self.pick(3, 4, "ticks")
            scored = number == events - 1 or self.chance(0.5)
            grace = self.pick(0, 0, 1) if ticks != 1 else 0
            timeline.append(
                ns.Event(f"e{number}", ticks, targets=... if scored else None, grace=grace, **roles)
            )
        labels = {"ticks": self.rng.choice([3, 3, 3, 4], count)}
        return ns.Examples(inputs, targets, labels=labels, events=timeline)


def lesion(sim, generator):
    held = {}
    layer = generator.pick(*sim.network.layers.values())
    if layer.size > 1 and generator.chance(0.25):
        held[layer.name] = np.array([generator.pick(0.0, 0.5), *[np.nan] * (layer.size - 1)])
        if layer.name == "out":
            held["out"][0] = 0.5
        sim[layer][0].clamp(held[layer.name][0])
    return held


@pytest.mark.parametrize("seed", SEEDS)
def test_gradient_is_the_finite_difference(seed):
    generator = Generator(seed)
    kind = generator.pick(ns.SquaredError, ns.SquaredError, ns.CrossEntropy, ns.Divergence)
    loss = kind(radius=generator.pick(0, 0, 0, 0.1))
    network = generator.network(loss)
    depths = (None, None, 3, 4) + (1, 1, 2) * isinstance(network.scheduler, ns.Layerwise)
    depth, reset = generator.pick(*depths), generator.chance(0.75)
    count, cadence = generator.pick((2, "epoch"), (3, 2), (2, "trial"), (8, "epoch"))
    if not reset and depth != 1 and depth is not None:
        cadence = "epoch"  # an update inside the window would leave no one loss to differentiate
    elif depth == 1 and generator.chance(0.5):
        count, cadence = 2, "tick"
    examples = generator.examples(network, count, one_event=not reset and depth is not None)
    sim = ns.Simulator(network, seed)
    reference = Reference(sim, lesion(sim, generator))
    importance = generator.rng.uniform(0.2, 2, count) if generator.chance(0.3) else None
    learner = ns.Backprop(0.02, loss=loss, depth=depth, update_every=cadence)

    check_test(sim, reference, examples, reset=reset)
    check_training(sim, reference, examples, learner, reset=reset, importance=importance)
