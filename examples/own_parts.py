"""Binocular rivalry, in a model that defines every kind of part for itself.

Two percept units each learn one grating, and a response unit learns to say which is active. Shown
both gratings at once, the percepts inhibit each other and tire in turn, so the response swings to
and fro.
"""

import math

import attrs
import numpy as np

import neurosim as ns


@attrs.define
class Adapting(ns.Unit):
    """A unit with state of its own: it tires while it is active."""

    tiring: float = 0.02
    fatigue: float = ns.state(0.0)

    def update(self, net):
        self.fatigue += self.tiring * (self.activation - self.fatigue)
        self.activation += 0.3 * (ns.logistic(10 * (net - self.fatigue)) - self.activation)


@attrs.define
class Softsign(ns.Unit):
    """A unit with a slope, so that error can be sent back through it."""

    def update(self, net):
        self.activation = net / (1 + abs(net))

    def slope(self, net):
        return 1 / (1 + abs(net)) ** 2


@attrs.frozen
class ShotNoise(ns.Noise):
    """Noise whose variance grows with the signal, as that of a count of spikes does."""

    sd: float

    def apply(self, value, rng):
        return value + self.sd * math.sqrt(abs(value)) * rng.normal()


@attrs.frozen
class InTurn(ns.Scheduler):
    """Each layer in the order that it was first named, from the latest state of the others."""

    def tick(self, net):
        for layer in net.free:
            net.gather(layer)
            net.update(layer)


@attrs.frozen
class Instar(ns.LocalLearner):
    """A rule for each connection: an active unit's weights move toward its input."""

    rate: float

    def change(self, pre, post, weight):
        return self.rate * post.activation * (pre.activation - weight)


@attrs.frozen
class LogCosh(ns.Loss):
    """Like squared error near the target, and like absolute error far from it."""

    def error(self, output, target):
        return math.log(math.cosh(target - output))

    def gradient(self, output, target):
        return math.tanh(target - output)


@attrs.frozen
class FinalError(ns.Learner):
    """A learner with phases: run freely, and learn only from the error at the end of each event."""

    def trial(self, run):
        for _ in run.events(clamp=run.inputs):
            run.compare(LogCosh())
            run.backward(depth=1)


@attrs.define
class Normalised(ns.Optimiser):
    """Divides each weight's step by the recent size of its changes."""

    square: float = ns.state(1.0)

    def step(self, change, rate):
        self.square += 0.1 * (change * change - self.square)
        return rate * change / math.sqrt(self.square + 1e-8)


@attrs.define
class Reversals(ns.Monitor):
    """A monitor: how often a measure swings from above `margin` to below -`margin`, or back."""

    margin: float = 0.5
    side: float = ns.state(0.0)
    result: float = ns.state(0.0)

    def observe(self, value):
        if abs(value) > self.margin:
            self.result += value * self.side < 0
            self.side = value


def dominance(percepts):
    """A measure: from 1, when only the first percept is active, to -1."""
    return (percepts[0] - percepts[1]) / (np.sum(percepts) + 1e-6)


@attrs.frozen
class Rivalry(ns.Model):
    noise: float = ns.parameter(0.1, "The shot noise on what the eyes send.")
    ticks: int = ns.parameter(600, "How long each display is shown.")

    def network(self):
        eyes = ns.Layer("eyes", ["vertical", "horizontal"])
        percept = ns.Layer("percept", ["vertical", "horizontal"], Adapting())
        response = ns.Layer("response", 1, Softsign())
        return ns.Network(
            ns.Projection(eyes, percept, 0, noise=ShotNoise(self.noise, during="test")),
            ns.Projection(percept, percept, -1, frozen=True),
            ns.Projection(percept, response, 0),
            scheduler=InTurn(),
        )

    def run(self, sim):
        gratings = {"eyes": np.eye(2)}
        seeing = Instar(rate=0.2, projections=["eyes->percept"])
        sim.train(ns.Examples(gratings, {"percept": np.eye(2)}), seeing, epochs=30, ticks=1)
        saying = FinalError(rate=0.05, optimiser=Normalised(), projections=["percept->response"])
        sim.train(ns.Examples(gratings, {"response": [0.8, -0.8]}), saying, epochs=200, ticks=10)

        displays = ns.Examples({"eyes": [[1, 0], [0.8, 0.8]]}, names=["one grating", "both"])
        percept, response = sim.network.layers["percept"], sim.network.layers["response"]
        record = {
            "reversals": Reversals(ns.measure(dominance, percept)),
            "response": ns.Trace(response),
        }
        results = sim.test(displays, ticks=self.ticks, record=record)
        return {"trials": results.trials, "response": results["response"]}

    def report(self, results):
        trials = results["trials"]
        yield ns.Table("reversals", trials)
        figure, ax = ns.plots.subplots(size=(8, 3))
        ns.plots.traces(results["response"][0], by=trials.item[:2], ylabel="response", ax=ax)
        ax.set_ylim(-1, 1.4)  # room for the legend
        yield ns.Figure("own_parts", figure)


if __name__ == "__main__":
    Rivalry.main()
