"""A model run on many simulated participants."""

import os
from collections.abc import Mapping
from concurrent.futures import Executor
from contextlib import nullcontext
from typing import Any

import attrs
import numpy as np
import pandas as pd

from neurosim.data.files import replacing
from neurosim.errors import NeurosimError
from neurosim.study import outcomes
from neurosim.study.findings import Claim, Figure, Table
from neurosim.study.folder import Folder
from neurosim.study.loading import ModelLike, load_model
from neurosim.study.model import Model
from neurosim.study.participants import Group, Progress, check_counts, complete
from neurosim.study.record import record_of
from neurosim.study.reporting import as_text, claims_table, gather


@attrs.frozen(eq=False, repr=False)
class Study:
    """What a model's participants gave. `study[name]` is one of the `results`.

    Attributes:
        participants: The numbers of those who finished, in the order of the arrays' first axis.
        results: What `run` returned: tables joined, and arrays and numbers stacked.
        findings: What `report` yielded, in order. Printing the study shows them.
        failures: What went wrong, for each participant who did not finish.
    """

    model: Model
    seed: int
    participants: list[int]
    results: Mapping[str, Any]
    failures: Mapping[int, str]
    findings: list[Any] = attrs.Factory(list)

    def __getitem__(self, name: str) -> Any:
        return self.results[name]

    @property
    def claims(self) -> list[Claim]:
        return [each for each in self.findings if isinstance(each, Claim)]

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """The report's tables, by name."""
        return {each.name: each.frame for each in self.findings if isinstance(each, Table)}

    @property
    def figures(self) -> dict[str, Any]:
        """The report's matplotlib figures, by name."""
        return {each.name: each.figure for each in self.findings if isinstance(each, Figure)}

    def __str__(self) -> str:
        return as_text(self.findings) or repr(self)

    def __repr__(self) -> str:
        return f"Study({len(self.participants)} participants; results: {', '.join(self.results)})"


class StudyError(NeurosimError):
    """Some participants failed. `partial` is the Study or Sweep of the rest, if there are any."""

    def __init__(self, message: str, partial: Any = None) -> None:
        super().__init__(message)
        self.partial = partial


def run_study(
    model: ModelLike,
    participants: int | None = None,
    *,
    seed: int = 0,
    workers: int | None = None,
    executor: Executor | None = None,
    out: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> Study:
    """Run a model on many simulated participants, and report on them.

    Participant k is `model.run(Simulator(model.network(), seed, k))`, whatever runs it.

    Args:
        model: A Model, its class, a bundled name, or the path of a model file.
        participants: How many. By default, the model's own number.
        workers: How many threads. By default, one for each core.
        executor: Any `concurrent.futures.Executor`, in place of those threads.
        out: A folder that keeps each participant as it finishes, and then the tables and figures.
            The same call carries on from what is there, and any other is refused.
        overwrite: Discard the run that is in `out`.
        progress: Called often, with the participants finished, their total and the current runs.

    Raises:
        StudyError: Once the others have finished and been written, if any participant failed.
    """
    model = load_model(model)
    size = model.participants if participants is None else participants
    check_counts(size, seed, workers)
    model.network()  # a fault here would be everyone's
    folder = None if out is None else Folder(out, record_of(model, seed, size))
    with folder.claim(overwrite) if folder else nullcontext():
        group = Group(model, seed, size, folder or {})
        complete([group], workers, executor, progress)
        study = collect(group)
        if study.participants:
            report(study, folder)
    if study.failures:
        raise StudyError(
            describe_failures(study.failures, size), study if study.participants else None
        )
    return study


def collect(group: Group) -> Study:
    """Stack a group's results, and write them if it has a folder."""
    finished = [k for k in range(group.size) if k not in group.failures]
    results = outcomes.stack(((k, group.store[k]) for k in finished), len(finished))
    failures = dict(sorted(group.failures.items()))
    if isinstance(folder := group.store, Folder):
        folder.clear_outputs()
        folder.note(failed=failures, finished=False)
        for name, value in results.items():
            if (table := as_table(name, value, finished)) is not None:
                folder.write(name, table)
            else:
                with replacing(folder.output(f"{name}.npy")) as draft:
                    np.save(draft, value)
        folder.note(finished=not group.failures)
    return Study(group.model, group.seed, finished, results, failures)


def as_table(name: str, value: Any, participants: list[int]) -> pd.DataFrame | None:
    """A stacked result as a table, unless it is an array for each participant."""
    if isinstance(value, pd.DataFrame):
        return value
    return pd.DataFrame({"participant": participants, name: value}) if value.ndim == 1 else None


def report(study: Study, folder: Folder | None) -> None:
    try:
        study.findings.extend(gather(study.model, study.results))
    except Exception as error:
        if study.failures:  # the likelier cause, and not to be hidden
            size = len(study.participants) + len(study.failures)
            raise StudyError(describe_failures(study.failures, size), study) from error
        raise
    if folder:
        for name, table in (study.tables | {"claims": claims_table(study.claims)}).items():
            folder.write(name, table)
        for name, figure in study.figures.items():
            folder.draw(name, figure)
        with replacing(folder.output("report.txt")) as draft:
            draft.write_text(f"{study}\n", encoding="utf-8")


def describe_failures(failures: Mapping[int, str], size: int) -> str:
    """Each distinct fault once, with the participants who met it."""
    by_message: dict[str, list[int]] = {}
    for participant, message in failures.items():
        by_message.setdefault(message, []).append(participant)
    if len(failures) == size:
        lead = "" if len(by_message) == 1 else f"All {size} participants failed. Participant 0: "
        return lead + failures[0]
    lines = [f"{len(failures)} of {size} participants failed."]
    lines += [f"{_who(numbers)}: {message}" for message, numbers in list(by_message.items())[:3]]
    if rest := sorted(k for numbers in list(by_message.values())[3:] for k in numbers):
        lines.append(f"{_who(rest)} failed too.")
    return "\n".join(lines)


def _who(numbers: list[int]) -> str:
    more = f" and {len(numbers) - 10} more" if len(numbers) > 10 else ""
    return f"Participant{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers[:10]))}{more}"
