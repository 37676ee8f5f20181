"""A continuous attractor network, 100-200-100 with 50 clean-up units, trained through time.

Inputs are time-averaged; a trial has 20 ticks, with cross-entropy error on the last 4.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import torch

import neurosim as ns
from benchmarks.harness import Work, k_hot, uniform
from benchmarks.libraries import JAX, NUMPY, TORCH, Library, repeat_compiled

DT, TICKS, SCORED, EXAMPLES = 0.25, 20, 4, 512
rng = np.random.default_rng(0)
forms, meanings = rng.random((EXAMPLES, 100), np.float32), k_hot(rng, EXAMPLES, 100, 10)
SHAPES = [(100, 200), (200, 100), (100, 50), (50, 100), (200,), (100,), (50,)]
start = [uniform(rng, 0.1, *shape) for shape in SHAPES]

form = ns.Layer("form", 100)
hidden, meaning, cleanup = (
    ns.Layer(name, len(bias), ns.Logistic(), dt=DT, bias=bias)
    for name, bias in zip(("hidden", "meaning", "cleanup"), start[4:], strict=True)
)
pairs = [(form, hidden), (hidden, meaning), (meaning, cleanup), (cleanup, meaning)]
network = ns.Network(
    *(ns.Projection(*pair, weights) for pair, weights in zip(pairs, start, strict=False)),
    scheduler=ns.Synchronous(),
)
events = [ns.Event("settle", TICKS - SCORED, targets=None), ns.Event("score", SCORED)]
examples = ns.Examples({"form": forms}, {"meaning": meanings}, events=events)


def step(library: Library, join: Any, rate: float, weights: Any, row: Any) -> Any:
    """Written out: the form's input is taken once, and each weight change is one product."""
    (x, target), (fh, hm, mc, cm, bias_h, bias_m, bias_c) = row, weights
    steady = x @ fh + bias_h
    nets = [0 * steady, 0 * target, 0 * target[:, :50]]
    states = [nets]
    for _ in range(TICKS):
        h, m, c = states[-1]
        inputs = (steady, h @ hm + c @ cm + bias_m, m @ mc + bias_c)
        nets = [net + DT * (new - net) for net, new in zip(nets, inputs, strict=True)]
        states.append([library.logistic(net) for net in nets])
    carried, errors = states[0], []
    for tick in range(TICKS, 0, -1):
        h, m, c = states[tick]
        if errors:
            _, to_m, to_c = errors[-1]
            arriving = (to_m @ hm.T, to_c @ mc.T, to_m @ cm.T)
            carried = [
                (1 - DT) * old + new * (a - a * a)
                for old, new, a in zip(carried, arriving, (h, m, c), strict=True)
            ]
        if tick > TICKS - SCORED:
            carried = [carried[0], carried[1] + (target - m), carried[2]]
        errors.append([DT * each for each in carried])
    h, m, c = (join([state[layer] for state in states[:-1]]) for layer in range(3))
    to_m, to_c = (join([error[layer] for error in errors[::-1]]) for layer in (1, 2))
    to_h = sum(error[0] for error in errors)
    changes = (
        x.T @ to_h,
        h.T @ to_m,
        m.T @ to_c,
        c.T @ to_m,
        to_h.sum(0),
        to_m.sum(0),
        to_c.sum(0),
    )
    return [old + rate * change for old, change in zip(weights, changes, strict=True)]


def scanned_loss(weights: Any, x: Any, target: Any) -> Any:
    """The same network for JAX's own differentiation, as a scan."""
    fh, hm, mc, cm, bias_h, bias_m, bias_c = weights
    steady = x @ fh + bias_h

    def tick(state: Any, _: Any) -> Any:
        nets, (h, m, c) = state
        inputs = (steady, h @ hm + c @ cm + bias_m, m @ mc + bias_c)
        nets = [net + DT * (new - net) for net, new in zip(nets, inputs, strict=True)]
        return (nets, [jax.nn.sigmoid(net) for net in nets]), nets[1]

    zeros = [0 * steady, 0 * target, 0 * target[:, :50]]
    scored = jax.lax.scan(tick, (zeros, zeros), length=TICKS)[1][-SCORED:]
    return (jax.nn.softplus(scored) - target * scored).sum()


def work(title: str, goal: float, batch: int) -> Work:
    rate = 0.005 / batch
    batches = [each.reshape(-1, batch, 100) for each in (forms, meanings)]

    def ours(passes: int) -> Any:
        sim, learner = (
            ns.Simulator(network),
            ns.Backprop(rate, loss=ns.CrossEntropy(), update_every=batch),
        )
        sim.train(examples, learner, passes, order="ordered")
        return sim.weights("form", "hidden") - start[0]

    def eager(library: Library, join: Any) -> Any:
        rows = list(zip(*map(library.array, batches), strict=True))

        def run(passes: int) -> Any:
            weights = [library.array(each) for each in start]
            for row in rows * passes:
                weights = step(library, join, rate, weights, row)
            return np.asarray(weights[0]) - start[0]

        return run

    def compiled(one_step: Any) -> Any:
        run, first, data = (
            repeat_compiled(one_step),
            list(map(jnp.array, start)),
            list(map(jnp.array, batches)),
        )
        return lambda passes: np.asarray(run(first, data, passes)[0]) - start[0]

    def differentiated(weights: Any, row: Any) -> Any:
        gradients = jax.grad(scanned_loss)(weights, *row)
        return [old - rate * each for old, each in zip(weights, gradients, strict=True)]

    peers = {
        "NumPy": eager(NUMPY, np.concatenate),
        "PyTorch": eager(TORCH, torch.cat),
        "JAX": compiled(differentiated),
        "JAX, unrolled by hand": compiled(lambda w, row: step(JAX, jnp.concatenate, rate, w, row)),
    }
    return Work(title, "examples", EXAMPLES, goal, ours, peers, 4 * 20_000 + 6 * 30_000 * TICKS)


WORKS = [work("Through time, online", 3, 1), work("Through time, batches of 256", 1.5, 256)]
