"""Time neurosim and its peers on one core.

python -m benchmarks [parser attractor feedforward through_time]
python -m benchmarks survey [PART ...]
"""

import os
import sys

# Before any library starts its threads.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
os.environ["XLA_FLAGS"] = "--xla_cpu_multi_thread_eigen=false intra_op_parallelism_threads=1"
if hasattr(os, "sched_setaffinity"):
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})

from benchmarks import peers, survey

if sys.argv[1:2] == ["survey"]:
    survey.main(sys.argv[2:])
else:
    peers.main(sys.argv[1:])
