"""Retrieval from memory by interactive activation (McClelland, 1981), over any table of properties.

Each column is a pool of rival units. Each row is an instance unit, and it and its properties excite
one another. Probe with a name to recall that item, or with properties to get a generalisation.
"""

from pathlib import Path

import attrs
import numpy as np
import pandas as pd

import neurosim as ns


@attrs.frozen
class Memory(ns.Model):
    table: str = ns.parameter(
        str(Path(__file__).with_name("instruments.csv")),
        "A .csv or .tsv file, with a row for each item and its name in the first column.",
    )
    probe: str = ns.parameter("name:horn", "The units to excite, as COLUMN:VALUE+COLUMN:VALUE.")
    cycles: int = ns.parameter(100, "How long the probe lasts.")

    def network(self):
        read = pd.read_table if self.table.endswith(".tsv") else pd.read_csv
        table = read(self.table, dtype=str, keep_default_na=False, na_values="")
        unit = ns.InteractiveActivation()
        instances = ns.Layer("instances", table.iloc[:, 0], unit)
        projections = [ns.Projection(instances, instances, initial=-1)]
        for column in table:
            has = pd.get_dummies(table[column])  # items x values
            pool = ns.Layer(column, has.columns, unit)
            projections.append(ns.Projection(pool, pool, initial=-1))
            projections.append(ns.Projection(instances, pool, has, symmetric=True))
        return ns.Network(*projections, scheduler=ns.Synchronous())

    def run(self, sim):
        pools = sim.network.layers
        external = {name: np.zeros(pool.size) for name, pool in pools.items()}
        for cue in self.probe.split("+"):
            column, _, value = cue.partition(":")
            unit = sim.network.layer(column).indices(value)
            external[column][unit] = 1
        results = sim.test(
            events=[ns.Event("probe", self.cycles, external=external)],
            record={name: ns.Trace(pool) for name, pool in pools.items()},
        )
        rows = [
            (name, unit, cycle, activation)
            for name, pool in pools.items()
            for cycle, state in enumerate(results[name].reshape(-1, pool.size))
            for unit, activation in zip(pool.names, state, strict=True)
        ]
        return {"activations": pd.DataFrame(rows, columns=["pool", "unit", "cycle", "activation"])}

    def report(self, results):
        course = results["activations"].pivot_table("activation", ["pool", "unit"], "cycle")
        active = course[course[self.cycles] > 0].sort_values(self.cycles, ascending=False)
        yield ns.Table("retrieved", active[self.cycles].reset_index(name="activation"))

        names = [f"{pool}: {unit}" for pool, unit in active.index]
        ax = ns.plots.raster(active.T, names)
        yield ns.Figure("interactive_activation", ax.figure)


if __name__ == "__main__":
    Memory.main()
