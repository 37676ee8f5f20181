"""Sets of examples: making, choosing, splitting and joining them."""

import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st

import neurosim as ns


def numbered(count, **labels):
    return ns.Examples({"x": np.arange(count)}, labels=labels)


WORDS = ns.Examples(
    {"x": [[[1], [2]], [[3]], [[4], [5], [6]]]},
    {"y": scipy.sparse.csr_array(np.eye(3))},
    names=["a", "b", "c"],
    labels={"kind": ["noun", "verb", "noun"], "freq": [1, 10, 100]},
)


@pytest.mark.parametrize(
    ("items", "names"),
    [("b", "b"), (["c", "a"], "ca"), (-1, "c"), (slice(1, 3), "bc"), ([True, False, True], "ac")],
)
def test_choosing_items(items, names):
    chosen, sequences = WORDS[items], {"a": [1, 2], "b": [3], "c": [4, 5, 6]}
    assert "".join(chosen.names) == names
    for place, name in enumerate(names):
        assert chosen.inputs["x"][place].ravel().tolist() == sequences[name]
        assert chosen.targets["y"][place].argmax() == "abc".index(name)
        assert chosen.labels["freq"][place] == 10 ** "abc".index(name)


def test_where():
    assert "".join(WORDS.where(kind="noun").names) == "ac"
    assert "".join(WORDS.where(freq=[10, 100]).names) == "bc"
    assert "".join(WORDS.where(kind="noun", freq=lambda f: f > 5).names) == "c"


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda: WORDS["d"], "Unknown item 'd'"),
        (lambda: WORDS.where(kind="nuon"), "Did you mean 'noun'"),
        (lambda: WORDS.where(kind="verb", freq=1), "No example meets"),
        (lambda: WORDS.split(0.01), "leaves one part empty"),
        (lambda: WORDS.split(80), "between 0 and 1"),
        (lambda: WORDS.split(0.5, balance="freq", group="kind"), "one value of it"),
        (lambda: WORDS + numbered(2), r"targets\['y'\] has 3 units in one set and no units"),
        (lambda: WORDS + WORDS.replace(events=ns.Event(ticks=2)), "events settings differ"),
        (lambda: WORDS + WORDS.replace(input_noise={"x": ns.GaussianNoise(1)}), "input_noise"),
        (lambda: ns.Examples({"x": [[1, 2], [3]]}), "example 1 has patterns of shape"),
        (lambda: ns.Examples({"x": [1, 2]}, {"y": [1]}), "differ in their number"),
        (lambda: ns.Examples({"x": [1, np.inf]}, names=["a", "b"]), "infinite value in item 'b'"),
        (lambda: ns.Examples({"x": ["cat"]}), "row of numbers"),
        (lambda: ns.Examples({"x": [[[1], [2]]]}, {"y": [[[1]]]}), "same length"),
    ],
)
def test_errors(action, message):
    with pytest.raises(ns.NeurosimError, match=message):
        action()


@given(st.integers(10, 60), st.floats(0.2, 0.8), st.integers(0, 9))
def test_a_split_is_a_partition_in_the_share_asked_for(count, share, seed):
    examples = numbered(count, kind=np.arange(count) % 3, pair=np.arange(count) // 2)
    first, second = examples.split(share, seed=seed, balance="kind")
    assert sorted([*first.names, *second.names]) == list(range(count))
    assert len(first) == round(share * count)
    expected = np.bincount(examples.labels["kind"]) * len(first) / count
    assert abs(np.bincount(first.labels["kind"], minlength=3) - expected).max() < 1
    first, second = examples.split(share, seed=seed, group="pair")
    assert not set(first.labels["pair"]) & set(second.labels["pair"])


def test_a_split_follows_its_seed_and_favours_no_item():
    examples = numbered(6, kind=[0, 0, 0, 1, 1, 2])
    draws = [examples.split(0.5, seed=seed, balance="kind")[0].names for seed in range(400)]
    assert examples.split(0.5, seed=3, balance="kind")[0].names.tolist() == draws[3].tolist()
    assert abs(np.bincount(np.concatenate(draws)) - 200).max() < 40  # four standard deviations


def test_joining_dense_with_sparse_and_patterns_with_sequences():
    timed = WORDS.replace(labels=WORDS.labels | {"ticks": [[1, 2], [3], [4, 5, 6]]})
    more = ns.Examples({"x": [7]}, {"y": [[0, np.nan, 2]]}, names=["d"], labels={"ticks": [9]})
    joined = timed + more
    assert "".join(joined.names) == "abcd"
    assert joined.lengths.tolist() == [2, 1, 3, 1]
    assert joined.inputs["x"].dense().ravel().tolist() == [1, 2, 3, 4, 5, 6, 7]
    np.testing.assert_array_equal(joined.targets["y"].dense(), [*np.eye(3), [0, np.nan, 2]])
    assert joined.labels["kind"].tolist() == ["noun", "verb", "noun", ""]
    np.testing.assert_array_equal(joined.labels["freq"], [1, 10, 100, np.nan])
    assert joined.labels["ticks"].tolist() == [[1, 2], [3], [4, 5, 6], [9]]


def test_sets_with_equal_timelines_and_noise_join():
    def make():
        events = [ns.Event("cue", 2, inputs={"x": np.ones(2)}), ns.Event("go", 3)]
        return numbered(2).replace(events=events, input_noise={"x": ns.GaussianNoise(0.1)})

    assert [event.ticks for event in (make() + make()).events] == [2, 3]


def test_sparse_and_dense_examples_train_alike():
    rng = np.random.default_rng(0)
    inputs, targets = rng.random((2, 12, 9)) < 0.3
    x, y = ns.Layer("x", 9), ns.Layer("y", 9, ns.Logistic())
    network, weights = ns.Network(ns.Projection(x, y), scheduler=ns.Layerwise()), []
    for kind in (np.asarray, scipy.sparse.csr_array):
        sim = ns.Simulator(network)
        sim.train(ns.Examples({"x": kind(inputs)}, {"y": kind(targets)}), ns.Backprop(0.5), 3)
        weights.append(sim.weights(x, y))
    np.testing.assert_array_equal(*weights)


@pytest.mark.parametrize("kind", ["lens", "table"])
def test_sparse_files_are_never_made_dense(tmp_path, kind):
    count, size, path = 2000, 10_000, tmp_path / "big"

    def load():
        if kind == "lens":
            return ns.Examples.from_lens(path, {"x": size}, {"y": size})
        return ns.Examples.from_table(path, {"x": ns.Features("x", range(size))})

    head, row = (
        ("", "i: {0} 9999 t: {{-}} * {{1}} {0};\n") if kind == "lens" else ("x\n", "{0} 9999\n")
    )
    path.write_text(head + "".join(map(row.format, range(count))))
    load()  # so that imports are not counted
    tracemalloc.start()
    examples, peak = load(), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.flatnonzero(examples.inputs["x"][17]).tolist() == [17, 9999]
    assert peak < count * size * 4 / 10


def test_making_examples_imports_no_heavy_library():
    code = (
        "import sys, neurosim as ns; e = ns.Examples({'x': [1, 2]}); (e + e).split(0.5);"
        "assert not {'pandas', 'scipy.sparse'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_join_keeps_unnamed_items_apart_and_named_ones_as_they_are():
    unnamed, named = (ns.Examples({"x": [1, 2, 3]}, names=each) for each in (None, [0, 1, 2]))
    assert (unnamed + unnamed[1:] + unnamed[:1]).names.tolist() == [0, 1, 2, 4, 5, 6]
    assert (unnamed[2:] + unnamed[:2]).names.tolist() == [2, 0, 1]
    assert (named + named).names.tolist() == [0, 1, 2] * 2


def test_a_label_that_is_text_in_one_set_is_text_in_the_join():
    one, other = (ns.Examples({"x": [1, 2]}, labels={"k": k}) for k in ([2, np.nan], ["2", "b"]))
    assert (one + other).labels["k"].tolist() == ["2", "", "2", "b"]
