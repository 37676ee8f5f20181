"""Two layers of weights, trained in batches."""

from typing import Any

import jax.numpy as jnp
import numpy as np

import neurosim as ns
from benchmarks.harness import Work, k_hot, uniform
from benchmarks.libraries import JAX, NUMPY, TORCH, Library, repeat_compiled

rng = np.random.default_rng(0)


def work(
    title: str, goal: float, inputs: Any, size: int, targets: Any, batch: int, momentum: float
) -> Work:
    """Cross-entropy, with logistic units and biases."""
    rate, widths = 0.1 / batch, (inputs.shape[1], size, targets.shape[1])
    shapes = [widths[:2], widths[1:2], widths[1:], widths[2:]]
    start = [uniform(rng, 0.1, *shape) for shape in shapes]
    batches = [each.reshape(-1, batch, each.shape[1]) for each in (inputs, targets)]
    hidden = ns.Layer("hidden", size, ns.Logistic(), bias=start[1])
    output = ns.Layer("output", widths[2], ns.Logistic(), bias=start[3])
    network = ns.Network(
        ns.Projection(ns.Layer("input", widths[0]), hidden, start[0]),
        ns.Projection(hidden, output, start[2]),
        scheduler=ns.Layerwise(),
    )
    examples = ns.Examples({"input": inputs}, {"output": targets})
    learner = ns.Backprop(rate, momentum=momentum, loss=ns.CrossEntropy(), update_every=batch)

    def ours(passes: int) -> Any:
        sim = ns.Simulator(network)
        sim.train(examples, learner, passes, order="ordered")
        return sim.weights("input", "hidden") - start[0]

    def step(library: Library, state: Any, row: Any) -> Any:
        (weights, last), (x, target) = state, row
        w, a, v, b = weights
        h = library.logistic(x @ w + a)
        late = target - library.logistic(h @ v + b)
        early = (late @ v.T) * h * (1 - h)
        steps = [rate * each for each in (x.T @ early, early.sum(0), h.T @ late, late.sum(0))]
        if momentum:
            last = steps = [new + momentum * old for new, old in zip(steps, last, strict=True)]
        return [old + new for old, new in zip(weights, steps, strict=True)], last

    def first_state(library: Library) -> Any:
        return [library.array(each) for each in start], [library.array(0 * each) for each in start]

    def eager(library: Library) -> Any:
        rows = list(zip(*map(library.array, batches), strict=True))

        def run(passes: int) -> Any:
            state = first_state(library)
            for row in rows * passes:
                state = step(library, state, row)
            return np.asarray(state[0][0]) - start[0]

        return run

    compiled = repeat_compiled(lambda state, row: step(JAX, state, row))
    data = [jnp.array(each) for each in batches]

    def with_jax(passes: int) -> Any:
        return np.asarray(compiled(first_state(JAX), data, passes)[0][0]) - start[0]

    flops = 4 * np.count_nonzero(inputs) / len(inputs) * size + 6 * size * widths[2]
    peers = {"NumPy": eager(NUMPY), "PyTorch": eager(TORCH), "JAX": with_jax}
    return Work(title, "examples", len(inputs), goal, ours, peers, flops)


sparse, dense = k_hot(rng, 3000, 105, 4), rng.random((2048, 400), np.float32)
WORKS = [
    work("105-100-61, sparse, full batch", 1.5, sparse, 100, k_hot(rng, 3000, 61, 4), 3000, 0.9),
    work("400-400-200, batches of 256", 0.9, dense, 400, k_hot(rng, 2048, 200, 20), 256, 0.0),
]
