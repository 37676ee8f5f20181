"""Events, stop conditions and measures, on units that simply count."""

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from small import alone, end, items, pair, trace

import neurosim as ns

nan = np.nan
COUNTER = ns.LeakyAccumulator(leak=0, dt=1)


@given(
    st.lists(
        st.tuples(st.integers(0, 6), st.integers(0, 6), st.integers(0, 8)), min_size=1, max_size=10
    )
)
def test_an_event_ends_at_its_condition_within_its_least_and_greatest_length(rows):
    most, least, goal = np.transpose(rows)
    assume(least.min() <= most.max())  # or it is refused
    sim, out = alone(COUNTER, bias=[1])
    cue = ns.Layer("goal", 1)
    sim = ns.Simulator(ns.Network(out, cue, scheduler=ns.Synchronous()))
    examples = ns.Examples({"goal": goal}, labels={"most": most, "least": least})
    events = [ns.Event("a", "most", min_ticks="least", until=out[0] >= cue[0]), ns.Event("b", 2)]
    expected = np.minimum(most, np.maximum(np.maximum(goal, least), 1))
    record = {"a": ns.Value(out, event="a"), "b": ns.Value(out), "trace": ns.Trace(out)}
    results = sim.test(examples, events=events, record=record)
    assert_array_equal(results["a"], expected)
    assert_array_equal(results["b"], expected + 2)
    assert_array_equal(np.isfinite(results["trace"]).sum(axis=1), expected + 3)


@given(st.lists(st.integers(0, 3), min_size=1, max_size=20))
def test_each_item_can_have_its_own_duration(durations):
    sim, out = pair(COUNTER, 1)
    rates = np.arange(len(durations)) + 1
    examples = items(rates, labels={"soa": durations})
    assert_array_equal(end(sim, out, examples, ticks="soa"), rates * durations)


def test_each_event_of_a_sequence_can_have_its_own_duration():
    sim, out = pair(COUNTER, 1)
    examples = items([[[1], [10]], [[100]]], labels={"length": [[2, 1], [2]]})
    found = trace(sim, out, examples, ticks="length")
    assert_array_equal(found, [[0, 1, 2, 12], [0, 100, 200, nan]])


def test_a_test_needs_neither_ticks_nor_examples():
    sim, out = alone(COUNTER, 2)
    assert_array_equal(
        trace(sim, out, events=[ns.Event(ticks=0, start={"out": [3, 4]})]), [[[3, 4]]]
    )
    assert_array_equal(end(sim, out, ticks=0), [[0, 0]])


def test_clamping_driving_and_starting():
    sim, out = alone(COUNTER, 2, bias=[1, 1])
    events = [
        ns.Event("start", 1, start={"out": [10, 20]}),
        ns.Event("drive", 1, external={"out": [0, 5]}),
        ns.Event("part", 2, inputs={"out": [7, nan]}),
        ns.Event("clamp", 1, inputs={"out": 3}),
        ns.Event("free", 1),
    ]
    expected = [[10, 20], [11, 21], [12, 27], [7, 28], [7, 29], [3, 3], [4, 4]]
    assert_array_equal(trace(sim, out, events=events)[0], expected)


def test_a_setting_lasts_for_its_event_and_can_differ_by_item():
    sim, out = pair(COUNTER, 1)
    events = [ns.Event("a"), ns.Event("b", set={"out.dt": "speed"}), ns.Event("c")]
    examples = items([1] * 9, labels={"speed": np.arange(9) + 2}, events=events)
    assert_array_equal(trace(sim, out, examples), [[0, 1, 3 + k, 4 + k] for k in range(9)])
    sim.set("out.dt", 10)
    assert_array_equal(trace(sim, out, examples[0]), [[0, 10, 12, 22]])


@pytest.mark.parametrize("site", ["noise", "weight_noise"])
def test_an_event_can_switch_a_projections_noise_off(site):
    sim, out = pair(size=1, joined={site: ns.TransmissionFailure(1, name="failure")})
    events = [ns.Event("a", 2), ns.Event("b", 2, set={"failure.probability": 0}), ns.Event("c", 2)]
    assert_array_equal(trace(sim, out, items([5]), events=events), [[0, 0, 0, 5, 5, 0, 0]])


def test_no_error_is_counted_during_grace():
    sim, _ = pair(size=1, initial=0)
    examples = items([1] * 8, [2] * 8, labels={"grace": range(8)})
    events = [ns.Event(ticks=10, grace="grace")]
    history = sim.train(examples, ns.Backprop(1, update_every="epoch"), events=events)
    assert history.error[0] == sim.weights("in", "out")[0, 0] == 2 * sum(range(3, 11))


def test_training_through_time_stops_with_the_event():
    found = []
    for options in (lambda out: {"ticks": 50, "until": out[0] > 0.8}, lambda out: {"ticks": 3}):
        sim, out = pair(size=1, dt=0.5)
        sim.train(items([1], [2]), ns.Backprop(0.1), **options(out))
        found.append(sim.weights("in", "out")[0, 0])
    shares = np.array([0.5, 0.75, 0.875])
    assert_allclose(found, 1 + 0.1 * shares @ (2 - shares), 1e-6)


def test_settled_waits_for_every_unit_and_for_a_slow_layer():
    record = {"rt": ns.Latency(ns.settled(0.01))}
    sim, _ = pair(dt=0.5, scheduler=ns.Synchronous())
    assert_array_equal(sim.test(items([[1, 0], [1, 4]]), ticks=20, record=record)["rt"], [7, 9])
    sim, _ = pair(dt=0.5, integrate="output", scheduler=ns.Synchronous({"out": 3}))
    assert sim.test(items([[1, 0]]), ticks=30, record=record)["rt"][0] == 16  # next: 1 / 2**7


def test_an_oscillation_never_settles():
    layer = ns.Layer("a", 2, ns.Threshold(-0.5))
    sim = ns.Simulator(ns.Network(ns.Projection(layer, layer, -1), scheduler=ns.Synchronous()))
    assert sim.test(ticks=50, record={"rt": ns.Latency(ns.settled())}).trials["rt_timeout"][0]


def test_a_network_has_not_settled_while_a_context_is_still_changing():
    source, out = ns.Layer("in", 1), ns.Layer("out", 1, ns.Linear(), bias=False)
    delayed = ns.Projection(ns.Context("before", source), out, 1)
    sim = ns.Simulator(ns.Network(delayed, scheduler=ns.Layerwise()))
    assert end(sim, out, items([5]), ticks=9, until=ns.settled()) == 5


def test_a_layers_quantities():
    unit = ns.InteractiveActivation(rest=-0.5, minimum=-1, decay=0, excitation_gain=1)
    sim, out = pair(unit, 1)
    names = ("activation", "output", "net", "target", "change", "drive", "response")
    record = {name: ns.Trace(getattr(out, name)) for name in names}
    results = sim.test(items([0.25], [0.9]), ticks=2, record=record)
    states = 1 - 1.5 * 0.75 ** np.arange(4)
    expected = (
        states[:3], np.maximum(states[:3], 0), [0, 0.25, 0.25], [0.9] * 3,
        [nan, *np.diff(states[:3])], [0.25] * 3, states[1:],
    )  # fmt: skip
    for name, values in zip(names, expected, strict=True):
        assert_allclose(results[name][0], values, 1e-6, err_msg=name)


def test_drive_is_free_of_noise():
    noise = ns.GaussianNoise(1)
    sim, out = pair(joined={"noise": noise, "weight_noise": noise}, noise=noise)
    assert_array_equal(end(sim, out.drive, items([[1, 2]])), [[1, 2]])


EXPRESSIONS = {  # each is run on a measure, and on a NumPy row
    "arithmetic": lambda x: (1 - x) * 2 / (x * x + 1) + -x,
    "arrays": lambda x: np.arange(9) - x * np.arange(9),
    "powers": lambda x: abs(x) ** 0.5 + x**2 + x**3,
    "comparisons": lambda x: (x > 0) * 1 + (x >= 0) * 2 + (x < 1) * 4 + (x <= 1) * 8 + (x == 1),
    "logic": lambda x: ((x > -1) & (x < 1)) | ~(x != 2),
    "reductions": lambda x: x.sum() + 10 * x.max() + 100 * x.min() + x.mean(),
    "argmax": lambda x: x.argmax(),
    "any_all": lambda x: (x > 1).any() * 2 + (x > -2).all(),
    "indexing": lambda x: x[1:4] * x[[8, 0, -2]] - x[-1],
    "centring": lambda x: (x - x.mean()).clip(-1, 0.5),
}


@pytest.mark.parametrize("name", EXPRESSIONS)
def test_measures_agree_with_numpy(name):
    rows = np.random.default_rng(0).integers(-2, 3, (11, 9)).astype(float)
    rows[0], rows[1] = -1, 0.5  # a reduction that strayed into the padding would find 0 there
    sim, out = pair(size=9)
    found = end(sim, EXPRESSIONS[name](out.activation), items(rows))
    assert_allclose(found, [EXPRESSIONS[name](row) for row in rows], 1e-5, 1e-5)


@given(st.lists(st.floats(width=32, allow_subnormal=False), min_size=1, max_size=70))
def test_the_largest_of_any_values_is_numpys(values):
    sim, out = alone(ns.Linear(), len(values))
    given = out.activation + np.array(values)
    assert_array_equal(end(sim, given.max(), ticks=1), np.max(values))
    index = nan if np.isnan(values).any() else np.argmax(values)
    assert_array_equal(end(sim, given.argmax(), ticks=1), index)


def test_monitors_reduce_over_ticks():
    sim, out = pair(COUNTER, 1)
    record = {
        "total": ns.Total(out),
        "mean": ns.Mean(out, event="b"),
        "thinned": ns.Trace(out, every=2),
        "ends": ns.Trace(out, at="event"),
        "late": ns.Trace(out.activation.where(out[0] > 3), event="b"),
    }
    results = sim.test(items([1]), events=[ns.Event("a", 2), ns.Event("b", 3)], record=record)
    expected = (15, 4, [0, 2, 4], [2, 5], [nan, nan, 4, 5])
    for name, values in zip(record, expected, strict=True):
        assert_array_equal(results[name][0], values, name)


@pytest.mark.parametrize("integrate", ["input", "output"])
def test_one_unit_at_a_time_settles_when_its_next_step_would_be_small(integrate):
    sim, _ = pair(size=1, dt=0.5, integrate=integrate, scheduler=ns.Asynchronous())
    record = {"rt": ns.Latency(ns.settled(1.5 / 2**8))}  # step n is 1 / 2**n
    assert sim.test(items([1]), ticks=20, record=record)["rt"] == 7
