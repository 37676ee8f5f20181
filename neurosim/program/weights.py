"""A projection's weights in a run, and the sums of input that they carry."""

from typing import TYPE_CHECKING, Any

import numpy as np

from neurosim.engine import products
from neurosim.engine.arena import Arena, Array, Cell, Signal
from neurosim.engine.operations import add_product, outdated
from neurosim.engine.random import Draws, Rng, generator, key_for
from neurosim.engine.vectors import trim
from neurosim.engine.views import accumulate, lanes
from neurosim.errors import NeurosimError
from neurosim.projection import Projection

if TYPE_CHECKING:
    from neurosim.program.circuit import Circuit


def initialise(arena: Arena, projection: Projection, identity: tuple[int, int]) -> None:
    """Put a projection's first weights, and its mask if it has one, in the simulator's arena."""
    name = projection.name
    weights = projection.draw_weights(generator(*identity, name, "weights"))
    values = arena.signal(f"weights/{name}", *projection.shape, weights).values
    if (mask := projection.draw_mask(generator(*identity, name, "mask"))) is not None:
        arena.signal(f"mask/{name}", *projection.shape, mask)
        values[~mask] = 0
    if projection.is_hollow:
        np.fill_diagonal(values, 0)


class Weights:
    """The stored weights, and copies of them that are remade only when out of date."""

    def __init__(self, circuit: "Circuit", projection: Projection) -> None:
        self.circuit, self.projection = circuit, projection
        name = projection.name
        self.stored = circuit.lasting.signal(f"weights/{name}", *projection.shape)
        self.mask = circuit.lasting.get(f"mask/{name}")
        self.transmission = circuit.noise(projection.noise, f"{name}.noise")
        self.noise = circuit.noise(projection.weight_noise, f"{name}.weight_noise")
        if self.noise and any(map(circuit.controls.by_tick, self.noise.fields.values())):
            raise NeurosimError(f"The weight_noise of {name!r} cannot follow a Schedule by tick.")
        self.work = circuit.tile * self.stored.values.size  # multiplications in a batch's product
        self.last_read = -1  # the tape's length when learning last depended on these weights

    def matrix(self, transposed: bool = False, noisy: bool = True) -> Signal:
        """Senders x receivers, or its transpose, as this trial meets it."""
        circuit, projection, matrix = self.circuit, self.projection, self.stored
        noise, clock, tape = self.noise if noisy else None, circuit.clock, circuit.tape
        if noise:
            circuit.one_at_a_time()
            matrix, seen = self._copy("noisy", projection.shape)
            draws = circuit.draws(projection.name, "weights", event=clock.zero, tick=clock.zero)
            with tape.when(outdated, seen, clock.revision, clock.onsets):
                tape.emit(disturb_weights, matrix, self.stored, noise, draws)
                if projection.is_mirrored:
                    tape.emit(mirror, matrix)
                self.disconnect(matrix)
        if transposed and not projection.is_mirrored:
            return self._derive(products.transpose, matrix, projection.shape[::-1])
        return matrix

    def _diagonal(self, noisy: bool) -> Signal:
        return self._derive(take_diagonal, self.matrix(noisy=noisy), (1, self.stored.size))

    def _derive(self, operation: Any, source: Signal, shape: tuple[int, ...]) -> Signal:
        """What the operation makes of the stored or the noisy weights, kept up to date."""
        clock, is_noisy = self.circuit.clock, source is not self.stored
        derived, seen = self._copy("noisy " * is_noisy + operation.__name__, shape)
        onsets = clock.onsets if is_noisy else clock.zero
        with self.circuit.tape.when(outdated, seen, clock.revision, onsets):
            self.circuit.tape.emit(operation, derived, source)
        return derived

    def _copy(self, kind: str, shape: tuple[int, ...]) -> tuple[Signal, Cell]:
        arena, name = self.circuit.arena, f"derived/{self.projection.name}/{kind}"
        return arena.signal(name, shape[0], shape[1]), arena.cell(f"{name}/seen")

    def disconnect(self, matrix: Signal) -> None:
        """Zero the places of a matrix where there is no connection."""
        if self.mask:
            self.circuit.tape.emit(apply_mask, matrix, self.mask)
        if self.projection.is_hollow:
            self.circuit.tape.emit(zero_diagonal, matrix)

    def multiply(
        self, out: Signal, start: Signal, values: Signal, transposed: bool, noisy: bool = True
    ) -> None:
        """out = start + values @ weights, or their transpose."""
        tape = self.circuit.tape
        if self.projection.one_to_one:
            tape.emit(add_product, out, start, values, self._diagonal(noisy))
            return
        matrix = self.matrix(transposed, noisy)
        if self.circuit.tile == 1:
            tape.emit(products.propagate, out, start, values, matrix)
            return
        with tape.when(products.is_thin, values, tape.live) as choice:
            tape.emit(products.propagate, out, start, values, matrix)
        with tape.into(choice.otherwise):
            tape.share(self.work, products.propagate_batch, out, start, values, matrix)


def sum_singly(
    net: Array, excitation: Any, inhibition: Any, start: Array, sent: Array, columns: Array,
    noise: Any, draws: Draws, only: Any,
) -> None:  # fmt: skip
    """Add up each receiver's input term by term: for noise, split inputs, or a single unit."""
    zero = np.float32(0)
    for r in range(len(net)):
        trim(sent[r])
        for j in range(net.shape[1]) if only is None else lanes(net, only, r):
            key, total, positive, negative = key_for(draws, r, j), zero, zero, zero
            for i in lanes(sent):
                signal = sent[r, i] if noise is None else noise.do_apply(sent[r, i], Rng(key, i))
                term = np.float32(signal) * columns[j, i]
                total = accumulate(total, term)
                if excitation is not None:
                    positive = accumulate(positive, term if term > 0 else zero)
                    negative = accumulate(negative, term if term < 0 else zero)
            net[r, j] = start[r, j] + total
            if excitation is not None:
                excitation[r, j] += positive
                inhibition[r, j] += negative


def begin_sums(net: Array, excitation: Any, inhibition: Any, start: Array, only: Any) -> None:
    for r in range(len(net)):
        for j in lanes(net, only, r):
            net[r, j] = start[r, j]
            if excitation is not None:
                excitation[r, j] = max(start[r, j], np.float32(0))
                inhibition[r, j] = min(start[r, j], np.float32(0))


def disturb_weights(noisy: Array, weights: Array, noise: Any, draws: Draws) -> None:
    for i in range(len(weights)):
        key = key_for(draws, 0, i)
        for j in lanes(weights):
            noisy[i, j] = noise.do_apply(weights[i, j], Rng(key, j))
        trim(noisy[i])


def apply_mask(matrix: Array, mask: Array) -> None:
    for i in range(len(matrix)):
        for j in lanes(matrix):
            matrix[i, j] = matrix[i, j] if mask[i, j] else np.float32(0)


def take_diagonal(row: Array, matrix: Array) -> None:
    for i in range(len(matrix)):
        row[0, i] = matrix[i, i]


def zero_diagonal(matrix: Array) -> None:
    for i in range(len(matrix)):
        matrix[i, i] = 0


def mirror(matrix: Array) -> None:
    for i in range(len(matrix)):
        for j in range(i):
            matrix[i, j] = matrix[j, i]
