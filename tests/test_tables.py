"""Examples from tables, and the tables that we write."""

import io
import json

import numpy as np
import openpyxl
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

import neurosim as ns
from neurosim.cli import group
from neurosim.data.tables import read_table, write_table

ROWS = [
    ["item", "word", "kind", "x1", "x2", "freq", "note"],
    ["null", "cab", "furry barks", "0.5", "-1", "12", "NA"],
    ["NA", "ab", "wings", "1.25", "0", "0.5", "true"],
    ["007", "c", "-", "0", "1e-2", "3", "007"],
]
CLEAN = "".join(",".join(row) + "\n" for row in ROWS)
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
LAYERS = {
    "inputs": {"form": ns.Slots("word", 3, "abc"), "x": "x"},
    "targets": {"meaning": ns.Features("kind", ["barks", "furry", "wings"])},
}


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "list.csv"

    def read(text, inputs=None, **options):
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        return ns.Examples.from_table(
            path, **(LAYERS if inputs is None else {"inputs": inputs}), **options
        )

    read.path = path
    return read


def assert_is_the_list(examples):
    assert examples.names.tolist() == ["null", "NA", "007"]
    on = [np.flatnonzero(row).tolist() for row in examples.inputs["form"].dense()]
    assert on == [[2, 3, 7], [0, 4], [2]]
    np.testing.assert_allclose(examples.inputs["x"].dense(), [[0.5, -1], [1.25, 0], [0, 0.01]])
    assert examples.targets["meaning"].dense().tolist() == [[1, 1, 0], [0, 0, 1], [0, 0, 0]]
    labels = {name: values.tolist() for name, values in examples.labels.items()}
    assert labels == {"freq": [12, 0.5, 3], "note": ["NA", "true", "007"]}


VARIANTS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": EUROPEAN,
    "tabs and decimal commas": EUROPEAN.replace(";", "\t"),
    "quoted decimal commas": "".join(
        ",".join(f'"{cell.replace(".", ",")}"' for cell in row) + "\n" for row in ROWS
    ),
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "CR and spaces": CLEAN.replace("\n", "\r\r "),
    "spaces": CLEAN.replace(",", " \xa0, "),
    "header case": CLEAN.replace(",".join(ROWS[0]), ",".join(ROWS[0]).upper()),
    "empty rows": "\n" + CLEAN.replace("\n", "\n,,,,,,\n\n"),
    "empty columns": CLEAN.replace("\n", ",,\n"),
    "title": "Stimuli; list 1, final\n\n" + CLEAN,
    "padded title": "word;;;;;;\n" + EUROPEAN,
    "row numbers": "".join(f"{i or ''},{','.join(row)}\n" for i, row in enumerate(ROWS)),
    "column order": "".join(",".join(row[::-1]) + "\n" for row in ROWS),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_untidy_files_give_the_same_examples(read, variant):
    assert_is_the_list(read(VARIANTS[variant]))


def test_a_dataframe():
    frame = pd.DataFrame(ROWS[1:], columns=ROWS[0]).astype({"x1": float, "freq": float})
    assert_is_the_list(ns.Examples.from_table(frame, **LAYERS))
    frame["kind"] = [["barks", "furry"], ("wings",), []]
    assert_is_the_list(ns.Examples.from_table(frame.set_index("item"), **LAYERS))
    frame["x"] = list(frame[["x1", "x2"]].to_numpy(float))
    assert_is_the_list(ns.Examples.from_table(frame.drop(columns=["x1", "x2"]), **LAYERS))
    frame.loc[1, "x1"] = np.nan
    with pytest.raises(ns.NeurosimError, match="row 1, column 'x1': the cell is blank"):
        ns.Examples.from_table(frame, {"x": ["x1", "x2"]})


def workbook(**sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


def test_a_workbook(read):
    rows = [["Stimuli"], [], ROWS[0]]
    rows += [[*row[:3], *map(float, row[3:6]), row[6]] for row in ROWS[1:]]
    assert_is_the_list(read(workbook(notes=[["Read me"]], words=rows)))
    faulty = [*rows, ["new", "a", "wings", None, 1, 1, ""]]
    both = workbook(words=rows, draft=faulty)
    with pytest.raises(ns.NeurosimError, match=r"several sheets.*words, draft"):
        read(both)
    assert_is_the_list(read(both, sheet="words"))
    with pytest.raises(ns.NeurosimError, match="row 7, column 'x1': the cell is blank"):
        read(both, sheet="draft")
    with pytest.raises(ns.NeurosimError, match="Cannot read"):
        read(both[:500])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Title\n\n" + CLEAN.replace("1.25", ""), "row 5, column 'x1': the cell is blank"),
        (CLEAN.replace("wings", ""), "row 3, column 'kind': the cell is blank"),
        (CLEAN.replace("null", ""), "row 2, column 'item': the cell is blank"),
        (CLEAN.replace("wings", "wigns"), "row 3, column 'kind': Unknown feature 'wigns'. Did you"),
        (CLEAN.replace("cab", "caB"), "row 2, column 'word': Unknown symbol 'B'"),
        (CLEAN.replace("cab", "caba"), "4 symbols, for 3 slots"),
        (CLEAN.replace("1.25", "NA"), "row 3, column 'x1': 'NA' is not a number"),
        (CLEAN.replace("1.25", "1 2"), "row 3, column 'x1': 2 numbers, but earlier rows have 1"),
        (CLEAN.replace("1.25", "1e99"), "row 3, column 'x1': a value is too large"),
        (
            CLEAN.replace("1.25", "1,25"),
            "row 3: there are 8 cells, but the header, in row 1, has 7",
        ),
        (EUROPEAN.replace("1,25", "1.25"), r"'1\.25' is not a number.*both \. and ,"),
        (CLEAN.replace("kind", "kinds"), "Unknown column 'kind'.*Did you mean 'kinds'"),
        (CLEAN.replace("note", "kind"), "2 columns named 'kind'"),
        (CLEAN.replace("x2", "x3"), "has column 'x1' and next 'x3'"),
        (CLEAN.replace("cab", '"cab'), "Cannot read"),
        (CLEAN.split("\n")[0], "no rows below its header"),
        (" \n\n", "empty"),
        ("", "empty"),
        (CLEAN.replace("null", "caf\xe9").encode("cp1252"), "line 2: this is not utf-8"),
        (CLEAN.encode("utf-16-le"), "not text in this encoding"),
    ],
)
def test_errors_name_the_place_and_the_cause(read, text, message):
    with pytest.raises(ns.NeurosimError, match=message) as caught:
        read(text)
    assert "list.csv" in str(caught.value)


def test_another_encoding(read):
    assert_is_the_list(read(CLEAN.encode("utf-16"), encoding="utf-16"))


@pytest.mark.parametrize(("cell", "point", "comma"), [("1.250", 1.25, 1250), ("1,250", 1250, 1.25)])
def test_a_mark_in_doubt_is_never_guessed(read, cell, point, comma):
    text = f"x;freq\n1;{cell}\n"
    with pytest.raises(ns.NeurosimError, match=r"row 2, column 'freq'.*decimal or some thousands"):
        read(text, {"x": "x"})
    for mark, value in {".": point, ",": comma}.items():
        assert read(text, {"x": "x"}, decimal=mark).labels["freq"][0] == value
        assert read(text + f"0{mark}5;1\n", {"x": "x"}).labels["freq"][0] == value


def test_thousands_in_groups(read):
    examples = read("x;freq\n1\xa0200;35'000\n\u22122\u202f000,5;1.234.567\n", {"x": "x"})
    assert examples.inputs["x"].dense().tolist() == [[1200], [-2000.5]]
    assert examples.labels["freq"].tolist() == [35_000, 1_234_567]


def test_missing_values_when_asked_for(read):
    layers = {"x": "x", "kind": ns.Features("kind", ["a", "b"])}
    examples = read("x,kind,age\n1 NA,NA,3\nNA,b:0.5,NA\n", layers, missing="NA")
    np.testing.assert_array_equal(examples.inputs["x"].dense(), [[1, np.nan], [np.nan] * 2])
    np.testing.assert_array_equal(examples.inputs["kind"].dense(), [[np.nan] * 2, [0, 0.5]])
    np.testing.assert_array_equal(examples.labels["age"], [3, np.nan])


def test_layers_give_sizes_and_names(read):
    text = 'word,sound,kind\nba,B AA,"has wings, flies"\nb,B,has wings\n'
    read.path.write_text(text)
    names = ns.Features("kind").found_in(read.path)
    assert names == ["flies", "has wings"]
    form = ns.Slots("word", 2, "ab", align="right")
    assert form.units == ["a1", "b1", "a2", "b2"]
    layers = {
        ns.Layer("form", form.units): form,
        ns.Layer("sound", 4): ns.Slots("sound", symbols=["AA", "B"]),
        ns.Layer("kind", names): ns.Features("kind"),
    }
    assert {name: each.dense().tolist() for name, each in read(text, layers).inputs.items()} == {
        "form": [[0, 1, 1, 0], [0, 0, 0, 1]],
        "sound": [[0, 1, 1, 0], [0, 1, 0, 0]],
        "kind": [[1, 1], [0, 1]],
    }
    for layers, message in [
        ({ns.Layer("form", 5): form}, "gives 4 values for layer 'form'"),
        ({"kind": ns.Features("kind")}, "needs the units' names"),
        ({ns.Layer("kind", names[::-1]): ns.Features("kind", names)}, "different units"),
    ]:
        with pytest.raises(ns.NeurosimError, match=message):
            read(text, layers)


def test_headers_that_differ_only_in_case_stay_apart(read):
    examples = read("s,S,RT\n1,2,3\n", {"x": ["S", "s"]}, labels={"Time": "rt"})
    assert examples.inputs["x"][0].tolist() == [2, 1]
    assert examples.labels["Time"].tolist() == [3]


def test_labels_never_clash_with_the_results_own_columns(read):
    examples = read("Item,word,x\n7,cat,1\n", {"x": "x"}, name="word")
    sim = ns.Simulator(ns.Network(ns.Layer("x", 1), scheduler=ns.Layerwise()))
    assert sim.test(examples).trials[["item", "table_item"]].values.tolist() == [["cat", 7]]


def test_a_small_file_of_very_many_cells_is_refused(read):
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.active["A1"], book.active["XFD20000"] = "x", 1
    book.save(file)
    for data in (file.getvalue(), "x" + "," * 20_000 + "\n1" * 20_000):
        with pytest.raises(ns.NeurosimError, match="limit of 200,000,000 cells"):
            read(data, {"x": "x"})


def test_rows_as_the_events_of_a_trial(read):
    text = "trial,x,ticks,type\nA,1,2,p\nA,2,1,p\nB,3,3,q\n"
    examples = read(text, {"x": "x"}, trial="trial")
    assert examples.names.tolist() == ["A", "B"]
    assert examples.labels["type"].tolist() == ["p", "q"]
    x, y = ns.Layer("x", 1), ns.Layer("y", 1, ns.Linear(), bias=False)
    sim = ns.Simulator(ns.Network(ns.Projection(x, y, 1), scheduler=ns.Layerwise()))
    trace = sim.test(examples, ticks="ticks", record={"y": ns.Trace(y)})["y"]
    assert trace.reshape(2, -1)[:, 1:].tolist() == [[1, 1, 2], [3, 3, 3]]
    with pytest.raises(ns.NeurosimError, match="row 5, column 'trial': trial 'A' began earlier"):
        read(text + "A,4,1,p\n", {"x": "x"}, trial="trial")


def test_written_formulas_are_text_and_numbers_are_numbers(tmp_path):
    words = ["=1+1", "-ed", "@a", "+b", " =c", "\t=d", "'=e", "'tis", "a\r=b", "-1"]
    write_table(pd.DataFrame({"=word": pd.Categorical(words), "x": -0.5}), tmp_path / "t.csv")
    raw = pd.read_csv(tmp_path / "t.csv")
    assert raw["'=word"].tolist() == [f"'{word}" for word in words[:7]] + words[7:]
    assert (raw["x"] == -0.5).all()
    assert read_table(tmp_path / "t.csv")["=word"].tolist() == words


@settings(max_examples=60)
@given(st.lists(st.text("=+-@'\",;\t\r\n a1.", max_size=5), min_size=1, max_size=4))
def test_written_text_comes_back(read, words):
    write_table(pd.DataFrame({"row": range(len(words)), "word": words}), read.path)
    for word, back in zip(words, read_table(read.path)["word"], strict=True):
        assert back.strip() == word.strip()
        assert back == word or not word.startswith(("=", "@"))


@settings(max_examples=150)
@given(st.text('x1,;\t" \r\n.-', max_size=20))
def test_any_text_gives_examples_or_a_message(read, text):
    try:
        assert np.isfinite(read(text, {"x": "x"}).inputs["x"].dense()).all()
    except ns.NeurosimError as error:
        assert "list.csv" in str(error)


def test_the_command(tmp_path):
    (path := tmp_path / "list.csv").write_text(CLEAN)

    def show(*options):
        return CliRunner().invoke(group, ["examples", str(path), *options])

    result = show("--inputs", "x:2,y=x2+x1", "--targets", "m=features:kind", "--json")
    event = {"input": [0.5, -1, -1, 0.5], "target": [1, 1, 0]}
    assert json.loads(result.stdout)[0] == {"name": "null", "freq": 12, "events": [event]}
    text = show("--inputs", "form:78=slots:word").stdout
    assert "3 examples" in text and "on: c1, a2, b3" in text and "note (text)" in text
    assert "gives 2 values for layer 'x'" in show("--inputs", "x:3").stderr


def test_columns_with_the_units_names_in_another_order_are_refused():
    frame = pd.DataFrame({"Dog": [1, 1], "cat": [0, 0], "on": "dog"})
    sim = ns.Simulator(ns.Network(ns.Layer("pet", ["cat", "dog"]), scheduler=ns.Layerwise()))
    right = ns.Examples({"pet": frame[["cat", "Dog"]]})
    sim.test(right)
    for wrong in (
        ns.Examples({"pet": frame[["Dog", "cat"]]}),
        ns.Examples.from_table(frame, {"pet": ["dog", "cat"]}),
        ns.Examples.from_table(frame, {"pet": ns.Features("on", ["dog", "cat"])}),
    ):
        with pytest.raises(ns.NeurosimError, match="where layer 'pet' has 'cat'"):
            sim.test(wrong[:1])
        with pytest.raises(ns.NeurosimError, match="same order"):
            right + wrong


def test_a_stray_quote_swallows_no_row(tmp_path):
    path = tmp_path / "sampa.tsv"
    path.write_text('item\tx\tsampa\ncat\t0\t"k{t\ndog\t1\t"dQg\n')
    with pytest.raises(ns.NeurosimError, match="row 2: a cell begins with a quote"):
        ns.read_table(path)
    ns.write_table(frame := pd.DataFrame({"x": ["0", "1"], "sampa": ['"k{t', 'a\t"\nb']}), path)
    assert path.read_text().startswith("x\tsampa")
    assert ns.read_table(path).to_numpy().tolist() == frame.to_numpy().tolist()


def test_a_decimal_comma_in_a_features_value(tmp_path):
    def read_with(other, **options):
        (path := tmp_path / "on.csv").write_text(f"on;other\n1:0,2;{other}\n")
        examples = ns.Examples.from_table(path, {"x": ns.Features("on", range(3))}, **options)
        return pytest.approx(examples.inputs["x"][0].tolist())

    assert read_with("2,5") == [0, 0.2, 0] == read_with("2", decimal=",")
    assert read_with("2.5") == [0, 0, 1]
    with pytest.raises(ns.NeurosimError, match=r"row 2, column 'on'.*decimal mark"):
        read_with("2")


def test_a_numeric_mark_for_missing_values_counts_in_any_form():
    for cells in ([1, -999], ["1", "-999.0"]):
        frame = pd.DataFrame({"x": cells, "rt": cells})
        examples = ns.Examples.from_table(frame, targets={"y": "x"}, missing="-999")
        np.testing.assert_array_equal(examples.targets["y"].dense().ravel(), [1, np.nan])
        np.testing.assert_array_equal(examples.labels["rt"], [1, np.nan])


def test_an_array_in_a_cell_is_written_whole(tmp_path):
    values = np.arange(2000) / 7
    ns.write_table(pd.DataFrame({"x": [values]}), path := tmp_path / "long.csv")
    assert (ns.Examples.from_table(path, {"x": "x"}).inputs["x"][0] == np.float32(values)).all()
