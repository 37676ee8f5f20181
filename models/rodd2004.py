"""Rodd, Gaskell & Marslen-Wilson (2004): the ambiguity disadvantage and the sense benefit.

One attractor network is slower for words with unrelated meanings (bark) and faster for words with
many related senses (twist).

The paper's printed learning rate (5/300) and training length (64 epochs) do not give its results:
about half the words never reach a decision. Doubling both does, so `rate` and `epochs` default to
the doubled values, which were found by a search against its Table 1. To run it as printed:

    neurosim run rodd2004 --set rate=0.0166667 --set epochs=64

Rodd, J. M., Gaskell, M. G., & Marslen-Wilson, W. D. (2004). Modelling the effects of semantic
ambiguity in word recognition. Cognitive Science, 28, 89-104.
"""

import math
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

import attrs
import numpy as np
import pandas as pd

import neurosim as ns

FORM_UNITS, FORM_ON = 100, 10
MEANING_UNITS, MEANING_ON, MANY_SENSES_ON = 200, 20, 25
WORDS_PER_CELL = 8
UPDATES, SAMPLE_EVERY = 2000, 20
FEATURES_OFF = np.arange(5)  # the distances from a meaning at which its basin is probed

TABLE_1 = {  # the paper's mean decision times
    ("ambiguous", "few"): 391,
    ("unambiguous", "few"): 157,
    ("ambiguous", "many"): 205,
    ("unambiguous", "many"): 127,
}
CELLS = [f"{ambiguity}, {senses} senses" for ambiguity, senses in TABLE_1]
AMBIGUITY, SENSES = np.repeat(list(TABLE_1), WORDS_PER_CELL, axis=0).T
WORDS = np.array([f"{a}-{s}-{i + 1}" for a, s in TABLE_1 for i in range(WORDS_PER_CELL)])
NONWORDS = [f"nonword-{i + 1}" for i in range(len(WORDS))]
MEANING_COUNTS = np.where(AMBIGUITY == "ambiguous", 2, 1)
WORD_OF = np.repeat(np.arange(len(WORDS)), MEANING_COUNTS)  # for each meaning
MEANINGS = [f"{word}{m}" for word, n in zip(WORDS, MEANING_COUNTS, strict=True) for m in "ab"[:n]]


def pick(rng: np.random.Generator, among: np.ndarray, count: Any) -> np.ndarray:
    """In each row, a random `count` of the units that are true in `among`."""
    ranks = np.where(among, rng.random(among.shape), np.inf).argsort().argsort()
    return ranks < np.reshape(count, (-1, 1))


def stress(drive: float) -> float:
    """1 for an input of 0 or 1, falling to 0 at the threshold. Inputs beyond count as 0 or 1."""
    if drive <= 0 or drive >= 1:
        return 1.0
    return drive * math.log2(drive) + (1 - drive) * math.log2(1 - drive) + 1


@attrs.frozen
class Swap(ns.Noise):
    """The paper's Note 1: a sense trades `count` of its meaning's features for arbitrary ones."""

    count: int = 0

    def apply_to_pattern(self, values: Any, rng: Any) -> None:
        base = values.copy()
        for old in (1.0, 0.0):
            changed = 0
            while changed < self.count:
                unit = int(rng.random() * len(values))
                if base[unit] == old and values[unit] == old:
                    values[unit] = 1 - old
                    changed += 1


@attrs.frozen
class Rodd2004(ns.Model):
    """Rodd, Gaskell & Marslen-Wilson (2004): unrelated meanings slow a word; senses speed it."""

    participants: ClassVar[int] = 100
    targets: ClassVar[Mapping[str, float]] = {f"{a}_{s}": rt for (a, s), rt in TABLE_1.items()}

    rate: float = ns.parameter(10 / 300, "The learning rate, calibrated. The paper prints 5/300.")
    epochs: int = ns.parameter(128, "Each shows a word twice. Calibrated: the paper prints 64.")
    noise: float = ns.parameter(0.15, "The chance that a signal is lost in testing; 0 for none.")
    swaps: int = ns.parameter(
        0,
        "Above 0, Note 1's control: a sense swaps this many of 20 features for arbitrary ones.",
        validator=attrs.validators.in_(range(MEANING_ON + 1)),
    )

    def network(self) -> ns.Network:
        orthography = ns.Layer("orthography", FORM_UNITS)
        semantics = ns.Layer("semantics", MEANING_UNITS, ns.Threshold(0.5))
        failure = ns.TransmissionFailure(self.noise, name="failure", during="test")
        return ns.Network(
            ns.Projection(orthography, semantics, initial=0, noise=failure),
            ns.Projection(semantics, semantics, initial=0, noise=failure),
            scheduler=ns.Asynchronous(),
        )

    def lexicon(self, sim: ns.Simulator) -> tuple[np.ndarray, np.ndarray]:
        """This participant's own 32 forms and 48 meanings."""
        rng = sim.rng("lexicon")
        sizes = np.where((SENSES[WORD_OF] == "many") & (not self.swaps), MANY_SENSES_ON, MEANING_ON)
        forms = pick(rng, np.ones((len(WORDS), FORM_UNITS), bool), FORM_ON)
        return forms, pick(rng, np.ones((len(MEANINGS), MEANING_UNITS), bool), sizes)

    def lessons(self, forms: np.ndarray, meanings: np.ndarray) -> ns.Examples:
        """Each meaning with its form. A many-sense meaning differs at every presentation."""
        lessons = ns.Examples(
            inputs={"orthography": forms[WORD_OF]},
            targets={"semantics": meanings},
            names=MEANINGS,
            labels={"swaps": self.swaps * (SENSES[WORD_OF] == "many")},
            target_noise={"semantics": ns.Subset(MEANING_ON)},
        )
        if not self.swaps:
            return lessons
        event = ns.Event(set={"swap.count": "swaps"})
        return lessons.replace(target_noise={"semantics": Swap(name="swap")}, events=[event])

    def run(self, sim: ns.Simulator) -> Mapping[str, Any]:
        forms, meanings = self.lexicon(sim)
        twice_a_word = 2 // MEANING_COUNTS[WORD_OF]
        lessons = self.lessons(forms, meanings)
        sim.train(lessons, ns.Delta(self.rate), self.epochs, repeats=twice_a_word)

        # A nonword keeps half of a word's form.
        rng = sim.rng("nonwords")
        nonwords = pick(rng, forms, FORM_ON // 2) | pick(rng, ~forms, FORM_ON // 2)
        strings = ns.Examples({"orthography": np.r_[forms, nonwords]}, names=[*WORDS, *NONWORDS])
        semantics = sim.network.layers["semantics"]
        on, stability = semantics.count_above(0.5), semantics.drive.map(stress).sum()
        record = {
            "rt": ns.Latency(on >= 10),
            "on": ns.Trace(on, every=SAMPLE_EVERY),
            "stress": ns.Trace(stability, every=SAMPLE_EVERY),
            "end": ns.Value(semantics.activation),
        }
        test = sim.test(strings, ticks=UPDATES, record=record)
        rt, nonword_rt = np.split(test["rt"], 2)
        end, nonword_end = np.split(test["end"] > 0.5, 2)

        # Correct: at least 15 of one meaning's features are on, and no other unit is.
        fits = (end[WORD_OF].sum(axis=1) >= 15) & ~(end[WORD_OF] & ~meanings).any(axis=1)
        correct = np.bincount(WORD_OF, weights=fits) > 0

        # A basin's shape: the stress at an unambiguous word's meaning, with some features off.
        single = np.flatnonzero(AMBIGUITY[WORD_OF] == "unambiguous").repeat(len(FEATURES_OFF))
        off = pick(sim.rng("basins"), meanings[single], np.resize(FEATURES_OFF, len(single)))
        probes = ns.Examples(
            {"orthography": forms[WORD_OF[single]], "near": meanings[single] ^ off}
        )
        placed = ns.Event(ticks=0, start={"semantics": "near"})
        basins = sim.test(probes, events=[placed], record={"stress": ns.Value(stability)})["stress"]

        words = {"item": WORDS, "ambiguity": AMBIGUITY, "senses": SENSES}
        words |= record["rt"].columns("rt", rt) | {"correct": correct}
        return {
            "words": pd.DataFrame(words),
            "on": cell_means(test["on"][: len(WORDS)]),
            "stress": cell_means(test["stress"][: len(WORDS)]),
            "basins": cell_means(basins.reshape(-1, len(FEATURES_OFF))),
            "nonwords_on": test["on"][len(WORDS) :].mean(axis=0),
            "nonwords_decided": np.isfinite(nonword_rt).mean(),
            "nonwords_settled": (nonword_end.sum(axis=1) >= 15).mean(),
        }

    def scores(self, results: Mapping[str, Any]) -> Mapping[str, float]:
        words = results["words"].astype({"rt": float})
        means = words.groupby(["ambiguity", "senses"]).rt.mean()
        accuracy = {"correct": words.correct.mean(), "timeouts": words.rt_timeout.mean()}
        return {f"{a}_{s}": means[a, s] for a, s in TABLE_1} | accuracy

    def report(self, results: Mapping[str, Any]) -> Iterator[Any]:
        yield (
            f"Learning rate {self.rate * 300:.3g}/300, {self.epochs} epochs. The defaults, 10/300 "
            "and 128, are calibrated: twice what the paper prints. As printed, about half the "
            "words never reach a decision:\n"
            "  neurosim run rodd2004 --set rate=0.0166667 --set epochs=64"
        )
        yield from report_decisions(results["words"])
        yield from report_settling(results)


def cell_means(rows: np.ndarray) -> np.ndarray:
    return rows.reshape(-1, WORDS_PER_CELL, rows.shape[1]).mean(axis=1)


def report_decisions(words: pd.DataFrame) -> Iterator[Any]:
    """Table 1, accuracy and the ANOVA. As in the paper, trials with no decision are left out."""
    from statsmodels.formula.api import ols  # slow to import

    words = words.astype({"rt": float})
    cells = words.groupby(["ambiguity", "senses"], sort=False)
    table = cells.agg(
        ours=("rt", "mean"), se=("rt", "sem"), timeouts=("rt_timeout", "sum"),
        correct=("correct", "mean"),
    )  # fmt: skip
    table.insert(0, "paper", pd.Series(TABLE_1))
    shown = table.round({"ours": 1, "se": 1, "correct": 3}).reset_index()
    yield ns.Table("table1", shown, "Table 1: updates until 10 semantic units are on")
    for cell, paper, ours in zip(CELLS, table.paper, table.ours, strict=True):
        text = f"Table 1, {cell}: within 10% of the paper"
        yield ns.Claim(text, abs(ours / paper - 1) <= 0.1, f"{ours:.0f}", paper)
    correct = words.correct.mean()
    text = "At least 98% of words settle on a meaning of theirs"
    yield ns.Claim(text, correct >= 0.98, f"{correct:.1%}", "99.8%")

    # With factors coded as -1 and 1, each term's t squared is its Type III F.
    effects = {
        "ambiguous": ("Ambiguous words are slower", 980),
        "few": ("Words with many senses are faster", 470),
        "ambiguous:few": ("The sense benefit is larger for ambiguous words", 136),
    }
    anova = pd.DataFrame({"paper F": [f for _, f in effects.values()]}, index=list(effects))
    anova[["F", "df", "p", "slope"]] = np.nan
    if (cells.rt.count() > 1).all():
        words["ambiguous"] = np.where(words.ambiguity == "ambiguous", 1, -1)
        words["few"] = np.where(words.senses == "few", 1, -1)
        fit = ols("rt ~ ambiguous * few", words).fit()
        anova = anova.assign(F=fit.tvalues**2, df=fit.df_resid, p=fit.pvalues, slope=fit.params)
    shown = anova.drop(columns="slope").round({"F": 1}).reset_index(drop=True)
    shown.insert(0, "effect", ["ambiguity", "senses", "ambiguity x senses"])
    yield ns.Table("anova", shown, "ANOVA on decision times")
    for (text, paper), row in zip(effects.values(), anova.itertuples(), strict=True):
        held = row.slope > 0 and row.p < 0.001
        yield ns.Claim(f"{text} (p < .001)", held, f"F = {row.F:.0f}", f"F = {paper}")


def report_settling(results: Mapping[str, Any]) -> Iterator[Any]:
    """Nonwords and Figures 1 to 3."""
    updates = np.arange(0, UPDATES + 1, SAMPLE_EVERY)
    curves = np.concatenate([results["on"], results["nonwords_on"][:, None]], axis=1)
    # Conditions are drawn in their labels' alphabetical order, so these share their colours.
    kinds, senses = [*CELLS, "word-like nonwords"], ["few senses", "many senses"]
    for name, values, labels, x, xlabel, ylabel in [
        ("fig1", curves, kinds, updates, "updates", "semantic units on"),
        ("fig2", -results["stress"], CELLS, updates, "updates", "minus stress"),
        ("fig3", -results["basins"], senses, FEATURES_OFF, "features turned off", "minus stress"),
    ]:
        figure, ax = ns.plots.subplots(size=(6.5, 3.6))
        ns.plots.traces(values, by=labels, x=x, xlabel=xlabel, ylabel=ylabel, ax=ax)
        yield ns.Figure(name, figure)

    nonwords = curves.mean(axis=0)[-1]
    decided, settled = results["nonwords_decided"].mean(), results["nonwords_settled"].mean()
    text = "Fig. 1: nonwords give passing peaks, on average under the 10 units of a decision"
    ours = f"{nonwords[-1]:.1f} on at the end; {decided:.0%} touch 10; {settled:.1%} end with 15"
    yield ns.Claim(text, nonwords.max() < 10 and settled < 0.05, ours, "a low plateau")

    # Rows are in the order of Table 1, so the odd ones are the unambiguous words.
    on, stability = results["on"].mean(axis=0), results["stress"].mean(axis=0)
    early, late = (updates > 0) & (updates <= 200), updates >= 1500
    for name, what, (few, many) in [
        ("Fig. 1", "more units on", on[1::2]),
        ("Fig. 2", "more stability", stability[1::2]),
    ]:
        gains = (many - few)[early].mean(), (many - few)[late].mean()
        text = f"{name}: many senses give unambiguous words {what} early, and the reverse late"
        yield ns.Claim(text, gains[0] > 0 > gains[1], "{:+.1f}, then {:+.1f}".format(*gains))
    lead = (stability[1::2] - stability[::2]).min()
    text = "Fig. 2: unambiguous words are more stable throughout"
    yield ns.Claim(text, lead > 0, f"by at least {lead:.1f}")
    few, many = results["basins"].mean(axis=0)
    text = "Fig. 3: few-sense basins are deeper at the centre, and many-sense basins are wider"
    ours = f"few {few[0]:.0f} to {few[-1]:.0f}; many {many[0]:.0f} to {many[-1]:.0f}"
    yield ns.Claim(text, few[0] > many[0] and few[-1] < many[-1], ours)


if __name__ == "__main__":
    Rodd2004.main()
