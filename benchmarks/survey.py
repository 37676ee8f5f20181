"""Every kind of part against plain NumPy, at sizes that nothing was tuned to.

`python -m benchmarks survey` prints how many times faster neurosim is. Each case is a function of
the layer size that returns our version and NumPy's; noisy cases agree on a mean, not on values.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import attrs
import numpy as np

import neurosim as ns
from benchmarks.harness import Work, rates, uniform

SIZES = (3, 37, 333, 1111, 5000)
rng = np.random.default_rng(0)
F = np.float32


def logistic(x: Any) -> Any:
    return 1 / (1 + np.exp(-x))


def normal(shape: Any) -> Any:
    return rng.standard_normal(shape, F)


def chance(shape: Any) -> Any:
    return rng.random(shape, F)


def weights(size: int) -> Any:
    return uniform(rng, size**-0.5, size, size)


def softmax(a: Any, x: Any) -> Any:
    e = np.exp(x - x.max())
    return e / e.sum()


def winners(a: Any, x: Any) -> Any:
    return x >= np.partition(x, -2)[-2]


def interactive(a: Any, x: Any) -> Any:
    return np.clip(a + 0.4 * x * np.where(x > 0, 1 - a, a + 0.2) - 0.1 * (a + 0.1), -0.2, 1)


@attrs.define
class OwnLogistic(ns.Unit):
    gain: float = 1.0

    def update(self, net: float) -> None:
        self.activation = 1 / (1 + math.exp(-self.gain * net))


@attrs.frozen
class OwnOja(ns.LocalLearner):
    rate: float

    def change(self, pre: Any, post: Any, weight: float) -> float:
        return self.rate * post.activation * (pre.activation - post.activation * weight)


def ticking(
    size: int, unit: Any, rule: Any, *, link: Any = None, noise: Any = None, monitor: Any = None,
    scheduler: Any = ns.Synchronous(), noisy: bool = False, prepare: Any = None,
) -> Any:  # fmt: skip
    """A layer with external input, and with `link`, recurrent weights. A pass is one tick."""
    layer, x = ns.Layer("layer", size, unit, bias=False, noise=noise), uniform(rng, 1, size)
    parts, extra = [layer], ()
    if link is not None:
        w = np.diag(uniform(rng, 1, size)) if link.get("one_to_one") else weights(size)
        parts = [ns.Projection(layer, layer, w, self_connections=True, **link)]
        extra = (prepare(w) if prepare else w,)
    sim = ns.Simulator(ns.Network(*parts, scheduler=scheduler))
    record = {"end": ns.Value(layer)} | ({"seen": monitor(layer)} if monitor else {})

    def ours(ticks: int) -> Any:
        end = sim.test(events=[ns.Event(ticks=ticks, external={layer: x})], record=record)["end"]
        return np.isfinite(end).mean() if noisy else end.ravel()

    def theirs(ticks: int) -> Any:
        a = np.full(size, unit.activation, F)
        for _ in range(ticks):
            a = rule(a, x, *extra)
        return np.isfinite(a).mean() if noisy else a

    return ours, theirs


def one_unit(a: Any, x: Any, columns: Any) -> Any:
    j = int(rng.random() * len(a))
    a[j] = math.tanh(columns[j] @ a + x[j])
    return a


def learning(size: int, learner: Any, rule: Any, batch: int = 1, targets: bool = True) -> Any:
    """One projection into linear units. A pass is an epoch."""
    count, start = max(batch, 8), weights(size)
    inputs, wanted = uniform(rng, 1, count, size), uniform(rng, 1, count, size)
    output = ns.Layer("out", size, ns.Linear(), bias=False)
    projection = ns.Projection(ns.Layer("in", size), output, start)
    sim = ns.Simulator(ns.Network(projection, scheduler=ns.Layerwise()))
    examples = ns.Examples({"in": inputs}, {"out": wanted} if targets else {})
    rate, w, state = 0.01 / size, start.copy(), {}

    def ours(epochs: int) -> Any:
        sim.train(examples, learner(rate, update_every=batch), epochs, order="ordered")
        return sim.weights(projection)[:3] - start[:3] if sim.epoch == 1 else None

    def theirs(epochs: int) -> Any:
        for first in list(range(0, count, batch)) * epochs:
            w[:] += rule(
                w, inputs[first : first + batch], wanted[first : first + batch], rate, state
            )
        return w[:3] - start[:3]

    return ours, theirs


def delta(w: Any, x: Any, t: Any, rate: float, state: Any) -> Any:
    return x.T @ (rate * (t - x @ w))


def momentum(w: Any, x: Any, t: Any, rate: float, state: Any) -> Any:
    state["last"] = delta(w, x, t, rate, state) + 0.9 * state.get("last", 0)
    return state["last"]


def adam(w: Any, x: Any, t: Any, rate: float, state: Any) -> Any:
    change, count = delta(w, x, t, 1, state), state.get("count", 0) + 1
    mean = 0.9 * state.get("mean", 0) + 0.1 * change
    square = 0.999 * state.get("square", 0) + 0.001 * change * change
    state.update(mean=mean, square=square, count=count)
    return rate / (1 - 0.9**count) * mean / (np.sqrt(square / (1 - 0.999**count)) + 1e-8)


def oja(w: Any, x: Any, t: Any, rate: float, state: Any) -> Any:
    y = x @ w
    return (x.T - w * y) * (rate * y)


def contrastive(w: Any, x: Any, t: Any, rate: float, state: Any) -> Any:
    return x.T @ (rate * t) - x.T @ (rate * (x @ w))


def testing(size: int, trials: int = 50) -> Any:
    w, inputs = weights(size), uniform(rng, 1, trials, size)
    output = ns.Layer("out", size, ns.Logistic(), bias=False)
    network = ns.Network(ns.Projection(ns.Layer("in", size), output, w), scheduler=ns.Layerwise())
    sim, examples = ns.Simulator(network), ns.Examples({"in": inputs})
    record = {"sum": ns.Value(output.activation.sum())}
    return (
        lambda passes: sim.test(examples, repeats=passes, record=record)["sum"][::passes],
        lambda passes: [logistic(inputs @ w).sum(axis=1) for _ in range(passes)][-1],
    )


def cases() -> Iterator[tuple[str, Callable[[int], Any]]]:
    units = [
        (ns.Linear(), lambda a, x: x.copy()),
        (ns.Logistic(), lambda a, x: logistic(x)),
        (OwnLogistic(), lambda a, x: logistic(x)),
        (ns.Tanh(), lambda a, x: np.tanh(x)),
        (ns.ReLU(), lambda a, x: np.maximum(x, 0)),
        (ns.Softmax(), softmax),
        (ns.Threshold(), lambda a, x: (x > 0).astype(F)),
        (ns.KWinners(2), winners),
        (ns.InteractiveActivation(), interactive),
        (ns.LeakyAccumulator(), lambda a, x: np.maximum(a + 0.1 * (x - 0.2 * a), 0)),
    ]
    for unit, rule in units:
        yield type(unit).__name__, partial(ticking, unit=unit, rule=rule)
    noisy, tanh = partial(ticking, noisy=True), ns.Tanh()
    yield (
        "StochasticBinary",
        partial(noisy, unit=ns.StochasticBinary(), rule=lambda a, x: chance(len(x)) < logistic(x)),
    )
    noises = [
        (ns.GaussianNoise(0.1), lambda a, x: x + 0.1 * normal(len(x))),
        (ns.UniformNoise(0.1), lambda a, x: x + (0.2 * chance(len(x)) - 0.1)),
        (ns.MultiplicativeNoise(0.1), lambda a, x: x * (1 + 0.1 * normal(len(x)))),
        (ns.Flip(0.1), lambda a, x: np.where(chance(len(x)) < 0.1, 1 - x, x)),
    ]
    for noise, rule in noises:
        yield type(noise).__name__, partial(noisy, unit=ns.Linear(), rule=rule, noise=noise)
    failing = {"noise": ns.TransmissionFailure(0.1)}
    yield (
        "TransmissionFailure",
        partial(
            noisy,
            unit=tanh,
            link=failing,
            rule=lambda a, x, w: np.tanh(a @ (w * (chance(w.shape) > 0.1)) + x),
        ),
    )
    recurrent = partial(ticking, unit=tanh, rule=lambda a, x, w: np.tanh(a @ w + x))
    yield "Synchronous", partial(recurrent, link={})
    yield (
        "Asynchronous",
        partial(
            noisy,
            unit=tanh,
            link={},
            rule=one_unit,
            scheduler=ns.Asynchronous(),
            prepare=lambda w: w.T.copy(),
        ),
    )
    yield (
        "One to one",
        partial(
            ticking,
            unit=tanh,
            link={"one_to_one": True},
            rule=lambda a, x, w: np.tanh(a * w + x),
            prepare=lambda w: w.diagonal().copy(),
        ),
    )
    yield "Layerwise, 50 trials", testing
    monitors = [
        (
            "Latency",
            lambda layer: ns.Latency(layer.count_above(0.5) > 9999),
            lambda a: np.count_nonzero(a > 0.5) > 9999,
        ),
        ("Trace of the maximum", lambda layer: ns.Trace(layer.activation.max()), np.max),
        ("Mean of each unit", ns.Mean, lambda a: a + np.float64(1)),
    ]
    for name, monitor, look in monitors:
        yield (
            name,
            partial(
                ticking,
                unit=tanh,
                monitor=monitor,
                rule=lambda a, x, look=look: (look(a), np.tanh(x))[1],
            ),
        )
    yield "Hebb", partial(learning, learner=ns.Hebb, rule=lambda w, x, t, rate, _: x.T * (rate * t))
    yield "Oja", partial(learning, learner=ns.Oja, rule=oja, targets=False)
    yield "OwnOja", partial(learning, learner=OwnOja, rule=oja, targets=False)
    yield "Delta", partial(learning, learner=ns.Delta, rule=delta)
    yield "ContrastiveHebbian", partial(learning, learner=ns.ContrastiveHebbian, rule=contrastive)
    yield (
        "Backprop, momentum",
        partial(learning, learner=partial(ns.Backprop, momentum=0.9), rule=momentum),
    )
    yield "Backprop, batches of 50", partial(learning, learner=ns.Backprop, rule=delta, batch=50)
    yield (
        "Adam, batches of 50",
        partial(learning, learner=partial(ns.Backprop, optimiser=ns.Adam()), rule=adam, batch=50),
    )


def main(wanted: list[str]) -> None:
    print(
        f"| Part | {' | '.join(f'{size:,} units' for size in SIZES)} |\n|---{'|---' * len(SIZES)}|"
    )
    for name, case in cases():
        if wanted and name not in wanted:
            continue
        ratios = []
        for size in SIZES:
            ours, theirs = case(size)
            work = Work(name, "", 1, 1, ours, {"NumPy": theirs}, tolerance=0.05)
            found = rates(work, duration=0.15 if size < 1000 else 0.6, rounds=3)
            ratios.append(f"{found['neurosim'] / found['NumPy']:.1f}")
        print(f"| {name} | {' | '.join(ratios)} |", flush=True)
