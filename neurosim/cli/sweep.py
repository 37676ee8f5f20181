"""`neurosim sweep`."""

import re
import shlex
from pathlib import Path
from typing import Any

import click

from neurosim.cli import options

# Anything up to a comma that is outside brackets and quotes.
VALUE = r"""(?:\([^)]*\)|\[[^\]]*\]|^\s*"[^"]*"|(?<=,)\s*"[^"]*"|[^,])+"""


@click.command("sweep")
@click.argument("model")
@click.option(
    "--set", "settings", multiple=True, metavar="NAME=A,B,...", help="A parameter's values."
)
@click.option(
    "--target",
    "targets",
    multiple=True,
    metavar="SCORE=VALUE",
    help="What a score should be.  [default: the model's own targets]",
)
@options.study
def command(
    model: str,
    settings: tuple[str, ...],
    targets: tuple[str, ...],
    participants: int | None,
    seed: int,
    cluster: str | None,
    out: Path | None,
    **others: Any,
) -> None:
    """Run a model at every combination of some parameters' values.

    If the sweep is stopped, or its grid is extended, the command carries on from what is done.
    """
    from rich.console import Console

    from neurosim.cli.progress import running, say
    from neurosim.study.folder import free_folder
    from neurosim.study.grid import Grid
    from neurosim.study.loading import name_of
    from neurosim.study.reporting import literal, show_table
    from neurosim.study.settings import by_name
    from neurosim.study.study import StudyError
    from neurosim.study.sweep import run_sweep

    values = {
        name: [each.strip().strip('"') for each in re.findall(VALUE, text)]
        for name, text in by_name(settings).items()
    }
    grid = Grid.of(model, values)
    first = grid.models[0]
    name, size = name_of(first), participants or first.participants
    out = out or free_folder(Path("results", f"{name}-sweep"), grid.record(seed, size))
    say(f"{name}: {len(grid.models):,} cells x {size:,} participants, seed {seed}")
    others |= {"seed": seed, "out": out, "targets": by_name(targets) or None}
    failure = None
    try:
        with running(out, cluster) as how:
            sweep = run_sweep(type(first), values, size, **how, **others)
    except StudyError as error:
        sweep, failure = error.partial, error
    if sweep:
        console, table = Console(), sweep.table.drop(columns="best", errors="ignore")
        table = table if failure else table.drop(columns="participants")
        if sweep.targets:
            table.insert(len(values), "misfit", table.pop("misfit"))
            table = table.sort_values("misfit", kind="stable")
        console.line()
        title = "Cells, from the best fit down" if sweep.targets else "Cells"
        show_table(console, table, title, keys=len(values))
        if sweep.targets:
            aims = ", ".join(f"{key}={aim:g}" for key, aim in sweep.targets.items())
            console.print(literal(f"Targets: {aims}"), soft_wrap=True)
            best = [f"--set {shlex.quote(f'{k}={v}')}" for k, v in (sweep.best or {}).items()]
            verdict = " ".join(best) or "none, for no cell has every participant and every score"
            console.print(literal(f"Best: {verdict}", "bold"), soft_wrap=True)
        click.echo(f"Results are in {out}.")
    if failure:
        raise failure
