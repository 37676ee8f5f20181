"""A slow, plain float64 simulator, written from the documentation, for the real one to match.

It shares no arithmetic with the package. It reads the same descriptions, starts from the same
weights and meets the same raw draws. It has no backward pass: gradients are finite differences.
"""

import functools
from collections import defaultdict

import attrs
import numpy as np

import neurosim as ns
from neurosim.engine.random import PER_STEP, Draws, Rng, key_for, key_of, mix, offset

NUDGE = 1e-6


@functools.cache
def draws(key, size):
    """A uniform draw and a normal draw for each index; a part takes one or the other."""
    return np.array([(Rng(key, j).random(), Rng(key, j).normal()) for j in range(size)]).T


def below(key, limit):
    return (key % 2**64 >> 32) * limit >> 32


def permutation(key, size):
    order = []
    for i in range(size):
        order.append(i)
        other = below(mix(key, i), i + 1)
        order[i], order[other] = order[other], order[i]
    return order


def disturbed(noise, values, uniform, normal):
    match noise:
        case ns.GaussianNoise():
            return values + noise.sd * normal
        case ns.UniformNoise():
            return values + noise.spread * (2 * uniform - 1)
        case ns.MultiplicativeNoise():
            return values * (1 + noise.sd * normal)
        case ns.Flip():
            return np.where(uniform < noise.probability, 1 + noise.off - values, values)
        case ns.TransmissionFailure():
            return values * (uniform >= noise.probability)


def respond(unit, now, excitation, inhibition, external, net, key):
    """The activation that a layer of these units moves to."""
    match unit:
        case ns.Linear():
            return net
        case ns.Logistic():
            return 1 / (1 + np.exp(-np.multiply(unit.gain, net)))
        case ns.Tanh():
            return np.tanh(np.multiply(unit.gain, net))
        case ns.ReLU():
            return np.maximum(net, 0)
        case ns.Softmax():
            return np.exp(unit.gain * net) / np.exp(unit.gain * net).sum(-1, keepdims=True)
        case ns.Threshold():
            return np.where(net > unit.threshold, 1.0, unit.off)
        case ns.StochasticBinary():
            chance = 1 / (1 + np.exp(-net / unit.temperature))
            return np.where(draws(key, len(net))[0] < chance, 1.0, unit.off)
        case ns.KWinners():
            return 1.0 * np.isin(np.arange(len(net)), np.argsort(-net, kind="stable")[: unit.k])
        case ns.LeakyAccumulator():
            jitter = unit.noise * np.sqrt(unit.dt) * draws(key, len(net))[1]
            return np.maximum(now + unit.dt * (net - unit.leak * now) + jitter, unit.floor)
        case ns.InteractiveActivation():
            push = unit.excitation_gain * excitation + unit.inhibition_gain * inhibition
            push = push + unit.external_gain * external
            room = np.where(push > 0, unit.maximum - now, now - unit.minimum)
            moved = now + push * room - unit.decay * (now - unit.rest)
            return np.clip(moved, unit.minimum, unit.maximum)


def cost(loss, output, target):
    given = ~np.isnan(target)
    output, target = output[..., given], target[given]
    outside = abs(output - target) > loss.radius
    target = target + loss.radius * np.sign(output - target)

    def surprise(o, t):
        return t * np.log(np.where(outside & (t > 0), t / np.maximum(o, 1e-300), 1))

    match loss:
        case ns.SquaredError():
            each = (target - output) ** 2 / 2
        case ns.CrossEntropy():
            each = surprise(output, target) + surprise(1 - output, 1 - target)
        case ns.Divergence():
            each = surprise(output, target)
    return (each * outside).sum(-1)


@attrs.frozen
class Moment:
    """An event's onset (tick 0), or one of its ticks, with patterns by layer name."""

    trial: int  # keys for the draws
    event: int
    tick: int
    is_last: bool
    is_scored: bool
    clamps: dict
    targets: dict
    external: dict
    start: dict


class Reference:
    """Follows a Simulator from its present weights. `held` gives lesions: NaN for a free unit."""

    def __init__(self, sim, held=None):
        self.network, self.identity, self.held = (
            sim.network,
            (sim.seed, sim.participant),
            held or {},
        )
        self.layers, self.projections = sim.network.layers, sim.network.projections
        self.weights = {name: sim.weights(name).astype(float) for name in self.projections}
        self.connected = {name: sim[name].connected for name in self.projections}
        self.memory = defaultdict(dict)  # the optimiser's, by projection
        self.epoch, self.purpose, self.past = 0, "test", []

    def key(self, moment, *site, event=None, tick=None, row=0):
        site = key_of(*self.identity, self.purpose, *site)
        event, tick = (
            moment.event if event is None else event,
            moment.tick if tick is None else tick,
        )
        return key_for(Draws(site, np.array([[moment.trial]]), [event], [tick]), 0, row)

    def is_on(self, noise):
        return noise is not None and noise.during in (self.purpose, "both")

    def noisy(self, noise, values, key):
        if not self.is_on(noise):
            return values
        return disturbed(noise, values, *draws(key, values.shape[-1]))

    # One tick. A state maps (layer, quantity) to values, which may have a leading axis of nudges.

    def fresh(self):
        state = {"age": 0}
        for name, layer in self.layers.items():
            start = layer.start if isinstance(layer, ns.Context) else 0.0
            zeros = np.zeros(layer.size)
            state[name, "activation"] = zeros + (layer.unit.activation if layer.unit else start)
            state[name, "memory"], state[name, "net"] = zeros + start, zeros
            state[name, "average"], state[name, "parts"] = zeros, (zeros, zeros, zeros)
        return state

    def sent(self, state, layer):
        if layer.name not in self.layers:
            return np.ones(1)  # a bias
        values = state[layer.name, "activation"]
        return np.maximum(values, 0) if isinstance(layer.unit, ns.InteractiveActivation) else values

    def matrix(self, weights, p, moment, noisy):
        if not (noisy and self.is_on(p.weight_noise)):
            return weights[p.name]
        key = functools.partial(self.key, moment, p.name, "weights", event=0, tick=0)
        rows = np.stack([draws(key(row=i), p.shape[1]) for i in range(p.shape[0])], axis=1)
        matrix = disturbed(p.weight_noise, weights[p.name], *rows) * self.connected[p.name]
        return np.triu(matrix) + np.triu(matrix, 1).swapaxes(-1, -2) if p.is_mirrored else matrix

    def gather(self, state, weights, moment, layer, noisy=True):
        """The net input, and its parts: excitation, inhibition and external."""
        excitation = inhibition = np.zeros(layer.size)
        for p in self.projections.values():
            ways = [False] * (p.receiver is layer)
            ways += [True] * (p.symmetric and p.sender is layer and p.receiver is not layer)
            for backwards in ways:
                matrix = self.matrix(weights, p, moment, noisy)
                matrix = matrix.swapaxes(-1, -2) if backwards else matrix
                signals = self.sent(state, p.receiver if backwards else p.sender)[..., None]
                if noisy and self.is_on(p.noise):
                    keys = [
                        self.key(moment, p.name, backwards, 0, row=j) for j in range(layer.size)
                    ]
                    each = np.stack([draws(key, matrix.shape[-2]) for key in keys], axis=-1)
                    signals = disturbed(p.noise, signals, *each)
                terms = signals * matrix
                excitation = excitation + np.maximum(terms, 0).sum(-2)
                inhibition = inhibition + np.minimum(terms, 0).sum(-2)
        external = moment.external.get(layer.name, 0.0)
        net = excitation + inhibition + external
        if noisy:
            net = self.noisy(layer.noise, net, self.key(moment, layer.name, "noise", 0))
        return net, (excitation, inhibition, external)

    def hold(self, state, moment, name):
        for held in (moment.clamps, self.held):
            if name in held:
                free = np.isnan(held[name])
                state[name, "activation"] = np.where(free, state[name, "activation"], held[name])

    def update(self, state, moment, layer, gathered, which=True):
        name, (net, parts) = layer.name, gathered
        new, before = {"net": net}, state[name, "activation"]
        if layer.integrate == "input":
            net = new["average"] = (1 - layer.dt) * state[name, "average"] + layer.dt * net
        after = respond(layer.unit, before, *parts, net, self.key(moment, name, "unit", 0))
        if layer.integrate == "output":
            after = (1 - layer.dt) * before + layer.dt * after
        key = self.key(moment, name, "activation_noise", 0)
        new["activation"] = self.noisy(layer.activation_noise, after, key)
        for quantity, values in new.items():
            state[name, quantity] = np.where(which, values, state[name, quantity])
        self.hold(state, moment, name)

    def free(self, clamps):
        return [
            layer
            for name, layer in self.layers.items()
            if layer.unit and np.isnan(clamps.get(name, np.nan)).any()
        ]

    def advance(self, state, weights, moment):
        state, scheduler, free = dict(state), self.network.scheduler, self.free(moment.clamps)
        contexts = [each for each in self.layers.values() if isinstance(each, ns.Context)]
        if moment.tick == 0:
            for name, layer in self.layers.items():
                if name in moment.start or not (layer.unit or layer in contexts):
                    state[name, "activation"] = moment.start.get(name, np.zeros(layer.size))
                self.hold(state, moment, name)
            return state
        for context in contexts:
            state[context.name, "activation"] = state[context.name, "memory"]
            self.hold(state, moment, context.name)
        periods = getattr(scheduler, "every", {})
        due = [each for each in free if state["age"] % periods.get(each.name, 1) == 0]
        gather = functools.partial(self.gather, state, weights, moment)
        match scheduler:
            case ns.Synchronous():
                for layer, gathered in [(each, gather(each)) for each in due]:
                    self.update(state, moment, layer, gathered)
            case ns.Layerwise():
                while due:
                    waiting = {p.receiver for p in self.projections.values() if p.sender in due}
                    layer = next(each for each in due if each not in waiting)
                    self.update(state, moment, layer, gather(layer))
                    due.remove(layer)
            case ns.Asynchronous() if free:
                units = [(layer, j) for layer in free for j in range(layer.size)]
                place = (state["age"] if scheduler.order == "fixed" else moment.tick - 1) % len(
                    units
                )
                if scheduler.order == "random":
                    place = below(mix(self.key(moment, "scheduler", 0), 0), len(units))
                elif scheduler.order == "permuted":
                    key = self.key(moment, "scheduler", 0, tick=moment.tick - place)
                    place = permutation(key, len(units))[place]
                layer, j = units[place]
                self.update(state, moment, layer, gather(layer), np.arange(layer.size) == j)
        for context in contexts:
            state[context.name, "memory"] = self.sent(state, context.of)
        state["age"] += 1
        return state

    # One trial.

    def moments(self, examples, item, repeat, ticks, phase, clamp_targets):
        epoch = self.epoch if self.purpose == "train" else 0
        trial = mix(mix(key_of(examples.names[item], 0), repeat), epoch)
        events = examples.events or [ns.Event()]
        rows = len(events) if examples.lengths is None else examples.lengths[item]
        for row in range(rows):
            event, step = (events[row], 0) if len(events) > 1 else (events[0], row)
            moment = Moment(
                trial,
                offset(key_of(phase, event.name), step, PER_STEP),
                0,
                False,
                False,
                {},
                {},
                {},
                {},
            )

            def pattern(name, value, role, row=row, step=step, moment=moment):
                if not isinstance(value, str):
                    return np.zeros(self.layers[name].size) + np.float32(value)
                pools = [examples.targets, examples.inputs][:: -1 if role == "target" else 1]
                values = (pools[0] | pools[1])[value][item].astype(float)
                values, place = (
                    (values[row], (row - step, step)) if values.ndim == 2 else (values, (0, 0))
                )
                key = self.key(moment, name, role, value, place[0], event=place[1])
                return self.noisy(getattr(examples, f"{role}_noise").get(name), values, key)

            def patterns(given, role="input", event=event):
                if given is ...:
                    released = {*event.external, *event.start} if role == "input" else ()
                    columns = getattr(examples, f"{role}s")
                    given = [n for n in columns if n in self.layers and n not in released]
                if not isinstance(given, dict):
                    given = {name: name for name in given or ()}
                return {name: pattern(name, value, role) for name, value in given.items()}

            def number(value, row=row):
                value = examples.labels[value][item] if isinstance(value, str) else value
                return value[row] if np.ndim(value) else value

            targets = patterns(event.targets, "target")
            clamps = patterns(event.inputs) | (targets if clamp_targets else {})
            length, grace = (
                number(ticks if event.ticks is None else event.ticks),
                number(event.grace),
            )
            if self.purpose == "train" and not self.free(clamps):
                length, grace = 1, 0  # there is nothing to settle
            shown = (clamps, targets, patterns(event.external), patterns(event.start))
            for tick in range(length + 1):
                yield Moment(trial, moment.event, tick, tick == length, tick > grace, *shown)

    def run(self, trial, reset, phase=0, clamp_targets=False):
        """Yield each moment and the state after it, keeping in `past` the state before."""
        if reset or not self.past:
            self.state, self.past = self.fresh(), []
        self.began = len(self.past)
        for moment in self.moments(*trial, phase, clamp_targets):
            self.past.append((self.state, moment))
            self.state = self.advance(self.state, self.weights, moment)
            yield moment, self.state

    def test(self, examples, ticks=1, repeats=1, reset=True):
        """By layer, a trace of activations for each trial."""
        self.purpose, self.past, traces = "test", [], defaultdict(list)
        for item, repeat in np.ndindex(len(examples), repeats):
            moments = list(self.run((examples, item, repeat, ticks), reset))
            states = [moments[0][1], *(state for moment, state in moments if moment.tick)]
            for name in self.layers:
                traces[name].append(np.array([state[name, "activation"] for state in states]))
        return traces

    # Learning.

    def loss(self, loss, state, moment):
        targets = moment.targets.items() if moment.is_scored else ()
        return sum(cost(loss, state[name, "activation"], target) for name, target in targets)

    def descent(self, learner, plastic):
        """Minus the gradient of this tick's loss, by running the last ticks again, nudged."""
        ticks = [index for index, (_, moment) in enumerate(self.past) if moment.tick]
        window = self.past[self.began if learner.depth is None else ticks[-learner.depth :][0] :]
        places = [(p, *place) for p in plastic for place in np.argwhere(self.connected[p.name])]
        nudged = {name: np.tile(w, (2, len(places), 1, 1)) for name, w in self.weights.items()}
        for k, (p, i, j) in enumerate(places):
            for place in {(i, j), (j, i) if p.is_mirrored else (i, j)}:
                nudged[p.name][:, k, *place] += (-NUDGE, NUDGE)
        state = window[0][0]
        for _, moment in window:
            state = self.advance(state, nudged, moment)
        lower, upper = np.zeros((2, len(places))) + self.loss(learner.loss, state, moment)
        changes = {p: np.zeros(p.shape) for p in plastic}
        for (p, i, j), slope in zip(places, (lower - upper) / (2 * NUDGE), strict=True):
            changes[p][i, j] = slope
        return changes

    def lessons(self, learner, plastic, trial, reset):
        """Yield (changes by projection, error), as they arise in one trial."""

        def products(state, scale=1.0, recode=lambda values: values):
            ends = {
                p: [recode(self.sent(state, e)) for e in (p.sender, p.receiver)] for p in plastic
            }
            return {p: scale * np.outer(*ends[p]) for p in plastic}

        if isinstance(learner, ns.Backprop):
            for moment, state in self.run(trial, reset):
                if moment.tick and moment.targets:
                    yield self.descent(learner, plastic), self.loss(learner.loss, state, moment)
            return
        if isinstance(learner, ns.ContrastiveHebbian | ns.Boltzmann):
            samples = getattr(learner, "samples", None)
            for phase, plus in enumerate((True, False) if samples else (False, True)):
                ran = list(self.run(trial, True, phase, plus))
                ends = [k for k, (moment, _) in enumerate(ran) if moment.is_last]
                for end in ends if samples else ends[-1:]:
                    count = samples if samples and self.free(ran[end][0].clamps) else 1
                    for _, state in ran[end + 1 - count : end + 1]:
                        yield products(state, (1 if plus else -1) / count), 0.0
                if not plus:
                    yield {}, self.loss(ns.SquaredError(), *ran[-1][::-1])
            return
        for moment, state in self.run(trial, reset, clamp_targets=True):
            if not (moment.tick if learner.update_every == "tick" else moment.is_last):
                continue
            match learner:
                case ns.Hebb():
                    yield products(state), np.nan
                case ns.Hopfield():
                    yield products(state, recode=lambda values: 2 * values - 1), np.nan
                case ns.Oja():
                    decay = {
                        p: self.sent(state, p.receiver) ** 2 * self.weights[p.name] for p in plastic
                    }
                    yield {p: each - decay[p] for p, each in products(state).items()}, np.nan
                case ns.Delta():
                    yield self.delta(learner, plastic, state, moment)

    def delta(self, learner, plastic, state, moment):
        errors = {}
        for name, target in moment.targets.items():
            layer = self.layers[name]
            value, parts = self.gather(state, self.weights, moment, layer, learner.error == "net")
            if learner.error == "activation":
                key = self.key(moment, name, "unit", -1)
                value = respond(layer.unit, state[name, "activation"], *parts, value, key)
            errors[layer] = np.nan_to_num(target - value)
        changes = {p: np.zeros(p.shape) for p in plastic if errors}
        for p in changes:
            changes[p] += np.outer(self.sent(state, p.sender), errors.get(p.receiver, 0))
            if p.symmetric and not p.is_mirrored:
                changes[p] += np.outer(errors.get(p.sender, 0), self.sent(state, p.receiver))
        return changes, sum((each**2).sum() / 2 for each in errors.values())

    def step(self, learner, totals):
        for p, total in totals.items():
            totals[p] = ((total + total.T) / 2 if p.is_mirrored else total) * self.connected[p.name]
        norm = np.sqrt(sum((total**2).sum() for total in totals.values()))
        for p, change in totals.items():
            rule, kept = learner.optimiser, self.memory[p]
            rate, last = learner.rate if p.rate is None else p.rate, kept.get("last", 0.0)
            match rule:
                case ns.CappedMomentum():
                    change = change * min(1, rule.cap / norm)
                case ns.DeltaBarDelta():
                    gain, agreement = kept.get("gain", 1.0), np.sign(change * last)
                    gain = np.where(agreement < 0, gain * rule.decrement, gain)
                    kept["gain"] = gain + rule.increment * (agreement > 0)
                    change = kept["gain"] * change
                case ns.Adam():
                    n = kept["updates"] = kept.get("updates", 0) + 1
                    m = kept["m"] = rule.beta1 * kept.get("m", 0) + (1 - rule.beta1) * change
                    v = kept["v"] = rule.beta2 * kept.get("v", 0) + (1 - rule.beta2) * change**2
                    spread = np.sqrt(v / (1 - rule.beta2**n)) + rule.epsilon
                    change = m / (1 - rule.beta1**n) / spread
            kept["last"] = rate * change + learner.momentum * last
            moved = (1 - learner.decay) * self.weights[p.name] + kept["last"]
            self.weights[p.name] = np.clip(moved, *p.limits) * self.connected[p.name]
        totals.clear()

    def train(self, examples, learner, epochs=1, ticks=1, reset=True, importance=None):
        """Present the examples in order, and return each epoch's error."""
        self.purpose, self.past, errors, totals = "train", [], np.zeros(epochs), {}
        plastic = [p for p in self.projections.values() if not p.frozen]
        if learner.projections is not None:
            chosen = [self.projections[name] for name in learner.projections]
            receivers = [p.receiver for p in chosen]
            plastic = [p for p in plastic if p in chosen or (p.is_bias and p.receiver in receivers)]
        cadence = learner.update_every
        batch = {"tick": 1, "trial": 1, "epoch": len(examples)}.get(cadence, cadence)
        for epoch, item in np.ndindex(epochs, len(examples)):
            scale = 1.0 if importance is None else importance[item]
            for changes, error in self.lessons(learner, plastic, (examples, item, 0, ticks), reset):
                errors[epoch] += scale * error
                for p, change in changes.items():
                    totals[p] = totals.get(p, 0) + scale * change
                if cadence == "tick":
                    self.step(learner, totals)
            if (item + 1) % batch == 0 or item + 1 == len(examples):
                self.step(learner, totals)
            self.epoch += item + 1 == len(examples)
        return errors


def assert_close(found, expected, what="", tolerance=2e-4):
    """Within float32's reach, relative to the largest expected value."""
    scale = np.nanmax(np.abs(np.nan_to_num(expected)), initial=0)
    np.testing.assert_allclose(found, expected, 0, tolerance * scale + 2e-6, err_msg=what)


def check_test(sim, reference, examples, **options):
    """Every layer's activation, at every tick of every trial, is the reference's."""
    record = {name: ns.Trace(layer) for name, layer in sim.network.layers.items()}
    results = sim.test(examples, record=record, **options)
    for name, traces in reference.test(examples, **options).items():
        for trial, (found, expected) in enumerate(zip(results[name], traces, strict=True)):
            found = found.reshape(len(found), -1)
            assert_close(found[: len(expected)], expected, f"layer {name}, trial {trial}")
            assert np.isnan(found[len(expected) :]).all()


def check_training(sim, reference, examples, learner, epochs=1, **options):
    """Each weight's change and epoch's error is the reference's. Returns the largest change."""
    before = dict(reference.weights)
    history = sim.train(examples, learner, epochs, order="ordered", **options)
    errors = reference.train(examples, learner, epochs, **options)
    assert_close(history.error, errors, "error")
    for name, start in before.items():
        assert_close(sim.weights(name) - start, reference.weights[name] - start, name, 1e-3)
    return max(np.abs(reference.weights[name] - start).max() for name, start in before.items())
