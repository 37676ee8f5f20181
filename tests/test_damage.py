import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from small import end, items, pair

import neurosim as ns

RNG = np.random.default_rng(0)
INPUTS = RNG.random((6, 9))
EXAMPLES = ns.Examples({"in": INPUTS}, {"out": RNG.random((6, 3))})
HIDDEN, OUT = ns.Layer("hidden", 20, ns.Logistic()), ns.Layer("out", 3, ns.Logistic())
NETWORK = ns.Network(
    ns.Projection(ns.Layer("in", 9), HIDDEN, density=0.7),
    ns.Projection(HIDDEN, OUT, bounds=(-1.5, 1.5)),
    scheduler=ns.Layerwise(),
)
SHARES = st.floats(0, 1)
PROJECTIONS = st.sampled_from(list(NETWORK.projections))
DAMAGE = st.one_of(
    st.tuples(st.sampled_from(["in", "hidden"]), st.just("lesion"), SHARES),
    st.tuples(PROJECTIONS, st.just("lesion"), SHARES),
    st.tuples(PROJECTIONS, st.sampled_from(["add_noise", "scale"]), st.floats(0, 3)),
)


def state(sim):
    return {name: each.tobytes() for name, each in sim.arena.arrays.items()}


def damaged(steps):
    sim = ns.Simulator(NETWORK, seed=1)
    for part, kind, severity in steps:
        getattr(sim[part], kind)(severity)
    return sim


@given(st.lists(DAMAGE, max_size=8))
def test_any_damage_is_undone_bit_for_bit(steps):
    sim = damaged(steps)
    sim.heal()
    assert state(sim) == state(damaged([]))


@given(st.lists(DAMAGE, max_size=8))
def test_only_the_last_severity_of_each_kind_counts_in_any_order(steps):
    last = {(part, kind): (part, kind, severity) for part, kind, severity in steps}
    sim, direct = damaged(steps), damaged(sorted(last.values()))
    assert sim.arena.arrays.keys() == direct.arena.arrays.keys()
    for name, values in sim.arena.arrays.items():
        assert np.array_equal(values, direct.arena.arrays[name], equal_nan=True), name


@given(st.sampled_from(["hidden", "in->hidden"]), SHARES, SHARES)
def test_lesions_are_nested_and_of_the_size_asked_for(part, a, b):
    mild, severe = (damaged([(part, "lesion", share)])[part].lesioned for share in sorted([a, b]))
    available = 20 if part == "hidden" else damaged([])[part].connected.sum()
    assert not (mild & ~severe).any()
    assert abs(severe.sum() - max(a, b) * available) <= 0.5


def test_a_lesion_follows_from_the_participant_and_its_seed_and_favours_no_unit():
    def lesion(participant, seed):
        units = ns.Simulator(NETWORK, participant=participant)["hidden"]
        units.lesion(0.5, seed=seed)
        return tuple(units.lesioned)

    assert lesion(0, 0) == lesion(0, 0)
    assert len({lesion(0, 0), lesion(0, 1), lesion(1, 0)}) == 3
    rates = np.mean([lesion(0, seed) for seed in range(400)], axis=0)
    assert np.abs(rates - 0.5).max() < 4 * np.sqrt(0.25 / 400)


def test_a_damaged_network_computes_what_numpy_does():
    sim = damaged([("hidden", "lesion", 0.3), ("in", "lesion", 0.2), ("in->hidden", "lesion", 0.4)])
    sim["hidden", "out"].scale(0.5)
    w = {name: damaged([]).weights(name).astype(float) for name in NETWORK.projections}
    net = (INPUTS * ~sim["in"].lesioned) @ (w["in->hidden"] * ~sim["in->hidden"].lesioned)
    hidden = ~sim["hidden"].lesioned / (1 + np.exp(-net - w["hidden.bias"]))
    expected = 1 / (1 + np.exp(-hidden @ w["hidden->out"] * 0.5 - w["out.bias"]))
    assert np.allclose(sim.test(EXAMPLES, record={"o": ns.Value(OUT)})["o"], expected, atol=1e-5)


@pytest.mark.parametrize(
    "options", [{}, {"momentum": 0.9, "decay": 0.01}, {"optimiser": ns.Adam(), "update_every": 3}]
)
def test_lesions_hold_through_retraining_and_healing_keeps_what_was_learned(options):
    sim, learner = damaged([]), ns.Backprop(0.05, **options)
    sim.train(EXAMPLES, learner, 3)
    before, link, units = sim.weights("in->hidden"), sim["in->hidden"], sim["hidden"]
    link.lesion(0.5)
    units.lesion(0.25)
    history = sim.train(EXAMPLES, learner, 5, record={"hidden": ns.Value(HIDDEN)})
    cut, after = link.lesioned, link.weights
    assert not after[cut].any() and (after != before)[link.connected].mean() > 0.5
    assert np.array_equal(history["hidden"].max(axis=0) == 0, units.lesioned)
    sim.heal()
    assert np.array_equal(link.weights, np.where(cut, before, after))


def test_noise_has_its_sd_and_keeps_to_connections_and_bounds():
    layer = ns.Layer("a", 80, ns.Linear(), bias=False)
    free = ns.Projection(layer, layer, 0, symmetric=True, density=0.5)
    bounded = ns.Projection(layer, layer, 0.1, sign="excitatory", name="bounded")
    sim = ns.Simulator(ns.Network(free, bounded, scheduler=ns.Synchronous()))
    sim[free].add_noise(0.2)
    sim[bounded].add_noise(1)
    weights = sim.weights(free)
    assert np.array_equal(weights != 0, sim[free].connected)
    assert weights[weights != 0].std() == pytest.approx(0.2, rel=0.06)
    assert sim.weights(bounded).min() == 0 == np.trace(sim.weights(bounded))
    sim[free].lesion(0.5)
    assert np.array_equal(sim.weights(free), sim.weights(free).T)
    assert sim[free].lesioned.sum() == pytest.approx(np.count_nonzero(weights) / 2, abs=1)


def test_healing_noise_and_scale_after_retraining_inverts_them():
    sim = damaged([("in->hidden", "scale", 0.5), ("in->hidden", "add_noise", 0.3)])
    noise = sim.weights("in->hidden") - 0.5 * damaged([]).weights("in->hidden")
    sim.train(EXAMPLES, ns.Backprop(0.5), 3)
    expected = (sim.weights("in->hidden") - noise) / 0.5
    sim.heal()
    assert np.allclose(sim.weights("in->hidden"), expected, atol=1e-5)


def test_weights_set_after_damage_are_kept_by_healing():
    sim, expected = damaged([("hidden->out", "add_noise", 0.1)]), damaged([]).weights("hidden->out")
    weights, expected = sim.weights("hidden->out").copy(), expected.copy()
    weights[2, 1] = expected[2, 1] = 0.75
    sim["hidden->out"].set_weights(weights)
    sim.heal()
    assert np.array_equal(sim.weights("hidden->out"), expected)


def test_chosen_lesions_and_clamps_outlast_random_lesions():
    sim = damaged([])
    units, link = sim["hidden"], sim["hidden->out"]
    units[10:][3].lesion()
    units[0].clamp(0.75)
    link.lesion(where=np.eye(20, 3, dtype=bool))
    for share in 1, 0:
        units.lesion(share), link.lesion(share)
    assert np.flatnonzero(units.lesioned).tolist() == [13]
    assert np.array_equal(link.lesioned, np.eye(20, 3))
    sim.heal()
    sim.test(EXAMPLES)
    assert units[0].activation == 0.75 and units[13].activation > 0


@pytest.mark.parametrize(
    ("act", "message"),
    [
        (lambda sim: sim["hidden"].lesion(25), "share of 'hidden' .* from 0 to 1, not 25"),
        (lambda sim: sim["hidden"].lesion([1, 2]), "share of 'hidden'"),
        (lambda sim: sim["hidden"].lesion(0.5, seed=-1), "seed must be"),
        (lambda sim: sim["hidden"][:2].clamp([1, 2, 3]), "one finite number or 2"),
        (lambda sim: sim["hidden"].clamp(np.nan), "one finite number or 20"),
        (lambda sim: sim["in->hidden"].lesion(where=[True]), r"shape \(9, 20\)"),
        (lambda sim: sim["in->hidden"].add_noise(-1), "sd .* at least 0, not -1"),
        (lambda sim: sim["in->hidden"].scale(np.nan), "factor"),
        (lambda sim: sim["in->hidden"].scale(1e300), "not finite"),
        (lambda sim: sim["hiden"], "Did you mean 'hidden'"),
    ],
)
def test_bad_damage_is_refused_and_changes_nothing(act, message):
    sim = damaged([])
    with pytest.raises(ns.NeurosimError, match=message):
        act(sim)
    assert state(sim) == state(damaged([]))


def test_a_score_during_training_may_lesion_only_if_it_heals():
    def lesioned_output(sim, heal=True):
        sim["hidden->out"].lesion(0.5)
        score = sim.test(EXAMPLES, record={"o": ns.Value(OUT)})["o"].mean()
        if heal:
            sim.heal()
        return score

    watched, plain, learner = damaged([]), damaged([]), ns.Backprop(0.1)
    watched.train(EXAMPLES, learner, 3, tests={"lesioned": lesioned_output})
    plain.train(EXAMPLES, learner, 3)
    assert state(watched) == state(plain)
    with pytest.raises(ns.NeurosimError, match="changed the simulator"):
        watched.train(EXAMPLES, learner, 3, tests={"bad": lambda s: lesioned_output(s, False)})
    assert not watched["hidden->out"].lesioned.any()


def test_a_lesioned_unit_sends_nothing_whatever_its_output():
    class Raised(ns.Linear):
        def output(self):
            return self.activation + 1

    sim, out = pair(Raised())
    sim[out][0].lesion()
    assert end(sim, out.output, items([[3, 4]])).tolist() == [[0, 5]]


@pytest.mark.parametrize(
    ("unit", "expected"), [(ns.KWinners(1), [0, 1, 0]), (ns.Softmax(), [0.25, 0.75, 0])]
)
def test_a_lesioned_unit_does_not_compete(unit, expected):
    sim, out = pair(unit, 3)
    sim[out][2].lesion()
    assert end(sim, out, items(np.log([[1, 3, 9]])))[0] == pytest.approx(expected, abs=1e-6)
