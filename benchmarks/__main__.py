"""Time neurosim and its peers on one core: `python -m benchmarks [parser attractor ...]`."""

import importlib
import os
import sys

# Before any library starts its threads.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
os.environ["XLA_FLAGS"] = "--xla_cpu_multi_thread_eigen=false intra_op_parallelism_threads=1"
if hasattr(os, "sched_setaffinity"):
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})

from benchmarks.harness import matrix_rate, rates

MODULES = ("parser", "attractor", "feedforward", "through_time")

peak = matrix_rate()
print(f"This core multiplies matrices at {peak / 1e9:.0f} GFLOP/s.\n")
print(
    "| Work | neurosim, a second | Peers, a second | Ratio to best | Goal | Share of matrix rate |"
)
print("|---|---|---|---|---|---|")
for module in sys.argv[1:] or MODULES:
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
