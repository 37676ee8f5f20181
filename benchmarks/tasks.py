"""What a user waits for: start-up, whole studies, files and the debugger. Times are wall-clock."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import chdir
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import neurosim as ns

Rows = Iterator[tuple[str, str]]
NEUROSIM = str(Path(sys.executable).with_name("neurosim"))
SMALL = """
import neurosim as ns
cue, out = ns.Layer("cue", 2), ns.Layer("out", 1, ns.Logistic())
hidden = ns.Layer("hidden", 4, ns.Logistic())
network = ns.Network(*map(ns.Projection, (cue, hidden), (hidden, out)), scheduler=ns.Layerwise())
xor = ns.Examples({"cue": [[0, 0], [0, 1], [1, 0], [1, 1]]}, {"out": [0, 1, 1, 0]})
sim = ns.Simulator(network)
sim.train(xor, ns.Backprop(0.5, momentum=0.9), epochs=500)
print(sim.test(xor, record={"out": ns.Value(out)})["out"])
"""
WIDE = """
import time, numpy as np, neurosim as ns
layers = [ns.Layer("in", 1500), *(ns.Layer(name, 1500, ns.Logistic()) for name in ("mid", "out"))]
sim = ns.Simulator(ns.Network(*map(ns.Projection, layers, layers[1:]), scheduler=ns.Layerwise()))
examples = ns.Examples(*({end: np.random.rand(2048, 1500)} for end in ("in", "out")))
for epochs in (1, 8):
    start = time.perf_counter()
    sim.train(examples, ns.Backprop(1e-4, update_every=256), epochs)
print(time.perf_counter() - start)
"""


def best(action: Callable[[], Any], tries: int = 3) -> float:
    times = []
    for _ in range(tries):
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return min(times)


def call(*command: str, **environment: str) -> bytes:
    return subprocess.check_output(command, env=os.environ | environment, stderr=subprocess.DEVNULL)


def start_up() -> Rows:
    def first_use() -> None:
        call(sys.executable, "-c", SMALL, NUMBA_CACHE_DIR=tempfile.mkdtemp(dir="."))

    yield "`neurosim --help`", f"{best(lambda: call(NEUROSIM, '--help')):.2f} s"
    yield "A script that learns XOR: first use", f"{best(first_use):.1f} s"
    yield "The same, from then on", f"{best(lambda: call(sys.executable, '-c', SMALL)):.2f} s"


def cores() -> Rows:
    def paper(name: str, workers: int) -> float:
        return best(lambda: call(NEUROSIM, "run", name, f"--workers={workers}", *fresh))

    def study(name: str, size: int, workers: int) -> float:
        return best(lambda: ns.run_study(name, size, workers=workers), 2)

    def wide(threads: int) -> float:
        options = {"NUMBA_NUM_THREADS": str(threads)}
        return min(float(call(sys.executable, "-c", WIDE, **options)) for _ in range(2))

    def compare(one: float, two: float) -> str:
        return f"{one:.1f} s on one core, {two:.1f} s on two ({one / two:.2f}x)"

    fresh = ("--out=paper", "--overwrite")
    for name in ("rodd2004", "mayberry"):
        yield f"`neurosim run {name}`, start to figures", compare(paper(name, 1), paper(name, 2))
    yield "400 Rodd participants", compare(study("rodd2004", 400, 1), study("rodd2004", 400, 2))
    yield "One 1500-1500-1500 network, 64 batches of 256", compare(wide(1), wide(2))


def files() -> Rows:
    rng, size = np.random.default_rng(0), 10_000
    lists = [" ".join(map(str, rng.choice(size, 10, replace=False))) for _ in range(100_000)]
    pd.DataFrame({"cue": lists, "out": lists[::-1]}).to_csv("large.csv", index=False)
    codes = [{end: ns.Features(end, range(size))} for end in ("cue", "out")]
    ns.Examples.from_table("large.csv", *codes).to_lens("large.ex")
    for kind, read in {
        "a CSV file": lambda: ns.Examples.from_table("large.csv", *codes),
        "a Lens file": lambda: ns.Examples.from_lens("large.ex", {"cue": size}, {"out": size}),
    }.items():
        yield f"Reading 100,000 sparse examples from {kind}", f"{best(read):.1f} s"

    link = ns.Projection(ns.Layer("cue", 5000), ns.Layer("out", 5000, ns.Logistic()))
    sim = ns.Simulator(ns.Network(link, scheduler=ns.Layerwise()))
    saving = best(lambda: sim.save("sim.npz"))
    loading = best(lambda: ns.Simulator.load("sim.npz", sim.network))
    yield "Saving 25 million weights, and loading them", f"{saving:.2f} s and {loading:.2f} s"


def debugger() -> Rows:
    def moves(stopped: Any, watched: str) -> str:
        for command in (f"watch {watched}", "step", "back"):
            stopped.do(command)
        worst = [
            max(best(lambda command=command: str(stopped.do(command)), 1) for _ in range(100))
            for command in ("step", "back")
        ]
        return "at worst {:.0f} ms and {:.0f} ms, in 100 of each".format(*np.multiply(worst, 1000))

    from neurosim.models import mayberry, rodd2004

    sim = ns.Simulator((model := rodd2004.Rodd2004()).network())
    sim.train(lessons := model.lessons(*model.lexicon(sim)), ns.Delta(model.rate), model.epochs)
    (stopped := sim.debug(lessons, ticks=2000, repeats=250)).goto(trial=11_000)
    yield "`step` and `back`, 22 million ticks into a Rodd test", moves(stopped, "semantics.sum()")

    sim = ns.Simulator(mayberry.Mayberry().network())
    learner = ns.Backprop(0.1, depth=1, update_every="tick")
    (stopped := sim.debug(mayberry.corpus(), learner, 200, repeats="copies")).goto(epoch=199)
    yield "The same, in epoch 199 of the parser's training", moves(stopped, "hidden.mean()")


def main(wanted: list[str]) -> None:
    print("| Task | Time |\n|---|---|")
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for task in (start_up, cores, files, debugger):
            for row in task() if task.__name__ in wanted or not wanted else ():
                print("| {} | {} |".format(*row), flush=True)
