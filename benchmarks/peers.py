"""The table of neurosim against the best of NumPy, PyTorch and JAX."""

import importlib

import numpy as np

from benchmarks.harness import rates, seconds
from benchmarks.libraries import JAX, NUMPY, TORCH, Library

MODULES = ("parser", "attractor", "feedforward", "through_time")


def matrix_rate(library: Library) -> float:
    """Operations a second in the library's float32 matrix product."""
    matrix = library.array(np.ones((1024, 1024), np.float32))
    return 2 * 1024**3 / min(seconds(lambda _: np.asarray(matrix @ matrix), 1) for _ in range(20))


def main(wanted: list[str]) -> None:
    peak = max(map(matrix_rate, (NUMPY, TORCH, JAX)))
    print(f"This core multiplies matrices at {peak / 1e9:.0f} GFLOP/s.\n")
    print("| Work | Ours, a second | Peers, a second | Ratio to best | Goal | Of matrix rate |")
    print("|---|---|---|---|---|---|")
    for module in wanted or MODULES:
        for work in importlib.import_module(f"benchmarks.{module}").WORKS:
            peers = rates(work)
            ours = peers.pop("neurosim")
            ratio = ours / max(peers.values())
            cells = [
                work.title,
                f"{ours:,.0f} {work.unit}",
                "; ".join(
                    f"{name} {peers[name]:,.0f}" for name in sorted(peers, key=lambda n: -peers[n])
                ),
                f"{ratio:.2f}",
                f"{work.goal:g}{'' if ratio >= work.goal else ' (missed)'}",
                f"{ours * work.flops / peak:.0%}" if work.flops else "",
            ]
            print(f"| {' | '.join(cells)} |", flush=True)
