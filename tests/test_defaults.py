"""Each default that changes a model's numbers, against arithmetic done by hand."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from small import alone, end, items, pair, trace

import neurosim as ns

BIASED = (ns.Logistic(), ns.Tanh(), ns.Linear(), ns.ReLU(), ns.Softmax())
UNBIASED = (ns.Threshold(), ns.StochasticBinary(), ns.KWinners(), ns.LeakyAccumulator())


@pytest.mark.parametrize("unit", [*BIASED, *UNBIASED, ns.InteractiveActivation()], ids=repr)
def test_only_graded_units_have_a_bias_unless_asked(unit):
    for bias, expected in ((None, unit in BIASED), (True, True), (False, False)):
        assert ("out.bias" in alone(unit, 2, bias=bias)[0].network.projections) == expected


def test_a_bias_is_learned_unless_frozen():
    for frozen, expected in ((False, [[1.5, 1.0]]), (True, [[1.0, 2.0]])):
        sim, _ = pair(bias=ns.Bias([1, 2], frozen=frozen))
        sim.train(items([[0, 0]], [[2, 0]]), ns.Delta(0.5))
        assert_allclose(sim.weights("out.bias"), expected)


@pytest.mark.parametrize("learner", [ns.Hebb(1), ns.Oja(0.1), ns.Hebb(1, momentum=0.5)], ids=repr)
def test_self_connections_are_off_unless_asked_for(learner):
    layer = ns.Layer("a", 3, ns.Threshold())
    for asked in (False, True):
        projection = ns.Projection(layer, layer, self_connections=asked)
        sim = ns.Simulator(ns.Network(projection, scheduler=ns.Synchronous()))
        sim.train(ns.Examples({"a": [[1, 1, 1]]}), learner)
        assert list(np.diagonal(sim.weights("a", "a")) != 0) == [asked] * 3
    with pytest.raises(ns.NeurosimError, match="self_connections=True"):
        ns.Projection(layer, layer, np.ones((3, 3)))


def test_failure_is_drawn_for_each_sender_in_each_sum_and_survivors_are_not_rescaled():
    sim, out = pair(size=100, initial=1, joined={"noise": ns.TransmissionFailure(0.2)})
    sums = end(sim, out, items(np.ones((200, 100))))
    assert_array_equal(sums, sums.round())
    assert sums.mean() == pytest.approx(80, abs=0.15)  # five standard errors
    assert sums.var(axis=1, ddof=1).mean() == pytest.approx(16, abs=0.8)


def test_delta_takes_its_error_from_the_net_input_unless_asked():
    examples = items([[1, 0]], [[1, 1]])
    for options, expected in (({}, [0.8, 0.6]), ({"error": "activation"}, [0.6, 0.7])):
        sim, _ = pair(ns.Threshold(0.5), initial=[[0.6, 0.2], [0, 0]])
        sim.train(examples, ns.Delta(0.5, **options))
        assert_allclose(sim.weights("in", "out"), [expected, [0, 0]], 1e-6)


def test_delta_clamps_its_targets_and_settles_nothing():
    layer = ns.Layer("a", 2, ns.Threshold())
    network = ns.Network(ns.Projection(layer, layer, 0.25), scheduler=ns.Asynchronous())
    for events in (None, [ns.Event(ticks=10, grace=2)]):
        sim = ns.Simulator(network)
        sim.train(ns.Examples(targets={"a": [[1, 0]]}), ns.Delta(0.5), events=events)
        assert_allclose(sim.weights("a", "a"), [[0, 0.125], [0.25, 0]])


def test_loss_is_summed_over_units_ticks_and_batch_with_no_factor_of_two():
    sim, _ = pair(initial=0)
    examples = items([[1, 0]] * 5, [[1, 2]] * 5)
    history = sim.train(examples, ns.Backprop(0.1, update_every="epoch"), ticks=3)
    assert_allclose(history.error, [5 * 3 * (1 + 4) / 2])
    assert_allclose(sim.weights("in", "out"), [[1.5, 3], [0, 0]], 1e-6)


def test_frequency_does_nothing_until_it_is_asked_for():
    def counts(**options):
        sim, _ = pair(initial=0)
        examples = items(np.eye(2), np.eye(2), labels={"frequency": [3, 1]})
        record = {"x": ns.Value(sim.network.layers["in"][0])}
        trials = sim.train(examples, ns.Hebb(1), 2000, record=record, **options).trials
        return np.diagonal(sim.weights("in", "out")), np.bincount(trials["item"])

    assert_array_equal(counts(), [[2000, 2000], [2000, 2000]])
    assert_array_equal(counts(repeats="frequency"), [[6000, 2000], [6000, 2000]])
    assert_array_equal(counts(importance="frequency"), [[6000, 2000], [2000, 2000]])
    learned, shown = counts(probability="frequency")
    assert_array_equal(learned, shown)
    assert shown.sum() == 4000
    assert shown[0] == pytest.approx(3000, abs=110)  # four standard errors


def test_activity_is_reset_between_trials_and_never_between_events():
    sim, out = pair(ns.LeakyAccumulator(leak=0, dt=1), 1)
    examples = items([1, 10], events=[ns.Event("a", 1), ns.Event("b", 2)])
    assert_array_equal(trace(sim, out, examples), [[0, 1, 2, 3], [0, 10, 20, 30]])
    assert_array_equal(trace(sim, out, examples, reset=False), [[0, 1, 2, 3], [3, 13, 23, 33]])


def test_a_stream_is_not_shuffled():
    sim, out = pair(size=1)
    examples, record = items(np.arange(9), np.zeros(9)), {"x": ns.Value(out)}
    history = sim.train(examples, ns.Backprop(0), 2, reset=False, record=record)
    assert_array_equal(history["x"], [*range(9)] * 2)


def test_an_event_takes_the_examples_inputs_and_never_the_last_events():
    sim, out = pair(size=1)
    events = [ns.Event("a", inputs={"in": 7}), ns.Event("b"), ns.Event("c", inputs=None)]
    assert_array_equal(trace(sim, out, items([2]), events=events), [[0, 7, 2, 0]])


def test_no_target_means_no_error():
    sim, _ = pair(initial=1)
    events = [ns.Event("a"), ns.Event("b", targets=None)]
    history = sim.train(items([[1, 0]], [[np.nan, 3]]), ns.Backprop(0.5), events=events)
    assert_allclose(history.error, [2])
    assert_allclose(sim.weights("in", "out"), [[1, 2], [1, 1]])


def test_latency_counts_from_its_events_onset_and_does_not_stop_the_trial():
    sim, out = pair(ns.LeakyAccumulator(leak=0, dt=1), 1)
    examples = items([1, 0.1], events=[ns.Event("prime", 2), ns.Event("probe", 6)])
    record = {"all": ns.Latency(out[0] >= 5), "rt": ns.Latency(out[0] >= 5, event="probe")}
    trials = sim.test(examples, record=record | {"last": ns.Value(out)}).trials
    assert (trials["all"][0], trials["rt"][0], trials["last"][0]) == (5, 3, 8)
    assert list(trials["rt"].isna()) == list(trials["rt_timeout"]) == [False, True]


def test_settled_under_asynchronous_means_that_no_unit_would_change():
    sim, out = pair(ns.Threshold(), 20, scheduler=ns.Asynchronous())
    record = {"rt": ns.Latency(ns.settled()), "done": ns.Latency(out.count_above(0.5) == 20)}
    results = sim.test(items(np.ones((9, 20))), ticks=1000, record=record)
    assert_array_equal(results["rt"], results["done"])
    assert (results["rt"] > 20).all()


@pytest.mark.parametrize("optimiser", [None, ns.Adam(), ns.DeltaBarDelta()], ids=repr)
def test_a_second_train_carries_on(optimiser):
    rng = np.random.default_rng(0)
    examples = items(rng.random((5, 2)), rng.random((5, 2)))
    learner = ns.Backprop(
        ns.Schedule({0: 0.2, 4: 0.05}),
        momentum=0 if isinstance(optimiser, ns.Adam) else 0.8,
        optimiser=optimiser,
    )
    once, twice = (pair(ns.Logistic(), noise=ns.GaussianNoise(0.1))[0] for _ in range(2))
    whole = once.train(examples, learner, 6)
    twice.train(examples, learner, 3)
    rest = twice.train(examples, learner, 3)
    assert_array_equal(once.weights("in", "out"), twice.weights("in", "out"))
    assert_array_equal(rest.error, whole.error[3:])
    assert list(rest.epochs["epoch"]) == [4, 5, 6]
