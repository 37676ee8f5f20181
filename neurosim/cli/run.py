"""`neurosim run`."""

from pathlib import Path
from typing import Any

import click

from neurosim.cli import options


@click.command("run")
@click.argument("model")
@options.settings
@options.study
def command(
    model: str,
    settings: tuple[str, ...],
    participants: int | None,
    seed: int,
    cluster: str | None,
    out: Path | None,
    **others: Any,
) -> None:
    """Run a model's participants, and report on them.

    MODEL is a bundled name (see `neurosim list`) or the path of a model file. If the run is
    stopped, the same command carries on.
    """
    from rich.console import Console

    from neurosim.cli.progress import running, say
    from neurosim.study.folder import free_folder
    from neurosim.study.loading import load_model, name_of
    from neurosim.study.record import record_of
    from neurosim.study.reporting import show
    from neurosim.study.study import StudyError, run_study

    loaded = load_model(model, settings)
    name, size = name_of(loaded), participants or loaded.participants
    out = out or free_folder(Path("results", name), record_of(loaded, seed, size))
    say(f"{', '.join([name, *settings])}: {size:,} participant{'s' * (size != 1)}, seed {seed}")
    failure = None
    try:
        with running(out, cluster) as how:
            study = run_study(loaded, size, seed=seed, out=out, **how, **others)
    except StudyError as error:
        study, failure = error.partial, error
    if study:
        click.echo()
        show(Console(), study.findings)
        without = ", without the participants who failed" if failure else ""
        click.echo(f"Results are in {out}{without}.")
    if failure:
        raise failure
