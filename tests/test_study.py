"""Studies and sweeps from Python."""

import errno
import json
import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Literal

import attrs
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats
from threadpoolctl import threadpool_info
from toy_model import Toy

import neurosim as ns
from neurosim.study import outcomes
from neurosim.study.fingerprint import fingerprint
from neurosim.study.record import load_run
from neurosim.study.sweep_figure import draw_sweep

TOY = Path(__file__).with_name("toy_model.py")


def outputs(folder):
    files = [each for each in Path(folder).iterdir() if each.suffix in (".csv", ".npy")]
    assert files
    return {each.name: each.read_bytes() for each in files}


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


@pytest.fixture
def toy(tmp_path):
    return Path(shutil.copy(TOY, tmp_path / "toy.py"))


def returning(function):
    """A model whose participants return function(sim), and need no simulation."""

    @attrs.frozen
    class Plain(ns.Model):
        x: float = 1.0
        y: float = 0.0

        def network(self):
            return ns.Network(ns.Layer("only", 1), scheduler=ns.Layerwise())

        def run(self, sim):
            return function(sim, self) if function.__code__.co_argcount > 1 else function(sim)

    return Plain


def test_a_participant_alone_equals_that_participant_of_a_study():
    model = Toy()
    study = ns.run_study(model, 4, seed=7, workers=3)
    for k in (0, 3):
        alone = model.run(ns.Simulator(model.network(), 7, k))
        assert np.array_equal(study["weights"][k], alone["weights"])
        assert np.array_equal(study["curve"][k], alone["curve"])
        rows = study["words"][study["words"].participant == k].reset_index(drop=True)
        pd.testing.assert_frame_equal(rows, alone["words"].trials, check_exact=True)
    assert len(np.unique(study["error"])) == 4
    assert [claim.held for claim in study.claims] == [True, False]


def test_any_workers_and_a_larger_study_give_the_same_files(tmp_path):
    ns.run_study(TOY, 5, workers=1, out=tmp_path / "one")
    ns.run_study(TOY, 2, workers=2, out=tmp_path / "grown")
    with ThreadPoolExecutor(4) as executor:
        ns.run_study(TOY, 5, executor=executor, out=tmp_path / "grown")
    assert outputs(tmp_path / "one") == outputs(tmp_path / "grown")


def test_participants_see_one_blas_thread():
    model = returning(lambda sim: {"threads": max(x["num_threads"] for x in threadpool_info())})
    assert list(ns.run_study(model, 2, workers=2)["threads"]) == [1, 1]


@given(
    st.lists(
        st.tuples(st.floats(), st.text(), st.none() | st.integers(-(2**63), 2**63 - 1)), max_size=5
    ),
    arrays(st.sampled_from([np.float32, np.float64, np.int16, bool]), (2, 3)),
)
def test_results_survive_their_file_exactly(rows, array):
    reals, texts, wholes = zip(*rows, strict=True) if rows else ((), (), ())
    frame = pd.DataFrame(
        {
            "real": np.array(reals, float),
            "single": np.linspace(0.1, 1, len(rows), dtype=np.float32),
            "text": pd.Series(texts, dtype=object),
            "whole": pd.array(wholes, "Int64"),
            "level": pd.Categorical(["low"] * len(rows), ["low", "high"], ordered=True),
        }
    )
    stacked = outcomes.stack([(4, outcomes.encode({"table": frame, "array": array}))], 1)
    assert (stacked["table"].pop("participant") == 4).all()
    pd.testing.assert_frame_equal(stacked["table"], frame, check_exact=True)
    assert stacked["array"].tobytes() == array.tobytes()


def test_unequal_results_are_padded_or_widened_and_never_cut():
    def run(sim):
        k = sim.participant
        means = pd.Series([k], pd.Index(["a"], name="group"), name="mean")
        return {"curve": np.arange([2, 3, 1][k]), "n": [1, 2.5, None][k], "s": "x" * k, "m": means}

    study = ns.run_study(returning(run), 3)
    np.testing.assert_equal(study["curve"], [[0, 1, np.nan], [0, 1, 2], [0, np.nan, np.nan]])
    np.testing.assert_equal(study["n"], [1, 2.5, np.nan])
    assert list(study["s"]) == ["", "x", "xx"]
    assert study["m"].to_numpy().tolist() == [[0, "a", 0], [1, "a", 1], [2, "a", 2]]


@pytest.mark.parametrize(
    ("returned", "message"),
    [
        (None, "must return a dict"),
        ({"../escape": 1}, "becomes a file's"),
        ({"claims": 1}, "cannot be named"),
        ({"a": 1, "A": 2}, "only in case"),
        ({"odd": [[1], [1, 2]]}, "'odd'.*cannot be stacked"),
    ],
)
def test_bad_results_are_refused(returned, message):
    with pytest.raises(ns.StudyError, match=message):
        ns.run_study(returning(lambda sim: returned))


def test_returned_results_keep_what_their_table_cannot_hold():
    def run(sim):
        sim = ns.Simulator(Toy().network(), 0, sim.participant)
        meaning = sim.network.layers["meaning"]
        record = {"all": ns.Value(meaning), "mean": ns.Value(meaning, pool="item")}
        return {"words": sim.test(ns.Examples({"form": np.eye(4)}), record=record)}

    study = ns.run_study(returning(run), 2)
    assert set(study.results) == {"words", "words.all", "words.mean"}
    assert study["words.all"].shape == (2, 4, 5)
    np.testing.assert_allclose(study["words.mean"]["mean"], study["words.all"].ravel())


def test_the_global_generator_is_refused():
    with pytest.raises(ns.StudyError, match=r"sim\.rng"):
        ns.run_study(returning(lambda sim: {"x": np.random.random()}), 2)


def test_one_failure_costs_nobody_else(tmp_path, monkeypatch):
    def run(sim):
        if os.environ.get("TOY_FAILS") == str(sim.participant):
            raise ZeroDivisionError("unlucky")
        return {"number": sim.participant, "ran": len(os.environ.get("TOY_FAILS", ""))}

    monkeypatch.setenv("TOY_FAILS", "1")
    with pytest.raises(ns.StudyError, match="Participant 1: ZeroDivisionError: unlucky") as caught:
        ns.run_study(returning(run), 3, out=tmp_path)
    assert 'raise ZeroDivisionError("unlucky")' in str(caught.value)
    assert caught.value.partial.participants == [0, 2]
    assert (tmp_path / "number.csv").read_text() == "participant,number\n0,0\n2,2\n"
    assert json.loads((tmp_path / "run.json").read_text())["failed"].keys() == {"1"}
    monkeypatch.delenv("TOY_FAILS")
    assert list(ns.run_study(returning(run), 3, out=tmp_path)["ran"]) == [1, 0, 1]


def test_a_full_disk_and_a_damaged_file_lose_nothing(tmp_path, monkeypatch):
    ns.run_study(TOY, 4, out=tmp_path / "whole")
    write, out = Path.write_bytes, tmp_path / "full"

    def fill_up(path, data):
        if "00002" not in path.name:
            return write(path, data)
        write(path, data[:100])
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", fill_up)
        with pytest.raises(ns.NeurosimError, match=r"00002\.npz: No space left"):
            ns.run_study(TOY, 4, workers=1, out=out)
    kept = sorted((out / "participants").iterdir())
    assert [each.name for each in kept] == ["00000.npz", "00001.npz"]
    kept[0].write_bytes(kept[0].read_bytes()[:-50])
    counts = []
    ns.run_study(TOY, 4, out=out, progress=lambda done, total, runs: counts.append(done))
    assert counts[0] == 1
    assert outputs(out) == outputs(tmp_path / "whole")


def test_another_run_is_never_mixed_in_or_overwritten(toy, tmp_path):
    out = tmp_path / "out"
    ns.run_study(toy, 2, out=out)
    before = outputs(out)
    for model, options, reason in [
        (ns.load_model(toy, ["rate=0.25"]), {}, "rate was 0.5, and is now 0.25"),
        (toy, {"seed": 1}, "seed was 0"),
        (toy, {"participants": 1}, "2 participants"),
        (TOY, {}, "its model is toy"),
    ]:
        with pytest.raises(ns.NeurosimError, match=reason):
            ns.run_study(model, out=out, **options)
    with pytest.raises(ns.NeurosimError, match="not a sweep"):
        ns.run_sweep(toy, {"rate": [0.5]}, out=out)
    edit(toy, "momentum=0.5", "momentum=0.6")
    for attempt in (lambda: ns.run_study(toy, 2, out=out)), (lambda: load_run(out)):
        with pytest.raises(ns.NeurosimError, match=r"toy\.py has been edited"):
            attempt()
    assert outputs(out) == before
    (out / "notes.txt").write_text("mine")
    ns.run_study(toy, 2, out=out, overwrite=True)
    assert outputs(out)["weights.npy"] != before["weights.npy"]
    assert (out / "notes.txt").exists()


def test_a_folder_of_other_tables_is_left_alone(tmp_path):
    (tmp_path / "words.csv").write_text("precious")
    with pytest.raises(ns.NeurosimError, match="not a run's folder"):
        ns.run_study(TOY, out=tmp_path, overwrite=True)
    assert [each.name for each in tmp_path.iterdir()] == ["words.csv"]


def test_two_runs_cannot_share_a_folder(tmp_path):
    def intrude(*_):
        ns.run_study(TOY, 1, out=tmp_path)

    with pytest.raises(ns.NeurosimError, match="Another run is using"):
        ns.run_study(TOY, 1, out=tmp_path, progress=intrude)


def test_a_report_can_be_mended_without_running_again(toy, tmp_path):
    edit(toy, '"Four [red]words[/red]."', "heading()")
    edit(toy, "@attrs.frozen", 'def heading():\n    return "A" + 1\n\n\n@attrs.frozen')
    with pytest.raises(TypeError):
        ns.run_study(toy, out=tmp_path / "out")
    assert "words.csv" in outputs(tmp_path / "out")
    edit(toy, '"A" + 1', '"A" + "1"')
    counts = []
    study = ns.run_study(toy, out=tmp_path / "out", progress=lambda n, *_: counts.append(n))
    assert counts == [3] and str(study).startswith("A1")


@pytest.mark.parametrize("name", ["toy_helper.py", "gain.txt"])
def test_edits_to_helpers_and_data_take_effect_and_are_noticed(toy, tmp_path, name):
    (tmp_path / "gain.txt").write_text("1.0")
    reading = 'float(Path(__file__).with_name("gain.txt").read_text())'
    (tmp_path / "toy_helper.py").write_text(f"from pathlib import Path\nGAIN = 1.0 * {reading}")
    edit(toy, "import attrs", "import attrs\nfrom toy_helper import GAIN")
    edit(toy, '"early": first', '"gain": GAIN')
    ns.run_study(toy, 1, out=tmp_path / "out")
    edit(tmp_path / name, "1.0", "2.00")
    with pytest.raises(ns.NeurosimError, match=f"{name} has been edited"):
        ns.run_study(toy, 2, out=tmp_path / "out")
    assert ns.run_study(toy, 1)["gain"] == [2]


def test_a_model_with_no_file_is_known_by_what_it_reaches():
    def define(scale):
        space = {"__name__": "__notebook__", "np": np, "lock": threading.Lock()}
        source = f"table = np.ones(2) * {scale}\ndef f(): return table, lock, f\n"
        exec(source + "class Model:\n def run(self): return f()", space)
        return space["Model"]

    assert fingerprint(define(1)) == fingerprint(define(1)) != fingerprint(define(2))


def test_a_run_is_rebuilt_from_its_folder(tmp_path):
    model = ns.load_model(TOY, ["rate=1/3", "order=ordered"])
    ns.run_study(model, 1, seed=9, out=tmp_path)
    rebuilt, seed, participants = load_run(tmp_path)
    assert (attrs.asdict(rebuilt), seed, participants) == (attrs.asdict(model), 9, 1)


@attrs.frozen
class Typed(Toy):
    flag: bool = True
    limit: "int | None" = 3
    sizes: tuple[int, ...] = (1,)
    word: str = ""
    kind: Literal[1, 2] = 1
    share: float = attrs.field(default=0, validator=attrs.validators.le(1))


@pytest.mark.parametrize(
    ("setting", "value"),
    [
        *[("flag=False", False), ("flag=no", False), ("limit=none", None), ("limit=1e3", 1000)],
        *[("sizes=2,3", (2, 3)), ("sizes=4", (4,)), ("word=1=2", "1=2"), ("word=007", "007")],
        *[("kind=2", 2), ("share=1/4", 0.25), ("share=1", 1.0)],
    ],
)
def test_a_setting_is_read_as_its_parameters_type(setting, value):
    found = getattr(ns.load_model(Typed, [setting]), setting.split("=")[0])
    assert found == value and type(found) is type(value)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (["rat=1"], "Did you mean 'rate'"),
        (["order=orderd"], "Did you mean 'ordered'"),
        (["rate"], "NAME=VALUE"),
        (["rate=1", "rate=2"], "twice"),
        (["rate=fast"], "rate must be a number, not 'fast'"),
        (["rate=nan"], "rate must be a number"),
        (["epochs=2.5"], "epochs must be a whole number"),
        (["flag=maybe"], "true or false"),
        (["share=1.5"], "'share' must be <= 1"),
    ],
)
def test_a_bad_setting_names_its_cause(settings, message):
    with pytest.raises(ns.NeurosimError, match=message):
        ns.load_model(Typed, settings)


def test_fields_without_attrs_are_refused():
    class Forgot(Toy):
        rate: float = 0.1

    with pytest.raises(ns.NeurosimError, match=r"@attrs\.frozen above class Forgot"):
        ns.load_model(Forgot)


def test_a_sweeps_cell_equals_the_single_run(tmp_path):
    sweep = ns.run_sweep(TOY, {"rate": [0.1, 0.5], "epochs": [3, 6]}, 2, seed=4, out=tmp_path / "a")
    single = ns.run_study(ns.load_model(TOY, {"epochs": 3}), 2, seed=4, out=tmp_path / "b")
    rows = sweep["words"].query("rate == 0.5 and epochs == 3").drop(columns=["rate", "epochs"])
    pd.testing.assert_frame_equal(rows.reset_index(drop=True), single["words"], check_exact=True)
    assert sweep.table.error[2] == single["error"].mean()
    cell = tmp_path / "a" / "cells" / "epochs=3,rate=0.5"
    assert outputs(cell).items() <= outputs(tmp_path / "b").items()
    assert load_run(cell)[0].epochs == 3


def test_a_sweep_scores_its_cells_and_can_be_extended(tmp_path):
    model = returning(lambda sim, model: {"sum": model.x + model.y, "x": model.x * model.y})
    targets, counts = {"sum": 4, "x": 0}, []
    ns.run_sweep(model, {"x": [1, 3], "y": [0, 2]}, out=tmp_path)
    with pytest.raises(ns.NeurosimError, match=r"its grid has x=\[1, 3\]"):
        ns.run_sweep(model, {"x": [1], "y": [0, 2]}, out=tmp_path)
    options = {"out": tmp_path, "progress": lambda done, *_: counts.append(done)}
    sweep = ns.run_sweep(model, {"x": [1, 3, 4], "y": [0, 2]}, targets=targets, **options)
    assert counts[0] == 4 and sweep.best == {"x": 4, "y": 0}
    table = pd.read_csv(tmp_path / "sweep.csv")
    assert list(table) == ["set_x", "y", "participants", "sum", "x", "misfit", "best"]
    assert table.misfit[3] == pytest.approx(np.sqrt((0.25**2 + 6**2) / 2))
    with pytest.raises(ns.NeurosimError, match="Did you mean 'sum'"):
        ns.run_sweep(model, {"x": [1]}, targets={"summ": 1})


def test_a_cell_with_failures_is_never_the_best():
    model = returning(lambda sim, model: {"score": model.x + 0 // (int(model.x) - sim.participant)})
    with pytest.raises(ns.StudyError, match="With x=1") as caught:
        ns.run_sweep(model, {"x": [0, 1, 5]}, 2, targets={"score": 1})
    assert caught.value.partial.best == {"x": 5}


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        ({}, "needs values"),
        ({"rate": []}, "no values for rate"),
        ({"rate": ["0.5", "1/2"]}, "rate=0.5 twice"),
        ({"rate": range(1000), "epochs": range(1000)}, "limit"),
    ],
)
def test_a_bad_grid_is_refused(grid, message):
    with pytest.raises(ns.NeurosimError, match=message):
        ns.run_sweep(Toy, grid)


@given(st.integers(0, 1000), st.integers(2, 6))
def test_a_summary_is_students_interval_over_participants_means(seed, participants):
    rng = np.random.default_rng(seed)
    samples = {
        (kind, k): rng.integers(0, 500, rng.integers(1, 5))
        for kind in ("a", "b", None)
        for k in range(participants)
    }
    rows = [(*key, rt) for key, each in samples.items() for rt in [*each, None]]
    trials = pd.DataFrame(rows, columns=["kind", "participant", "rt"]).astype({"rt": "Int64"})
    trials = trials.assign(rt_timeout=trials.rt.isna()).sample(frac=1, random_state=seed)
    summary = ns.summarise(trials, "rt", "kind", confidence=0.9)
    for kind, row in zip(("a", "b", None), summary.itertuples(), strict=True):
        own = [samples[kind, k] for k in range(participants)]
        means = [each.mean() for each in own]
        interval = stats.ttest_1samp(means, 0).confidence_interval(0.9)
        assert (row.mean, row.low, row.high) == pytest.approx((np.mean(means), *interval))
        assert (row.timeouts, row.trials) == (participants, sum(map(len, own)) + participants)
        assert row.kind == kind or (kind is None and pd.isna(row.kind))


def test_a_summary_keeps_conditions_that_always_time_out():
    trials = pd.DataFrame({"participant": 0, "kind": ["a", "b"], "rt": [3, np.nan], "ok": True})
    summary = ns.summarise(trials.assign(rt_timeout=[False, True]), ["rt", "ok"], "kind")
    assert summary[["participants", "timeouts"]].to_numpy().tolist() == [
        [1, 0],
        [0, 1],
        [1, 0],
        [1, 0],
    ]
    assert summary.low.isna().all()
    assert ns.summarise(trials, "ok")["mean"].tolist() == [1]
    with pytest.raises(ns.NeurosimError, match="Did you mean 'kind'"):
        ns.summarise(trials, "rt", "knd")
    with pytest.raises(ns.NeurosimError, match="has no mean"):
        ns.summarise(trials, "kind")


@pytest.mark.parametrize("edited", ["lib/far_helper.py", "data/pilot/values.dat"])
def test_an_edit_to_code_on_the_path_or_to_any_named_file_is_noticed(tmp_path, monkeypatch, edited):
    (tmp_path / "lib").mkdir()
    (tmp_path / "data/pilot").mkdir(parents=True)
    monkeypatch.syspath_prepend(tmp_path / "lib")
    for name in ("lib/far_helper.py", "data/pilot/values.dat"):
        (tmp_path / name).write_text("1")
    (model := tmp_path / "model.py").write_text(
        f"{Path(TOY).read_text()}\nimport far_helper\nDATA = 'data', 'pilot', 'values.dat'\n"
    )
    ns.run_study(model, 1, out=tmp_path / "out")
    (tmp_path / edited).write_text("22")
    with pytest.raises(ns.NeurosimError, match=f"{Path(edited).name} has been edited"):
        ns.run_study(model, 2, out=tmp_path / "out")


def test_a_swept_text_is_not_read_as_mathematics(tmp_path):
    cells = pd.DataFrame({"tag": ["b", "$5_$"] * 2, "$_$": ["$^$"] * 2 + ["c"] * 2})
    figure = draw_sweep(cells, pd.DataFrame({"$_^$": range(4)}), {})
    figure.savefig(tmp_path / "sweep.png")
    assert [each.get_text() for each in figure.axes[0].get_xticklabels()] == ["b", "$5_$"]


def test_a_model_that_was_edited_after_its_import_is_not_taken_for_its_file(tmp_path):
    text = Path(TOY).read_text() + "\n\ndef unused():\n    return 1\n"
    (file := tmp_path / "model.py").write_text(text)
    imported = ns.load_model(file)
    file.write_text(text.replace("    return 1\n", "    return 2\n"))
    ns.run_study(imported, 1, out=tmp_path / "out")
    with pytest.raises(ns.NeurosimError, match="has been edited"):
        ns.run_study(file, 2, out=tmp_path / "out")


def test_overwriting_deletes_only_what_the_run_wrote(tmp_path):
    grid = {"epochs": [1, 2]}
    ns.run_sweep(TOY, grid, 1, out=tmp_path)
    cell = tmp_path / "cells" / "epochs=1"
    own = [tmp_path / ".notes.draft.md", cell / "analysis.R", cell / "participants" / "ages.csv"]
    for file in own:
        file.write_text("mine")
    ns.run_sweep(TOY, {"epochs": [3]}, 1, out=tmp_path, overwrite=True)
    assert {*cell.rglob("*.*"), *tmp_path.glob("*.md")} == set(own)
    assert not (tmp_path / "cells" / "epochs=2").exists()


def test_results_keep_their_index_their_mask_and_their_own_participants():
    returned = {
        "counts": pd.Series([5, 5, 1]).value_counts(),
        "people": pd.DataFrame({"participant": ["s7"]}),
        "masked": np.ma.masked_less([1, -999], 0),
    }
    results = outcomes.stack([(0, outcomes.encode(returned))], 1)
    assert results["counts"].to_numpy().tolist() == [[0, 5, 2], [0, 1, 1]]
    assert results["people"].table_participant.tolist() == ["s7"]
    np.testing.assert_array_equal(results["masked"], [[1, np.nan]])
