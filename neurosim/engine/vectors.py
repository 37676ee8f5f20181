"""Explicit vectors, for the few loops that must keep their sums in registers.

These are LLVM's portable vectors: on a processor without eight lanes they are split, not refused.
"""

from collections.abc import Iterator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic, models, register_model

from neurosim.engine.arena import LANES, Array
from neurosim.engine.freezing import compiled_as
from neurosim.engine.views import INT, address, check

FLOAT, INDEX, BIT = ir.FloatType(), ir.IntType(32), ir.IntType(1)
FLOATS, INDICES = ir.VectorType(FLOAT, LANES), ir.VectorType(INDEX, LANES)
PAIRS = ir.VectorType(FLOAT, 2 * LANES)
HAS_PAIRS = "+avx512f" in cpu_target.target_context.codegen().magic_tuple()[2]  # in one register
pack = cgutils.make_anonymous_struct


class Block(types.Type):
    """Up to `most` vectors side by side: how many, and then each, or each pair and an odd one.

    How many is a constant once `across` has inlined its body, and LLVM then drops the rest.
    """

    def __init__(self, most: int, paired: bool = False) -> None:
        self.most, self.paired = most, paired
        self.pieces = [PAIRS] * (most // 2) + [FLOATS] if paired else [FLOATS] * most
        super().__init__(f"block({most}, {paired})")

    def places(self, builder: Any, count: Any) -> Iterator[tuple[Any, Any]]:
        """For each piece, the number of its first vector, and whether it is in use."""
        for index, piece in enumerate(self.pieces):
            width = piece.count // LANES
            if self.paired and width == 1:
                yield builder.sub(count, INT(1)), builder.trunc(count, BIT)
            else:
                yield INT(index * width), builder.icmp_signed(">=", count, INT((index + 1) * width))

    def zeros(self, builder: Any, count: Any) -> Any:
        return pack(builder, [count, *(piece(None) for piece in self.pieces)])


@register_model(Block)
class BlockModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Block) -> None:
        super().__init__(manager, kind, ir.LiteralStructType([INT, *kind.pieces]))


def _first(context: Any, builder: Any, row: Any, start: Any, count: Any) -> Any:
    """A pointer to the first of so many vectors at row[start:]."""
    room = builder.and_(builder.add(builder.extract_value(row, 4), INT(LANES - 1)), INT(-LANES))
    end = builder.add(start, builder.mul(count, INT(LANES)))
    check(context, builder, (builder.sub(end, INT(1)), room))
    return builder.bitcast(builder.gep(builder.extract_value(row, 0), [start]), FLOATS.as_pointer())


def _splat(builder: Any, value: Any, count: int = LANES) -> Any:
    single = builder.insert_element(ir.VectorType(value.type, count)(None), value, INDEX(0))
    return builder.shuffle_vector(single, single, ir.VectorType(INDEX, count)(None))


def _fused(builder: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c."""
    signature, name = ir.FunctionType(c.type, [c.type] * 3), f"llvm.fmuladd.v{c.type.count}f32"
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), [a, b, c])


@intrinsic
def zeros(typer: Any) -> Any:
    """One vector of zeros."""
    return Block(1)(), lambda context, builder, *_: Block(1).zeros(builder, INT(1))


@intrinsic
def load(typer: Any, row: Any, start: Any, like: Any) -> Any:
    """As many vectors as `like` has, from row[start:]."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        count, pieces = builder.extract_value(args[2], 0), []
        first = _first(context, builder, args[0], args[1], count)
        for piece, (place, used) in zip(like.pieces, like.places(builder, count), strict=True):
            pointer = builder.bitcast(builder.gep(first, [place]), piece.as_pointer())
            slot = cgutils.alloca_once(builder, piece)
            with builder.if_then(used):
                builder.store(builder.load(pointer, align=4), slot)
            pieces.append(builder.load(slot))
        return pack(builder, [count, *pieces])

    return like(row, types.int64, like), lower


@intrinsic
def store(typer: Any, row: Any, start: Any, block: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> None:
        count, *pieces = cgutils.unpack_tuple(builder, args[2])
        first = _first(context, builder, args[0], args[1], count)
        for piece, (place, used) in zip(pieces, block.places(builder, count), strict=True):
            pointer = builder.bitcast(builder.gep(first, [place]), piece.type.as_pointer())
            with builder.if_then(used):
                builder.store(piece, pointer, align=4)

    return types.none(row, types.int64, block), lower


@intrinsic
def multiply_add(typer: Any, factor: Any, block: Any, total: Any) -> Any:
    """factor * block + total."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        (_, *pieces), (count, *sums) = (cgutils.unpack_tuple(builder, each) for each in args[1:])
        for index, piece in enumerate(pieces):
            factors = _splat(builder, args[0], piece.type.count)
            sums[index] = _fused(builder, factors, piece, sums[index])
        return pack(builder, [count, *sums])

    return block(types.float32, block, total), lower


@intrinsic
def dot(typer: Any, left: Any, right: Any) -> Any:
    """The products of two unpaired blocks, added down to one vector."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        (_, *lefts), (count, *rights) = (cgutils.unpack_tuple(builder, each) for each in args)
        total = None
        for a, b, (_, used) in zip(lefts, rights, left.places(builder, count), strict=True):
            more = _fused(builder, a, b, total) if total else builder.fmul(a, b)
            total = builder.select(used, more, total) if total else more
        return pack(builder, [INT(1), total])

    return Block(1)(left, right), lower


@intrinsic
def totals(typer: Any, table: Any) -> Any:
    """One vector that holds the sum of each row of an 8 x 8 scratch table."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        rows = builder.bitcast(builder.extract_value(args[0], 0), FLOATS.as_pointer())
        sums = [builder.load(builder.gep(rows, [INT(index)])) for index in range(LANES)]
        # Pairs within each half of a vector first, then the halves: the cheapest shuffles.
        within = ([0, 2, 8, 10, 4, 6, 12, 14], [1, 3, 9, 11, 5, 7, 13, 15])
        halves = ([0, 1, 2, 3, 8, 9, 10, 11], [4, 5, 6, 7, 12, 13, 14, 15])
        for masks in (within, within, halves):
            sums = [
                builder.fadd(*(builder.shuffle_vector(a, b, INDICES(mask)) for mask in masks))
                for a, b in zip(sums[::2], sums[1::2], strict=True)
            ]
        return pack(builder, [INT(1), *sums])

    return Block(1)(table), lower


@intrinsic
def _trim(typer: Any, row: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> None:
        size = builder.extract_value(args[0], 2)
        used = builder.and_(size, INT(LANES - 1))
        with builder.if_then(builder.icmp_signed("!=", used, INT(0))):
            last = _first(context, builder, args[0], builder.sub(size, used), INT(1))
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

    Each is one byte, and so is taken modulo 256. Returns the new count. It has no branch to
    mispredict, and always writes eight places.
    """

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        found, count, row, start = args
        pointer = _first(context, builder, row, start, INT(1))
        nonzero = builder.fcmp_unordered("!=", builder.load(pointer, align=4), FLOATS(None))
        bits = builder.zext(builder.bitcast(nonzero, ir.IntType(LANES)), INT)
        table = cgutils.global_constant(builder.module, builder.module.get_unique_name("set"), _SET)
        offsets = builder.load(builder.gep(table, [INT(0), bits]))
        firsts = builder.mul(builder.and_(start, INT(255)), INT(0x0101010101010101))
        place = builder.bitcast(address(context, builder, found, count), INT.as_pointer())
        builder.store(builder.add(offsets, firsts), place, align=1)
        return builder.add(count, builder.ctpop(bits))

    return types.int64(found, types.int64, row, types.int64), lower


# For each byte, the positions of its set bits, a byte each.
_SET = ir.ArrayType(INT, 256)(
    [
        int.from_bytes(bytes(bit for bit in range(LANES) if byte >> bit & 1), "little")
        for byte in range(256)
    ]
)


@intrinsic(prefer_literal=True)
def across(typer: Any, body: Any, size: Any, widest: Any, paired: Any, extra: Any) -> Any:
    """Cover `size` columns with calls of body(zeros, first column, *extra).

    `zeros` is a block of up to `widest` vectors. The body is inlined once for each width, so
    every layer size gets register-sized blocks and none needs compiling.
    """
    block = Block(widest.literal_value, paired.literal_value)
    call = body.get_call_type(typer, (block, types.int64, *extra), {})

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> None:
        function = context.get_function(body, call)
        context.add_linking_libs(function.libs)
        vectors = builder.udiv(builder.add(args[1], INT(LANES - 1)), INT(LANES))
        done = cgutils.alloca_once_value(builder, INT(0))
        most = INT(block.most)
        pieces = builder.udiv(builder.add(vectors, INT(block.most - 1)), most)
        with cgutils.for_range(builder, pieces):
            first = builder.load(done)
            left = builder.sub(vectors, first)
            # Halve the last two blocks, since a narrow one would wait on its own sums.
            half = builder.udiv(builder.add(left, INT(1)), INT(2))
            count = builder.select(builder.icmp_signed("<", half, most), half, most)
            count = builder.select(builder.icmp_signed("<=", left, most), left, count)
            builder.store(builder.add(first, count), done)
            rest = [builder.mul(first, INT(LANES)), *cgutils.unpack_tuple(builder, args[4])]
            for width in map(INT, range(1, block.most + 1)):
                with builder.if_then(builder.icmp_signed("==", count, width)):
                    function(builder, [block.zeros(builder, width), *rest])

    return types.none(body, types.int64, widest, paired, extra), lower
