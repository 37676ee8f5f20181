"""An architecture: layers, the projections between them, and a scheduler."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import networkx as nx

from neurosim.errors import NeurosimError, look_up, unknown
from neurosim.layer import ALWAYS_ON, Context, Layer
from neurosim.projection import Projection


class Link(NamedTuple):
    """One direction of a projection. A symmetric one between two layers has two."""

    projection: Projection
    sender: Layer
    receiver: Layer
    reversed: bool = False


class Network:
    """Layers, projections and a scheduler. It holds no state, so simulators can share one.

    Args:
        *parts: The projections, and any layer that none of them touches.
        scheduler: Who updates when. `train` and `test` can override it.

    Attributes:
        layers: By name, in order of first mention.
        projections: By name. A layer's bias is among them, as "LAYER.bias".
        graph: A networkx graph of layer names, with an edge for each link and each context's copy.
    """

    def __init__(self, *parts: Projection | Layer, scheduler: Any) -> None:
        require_scheduler(scheduler)
        self.scheduler = scheduler
        self.layers: dict[str, Layer] = {}
        self.projections: dict[str, Projection] = {}
        self.links: list[Link] = []
        self.graph = nx.DiGraph()
        for part in parts:
            if isinstance(part, Projection):
                self._add_layer(part.sender)
                self._add_layer(part.receiver)
                self._add_projection(part)
            elif isinstance(part, Layer):
                self._add_layer(part)
            else:
                raise NeurosimError(f"A Network is made of projections and layers, not {part!r}.")
        if not self.layers:
            raise NeurosimError("A Network needs at least one layer or projection.")

    def _add_layer(self, layer: Layer) -> None:
        if self.layers.get(layer.name) is layer:
            return
        if layer.name in self.layers:
            raise NeurosimError(f"Two different layers are named {layer.name!r}.")
        self.layers[layer.name] = layer
        self.graph.add_node(layer.name)
        if isinstance(layer, Context):
            self._add_layer(layer.of)
            self.graph.add_edge(layer.of.name, layer.name, copy=True)
        if bias := layer.bias_spec:
            name = f"{layer.name}.bias"
            self._add_projection(
                Projection(ALWAYS_ON, layer, bias.initial, frozen=bias.frozen, name=name)
            )

    def _add_projection(self, projection: Projection) -> None:
        if projection.name in self.projections:
            raise NeurosimError(f"Two projections are named {projection.name!r}; give one a name=.")
        self.projections[projection.name] = projection
        links = [Link(projection, projection.sender, projection.receiver)]
        if projection.symmetric and not projection.is_mirrored:
            links.append(Link(projection, projection.receiver, projection.sender, reversed=True))
        self.links += links
        if not projection.is_bias:
            self.graph.add_edges_from((link.sender.name, link.receiver.name) for link in links)

    def layer(self, layer: Layer | str, where: str = "") -> Layer:
        """This network's layer, given itself or its name."""
        name = layer.name if isinstance(layer, Layer) else layer
        found = look_up("layer", name, self.layers, where)
        if isinstance(layer, Layer) and found is not layer:
            raise NeurosimError(
                f"Layer {name!r} {where and where + ' '}is not the one in this network, though it "
                f"has the same name. Use network.layers[{name!r}]."
            )
        return found

    def projection(self, sender: Any, receiver: Layer | str | None = None) -> Projection:
        """A projection, given itself, its name, or its two layers."""
        if receiver is None:
            return look_up("projection", getattr(sender, "name", sender), self.projections)
        ends = (self.layer(sender), self.layer(receiver))
        found = [each for each in self.projections.values() if (each.sender, each.receiver) == ends]
        if len(found) > 1:
            raise NeurosimError(f"Several projections join those layers; name one of {found}.")
        if not found:
            raise unknown("projection", f"{ends[0].name}->{ends[1].name}", self.projections)
        return found[0]

    def into(self, layer: Layer) -> list[Link]:
        """The links that a layer receives, its bias first."""
        return [link for link in self.links if link.receiver is layer]

    def ordered(self, layers: Iterable[Layer]) -> list[Layer]:
        """These layers, each after those of them that feed it."""
        graph = self.graph.subgraph(layer.name for layer in layers)
        places = {name: place for place, name in enumerate(self.layers)}
        try:
            names = list(nx.lexicographical_topological_sort(graph, key=places.get))
        except nx.NetworkXUnfeasible:
            cycle = [sender for sender, _ in nx.find_cycle(graph)]
            raise NeurosimError(
                f"Layers cannot be updated in order around the cycle "
                f"{' -> '.join([*cycle, cycle[0]])}. Use ns.Synchronous() or ns.Asynchronous(), "
                "or break the cycle with an ns.Context."
            ) from None
        return [self.layers[name] for name in names]

    def downstream(self, layers: Iterable[Layer]) -> set[Layer]:
        """These layers, and all that they can influence."""
        names = {layer.name for layer in layers}
        names = names.union(*(nx.descendants(self.graph, name) for name in names))
        return {self.layers[name] for name in names}

    def parts(self) -> Iterator[tuple[str, Any]]:
        """Each unit and noise, with the name under which its parameters can be set."""
        for layer in self.layers.values():
            if layer.unit:
                yield layer.name, layer.unit
        sites = [(each, ("noise", "activation_noise")) for each in self.layers.values()]
        sites += [(each, ("noise", "weight_noise")) for each in self.projections.values()]  # type: ignore[misc]
        for owner, places in sites:
            for place in places:
                if noise := getattr(owner, place):
                    yield noise.name or f"{owner.name}.{place}", noise

    def __repr__(self) -> str:
        joined = ", ".join(name for name, each in self.projections.items() if not each.is_bias)
        return f"Network({joined or ', '.join(self.layers)}; {self.scheduler!r})"


def require_scheduler(scheduler: Any) -> None:
    if isinstance(scheduler, type) or not hasattr(scheduler, "tick"):
        raise NeurosimError(f"Expected a Scheduler, such as ns.Layerwise(), not {scheduler!r}.")
