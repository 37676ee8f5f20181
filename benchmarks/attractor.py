"""A 100-200 attractor network: its sparse delta rule, and its noisy asynchronous settling."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import torch

import neurosim as ns
from benchmarks.harness import Work, k_hot
from benchmarks.libraries import repeat_compiled

RATE, FAILURE, WORDS, REPEATS, TICKS = 1 / 30, 0.15, 32, 2, 2000
rng = np.random.default_rng(0)
forms, meanings = k_hot(rng, WORDS, 100, 10), k_hot(rng, WORDS, 200, 20)
senders = np.nonzero(np.hstack([forms, meanings]))[1].reshape(WORDS, 30)
selves = senders[:, 10:] - 100

form, meaning = ns.Layer("form", 100), ns.Layer("meaning", 200, ns.Threshold(0.5))
failure = ns.TransmissionFailure(FAILURE, during="test")
network = ns.Network(
    ns.Projection(form, meaning, 0, noise=failure),
    ns.Projection(meaning, meaning, 0, noise=failure),
    scheduler=ns.Asynchronous(),
)
words = ns.Examples({"form": forms}, {"meaning": meanings})
EPOCHS = 32  # in one pass


def train(passes: int) -> ns.Simulator:
    sim = ns.Simulator(network)
    sim.train(words, ns.Delta(RATE), EPOCHS * passes, order="ordered")
    return sim


def weights_of(sim: ns.Simulator) -> np.ndarray:
    return np.vstack([sim.weights("form", "meaning"), sim.weights("meaning", "meaning")])


def delta_numpy(passes: int) -> Any:
    w, ones = np.zeros((300, 200), np.float32), np.ones(30, np.float32)
    places = (np.arange(10, 30) * 200 + selves).astype(np.intp)
    for _ in range(EPOCHS * passes):
        for on, diagonal, target in zip(senders, places, meanings, strict=True):
            rows = w.take(on, axis=0)
            rows += RATE * (target - ones @ rows)
            rows.put(diagonal, 0)
            w[on] = rows
    return w


def delta_torch(passes: int) -> Any:
    w, rows_of = torch.zeros(300, 200), torch.tensor(senders)
    places = torch.tensor(np.arange(10, 30) * 200 + selves)
    patterns = list(zip(rows_of, places, torch.tensor(meanings), strict=True))
    for _ in range(EPOCHS * passes):
        for on, diagonal, target in patterns:
            rows = w.index_select(0, on)
            rows.add_(target - rows.sum(0), alpha=RATE).view(-1).index_fill_(0, diagonal, 0)
            w.index_copy_(0, on, rows)
    return w.numpy()


def delta_step(w: Any, row: Any) -> Any:
    on, target = row
    error = RATE * (target - jnp.ones(30) @ w[on])  # XLA's product is faster than its sum
    return w.at[on].add(jnp.where(on[:, None] - 100 == jnp.arange(200), 0, error))


delta_compiled, patterns = repeat_compiled(delta_step), (jnp.array(senders), jnp.array(meanings))


def delta_jax(passes: int) -> Any:
    return np.asarray(delta_compiled(jnp.zeros((300, 200)), patterns, EPOCHS * passes))


# Settling. Each version has its own random numbers, so they agree on the mean curve of units on.
trained = train(4)
trained["form->meaning"].scale(2)  # so that a form alone passes the threshold
columns = np.ascontiguousarray(weights_of(trained).T)
TRIALS = WORDS * REPEATS
onset = np.hstack([np.repeat(forms, REPEATS, axis=0), np.zeros((TRIALS, 200), np.float32)])
CUTOFF = round(FAILURE * 2**16)


def settle_ours(passes: int) -> Any:
    record = {"on": ns.Trace(meaning.count_above(0.5))}
    return trained.test(words, ticks=TICKS, repeats=REPEATS * passes, record=record)["on"].mean(0)[
        1:
    ]


def settle_numpy(passes: int, raw_bits: bool = False) -> Any:
    draws, trials = np.random.default_rng(1), np.arange(TRIALS)
    for _ in range(passes):
        on, changes = onset > 0, np.empty((TICKS, TRIALS), np.int8)
        for tick, units in enumerate(draws.integers(200, size=(TICKS, TRIALS))):
            if raw_bits:  # four 16-bit draws from each of the generator's own words
                bits = draws.bit_generator.random_raw(on.size // 4)
                heard = bits.view(np.uint16).reshape(on.shape) >= CUTOFF
            else:
                heard = draws.random(on.shape, np.float32) >= FAILURE
            heard &= on
            new = np.vecdot(columns[units], heard.astype(np.float32)) > 0.5
            changes[tick] = new.view(np.int8) - on[trials, 100 + units]
            on[trials, 100 + units] = new
    return changes.cumsum(axis=0).mean(axis=1)


def settle_torch(passes: int) -> Any:
    w, draws = torch.tensor(columns), torch.Generator().manual_seed(1)
    for _ in range(passes):
        on, counts = torch.tensor(onset), torch.empty(TICKS, TRIALS)
        for tick, units in enumerate(torch.randint(200, (TICKS, TRIALS), generator=draws)):
            heard = torch.rand(on.shape, generator=draws).ge_(FAILURE).mul_(on)
            new = torch.linalg.vecdot(w[units], heard).gt_(0.5)
            on.scatter_(1, 100 + units[:, None], new[:, None])
            counts[tick] = on[:, 100:].sum(1)
    return counts.mean(1).numpy()


@jax.jit
def settle_compiled(key: Any, w: Any, on: Any) -> Any:
    def tick(on: Any, row: Any) -> Any:
        key, units = row
        heard = jax.random.bits(key, on.shape, jnp.uint16) >= CUTOFF
        new = jnp.where(heard, w[units] * on, 0).sum(axis=1) > 0.5
        on = on.at[jnp.arange(TRIALS), 100 + units].set(new.astype(on.dtype))
        return on, on[:, 100:].sum(axis=1)

    units = jax.random.randint(key, (TICKS, TRIALS), 0, 200)
    return jax.lax.scan(tick, on, (jax.random.split(key, TICKS), units))[1].mean(axis=1)


def settle_jax(passes: int) -> Any:
    for each in range(passes):
        curve = np.asarray(settle_compiled(jax.random.key(each, impl="rbg"), columns, onset))
    return curve


learners = {"NumPy": delta_numpy, "PyTorch": delta_torch, "JAX": delta_jax}
settlers = {"NumPy": settle_numpy, "PyTorch": settle_torch, "JAX": settle_jax}
settlers["NumPy, raw bits"] = lambda passes: settle_numpy(passes, raw_bits=True)
WORKS = [
    Work(
        "Sparse delta rule", "patterns", EPOCHS * WORDS, 2.5,
        lambda passes: weights_of(train(passes)), learners, 4 * 30 * 200,
    ),
    Work(
        "Noisy asynchronous settling", "updates", TRIALS * TICKS, 15, settle_ours, settlers,
        tolerance=0.05,
    ),
]  # fmt: skip
