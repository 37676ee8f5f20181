"""The smallest networks that show something, for tests to share."""

import os
import subprocess
import sys

import numpy as np

import neurosim as ns


def pair(unit=ns.Linear(), size=2, initial=None, joined=None, scheduler=ns.Layerwise(), **options):
    """A simulator and its layer "out", whose net input is layer "in" unless `initial` is given."""
    out = ns.Layer("out", size, unit, **{"bias": False} | options)
    initial = np.eye(size) if initial is None else initial
    projection = ns.Projection(ns.Layer("in", size), out, initial, **joined or {})
    return ns.Simulator(ns.Network(projection, scheduler=scheduler)), out


def alone(unit, size=1, scheduler=ns.Synchronous(), **options):
    """A simulator and its one layer, "out", which has no connections."""
    out = ns.Layer("out", size, unit, **{"bias": False} | options)
    return ns.Simulator(ns.Network(out, scheduler=scheduler)), out


def items(inputs, targets=None, **options):
    return ns.Examples({"in": inputs}, None if targets is None else {"out": targets}, **options)


def end(sim, measure, examples=None, **options):
    return sim.test(examples, record={"x": ns.Value(measure)}, **options)["x"]


def trace(sim, measure, examples=None, **options):
    return sim.test(examples, record={"x": ns.Trace(measure)}, **options)["x"]


def python(*arguments, stdin=None, **environment):
    """Run a fresh interpreter, which must succeed."""
    done = subprocess.run(
        [sys.executable, *map(str, arguments)],
        input=stdin,
        env=os.environ | {name: str(value) for name, value in environment.items()},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done
