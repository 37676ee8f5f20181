"""The `neurosim` command. Each subcommand is the `command` in the module of its name."""

import atexit
import gc
import importlib
import os
import sys
from collections.abc import Sequence
from typing import Any, NoReturn

import click

COMMANDS = ("run", "debug", "sweep", "describe", "list", "examples")


def stop(advice: str = "") -> NoReturn:
    """Leave at once. A plain exit would wait for threads that are compiling, and for a cluster."""
    try:
        click.echo(f"\nStopped. {advice}".rstrip(), err=True)
        sys.stdout.flush()
    finally:
        os._exit(130)


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        return importlib.import_module(f"neurosim.cli.{name}").command if name in COMMANDS else None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            stop()
        except (click.ClickException, click.Abort, click.exceptions.Exit, BrokenPipeError):
            raise
        except Exception as error:
            from neurosim.study.faults import explain

            raise click.ClickException(explain(error)) from error


@click.group(cls=Commands)
@click.version_option(package_name="neurosim")
def group() -> None:
    """Run, debug and sweep neural network models of cognition."""


def main(arguments: Sequence[str] | None = None) -> None:
    # The collector would spend a second going over the libraries' objects, at import and at exit.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    group(arguments, prog_name="neurosim")
