"""From the changes that a learner asks for to new weights. Nothing else writes a weight."""

import math
from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from neurosim.engine.agents import Agents
from neurosim.engine.arena import Array, Cell, Signal
from neurosim.engine.bytecode import parameters_of, uses_of
from neurosim.engine.operations import add_scaled, assign
from neurosim.engine.products import add_outer, add_outer_batch, is_thin
from neurosim.engine.tape import Block, Row
from neurosim.engine.vectors import trim
from neurosim.engine.views import accumulate, lanes
from neurosim.errors import NeurosimError
from neurosim.parameters import Field, fields_of
from neurosim.program.circuit import Circuit
from neurosim.program.weights import Weights
from neurosim.projection import Projection

STEP_INPUTS = ("change", "rate", "momentum", "norm", "updates")
QUEUE = 32  # single changes are queued, and this many are summed as one matrix product


@attrs.frozen
class Request:
    """A change, and a gap in the tape for it. How it is made is decided at the update."""

    gap: Block
    loops: list[Block]
    pre: Any
    post: Any
    rule: Agents | None = None  # a rule for each connection, in place of pre.T @ post
    passing: Row | None = None  # the `propagate_back` of the same error, just before


class Changes:
    """One learner's weight changes.

    Args:
        name: The name under which the learner's parameters can be set.
        importance: Scales each row's changes.
    """

    def __init__(
        self,
        circuit: Circuit,
        learner: Any,
        name: str,
        plastic: Sequence[Projection],
        importance: Signal | None,
    ) -> None:
        self.circuit, self.tape, self.learner, self.name = circuit, circuit.tape, learner, name
        self.plastic, self.importance = plastic, importance
        self.parameters = circuit.controls.bind(name, learner)
        self.requests: dict[Projection, list[Request]] = {}
        self._one = circuit.arena.cell("one", 1.0, np.float32)
        if learner.update_every != "tick":
            self._require_steady()

    def rate(self, projection: Projection) -> Any:
        if projection.rate is None:
            return self.parameters["rate"]
        field = Field("rate", projection.rate)
        return self.circuit.controls.signal(projection.name, projection, field).values[0]

    def _require_steady(self) -> None:
        """Changes are summed over ticks, and could only meet the last tick's rate."""
        shared = {name: self.parameters[name] for name in ("rate", "momentum", "decay")}
        own = {f"{each.name}.rate": self.rate(each) for each in self.plastic}
        for name, values in (shared | own).items():
            if self.circuit.controls.by_tick(values):
                raise NeurosimError(
                    f"{name} follows a Schedule by tick, which needs update_every='tick'."
                )

    def add(
        self,
        projection: Projection,
        pre: Signal,
        post: Signal,
        scale: float,
        passing: Row | None = None,
    ) -> None:
        if scale != 1 or self.importance:
            scaled = self.circuit.signal(f"change/{projection.name}/scaled", post.size)
            self.tape.emit(add_scaled, scaled, self.circuit.zeros(post.size), post, float(scale))
            if self.importance:
                self.tape.emit(weigh, scaled, self.importance)
            post, passing = scaled, None
        self._request(projection, pre, post, None, passing)

    def rule(self, projection: Projection | None) -> Agents:
        """The learner's rule for each connection, with this projection's rate."""
        # An optimiser may rescale the change, so it is the one to apply the rate.
        rate = self.rate(projection) if projection and not self.learner.optimiser else self._one
        fields = self.parameters | {"rate": rate}
        return Agents(self.learner, fields, {"change": ("pre", "post", "weight")})

    def add_by_rule(self, projection: Projection, pre: Agents, post: Agents) -> None:
        self._request(projection, pre, post, self.rule(projection))

    def _request(self, projection: Projection, pre: Any, post: Any, *how: Any) -> None:
        if projection not in self.plastic:
            raise NeurosimError(f"{projection} is not among the learner's run.plastic.")
        request = Request(self.tape.reserve(), self.tape.loops, pre, post, *how)
        self.requests.setdefault(projection, []).append(request)

    def update(self, batched: bool = False) -> None:
        """Apply all that has been requested; `batched` if that spans several passes of the tape."""
        totals = {}
        for projection, requests in self.requests.items():
            weights = self.circuit.weights[projection]
            if not batched and self._can_go_direct(weights, requests):
                self._apply_directly(weights, requests)
            else:
                totals[projection] = self._sum(weights, requests, batched)
        squares = self.circuit.arena.cell(f"change/{self.name}/squares", dtype=np.float32)
        if "norm" in parameters_of(type(self.learner.chosen_optimiser).step):
            for index, total in enumerate(totals.values()):
                self.tape.emit(add_squares, squares, total, index == 0)
        for projection, requests in self.requests.items():
            weights = self.circuit.weights[projection]
            if projection in totals:
                in_rule = requests[0].rule and not self.learner.optimiser
                rate = self._one if in_rule else self.rate(projection)
                self._step(weights, totals[projection], rate, squares)
            if bounded := projection.limits != (-np.inf, np.inf):
                self.tape.emit(clip, weights.stored, *projection.limits)
            # Plain products keep the diagonal at zero themselves.
            if weights.mask or bounded or requests[0].rule or projection in totals:
                weights.disconnect(weights.stored)
        if self.requests:
            self.tape.emit(assign, self.circuit.clock.revision, self.circuit.clock.revision, 1)
        self.requests = {}

    def _can_go_direct(self, weights: Weights, requests: list[Request]) -> bool:
        """Whether adding each change at once is the same as adding their sum now."""
        first = requests[0]
        inner = [loop for loop in first.loops if loop not in self.tape.loops]
        unread = weights.last_read <= (inner[0] if inner else first.gap).opened
        by_rule = any(request.rule for request in requests)
        return (
            unread
            and self.learner.is_plain
            and self.circuit.tile == 1
            and not weights.projection.is_mirrored
            and not (by_rule and (inner or len(requests) > 1))
        )

    def _apply_directly(self, weights: Weights, requests: list[Request]) -> None:
        projection, stored = weights.projection, weights.stored
        rate, hollow = self.rate(projection), projection.is_hollow
        for request in requests:
            with self.tape.into(request.gap):
                if request.rule:
                    self._by_rule(stored, stored, request)
                elif request.passing and not hollow:
                    request.passing.operands = (*request.passing.operands[:-2], request.pre, rate)
                else:
                    operands = (request.pre, request.post, self.tape.live, rate, hollow)
                    self.tape.emit(add_outer, stored, *operands)

    def _sum(self, weights: Weights, requests: list[Request], batched: bool) -> Signal:
        circuit, tape, projection = self.circuit, self.tape, weights.projection
        name = f"change/{projection.name}"
        total = circuit.arena.signal(name, *projection.shape)
        many = batched or any(len(each.loops) > len(tape.loops) for each in requests)
        queue: tuple[Any, ...] = ()
        if many and circuit.tile == 1 and not projection.is_bias:
            sizes = zip(("pre", "post"), projection.shape, strict=True)
            queue = tuple(circuit.arena.signal(f"{name}/{end}", QUEUE, size) for end, size in sizes)
            queue += (circuit.arena.cell(f"{name}/queued"),)

        def empty_queue() -> None:
            self._add_product(total, queue[0], queue[1], queue[2], tiled=True)
            tape.emit(assign, queue[2], circuit.clock.zero, 0)

        for request in requests:
            with tape.into(request.gap):
                if request.rule:
                    self._by_rule(total, weights.stored, request)
                elif queue:
                    with tape.when(enqueue, *queue, request.pre, request.post):
                        empty_queue()
                else:
                    self._add_product(total, request.pre, request.post, tape.live, circuit.tile > 1)
        if queue and not all(request.rule for request in requests):
            empty_queue()
        if projection.is_mirrored:
            tape.emit(symmetrise, total)
        weights.disconnect(total)
        return total

    def _add_product(
        self, total: Signal, pre: Signal, post: Signal, rows: Cell, tiled: bool
    ) -> None:
        if not tiled or pre.size < 4:
            self.tape.emit(add_outer, total, pre, post, rows, self._one, False)
            return
        with self.tape.when(is_thin, pre, rows) as choice:
            self._add_product(total, pre, post, rows, tiled=False)
        with self.tape.into(choice.otherwise):
            self.tape.share(
                len(pre.values) * total.values.size, add_outer_batch, total, pre, post, rows
            )

    def _by_rule(self, total: Signal, weights: Signal, request: Request) -> None:
        importance = self.importance or self.circuit.signal("equal importance", 1, 1.0)
        apart = None if total is weights else weights
        assert request.rule
        rate = self._one if _applies_rate(request.rule) else request.rule.fields["rate"]
        operands = (request.rule, request.pre, request.post, importance, rate)
        self.tape.emit(apply_rule, total, apart, *operands)

    def _step(self, weights: Weights, total: Signal, rate: Cell, squares: Cell) -> None:
        circuit, tape, projection = self.circuit, self.tape, weights.projection
        optimiser = self.learner.chosen_optimiser
        name = f"optimiser/{projection.name}/{type(optimiser).__name__}"
        state = {
            field.name: circuit.lasting.signal(
                f"{name}/{field.name}", *projection.shape, field.start
            )
            for field in fields_of(optimiser)
            if field.is_state
        }
        fields = circuit.controls.bind(f"{self.name}.optimiser", optimiser) | state
        rules = Agents(optimiser, fields, {"step": STEP_INPUTS}, writable=state)
        shared = (rate, self.parameters["momentum"], self.parameters["decay"], squares)
        tape.emit(
            step, weights.stored, total, rules, *shared, circuit.lasting.cell(f"{name}/updates")
        )


def _applies_rate(rule: Agents) -> bool:
    """Whether a rule reads the learner's rate itself. A unit may have a field of that name too."""
    (change,), kind = rule.methods, type(rule.part)
    if all(use.name != "rate" for end in ("pre", "post") for use in uses_of(change, end)):
        return "rate" in rule.kind.attributes
    methods = [
        change,
        *(getattr(kind, name) for name in rule.kind.methods.keys() - rule.callers.keys()),
    ]
    return any(use.name == "rate" for method in methods for use in uses_of(method))


def step(
    weights: Array, changes: Array, rules: Any, rate: Cell, momentum: Cell, decay: Cell,
    squares: Cell, updates: Cell,
) -> None:  # fmt: skip
    updates[0] += 1
    shared = (rate[0], momentum[0], math.sqrt(squares[0]), updates[0])
    for i in range(len(weights)):
        for j in lanes(weights):
            move = rules[i, j].do_step(changes[i, j], shared[0], shared[1], shared[2], shared[3])
            weights[i, j] += np.float32(move) - decay[0] * weights[i, j]
            changes[i, j] = 0
        trim(weights[i])


def apply_rule(
    total: Array, weights: Any, rule: Any, pre: Any, post: Any, importance: Array, rate: Cell
) -> None:
    """With no separate `weights`, the changes go straight into them, as `total`."""
    for r in range(len(importance)):
        scale = importance[r, 0] * rate[0]
        for i in range(len(total)):
            sender = pre[r, i]
            for j in lanes(total):
                weight = total[i, j] if weights is None else weights[i, j]
                total[i, j] += scale * np.float32(rule.do_change(sender, post[r, j], weight))
            trim(total[i])


def enqueue(pres: Array, posts: Array, queued: Cell, pre: Array, post: Array) -> bool:
    """Answers whether the queue is now full."""
    row = queued[0]
    for j in lanes(pre):
        pres[row, j] = pre[0, j]
    for j in lanes(post):
        posts[row, j] = post[0, j]
    queued[0] += 1
    return queued[0] == len(pres)


def weigh(values: Array, importance: Array) -> None:
    for r in range(len(values)):
        for j in lanes(values):
            values[r, j] *= importance[r, 0]


def add_squares(squares: Cell, changes: Array, first: bool) -> None:
    running = np.float32(0) if first else squares[0]
    for i in range(len(changes)):
        trim(changes[i])
        for j in lanes(changes):
            running = accumulate(running, changes[i, j] * changes[i, j])
    squares[0] = running


def symmetrise(changes: Array) -> None:
    for i in range(len(changes)):
        for j in range(i):
            changes[i, j] = changes[j, i] = (changes[i, j] + changes[j, i]) * np.float32(0.5)


def clip(weights: Array, low: float, high: float) -> None:
    for i in range(len(weights)):
        for j in lanes(weights):
            weight = low if weights[i, j] < low else weights[i, j]
            weights[i, j] = high if weight > high else weight
        trim(weights[i])
