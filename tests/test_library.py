"""The standard parts, each against a closed form or the float64 reference."""

import attrs
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import Reference, check_test, check_training
from small import alone, end, items, pair, trace

import neurosim as ns

NETS = np.array([-2.0, 0.0, 0.5, 0.5, 3.0])


def random_items(count=6, size=3):
    rng = np.random.default_rng(0)
    return items(rng.random((count, size)), rng.random((count, size)))


def deep(scheduler=ns.Layerwise(), first=None, second=None, seed=0):
    hidden, out = ns.Layer("hidden", 4, ns.Tanh()), ns.Layer("out", 3, ns.Logistic())
    parts = (
        ns.Projection(ns.Layer("in", 3), hidden, **first or {}),
        ns.Projection(hidden, out, **second or {}),
    )
    return ns.Simulator(ns.Network(*parts, scheduler=scheduler), seed)


# Units


@pytest.mark.parametrize(
    ("unit", "expected"),
    [
        (ns.Linear(), NETS),
        (ns.Logistic(gain=2), 1 / (1 + np.exp(-2 * NETS))),
        (ns.Logistic(gain=np.arange(1, 6)), 1 / (1 + np.exp(-NETS * [1, 2, 3, 4, 5]))),
        (ns.Tanh(), np.tanh(NETS)),
        (ns.ReLU(), [0, 0, 0.5, 0.5, 3]),
        (ns.Softmax(), np.exp(NETS) / np.exp(NETS).sum()),
        (ns.Softmax(gain=500), [0, 0, 0, 0, 1]),
        (ns.Threshold(0.5), [0, 0, 0, 0, 1]),
        (ns.Threshold(off=-1), [-1, -1, 1, 1, 1]),
        (ns.KWinners(2), [0, 0, 1, 0, 1]),
        (ns.KWinners(9), [1, 1, 1, 1, 1]),
        (ns.LeakyAccumulator(), [0, 0, 0.05, 0.05, 0.3]),
        (ns.InteractiveActivation(), [-0.12, -0.1, -0.045, -0.045, 0.23]),
    ],
    ids=lambda value: type(value).__name__,
)
def test_unit_in_a_layer_and_at_the_prompt(unit, expected):
    sim, out = pair(unit, 5)
    assert_allclose(end(sim, out, items([NETS]))[0], expected, 1e-6, 1e-7)
    if unit.asks_for("net") and not unit.asks_for("rng") and not hasattr(unit, "compete"):
        bare = attrs.evolve(unit)
        bare.update(NETS[-1])
        assert np.ravel(bare.activation)[-1] == pytest.approx(expected[-1])


def test_stochastic_units_follow_their_temperature():
    sim, out = pair(ns.StochasticBinary(temperature=2), 5)
    shares = end(sim, out, items([NETS]), repeats=40_000).mean(axis=0)
    assert_allclose(shares, 1 / (1 + np.exp(-NETS / 2)), atol=0.01)  # four standard errors


def test_a_noisy_accumulator_diffuses_at_the_stated_rate():
    sim, out = alone(ns.LeakyAccumulator(leak=0, dt=0.01, noise=0.5, floor=-np.inf), 20_000)
    assert end(sim, out, ticks=100).std() == pytest.approx(0.5, rel=0.02)


def test_time_averaging_of_input_and_of_output():
    share = 1 - 0.75 ** np.arange(1, 6)
    for integrate, expected in (("input", np.tanh(2 * share)), ("output", np.tanh(2) * share)):
        sim, out = pair(ns.Tanh(), 1, dt=0.25, integrate=integrate)
        assert_allclose(trace(sim, out, items([2]), ticks=5)[0, 1:], expected, 1e-5)


def test_named_units_are_driven_and_read_by_name():
    sim, out = alone(ns.Linear(), ["cat", "dog", "eel"])
    events = [ns.Event(ticks=1, external={"out": {"dog": 2, "eel": 3}})]
    assert_array_equal(end(sim, out[["eel", "cat", "dog"]], events=events), [[3, 0, 2]])


# Projections


def test_drawn_weights_follow_their_distribution():
    even = pair(size=200, initial=ns.Uniform(1, 3))[0].weights("in", "out")
    normal = pair(size=200, initial=ns.Normal(1, 3))[0].weights("in", "out")
    assert_allclose(np.quantile(even, [0, 0.25, 0.5, 1]), [1, 1.5, 2, 3], atol=0.02)
    assert_allclose(np.quantile(normal, [0.1587, 0.5, 0.8413]), [-2, 1, 4], atol=0.1)


@pytest.mark.parametrize(
    "learner", [ns.Hebb(1), ns.Oja(0.01), ns.Hebb(1, update_every=8)], ids=repr
)
def test_missing_connections_stay_missing(learner):
    mask = np.tri(40, dtype=bool)
    for joined in ({"one_to_one": True}, {"mask": mask}, {"density": 0.25}):
        sim, _ = pair(size=40, initial=ns.Uniform(), joined=joined)
        connected = sim.weights("in", "out") != 0
        sim.train(random_items(8, 40), learner)
        assert_array_equal(sim.weights("in", "out") != 0, connected)
        if "density" in joined:
            assert connected.mean() == pytest.approx(0.25, abs=0.045)
        else:
            assert_array_equal(connected, joined.get("mask", np.eye(40)))


def test_a_symmetric_projection_carries_input_both_ways():
    a, b = (ns.Layer(name, 2, ns.Linear(), bias=False) for name in "ab")
    projection = ns.Projection(a, b, [[1, 2], [3, 4]], symmetric=True)
    sim = ns.Simulator(ns.Network(projection, scheduler=ns.Synchronous()))
    assert_array_equal(end(sim, b, ns.Examples({"a": [[1, 0]]}), ticks=1), [[1, 2]])
    assert_array_equal(end(sim, a, ns.Examples({"b": [[1, 0]]}), ticks=1), [[1, 3]])


@pytest.mark.parametrize("cadence", ["trial", "epoch"])
@pytest.mark.parametrize(
    "rules",
    [
        {"frozen": True},
        {"bounds": (-0.2, 0.3)},
        {"sign": "excitatory"},
        {"sign": "inhibitory"},
        {"rate": 2},
    ],
    ids=str,
)
def test_a_projections_rules_hold_through_training(rules, cadence):
    sim = deep(second=rules)
    before = sim.weights("hidden", "out")
    check_training(sim, Reference(sim), random_items(), ns.Backprop(0.5, update_every=cadence), 3)
    after = sim.weights("hidden", "out")
    low, high = {"excitatory": (0, 9), "inhibitory": (-9, 0), None: (-9, 9)}[rules.get("sign")]
    low, high = np.float32(rules.get("bounds", (low, high)))
    assert low <= after.min() and after.max() <= high
    assert np.array_equal(before, after) == ("frozen" in rules)


# Schedulers


def updates(scheduler, size, ticks):
    """Which units each tick updates."""
    sim, out = pair(ns.LeakyAccumulator(leak=0, dt=1), size, scheduler=scheduler)
    return np.diff(trace(sim, out, items(np.ones((1, size))), ticks=ticks)[0], axis=0)


def test_asynchronous_orders():
    fixed, permuted, random = (
        updates(ns.Asynchronous(order), 4, 9600) for order in ("fixed", "permuted", "random")
    )
    for each in (fixed, permuted, random):
        assert (each.sum(axis=1) == 1).all()
    assert_array_equal(fixed.argmax(axis=1), np.arange(9600) % 4)
    sweeps, counts = np.unique(permuted.argmax(axis=1).reshape(-1, 4), axis=0, return_counts=True)
    assert (np.sort(sweeps) == range(4)).all()
    assert_allclose(counts, [100] * 24, atol=40)
    successions = random[:-1].T @ random[1:]
    assert_allclose(successions, 600, atol=100)


@pytest.mark.parametrize("kind", [ns.Synchronous, ns.Layerwise])
def test_a_layer_can_update_every_few_ticks(kind):
    assert_array_equal(updates(kind(every={"out": 3}), 2, 7)[:, 0], [1, 0, 0, 1, 0, 0, 1])


@pytest.mark.parametrize("order", ["fixed", "permuted"])
def test_sweeps_cross_layers(order):
    sim = deep(ns.Asynchronous(order))
    check_test(sim, Reference(sim), random_items(8), ticks=16)


def test_train_and_test_can_override_the_scheduler():
    sim, twin, examples = deep(ns.Asynchronous()), deep(), random_items()
    sim.train(examples, ns.Backprop(0.5), scheduler=ns.Layerwise())
    twin.train(examples, ns.Backprop(0.5))
    found = end(sim, sim.network.layers["out"], examples, scheduler=ns.Synchronous(), ticks=2)
    assert_array_equal(found, end(twin, twin.network.layers["out"], examples))


# Learners


def test_hopfield_stores_the_outer_products_and_recalls_a_pattern():
    patterns = np.random.default_rng(0).integers(0, 2, (3, 60))
    layer = ns.Layer("a", 60, ns.Threshold())
    network = ns.Network(ns.Projection(layer, layer, 0), scheduler=ns.Asynchronous())
    sim, signs = ns.Simulator(network), 2 * patterns - 1
    sim.train(ns.Examples({"a": patterns}), ns.Hopfield())
    assert_array_equal(sim.weights("a", "a"), signs.T @ signs - 3 * np.eye(60))
    cues = ns.Examples({"cue": patterns ^ (np.arange(60) < 6)})
    events = [ns.Event(ticks=5000, start={"a": "cue"}, until=ns.settled())]
    assert_array_equal(end(sim, layer, cues, events=events), patterns)


def test_oja_finds_the_first_principal_component():
    data = np.random.default_rng(0).normal(size=(500, 3)) @ [[2, 1, 0], [0, 1, 0], [0, 0, 0.5]]
    out = ns.Layer("out", 1, ns.Linear(), bias=False)
    sim = ns.Simulator(ns.Network(ns.Projection(ns.Layer("in", 3), out), scheduler=ns.Layerwise()))
    sim.train(items(data), ns.Oja(1e-4, update_every="epoch"), 100)
    component = np.linalg.svd(data, full_matrices=False)[2][0]
    assert abs(sim.weights("in", "out")[:, 0] @ component) == pytest.approx(1, abs=1e-4)


def test_a_boltzmann_unit_learns_the_log_odds():
    sim, _ = pair(ns.StochasticBinary(), 1, initial=0, scheduler=ns.Asynchronous())
    learner = ns.Boltzmann(0.05, samples=200, update_every="epoch")
    sim.train(items([1] * 4, [1, 1, 1, 0]), learner, 500, ticks=200)
    assert sim.weights("in", "out")[0, 0] == pytest.approx(np.log(3), abs=0.05)


@pytest.mark.parametrize("scheduler", [ns.Asynchronous(), ns.Synchronous()], ids=repr)
def test_delta_with_missing_targets_uses_every_other_units_present_input(scheduler):
    sim, _ = pair(ns.Threshold(), 20, scheduler=scheduler)
    targets = np.r_[np.nan, np.ones(19)]
    history = sim.train(items([np.ones(20)], [targets]), ns.Delta(0.5), ticks=5)
    assert history.error[0] == 0
    assert_array_equal(sim.weights("in", "out"), np.eye(20))


def test_learners_can_update_at_different_rates():
    a, b = (ns.Layer(name, 1, ns.Linear(), bias=False) for name in "ab")
    source = ns.Layer("in", 1)
    parts = ns.Projection(source, a, 0), ns.Projection(source, b, 0)
    sim = ns.Simulator(ns.Network(*parts, scheduler=ns.Layerwise()))
    learners = [
        ns.Backprop(1 / 32, update_every=8, projections=["in->a"]),
        ns.Backprop(1 / 32, update_every=16),
    ]
    sim.train(ns.Examples({"in": [1] * 20}, {"a": [1] * 20, "b": [1] * 20}), learners)
    assert sim.weights("in", "a")[0, 0] == 1 - (24 / 32) ** 2 * (28 / 32)
    assert sim.weights("in", "b")[0, 0] == 1 - (16 / 32) * (28 / 32)


def test_different_learners_train_different_projections():
    sim, examples = deep(), random_items(1)
    first, second = ns.Hebb(0.1, projections=["in->hidden"]), ns.Backprop(0.3)
    hebbian, supervised = Reference(sim), Reference(sim)
    hebbian.train(examples, first)
    supervised.train(examples, second)
    sim.train(examples, [first, second])
    for name in sim.network.projections:
        expected = supervised if "out" in name else hebbian
        assert_allclose(sim.weights(name), expected.weights[name], atol=1e-6)


# Training


@pytest.mark.parametrize("cadence", ["tick", "trial", 4, "epoch"])
@pytest.mark.parametrize(
    "options",
    [
        {"momentum": 0.9},
        {"decay": 0.05},
        {"optimiser": ns.CappedMomentum(0.3), "momentum": 0.5},
        {"optimiser": ns.DeltaBarDelta(0.2, 0.6), "momentum": 0.5},
        {"optimiser": ns.Adam(0.8, 0.9), "decay": 0.01},
    ],
    ids=["momentum", "decay", "capped", "delta-bar-delta", "adam"],
)
def test_optimisers(options, cadence):
    for learner in (ns.Backprop, ns.Oja):
        sim, rule = deep(first={"density": 0.7}), learner(0.05, update_every=cadence, **options)
        assert check_training(sim, Reference(sim), random_items(), rule, 2) > 0.01


@pytest.mark.parametrize("learner", [ns.Hebb, ns.Oja, ns.Delta], ids=repr)
@pytest.mark.parametrize("cadence", ["tick", "trial", 8])
def test_simple_learners_take_each_event_of_a_sequence(learner, cadence):
    rng, lengths = np.random.default_rng(0), [2, 2, 2, 2, 2, 1, 40, 3]
    examples = items(*([rng.random((n, 5)) for n in lengths] for _ in range(2)))
    sim, _ = pair(ns.Logistic(), 5, ns.Uniform(), bias=True)
    importance, rule = rng.random(8), learner(0.01, update_every=cadence)
    check_training(sim, Reference(sim), examples, rule, importance=importance)


@pytest.mark.parametrize(
    ("loss", "expected"),
    [
        (ns.SquaredError(), (0.75**2 + 0.05**2) / 2),
        (ns.SquaredError(radius=0.1), 0.65**2 / 2),
        (ns.CrossEntropy(), -np.log(0.25) - np.log(0.95)),
        (ns.CrossEntropy(radius=0.1), 0.9 * np.log(0.9 / 0.25) + 0.1 * np.log(0.1 / 0.75)),
        (ns.Divergence(), -np.log(0.25)),
    ],
    ids=repr,
)
def test_losses(loss, expected):
    history = pair()[0].train(items([[0.25, 0.05]], [[1, 0]]), ns.Backprop(0, loss=loss))
    assert_allclose(history.error, [expected], 1e-5)


@pytest.mark.parametrize("net", [-200, -30, 30, 200])
def test_a_saturated_unit_still_learns_under_cross_entropy(net):
    sim, _ = pair(ns.Logistic(), 1, initial=net)
    sim.train(items([1], [net < 0]), ns.Backprop(1, loss=ns.CrossEntropy()))
    assert sim.weights("in", "out")[0, 0] == pytest.approx(net - np.sign(net), abs=1e-3)


def test_each_epoch_is_shuffled_afresh_unless_ordered():
    def orders(**options):
        sim, out = pair(size=1)
        examples, record = items(np.arange(4), np.zeros(4)), {"x": ns.Value(out)}
        history = sim.train(examples, ns.Backprop(0), 2400, record=record, **options)
        assert_array_equal(history["x"], history.trials["item"])
        return np.unique(history["x"].reshape(-1, 4), axis=0, return_counts=True)

    assert_array_equal(orders(order="ordered")[0], [range(4)])
    sweeps, counts = orders()
    assert (np.sort(sweeps) == range(4)).all()
    assert_allclose(counts, [100] * 24, atol=40)


def test_training_stops_at_the_criterion_and_scores_test_sets_on_the_way():
    sim, _ = pair(size=1, initial=0)
    tests = {"double": items([2], [2]), "weight": lambda sim: sim.weights("in", "out")[0, 0]}
    epochs = sim.train(
        items([1], [1]), ns.Backprop(0.5), 100, criterion=0.002, tests=tests, test_every=2
    ).epochs
    left = 0.5 ** np.arange(6)
    assert sim.epoch == 5
    assert_allclose(epochs["error"], left[:-1] ** 2 / 2)
    scored = np.array([np.nan, 1, np.nan, 1, 1])
    assert_allclose(epochs["double"], scored * (2 * left[1:]) ** 2 / 2)
    assert_allclose(epochs["weight"], scored * (1 - left[1:]))


def test_no_epochs_change_nothing():
    sim, _ = pair()
    assert len(sim.train(items([[1, 1]], [[0, 0]]), ns.Backprop(1), 0).epochs) == 0
    assert_array_equal(sim.weights("in", "out"), np.eye(2))


# Schedules


@pytest.mark.parametrize(
    ("schedule", "expected"),
    [
        (ns.Schedule({0: 1, 2: 10}), 2 * 9 + 9 * 10),
        (ns.Schedule({0: 1, 2: 10}, per="trial"), 2 + 25 * 10),
        (ns.Schedule({0: 0, 2: 10}, interpolate=True), 9 * (0 + 5 + 10)),
    ],
    ids=repr,
)
def test_a_rate_follows_its_schedule(schedule, expected):
    for learner, joined in ((ns.Hebb(schedule), {}), (ns.Hebb(99), {"rate": schedule})):
        sim, _ = pair(size=1, initial=0, joined=joined)
        sim.train(items([1] * 9, [1] * 9), learner, 3)
        assert sim.weights("in", "out")[0, 0] == expected


def test_momentum_and_decay_follow_schedules():
    sim, _ = pair(size=1, initial=0)
    momentum, decay = ns.Schedule({0: 0, 2: 0.5}), ns.Schedule({0: 0, 3: 0.5})
    sim.train(items([1], [1]), ns.Hebb(1, momentum=momentum, decay=decay), 4)
    assert sim.weights("in", "out")[0, 0] == (1 + 1 + 1.5) / 2 + 1.75


def test_a_units_parameter_follows_a_schedule_by_tick_in_every_trial():
    sim, out = pair(ns.Tanh(ns.Schedule({0: 1, 2: 3}, per="tick", interpolate=True)), 1)
    found = trace(sim, out, items([0.1] * 70), ticks=4)
    assert_allclose(found, [np.tanh([0, 0.1, 0.2, 0.3, 0.3])] * 70, 1e-5)


def test_a_schedule_by_tick_starts_again_before_each_trials_first_pattern():
    sim, out = pair(size=1)
    flips = ns.Flip(ns.Schedule({0: 0, 1: 1}, per="tick"))
    assert not end(sim, out, items([0, 0], input_noise={"in": flips}), ticks=3).any()


def test_a_test_uses_the_value_that_training_has_reached():
    sim, out = pair(ns.Tanh(ns.Schedule({0: 1, 2: 3})), 1)
    found = []
    for _ in range(3):
        found.append(end(sim, out, items([0.1]))[0])
        sim.train(items([0.1]), ns.Hebb(0))
    assert_allclose(found, np.tanh([0.1, 0.1, 0.3]), 1e-5)


@pytest.mark.parametrize("rest", [-0.05, ns.Schedule({0: -0.05, 2: 0.5}, per="tick")])
def test_an_interactive_unit_starts_at_the_rest_that_is_set(rest):
    for unit, start in (
        (ns.InteractiveActivation(), -0.05),
        (ns.InteractiveActivation(activation=0.25), 0.25),
    ):
        sim, out = alone(unit)
        sim.set("out.rest", rest)
        assert trace(sim, out, ticks=4, repeats=2)[:, 0] == pytest.approx([start] * 2)


def test_a_rate_by_tick_needs_an_update_at_each_tick():
    sim, _ = pair(size=1, initial=0)
    rate, examples = ns.Schedule({0: 0.25, 2: 0}, per="tick"), items(*[[np.ones((3, 1))]] * 2)
    with pytest.raises(ns.NeurosimError, match="needs update_every='tick'"):
        sim.train(examples, ns.Hebb(rate))
    sim.train(examples, ns.Hebb(rate, update_every="tick"))
    assert sim.weights("in", "out") == 0.5


def test_a_monitor_sees_no_change_before_the_update():
    sim, out = pair(size=1)
    examples = items(*[[np.ones((3, 1))]] * 2)
    assert (sim.train(examples, ns.Hebb(1), record={"x": ns.Trace(out.drive)})["x"] == 1).all()
    assert sim.weights("in", "out") == 4


@pytest.mark.parametrize(
    "options", [{}, {"momentum": 0.5}, {"optimiser": ns.CappedMomentum(cap=9)}]
)
def test_a_rule_that_leaves_out_the_rate_is_multiplied_by_it(options):
    class Product(ns.LocalLearner):
        def change(self, pre, post):
            return pre.activation * post.activation

    sim, _ = pair(size=1)
    sim.train(items([2], [3]), Product(rate=0.25, **options))
    assert sim.weights("in", "out") == 1 + 0.25 * 6


def test_starting_a_context_cuts_off_its_past_in_both_directions():
    out = ns.Layer("out", 1, ns.Linear(), bias=False)
    links = ns.Projection(ns.Layer("in", 1), out, 1), ns.Projection(ns.Context("last", out), out, 2)
    sim = ns.Simulator(ns.Network(*links, scheduler=ns.Layerwise()))
    events = [ns.Event("a", 2, targets=None), ns.Event("b", 1, start={"last": 0.5})]
    examples = items([1], [3], events=events)
    assert trace(sim, out, examples).tolist() == [[0, 1, 3, 2]]
    sim.train(examples, ns.Backprop(1))
    assert (sim.weights("in", "out"), sim.weights("last", "out")) == (2, 2.5)


def test_several_learners_count_the_error_once():
    examples, split = (
        random_items(3),
        [ns.Backprop(0.3, projections=["in->hidden"]), ns.Backprop(0.3)],
    )
    one, two = (deep().train(examples, each, 3).error for each in (ns.Backprop(0.3), split))
    assert_allclose(two, one, 1e-5)


def test_a_fixed_order_runs_on_through_events():
    sim, out = pair(size=4, scheduler=ns.Asynchronous("fixed"))
    events = [ns.Event("a", 2), ns.Event("b", 1)]
    assert trace(sim, out, items([[1, 2, 3, 4]]), events=events)[0, -1].tolist() == [1, 2, 3, 0]


def test_weight_noise_cannot_be_set_to_change_by_tick():
    sim, _ = pair(joined={"weight_noise": ns.GaussianNoise(1, name="jitter")})
    sim.set("jitter.sd", ns.Schedule({0: 1, 2: 0}, per="tick"))
    with pytest.raises(ns.NeurosimError, match="cannot follow a Schedule by tick"):
        sim.test(items([[1, 2]]), ticks=3)


def test_a_units_own_rate_is_not_taken_for_the_learners():
    @attrs.define
    class Firing(ns.Linear):
        rate: float = 3.0

    class Product(ns.LocalLearner):
        def change(self, pre, post):
            return pre.activation * post.rate

    class Scaled(ns.LocalLearner):
        def scaled(self, value):
            return self.rate * value

        def change(self, pre, post):
            return self.scaled(pre.activation * post.rate)

    for rule in (Product, Scaled):
        sim, _ = pair(Firing(), 1)
        sim.train(items([2]), rule(rate=0.25))
        assert sim.weights("in", "out") == 1 + 0.25 * 6
