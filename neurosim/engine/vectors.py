"""Explicit vectors, for the few loops that must keep their sums in registers.

These are LLVM's portable vectors: on a processor without eight lanes they are split, not refused.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from neurosim.engine.arena import LANES, Array
from neurosim.engine.freezing import compiled_as
from neurosim.engine.views import INT, address, check

FLOAT, INDEX = ir.FloatType(), ir.IntType(32)
FLOATS, INDICES = ir.VectorType(FLOAT, LANES), ir.VectorType(INDEX, LANES)


class Block(types.Type):
    """Some vectors side by side."""

    def __init__(self, count: int) -> None:
        self.count = count
        super().__init__(f"block({count})")


@register_model(Block)
class BlockModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Block) -> None:
        super().__init__(manager, kind, ir.ArrayType(FLOATS, kind.count))


def _pointers(context: Any, builder: Any, row: Any, start: Any, count: int) -> list[Any]:
    check(context, builder, (builder.add(start, INT(count * LANES - 1)), _room(builder, row)))
    return _vectors(builder, row, start, count)


def _vectors(builder: Any, row: Any, start: Any, count: int) -> list[Any]:
    first = builder.gep(builder.extract_value(row, 0), [start])
    vectors = builder.bitcast(first, FLOATS.as_pointer())
    return [builder.gep(vectors, [INT(index)]) for index in range(count)]


def _room(builder: Any, row: Any) -> Any:
    return builder.and_(builder.add(builder.extract_value(row, 4), INT(LANES - 1)), INT(-LANES))


def _splat(builder: Any, value: Any) -> Any:
    single = builder.insert_element(ir.VectorType(value.type, LANES)(None), value, INDEX(0))
    return builder.shuffle_vector(single, single, INDICES(None))


def _call(builder: Any, name: str, result: Any, *args: Any, **options: Any) -> Any:
    signature = ir.FunctionType(result, [arg.type for arg in args])
    function = cgutils.get_or_insert_function(builder.module, signature, name)
    return builder.call(function, args, **options)


@intrinsic
def zeros(typer: Any) -> Any:
    """One vector of zeros."""
    return Block(1)(), lambda context, builder, *_: cgutils.pack_array(builder, [FLOATS(None)])


@intrinsic
def load(typer: Any, row: Any, start: Any, like: Any) -> Any:
    """As many vectors as `like` has, from row[start:]."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointers = _pointers(context, builder, args[0], args[1], like.count)
        return cgutils.pack_array(builder, [builder.load(each, align=4) for each in pointers])

    return like(row, types.int64, like), lower


@intrinsic
def store(typer: Any, row: Any, start: Any, block: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> None:
        for index, pointer in enumerate(_pointers(context, builder, args[0], args[1], block.count)):
            builder.store(builder.extract_value(args[2], index), pointer, align=4)

    return types.none(row, types.int64, block), lower


@intrinsic
def multiply_add(typer: Any, factor: Any, block: Any, total: Any) -> Any:
    """factor * block + total, where the factor is a number or a block."""
    is_block = isinstance(factor, Block)

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if not is_block:
            args = [
                cgutils.pack_array(builder, [_splat(builder, args[0])] * block.count),
                *args[1:],
            ]
        columns = zip(*(cgutils.unpack_tuple(builder, each) for each in args), strict=True)
        sums = [_call(builder, f"llvm.fmuladd.v{LANES}f32", FLOATS, *each) for each in columns]
        return cgutils.pack_array(builder, sums)

    return block(factor if is_block else types.float32, block, total), lower


@intrinsic
def dot(typer: Any, left: Any, right: Any) -> Any:
    """The products of two blocks, added down to one vector."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pairs = list(zip(*(cgutils.unpack_tuple(builder, each) for each in args), strict=True))
        total = builder.fmul(*pairs[0])
        for pair in pairs[1:]:
            total = _call(builder, f"llvm.fmuladd.v{LANES}f32", FLOATS, *pair, total)
        return cgutils.pack_array(builder, [total])

    return Block(1)(left, right), lower


@intrinsic
def totals(typer: Any, table: Any) -> Any:
    """One vector that holds the sum of each row of an 8 x 8 scratch table."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        sums = [builder.load(each) for each in _vectors(builder, args[0], INT(0), LANES)]
        # Pairs within each half of a vector first, then the halves: the cheapest shuffles.
        within = ([0, 2, 8, 10, 4, 6, 12, 14], [1, 3, 9, 11, 5, 7, 13, 15])
        halves = ([0, 1, 2, 3, 8, 9, 10, 11], [4, 5, 6, 7, 12, 13, 14, 15])
        for masks in (within, within, halves):
            sums = [
                builder.fadd(*(builder.shuffle_vector(a, b, INDICES(mask)) for mask in masks))
                for a, b in zip(sums[::2], sums[1::2], strict=True)
            ]
        return cgutils.pack_array(builder, sums)

    return Block(1)(table), lower


@intrinsic
def _trim(typer: Any, row: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> None:
        size = builder.extract_value(args[0], 2)
        used = builder.and_(size, INT(LANES - 1))
        with builder.if_then(builder.icmp_signed("!=", used, INT(0))):
            (last,) = _pointers(context, builder, args[0], builder.sub(size, used), 1)
            limit = _splat(builder, builder.trunc(used, INDEX))
            real = builder.icmp_signed("<", INDICES(list(range(LANES))), limit)
            trimmed = builder.select(real, builder.load(last, align=4), FLOATS(None))
            builder.store(trimmed, last, align=4)

    return types.none(row), lower


@compiled_as(_trim)
def trim(row: Array) -> None:
    """Zero a row's padding, before a sum that runs through it."""


@intrinsic
def append_nonzero(typer: Any, found: Any, count: Any, row: Any, start: Any) -> Any:
    """Write the indices of the nonzero values in row[start:start + 8] at found[count:].

    Returns the new count. It has no branch to mispredict, and always writes eight places.
    """

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        found, count, row, start = args
        (pointer,) = _pointers(context, builder, row, start, 1)
        nonzero = builder.fcmp_unordered("!=", builder.load(pointer, align=4), FLOATS(None))
        bits = builder.zext(builder.bitcast(nonzero, ir.IntType(LANES)), INT)
        table = cgutils.global_constant(builder.module, builder.module.get_unique_name("set"), _SET)
        entry = builder.gep(table, [INT(0), bits])
        offsets = builder.load(builder.bitcast(entry, _BYTES.as_pointer()), align=1)
        first = _splat(builder, builder.trunc(start, INDEX))
        place = builder.bitcast(address(context, builder, found, count), INDICES.as_pointer())
        builder.store(builder.add(builder.zext(offsets, INDICES), first), place, align=4)
        return builder.add(count, builder.ctpop(bits))

    return types.int64(found, types.int64, row, types.int64), lower


# For each byte, the positions of its set bits, a byte each.
_BYTES = ir.VectorType(ir.IntType(8), LANES)
_SET = ir.ArrayType(INT, 256)(
    [
        int.from_bytes(bytes(bit for bit in range(LANES) if byte >> bit & 1), "little")
        for byte in range(256)
    ]
)


@intrinsic(prefer_literal=True)
def across(typer: Any, body: Any, size: Any, widest: Any, extra: Any) -> Any:
    """Cover `size` columns with calls of body(zeros, first column, *extra).

    `zeros` is a block of up to `widest` vectors. The body is compiled once for each width, so
    every layer size gets register-sized blocks and none needs compiling.
    """
    blocks = [Block(count + 1) for count in range(widest.literal_value)]
    calls = [body.get_call_type(typer, (block, types.int64, *extra), {}) for block in blocks]

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> None:
        vectors = builder.udiv(builder.add(args[1], INT(LANES - 1)), INT(LANES))
        done = cgutils.alloca_once_value(builder, INT(0))
        most = INT(len(blocks))
        pieces = builder.udiv(builder.add(vectors, INT(len(blocks) - 1)), most)
        with cgutils.for_range(builder, pieces):
            first = builder.load(done)
            left = builder.sub(vectors, first)
            # Halve the last two blocks, since a narrow one would wait on its own sums.
            half = builder.udiv(builder.add(left, INT(1)), INT(2))
            count = builder.select(builder.icmp_signed("<", half, most), half, most)
            count = builder.select(builder.icmp_signed("<=", left, most), left, count)
            builder.store(builder.add(first, count), done)
            rest = [builder.mul(first, INT(LANES)), *cgutils.unpack_tuple(builder, args[3])]
            for block, call in zip(blocks, calls, strict=True):
                with builder.if_then(builder.icmp_signed("==", count, INT(block.count))):
                    function = context.get_function(body, call)
                    function(builder, [context.get_value_type(block)(None), *rest])
                    context.add_linking_libs(function.libs)

    return types.none(body, types.int64, widest, extra), lower
