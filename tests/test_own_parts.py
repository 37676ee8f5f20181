"""Users' own parts, written as a modeller would write them.

PYTEST_DONT_REWRITE: the assertions inside these parts must reach the compiler as they stand.
"""

import copy
import linecache
import math
import random
import warnings

import attrs
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import Reference
from small import end, items, pair, trace

import neurosim as ns

RNG = np.random.default_rng(0)
INPUTS = RNG.normal(size=(9, 3))  # enough items to run side by side
EXAMPLES = items(INPUTS, RNG.random((9, 3)))
LEAK, STEPS, TABLE = 0.3, np.array([0.1, 0.5, 0.9]), {"leak": 0.3}


def soften(x, sharpness=2.0):
    return np.log1p(np.exp(sharpness * x)) / sharpness


@attrs.define
class Adapting(ns.Unit):
    gain: float = 4.0
    fatigue: float = ns.state(0.0)

    def update(self, net):
        self.fatigue += 0.1 * (self.activation - self.fatigue)
        self.activation = ns.logistic(self.gain * (net - self.fatigue))


@attrs.define
class Eclectic(ns.Unit):
    """Globals, helpers, library calls, a loop, an assertion, and fields of several types."""

    order: int = 3
    rectified: bool = True
    spikes: int = ns.state(0)
    FLOOR = -0.5

    def drive(self, net):
        return soften(net) if self.rectified else net

    def update(self, net):
        assert self.order > 0
        total = self.order**-1 + 2**-self.order + self.order / 2 + self.order // 2
        for k in range(self.order):
            total += STEPS[k] * math.sin(net) ** k
        self.spikes += net > 0
        moved = LEAK * self.activation + self.drive(net) * np.sign(net) + np.sqrt(abs(total))
        self.activation = max(self.FLOOR, min(moved, 4)) + self.spikes % 2


def leaky(share):
    class Closed(ns.Unit):
        def update(self, net):
            self.activation += share * (net - self.activation)

    return Closed()


@attrs.define
class Derived(ns.Logistic):
    offset: float = 0.5

    def update(self, net):
        super().update(net + self.offset)
        self.activation += self.slope()


@attrs.define
class WithProperty(ns.Unit):
    tau: float = 4.0

    @property
    def share(self):
        return 1 / self.tau

    def update(self, net):
        self.activation += self.share * (net - self.activation)


@attrs.define
class WithText(ns.Unit):
    mode: str = "halve"

    def update(self, net):
        self.activation = net / 2 if self.mode == "halve" else net


@attrs.define
class Clipped(ns.Unit):
    def update(self, net):
        self.activation = np.clip(net, -0.5, 1) + np.where(net > 0, 1.0, 0.0)


@attrs.define
class Slow(ns.Unit):
    def update(self, net):
        self.activation *= 0.5
        self.activation += TABLE["leak"] * net


def one_by_one(unit, ticks):
    """What bare copies of the unit do at the prompt: items x ticks x units."""
    found = np.empty((len(INPUTS), ticks, 3))
    for item, j in np.ndindex(INPUTS.shape):
        agent = copy.copy(unit)
        for tick in range(ticks):
            agent.update(INPUTS[item, j])
            found[item, tick, j] = agent.activation
    return found


@pytest.mark.parametrize(
    "unit",
    [
        Adapting(),
        Eclectic(),
        Eclectic(2, False),
        leaky(0.2),
        leaky(0.7),
        *(
            pytest.param(unit, marks=pytest.mark.filterwarnings("ignore:.*runs as Python"))
            for unit in (Derived(), WithProperty(), WithText(), WithText("keep"), Clipped())
        ),
    ],
    ids=lambda unit: type(unit).__name__,
)
def test_a_layer_does_what_its_unit_does_at_the_prompt(unit):
    sim, out = pair(unit, 3)
    assert_allclose(trace(sim, out, EXAMPLES, ticks=3)[:, 1:], one_by_one(unit, 3), 1e-5, 1e-6)


def test_a_units_own_state_is_reset_and_can_be_watched():
    sim, out = pair(Adapting(gain=[0, 100], activation=[1, 0]))
    fatigue = trace(sim, out.quantity("fatigue"), items([[1, 1]] * 2), ticks=2)
    assert_allclose(fatigue, [[[0, 0], [0.1, 0], [0.14, 0.1]]] * 2, 1e-6)


def test_uncompilable_code_runs_as_python_with_one_notice_that_names_the_line():
    sim, out = pair(Slow(), 3)
    with warnings.catch_warnings(record=True) as notices:
        warnings.simplefilter("default")
        for _ in range(2):
            found = trace(sim, out, EXAMPLES, ticks=3)
    assert_allclose(found[:, 1:], one_by_one(Slow(), 3), 1e-5)
    (notice,) = notices
    assert notice.category is ns.SlowCodeWarning and "Slow.update" in str(notice.message)
    assert 'TABLE["leak"]' in linecache.getline(notice.filename, notice.lineno)


# Each of the other parts, once compiled and once made uncompilable, beside its built-in twin.


def one():
    return 1.0


def slow_one():
    return TABLE["leak"] / 0.3


@pytest.fixture(params=[one, slow_one], ids=["compiled", "python"])
def unity(request):
    """A function that returns 1."""
    with warnings.catch_warnings(record=True) as notices:
        warnings.simplefilter("always")
        yield request.param
    assert any(each.category is ns.SlowCodeWarning for each in notices) == (
        request.param is slow_one
    )


def learned(learner, unit=ns.Logistic(), **options):
    sim, _ = pair(unit, 3, ns.Uniform(), bias=True, **options)
    errors = sim.train(EXAMPLES, learner, 2, ticks=2).error
    return np.r_[sim.weights("in", "out").ravel(), sim.weights("out.bias")[0], errors]


def assert_twins(own, built_in):
    assert_allclose(own, built_in, 1e-4, 1e-5)


@pytest.mark.parametrize("cadence", ["trial", 8])
def test_own_unit_trains_by_backpropagation(unity, cadence):
    class Sigmoid(ns.Unit):
        def update(self, net):
            self.activation = unity() / (1 + math.exp(-net))

        def slope(self, net):
            return 0.25 / math.cosh(net / 2) ** 2 * unity()

    learner = ns.Backprop(0.3, update_every=cadence)
    assert_twins(learned(learner, Sigmoid()), learned(learner))


def test_own_local_learner(unity):
    @attrs.frozen
    class Oja(ns.LocalLearner):
        rate: float

        def change(self, pre, post, weight):
            return (
                unity() * self.rate * post.activation * (pre.activation - post.activation * weight)
            )

    for cadence in ("trial", 8):
        assert_twins(
            learned(Oja(0.1, update_every=cadence)), learned(ns.Oja(0.1, update_every=cadence))
        )


def test_own_noise(unity):
    @attrs.frozen
    class Jitter(ns.Noise):
        width: float

        def apply(self, value, rng):
            return value + self.width * rng.normal() * unity()

    def everywhere(noise):
        found = []
        for joined in ({"noise": noise}, {"weight_noise": noise}):
            sim, out = pair(size=3, joined=joined, noise=noise, activation_noise=noise, bias=True)
            found.append(end(sim, out, EXAMPLES.replace(input_noise={"in": noise})))
        return found

    assert_twins(everywhere(Jitter(0.2)), everywhere(ns.GaussianNoise(0.2)))


def test_own_loss(unity):
    class Squares(ns.Loss):
        def error(self, output, target):
            return (output - target) ** 2 * unity() / 2

        def gradient(self, output, target):
            return target - output

    for cadence in ("trial", 8):
        losses = Squares(radius=0.1), ns.SquaredError(radius=0.1)
        assert_twins(
            *(learned(ns.Backprop(0.3, loss=each, update_every=cadence)) for each in losses)
        )


def test_own_optimiser(unity):
    @attrs.define
    class Heavy(ns.Optimiser):
        friction: float = 0.25
        velocity: float = ns.state(0.0)

        def step(self, rate, change):
            self.velocity += rate * change * unity() - self.friction * self.velocity
            return self.velocity

    assert_twins(
        learned(ns.Backprop(0.1, optimiser=Heavy())), learned(ns.Backprop(0.1, momentum=0.75))
    )


def test_own_monitor_and_measures(unity):
    @attrs.define
    class Weighted(ns.Monitor):
        power: int = 2
        result: float = ns.state(0.0)

        def observe(self, tick, value):
            self.result += value * tick**self.power * unity()

    def distance(activation, target):
        activation -= target  # its own copy
        return np.sqrt(np.sum(activation**2)) * unity()

    sim, out = pair(size=3)
    record = {
        "distance": ns.Value(ns.measure(distance, out, out.target)),
        "sorted": ns.Value(ns.measure(lambda a, b: np.sort(a) + b, out, STEPS)),
        "mapped": ns.Value(out.activation.map(lambda x: unity() * x * x)),
        "weighted": Weighted(out),
    }
    results = sim.test(EXAMPLES, ticks=3, record=record)
    assert_twins(
        results["distance"], np.linalg.norm(INPUTS - EXAMPLES.targets["out"].dense(), axis=1)
    )
    assert_twins(results["sorted"], np.sort(INPUTS) + STEPS)
    assert_twins(results["mapped"], INPUTS**2)
    assert_twins(results["weighted"], 14 * INPUTS)


def test_own_phased_learner():
    @attrs.frozen
    class GeneRec(ns.Learner):
        def trial(self, run):
            minus = run.settle(clamp=run.inputs)
            plus = run.settle(clamp=run.inputs + run.targets)
            for p in run.plastic:
                run.change(p, minus[p.sender], plus[p.receiver] - minus[p.receiver])

    for cadence in ("trial", 8):
        own = learned(GeneRec(rate=0.2, update_every=cadence))
        assert_twins(own[:-2], learned(ns.Delta(0.2, "activation", update_every=cadence))[:-2])


@attrs.frozen
class Steps(ns.Scheduler):
    """Does what it is told: "gather hidden", "update out"."""

    steps: tuple

    def tick(self, net):
        for step in self.steps:
            verb, layer = step.split()
            getattr(net, verb)(layer)


@pytest.mark.parametrize(
    ("steps", "twin", "ticks"),
    [
        (("gather out", "update out", "gather hidden", "update hidden"), ns.Synchronous(), 3),
        (("gather hidden", "update hidden", "gather out", "update out"), ns.Layerwise(), 1),
        (("gather hidden", "update hidden", "gather out", "update out") * 2, ns.Layerwise(), 2),
    ],
    ids=["backwards", "forwards", "twice"],
)
def test_own_scheduler_runs_and_trains(steps, twin, ticks):
    hidden, out = (
        ns.Layer("hidden", 4, ns.Tanh(), dt=0.5),
        ns.Layer("out", 3, ns.Logistic(), dt=0.5),
    )
    parts = ns.Projection(ns.Layer("in", 3), hidden), ns.Projection(hidden, out)
    sim, learner = ns.Simulator(ns.Network(*parts, scheduler=twin)), ns.Backprop(0.3)
    reference, own_ticks = Reference(sim), ticks * 4 // len(steps)
    reference.train(EXAMPLES.replace(events=[ns.Event(grace=ticks - 1)]), learner, ticks=ticks)
    events = [ns.Event(ticks=own_ticks, grace=own_ticks - 1)]
    sim.train(EXAMPLES, learner, order="ordered", events=events, scheduler=Steps(steps))
    for name, weights in reference.weights.items():
        assert_twins(sim.weights(name), weights)


# Mistakes


def refusal(unit, learner=None, **options):
    with pytest.raises(ns.NeurosimError) as caught:
        sim, _ = pair(unit, 3)
        sim.train(EXAMPLES, learner, **options) if learner else sim.test(EXAMPLES)
    assert len(str(caught.value)) < 400
    return str(caught.value)


def test_a_mistyped_field_or_argument_gets_a_short_message():
    class Reads(Adapting):
        def update(self, net):
            self.activation = self.gian * net

    class Writes(Adapting):
        def update(self, net):
            self.activaton = net

    class Assigns(Adapting):
        def update(self, net):
            self.gain = net

    class Adds(Adapting):
        def update(self, net):
            self.gain += net

    class Asks(Adapting):
        def update(self, nett):
            self.activation = nett

    assert "'gian' in" in refusal(Reads()) and "Did you mean 'gain'" in refusal(Reads())
    assert "Did you mean 'activation'" in refusal(Writes())
    assert "ns.state" in refusal(Assigns()) and "ns.state" in refusal(Adds())
    assert "Did you mean 'net'" in refusal(Asks())


def test_a_mistyped_field_of_a_sender_gets_a_short_message():
    class Rule(ns.LocalLearner):
        def change(self, pre, post, weight):
            return pre.activaton * post.activation

    assert "Did you mean 'activation'" in refusal(ns.Linear(), Rule())


def test_an_update_that_returns_its_activation_is_refused():
    class Returns(ns.Unit):
        def update(self, net):
            return 2 * net

    assert "self.activation" in refusal(Returns())


def test_a_rule_that_returns_nothing_is_refused():
    class Forgetful(ns.LocalLearner):
        def change(self, pre, post, weight):
            weight += pre.activation * post.activation

    assert "Forgetful.change" in refusal(ns.Linear(), Forgetful())


def test_a_forgotten_decorator_is_refused():
    class Stateful(ns.Unit):
        fatigue: float = ns.state(0.0)

        def update(self, net):
            self.activation = net

    class Steeper(ns.Logistic):
        gain = 3.0

    assert "@attrs.define" in refusal(Stateful()) and "@attrs.define" in refusal(Steeper())


def test_a_missing_wrong_or_incomplete_slope_is_refused():
    class Wrong(ns.Tanh):
        def slope(self):
            return 1 - self.activation

    @attrs.define
    class IgnoresGain(ns.Tanh):
        def slope(self):
            return 1 - self.activation**2

    class Remembers(Adapting):
        def slope(self):
            return self.gain * self.activation * (1 - self.activation)

    learner = ns.Backprop(0.1)
    assert "layer 'out': Adapting has no slope()" in refusal(Adapting(), learner)
    assert "Wrong.slope() in layer 'out'" in refusal(Wrong(), learner)
    assert "IgnoresGain.slope()" in refusal(IgnoresGain(gain=[1, 2, 3]), learner)
    assert "remembers earlier ticks" in refusal(Remembers(), learner, ticks=3)


def test_a_wrong_gradient_is_refused():
    class Backwards(ns.SquaredError):
        def gradient(self, output, target):
            return output - target

    with pytest.raises(ns.NeurosimError, match=r"Backwards\.gradient"):
        ns.Backprop(0.1, loss=Backwards())


@pytest.mark.parametrize(
    "draw",
    [lambda: np.random.normal(), lambda: random.random(), lambda: RNG.normal()],
    ids=["np.random", "random", "generator"],
)
def test_draws_that_the_seed_does_not_govern_are_refused(draw):
    class Unseeded(ns.Unit):
        def update(self, net):
            self.activation = net + draw()

    assert "rng" in refusal(Unseeded())


def test_a_generator_in_a_field_is_refused():
    @attrs.define
    class Private(ns.Unit):
        source: object = attrs.Factory(np.random.default_rng)

        def update(self, net):
            self.activation = net + self.source.normal()

    assert "rng" in refusal(Private())


def test_an_exception_in_compiled_code_surfaces_at_the_users_line():
    class Fussy(ns.Unit):
        def update(self, net):
            assert net > 0, "too low"
            self.activation = STEPS[int(net)]

    sim, out = pair(Fussy(), 3)
    assert_array_equal(end(sim, out, items([[0.5, 1, 2]])), [np.float32(STEPS)])
    for inputs, kind in (([1, 1, -1], AssertionError), ([1, 1, 3], IndexError)):
        with pytest.raises(kind) as caught:
            sim.test(items([inputs]))
        assert caught.traceback[-1].name == "update"


# Edits


def test_edits_take_effect_in_the_next_simulator():
    notebook = {"ns": ns, "np": np}
    unit = "class Mine(ns.Unit):\n def update(self, net): self.activation = helper(net) + {}"
    cells = [
        ("SCALE = np.array([2.0])\ndef helper(x): return SCALE[0] * x\n" + unit.format(0), 2),
        (unit.format(1), 3),
        ("SCALE[0] = 5", 6),
        ("def helper(x): return -SCALE[0] * x", -4),
        ("Mine.update = ns.Linear.update", 1),
    ]
    for cell, expected in cells:
        exec(cell, notebook)
        sim, out = pair(notebook["Mine"](), 1)
        assert end(sim, out, items([1])) == expected


def test_whole_numbers_take_negative_powers():
    class Discounted(ns.Monitor):
        def observe(self, value, tick):
            self.result = value * 2**-tick + pow(4, -tick)

    sim, out = pair(size=1)
    assert sim.test(items([1]), ticks=2, record={"x": Discounted(out)})["x"] == 1 / 4 + 1 / 16


def test_a_flag_cannot_be_tested_by_identity():
    @attrs.define
    class Flagged(ns.Unit):
        flag: bool = True

        def update(self, net):
            self.activation = net if self.flag is True else 0.0

    assert "`is True`" in refusal(Flagged())


def test_a_unit_that_prints_does_so_once_for_each_unit(capsys):
    class Chatty(ns.Unit):
        def update(self, net):
            print(int(net))
            self.activation = net

    sim, _ = pair(Chatty(), 3)
    with pytest.warns(ns.SlowCodeWarning):
        sim.test(items([[4, 5, 6]]))
    assert capsys.readouterr().out.split() == ["4", "5", "6"]
