"""Time neurosim.

python -m benchmarks [parser attractor feedforward through_time]   against its peers, on one core
python -m benchmarks survey [PART ...]                             each part, against plain NumPy
python -m benchmarks tasks [TASK ...]                              commands, files and the debugger
"""

import importlib
import os
import sys

arguments = sys.argv[1:]
kind = arguments.pop(0) if arguments[:1] in (["survey"], ["tasks"]) else "peers"
if kind != "tasks":  # before any library starts its threads
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
    os.environ["XLA_FLAGS"] = "--xla_cpu_multi_thread_eigen=false intra_op_parallelism_threads=1"
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
importlib.import_module(f"benchmarks.{kind}").main(arguments)
