"""The Necker cube as constraint satisfaction (Rumelhart, Smolensky, McClelland & Hinton, 1986).

Each unit is a hypothesis about one corner, in one of the two ways of seeing the cube. Graded units
climb to the nearest peak of goodness. With a temperature, the units are those of a Boltzmann
machine, which visits each state in proportion to exp(goodness / temperature).
"""

from itertools import product

import attrs
import numpy as np

import neurosim as ns

CORNERS = list(product(("front", "back"), ("upper", "lower"), ("left", "right")))
UNITS = list(product("AB", CORNERS))
STRENGTH = 0.4
BIAS = 0.5 * STRENGTH
WHOLE = 6.35  # only one whole cube, at 6.4, has more goodness than this


def constraint(one, other):
    """Neighbours in a cube agree. Across cubes, a corner rivals itself and its depth reversal."""
    (cube, corner), (other_cube, other_corner) = one, other
    if cube == other_cube:
        return 1.0 if len(set(corner) - set(other_corner)) == 1 else 0.0
    return -1.5 if corner[1:] == other_corner[1:] else 0.0


WEIGHTS = STRENGTH * np.array([[constraint(one, other) for other in UNITS] for one in UNITS])


def goodness(states):
    return np.sum((states @ WEIGHTS / 2 + BIAS) * states, axis=-1)


@attrs.frozen
class Necker(ns.Model):
    temperature: float = ns.parameter(0.0, "Above 0, the units are binary and stochastic.")
    updates: int = ns.parameter(800, "Updates of one unit in each run.")
    runs: int = ns.parameter(1000, "How many times the cube is shown.")

    def network(self):
        if self.temperature:
            unit = ns.StochasticBinary(self.temperature)
        else:
            unit = ns.InteractiveActivation(
                minimum=0, rest=0, decay=0, excitation_gain=1, inhibition_gain=1
            )
        names = [" ".join([cube, *corner]) for cube, corner in UNITS]
        corners = ns.Layer("corners", names, unit, bias=BIAS)
        return ns.Network(ns.Projection(corners, corners, WEIGHTS), scheduler=ns.Asynchronous())

    def run(self, sim):
        record = {"states": ns.Trace(sim.network.layers["corners"])}
        results = sim.test(ticks=self.updates, repeats=self.runs, record=record)
        return {"goodness": goodness(results["states"]), "first": results["states"][0]}

    def scores(self, results):
        ends = results["goodness"][..., -1]
        return {"whole": np.mean(ends > WHOLE), "goodness": ends.mean()}

    def report(self, results):
        courses = np.concatenate(results["goodness"])  # runs x updates
        whole = courses[:, -1] > WHOLE
        share, mean = self.scores(results).values()
        yield f"{share:.1%} of runs end on one whole cube, and the mean goodness is {mean:.3f}."
        if expected := {0: 0.675, 0.5: 0.0686}.get(self.temperature):
            # The Handbook's share is itself a sample, of 1000 runs; that at 0.5 is exact.
            weight = 1 / len(whole) + (0 if self.temperature else 1 / 1000)
            near = abs(share - expected) < 3 * np.sqrt(expected * (1 - expected) * weight)
            yield ns.Claim("That share is within three standard errors", near, share, expected)

        figure, (left, right) = ns.plots.subplots(1, 2, size=(10, 3.6))
        ns.plots.raster(results["first"][0], self.network().layers["corners"], ax=left)
        endings = np.where(whole, "ends on a whole cube", "ends on parts of both")
        ns.plots.traces(courses, by=endings, ylabel="goodness", ax=right)
        yield ns.Figure("necker", figure)


if __name__ == "__main__":
    Necker.main()
