"""A model's purpose, parameters and architecture, as tables."""

import inspect
import sys
from typing import Any

import attrs
import numpy as np
from rich.console import Console

from neurosim.layer import Context, Layer
from neurosim.projection import Projection
from neurosim.study.loading import name_of
from neurosim.study.model import Model
from neurosim.study.reporting import grid, literal
from neurosim.study.settings import fields_of


def purpose_of(model: Model) -> str:
    """The docstring of the model's file, or else of its class."""
    module = sys.modules[type(model).__module__]
    return inspect.cleandoc(module.__doc__ or type(model).__doc__ or "")


def describe(console: Console, model: Model) -> None:
    network = model.network()
    console.print(literal(name_of(model), "bold"))
    console.print(literal(purpose_of(model)), soft_wrap=True)
    parameters = [
        (name, brief(getattr(model, name)), field.metadata.get("doc", ""))
        for name, field in fields_of(type(model)).items()
    ]
    layers = [(each.name, each.size, _kind(each)) for each in network.layers.values()]
    projections = [
        (each.name, "{} x {}".format(*each.shape), brief(each.initial), _options(each))
        for each in network.projections.values()
    ]
    sections: list[tuple[Any, list[Any]]] = [
        (("Parameter", "Value", "Meaning"), parameters),
        (("Layer", "Units", "Kind"), layers),
        (("Projection", "Shape", "Initial", "Options"), projections),
    ]
    for headings, rows in sections:
        if rows:
            table = grid(headings)
            table.columns[0].no_wrap = True
            for row in rows:
                table.add_row(*map(literal, row))
            console.print("", table)
    console.print(literal(f"\nScheduler: {brief(network.scheduler)}"))
    console.print(literal(f"Participants, by default: {model.participants}"))


def brief(value: Any) -> str:
    """Like repr, but without a part's idle fields or an array's contents."""
    if attrs.has(type(value)):
        shown = [
            f"{field.name}={brief(each)}"
            for field in sorted(attrs.fields(type(value)), key=lambda field: field.kw_only)
            if (each := getattr(value, field.name)) is not None
            and not field.metadata.get("state", field.name == "activation")
        ]
        return f"{type(value).__name__}({', '.join(shown)})"
    if isinstance(value, np.ndarray) and value.ndim:
        return f"<{' x '.join(map(str, value.shape))} given>"
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def _changed(part: Any, *but: str) -> list[str]:
    return [
        field.name if value is True else f"{field.name}: {brief(value)}"
        for field in attrs.fields(type(part))
        if field.kw_only and field.name not in but
        if brief(value := getattr(part, field.name)) != brief(field.default)
    ]


def _kind(layer: Layer) -> str:
    if isinstance(layer, Context):
        return f"a copy of {layer.of.name}"
    return ", ".join([brief(layer.unit) if layer.unit else "input", *_changed(layer, "bias")])


def _options(projection: Projection) -> str:
    return ", ".join(_changed(projection, "name"))
