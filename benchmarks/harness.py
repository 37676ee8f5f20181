"""Timing several versions of one piece of work, side by side."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

# Runs so many passes from the same start, and returns what the versions must agree on.
Version = Callable[[int], Any]


@dataclass
class Work:
    title: str
    unit: str
    count: int  # units in one pass
    goal: float  # the least ratio to the best peer
    ours: Version
    peers: dict[str, Version]
    flops: float = 0  # the multiplications and additions that one unit needs, zeros aside
    tolerance: float = 2e-3  # on the length of the difference, relative to that of the result
    copies: dict[str, int] = field(default_factory=dict)  # peers that run several networks at once


def check(work: Work) -> None:
    ours = np.asarray(work.ours(1), np.float64)
    for name, peer in work.peers.items():
        theirs = np.asarray(peer(1), np.float64)
        difference = np.linalg.norm(ours - theirs) / max(np.linalg.norm(theirs), 1e-9)
        if not difference < work.tolerance:
            raise AssertionError(f"{work.title}: {name} differs from neurosim by {difference:.2g}.")


def seconds(version: Version, passes: int) -> float:
    start = time.perf_counter()
    version(passes)
    return time.perf_counter() - start


def passes_for(duration: float, version: Version) -> int:
    """The best of two tries, since the first may include compiling."""
    passes = 1
    while (taken := min(seconds(version, passes) for _ in range(2))) < duration / 2:
        passes = math.ceil(passes * min(10, duration / taken))
    return passes


def rates(work: Work, duration: float = 1.0, rounds: int = 5) -> dict[str, float]:
    """Units a second for each version: the best of several rounds, taken in turn, all warm."""
    check(work)
    versions = {"neurosim": work.ours, **work.peers}
    passes = {name: passes_for(duration, version) for name, version in versions.items()}
    best = dict.fromkeys(versions, 0.0)
    for _ in range(rounds):
        for name, version in versions.items():
            done = passes[name] * work.count * work.copies.get(name, 1)
            best[name] = max(best[name], done / seconds(version, passes[name]))
    return best


def uniform(rng: np.random.Generator, spread: float, *shape: int) -> np.ndarray:
    return rng.uniform(-spread, spread, shape).astype(np.float32)


def k_hot(rng: np.random.Generator, rows: int, size: int, on: int) -> np.ndarray:
    return (rng.random((rows, size)).argsort(axis=1) < on).astype(np.float32)
