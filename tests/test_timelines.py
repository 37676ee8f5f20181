"""Experiments on a layer of leaky integrators, whose every response has a closed form."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from small import pair

import neurosim as ns

DT = 0.2
CAT, DOG, BLANK = [1, 0, 0], [0, 1, 0], [0, 0, 0]
TIMELINE = [
    ns.Event("prime", ticks="prime_ticks", inputs={"seen": "prime"}, targets=None),
    ns.Event("blank", ticks="blank_ticks", inputs=None, targets=None),
    ns.Event("mask", ticks=2, inputs={"seen": 0.1}, targets=None),
    ns.Event("target", ticks=30),
]


def integrators(noise=None):
    word = ns.Layer("word", ["cat", "dog", "hat"], ns.Linear(), bias=False, dt=DT, noise=noise)
    link = ns.Projection(ns.Layer("seen", 3), word, np.eye(3))
    return ns.Simulator(ns.Network(link, scheduler=ns.Synchronous())), word


def trials(primes, prime_ticks, blank_ticks):
    return ns.Examples(
        {"prime": primes, "seen": [CAT] * len(primes)},
        {"word": [CAT] * len(primes)},
        labels={"prime_ticks": prime_ticks, "blank_ticks": blank_ticks},
        events=TIMELINE,
    )


def during_target(prime, prime_ticks, blank_ticks):
    """Ticks x units."""
    keep = 1 - DT
    before_mask = np.array(prime) * (1 - keep**prime_ticks) * keep**blank_ticks
    onset = 0.1 + (before_mask - 0.1) * keep**2
    return CAT + (onset - CAT) * keep ** np.arange(31)[:, None]


ITEMS = st.tuples(st.sampled_from([CAT, DOG, BLANK]), st.integers(0, 9), st.integers(0, 3))


@given(st.lists(ITEMS, min_size=1, max_size=10))
def test_each_item_keeps_its_own_durations_and_times_count_from_the_target(items):
    sim, word = integrators()
    record = {
        "rt": ns.Latency(word["cat"] >= 0.75, event="target"),
        "settled": ns.Latency(ns.settled(0.01), event="target"),
        "said": ns.Choice(word, threshold=0.45, event="target"),
    }
    table = sim.test(trials(*zip(*items, strict=True)), record=record).trials
    for row, item in zip(table.itertuples(), items, strict=True):
        path = during_target(*item)
        assert row.rt == np.argmax(path[:, 0] >= 0.75)
        assert row.settled == 1 + np.argmax(np.abs(np.diff(path, axis=0)).max(axis=1) <= 0.01)
        assert row.said_rt == np.argmax(path.max(axis=1) >= 0.45)
        assert row.said == word.names[path[row.said_rt].argmax()]
        assert row.said_correct == (row.said == "cat")


def test_the_table_is_tidy_and_a_trial_with_no_response_is_a_timeout_and_an_error():
    sim, word = integrators()
    examples = trials([DOG], [3], [1])
    table = sim.test(examples, record={"said": ns.Choice(word, threshold=2)}, repeats=2).trials
    assert list(table) == [
        "participant", "item", "repeat", "prime_ticks", "blank_ticks",
        "said", "said_rt", "said_rt_timeout", "said_correct",
    ]  # fmt: skip
    assert table.said.isna().all() and table.said_rt.isna().all()
    summary = ns.summarise(table, ["said_rt", "said_correct"])
    assert (summary.timeouts[0], summary["mean"][1]) == (2, 0)


def test_a_choice_at_an_events_end_or_on_settling():
    sim, word = integrators()
    record = {
        "early": ns.Choice(word, event="prime"),
        "late": ns.Choice(word, ["hat", "cat"]),
        "still": ns.Choice(word, when=ns.settled(0.01), event="target"),
        "settled": ns.Latency(ns.settled(0.01), event="target"),
    }
    table = sim.test(trials([DOG, BLANK], [4, 4], [0, 0]), record=record).trials
    assert table.early[0] == "dog" and table.early_rt[0] == 4
    assert table.early_correct[0] is pd.NA  # the prime has no target
    assert pd.isna(table.early[1]) and table.early_rt_timeout[1]  # a tie
    assert table.late.tolist() == table.still.tolist() == ["cat", "cat"]
    assert table.still_rt.equals(table.settled) and table.late_correct.all()


@pytest.mark.parametrize(("size", "count"), [(2, 1), (7, 9), (65, 3)])
def test_a_choice_among_patterns_is_the_one_with_the_highest_cosine(size, count):
    rng = np.random.default_rng(size)
    patterns, inputs = rng.normal(size=(count, size)), rng.normal(size=(20, size))
    answers = rng.integers(count, size=20)
    out = ns.Layer("out", size, ns.Linear(), bias=False)
    link = ns.Projection(ns.Layer("in", size), out, np.eye(size))
    sim = ns.Simulator(ns.Network(link, scheduler=ns.Layerwise()))
    choice = ns.Choice(out, {f"p{k}": each for k, each in enumerate(patterns)}, threshold=0.1)
    examples = ns.Examples({"in": inputs}, {"out": patterns[answers]})
    table = sim.test(examples, record={"said": choice}).trials
    cosines = (
        inputs @ patterns.T / np.outer(*(np.linalg.norm(x, axis=1) for x in (inputs, patterns)))
    )
    made, best = cosines.max(axis=1) >= 0.1, cosines.argmax(axis=1)
    assert np.array_equal(table.said_rt_timeout, ~made)
    assert table.said[made].tolist() == [f"p{k}" for k in best[made]]
    assert table.said_correct.tolist() == (made & (best == answers)).tolist()


def test_repeats_meet_fresh_noise_and_primed_and_unprimed_trials_the_same():
    sim, word = integrators(ns.GaussianNoise(0.5))
    record = {"path": ns.Trace(word, event="target")}
    primed = sim.test(trials([DOG], [5], [1]), record=record, repeats=10)["path"]
    unprimed = sim.copy().test(trials([BLANK], [5], [1]), record=record, repeats=10)["path"]
    assert len(np.unique(primed[:, -1, 0])) == 10
    effect = during_target(DOG, 5, 1) - during_target(BLANK, 5, 1)
    assert np.allclose(primed - unprimed, effect, atol=1e-5)


@pytest.mark.parametrize(
    ("among", "message"),
    [
        (["cot"], "Did you mean 'cat'"),
        ({}, "needs patterns"),
        ({"a": [1, 0]}, "Pattern 'a' must be 3 finite numbers"),
        ({"a": BLANK}, "not all of them 0"),
        ({"a": CAT, "b": [2, 0, 0]}, "'a' and 'b' are alike"),
    ],
)
def test_bad_alternatives_are_refused(among, message):
    with pytest.raises(ns.NeurosimError, match=message):
        ns.Choice(integrators()[1], among)


@pytest.mark.parametrize(
    ("target", "among", "correct"),
    [
        ([1, 0, 0], None, True),
        ([0.9, 0.1, 1], [0, 1], True),
        ([1, np.nan, np.nan], None, True),
        ([0, 0, 0], None, False),
        ([0, np.nan, np.nan], None, False),
        ([0.1, 0.1, 0.9], [0, 1], False),
        ([0, 0, 0], {"a": [1, 0, 0], "b": [0, 1, 0]}, False),
        ([0, 0, 1], {"a": [1, 0, 0], "b": [0, 1, 0]}, False),
    ],
)
def test_a_response_that_the_target_does_not_ask_for_is_wrong(target, among, correct):
    sim, out = pair(size=3)
    results = sim.test(
        ns.Examples({"in": [[1, 0, 0]]}, {"out": [target]}), record={"said": ns.Choice(out, among)}
    )
    assert results.trials.said_correct.tolist() == [correct]
