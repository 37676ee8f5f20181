"""How compiled code sees an array: a pointer and sizes, indexed as in NumPy.

Unlike Numba's arrays, a view has padded rows, no reference count and no negative indices. With
NEUROSIM_CHECK_BOUNDS=1 in the environment, every index is checked.
"""

import functools
import operator
import os
from collections.abc import Sequence
from typing import Any

from llvmlite import ir
from numba import carray, types
from numba.core import cgutils
from numba.core.typing import templates
from numba.extending import (
    intrinsic,
    lower_builtin,
    lower_getattr,
    make_attribute_wrapper,
    models,
    overload,
    register_model,
)

from neurosim.engine.arena import Array
from neurosim.engine.freezing import compiled_as, freeze

CHECK_BOUNDS = os.environ.get("NEUROSIM_CHECK_BOUNDS") == "1"
INT = ir.IntType(64)
SIZES = ("rows", "size", "stride", "room")  # room: the size with its padding


class View(types.Type):
    def __init__(self, dtype: Any, ndim: int, layout: str = "plain") -> None:
        """The layout is "plain"; "padded"; or "exact", which has padding that loops leave out."""
        self.dtype, self.ndim, self.layout = dtype, ndim, layout
        super().__init__(f"view({dtype}, {ndim}, {layout})")


@register_model(View)
class ViewModel(models.StructModel):
    def __init__(self, manager: Any, kind: View) -> None:
        members = [("data", types.CPointer(kind.dtype)), *((name, types.int64) for name in SIZES)]
        super().__init__(manager, kind, members)


for member in ("data", "room"):
    make_attribute_wrapper(View, member, member)


def check(context: Any, builder: Any, *pairs: tuple[Any, Any]) -> None:
    """Each index against its limit, in one branch: LLVM takes minutes over a loop with dozens."""
    if CHECK_BOUNDS:
        beyond = [builder.icmp_unsigned(">=", index, limit) for index, limit in pairs]
        with cgutils.if_unlikely(builder, functools.reduce(builder.or_, beyond)):
            context.call_conv.return_user_exc(builder, IndexError, ("out of bounds",))


def _row(builder: Any, view: Any, index: Any) -> tuple[Any, tuple[Any, Any]]:
    """A row, and the pair to check."""
    data, rows, _, stride, _ = cgutils.unpack_tuple(builder, view, 5)
    repeated = builder.icmp_signed("==", stride, INT(0))
    start = builder.gep(data, [builder.mul(index, stride, flags=["nsw"])], inbounds=True)
    return builder.insert_value(view, start, 0), (builder.select(repeated, INT(0), index), rows)


def addresses(context: Any, builder: Any, places: Sequence[tuple[Any, Sequence[Any]]]) -> list[Any]:
    """The address of one element in each of these views, given its indices."""
    pointers, pairs = [], []
    for view, indices in places:
        if len(indices) == 2:
            view, pair = _row(builder, view, indices[0])
            pairs.append(pair)
        pairs.append((indices[-1], builder.extract_value(view, 4)))
        pointers.append(builder.gep(builder.extract_value(view, 0), [indices[-1]], inbounds=True))
    check(context, builder, *pairs)
    return pointers


def address(context: Any, builder: Any, view: Any, *indices: Any) -> Any:
    return addresses(context, builder, [(view, indices)])[0]


def _index_type(index: Any) -> Any:
    return types.UniTuple(types.int64, 2) if isinstance(index, types.BaseTuple) else types.int64


def _indices(builder: Any, index: Any) -> list[Any]:
    return [index] if index.type == INT else cgutils.unpack_tuple(builder, index, 2)


@templates.infer_global(operator.getitem)
class GetItem(templates.AbstractTemplate):
    def generic(self, args: Any, kws: Any) -> Any:
        view, index = args[0], _index_type(args[1])
        if isinstance(view, View):
            is_row = view.ndim == 2 and index == types.int64
            return (View(view.dtype, 1, view.layout) if is_row else view.dtype)(view, index)


@templates.infer_global(operator.setitem)
class SetItem(templates.AbstractTemplate):
    def generic(self, args: Any, kws: Any) -> Any:
        if isinstance(args[0], View):
            return types.none(args[0], _index_type(args[1]), args[0].dtype)


@templates.infer_global(len)
class Length(templates.AbstractTemplate):
    def generic(self, args: Any, kws: Any) -> Any:
        if isinstance(args[0], View):
            return types.int64(*args)


@templates.infer_getattr
class Attributes(templates.AttributeTemplate):
    key = View

    def resolve_shape(self, view: View) -> Any:
        return types.UniTuple(types.int64, view.ndim)


@lower_builtin(operator.getitem, View, types.Any)
def _get(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    if isinstance(signature.return_type, View):
        row, pair = _row(builder, *args)
        check(context, builder, pair)
        return row
    return builder.load(address(context, builder, args[0], *_indices(builder, args[1])))


@lower_builtin(operator.setitem, View, types.Any, types.Any)
def _set(context: Any, builder: Any, signature: Any, args: Any) -> None:
    builder.store(args[2], address(context, builder, args[0], *_indices(builder, args[1])))


@lower_builtin(len, View)
def _length(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.extract_value(args[0], 1 if signature.args[0].ndim == 2 else 2)


@lower_getattr(View, "shape")
def _shape(context: Any, builder: Any, kind: View, view: Any) -> Any:
    sizes = [builder.extract_value(view, index) for index in (1, 2)]
    return cgutils.pack_array(builder, sizes[-kind.ndim :])


@intrinsic(prefer_literal=True)
def scratch(typer: Any, dtype: Any, rows: Any, size: Any) -> Any:
    """An uninitialised table on the stack. Its sizes are constants."""
    kind = View(dtype.instance_type, 2)

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        count, width = rows.literal_value, size.literal_value
        data = cgutils.alloca_once(builder, context.get_data_type(kind.dtype), count * width)
        data.align = 64
        return cgutils.make_anonymous_struct(builder, [data, INT(count), *[INT(width)] * 3])

    return kind(dtype, rows, size), lower


@intrinsic
def _accumulate(typer: Any, total: Any, term: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if isinstance(total, types.Integer):
            return builder.add(*args)
        return builder.fadd(*args, flags=["reassoc"])

    return total(total, total), lower


@compiled_as(_accumulate)
def accumulate(total: Any, term: Any) -> Any:
    """total + term, at the width of `total`, in any order, so that a loop can be vectorised."""
    return total + term


def lanes(values: Array, only: Array | None = None, row: int = 0) -> range:
    """The column indices; or just only[row, 0], unless that is negative.

    Compiled, it runs on through the padding, so that a vectorised loop has no slow tail.
    """
    if only is None:
        return range(values.shape[-1])
    return range(only[row, 0], only[row, 0] + (only[row, 0] >= 0))


@overload(compiled_as(lanes)(lanes), jit_options={"forceinline": True}, strict=False)
def _lanes(values: Any, only: Any = None, row: Any = 0) -> Any:
    if isinstance(only, View):
        return lambda values, only=None, row=0: range(
            only[row, 0], only[row, 0] + (only[row, 0] >= 0)
        )
    return lambda values, only=None, row=0: range(values.room)


@compiled_as(freeze(lambda row: carray(row.data, len(row))).value)
def as_array(row: Array) -> Array:
    """A row as an ordinary array, for users' code."""
    return row


def copy_rows(tables: tuple[Array, ...], row: int) -> tuple[Array, ...]:
    """That row of each table, as a new ordinary array."""
    return tuple(table[row].copy() for table in tables)


@overload(compiled_as(copy_rows)(copy_rows), strict=False)
def _copy_rows(tables: Any, row: Any) -> Any:
    def first_then_rest(tables: Any, row: Any) -> Any:
        first = tables[0][row]
        return (carray(first.data, len(first)).copy(),) + copy_rows(tables[1:], row)  # noqa: RUF005

    return first_then_rest if len(tables) else lambda tables, row: ()
