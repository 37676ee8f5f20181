"""Running many participants, on threads or on any executor."""

import itertools
import logging
import os
import pickle
import queue
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import Any, TypeAlias

import attrs
import numpy as np
import scipy.linalg  # noqa: F401  (loads SciPy's BLAS now, so that its threads are limited too)
from threadpoolctl import threadpool_limits

from neurosim.errors import NeurosimError
from neurosim.parameters import require_whole
from neurosim.simulator.run import Run
from neurosim.simulator.simulator import Simulator, Watcher
from neurosim.study import outcomes
from neurosim.study.checkpoints import Checkpoints
from neurosim.study.faults import explain
from neurosim.study.folder import Folder
from neurosim.study.model import Model
from neurosim.study.record import is_run
from neurosim.study.shipping import Parcel

MOST_PARTICIPANTS = 10_000_000
MOST_WORKERS = 1024
AHEAD, BYTES_AHEAD = 500, 2**29  # the most that an executor is handed at once
# Told, ten times a second: participants finished, participants in all, and the runs in progress.
Progress: TypeAlias = Callable[[int, int, Sequence[Run]], object]

log = logging.getLogger("neurosim.study")


@attrs.define(eq=False, slots=False)
class Group:
    """One model's participants. Those in the `store` have finished."""

    model: Model
    seed: int
    size: int
    store: Folder | dict[int, bytes]
    failures: dict[int, str] = attrs.Factory(dict)

    @cached_property
    def parcel(self) -> Parcel:
        return Parcel.of(self.model)

    def checkpoints(self, participant: int) -> Path | None:
        return self.store.checkpoints(participant) if isinstance(self.store, Folder) else None


def check_counts(participants: int, seed: int, workers: int | None, cells: int = 1) -> None:
    require_whole("participants", participants, 1)
    require_whole("seed", seed)
    require_whole("workers", 1 if workers is None else workers, 1)
    limits = (
        ("participants", participants * cells, MOST_PARTICIPANTS),
        ("workers", workers, MOST_WORKERS),
    )
    for what, count, most in limits:
        if count and count > most:
            raise NeurosimError(f"{count:,} {what} were asked for; the limit is {most:,}.")


def all_cores() -> int:
    """The cores that this process may use, which under SLURM are fewer than the machine has."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def participate(
    model: Model | Parcel,
    seed: int,
    participant: int,
    checkpoints: Path | None,
    watchers: Sequence[Watcher] = (),
) -> bytes | str:
    """One participant's encoded results, or else what went wrong."""
    try:
        model = model.unpack() if isinstance(model, Parcel) else model
        before = _global_draws()
        sim = Simulator(model.network(), seed, participant)
        sim.watchers += watchers
        if checkpoints and is_run(checkpoints.parents[1]):  # which a remote worker may not see
            sim.watchers.append(Checkpoints(checkpoints))
        returned = model.run(sim)
        if _global_draws() != before:
            raise NeurosimError(
                f"{type(model).__name__} uses np.random's global generator, which all participants "
                "share and the seed does not govern. Draw from rng = sim.rng('a purpose') instead."
            )
        return outcomes.encode(returned)
    except (Exception, SystemExit) as error:
        return explain(error)


def _global_draws() -> bytes:
    return pickle.dumps(np.random.get_state(legacy=False))


class Supervisor:
    """A watcher that lists the runs in progress, and ends them once the study is stopped."""

    def __init__(self) -> None:
        self.runs: list[Run] = []
        self.stopped = threading.Event()

    @contextmanager
    def __call__(self, run: Run) -> Iterator[Callable[[], None]]:
        self.runs.append(run)
        try:
            yield self._check
        finally:
            self.runs.remove(run)

    def _check(self) -> None:
        if self.stopped.is_set():
            raise KeyboardInterrupt


def complete(
    groups: Sequence[Group],
    workers: int | None,
    executor: Executor | None,
    progress: Progress | None,
) -> None:
    """Run each group's unfinished participants, storing each one as it finishes."""
    todo = [(group, k) for group in groups for k in range(group.size) if k not in group.store]
    total, supervisor = sum(group.size for group in groups), Supervisor()
    done, waiting = total - len(todo), iter(todo)
    pending: dict[Future[Any], tuple[Group, int]] = {}
    finished: queue.SimpleQueue[Future[Any]] = queue.SimpleQueue()
    with ExitStack() as stack:
        stack.enter_context(threadpool_limits(1))  # BLAS's bits vary with its number of threads
        if executor is None:
            executor = ThreadPoolExecutor(workers or all_cores(), "participant")
            stack.callback(executor.shutdown, wait=False)
        stack.callback(supervisor.stopped.set)
        stack.callback(lambda: [future.cancel() for future in pending])
        is_local = isinstance(executor, ThreadPoolExecutor)
        task = partial(participate, watchers=[supervisor]) if is_local else participate
        heaviest = 1 if is_local else max(group.parcel.size for group in groups)
        ahead = max(workers or 2, min(AHEAD, BYTES_AHEAD // heaviest))
        while done < total:
            if progress:
                progress(done, total, list(supervisor.runs))
            for group, k in itertools.islice(waiting, ahead - len(pending)):
                model = group.model if is_local else group.parcel
                future = executor.submit(task, model, group.seed, k, group.checkpoints(k))
                pending[future] = group, k
                future.add_done_callback(finished.put)
            try:
                future = finished.get(timeout=0.1)
            except queue.Empty:
                continue
            _keep(*pending.pop(future), future)
            done += 1
        if progress:
            progress(done, total, [])


def _keep(group: Group, participant: int, future: Future[Any]) -> None:
    try:
        outcome = future.result()
    except Exception as error:  # its worker died, or was lost
        outcome = f"{type(error).__name__}: {error}"
    if isinstance(outcome, str):
        if not group.failures:
            log.warning("Participant %d failed; the others go on. %s", participant, outcome)
        group.failures[participant] = outcome
    else:
        group.store[participant] = outcome
