"""How many memories a Hopfield (1982) network can hold.

Random memories are stored a few at a time. After each lot, the network is started at a stored
memory and left to settle, to see whether it stays there.
"""

import attrs
import pandas as pd

import neurosim as ns


@attrs.define
class Neuron(ns.Unit):
    """Unlike `ns.Threshold`, it stays as it is when its input is exactly 0."""

    off: float = 0.0

    def update(self, net):
        if net != 0:
            self.activation = 1.0 if net > 0 else self.off


@attrs.frozen
class Capacity(ns.Model):
    participants = 50
    units: int = ns.parameter(100, "The size of the network.")
    bipolar: bool = ns.parameter(False, "Units of -1 or 1, in place of Hopfield's 0 or 1.")
    loads: tuple[float, ...] = ns.parameter(
        (0.02, 0.06, 0.10, 0.14, 0.18, 0.22), "The numbers of memories to try, for each unit."
    )
    probes: int = ns.parameter(25, "The most memories to test at each load.")

    def network(self):
        layer = ns.Layer("state", self.units, Neuron(off=-1 if self.bipolar else 0))
        return ns.Network(ns.Projection(layer, layer, initial=0), scheduler=ns.Asynchronous())

    def run(self, sim):
        layer = sim.network.layers["state"]
        counts = sorted({round(load * self.units) for load in self.loads})
        patterns = sim.rng("memories").choice([layer.unit.off, 1], (counts[-1], self.units))
        memories = ns.Examples(inputs={"state": patterns}, targets={"state": patterns})
        learner = ns.Hebb(rate=1) if self.bipolar else ns.Hopfield()

        recall = ns.Event("recall", 1000 * self.units, start={"state": "state"}, until=ns.settled())
        agreement = (layer.activation == layer.target).mean()
        record = {"overlap": ns.Value(2 * agreement - 1), "exact": ns.Value(agreement == 1)}
        tables = []
        for stored, count in zip([0, *counts], counts, strict=False):
            sim.train(memories[stored:count], learner, ticks=1)
            results = sim.test(memories[:count][: self.probes], events=[recall], record=record)
            tables.append(results.trials.assign(memories=count))
        return {"recall": pd.concat(tables)}

    def report(self, results):
        recall = results["recall"]
        yield ns.Table(
            "capacity", recall.groupby("memories")[["exact", "overlap"]].mean().reset_index()
        )
        if self.units == 100 and not self.bipolar and 0.1 in self.loads:
            ours = recall.exact[recall.memories == 10].mean()
            yield ns.Claim("About 0.6 of 10 memories are exact", abs(ours - 0.6) < 0.1, ours, 0.6)

        figure, (left, right) = ns.plots.subplots(1, 2)
        ns.plots.means(recall, "exact", by="memories", ax=left)
        ns.plots.means(recall, "overlap", by="memories", ax=right)
        yield ns.Figure("hopfield", figure)


if __name__ == "__main__":
    Capacity.main()
