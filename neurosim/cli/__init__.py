"""The `neurosim` command. Each subcommand is the `command` in the module of its name."""

import importlib
import sys
from collections.abc import Sequence

import click

COMMANDS = ("run", "debug", "sweep", "describe", "list", "examples")


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        return importlib.import_module(f"neurosim.cli.{name}").command if name in COMMANDS else None


@click.group(cls=Commands)
@click.version_option(package_name="neurosim")
def group() -> None:
    """Run, debug and sweep neural network models of cognition."""


def main(arguments: Sequence[str] | None = None) -> None:
    from neurosim.errors import NeurosimError

    try:
        group(arguments, prog_name="neurosim")
    except NeurosimError as error:
        sys.exit(f"Error: {error}")
