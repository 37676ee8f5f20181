"""Mayberry & Miikkulainen (1994): a parser whose reading of "threw the ball" flips word by word.

A simple recurrent network learns how often each sense went with the words so far, and so moves
between "tossed a baseball" and "hosted a dance" within one sentence. To give it one of your own:

    neurosim run mayberry --set sentence="the coach threw the ball in the ballroom for the vips"

The paper gives no order for its sentences. Here they are shuffled, but in the last 45 epochs the
two readings take turns. That is our choice: with a plain shuffle (--set alternate=false), the last
few sentences pull every sense their way, and the sense error is larger and far more variable.

Mayberry, M. R., & Miikkulainen, R. (1994). Lexical disambiguation based on distributed
representations of context frequency. Proceedings of the 16th Annual Conference of the Cognitive
Science Society.
"""

import functools
import itertools
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

import attrs
import numpy as np
import pandas as pd

import neurosim as ns

# Each role's fillers, from the baseball sense (0) to the dance sense (1) in equal steps.
FILLERS = {
    "agent": ["pitcher", "coach", "visitor", "diplomat", "emcee"],
    "act": ["tossed", "hosted"],
    "patient": ["baseball", "dance"],
    "location": ["ballpark", "stadium", "court", "clubroom", "ballroom"],
    "recipient": ["fans", "press", "victor", "vips", "princess"],
}
SENSES = {word: i / (len(row) - 1) for row in FILLERS.values() for i, word in enumerate(row)}
FEATURES = {  # the words that have each; an eighth feature is the sense
    "ball": ["ball", *FILLERS["patient"]],
    "verb": ["threw", "thrown", *FILLERS["act"]],
    "other": ["the", "was"],
    "preposition": ["in", "for", "by"],
    "location": ["in", *FILLERS["location"]],
    "recipient": ["for", *FILLERS["recipient"]],
    "agent": ["by", *FILLERS["agent"]],
}
LEXICON = {
    word: np.array([*(word in words for words in FEATURES.values()), SENSES.get(word, 0.5)])
    for word in itertools.chain(*FEATURES.values())
}
TEMPLATES = {
    "active": "the {} threw the ball in the {} for the {}",
    "passive": "the ball was thrown in the {1} for the {2} by the {0}",
}
COPIES = 12  # of each sentence in the corpus
FIGURES = {
    "fig2": "the diplomat threw the ball in the ballpark for the princess",
    "fig3": "the ball was thrown in the clubroom for the fans by the emcee",
}


def words_of(sentence: str) -> list[str]:
    words = sentence.lower().strip(" .").split()
    if not words:
        raise ns.NeurosimError("The sentence has no words.")
    for word in words:
        if word not in LEXICON:
            raise ns.NeurosimError(f"The parser knows no {word!r}, only: {', '.join(LEXICON)}.")
    return words


def encode(sentence: str) -> np.ndarray:
    """Words x features."""
    return np.array([LEXICON[word] for word in words_of(sentence)])


@functools.cache
def corpus() -> ns.Examples:
    """Each sentence in each sense. Its content words' mean sense shares out its 12 copies."""
    rows = []
    for voice, *content in itertools.product(
        TEMPLATES, FILLERS["agent"], FILLERS["location"], FILLERS["recipient"]
    ):
        agent, location, recipient = content
        dances = round(COPIES * np.mean([SENSES[word] for word in content]))
        for act, patient, n in ("tossed", "baseball", COPIES - dances), ("hosted", "dance", dances):
            frame = encode(f"{agent} {act} {patient} {location} {recipient}").ravel()
            rows.append((TEMPLATES[voice].format(*content), voice, patient, n, frame))
    table = pd.DataFrame(rows, columns=["sentence", "voice", "reading", "copies", "frame"])
    table = table[table.copies > 0]
    return ns.Examples(
        inputs={"word": [encode(sentence) for sentence in table.sentence]},
        targets={"roles": np.stack(table.frame)},
        names=table.sentence + " (" + table.reading + ")",
        labels=table.drop(columns="frame"),
    )


def in_turns(examples: ns.Examples, rng: np.random.Generator) -> ns.Examples:
    """Every copy, shuffled but with no run of one reading, which would pull all senses its way."""
    copies = rng.permutation(np.repeat(np.arange(len(examples)), examples.labels["copies"]))
    is_dance = examples.labels["reading"][copies] == "dance"
    return examples[np.column_stack([copies[~is_dance], copies[is_dance]]).ravel()]


@functools.cache
def theory() -> pd.DataFrame:
    """For each word of each sentence, the share of dances among corpus sentences that begin so."""
    table = pd.DataFrame(corpus().labels).rename(columns={"sentence": "item"})
    seen, dances = Counter[tuple[str, ...]](), Counter[tuple[str, ...]]()
    rows = {}
    for item, voice, reading, copies in table.itertuples(index=False):
        for start in itertools.accumulate((word,) for word in item.split()):
            seen[start] += copies
            dances[start] += copies * (reading == "dance")
            rows[item, voice, len(start), start[-1]] = start
    words = pd.DataFrame(list(rows), columns=["item", "voice", "position", "word"])
    return words.assign(theory=[dances[start] / seen[start] for start in rows.values()])


def read(sim: ns.Simulator, sentences: list[str]) -> np.ndarray:
    """The output after each word of each sentence in turn: words x roles x features."""
    examples = ns.Examples(inputs={"word": [encode(each) for each in sentences]}, names=sentences)
    trace = ns.Trace(sim.network.layers["roles"], at="event")
    outputs = sim.test(examples, record={"roles": trace})["roles"]
    is_word = ~np.isnan(outputs[..., 0])  # shorter sentences are padded
    return outputs[is_word].reshape(-1, len(FILLERS), len(FEATURES) + 1)


def sense_of(outputs: np.ndarray) -> np.ndarray:
    """The mean of the act's and the patient's sense units."""
    return outputs[:, 1:3, -1].mean(axis=1, dtype=float)


def parse(sim: ns.Simulator, sentence: str) -> pd.DataFrame:
    """After each word of any sentence: the sense, and the filler nearest to each role's output."""
    outputs, words = read(sim, [sentence]), words_of(sentence)
    table = {"position": range(1, len(words) + 1), "word": words, "sense": sense_of(outputs)}
    for slot, (role, fillers) in enumerate(FILLERS.items()):
        distances = np.linalg.norm(outputs[:, [slot]] - encode(" ".join(fillers)), axis=2)
        table[role] = np.take(fillers, distances.argmin(axis=1))
    return pd.DataFrame(table)


@attrs.frozen
class Mayberry(ns.Model):
    """Mayberry & Miikkulainen (1994): a recurrent parser flips between a word's senses."""

    participants: ClassVar[int] = 4
    targets: ClassVar[Mapping[str, float]] = {"unit_error": 0.024, "sense_error": 0.0114}

    hidden: int = ns.parameter(60, "Hidden units.")
    rate: float = ns.parameter(0.5, "The learning rate. It falls at epochs 100, 150 and 155.")
    epochs: int = ns.parameter(200, "Passes through the 3000 sentences.")
    bias: bool = ns.parameter(False, "Whether units have biases. The paper does not say.")
    alternate: bool = ns.parameter(
        True, "After epoch 155, let the two readings take turns. The paper gives no order."
    )
    sentence: str = ns.parameter(
        FIGURES["fig2"],
        "A sentence to show the sense and case roles of, word by word.",
        validator=lambda model, field, sentence: words_of(sentence),
    )

    def network(self) -> ns.Network:
        features = [*FEATURES, "sense"]
        slots = [f"{role}_{feature}" for role in FILLERS for feature in features]
        word = ns.Layer("word", features)
        hidden = ns.Layer("hidden", self.hidden, ns.Logistic(), bias=self.bias)
        previous = ns.Context("previous", of=hidden, start=0)
        roles = ns.Layer("roles", slots, ns.Logistic(), bias=self.bias)
        return ns.Network(
            ns.Projection(word, hidden, initial=ns.Uniform(-1, 1)),
            ns.Projection(previous, hidden, initial=ns.Uniform(-1, 1)),
            ns.Projection(hidden, roles, initial=ns.Uniform(-1, 1)),
            scheduler=ns.Layerwise(),
        )

    def vocabulary(self, sim: ns.Simulator) -> Mapping[str, Any]:
        roles = {role: {word: LEXICON[word] for word in words} for role, words in FILLERS.items()}
        return {"word": LEXICON, "roles": roles}

    def train(self, sim: ns.Simulator) -> None:
        """Backpropagation one step deep, after every word, towards the whole sentence's roles."""
        r = self.rate
        rate = ns.Schedule({0: r, 100: r / 5, 150: r / 10, 155: r / 50}, per="epoch")
        learner = ns.Backprop(rate=rate, depth=1, update_every="tick")
        shuffled = min(self.epochs, 155) if self.alternate else self.epochs
        sim.train(corpus(), learner, epochs=shuffled, repeats="copies")
        if self.epochs > shuffled:
            turns = in_turns(corpus(), sim.rng("order"))
            sim.train(turns, learner, epochs=self.epochs - shuffled, order="ordered")

    def run(self, sim: ns.Simulator) -> Mapping[str, Any]:
        self.train(sim)
        senses = theory().copy()
        senses.insert(4, "sense", sense_of(read(sim, list(senses["item"].unique()))))
        roles = sim.network.layers["roles"]
        error = ns.Value(abs(roles.activation - roles.target).mean())
        errors = sim.test(corpus(), record={"error": error})["error"]
        return {
            "senses": senses,
            "parse": parse(sim, self.sentence),
            "unit_error": np.average(errors, weights=corpus().labels["copies"]),
        }

    def scores(self, results: Mapping[str, Any]) -> Mapping[str, float]:
        error = abs(results["senses"].sense - results["senses"].theory)
        return {"unit_error": results["unit_error"].mean(), "sense_error": error.mean()}

    def report(self, results: Mapping[str, Any]) -> Iterator[Any]:
        if self.alternate:
            yield (
                "After epoch 155 the two readings take turns: our choice, as the paper gives no "
                "order. With a plain shuffle, the sense error is larger, and often over 0.018:\n"
                "  neurosim run mayberry --set alternate=false"
            )
        senses, parses = results["senses"], results["parse"]
        error = abs(senses.sense - senses.theory)
        by_voice, unit_error = error.groupby(senses.voice).mean(), results["unit_error"].mean()
        errors = {
            "measure": ["unit error", "sense error", "sense error, active", "sense error, passive"],
            "paper": [0.024, 0.0114, 0.0122, 0.0107],
            "ours": [unit_error, error.mean(), by_voice["active"], by_voice["passive"]],
        }
        yield ns.Table("errors", pd.DataFrame(errors).round(4), "Mean absolute errors")
        first = parses.drop_duplicates("position").drop(columns=["participant", "position"])
        yield ns.Table("sentence", first.round(3), "One network's reading after each word")

        text = "The error per unit at a sentence's end is at most 0.025"
        yield ns.Claim(text, unit_error <= 0.025, f"{unit_error:.4f}", 0.024)
        text = "The sense follows the corpus's frequencies to within 0.018"
        yield ns.Claim(text, error.mean() <= 0.018, f"{error.mean():.4f}", 0.0114)

        # A sentence is read as it should be if it is on theory's side wherever theory takes one.
        sided = senses[senses.theory != 0.5].assign(dance=lambda rows: rows.theory > 0.5)
        sided["agrees"] = (sided.sense > 0.5) == sided.dance
        each = sided.groupby(["item", "participant"])
        agrees, should_flip = each.agrees.all(), each.dance.nunique() > 1
        text = "At least 99% of sentences are on the corpus's side of 0.5 at every word"
        yield ns.Claim(text, agrees.mean() >= 0.99, f"{agrees.mean():.1%}")
        flipped = agrees[should_flip].mean()
        text = "At least 99% of the sentences whose likelier sense changes flip with it"
        yield ns.Claim(text, flipped >= 0.99, f"{flipped:.1%}", "all")

        for name, paper in ("fig2", "0.59, 0.35, 0.56"), ("fig3", "dance, baseball, dance"):
            rows = senses[senses["item"] == FIGURES[name]]
            after = rows[rows.word.isin(SENSES)].groupby("position").sense.mean()
            ours = ", ".join(f"{sense:.2f}" for sense in after)
            text = f"'{FIGURES[name]}' flips twice in every network"
            yield ns.Claim(text, agrees[FIGURES[name]].all(), ours, paper)
            yield ns.Figure(name, sense_figure(rows))


def sense_figure(rows: pd.DataFrame) -> Any:
    """One sentence's sense after each word: each network's, their mean, and the corpus's."""
    senses = rows.pivot(index="position", columns="participant", values="sense")
    sentence = rows.drop_duplicates("position")
    figure, ax = ns.plots.subplots(size=(7, 3.4))
    ax.axhline(0.5, color="lightgrey", linewidth=1)
    ax.plot(senses, color=ns.plots.COLOURS[0], alpha=0.3, linewidth=0.8)
    ax.plot(senses.mean(axis=1), "o-", color=ns.plots.COLOURS[0], label="networks")
    ax.plot(sentence.position, sentence.theory, ":", color="black", label="theory")
    ax.set_xticks(sentence.position, sentence.word, rotation=45, ha="right")
    ax.set_ylabel("sense: baseball (0) to dance (1)")
    ax.legend(frameon=False)
    return figure


if __name__ == "__main__":
    Mayberry.main()
