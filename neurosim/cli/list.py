"""`neurosim list`."""

import click


@click.command("list")
def command() -> None:
    """List the bundled models."""
    from rich.console import Console

    from neurosim.cli.describing import purpose_of
    from neurosim.study.loading import bundled, load_model
    from neurosim.study.reporting import grid, literal

    table = grid(["Model", "Participants", "What it is"], [False, True])
    for name in bundled():
        model = load_model(name)
        summary = " ".join(purpose_of(model).split("\n\n")[0].split())
        table.add_row(name, str(model.participants), literal(summary))
    Console().print(table)
