"""The run, sweep, describe and list commands; and what needs real processes."""

import json
import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner
from test_study import TOY, edit, outputs

import neurosim as ns
from neurosim.cli import group
from neurosim.study.shipping import Parcel


@pytest.fixture(autouse=True)
def toy(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Path(shutil.copy(TOY, "toy.py"))


def neurosim(line):
    return CliRunner().invoke(group, line, catch_exceptions=False)


@contextmanager
def started(*arguments):
    """`python toy.py ...`, as a process."""
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen([sys.executable, "toy.py", *arguments], **options) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_for(pattern, process):
    while not any(Path().glob(pattern)):
        assert process.poll() is None, process.stdout.read()
        time.sleep(0.01)


def test_run_prints_its_claims_and_writes_its_folder():
    result = neurosim("run toy.py --participants 2 --seed 3 --set rate=0.4")
    assert result.exit_code == 0
    for text in ("Four [red]words[/red].", "NOT held", "1 of 2 claims held", "results/toy."):
        assert text in result.stdout
    record = json.loads(Path("results/toy/run.json").read_text())
    assert (record["parameters"]["rate"], record["seed"], record["finished"]) == (0.4, 3, True)
    assert record["versions"]["neurosim"] == ns.__version__
    assert pd.read_csv("results/toy/claims.csv").held.tolist() == [True, False]
    assert Path("results/toy/learning.png").read_bytes().startswith(b"\x89PNG")


def test_each_different_run_gets_its_own_folder():
    for options, folder in [("", "toy"), ("--seed 1", "toy-2"), ("", "toy"), ("--seed 1", "toy-2")]:
        assert f"results/{folder}." in neurosim(f"run toy.py --participants 1 {options}").stdout


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("run rod2004", "Did you mean 'rodd2004'?"),
        ("run toi.py", "Did you mean 'toy.py'?"),
        ("run .", "is a folder"),
        ("run toy.py --set nois=1", "Did you mean 'noise'?"),
        ("run toy.py --set noise=-1", "must be at least 0"),
        ("run toy.py --participants 0", "--participants"),
        ("run toy.py --participants 99999999999", "the limit is"),
        ("run toy.py --out toy.py/within", "Not a directory"),
        ("sweep toy.py", "needs values"),
        ("sweep toy.py --set rate=1,x", "not 'x'"),
        ("sweep toy.py --set rate=1 --target error=low", "finite number"),
        ("describe toy.py:Boy", "Did you mean 'Toy'?"),
    ],
)
def test_bad_input_gets_one_message(line, message):
    result = neurosim(line)
    assert result.exit_code != 0
    assert message in result.stderr and "Traceback" not in result.output


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("import attrs", "import atrs", "No module named 'atrs'"),
        ("def run(self, sim):", "def run(self, sim)", "SyntaxError"),
        ("ns.GaussianNoise(self.noise)", "ns.GaussianNoise(self.nois)", "AttributeError"),
        ('layers["meaning"][0]', 'layer("meanin")[0]', "Did you mean 'meaning'?"),
        ('results["curve"]', 'results["curves"]', "Did you mean 'curve'?"),
    ],
)
def test_a_fault_in_the_users_file_shows_the_users_line(toy, old, new, message):
    edit(toy, old, new)
    number = toy.read_text().partition(new)[0].count("\n") + 1
    result = neurosim("run toy.py")
    assert result.exit_code == 1
    assert result.stderr.count(message) == result.stderr.count("File ") == 1
    assert f'toy.py", line {number}\n' in result.stderr and new in result.stderr


def test_a_diverging_run_says_so_once(toy):
    edit(toy, "ns.Logistic()", "ns.Linear()")
    result = neurosim("run toy.py --set rate=1000")
    assert result.exit_code == 1 and result.stderr.count("layer 'meaning'") == 1
    assert not list(Path().glob("results/*/*.csv"))


def test_a_failure_is_shown_as_it_happens_and_the_rest_are_reported(toy, monkeypatch):
    monkeypatch.setattr("neurosim.cli.progress.PATIENCE", -1)
    edit(toy, "def run(self, sim):", "def run(self, sim):\n        assert sim.participant, 'boom'")
    result = neurosim("run toy.py --workers 1")
    assert result.exit_code == 1 and "claims held" in result.stdout
    assert "Participant 0 failed; the others go on. AssertionError: boom" in result.stderr
    assert "Error: 1 of 3 participants failed" in result.stderr


def test_describe_and_list():
    shown = neurosim("describe toy.py --set epochs=77").stdout
    for text in ("learns four words", "The learning rate.", "77", "form->meaning", "4 x 5"):
        assert text in shown
    listed = neurosim("list").stdout
    assert "rodd2004" in listed and "mayberry" in listed


def test_sweep_names_the_best_cell():
    grid = "--set rate=0.001,1/2 --set order=ordered,shuffled"
    result = neurosim(f"sweep toy.py {grid} --target error=0 --participants 1 --out out")
    assert "Best: --set rate=0.5 --set order=" in result.stdout
    assert list(pd.read_csv("out/words.csv"))[:4] == ["rate", "order", "participant", "item"]
    assert len(pd.read_csv("out/sweep.csv")) == 4 and Path("out/sweep.png").exists()


def test_help_imports_nothing_heavy():
    script = "import sys, neurosim.cli as c; c.group(['--help'], standalone_mode=False); "
    script += "sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True).returncode == 0


def test_after_kill_and_ctrl_c_the_same_command_ends_with_identical_tables(toy):
    hasten = "import neurosim.study.checkpoints\nneurosim.study.checkpoints.EVERY = 0.02\n"
    edit(toy, "import neurosim as ns\n", f"import neurosim as ns\n{hasten}")
    edit(toy, '"early": first', '"early": first.error')
    arguments = ["--set", "epochs=200000", "--workers", "1", "--out", "out"]
    with started(*arguments) as process:
        wait_for("out/checkpoints/1/1.npz", process)  # in the second participant's second training
    with started(*arguments) as process:
        wait_for("out/checkpoints/2/0.npz", process)
        process.send_signal(signal.SIGINT)
        assert "same command carries on" in process.communicate()[0]
        assert process.returncode == 130
    with started(*arguments) as process:
        assert "Carrying on: 2 of 3" in process.communicate()[0]
    edit(toy, "EVERY = 0.02", "EVERY += 0")
    ns.run_study(ns.load_model(toy, {"epochs": 200_000}), out="whole")
    assert outputs("out") == outputs("whole")
    assert not Path("out/checkpoints").exists()


def test_a_malformed_cluster_address_is_refused():
    pytest.importorskip("distributed")
    result = neurosim("run toy.py --cluster nonsense://")
    assert result.exit_code == 1 and "No Dask scheduler answers at nonsense://" in result.stderr


def test_a_process_pool_gives_the_same_files():
    ns.run_study("toy.py", out="threads")
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
        ns.run_study("toy.py", executor=executor, out="processes")
    assert outputs("threads") == outputs("processes")


def test_a_model_travels_with_its_helpers_and_data(toy):
    Path("home/data").mkdir(parents=True)
    Path("home/data/gain.txt").write_text("7")
    reading = '(Path(__file__).parent / "data" / "gain.txt").read_text()'
    Path("home/travelling.py").write_text(f"from pathlib import Path\nGAIN = {reading}")
    edit(toy, "    epochs: int", "    gain = GAIN\n    epochs: int")
    edit(toy, "import attrs", "import attrs\nfrom travelling import GAIN")
    parcel = Parcel.of(ns.load_model(toy.rename("home/toy.py"), ["rate=2"]))
    shutil.rmtree("home")
    del sys.modules[parcel.module], sys.modules["travelling"]
    model = parcel.unpack()
    assert (model.gain, model.rate) == ("7", 2)


def test_a_cluster_that_loses_a_worker_gives_the_same_files(toy):
    distributed = pytest.importorskip("distributed")
    # Participant 3 waits, the first time, until the test has killed the worker that it is on.
    waiting = """
        import os, pathlib, time
        if sim.participant == 3 and (told := pathlib.Path(os.environ.get("TOY_PID", "."))).name:
            if not told.exists():
                told.with_suffix(".new").write_text(str(os.getpid()))
                told.with_suffix(".new").rename(told)
                time.sleep(250)"""
    edit(toy, "def run(self, sim):", f"def run(self, sim):{waiting}")
    ns.run_study(toy, 8, out="threads")
    options = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": "127.0.0.1:0"}
    options |= {"env": {"TOY_PID": str(Path("pid").resolve())}, "local_directory": "scratch"}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster:
        address = cluster.scheduler_address
        with started("--participants", "8", "--cluster", address, "--out", "out") as process:
            wait_for("pid", process)
            toy.unlink()  # from here on, the workers have only what was shipped
            workers = {each.pid: each for each in cluster.workers.values()}
            victim = int(Path("pid").read_text())
            assert victim in workers
            os.kill(victim, signal.SIGKILL)
            printed = process.communicate()[0]
            assert process.returncode == 0, printed
    assert outputs("out") == outputs("threads")
