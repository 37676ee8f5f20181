"""The two papers against their published numbers, and the experiments that go past them."""

import ast
import itertools
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import neurosim as ns
from neurosim.models import mayberry, rodd2004

ROOT = Path(__file__).parents[1]
FILES = ["models/rodd2004.py", "models/mayberry.py", "examples/priming.py", "examples/lesion.py"]
TABLE_1 = [391, 157, 205, 127]


def means(study):
    words = study["words"].astype({"rt": float})
    return words.groupby(["ambiguity", "senses"], sort=False).rt.mean().to_numpy()


@pytest.mark.parametrize("file", FILES)
def test_only_public_names_are_used(file):
    for node in ast.walk(ast.parse((ROOT / file).read_text())):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("neurosim"):
            assert node.module.startswith("neurosim.models")
        if isinstance(node, ast.Attribute):
            assert not node.attr.startswith("_") and node.attr != "arena"
            assert getattr(node.value, "id", None) != "ns" or node.attr in ns.__all__


@pytest.fixture(scope="module")
def rodd():
    return ns.run_study(rodd2004.Rodd2004(), seed=1, workers=1)


def test_rodd_gives_table_1_and_bears_out_every_claim(rodd):
    words = rodd["words"]
    assert list(words) == [
        "participant", "item", "ambiguity", "senses", "rt", "rt_timeout", "correct"
    ]  # fmt: skip
    assert len(words) == 3200 and words.correct.mean() >= 0.98
    assert means(rodd) == pytest.approx(TABLE_1, rel=0.1)
    assert [claim.text for claim in rodd.claims if not claim.held] == []
    assert list(rodd.figures) == ["fig1", "fig2", "fig3"]


def test_rodds_anova_agrees_with_contrasts_of_the_cell_means(rodd):
    cells = rodd["words"].dropna().astype({"rt": float}).groupby(["ambiguity", "senses"]).rt
    error = ((cells.count() - 1) * cells.var()).sum() / (cells.count() - 1).sum()
    contrasts = np.array([[1, 1, -1, -1], [1, -1, 1, -1], [1, -1, -1, 1]]) @ cells.mean()
    expected = contrasts**2 / (error * (1 / cells.count()).sum())
    assert rodd.tables["anova"].F.tolist() == pytest.approx(expected, abs=0.1)
    assert (stats.f.sf(expected, 1, cells.count().sum() - 4) < 0.001).all()


def test_rodd_as_printed_leaves_half_the_words_undecided():
    study = ns.run_study(rodd2004.Rodd2004(rate=5 / 300, epochs=64), 8, workers=1)
    assert 0.35 < study["words"].rt_timeout.mean() < 0.65
    assert not any(claim.held for claim in study.claims[:5])


def test_rodd_without_noise_shows_the_same_pattern_smaller():
    few, plain, many, _ = quiet = means(ns.run_study(rodd2004.Rodd2004(noise=0), 10, workers=1))
    assert few > plain and few > many
    assert np.ptp(quiet) < np.ptp(TABLE_1) / 2


def test_a_report_survives_a_network_that_never_decides():
    study = ns.run_study(rodd2004.Rodd2004(epochs=0), 1, workers=1)
    assert study["words"].rt_timeout.all() and not any(claim.held for claim in study.claims[:8])


@pytest.mark.parametrize("swaps", [0, 4])
def test_rodds_senses_vary_as_the_paper_says(swaps):
    model = rodd2004.Rodd2004(swaps=swaps)
    sim = ns.Simulator(model.network())
    forms, meanings = model.lexicon(sim)
    record = {"shown": ns.Value(sim.network.layers["semantics"].target)}
    shown = sim.test(model.lessons(forms, meanings), ticks=0, repeats=2, record=record)["shown"]
    first, second, many = shown[::2], shown[1::2], rodd2004.SENSES[rodd2004.WORD_OF] == "many"
    assert (forms.sum(axis=1) == 10).all() and (shown.sum(axis=1) == 20).all()
    assert np.array_equal(meanings.sum(axis=1), np.where(many & (not swaps), 25, 20))
    assert np.array_equal((first * ~meanings).sum(axis=1), swaps * many)
    assert np.array_equal((first != second).any(axis=1), many)


def test_mayberrys_corpus_and_theory_match_the_closed_form():
    corpus, theory = mayberry.corpus(), mayberry.theory()
    assert corpus.labels["copies"].sum() == 3000 and theory["item"].nunique() == 250
    assert len(mayberry.LEXICON) == 27  # the paper's 26, with "threw" and "thrown" apart
    pull = theory.word.map(mayberry.SENSES).fillna(0.5) - 0.5
    assert np.allclose(theory.theory, 0.5 + pull.groupby(theory["item"]).cumsum() / 3)
    turns = mayberry.in_turns(corpus, np.random.default_rng(0))
    assert sorted(turns.names) == sorted(corpus.names.repeat(corpus.labels["copies"]))
    assert all(a != b for a, b in itertools.pairwise(turns.labels["reading"]))


def test_one_full_mayberry_network_follows_the_corpus_and_flips_twice():
    study = ns.run_study(mayberry.Mayberry(), 1, workers=1)
    senses = study["senses"]
    assert list(senses) == ["participant", "item", "voice", "position", "word", "sense", "theory"]
    assert study["unit_error"][0] <= 0.025
    assert abs(senses.sense - senses.theory).mean() <= 0.018
    for sentence in mayberry.FIGURES.values():
        rows = senses[(senses["item"] == sentence) & senses.word.isin(mayberry.SENSES)]
        assert list(rows.sense > 0.5) == [True, False, True]
    roles = study["parse"][list(mayberry.FILLERS)]
    assert list(roles.iloc[-1]) == ["diplomat", "hosted", "dance", "ballpark", "princess"]
    assert list(roles.iloc[7][["act", "patient"]]) == ["tossed", "baseball"]
    assert list(study.figures) == ["fig2", "fig3"]


def test_an_unknown_word_is_refused_before_any_training():
    with pytest.raises(ns.NeurosimError, match="knows no 'cat'"):
        mayberry.Mayberry(sentence="The cat threw the ball.")


def example(name, participants, **settings):
    model = ns.load_model(str(ROOT / "examples" / f"{name}.py"), settings)
    study = ns.run_study(model, participants, workers=1)
    assert list(study.figures) == [name]
    return study


def test_one_learning_trial_primes_its_own_word_and_not_the_others():
    effects = example("priming", 8, repeats=4).tables["effects"].set_index("words")
    assert effects.low["primed"] > max(0, effects.high["not primed"])


def test_accuracy_falls_with_severity_and_retraining_restores_some():
    trials = example("lesion", 1)["trials"].query("site == 'hidden->meaning'")
    accuracy = trials.pivot_table("said_correct", "severity", "stage")
    assert accuracy.lesioned[0] > 0.9 > 0.2 > accuracy.lesioned[0.7]
    assert accuracy.retrained[0.5] > accuracy.lesioned[0.5] + 0.3
