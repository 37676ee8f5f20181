"""A user's object as an operand: its fields live in arrays, and its methods run unmodified.

Compiled, `self` is a handful of pointers into those arrays. As Python, it is an instance of a
subclass whose fields are properties.
"""

import functools
import inspect
import operator
from collections.abc import Collection, Mapping, Sequence
from types import FunctionType
from typing import Any, NamedTuple

import attrs
import numba
from numba import types
from numba.core import cgutils
from numba.core.typing import templates
from numba.extending import (
    lower_builtin,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_model,
)

from neurosim.engine.arena import Cell, Signal
from neurosim.engine.bytecode import parameters_of, uses_of
from neurosim.engine.freezing import Frozen, digest, freeze, refuse_random
from neurosim.engine.views import INT, View, addresses
from neurosim.errors import NeurosimError, unknown


class Field(NamedTuple):
    name: str
    dtype: Any
    shared: bool  # one value, not a table
    writable: bool


@attrs.frozen
class Kind:
    """All that compiled code depends on: the fields, and the methods' code."""

    fingerprint: str
    fields: tuple[Field, ...] = attrs.field(eq=False)
    methods: Mapping[str, Frozen] = attrs.field(eq=False)

    @property
    def may_raise(self) -> bool:
        return any(method.may_raise for method in self.methods.values())

    @property
    def attributes(self) -> set[str]:
        """Every attribute that the methods, or their helpers, might read."""
        return {name for method in self.methods.values() for name in method.names}


class Agents:
    """Copies of `part`, one for each row and column of its fields: `agents[row, column]`.

    Args:
        part: The object whose methods are run.
        fields: A signal for each field that differs between copies, a cell for each that does not.
            With cells alone, there is one agent and no indexing.
        methods: For each method, the arguments that operations pass when they call `do_METHOD`.
            The part's own method takes any of them, by name.
        writable: The fields that the methods may assign.
        single: Whether the methods' arithmetic stays in float32.
        offers: Methods that other code calls just as they are.
    """

    def __init__(
        self,
        part: object,
        fields: Mapping[str, Signal | Cell],
        methods: Mapping[str, Sequence[str]] | None = None,
        writable: Collection[str] = (),
        single: bool = True,
        offers: Sequence[str] = (),
    ) -> None:
        self.part, self.fields, self.writable = part, dict(fields), writable
        self.callers = {
            f"do_{name}": _caller(getattr(type(part), name), tuple(offered))
            for name, offered in (methods or {}).items()
            if hasattr(part, name)
        }
        self.methods = [getattr(type(part), name[3:]) for name in self.callers]
        helpers = self._helpers(offers)
        frozen = {name: freeze(each, single) for name, each in (self.callers | helpers).items()}
        layout = tuple(
            Field(name, _values(each).dtype, not isinstance(each, Signal), name in writable)
            for name, each in self.fields.items()
        )
        code = [(name, each.fingerprint) for name, each in frozen.items()]
        self.kind = Kind(digest(layout, code), layout, frozen)

    def _helpers(self, offers: Sequence[str]) -> dict[str, FunctionType]:
        """The other methods that these reach through `self`. Misuse of a field is refused here."""
        part = self.part
        helpers = {name: getattr(type(part), name) for name in offers}
        pending = [*self.methods, *helpers.values()]
        for method in pending:
            for name, assigns, where in uses_of(method):
                if name not in self.fields and not hasattr(part, name):
                    raise unknown("field", name, self.fields, where)
                if assigns and name not in self.writable:
                    raise NeurosimError(
                        f"{name!r} is assigned {where}, but only a field declared with "
                        "ns.state(...) can change during a run."
                    )
                refuse_random(type(getattr(part, name, None)).__module__, method)
                member = inspect.getattr_static(type(part), name, None)
                if isinstance(member, FunctionType) and name not in helpers:
                    helpers[name] = member
                    pending.append(member)
        return helpers

    def as_python(self) -> Any:
        shared = all(field.shared for field in self.kind.fields)
        return self[0, 0] if shared else self

    def __getitem__(self, place: tuple[int, int]) -> Any:
        agent: Any = object.__new__(self._proxy)
        object.__setattr__(agent, "_place", place)
        return agent

    @functools.cached_property
    def _proxy(self) -> type:
        owner = type(self.part)
        inherited = {field.name for field in getattr(owner, "__attrs_attrs__", ())}
        members: dict[str, Any] = {name: _constant(self.part, name) for name in inherited}
        members |= {name: _property(each) for name, each in self.fields.items()}
        members |= self.callers | {"__setattr__": object.__setattr__}
        return type(owner.__name__, (owner,), members)


def _values(field: Signal | Cell) -> Any:
    return field.values if isinstance(field, Signal) else field


def _constant(part: object, name: str) -> property:
    return property(lambda agent: getattr(part, name))


def _property(field: Signal | Cell) -> property:
    values = _values(field)

    def place(agent: Any) -> Any:
        row, column = agent._place
        return 0 if values.ndim == 1 else (row if len(values) > 1 else 0, column)

    return property(
        lambda agent: values[place(agent)].item(),
        lambda agent, value: values.__setitem__(place(agent), value),
    )


@functools.lru_cache(maxsize=1024)
def _caller(method: FunctionType, offered: tuple[str, ...]) -> FunctionType:
    """A method that takes everything offered, and passes on what `method` asks for."""
    asked = parameters_of(method)
    if len(offered) == 1 and len(asked) == 1:  # with only one candidate, any name will do
        asked = offered
    for name in asked:
        if name not in offered:
            raise unknown("argument", name, offered, f"of {method.__qualname__}")
    source = f"lambda self, {', '.join(offered)}: method(self, {', '.join(asked)})"
    caller = eval(compile(source, __file__, "eval"), {"method": method, "__name__": "caller"})
    caller.__qualname__ = method.__qualname__
    return caller


class Agent(types.Type):
    """The Numba type of a group of agents or, once `chosen`, of one of them."""

    def __init__(self, kind: Kind, chosen: bool = False) -> None:
        self.kind, self.chosen = kind, chosen or all(field.shared for field in kind.fields)
        self.names = [field.name for field in kind.fields]
        self.views = [
            View(numba.from_dtype(field.dtype), 1 if field.shared else 2, "padded")
            for field in kind.fields
        ]
        for name in kind.methods:
            _offer(name)
        super().__init__(f"agent({kind.fingerprint}, {self.chosen})")


@register_model(Agent)
class AgentModel(models.StructModel):
    def __init__(self, manager: Any, agent: Agent) -> None:
        members = [types.CPointer(v.dtype) if agent.chosen else v for v in agent.views]
        super().__init__(manager, agent, list(zip(agent.names, members, strict=True)))


@templates.infer_getattr
class Fields(templates.AttributeTemplate):
    key = Agent

    def generic_resolve(self, agent: Agent, name: str) -> Any:
        if agent.chosen and name in agent.names:
            return agent.views[agent.names.index(name)].dtype


@templates.infer_global(operator.getitem)
class Choose(templates.AbstractTemplate):
    def generic(self, args: Any, kws: Any) -> Any:
        if isinstance(args[0], Agent):
            return Agent(args[0].kind, True)(args[0], types.UniTuple(types.int64, 2))


@lower_builtin(operator.getitem, Agent, types.UniTuple)
def _choose(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    group, place = signature.args[0], cgutils.unpack_tuple(builder, args[1])
    if group.chosen:
        return args[0]
    fields = zip(group.kind.fields, cgutils.unpack_tuple(builder, args[0]), strict=True)
    places = [(view, [INT(0)] if field.shared else place) for field, view in fields]
    return cgutils.make_anonymous_struct(builder, addresses(context, builder, places))


@lower_getattr_generic(Agent)
def _get(context: Any, builder: Any, agent: Agent, value: Any, name: str) -> Any:
    return builder.load(builder.extract_value(value, agent.names.index(name)))


@lower_setattr_generic(Agent)
def _set(context: Any, builder: Any, signature: Any, args: Any, name: str) -> None:
    agent, given = signature.args
    index = agent.names.index(name)
    if not agent.kind.fields[index].writable:
        raise NeurosimError(f"The field {name!r} can be read here, but not assigned.")
    value = context.cast(builder, args[1], given, agent.views[index].dtype)
    builder.store(value, builder.extract_value(args[0], index))


@functools.cache
def _offer(name: str) -> None:
    """Tell Numba that agents may have a method of this name."""

    class Method(templates.AbstractTemplate):
        key = (Agent, name)

        def generic(self, args: Any, kws: Any) -> Any:
            method = types.Dispatcher(self.this.kind.methods[name].value)
            return method.get_call_type(self.context, (self.this, *args), kws).as_method()

    @templates.infer_getattr
    class Lookup(templates.AttributeTemplate):
        key = Agent

        def generic_resolve(self, agent: Agent, wanted: str) -> Any:
            if wanted == name and name in agent.kind.methods:
                return types.BoundFunction(Method, agent)

    @lower_builtin((Agent, name), Agent, types.VarArg(types.Any))
    def call(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        method = types.Dispatcher(signature.args[0].kind.methods[name].value)
        function = context.get_function(method, signature)
        context.add_linking_libs(function.libs)
        return function(builder, args)
