"""Typed text as measures. It is parsed, and only the forms below are followed: nothing is run."""

import ast
import functools
import operator
import re
from collections.abc import Callable
from typing import Any

import attrs

from neurosim.engine.arena import Array, Cell, Signal
from neurosim.errors import NeurosimError, look_up, unknown
from neurosim.layer import Layer
from neurosim.measures import Measure, as_measure, settled
from neurosim.network import Network

LONGEST = 100_000  # characters
METHODS = ("count_above", "sum", "mean", "max", "min", "argmax", "any", "all", "clip", "where")
FUNCTIONS: dict[str, Callable[..., Any]] = {"abs": lambda x: abs(as_measure(x)), "settled": settled}
OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv,
    ast.Pow: operator.pow, ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt,
    ast.GtE: operator.ge, ast.Eq: operator.eq, ast.NotEq: operator.ne, ast.BitAnd: operator.and_,
    ast.And: operator.and_, ast.BitOr: operator.or_, ast.Or: operator.or_,
    ast.Not: operator.invert, ast.Invert: operator.invert, ast.USub: operator.neg,
}  # fmt: skip


@attrs.frozen(eq=False, repr=False)
class Time(Measure):
    """One of the clock's counters."""

    counter: str
    offset: int = 0

    def emit(self, reader: Any) -> Signal:
        result, cell = reader.temporary(1), getattr(reader.circuit.clock, self.counter)
        reader.tape.emit(read_clock, result, cell, self.offset)
        return result


def read_clock(result: Array, cell: Cell, offset: int) -> None:
    for r in range(len(result)):
        result[r, 0] = cell[0] + offset


TIMES = {"tick": Time("tick", 1, None, "elapsed"), "epoch": Time("epoch", 1, None, "epoch", 1)}


def parse(given: Any, network: Network) -> Measure:
    """A measure, from itself or from its text. Backquotes allow any name: `` `layer 1`.net ``."""
    if not isinstance(given, str):
        return as_measure(given)
    if (text := given.strip()) in network.layers:
        return attrs.evolve(network.layers[text].activation, text=text)
    return attrs.evolve(_follow(text, lambda node: as_measure(_value(node, network))), text=text)


def split_selection(text: str) -> tuple[str, list[Any]]:
    """ "name[a, b]" as the name, and a selection of units for each comma-separated part."""
    if not (match := re.fullmatch(r"((?:`[^`]*`|[^[`])++)\[(.*)\]", text := text.strip())):
        return text.replace("`", ""), []

    def selections(node: Any) -> list[Any]:
        if not isinstance(node, ast.Subscript):
            raise NeurosimError(f"Cannot read the units in {text!r}.")
        parts = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
        return [_units(each) for each in parts]

    return match[1].strip().replace("`", ""), _follow(f"_[{match[2]}]", selections)


def select_units(given: Any, network: Network) -> tuple[Layer, Array]:
    """A layer and the positions of some of its units, from "layer", "layer[3]" or "layer[0:8]"."""
    name, parts = split_selection(given) if isinstance(given, str) else (given, [])
    if isinstance(given, Measure):
        name, parts = split_selection(given.text.replace(".activation", ""))
    layer = network.layer(name)
    return layer, layer.indices(parts[0] if len(parts) == 1 else parts or slice(None))


def _follow(text: str, follow: Callable[[Any], Any]) -> Any:
    if len(text) > LONGEST:
        raise NeurosimError(f"An expression can have at most {LONGEST:,} characters.")
    try:
        quoted = re.sub(r"`([^`]*)`", lambda match: repr(match[1]), text)
        return follow(ast.parse(quoted, mode="eval").body)
    except NeurosimError:
        raise
    except (RecursionError, MemoryError):
        raise NeurosimError("That expression is nested too deeply.") from None
    except (SyntaxError, TypeError, ValueError, ArithmeticError) as error:
        reason = getattr(error, "msg", error)
        raise NeurosimError(f"Cannot read {text[:80]!r}: {reason}.") from None


def _value(node: ast.AST, network: Network) -> Any:
    """A number, a layer or a measure."""

    def measure(node: ast.AST) -> Measure:
        return as_measure(_value(node, network))

    match node:
        case ast.Constant(int(number) | float(number)):
            return float(number)
        case ast.UnaryOp(ast.USub(), ast.Constant(int(number) | float(number))):
            return -float(number)
        case ast.List(items):
            return as_measure([ast.literal_eval(each) for each in items])
        case ast.Name(name) | ast.Constant(str(name)):
            return look_up("layer", name, {**TIMES, **network.layers})
        case ast.Attribute(owner, name):
            if isinstance(layer := _value(owner, network), Layer) and name not in METHODS:
                return layer.quantity(name)
            raise unknown("quantity", name, [f"{each}()" for each in METHODS])
        case ast.Subscript(owner, units):
            return measure(owner)[_units(units)]
        case ast.Call(ast.Name(name), arguments, []):
            function = look_up("function", name, FUNCTIONS)
            return function(*(_value(each, network) for each in arguments))
        case ast.Call(ast.Attribute(owner, name), arguments, []):
            if name not in METHODS:
                raise unknown("method", name, METHODS)
            return getattr(measure(owner), name)(*(_value(each, network) for each in arguments))
        case ast.UnaryOp(op, operand) if type(op) in OPERATORS:
            return OPERATORS[type(op)](measure(operand))
        case ast.BinOp(left, op, right) if type(op) in OPERATORS:
            return OPERATORS[type(op)](measure(left), _value(right, network))
        case ast.BoolOp(op, operands):
            return functools.reduce(OPERATORS[type(op)], map(measure, operands))
        case ast.Compare(left, ops, rest) if all(type(op) in OPERATORS for op in ops):
            terms = [measure(each) for each in (left, *rest)]
            tests = [OPERATORS[type(op)](*terms[i : i + 2]) for i, op in enumerate(ops)]
            return functools.reduce(operator.and_, tests)
    raise NeurosimError(
        f"{ast.unparse(node)[:80]!r} is not a measure. Try one like LAYER.count_above(0.5) >= 10."
    )


def _units(node: Any) -> Any:
    match node:
        case ast.Name(name):
            return name
        case ast.List(items) | ast.Tuple(items):
            return [_units(each) for each in items]
        case ast.Slice(lower, upper, step):
            return slice(*(each and ast.literal_eval(each) for each in (lower, upper, step)))
        case ast.Constant(int() | str()) | ast.UnaryOp(ast.USub(), ast.Constant(int())):
            return ast.literal_eval(node)
    raise NeurosimError(f"Give units by number, name or range, not {ast.unparse(node)[:80]!r}.")
