import io
import json
import os
import pickle
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import neurosim as ns

VERSION_1 = Path(__file__).parent / "data" / "version1.npz"
PATTERNS = np.array([[0, 0, 1], [0, 1, 1], [1, 0, 0], [1, 1, 0]])
EXAMPLES = ns.Examples({"in": PATTERNS}, {"out": [[0, 1], [1, 0], [1, 0], [0, 1]]})
LEARNER = ns.Backprop(ns.Schedule({0: 0.5, 15: 0.1}), momentum=0.9, decay=0.001)


def network(size=7, unit=ns.Logistic(), names=("yes", "no"), bias=None, **options):
    hidden = ns.Layer("hidden", size, unit, noise=ns.GaussianNoise(0.2), bias=bias)
    return ns.Network(
        ns.Projection(ns.Layer("in", 3), hidden, **({"density": 0.8} | options)),
        ns.Projection(hidden, ns.Layer("out", names, ns.Logistic())),
        scheduler=ns.Layerwise(),
    )


def experienced():
    """A simulator with something in each part of the format. VERSION_1 was saved from one."""
    sim = ns.Simulator(network(), seed=3, participant=2)
    sim.set("hidden.noise.sd", ns.Schedule({0: 0.3, 12: 0.1}, interpolate=True))
    sim.set("hidden.gain", np.linspace(0.5, 2, 7))
    sim.train(EXAMPLES, LEARNER, 10)
    sim["hidden"].lesion(0.3)
    sim["hidden"][0].clamp(0.25)
    sim["hidden->out"].lesion(0.5)
    sim["in->hidden"].add_noise(0.1)
    sim["in->hidden"].scale(0.9)
    return sim


def state(sim):
    return {name: each.tobytes() for name, each in sim.arena.arrays.items()}


def rewrite(path, change, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    header = json.loads(members["header.json"])
    change(header, members)
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, data in (members | {"header.json": json.dumps(header)}).items():
            archive.writestr(name, data)


def npy(values):
    np.save(data := io.BytesIO(), values)
    return data.getvalue()


@pytest.fixture
def saved(tmp_path):
    experienced().save(path := tmp_path / "sim.npz")
    return path


def test_training_carries_on_in_a_new_process_as_if_unbroken(tmp_path):
    first, whole = (ns.Simulator(network(), seed=5, participant=1) for _ in range(2))
    first.train(EXAMPLES, LEARNER, 10)
    first.save(path := tmp_path / "sim.npz")
    script = (
        "from test_saving import *; sim = ns.Simulator.load(sys.argv[1], network());"
        "sim.train(EXAMPLES, LEARNER, 10); sim.save(sys.argv[1])"
    )
    subprocess.run([sys.executable, "-B", "-c", script, path], check=True, cwd=VERSION_1.parents[1])
    whole.train(EXAMPLES, LEARNER, 20)
    assert state(ns.Simulator.load(path, network())) == state(whole) != state(first)


def test_damage_and_settings_come_back_and_can_be_undone(saved):
    sim, loaded = experienced(), ns.Simulator.load(saved, network())
    for step in (lambda s: s.train(EXAMPLES, LEARNER, 5), ns.Simulator.heal):
        step(sim), step(loaded)
        assert state(loaded) == state(sim)


def test_a_stream_carries_on_with_its_context_and_history(tmp_path):
    hidden = ns.Layer("hidden", 7, ns.Logistic())
    recurrent = ns.Network(
        ns.Projection(ns.Layer("in", 3), hidden),
        ns.Projection(ns.Context("last", hidden), hidden),
        ns.Projection(hidden, ns.Layer("out", 2, ns.Logistic())),
        scheduler=ns.Layerwise(),
    )
    learner = ns.Backprop(0.1, depth=3, optimiser=ns.Adam())
    sim = ns.Simulator(recurrent)
    sim.train(EXAMPLES, learner, 3, reset=False)
    sim.save(tmp_path / "sim.npz")
    loaded = ns.Simulator.load(tmp_path / "sim.npz", recurrent)
    for each in sim, loaded:
        each.train(EXAMPLES, learner, 3, reset=False)
    assert state(loaded) == state(sim)


def test_the_version_1_file_still_loads():
    sim = ns.Simulator.load(VERSION_1, network())
    assert (sim.seed, sim.participant, sim.epoch) == (3, 2, 10)
    with np.load(VERSION_1) as file:  # NumPy alone can read it, by the documented names
        assert np.array_equal(sim.weights("hidden", "out"), file["weights/hidden->out"])
        assert np.array_equal(sim["hidden->out"].lesioned, file["damage/cut/hidden->out"] != 0)
        assert np.array_equal(sim["hidden"].lesioned, file["damage/units/hidden"][0] != 0)
        sim.heal()
        assert np.array_equal(sim.weights("in", "hidden"), file["damage/before/in->hidden"])
    assert sim.settings["hidden.noise.sd"].values == {0: 0.3, 12: 0.1}


def test_files_are_still_written_with_version_1s_names(saved):
    def names(path):
        with np.load(path) as file:
            header = json.loads(file["header.json"])
        return list(header), header["arrays"], header["architecture"], header["counters"]

    assert names(saved) == names(VERSION_1)


@pytest.mark.parametrize(
    ("other", "message"),
    [
        ({"size": 8}, "layer 'hidden' has size 7 in the file, but 8 in the network"),
        ({"unit": ns.Tanh()}, "unit 'Logistic' in the file, but 'Tanh'"),
        ({"names": ("no", "yes")}, "unit names 'yes' in the file, but 'no'"),
        ({"names": 2}, "unit names 'yes', ... in the file, but None"),
        ({"bias": False}, "the network has no projection 'hidden.bias'"),
        ({"name": "first"}, "the file has no projection 'first'"),
        ({"density": 1}, "density 0.8 in the file, but 1.0"),
        ({"mask": np.eye(3, 7)}, "'in->hidden' has mask"),
        ({"sign": "excitatory"}, "'in->hidden': weights must be from 0"),
    ],
)
def test_another_architecture_is_refused_by_name(saved, other, message):
    with pytest.raises(ns.NeurosimError, match=message):
        ns.Simulator.load(saved, network(**other))


class Trap:
    def __reduce__(self):
        return pytest.fail, ("Loading ran code.",)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda h, m: h.update(version=2, neurosim="9.0"), "version 2 .* neurosim 9.0"),
        (lambda h, m: h.update(format="other"), "format is 'other'"),
        (lambda h, m: h.update(seed="one"), "seed must be a whole number"),
        (lambda h, m: m.pop("connected/in->hidden.npy"), "damaged.*connected/in->hidden"),
        (lambda h, m: m.update({"held/hidden.npy": npy(np.zeros((1, 2), "f4"))}), r"\(1, 2\)"),
        (lambda h, m: m.update({"held/hidden.npy": npy(np.zeros((1, 7), "i1"))}), "int8"),
        (lambda h, m: m.update({"held/hidden.npy": npy(np.array([Trap()]))}), "damaged"),
    ],
)
def test_a_faulty_file_is_refused_with_the_fault(saved, change, message):
    rewrite(saved, change)
    with pytest.raises(ns.NeurosimError, match=message):
        ns.Simulator.load(saved, network())


def test_a_file_that_would_swell_in_memory_is_refused(saved):
    rewrite(saved, lambda h, m: m.update(padding=bytes(10**6)), zipfile.ZIP_DEFLATED)
    with pytest.raises(ns.NeurosimError, match="not compressed"):
        ns.Simulator.load(saved, network())


@given(st.integers(0, 10**6), st.integers(0, 7), st.booleans())
def test_a_flipped_bit_or_a_cut_is_refused_or_harmless(tmp_path_factory, place, bit, cut):
    data = bytearray(VERSION_1.read_bytes())
    data[place % len(data)] ^= 1 << bit
    path = tmp_path_factory.getbasetemp() / "spoilt.npz"
    path.write_bytes(data[: place % len(data)] if cut else data)
    try:
        sim = ns.Simulator.load(path, network())
    except ns.NeurosimError as error:
        assert "spoilt.npz" in str(error)
    else:
        assert state(sim) == state(ns.Simulator.load(VERSION_1, network()))


def test_missing_paths_are_named(tmp_path):
    with pytest.raises(ns.NeurosimError, match=r"absent\.npz: No such file"):
        ns.Simulator.load(tmp_path / "absent.npz", network())
    with pytest.raises(ns.NeurosimError, match=r"absent.sim\.npz: No such file"):
        ns.Simulator(network()).save(tmp_path / "absent" / "sim.npz")


def test_a_failed_save_leaves_the_earlier_file_and_nothing_else(saved, monkeypatch):
    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    before = saved.read_bytes()
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(ns.NeurosimError, match="No space left"):
        ns.Simulator(network()).save(saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


@pytest.mark.parametrize("duplicate", [ns.Simulator.copy, lambda s: pickle.loads(pickle.dumps(s))])
def test_a_copy_is_the_same_participant_and_changes_separately(duplicate):
    sim = experienced()
    twin, before = duplicate(sim), state(sim)
    twin.train(EXAMPLES, LEARNER, 3)
    assert state(sim) == before != state(twin)
    sim.train(EXAMPLES, LEARNER, 3)
    assert state(sim) == state(twin)
    twin.set("out.gain", 2)
    assert "out.gain" not in sim.settings


def test_a_setting_shows_at_once_and_a_bad_one_is_refused():
    sim = experienced()
    sim.set("out.gain", [2, 3])
    assert sim["out"]["no"].gain == 3
    with pytest.raises(ns.NeurosimError, match=r"out\.gain must be a number"):
        sim.set("out.gain", "high")
    with pytest.raises(ns.NeurosimError, match="must return one number, not None"):
        sim.train(EXAMPLES, LEARNER, tests={"forgot": lambda sim: None})
