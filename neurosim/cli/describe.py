"""`neurosim describe`."""

import click

from neurosim.cli import options


@click.command("describe")
@click.argument("model")
@options.settings
def command(model: str, settings: tuple[str, ...]) -> None:
    """Show a model's parameters and architecture."""
    from rich.console import Console

    from neurosim.cli.describing import describe
    from neurosim.study.loading import load_model

    describe(Console(), load_model(model, settings))
