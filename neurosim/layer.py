"""Layers of units."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, Literal

import attrs
import numpy as np

from neurosim.engine.arena import Array
from neurosim.engine.bytecode import require_assigns, require_returns
from neurosim.errors import NeurosimError, unknown
from neurosim.initial import Uniform, as_initial
from neurosim.measures import Measure, Quantity, indices_of
from neurosim.noise import Noise
from neurosim.parameters import fields_of, instance_of, one_of, require_whole, within
from neurosim.units.base import Unit

A_NOISE = instance_of(Noise, "a Noise, such as ns.GaussianNoise(0.1)", optional=True)
REDUCTIONS = ("sum", "mean", "max", "min", "argmax", "any", "all", "count_above")
QUANTITIES = ("activation", "output", "net", "target", "change", "drive", "response")


@attrs.frozen(eq=False)
class Bias:
    """A layer's bias, where the default will not do: `Layer(..., bias=Bias(-2, frozen=True))`."""

    initial: Any = attrs.field(default=Uniform(), converter=as_initial)
    frozen: bool = False


def _size_or_names(units: Any) -> int | tuple[str, ...]:
    return units if np.ndim(units) == 0 else tuple(map(str, units))


def _quantity(name: str, doc: str) -> Any:
    return property(lambda layer: layer.quantity(name), doc=doc)


@attrs.frozen(eq=False, repr=False, slots=False)
class Layer:
    """A group of units of one kind. It describes them; a Simulator holds their state.

    Args:
        name: How examples, events and results refer to it.
        units: How many units there are, or their names.
        unit: The kind of unit. With none, this is an input layer.
        bias: Whether there is a learned bias; or its initial values; or a `Bias`. By default,
            linear, logistic, tanh, ReLU and softmax layers have one.
        dt: Below 1, each tick moves only this share of the way to the new value.
        integrate: What is averaged over time in that way: the net input, or the unit's output.
        noise: Applied to the net input at each tick.
        activation_noise: Applied to the activation after each update.
    """

    name: str = attrs.field(validator=instance_of(str, "text"))
    units: int | Sequence[str] = attrs.field(converter=_size_or_names)
    unit: Unit | None = attrs.field(
        default=None, validator=instance_of(Unit, "a Unit, such as ns.Logistic()", optional=True)
    )
    bias: Any = attrs.field(default=None, kw_only=True)
    dt: float = attrs.field(default=1.0, kw_only=True, validator=within(0, 1, above=True))
    integrate: Literal["input", "output"] = attrs.field(
        default="input", kw_only=True, validator=one_of("input", "output")
    )
    noise: Noise | None = attrs.field(default=None, kw_only=True, validator=A_NOISE)
    activation_noise: Noise | None = attrs.field(default=None, kw_only=True, validator=A_NOISE)

    activation = _quantity("activation", "The units' activations, as a measure.")
    output = _quantity("output", "What the units send.")
    net = _quantity("net", "The summed input last gathered, with its noise.")
    target = _quantity("target", "The current targets; NaN where there is none.")
    change = _quantity("change", "The last tick's change in activation; NaN at an event's onset.")
    drive = _quantity("drive", "The input that the units would get now, without noise.")
    response = _quantity("response", "The activations that `drive` would give.")

    def __attrs_post_init__(self) -> None:
        require_whole(f"The size of layer {self.name!r}", self.size, 1)
        if repeated := [name for name, count in Counter(self.names or ()).items() if count > 1]:
            raise NeurosimError(f"Layer {self.name!r} has two units named {repeated[0]!r}.")
        if not np.isscalar(self.dt):
            raise NeurosimError(f"Layer {self.name!r}: dt must be one number, not {self.dt!r}.")
        if self.unit is not None:
            self._check_unit(self.unit)
        elif self.bias_spec or self.dt != 1 or self.noise or self.activation_noise:
            raise NeurosimError(
                f"Layer {self.name!r} has no unit, so it is an input layer and takes no bias, dt "
                "or noise. Give it a unit, or put noise on its patterns: Examples(input_noise=...)."
            )

    def _check_unit(self, unit: Unit) -> None:
        kind = f"{type(unit).__name__} in layer {self.name!r}"
        if not hasattr(unit, "update"):
            raise NeurosimError(f"{kind} has no update() method.")
        require_assigns(type(unit).update, "activation")  # type: ignore[attr-defined]
        require_returns(unit, "output", "slope")
        for field in fields_of(unit):
            if np.shape(field.start) not in ((), (self.size,)):
                raise NeurosimError(
                    f"{kind}: {field.name} must be one number or {self.size}, "
                    f"not shape {np.shape(field.start)}."
                )
        if self.averages == "input" and unit.asks_for("excitation", "inhibition", "external"):
            raise NeurosimError(f"{kind} takes its input in parts; use integrate='output'.")
        if self.noise and not unit.asks_for("net"):
            raise NeurosimError(f"{kind} does not take `net`; use activation_noise.")

    @property
    def size(self) -> int:
        return len(self.units) if isinstance(self.units, tuple) else self.units  # type: ignore[return-value]

    @property
    def names(self) -> tuple[str, ...] | None:
        return self.units if isinstance(self.units, tuple) else None

    @property
    def averages(self) -> str | None:
        return self.integrate if self.dt < 1 else None

    @property
    def bias_spec(self) -> Bias | None:
        if self.bias is None:
            return Bias() if self.unit and self.unit.biased else None
        if isinstance(self.bias, bool):
            return Bias() if self.bias else None
        return self.bias if isinstance(self.bias, Bias) else Bias(self.bias)

    @property
    def quantities(self) -> tuple[str, ...]:
        """What can be measured, with any state of the unit's own."""
        states = [field.name for field in fields_of(self.unit or Unit()) if field.is_state]
        return tuple(dict.fromkeys([*QUANTITIES, *states]))

    def quantity(self, name: str) -> Measure:
        if name not in QUANTITIES and name not in self.quantities:
            raise unknown("quantity", name, self.quantities, f"of layer {self.name!r}")
        return Quantity(f"{self.name}.{name}", self.size, self.names, self, name)

    def indices(self, units: Any) -> Array:
        """The positions of units given by index, name, slice, mask or list."""
        return indices_of(units, self.size, self.names, f"layer {self.name!r}")

    def __getitem__(self, units: Any) -> Measure:
        return self.activation[units]

    def __getattr__(self, name: str) -> Any:
        """A quantity, as in `layer.fatigue`; or a method of its activation, as in `layer.sum()`."""
        if name.startswith("_") or "unit" not in vars(self):
            raise AttributeError(name)
        if name in REDUCTIONS and name not in self.quantities:
            return getattr(self.activation, name)
        try:
            return self.quantity(name)
        except NeurosimError as error:
            raise AttributeError(str(error)) from None

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r}, {self.size})"


class Context(Layer):
    """Holds what another layer sent on the previous tick, and `start` on a trial's first."""

    of: Layer
    start: Any

    def __init__(self, name: str, of: Layer, start: Any = 0.0) -> None:
        if not isinstance(of, Layer):
            raise NeurosimError(f"Context {name!r}: `of` must be a Layer, not {of!r}.")
        if np.shape(start) not in ((), (of.size,)) or not np.isfinite(start).all():
            raise NeurosimError(f"Context {name!r}: start must be one finite number or {of.size}.")
        super().__init__(name, of.units)
        vars(self).update(of=of, start=start)


class _AlwaysOn(Layer):
    def __reduce__(self) -> str:
        return "ALWAYS_ON"  # there is only one, in a copy of a network too


ALWAYS_ON: Layer = _AlwaysOn("always on", 1)  # the sender of every bias
