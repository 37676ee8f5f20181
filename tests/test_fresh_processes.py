"""Users' parts in a script and at the prompt, and the compiled code that outlives a process."""

import os
import shutil
from pathlib import Path

import pytest
from small import python

SCRIPT = """
import attrs
import helpers
import neurosim as ns

@attrs.define
class Mine(ns.Unit):
    gain: float = 2.0
    def update(self, net):
        self.activation = self.gain * helpers.shape(net)

out = ns.Layer("out", 1, Mine())
sim = ns.Simulator(ns.Network(out, scheduler=ns.Layerwise()))
results = sim.test(events=[ns.Event(external={"out": 3})], record={"x": ns.Value(out)})
print("result", results["x"][0])
"""


def run(folder, cache, helper="x + 1", prompt=False):
    (folder / "helpers.py").write_text(f"TABLE = {{'k': 10}}\ndef shape(x):\n    return {helper}\n")
    (folder / "script.py").write_text(SCRIPT)
    arguments, stdin = (["-i"], SCRIPT) if prompt else ([folder / "script.py"], None)
    path = os.pathsep.join([str(folder), *filter(None, [os.environ.get("PYTHONPATH")])])
    done = python("-B", *arguments, stdin=stdin, PYTHONPATH=path, NUMBA_CACHE_DIR=cache)
    return float(done.stdout.split()[-1]), done.stderr


@pytest.fixture(scope="module")
def filled_cache(tmp_path_factory):
    folder = tmp_path_factory.mktemp("first")
    assert run(folder, folder / "cache") == (8, "")
    return folder / "cache"


@pytest.fixture
def cache(filled_cache, tmp_path):
    return Path(shutil.copytree(filled_cache, tmp_path / "cache"))


def test_a_second_process_compiles_nothing(tmp_path, cache):
    before = set(cache.rglob("*.nbc"))
    assert run(tmp_path, cache) == (8, "")
    assert before and set(cache.rglob("*.nbc")) == before


def test_a_unit_typed_at_the_prompt_is_compiled(tmp_path, cache):
    result, complaints = run(tmp_path, cache, prompt=True)
    assert result == 8 and "Warning" not in complaints


def test_an_edit_in_another_file_takes_effect(tmp_path, cache):
    assert run(tmp_path, cache, "x + 2") == (10, "")


def test_an_uncompilable_helper_is_named_once(tmp_path, cache):
    result, complaints = run(tmp_path, cache, "x + TABLE['k']")
    assert result == 26
    assert complaints.count("SlowCodeWarning") == 1 and "helpers.py:3" in complaints


def test_a_damaged_cache_does_no_harm(tmp_path, cache):
    for pattern, damage in (
        ("*update_*.nbc", lambda data: data[: len(data) // 2]),
        ("*.fill_*.nbi", lambda data: b""),
        ("*.copy_*.nbc", lambda data: b"garbage" * 9),
        ("*.assign_*.nbi", lambda data: data[:40] + bytes(len(data) - 40)),
    ):
        (file, *_) = cache.rglob(pattern)
        file.write_bytes(damage(file.read_bytes()))
    assert run(tmp_path, cache) == (8, "")


def test_a_cache_that_cannot_be_written_does_no_harm(tmp_path, cache):
    # A folder in a file's place stops even the superuser, whom permissions do not.
    (file,) = cache.rglob("*update_*.nbc")
    file.unlink()
    file.mkdir()
    assert run(tmp_path, cache) == (8, "")
