"""A simple recurrent network, 8-60-40, with a weight change after each word."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import torch
from scipy.linalg.blas import sger
from scipy.special import expit

import neurosim as ns
from benchmarks.harness import Work, k_hot, uniform
from benchmarks.libraries import repeat_compiled

RATE, SENTENCES = 0.1, 250
rng = np.random.default_rng(0)
lengths = np.resize([11, 13], SENTENCES)
sentences = [k_hot(rng, length, 8, 3) for length in lengths]
frames = k_hot(rng, SENTENCES, 40, 10)
into, out = uniform(rng, 1, 68, 60), uniform(rng, 1, 60, 40)  # word and context share a matrix
words, targets = np.concatenate(sentences), np.repeat(frames, lengths, axis=0)
carries = np.concatenate([np.arange(length) > 0 for length in lengths]).astype(np.float32)

word = ns.Layer("word", 8)
hidden = ns.Layer("hidden", 60, ns.Logistic(), bias=False)
roles = ns.Layer("roles", 40, ns.Logistic(), bias=False)
network = ns.Network(
    ns.Projection(word, hidden, into[:8]),
    ns.Projection(ns.Context("previous", of=hidden), hidden, into[8:]),
    ns.Projection(hidden, roles, out),
    scheduler=ns.Layerwise(),
)
examples = ns.Examples({"word": sentences}, {"roles": frames})


def ours(passes: int) -> Any:
    sim = ns.Simulator(network)
    sim.train(examples, ns.Backprop(RATE, depth=1, update_every="tick"), passes, order="ordered")
    return sim.weights("previous", "hidden") - into[8:]


def with_numpy(passes: int) -> Any:
    w, v, x = into.copy(), out.copy(), np.zeros(68, np.float32)
    for _ in range(passes):
        for sentence, target in zip(sentences, frames, strict=True):
            x[8:] = 0
            for x[:8] in sentence:
                h = expit(x @ w)
                o = expit(h @ v)
                late = (target - o) * o * (1 - o)
                early = (v @ late) * h * (1 - h)
                sger(RATE, late, h, a=v.T, overwrite_a=True)
                sger(RATE, early, x, a=w.T, overwrite_a=True)
                x[8:] = h
    return (w - into)[8:]


def with_torch(passes: int) -> Any:
    w, v, x = torch.tensor(into), torch.tensor(out), torch.zeros(68)
    slope, now, before = torch.ops.aten.sigmoid_backward, x[:8], x[8:]
    for _ in range(passes):
        for sentence, target in zip(sentences, torch.tensor(frames), strict=True):
            before.zero_()
            for each in torch.from_numpy(sentence):
                now.copy_(each)
                h = (x @ w).sigmoid_()
                o = (h @ v).sigmoid_()
                late = slope(target - o, o)
                w.addr_(x, slope(v @ late, h), alpha=RATE)
                v.addr_(h, late, alpha=RATE)
                before.copy_(h)
    return (w.numpy() - into)[8:]


def step(state: Any, row: Any) -> Any:
    (w, v, h), (each, target, carry) = state, row
    x = jnp.concatenate([each, h * carry])
    h = jax.nn.sigmoid(x @ w)
    o = jax.nn.sigmoid(h @ v)
    late = RATE * (target - o) * o * (1 - o)
    early = (v @ late) * h * (1 - h)
    return w + jnp.outer(x, early), v + jnp.outer(h, late), h


start = (jnp.array(into), jnp.array(out), jnp.zeros(60))
eight = jax.tree.map(lambda each: jnp.stack([each] * 8), start)
data = jax.tree.map(jnp.array, (words, targets, carries))
one_network, eight_networks = repeat_compiled(step), repeat_compiled(jax.vmap(step, (0, None)))


def with_jax(passes: int) -> Any:
    return (np.asarray(one_network(start, data, passes)[0]) - into)[8:]


def with_vmap(passes: int) -> Any:
    return (np.asarray(eight_networks(eight, data, passes)[0][0]) - into)[8:]


FLOPS = 2 * (2 * 63 * 60 + 3 * 60 * 40)
peers = {"NumPy": with_numpy, "PyTorch": with_torch, "JAX": with_jax}
WORKS = [
    Work("Parser, online", "words", len(words), 2.5, ours, peers, FLOPS),
    Work(
        "Parser, against 8 networks under vmap", "words", len(words), 2, ours, {"JAX": with_vmap},
        FLOPS, copies={"JAX": 8},
    ),
]  # fmt: skip
