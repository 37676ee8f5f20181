"""What a model file holds."""

import inspect
import sys
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, ClassVar

import attrs

if TYPE_CHECKING:
    from neurosim.network import Network
    from neurosim.simulator.simulator import Simulator


def parameter(default: Any, doc: str, **options: Any) -> Any:
    """A model's field, with the line that `neurosim describe` shows for it."""
    return attrs.field(default=default, metadata={"doc": doc}, **options)


@attrs.frozen
class Model:
    """An attrs class whose fields are a model's parameters.

    From one of these in a file come `neurosim run`, `debug`, `describe` and `sweep`.
    """

    participants: ClassVar[int] = 1  # how many networks a run has by default
    targets: ClassVar[Mapping[str, float]] = {}  # what a sweep should bring `scores` close to

    def network(self) -> "Network":
        raise NotImplementedError(f"{type(self).__name__} must define network(self).")

    def run(self, sim: "Simulator") -> Mapping[str, Any]:
        """Train and test one participant. Return named tables, arrays and numbers."""
        raise NotImplementedError(f"{type(self).__name__} must define run(self, sim).")

    def report(self, results: Mapping[str, Any]) -> Iterator[Any]:
        """Yield text, `Table`s, `Figure`s and `Claim`s.

        Args:
            results: What `run` returned, over all participants: tables joined, each with a
                `participant` column, and arrays and numbers stacked along a new first axis.
        """
        yield from ()

    def scores(self, results: Mapping[str, Any]) -> Mapping[str, float]:
        """The few numbers by which a sweep compares its cells, from the same `results`.

        By default they are the means of the plain numbers that `run` returns, or failing those, of
        the numeric columns of its tables.
        """
        from neurosim.study.summaries import grand_means

        return grand_means(results)

    def vocabulary(self, sim: "Simulator") -> Mapping[str, Any]:
        """Named patterns for the debugger's `nearest`, where the examples' own names will not do.

        By layer: `{name: pattern}`; or for a layer made of slots, in order,
        `{slot: {name: pattern}}`.
        """
        return {}

    @classmethod
    def main(cls) -> None:
        """Do what `neurosim run FILE` does, with this process's arguments."""
        from neurosim.cli import main

        main(["run", f"{inspect.getfile(cls)}:{cls.__name__}", *sys.argv[1:]])
