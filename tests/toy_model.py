"""A small noisy network that learns four words."""

from typing import ClassVar, Literal

import attrs
import numpy as np
from matplotlib.figure import Figure

import neurosim as ns


@attrs.frozen
class Toy(ns.Model):
    participants: ClassVar[int] = 3

    rate: float = ns.parameter(0.5, "The learning rate.")
    epochs: int = 20
    noise: float = 0.2
    order: Literal["shuffled", "ordered"] = "shuffled"

    def network(self):
        noise = ns.GaussianNoise(self.noise)
        meaning = ns.Layer("meaning", 5, ns.Logistic(), noise=noise)
        return ns.Network(ns.Projection(ns.Layer("form", 4), meaning), scheduler=ns.Layerwise())

    def run(self, sim):
        meanings = sim.rng("meanings").random((4, 5)) < 0.5
        labels = {"kind": ["noun", "noun", "verb", "verb"]}
        words = ns.Examples({"form": np.eye(4)}, {"meaning": meanings}, labels=labels)
        learner = ns.Backprop(self.rate, momentum=0.5)
        first = sim.train(words, learner, self.epochs, order=self.order)
        second = sim.train(words, learner, self.epochs, order=self.order)
        unit = sim.network.layers["meaning"][0]
        return {
            "words": sim.test(words, record={"first": ns.Value(unit)}),
            "early": first,
            "curve": second.error,
            "error": second.error[-1],
            "weights": sim.weights("form", "meaning"),
        }

    def report(self, results):
        yield "Four [red]words[/red]."
        yield ns.Table("means", results["words"].groupby("kind")["first"].mean())
        figure = Figure(figsize=(2, 2))
        figure.subplots().plot(results["curve"].T)
        yield ns.Figure("learning", figure)
        yield ns.Claim("It learns", results["error"].mean() < 2, results["error"].mean(), 0.5)
        yield ns.Claim("It is perfect", results["error"].max() == 0)


if __name__ == "__main__":
    Toy.main()
