"""Exclusive or, learned by backpropagation.

The starting weights are those of McClelland and Rumelhart's Handbook, so its numbers come out
exactly.
"""

import attrs

import neurosim as ns

HANDBOOK = {"epoch": 289, "trial": 298}  # when its error falls below the criterion


@attrs.frozen
class Xor(ns.Model):
    rate: float = ns.parameter(0.5, "The learning rate.")
    momentum: float = ns.parameter(0.9, "The share of each step carried into the next.")
    update_every: str = ns.parameter("epoch", "When the weights change: epoch or trial.")

    def network(self):
        bits = ns.Layer("bits", ["left", "right"])
        hidden = ns.Layer("hidden", 2, ns.Logistic(), bias=[-0.276589, -0.402498])
        answer = ns.Layer("answer", 1, ns.Logistic(), bias=[0.279299])
        return ns.Network(
            ns.Projection(bits, hidden, [[0.432171, -0.038413], [0.448781, 0.036489]]),
            ns.Projection(hidden, answer, [[0.272080], [0.081714]]),
            scheduler=ns.Layerwise(),
        )

    def run(self, sim):
        patterns = ns.Examples(
            inputs={"bits": [[0, 0], [0, 1], [1, 0], [1, 1]]},
            targets={"answer": [0, 1, 1, 0]},
            names=["00", "01", "10", "11"],
        )
        learner = ns.Backprop(self.rate, momentum=self.momentum, update_every=self.update_every)
        # Our error is half the sum of squares, so this is the Handbook's criterion of 0.04.
        history = sim.train(patterns, learner, epochs=1000, order="ordered", criterion=0.02)
        results = sim.test(patterns, record={"answer": ns.Value(sim.network.layers["answer"])})
        return {"epochs": history.epochs, "trials": results.trials}

    def scores(self, results):
        return {"epochs": results["epochs"].epoch.max()}

    def report(self, results):
        yield ns.Table("answers", results["trials"])
        if theirs := HANDBOOK.get(self.update_every):
            ours = self.scores(results)["epochs"]
            yield ns.Claim("Training stops at the Handbook's epoch", ours == theirs, ours, theirs)

        figure, (left, right) = ns.plots.subplots(1, 2)
        ns.plots.architecture(self.network(), ax=left)
        ns.plots.learning_curves(results["epochs"], ax=right)
        yield ns.Figure("xor", figure)


if __name__ == "__main__":
    Xor.main()
