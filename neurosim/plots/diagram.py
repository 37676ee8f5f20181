"""A picture of a network's layers and projections."""

from collections.abc import Iterator
from typing import Any

import networkx as nx
import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import FancyArrowPatch
from matplotlib.text import Text

from neurosim.errors import NeurosimError
from neurosim.layer import Context, Layer
from neurosim.network import Network
from neurosim.plots import style

ARROWS: dict[str, dict[str, Any]] = {
    "plastic": {"color": "black"},
    "frozen": {"color": style.COLOURS[1]},
    "copied": {"color": style.GREY, "linestyle": "--"},
}


def architecture(network: Network, *, ax: Axes | None = None) -> Axes:
    """The layers as boxes, with inputs at the bottom, and the projections as arrows.

    Args:
        network: What to draw. Biases are left out.
        ax: Where to draw.
    """
    if not isinstance(network, Network):
        raise NeurosimError(f"plots.architecture draws an ns.Network, not {network!r}.")
    rows = _rows(network)
    captions = {name: _caption(layer) for name, layer in network.layers.items()}
    letters = max(len(line) for caption in captions.values() for line in caption.splitlines())
    width = max(map(len, rows))
    inches = width * (0.8 + 0.075 * letters)  # for the widest row, in 9-point type
    ax = style.axes_or_new(ax, (2 + inches, 0.3 + 1.05 * len(rows)))
    size = 9 * min(1, ax.bbox.width / ax.figure.dpi / inches)
    boxes = {}
    for y, row in enumerate(rows):
        for place, name in enumerate(row):
            fill = "#DCEEF8" if network.layers[name].unit else "#F0F0F0"
            frame = {"boxstyle": "round,pad=0.5", "facecolor": fill, "edgecolor": style.GREY}
            boxes[name] = ax.text(
                place - (len(row) - 1) / 2, y, captions[name], ha="center", va="center",
                size=size, bbox=frame, **style.LITERAL,
            )  # fmt: skip

    arrows = list(dict.fromkeys(_arrows(network)))
    for sender, receiver, kind, both_ways in arrows:
        look = {"arrowstyle": "<|-|>" if both_ways else "-|>", "mutation_scale": 11} | ARROWS[kind]
        if sender == receiver:
            _loop(ax, boxes[sender], look)
        else:
            has_return = network.graph.has_edge(receiver, sender) and not both_ways
            _arrow(ax, boxes[sender], boxes[receiver], has_return, look)
    ax.set(xlim=(-width / 2, width / 2), ylim=(-0.5, len(rows) - 0.5))
    ax.set_axis_off()
    kinds = [kind for kind in ARROWS if any(arrow[2] == kind for arrow in arrows)]
    if len(kinds) > 1:
        style.add_legend(ax, [Line2D([], [], **ARROWS[kind]) for kind in kinds], kinds, beside=True)
    return ax


def _arrows(network: Network) -> Iterator[tuple[str, str, str, bool]]:
    """Each arrow's sender, receiver and kind, and whether it points both ways."""
    for each in network.projections.values():
        if not each.is_bias:
            kind = "frozen" if each.frozen else "plastic"
            yield each.sender.name, each.receiver.name, kind, each.symmetric
    for layer in network.layers.values():
        if isinstance(layer, Context):
            yield layer.of.name, layer.name, "copied", False


def _rows(network: Network) -> list[list[str]]:
    """Each layer above those that feed it. In a cycle, the way that activity first spreads wins."""
    graph = nx.DiGraph()
    graph.add_nodes_from(network.layers)
    graph.add_edges_from(ends for *ends, copy in network.graph.edges(data="copy") if not copy)
    order: list[str] = []
    while waiting := [name for name in graph if name not in order]:
        sources = [name for name in waiting if not graph.in_degree(name)] or waiting[:1]
        for row in nx.bfs_layers(graph.subgraph(waiting), sources):
            order += sorted(row, key=waiting.index)
    loops = {
        name: k for k, each in enumerate(nx.strongly_connected_components(graph)) for name in each
    }
    graph.remove_edges_from(
        [
            (a, b)
            for a, b in graph.edges
            if loops[a] == loops[b] and order.index(a) >= order.index(b)
        ]
    )
    rows = [sorted(row, key=order.index) for row in nx.topological_generations(graph)]
    across: dict[str, float] = {}
    for row in reversed(rows):  # each layer under those that it feeds, so that few arrows cross
        row.sort(key=lambda name: np.mean([across[fed] for fed in graph[name]] or 0))
        across |= {name: place - (len(row) - 1) / 2 for place, name in enumerate(row)}
    return rows


def _caption(layer: Layer) -> str:
    kind = type(layer.unit).__name__ if layer.unit else "input"
    return f"{layer.name}\n{layer.size} {'context' if isinstance(layer, Context) else kind}"


def _arrow(ax: Axes, start: Text, end: Text, has_return: bool, look: dict[str, Any]) -> None:
    """It bends round any box in its way, and away from an arrow that comes back."""
    across, up = np.abs(np.subtract(end.get_position(), start.get_position()))
    bend = -0.65 if up > 1 or (up == 0 and across > 1) else 0.3 if has_return else 0
    arrow = FancyArrowPatch(
        start.get_position(), end.get_position(), patchA=start.get_bbox_patch(),
        patchB=end.get_bbox_patch(), connectionstyle=f"arc3,rad={bend}", zorder=4, **look,
    )  # fmt: skip
    ax.add_patch(arrow)


def _loop(ax: Axes, box: Text, look: dict[str, Any]) -> None:
    frame: Any = box.get_bbox_patch()
    arrow = look | {"connectionstyle": "arc3,rad=1.5", "shrinkA": 0, "shrinkB": 0}
    ax.annotate("", (1, 0.85), (1, 0.15), frame, frame, arrow, annotation_clip=False, zorder=4)
