"""The matrix products, where nearly all the time goes. Weights are senders x receivers.

A sum always adds its terms in the senders' order, so `propagate` and `propagate_batch` give the
same bits: a trial's result does not depend on which trials run beside it.
"""

from typing import Any

import numpy as np

from neurosim.engine.arena import LANES, Array, Cell
from neurosim.engine.vectors import (
    HAS_PAIRS,
    across,
    append_nonzero,
    dot,
    load,
    multiply_add,
    store,
    totals,
    trim,
    zeros,
)
from neurosim.engine.views import scratch

REGISTERS = 13  # that hold one row's sums
WIDEST = 2 * REGISTERS if HAS_PAIRS else REGISTERS  # the vectors in them
LISTED = 256  # senders searched for nonzero values at a time, so that an index is one byte
LIST_ROOM = LISTED + LANES
CACHED = 1 << 17  # weights that stay in cache while a row is crossed block by block
# Vectors across a tile of four rows: its sums take 12 of 16 registers, or 16 of 32.
TILE_WIDTH = 8 if HAS_PAIRS else 3
PANEL_WIDTH = TILE_WIDTH * LANES
PANEL_DEPTH = 6400 // PANEL_WIDTH  # so that a panel fits the first-level cache
BAND = 256  # rows that share one copy of a panel
SPARSE = 4  # skipping zeros wins when under one value in this many is nonzero


def looks_dense(values: Array) -> bool:
    """Whether a search for zeros would be wasted. A wrong guess changes no result."""
    size = len(values)
    ends = (values[0] != 0) & (values[size - 1] != 0)
    return ends & (values[size >> 1] != 0) & (values[size >> 2] != 0)


def list_active(found: Array, values: Array, first: int) -> int:
    """Put the nonzero values' offsets from `first` in `found`, and return how many there are."""
    span, count = min(LISTED, len(values) - first), 0
    if looks_dense(values):
        for k in range(LISTED):
            found[k] = k
        return span
    trim(values)
    for start in range(first, first + span, LANES):
        count = append_nonzero(found, count, values, start)
    return count


def is_thin(values: Array, rows: Cell) -> bool:
    """Whether row-by-row products beat tiles. A wrong guess costs time, and changes no result."""
    if rows[0] < 4:
        return True
    size, active = values.shape[1], 0
    for i in range(size):
        active += (values[0, i] != 0) + (values[rows[0] - 1, i] != 0)
    return active * SPARSE < 2 * size


def sum_rows(
    like: Array, j: int, net: Array, start: Array, sent: Array, weights: Array, found: Array,
    block: int, first: int, last: int,
) -> None:  # fmt: skip
    total = load(start, j, like)
    for k in range(first, last):
        i = block + found[k]
        total = multiply_add(sent[i], load(weights[i], j, like), total)
    store(net, j, total)


def propagate_row(net: Array, start: Array, sent: Array, weights: Array) -> None:
    found = scratch(np.uint8, 1, LIST_ROOM)[0]
    group = LISTED if len(sent) * len(net) <= CACHED else 8  # stream big matrices row by row
    for block in range(0, len(sent), LISTED):
        first, count = 0, list_active(found, sent, block)
        while True:
            last = min(first + group, count)
            operands = (net, start, sent, weights, found, block, first, last)
            across(sum_rows, len(net), WIDEST, HAS_PAIRS, operands)
            start, first = net, last
            if first == count:
                break


def propagate(net: Array, start: Array, sent: Array, weights: Array) -> None:
    """net = start + sent @ weights, skipping zeros."""
    for r in range(len(net)):
        propagate_row(net[r], start[r], sent[r], weights)


def sum_tiles(
    like: Array, j: int, out: Array, start: Array, left: Array, right: Array, element: Any,
    rows: tuple[int, int], terms: tuple[int, int],
) -> None:  # fmt: skip
    panel, first, depth = scratch(np.float32, PANEL_DEPTH, PANEL_WIDTH), terms[0], terms[1]
    for k in range(depth):
        store(panel[k], 0, load(right[first + k], j, like))
    for a in range(rows[0], rows[1], 4):
        # A short last tile repeats its last row.
        b, c, d = min(a + 1, rows[1] - 1), min(a + 2, rows[1] - 1), min(a + 3, rows[1] - 1)
        sum_a, sum_b = load(start[a], j, like), load(start[b], j, like)
        sum_c, sum_d = load(start[c], j, like), load(start[d], j, like)
        for k in range(depth):
            block = load(panel[k], 0, like)
            sum_a = multiply_add(element(left, a, first + k), block, sum_a)
            sum_b = multiply_add(element(left, b, first + k), block, sum_b)
            sum_c = multiply_add(element(left, c, first + k), block, sum_c)
            sum_d = multiply_add(element(left, d, first + k), block, sum_d)
        store(out[a], j, sum_a)
        store(out[b], j, sum_b)
        store(out[c], j, sum_c)
        store(out[d], j, sum_d)


def by_row(matrix: Array, row: int, column: int) -> float:
    return matrix[row, column]


def by_column(matrix: Array, column: int, row: int) -> float:
    return matrix[row, column]


def multiply(
    out: Array, start: Array, left: Array, right: Array, depth: int, element: Any, part: int,
    parts: int,
) -> None:  # fmt: skip
    """One part of the rows of: out = start + left @ right[:depth]. `element` reads the left."""
    end = len(out) * (part + 1) // parts
    for band in range(len(out) * part // parts, end, BAND):
        rows, source = (band, min(band + BAND, end)), start
        for first in range(0, depth, PANEL_DEPTH):
            terms = (first, min(PANEL_DEPTH, depth - first))
            operands = (out, source, left, right, element, rows, terms)
            across(sum_tiles, out.shape[1], TILE_WIDTH, HAS_PAIRS, operands)
            source = out


def propagate_batch(
    net: Array, start: Array, sent: Array, weights: Array, part: int, parts: int
) -> None:
    multiply(net, start, sent, weights, len(weights), by_row, part, parts)


def dot_rows(
    like: Array, j: int, back: Array, start: Array, error: Array, weights: Array, pre: Any,
    rate: Any,
) -> None:  # fmt: skip
    block, dots, one = load(error, j, like), scratch(np.float32, LANES, LANES), zeros()
    step = like if rate is None else multiply_add(rate[0], block, like)
    source = back if j else start
    for first in range(0, len(weights), LANES):
        for k in range(LANES):
            i = first + k
            if i < len(weights):
                row = load(weights[i], j, like)
                store(dots[k], 0, dot(row, block))
                if pre is not None:
                    store(weights[i], j, multiply_add(pre[0, i], step, row))
        store(back, first, multiply_add(np.float32(1), totals(dots), load(source, first, one)))


def propagate_back(
    back: Array, start: Array, error: Array, weights: Array, pre: Any, rate: Any
) -> None:
    """back = start + error @ weights.T, for one trial.

    Given `pre` and `rate`, the same pass over the weights also does `add_outer`.
    """
    trim(error[0])
    operands = (back[0], start[0], error[0], weights, pre, rate)
    across(dot_rows, error.shape[1], REGISTERS, False, operands)


def add_to_rows(
    like: Array, j: int, weights: Array, pre: Array, post: Array, scale: float, found: Array,
    block: int, first: int, last: int,
) -> None:  # fmt: skip
    scaled = multiply_add(scale, load(post, j, like), like)
    for k in range(first, last):
        i = block + found[k]
        store(weights[i], j, multiply_add(pre[i], scaled, load(weights[i], j, like)))


def add_outer(
    weights: Array, pre: Array, post: Array, rows: Cell, scale: Cell, hollow: bool
) -> None:
    """weights += scale * pre[:rows].T @ post[:rows], skipping zeros. `hollow`: a zero diagonal."""
    found, size = scratch(np.uint8, 1, LIST_ROOM)[0], post.shape[1]
    group = LISTED if len(weights) * size <= CACHED else 4
    for r in range(rows[0]):
        trim(post[r])
        for block in range(0, len(weights), LISTED):
            first, count = 0, list_active(found, pre[r], block)
            while first < count:
                last = min(first + group, count)
                operands = (weights, pre[r], post[r], scale[0], found, block, first, last)
                across(add_to_rows, size, WIDEST, HAS_PAIRS, operands)
                first = last
            for k in range(count if hollow else 0):
                i = block + found[k]
                weights[i, i] = 0


def add_outer_batch(
    total: Array, pre: Array, post: Array, rows: Cell, part: int, parts: int
) -> None:
    """total += pre[:rows].T @ post[:rows]."""
    multiply(total, total, pre, post, rows[0], by_column, part, parts)


def transpose(out: Array, matrix: Array) -> None:
    rows, columns = matrix.shape
    for band in range(0, rows, 16):
        for j in range(columns):
            for i in range(band, min(band + 16, rows)):
                out[j, i] = matrix[i, j]
