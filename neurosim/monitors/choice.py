"""Which response a network makes, when, and whether it is the right one."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import attrs
import numpy as np

from neurosim.engine.arena import Array, Signal
from neurosim.engine.views import accumulate
from neurosim.errors import NeurosimError
from neurosim.layer import Layer
from neurosim.measures import Computed, Measure, as_condition, as_measure
from neurosim.monitors.base import Monitor
from neurosim.parameters import state

UNSCORED = -1.0  # a response has been made, but there is no target to judge it by


@attrs.define(init=False)
class Choice(Monitor):
    """The most active of a layer's units, or the nearest of some named patterns.

    The table of trials gets NAME, the response; NAME_rt and NAME_rt_timeout, as from a `Latency`;
    and NAME_correct, whether the layer's target at that moment favours the same response; a target
    with every alternative off favours none. A tie is no response. A trial without a response is a
    timeout, and is not correct.

    Args:
        layer: Where the response is made.
        among: Some of its units; or patterns by name, which are compared by their cosine with the
            layer's activation. By default, all its units.
        threshold: Respond as soon as the leader reaches this.
        when: Respond as soon as this holds, such as `ns.settled(0.001)`. With neither this nor a
            threshold, the response is made at the end of the trial, or of the named event.
        **options: As for any `Monitor`. With `event`, time counts from that event's onset.
    """

    # The measure has three values, for the response, its time and its correctness.
    result: float = state((math.nan, math.nan, 0.0))
    responded: float = state(0.0)
    is_time: tuple[bool, ...] = attrs.field(default=(False, True, False), kw_only=True)
    responses: Mapping[Any, int] = attrs.field(factory=dict, kw_only=True)

    sees_onset: ClassVar[bool] = True

    def __init__(
        self,
        layer: Layer,
        among: Sequence[int | str] | Mapping[str, Any] | None = None,
        *,
        threshold: float | None = None,
        when: Measure | None = None,
        **options: Any,
    ) -> None:
        if not isinstance(layer, Layer):
            raise NeurosimError(
                f"A Choice is made by a Layer, not {layer!r}. Narrow it with among=."
            )
        names, support, merit = _alternatives(layer, among)
        ready = as_measure(1) if when is None else as_condition(when)
        if threshold is not None:
            ready &= as_condition(support.max() >= threshold)
        inputs = (support, merit, layer.target, ready)
        measure = Computed(f"choice({layer.name})", 3, None, respond, inputs)
        options.setdefault("at", "trial" if threshold is None and when is None else "tick")
        responses = {name: index for index, name in enumerate(names)}
        self.__attrs_init__(measure, **options, responses=responses)  # type: ignore[attr-defined]

    @property
    def outlasts_event(self) -> bool:  # type: ignore[override]
        return self.at != "trial"

    def observe(self, value: float, tick: int) -> None:
        if not self.responded and not math.isnan(value):
            self.responded = 1.0
            self.result = tick if self.is_time else math.nan if value == UNSCORED else value

    def columns(self, name: str, results: Array) -> dict[str, Any]:
        import pandas as pd  # slow to import, and not needed until a table is

        chosen, ticks, correct = results.T
        codes = np.nan_to_num(chosen, nan=-1).astype(int)
        return {
            name: pd.array(list(self.responses)).take(codes, allow_fill=True),
            f"{name}_rt": pd.array(ticks, dtype="Int64"),
            f"{name}_rt_timeout": np.isnan(ticks),
            f"{name}_correct": pd.array(correct, dtype="boolean"),
        }


def _alternatives(layer: Layer, among: Any) -> tuple[list[Any], Measure, Measure]:
    """Their names, and how strongly the layer's activation and its target favour each."""
    if not isinstance(among, Mapping):
        units = list(dict.fromkeys(layer.indices(slice(None) if among is None else among).tolist()))
        names = [layer.names[unit] for unit in units] if layer.names else units
        return names, layer.activation[units], layer.target[units]
    if not among:
        raise NeurosimError(f"A Choice by layer {layer.name!r} needs patterns to choose among.")
    directions: dict[bytes, tuple[Any, Array]] = {}
    for name, given in among.items():
        pattern = np.asarray(given)
        is_numeric = pattern.dtype.kind in "biuf" and np.isfinite(pattern).all()
        if pattern.shape != (layer.size,) or not is_numeric or not pattern.any():
            raise NeurosimError(
                f"Pattern {name!r} must be {layer.size} finite numbers for layer {layer.name!r}, "
                "not all of them 0."
            )
        direction = (pattern / np.linalg.norm(pattern)).astype(np.float32)
        twin, _ = directions.setdefault(direction.tobytes(), (name, direction))
        if twin != name:
            raise NeurosimError(f"Patterns {twin!r} and {name!r} are alike, and would always tie.")
    table = Signal.of([direction for _, direction in directions.values()])
    support, merit = (
        Computed(f"cosines({each})", len(among), None, cosines, (each,), table)
        for each in (layer.activation, layer.target)
    )
    return list(among), support, merit


def cosines(result: Array, values: Array, directions: Array) -> None:
    for r in range(len(result)):
        squares = np.float32(0)
        for j in range(values.shape[1]):
            squares = accumulate(squares, values[r, j] * values[r, j])
        for k in range(result.shape[1]):
            product = np.float32(0)
            for j in range(values.shape[1]):
                product = accumulate(product, values[r, j] * directions[k, j])
            result[r, k] = product / math.sqrt(squares) if squares > 0 else math.nan


def respond(result: Array, support: Array, merit: Array, target: Array, ready: Array) -> None:
    for r in range(len(result)):
        leader, most, tied = 0, -math.inf, True
        for k in range(support.shape[1]):
            tied |= support[r, k] == most
            if support[r, k] > most:
                leader, most, tied = k, support[r, k], False
        made = ready[r, 0] > 0 and not tied
        result[r, 0] = result[r, 1] = leader if made else math.nan
        result[r, 2] = judge(leader, merit[r], target[r]) if made else math.nan


def judge(response: int, merit: Array, target: Array) -> float:
    """1 if no alternative has more merit, and this one has more than a unit that should be off."""
    off, has_gaps = np.float32(0.5), False
    for j in range(len(target)):
        off = target[j] if target[j] < off else off
        has_gaps |= math.isnan(target[j])
    if has_gaps and math.isnan(merit[response]):
        return UNSCORED
    is_right = merit[response] > off
    for k in range(len(merit)):
        is_right &= not merit[k] > merit[response]
    return 1.0 * is_right
