"""The classic models in examples/, against numbers that come from outside this project."""

import ast
import json
import runpy
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.cluster import hierarchy

import neurosim as ns

ROOT = Path(__file__).parents[1]
JETS = ROOT.parent / "shared" / "reference" / "jets"
GALLERY = ["xor", "interactive_activation", "necker", "hopfield", "elman", "own_parts"]


def path_of(name):
    return str(ROOT / "examples" / f"{name}.py")


def study_of(name, participants=None, **settings):
    study = ns.run_study(ns.load_model(path_of(name), settings), participants, workers=1)
    assert list(study.figures) == [name]
    return study


def assert_near(sample, expected, its_error=0.0):
    """Within three standard errors."""
    error = np.hypot(np.std(sample, ddof=1) / np.sqrt(len(sample)), its_error)
    assert np.mean(sample) == pytest.approx(expected, abs=3 * error)


@pytest.mark.parametrize("name", GALLERY)
def test_examples_use_only_public_names(name):
    for node in ast.walk(ast.parse(Path(path_of(name)).read_text())):
        if isinstance(node, ast.ImportFrom):
            assert not node.module.startswith("neurosim")
        if isinstance(node, ast.Attribute):
            assert not node.attr.startswith("_")
            if getattr(node.value, "id", None) == "ns":
                assert node.attr in ns.__all__


@pytest.mark.parametrize(
    ("update_every", "handbook"),
    [
        ("epoch", {1: 1.050652, 30: 1.002387, 210: 0.903020, 270: 0.160490, 289: 0.039762}),
        ("trial", {1: 1.074835}),
    ],
)
def test_xor_follows_the_handbook(update_every, handbook):
    study = study_of("xor", update_every=update_every)
    squares = 2 * study["epochs"].set_index("epoch").error
    assert len(squares) == {"epoch": 289, "trial": 298}[update_every]
    assert list(squares[list(handbook)]) == pytest.approx(list(handbook.values()), abs=1e-5)
    assert list(study["trials"].answer.round()) == [0, 1, 1, 0]


def courses_of(**settings):
    table = study_of("interactive_activation", **settings)["activations"]
    return table.pivot_table("activation", ["pool", "unit"], "cycle")


@pytest.mark.skipif(not JETS.exists(), reason="the Jets and Sharks table is not here")
@pytest.mark.parametrize(
    ("recorded", "probe"), [("Ken", "name:Ken"), ("Sharks_in20s", "gang:Sharks+age:20's")]
)
def test_jets_and_sharks_match_the_handbook(recorded, probe):
    reference = json.loads((JETS / "activations.json").read_text())
    courses = courses_of(table=str(JETS / "people.tsv"), probe=probe)
    spellings = {"20's": "in20s", "30's": "in30s", "40's": "in40s", "J.H.": "JH", "H.S.": "HS"}
    spellings |= {"COL.": "College", "Sing.": "Single", "Mar.": "Married", "Div.": "Divorced"}
    courses.index = ["_" * (p == "instances") + spellings.get(u, u) for p, u in courses.index]
    assert len(courses) == 68
    for cycle, expected in reference["probe->cycle->activations"][recorded].items():
        assert list(courses.loc[reference["units"], int(cycle)]) == pytest.approx(
            expected, abs=2e-6
        )


def test_interactive_activation_follows_its_equations_on_a_table_with_gaps(tmp_path):
    table = pd.read_csv(ROOT / "examples" / "instruments.csv").assign(always="NA")
    table.loc[9, "range"] = None
    table.to_csv(tmp_path / "gaps.csv", index=False)
    courses = courses_of(table=str(tmp_path / "gaps.csv"), probe="name:horn+body:wood")

    units = list(courses.index)
    weights = -np.array([[a != b and a[0] == b[0] for b in units] for a in units], float)
    for _, row in table.iterrows():
        for unit in row.dropna().items():
            a, b = units.index(unit), units.index(("instances", row["name"]))
            weights[a, b] = weights[b, a] = 1
    external = np.array([unit in [("name", "horn"), ("body", "wood")] for unit in units])
    a = np.full(len(units), -0.1)
    for _ in range(100):
        net = 0.1 * weights @ np.maximum(a, 0) + 0.4 * external
        a = np.clip(a + net * np.where(net > 0, 1 - a, a + 0.2) - 0.1 * (a + 0.1), -0.2, 1)
    assert list(courses[100]) == pytest.approx(a, abs=1e-5)


def test_a_mistyped_probe_gets_a_hint():
    with pytest.raises(ns.NeurosimError, match="Did you mean 'horn'"):
        courses_of(probe="name:hron")


def test_the_necker_cube_is_seen_whole_as_often_as_in_the_handbook():
    ends = study_of("necker")["goodness"][0, :, -1]
    assert set(ends.round(1)) == {4.8, 6.4}
    assert_near(ends > 6, 0.675, its_error=np.sqrt(0.675 * 0.325 / 1000))


def test_the_boltzmann_cube_samples_the_exact_distribution():
    everywhere = runpy.run_path(path_of("necker"))["goodness"](
        np.array(list(product((0, 1), repeat=16)))
    )
    chances = np.exp(everywhere / 0.5) / np.exp(everywhere / 0.5).sum()
    assert chances @ everywhere == pytest.approx(3.7406, abs=1e-4)
    assert chances @ (everywhere > 6.35) == pytest.approx(0.0686, abs=1e-4)

    ends = study_of("necker", temperature=0.5, runs=2000)["goodness"][0, :, -1]
    assert_near(ends, 3.7406)
    assert_near(ends > 6.35, 0.0686)


@pytest.mark.parametrize(("bipolar", "expected"), [(False, 0.6), (True, 0.96)])
def test_hopfield_recalls_the_published_share_of_ten_memories(bipolar, expected):
    recall = study_of("hopfield", 100, bipolar=bipolar, loads=(0.1,))["recall"]
    assert_near(recall.groupby("participant").exact.mean(), expected)


def test_hopfield_breaks_down_past_the_theoretical_capacity():
    recall = study_of("hopfield", 1, units=1000, bipolar=True, loads=(0.1, 0.18))["recall"]
    below, above = recall.groupby("memories").overlap.mean()
    assert below == pytest.approx(0.998, abs=0.002)
    assert above == pytest.approx(0.48, abs=0.1)


def test_elman_predicts_as_published_and_finds_the_kinds_of_noun():
    study, example = study_of("elman"), runpy.run_path(path_of("elman"))
    assert study["error"][0] == pytest.approx(0.88, abs=0.01)
    assert study["cosine"][0] == pytest.approx(0.916, abs=0.03)
    words = np.array(list(example["CLASSES"]))
    _, nodes = hierarchy.to_tree(hierarchy.linkage(study["states"][0], "average"), rd=True)
    branches = [set(words[node.pre_order()]) for node in nodes]
    for nouns in example["NOUNS"].values():
        assert set(nouns.split()) in branches


def test_own_parts_rival_only_when_both_gratings_are_shown():
    study = study_of("own_parts")
    one, both = study["response"][0]
    swings = np.count_nonzero(np.diff(np.sign(both[np.abs(both) > 0.6])))
    assert list(study["trials"].reversals) == [0, swings]
    assert swings >= 5
    assert one[20:] == pytest.approx(0.8, abs=0.15)


def test_own_parts_run_as_their_equations_say():
    model = ns.load_model(path_of("own_parts"), {"noise": 0.0})
    sim = ns.Simulator(model.network())
    response = model.run(sim)["response"][0]
    seeing, saying = sim.weights("eyes", "percept"), sim.weights("percept", "response")
    assert seeing == pytest.approx((1 - 0.8**30) * np.eye(2), abs=1e-6)

    percept, fatigue, expected = np.zeros(2), np.zeros(2), [0]
    for _ in range(model.ticks):
        net = seeing[0] - percept[::-1]
        fatigue += 0.02 * (percept - fatigue)
        percept += 0.3 * (1 / (1 + np.exp(-10 * (net - fatigue))) - percept)
        said = percept @ saying[:, 0]
        expected.append(said / (1 + abs(said)))
    assert response == pytest.approx(expected, abs=1e-4)
