"""A continuous attractor network, trained through time, lesioned at rising severity and retrained.

Forms map to arbitrary meanings through a hidden layer, and clean-up units pull each meaning into
shape. Connections are cut either on the way in or in the clean-up loop. Each lesion takes in the
milder ones, and stays in place while the network relearns.
"""

import itertools

import attrs
import numpy as np
import pandas as pd

import neurosim as ns

WORDS = [f"word{k + 1}" for k in range(40)]
SITES = ["hidden->meaning", "cleanup->meaning"]
SEVERITIES = [0, 0.1, 0.2, 0.3, 0.5, 0.7]


def patterns(rng, size, on):
    return rng.permuted(np.tile(np.arange(size) < on, (len(WORDS), 1)), axis=1)


@attrs.frozen
class Lesion(ns.Model):
    participants = 10

    epochs: int = ns.parameter(300, "Training before the lesion.")
    retraining: int = ns.parameter(20, "Epochs of training after it.")
    rate: float = ns.parameter(0.003, "The learning rate.")

    def network(self):
        small, timed = ns.Uniform(-0.3, 0.3), {"dt": 0.25, "integrate": "input"}
        form = ns.Layer("form", 30)
        noise = ns.GaussianNoise(0.3, during="train")  # gives the clean-up units work to do
        hidden = ns.Layer("hidden", 15, ns.Logistic(), bias=small, activation_noise=noise, **timed)
        meaning = ns.Layer("meaning", 50, ns.Logistic(), bias=-1.5, **timed)
        cleanup = ns.Layer("cleanup", 30, ns.Logistic(), bias=small, **timed)
        links = [(form, hidden), (hidden, meaning), (meaning, cleanup), (cleanup, meaning)]
        return ns.Network(*(ns.Projection(*e, small) for e in links), scheduler=ns.Synchronous())

    def run(self, sim):
        rng = sim.rng("lexicon")
        forms, meanings = patterns(rng, 30, on=6), patterns(rng, 50, on=10)
        words = ns.Examples(
            inputs={"form": forms},
            targets={"meaning": meanings},
            names=WORDS,
            events=[ns.Event(ticks=20, grace=12)],  # the error counts for the last 8 ticks
        )
        learner = ns.Backprop(self.rate, momentum=0.9, loss=ns.CrossEntropy(), update_every=10)
        sim.train(words, learner, self.epochs)

        known = dict(zip(WORDS, meanings, strict=True))
        record = {"said": ns.Choice(sim.network.layers["meaning"], known, threshold=0.8)}
        tables = []
        for site, severity in itertools.product(SITES, SEVERITIES):
            patient = sim.copy()
            patient[site].lesion(severity)
            lesioned = patient.test(words, record=record).trials.assign(stage="lesioned")
            patient.train(words, learner, self.retraining)
            retrained = patient.test(words, record=record).trials.assign(stage="retrained")
            tables += [each.assign(site=site, severity=severity) for each in (lesioned, retrained)]
        return {"trials": pd.concat(tables)}

    def report(self, results):
        trials, by = results["trials"], ["site", "stage", "severity"]
        summary = ns.summarise(trials, "said_correct", by)
        accuracy = summary.pivot(index=by[:2], columns="severity", values="mean")
        yield ns.Table("accuracy", accuracy.round(2).rename(columns=str).reset_index(), "Accuracy")
        errors = trials[~trials.said_correct]
        wrong = (~errors.said_rt_timeout).sum()
        yield f"Errors: {len(errors) - wrong} with no response, and {wrong} with another word."

        figure, axes = ns.plots.subplots(1, len(SITES), sharey=True)
        for ax, site in zip(axes, SITES, strict=True):
            for stage, rows in summary[summary.site == site].groupby("stage"):
                ax.plot(rows.severity, rows["mean"], "o-", markersize=3, label=stage)
                ax.fill_between(rows.severity, rows.low, rows.high, alpha=0.2, linewidth=0)
            ax.set(title=site, xlabel="share of connections cut")
        axes[0].set_ylabel("share of words correct")
        axes[0].legend(frameon=False)
        yield ns.Figure("lesion", figure)


if __name__ == "__main__":
    Lesion.main()
