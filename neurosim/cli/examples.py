"""`neurosim examples`: what a table or a Lens file gives."""

from typing import Any

import click

TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".xlsx", ".xlsm", ".xls")
GROUPS = "NAME:SIZE,..."


@click.command("examples")
@click.argument("file", type=click.Path(dir_okay=False))
@click.option("--inputs", default="", metavar=GROUPS, help="The input layers, in order.")
@click.option("--targets", default="", metavar=GROUPS, help="The target layers, in order.")
@click.option("--json", "as_json", is_flag=True, help="Print every example's vectors as JSON.")
@click.option("--show", default=10, type=click.IntRange(0), help="How many examples to show.")
@click.option(
    "--format", "kind", type=click.Choice(["table", "lens"]), help="By default, by the suffix."
)
@click.option("--encoding", default="utf-8", help="A text file's encoding.")
@click.option("--ticks-per-interval", type=click.IntRange(1), help="Lens: the network's.")
@click.option("--name", metavar="COLUMN", help="Tables: the items' names.")
@click.option("--trial", metavar="COLUMN", help="Tables: what groups rows into trials.")
@click.option("--missing", metavar="TEXT", help="Tables: the mark for 'no value'.")
@click.option("--decimal", type=click.Choice([".", ","]), help="Tables: the decimal mark.")
@click.option("--sheet", help="Tables: the workbook's sheet.")
def command(
    file: str,
    inputs: str,
    targets: str,
    as_json: bool,
    show: int,
    kind: str | None,
    encoding: str,
    ticks_per_interval: int | None,
    **table_options: str | None,
) -> None:
    """Show the examples in a table or a Lens file.

    In a table, layer x is the column x or the columns x1, x2 and so on, and its size may be left
    out. To say otherwise, add to the layer:

    \b
      =red+green+blue   these columns of numbers
      =features:COLUMN  lists of features, sorted into units
      =slots:COLUMN     letters a to z by position; SIZE is 26 for each slot
    """
    from neurosim.data import showing

    groups = _groups(inputs, "--inputs"), _groups(targets, "--targets")
    if not any(groups):
        raise click.UsageError("Name the layers, as in --inputs a:2,b:2 --targets x:2,y:1")
    if kind == "table" or (kind is None and file.lower().endswith(TABLE_SUFFIXES)):
        _refuse({"ticks-per-interval": ticks_per_interval}, "Lens files")
        examples, units = _read_table(file, groups, encoding, table_options)
    else:
        _refuse(table_options, "tables")
        examples, units = _read_lens(file, groups, encoding, ticks_per_interval, as_json), {}
    if examples is None:
        click.echo("[]" if as_json else f"{file}: 0 examples")
        return
    lines = showing.as_json(examples) if as_json else showing.as_text(examples, file, show, units)
    for line in lines:
        click.echo(line)


def _refuse(options: dict[str, Any], kind: str) -> None:
    for option in (option for option, value in options.items() if value is not None):
        raise click.UsageError(f"--{option} is only for {kind}. See --format.")


def _groups(text: str, option: str) -> dict[str, tuple[int | None, str]]:
    """Each layer's size, if given, and what follows its `=`."""
    groups = {}
    for each in filter(None, map(str.strip, text.split(","))):
        layer, _, source = each.partition("=")
        name, colon, size = layer.partition(":")
        if not name or (colon and not (size.isdecimal() and len(size) < 9 and int(size))):
            raise click.UsageError(f"{option} takes NAME:SIZE, such as a:2, not {each!r}.")
        if name in groups:
            raise click.UsageError(f"{option} names {name!r} twice.")
        groups[name] = (int(size) if size else None, source)
    return groups


def _read_lens(file: str, groups: Any, encoding: str, ticks: int | None, as_json: bool) -> Any:
    import warnings

    from neurosim.data import lens

    for name, (size, source) in (groups[0] | groups[1]).items():
        if size is None or source:
            raise click.UsageError(f"A Lens file needs just the size of {name!r}, as in {name}:2.")
    inputs, targets = ({name: size for name, (size, _) in side.items()} for side in groups)
    parser = lens.parse(file, inputs, targets, encoding)
    if parser.has_procs:
        click.echo(f"{file} has Tcl code (proc:), which is never run.", err=True)
    if not parser.names:
        return None
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return lens.examples_of(parser, 1 if as_json else ticks)  # the JSON has no times


def _read_table(file: str, groups: Any, encoding: str, options: Any) -> tuple[Any, dict[str, Any]]:
    from neurosim.data.codes import Features, Slots
    from neurosim.data.examples import Examples
    from neurosim.layer import Layer

    sides: list[dict[Any, Any]] = [{}, {}]
    units = {}
    for side, layers in zip(sides, groups, strict=True):
        for name, (size, source) in layers.items():
            how, _, column = source.partition(":")
            code: Any = source.split("+") if "+" in source else source or name
            if how == "features" and column:
                reading = {key: options[key] for key in ("sheet", "decimal")}
                found = Features(column).found_in(file, encoding=encoding, **reading)
                code = Features(column, [each for each in found if each != options["missing"]])
                units[name] = code.units
            elif how == "slots" and column:
                if size is None:
                    raise click.UsageError(f"Slots need a size, as in {name}:104={source}")
                code = Slots(column, max(1, size // 26))
                units[name] = code.units
            side[name if size is None else Layer(name, size)] = code
    return Examples.from_table(file, *sides, encoding=encoding, **options), units
