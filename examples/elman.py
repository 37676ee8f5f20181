"""Finding structure in time (Elman, 1990): lexical classes emerge from predicting the next word.

A simple recurrent network reads one unbroken stream of short sentences. It cannot know the next
word, but it learns how likely each is, and its hidden states come to group the words by kind.
"""

import attrs
import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import cut_tree, linkage

import neurosim as ns

NOUNS = {
    "human": "man woman boy girl",
    "animal": "cat dog mouse",
    "thing": "book rock car",
    "predator": "dragon monster lion",
    "fragile": "glass plate",
    "food": "cookie bread sandwich",
}
VERBS = {
    "intransitive": "think sleep exist",
    "transitive": "see chase like",
    "either": "move break",
    "perceive": "smell see",
    "destroy": "break smash",
    "eat": "eat",
}
FRAMES = [
    "human eat food", "human perceive thing", "human destroy fragile", "human intransitive",
    "human transitive human", "human either thing", "human either", "thing either",
    "animal eat food", "animal transitive animal", "animal either thing", "animal either",
    "predator destroy fragile", "predator eat human", "predator eat animal", "predator eat food",
]  # fmt: skip
KINDS = {kind: words.split() for kind, words in (NOUNS | VERBS).items()}
CLASSES = {word: "noun" if kind in NOUNS else "verb" for kind in KINDS for word in KINDS[kind]}
WORDS = [*CLASSES, "spare 1", "spare 2"]  # Elman's network has 31 units for its 29 words


def stream(rng, sentences):
    """A row for each word: itself, its sentence so far, and the word that comes next."""
    rows = []
    for frame in rng.choice(FRAMES, sentences):
        words = [rng.choice(KINDS[kind]) for kind in frame.split()]
        rows += [(word, " ".join(words[: k + 1])) for k, word in enumerate(words)]
    text = pd.DataFrame(rows, columns=["word", "context"])
    return text.assign(next=np.roll(text.word, -1))


def one_hot(words):
    return np.equal.outer(np.asarray(words, str), WORDS).astype(float)


@attrs.frozen
class Elman(ns.Model):
    hidden: int = ns.parameter(150, "The number of hidden units.")
    sentences: int = ns.parameter(10_000, "The length of the stream.")
    passes: int = ns.parameter(6, "How often the stream is read in training.")
    rate: float = ns.parameter(0.5, "The learning rate, which the paper does not give.")

    def network(self):
        small = ns.Uniform(-0.1, 0.1)
        word = ns.Layer("word", WORDS)
        hidden = ns.Layer("hidden", self.hidden, ns.Logistic(), bias=small)
        context = ns.Context("context", of=hidden, start=0.5)
        prediction = ns.Layer("prediction", WORDS, ns.Logistic(), bias=small)
        return ns.Network(
            ns.Projection(word, hidden, small),
            ns.Projection(context, hidden, small),
            ns.Projection(hidden, prediction, small),
            scheduler=ns.Layerwise(),
        )

    def run(self, sim):
        text = stream(sim.rng("sentences"), self.sentences)
        following = one_hot(text.next)
        examples = ns.Examples({"word": one_hot(text.word)}, {"prediction": following})
        sim.train(examples, ns.Backprop(self.rate, depth=1), epochs=self.passes, reset=False)

        record = {name: ns.Value(sim.network.layers[name]) for name in ("hidden", "prediction")}
        results = sim.test(examples, record=record, reset=False)
        predicted, norm = results["prediction"], np.linalg.norm
        likely = pd.DataFrame(following).groupby(text.context).transform("mean").to_numpy()
        cosines = np.vecdot(predicted, likely) / norm(predicted, axis=1) / norm(likely, axis=1)
        return {
            "error": norm(predicted - following, axis=1).mean(),
            "cosine": cosines.mean(),
            "states": np.array([results["hidden"][text.word == w].mean(axis=0) for w in CLASSES]),
        }

    def report(self, results):
        for name, paper in {"error": 0.88, "cosine": 0.916}.items():
            ours = results[name].mean()
            yield ns.Claim(f"The {name} is within 0.03", abs(ours - paper) < 0.03, ours, paper)

        states, words, classes = results["states"][0], list(CLASSES), list(CLASSES.values())
        halves = cut_tree(linkage(states, "average"), 2).ravel()
        is_split = len(set(zip(halves, classes, strict=True))) == 2
        yield ns.Claim("The tree's first split is between nouns and verbs", is_split)
        yield ns.Figure("elman", ns.plots.cluster_tree(states, words, classes).figure)


if __name__ == "__main__":
    Elman.main()
