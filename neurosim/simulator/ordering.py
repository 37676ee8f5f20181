"""Which trials make up an epoch, in what order, and which of them run side by side."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from neurosim.data.examples import Examples
from neurosim.engine.arena import Array, Cell
from neurosim.engine.random import below, mix, shuffle
from neurosim.errors import NeurosimError, look_up
from neurosim.network import Network
from neurosim.simulator.stages import Stage

MOST_TRIALS = 2**31  # in one epoch
FEW_TRIALS = 8  # under this many, running side by side is not worth compiling for


def tile_for(network: Network, trials: int) -> int:
    """The trials to run side by side: enough to reuse each weight, few enough for the cache."""
    weights = sum(each.sender.size * each.receiver.size for each in network.projections.values())
    return 1 if trials < FEW_TRIALS else min(trials, 256 if weights > 100_000 else 64)


def per_item(examples: Examples, given: Any, what: str, whole: bool = False) -> Array:
    """A number for each example, from a number, a list or the name of a label."""
    values = np.asarray(
        look_up("label", given, examples.labels, f"for {what}") if isinstance(given, str) else given
    )
    if values.dtype.kind not in "biuf" or values.shape not in ((), (len(examples),)):
        raise NeurosimError(
            f"{what} must be one number, or one for each of the {len(examples)} examples."
        )
    values = np.broadcast_to(values, len(examples)).astype(np.float64)
    for item in np.flatnonzero(~np.isfinite(values) | (values < 0) | (whole & (values % 1 != 0)))[
        :1
    ]:
        raise NeurosimError(
            f"{what} must be a {'whole' if whole else 'finite'} number, at least 0, but for item "
            f"{examples.name(item)} it is {values[item]:g}."
        )
    if not values.any():
        raise NeurosimError(f"{what} is 0 for every example.")
    return values


def list_trials(examples: Examples, repeats: Any) -> Array:
    """Rows of (item, repeat): each item in turn, with its repeats together."""
    counts = per_item(examples, repeats, "repeats", whole=True)
    if counts.sum() > MOST_TRIALS:
        raise NeurosimError(
            f"repeats ask for {counts.sum():,.0f} trials; the limit is {MOST_TRIALS:,}."
        )
    counts = counts.astype(np.int64)
    items = np.repeat(np.arange(len(examples)), counts)
    return np.column_stack(
        [items, np.arange(len(items)) - np.repeat(counts.cumsum() - counts, counts)]
    )


def timings(examples: Examples, stages: Sequence[Stage]) -> Array:
    """A number for each example, equal for those whose events keep the same time."""
    columns = [] if examples.lengths is None else [examples.lengths]
    columns += [s.ticks.table[s.ticks.first] for s in stages if s.ticks and len(s.ticks.table) > 1]
    if not columns:
        return np.zeros(len(examples), np.int64)
    return np.unique(np.column_stack(columns), axis=0, return_inverse=True)[1].ravel()


def shuffle_trials(order: Array, key: int, epoch: Cell) -> None:
    shuffle(order, mix(key, epoch[0]))


def sample_trials(trials: Array, cumulative: Array, key: int, epoch: Cell) -> None:
    """Draw each trial's item with replacement. Its place in the epoch serves as its repeat."""
    for place in range(len(trials)):
        draw = (below(mix(mix(key, epoch[0]), place), 2**32 - 1) + 0.5) / (2**32 - 1)
        low, high = 0, len(cumulative) - 1
        while low < high:
            middle = (low + high) // 2
            low, high = (middle + 1, high) if cumulative[middle] <= draw else (low, middle)
        trials[place, 0], trials[place, 1] = low, place


def next_trials(
    items: Array, first: Cell, live: Cell, trials: Array, order: Array, timings: Array, tile: int,
    batch: int,
) -> bool:  # fmt: skip
    """Move on to the next trials that keep the same time, without crossing the end of a batch."""
    start = first[0] + live[0]
    if start >= len(order):
        return False
    most, count = min(tile, len(order) - start, batch - start % batch if tile > 1 else 1), 0
    while count < most:
        item = trials[order[start + count], 0]
        if count and timings[item] != timings[items[0, 0]]:
            break
        items[count, 0] = item
        count += 1
    first[0], live[0] = start, count
    return True


def key_trials(
    keys: Array, first: Cell, trials: Array, order: Array, names: Array, epoch: Cell
) -> None:
    for r in range(len(keys)):
        trial = order[first[0] + r]
        keys[r, 0] = mix(mix(names[trials[trial, 0]], trials[trial, 1]), epoch[0])


def log_trials(
    log: Array, live: Cell, done: Cell, first: Cell, trials: Array, order: Array
) -> None:
    for r in range(live[0]):
        trial = order[first[0] + r]
        log[done[0] + r, 0], log[done[0] + r, 1] = trials[trial, 0], trials[trial, 1]


def weigh_trials(importance: Array, items: Array, by_item: Array) -> None:
    for r in range(len(importance)):
        importance[r, 0] = by_item[items[r, 0]]


def ends_batch(first: Cell, live: Cell, batch: int, count: int) -> bool:
    end = first[0] + live[0]
    return end == count or end % batch == 0
