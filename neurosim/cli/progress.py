"""What `run` and `sweep` show while participants run, and where those run."""

import logging
import signal
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from rich import progress as bars
from rich.console import Console

from neurosim.cli import stop
from neurosim.errors import NeurosimError
from neurosim.study.reporting import literal

PATIENCE = 5  # seconds for which news of a failure waits, since the end of the run gives it too
LOG_EVERY = 10  # seconds between lines of progress, where there is no terminal to draw a bar on


def say(text: str) -> None:
    Console(stderr=True).print(text, markup=False, highlight=False, emoji=False, soft_wrap=True)


class Display(logging.Handler):
    """A progress bar, and notices of compiling and of failures."""

    def __init__(self) -> None:
        super().__init__(logging.INFO)
        console = Console(stderr=True)
        self.bar = bars.Progress(
            bars.BarColumn(),
            bars.TextColumn("{task.description}", markup=False),
            bars.TimeElapsedColumn(),
            console=console,
            transient=True,
            refresh_per_second=4,
            redirect_stdout=Console().is_terminal,
            disable=not console.is_terminal,
        )
        self.task = self.bar.add_task("starting", total=None)
        self.logged: float | None = None
        self.has_compiled = False
        self.failures: list[logging.LogRecord] = []

    def hide(self) -> None:
        self.bar.live.stop()

    def emit(self, record: logging.LogRecord) -> None:
        if record.name == "neurosim.study":
            self.failures.append(record)
        elif record.name == "neurosim.compiling" and not self.has_compiled:
            self.has_compiled = True
            self.bar.console.print("Compiling for the first time; later runs start at once.")

    def __call__(self, done: int, total: int, runs: Sequence[Any]) -> None:
        status = f"{done:,} of {total:,} participants"
        if self.logged is None:
            self.logged = time.monotonic()
            if done == total:
                self.bar.console.print("Every participant had already finished; reporting again.")
            elif done:
                self.bar.console.print(f"Carrying on: {status} had finished.", highlight=False)
        if self.failures and done < total and time.time() - self.failures[0].created > PATIENCE:
            self.bar.console.print(literal(self.failures.pop(0).getMessage()), soft_wrap=True)
        if done == total:
            status += "; reporting"
        elif runs and total <= 20:  # with so few, the count alone would seem stuck
            status += f"; {runs[0].purpose}ing, {runs[0].progress:.0%}"
        self.bar.update(self.task, completed=done, total=total, description=status)
        if self.bar.disable and time.monotonic() - self.logged > LOG_EVERY:
            self.logged = time.monotonic()
            say(status)


@contextmanager
def running(out: Path, cluster: str | None) -> Iterator[dict[str, Any]]:
    """The `progress` and `executor` of a study or a sweep."""
    display, log = Display(), logging.getLogger("neurosim")

    def interrupt(*_: Any) -> None:  # safe at any moment, for every file is replaced whole
        display.hide()
        stop(f"Finished participants are kept in {out}; the same command carries on from them.")

    with ExitStack() as stack:
        if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            stack.callback(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, interrupt))
        executor = stack.enter_context(_executor(cluster))
        stack.callback(log.setLevel, log.level)
        log.setLevel(logging.INFO)
        log.addHandler(display)
        stack.callback(log.removeHandler, display)
        stack.callback(display.hide)
        display.bar.start()
        yield {"progress": display, "executor": executor}


@contextmanager
def _executor(address: str | None) -> Iterator[Executor | None]:
    if address is None:
        yield None
        return
    try:
        from distributed import Client
        from distributed.comm import get_address_host_port
    except ImportError:
        raise NeurosimError(
            "--cluster needs Dask. In neurosim's folder, run: pip install '.[dask]'"
        ) from None
    try:
        get_address_host_port(address)  # given a malformed one, a Client is slow to give up
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise NeurosimError(f"No Dask scheduler answers at {address}: {error}") from None
    with client:
        if not client.nthreads():
            say("The cluster has no workers yet; waiting for them.")
        yield client.get_executor(pure=False)
