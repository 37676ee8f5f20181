"""What the simulator promises about draws, shared state, memory and divergence."""

import gc
import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from small import end, items, pair, trace

import neurosim as ns

SCHEDULERS = (ns.Asynchronous(), ns.Asynchronous("permuted"), ns.Synchronous())
RNG = np.random.default_rng(0)
WORDS = items(
    RNG.random((70, 9)),
    RNG.random((70, 5)) < 0.5,
    names=[f"word{k}" for k in range(70)],
    input_noise={"in": ns.Flip(0.1)},
)
LEARNER = ns.ContrastiveHebbian(0.05, momentum=0.5)


def noisy(scheduler=ns.Synchronous(), extra=(), seed=1, participant=0):
    failure = ns.TransmissionFailure(0.2)
    out = ns.Layer("out", 5, ns.StochasticBinary(), noise=ns.GaussianNoise(0.3))
    hidden = ns.Layer("hidden", 11, ns.Logistic(), activation_noise=ns.UniformNoise(0.1))
    network = ns.Network(
        *extra,
        ns.Projection(ns.Layer("in", 9), hidden, density=0.8),
        ns.Projection(hidden, out, symmetric=True, noise=failure),
        scheduler=scheduler,
    )
    return ns.Simulator(network, seed, participant)


def activity(sim, examples=WORDS, **options):
    return trace(sim, sim.network.layers["hidden"], examples, ticks=20, **options)


def trained(sim, epochs=2, **options):
    sim.train(WORDS, LEARNER, epochs, ticks=5, **options)
    return sim.weights("hidden", "out")


# A draw follows from where and when it is made.


@pytest.mark.parametrize("scheduler", SCHEDULERS, ids=repr)
def test_an_item_alone_equals_that_item_in_a_list(scheduler):
    sim = noisy(scheduler)
    together = activity(sim)
    assert_array_equal(activity(sim, WORDS["word66"])[0], together[66])
    assert_array_equal(activity(sim, WORDS[::-1]), together[::-1])
    repeated = activity(sim, WORDS[:3], repeats=4)
    assert_array_equal(repeated[::4], together[:3])
    assert not np.array_equal(repeated[0], repeated[1])


@pytest.mark.parametrize("scheduler", SCHEDULERS, ids=repr)
def test_a_monitor_changes_nothing(scheduler):
    sim = noisy(scheduler)
    hidden, out = sim.network.layers["hidden"], sim.network.layers["out"]
    record = {name: ns.Mean(out.quantity(name)) for name in out.quantities}
    record |= {"rt": ns.Latency(ns.settled()), "x": ns.Trace(hidden)}
    assert_array_equal(sim.test(WORDS, ticks=20, record=record)["x"], activity(sim))
    assert_array_equal(trained(sim, record=record), trained(noisy(scheduler)))


def test_a_new_part_changes_no_other_draw():
    other = ns.Layer("other", 3, ns.StochasticBinary(), noise=ns.GaussianNoise(1))
    larger = noisy(extra=[ns.Projection(other, other, noise=ns.TransmissionFailure(0.5))])
    assert_array_equal(activity(larger), activity(noisy()))
    assert_array_equal(trained(larger), trained(noisy()))


def test_testing_changes_no_training():
    tested = noisy()
    trained(tested, 1, tests={"words": WORDS})
    activity(tested)
    activity(tested, reset=False)
    assert_array_equal(trained(tested, 1), trained(noisy()))


def test_two_copies_meet_the_same_noise_and_two_participants_do_not():
    def noise(weight, **identity):
        sim, out = pair(initial=weight, noise=ns.GaussianNoise(1))
        return end(ns.Simulator(sim.network, **identity), out, items([[0, 0]]))

    assert_array_equal(noise(1, seed=1), noise(2, seed=1))
    identities = [(1, 0), (0, 1), (1, 1), (11, 0), (1, 10)]
    assert len({noise(1, seed=s, participant=p).tobytes() for s, p in identities}) == 5
    assert (
        len({noisy(seed=s, participant=p).weights("in", "hidden").tobytes() for s, p in identities})
        == 5
    )


# There is no global state.


def test_simulators_that_share_a_network_interleave_without_effect():
    expected, first = trained(noisy(), 3), noisy()
    second = ns.Simulator(first.network, seed=2)
    second.set("hidden.gain", 3)
    second["hidden"][0].lesion()

    def interrupt(run):
        return nullcontext(lambda: trained(second, 1))

    for _ in range(3):
        found = trained(first, 1, watch=interrupt)
    assert_array_equal(found, expected)
    assert second.epoch >= 3


def test_threads_give_the_same_bits():
    network = noisy().network
    with ThreadPoolExecutor(3) as pool:
        found = list(pool.map(lambda _: trained(ns.Simulator(network, 1), 20), range(3)))
    assert_array_equal(found, [trained(noisy(), 20)] * 3)


def test_a_run_leaves_its_descriptions_and_numpys_state_alone():
    sim = noisy()

    def everything():
        return pickle.dumps((LEARNER, WORDS.inputs["in"].dense(), np.random.get_state()))

    before = everything()
    trained(sim)
    assert everything() == before
    assert sim.network.layers["hidden"].unit == ns.Logistic()
    assert np.float32(1e-38) / np.float32(100) > 0  # tiny numbers are flushed only during a run


def test_later_edits_to_a_users_arrays_change_nothing():
    weights, inputs = np.eye(2, dtype=np.float32), np.ones((1, 2), np.float32)
    (sim, out), examples = pair(initial=weights), items(inputs)
    weights[:], inputs[:] = 7, 7
    first = end(ns.Simulator(sim.network), out, examples)
    end(sim, out, items(inputs))
    assert_array_equal(first, [[1, 1]])


# Memory does not grow with the length of a run.


def peak_memory(run):
    gc.collect()
    tracemalloc.start()
    try:
        run()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("kind", ["test", "truncated", "contrastive", "epochs"])
def test_memory_does_not_grow_with_run_length(kind):
    sim, out = pair(ns.Logistic(), 8, noise=ns.GaussianNoise(0.1))
    examples, record = items(np.eye(8), np.eye(8)), {"mean": ns.Mean(out)}
    run = {
        "test": lambda n: sim.test(examples, ticks=n, record=record),
        "truncated": lambda n: sim.train(examples, ns.Backprop(0, depth=3), ticks=n),
        "contrastive": lambda n: sim.train(examples, ns.Boltzmann(0), ticks=n),
        "epochs": lambda n: sim.train(examples, ns.Backprop(0), n // 10, repeats=10),
    }[kind]
    run(10)
    assert peak_memory(lambda: run(20_000)) < peak_memory(lambda: run(10)) + 60_000


def test_memory_does_not_grow_with_the_number_of_runs(monkeypatch):
    monkeypatch.setattr("neurosim.engine.arena.MOST_GARBAGE", 2**21)  # a few of these runs
    sim, out = pair(size=200)
    examples = items(np.eye(200))

    def runs(count):
        for _ in range(count):
            end(sim, out.activation * 2, examples)

    runs(1)
    assert peak_memory(lambda: runs(40)) < 3 * peak_memory(lambda: runs(4))


# A value that stops being finite stops the run.


@pytest.mark.parametrize("count", [2, 9])
def test_divergence_in_a_test_names_the_layer_and_the_item(count):
    layer = ns.Layer("echo", ["left", "right"], ns.Linear(), bias=False)
    sim = ns.Simulator(ns.Network(ns.Projection(layer, layer, 10), scheduler=ns.Synchronous()))
    cues = ns.Examples(
        {"cue": [[0, 0]] * (count - 1) + [[1, 1]]}, names=[*"abcdefgh"[: count - 1], "loud"]
    )
    with pytest.raises(ns.DivergenceError, match=r"'left' in layer 'echo' became inf.*'loud'"):
        sim.test(cues, events=[ns.Event(ticks=100, start={"echo": "cue"})])


@pytest.mark.parametrize("unit", [ns.Linear(), ns.Threshold()], ids=repr)
@pytest.mark.parametrize("cadence", ["trial", 8])
def test_divergence_in_training_names_the_layer_the_epoch_and_the_item(unit, cadence):
    sim, _ = pair(unit)
    examples = items([[3, 4]] * 8, [[1, 0]] * 8, names=["word"] * 8)
    with pytest.raises(ns.DivergenceError, match=r"layer 'out'.* epoch \d+, at item 'word'"):
        sim.train(examples, ns.Delta(10, update_every=cadence), 1000)
    assert sim.epoch < 100


def test_weights_that_overflow_are_reported_even_if_nothing_reads_them():
    sim, _ = pair()
    with pytest.raises(ns.DivergenceError, match="layer 'out'"):
        sim.train(items([[1e30, 0]], [[1e30, 0]]), ns.Hebb(1))
