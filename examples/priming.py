"""Long-term word-meaning priming in the network of Rodd, Gaskell and Marslen-Wilson (2004).

Each ambiguous word is learned with its meanings at 75:25. A copy of the trained network then has
one more learning trial on the rarer meaning of half of those words. The copy and the original meet
the same noise in the test, so that trial is the only difference between them.
"""

import attrs
import numpy as np
import pandas as pd

import neurosim as ns
from neurosim.models.rodd2004 import AMBIGUITY, MEANINGS, WORD_OF, WORDS, Rodd2004

AMBIGUOUS = AMBIGUITY == "ambiguous"
IS_PRIMED = AMBIGUOUS & (np.arange(len(WORDS)) % 2 == 0)
IS_RARE = np.char.endswith(MEANINGS, "b")  # an ambiguous word's meanings are "a" and "b"


@attrs.frozen
class Priming(ns.Model):
    participants = 20

    epochs: int = ns.parameter(64, "Each shows every word four times.")
    repeats: int = ns.parameter(10, "How often each word is tested.")

    def network(self):
        return Rodd2004().network()

    def run(self, sim):
        rodd = Rodd2004()
        forms, meanings = rodd.lexicon(sim)
        lessons, learner = rodd.lessons(forms, meanings), ns.Delta(rodd.rate)
        frequency = np.select([IS_RARE, AMBIGUOUS[WORD_OF]], [1, 3], default=4)
        sim.train(lessons, learner, self.epochs, repeats=frequency)

        primed = sim.copy()
        primed.train(lessons[IS_RARE & IS_PRIMED[WORD_OF]], learner)

        labels = {"words": np.where(IS_PRIMED, "primed", "not primed")}
        words = ns.Examples({"orthography": forms}, names=WORDS, labels=labels)[AMBIGUOUS]
        known = dict(zip(MEANINGS, meanings, strict=True))
        choice = ns.Choice(sim.network.layers["semantics"], known, threshold=0.8, every=20)
        tables = []
        for name, each in {"original": sim, "copy": primed}.items():
            test = each.test(words, ticks=2000, repeats=self.repeats, record={"meaning": choice})
            trials = test.trials.drop(columns="meaning_correct")  # neither meaning is wrong
            is_rare = (trials.meaning == trials["item"] + "b").fillna(False)
            tables.append(trials.assign(network=name, rare=is_rare))
        return {"trials": pd.concat(tables)}

    def report(self, results):
        trials = results["trials"]
        summary = ns.summarise(trials, ["rare", "meaning_rt"], ["words", "network"])
        yield ns.Table("summary", summary.drop(columns=["sd", "se", "participants"]).round(3))

        pairs = trials.pivot(index=["participant", "words", "item", "repeat"], columns="network")
        rare = pairs["rare"].astype(float)
        gains = (rare["copy"] - rare["original"]).rename("gain").reset_index()
        effects = ns.summarise(gains, "gain", "words").set_index("words")
        shown = effects[["mean", "low", "high"]].round(3).reset_index()
        yield ns.Table("effects", shown, "The copy's share of rarer meanings, less the original's")
        effect = effects.loc["primed"]
        yield ns.Claim("One trial makes the rarer meaning likelier", effect.low > 0, effect["mean"])

        ax = ns.plots.means(trials, "rare", ["words", "network"])
        ax.set(ylabel="share of trials on the rarer meaning", ylim=(0, None))
        yield ns.Figure("priming", ax.figure)


if __name__ == "__main__":
    Priming.main()
