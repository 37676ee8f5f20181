"""`neurosim debug`."""

from typing import Any

import click

from neurosim.cli import options


@click.command("debug")
@click.argument("model")
@options.settings
@options.seed
@click.option("--participant", type=click.IntRange(0), default=0, metavar="N", help="From 0.")
@click.option("--item", metavar="NAME", help="Stop at the start of this item's trial.")
@click.option("--repeat", type=click.IntRange(0), metavar="N", help="Which of its trials, from 0.")
@click.option("--train", is_flag=True, help="Stop in training, not in the first test.")
@click.option("--epoch", type=click.IntRange(1), metavar="N", help="Stop in this training epoch.")
def command(
    model: str, settings: tuple[str, ...], seed: int, participant: int, train: bool, **place: Any
) -> None:
    """Step through a model, forward and back.

    MODEL is a bundled name, a model file, or the folder of a finished run, whose trials are then
    replayed exactly. Commands come from the terminal or a pipe; `help` lists them.
    """
    from neurosim.console.tour import Tour
    from neurosim.study.loading import load_model
    from neurosim.study.record import is_run, load_run

    if is_run(model):
        source = click.get_current_context().get_parameter_source("seed")
        if settings or source is not click.core.ParameterSource.DEFAULT:
            raise click.UsageError("A run's folder brings its own --seed and --set.")
        loaded, seed, count = load_run(model)
        if participant >= count:
            raise click.UsageError(f"The run in {model} has participants 0 to {count - 1}.")
    else:
        loaded = load_model(model, settings)
    tour = Tour(loaded, train or place["epoch"] is not None, **place)
    tour.take(seed, participant)
    if tour.prompt.failures and not tour.prompt.is_interactive:
        raise click.ClickException(f"{tour.prompt.failures} of the commands failed.")
