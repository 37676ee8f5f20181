"""The options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

settings = click.option(
    "--set", "settings", multiple=True, metavar="NAME=VALUE", help="Change a model's parameter."
)
seed = click.option(
    "--seed", type=click.IntRange(0), default=0, metavar="N", help="Fixes every draw.  [default: 0]"
)
_STUDY = [
    click.option(
        "--participants",
        type=click.IntRange(1),
        metavar="N",
        help="How many networks.  [default: the model's own number]",
    ),
    seed,
    click.option(
        "--workers", type=click.IntRange(1), metavar="N", help="Threads.  [default: all cores]"
    ),
    click.option("--cluster", metavar="ADDRESS", help="Run on this Dask scheduler's workers."),
    click.option(
        "--out",
        type=click.Path(file_okay=False, path_type=Path),
        metavar="DIR",
        help="Where results go.  [default: a folder in results/]",
    ),
    click.option("--overwrite", is_flag=True, help="Discard the run that is in that folder."),
]


def study(command: Callable[..., Any]) -> Callable[..., Any]:
    """The options of a command that runs participants."""
    for option in reversed(_STUDY):
        command = option(command)
    return command
