"""Reading and writing Lens example files. Inputs are a (2) and b (2); targets x (2) and y (1)."""

import bz2
import gzip
import json
import warnings
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import neurosim as ns
from neurosim.cli import group
from neurosim.data import files

INPUTS, TARGETS = {"a": 2, "b": 2}, {"x": 2, "y": 1}
REFERENCE = Path(__file__).parents[2] / "shared" / "reference" / "lens"
needs_reference = pytest.mark.skipif(not REFERENCE.exists(), reason="needs Lens's own readings")
N = np.nan


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("lens") / "set.ex"

    def read(text, inputs=INPUTS, targets=TARGETS, **options):
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        return ns.Examples.from_lens(path, inputs, targets, **options)

    read.path = path
    return read


def rows(side):
    return np.hstack([each.dense() for each in side.values()])


def assert_same(one, other):
    assert one.names.tolist() == other.names.tolist()
    np.testing.assert_array_equal(one.lengths, other.lengths)
    for what, patterns in one.patterns.items():
        np.testing.assert_array_equal(patterns.dense(), other.patterns[what].dense())
    assert {k: v.tolist() for k, v in one.labels.items()} == {
        k: v.tolist() for k, v in other.labels.items()
    }
    assert (one.events or [ns.Event()])[0].is_like((other.events or [ns.Event()])[0])


@pytest.mark.parametrize(
    ("text", "inputs", "targets"),
    [
        ("I: 0 1 0.25 T: 1 0 -1;", [[0, 1, 0.25, 0]], [[1, 0, -1]]),
        ("I:3-2 - +4T:-;", [[3, -2, N, 4]], [[N, 0, 0]]),
        ("I: (b 1) 7 (1) 8 9 T: (y) NaN;", [[0, 8, 9, 7]], [[0, 0, N]]),
        ("i: 3 0 -1 t: {x .5} 1;", [[1, 1, 0, 1]], [[0, 0.5, 0]]),
        ("i: 0 3 {b 6} * (b) 0 t: {-} * {y} 0;", [[1, 0, 0, 6]], [[N, N, 1]]),
        ("i: {a 2} * {5} * {a 3} 1;", [[5, 3, 5, 5]], [[0, 0, 0]]),
        ("defI:-1 actI:4 actT:9 defT:.5; b: 1;", [[-1, 4, -1, -1]], [[0.5, 4, 0.5]]),
        ("B: (a) 1 2 (y) 3;", [[1, 2, 0, 0]], [[0, 0, 3]]),
        (";;i:2;;", [[0] * 4, [0, 0, 1, 0], [0] * 4], [[0] * 3] * 3),
        ("12 7 i:1;", [[0, 1, 0, 0]], [[0] * 3]),
        ("2 i:1 i:2;", [[0, 1, 0, 0], [0, 0, 1, 0]], [[0] * 3] * 2),
        ("#a\rI: 1 # b; 5\r\n # c\n2;#", [[1, 2, 0, 0]], [[0] * 3]),
        (
            ";3 [0 2 actI:7 defT:-] i:3 [1] t:1;",
            [[0, 0, 0, 7], [0] * 4, [0, 0, 0, 7]],
            [[N] * 3, [0, 1, 0], [N] * 3],
        ),
        (";2 t:0 t:1 i: i:2;", [[0] * 4, [0, 0, 1, 0]], [[1, 0, 0], [0, 1, 0]]),
    ],
)
def test_vectors(read, text, inputs, targets):
    examples = read(text)
    np.testing.assert_array_equal(rows(examples.inputs), inputs)
    np.testing.assert_array_equal(rows(examples.targets), targets)


def test_names_and_frequencies(read):
    examples = read('name: #1 freq: 2.5; i:0; name: {\na "b" (c)\n# no\nd}; name:007 ;')
    assert examples.names.tolist() == ["#1", 1, 'a "b" (c)\nd', "007"]
    assert examples.labels["freq"].tolist() == [2.5, 1, 1, 1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("i:0;\n\nI: 1 2\n", r"line 3: expected more data.*the file ends"),
        ("i:0;\r\nI: 1, 2;", r"line 2: .*found ', 2;'"),
        ("i:0;\ri: {B} 0;", r"line 2: Unknown input group 'B'. Did you mean 'b'"),
        ("i:0;\nT: (y) 1 1;", r"line 2: .*unit 1, but group 'y' has 1"),
        ("i: 0-99999999999;", r"unit 99999999999, but the inputs have 4"),
        ("i: 3-1;", "span of units"),
        ("i: -1;", "span of units"),
        ("i:0\ni:1;", r"line 2: no event is left for this input"),
        (";2 [*] t:0 [1] t:1;", "event 1 already has its target"),
        (";2 [2];", "no event 2"),
        (";\n0 ;", "line 2: an example needs at least one event"),
        ("freq: -2;", "freq: must be a number, at least 0, not -2"),
        ("max: -1;;", "max: is a time"),
        ("max: 1e30;;", "max: passes the limit"),
        ("I: 1e39;", "too large"),
        ("defI: 1e999;;", "too large"),
        ("i:0;\nname: {open\n;", "line 2: the name opens with { and is never closed"),
        ("name: " + "(" * 33, "limit of 32"),
        (";1000001;", "limit of 1,000,000 events in one example"),
        (";" + "1000000;" * 21, "limit of 20,000,000 events in one file"),
        (";1000000 " + "[]" * 21, "limit of 20,000,000 events listed"),
        ("max:3;\n", "holds no examples"),
        (b"\xaa\xaa\xaa\xaa\x00", "binary example file"),
        (b";\nname: caf\xe9 ;", "line 2: this is not utf-8"),
        (gzip.compress(b"i:0;" * 99, mtime=0)[:-9], "Cannot read"),
        (b"BZh9 damaged", "Cannot read"),
    ],
)
def test_errors_give_file_line_and_cause(read, text, message):
    with pytest.raises(ns.NeurosimError, match=message) as caught:
        read(text)
    assert "set.ex" in str(caught.value)


def test_expansion_is_refused_before_it_is_done(read):
    with pytest.raises(ns.NeurosimError, match="limit of 100,000,000 values"):
        read(";1000000 [*] i: 0-9999;", {"a": 10_000})
    with pytest.raises(ns.NeurosimError, match="limit of 10,000,000 units"):
        read("i:0;", {"a": 10**8})


def test_data_for_a_side_without_groups_is_refused(read):
    with pytest.raises(ns.NeurosimError, match="has targets, but no target groups"):
        read("i:0 t:0;", INPUTS, None)


def test_unpacked_size_is_limited(read, monkeypatch):
    monkeypatch.setattr(files, "MOST_BYTES", 1000)
    with pytest.raises(ns.NeurosimError, match="limit of 1,000 bytes"):
        read(gzip.compress(b" " * 10**6))


def lzw(data):
    """Unix compress's format, with one 9-bit code for each byte (for under 255 bytes)."""
    bits = sum(byte << 9 * place for place, byte in enumerate(data))
    return b"\x1f\x9d\x90" + bits.to_bytes((9 * len(data) + 7) // 8, "little")


@pytest.mark.parametrize(
    ("suffix", "pack"),
    [(".gz", gzip.compress), (".bz2", bz2.compress), (".Z", gzip.compress), (".Z", lzw)],
)
def test_compressed_files_with_or_without_their_suffix(tmp_path, suffix, pack):
    (tmp_path / f"set.ex{suffix}").write_bytes(pack(b"name: p i: 1 2;"))
    for name in ("set.ex", f"set.ex{suffix}"):
        examples = ns.Examples.from_lens(tmp_path / name, INPUTS)
        assert rows(examples.inputs).tolist() == [[0, 1, 1, 0]]


def test_procs_are_kept_and_reported(read):
    with pytest.warns(UserWarning, match="never run") as caught:
        examples = read("proc: {exec rm x}; proc: {puts [a]} 2 [1 proc: {b c}]; ;")
    assert caught[0].filename == __file__
    assert examples.labels["lens_set_proc"].tolist() == ["exec rm x"] * 2
    assert examples.labels["lens_proc"].tolist() == ["puts [a]", ""]
    assert examples.labels["lens_event_procs"].tolist() == [["", "b c"], [""]]


def test_times_become_ticks(read):
    assert read("i:0;").events is None
    assert read("i:0;", ticks_per_interval=4).events[0].ticks == 4
    examples = read("max:2 grace:.5; 2 [1 max:.6]; ;", ticks_per_interval=5)
    (event,) = examples.events
    assert (event.ticks, event.min_ticks, event.grace) == ("ticks", 0, 3)
    assert examples.labels["ticks"].tolist() == [[10, 3], [10]]
    with pytest.raises(ns.NeurosimError, match=r"max: 0\.5, which is not a whole number of ticks"):
        read("max:.5;;")
    with pytest.raises(ns.NeurosimError, match="ticks_per_interval, which in Lens would be 4"):
        read("max:2;;", ns.Layer("a", 2), ns.Layer("x", 2, ns.Logistic(), dt=0.25))


def test_a_file_runs_with_its_times_and_missing_targets(read):
    a, x = ns.Layer("a", 2), ns.Layer("x", 1, ns.Linear(), bias=False)
    network = ns.Network(ns.Projection(a, x, [[1], [10]]), scheduler=ns.Layerwise())
    examples = read(";2 [0 max:3] I: 1 2 T: - [1 max:2 grace:1] I: 3 T: 7;", a, x)
    sim = ns.Simulator(network)
    trace = sim.test(examples, record={"x": ns.Trace(x)})["x"]
    assert trace.ravel()[1:].tolist() == [21, 21, 21, 3, 3]
    assert sim.train(examples, ns.Backprop(0.01)).error[0] == (7 - 3) ** 2 / 2


def test_missing_inputs(read):
    a, b = ns.Layer("a", 2), ns.Layer("b", 2, ns.Linear())
    examples = read("defI:-; I: 1 - 2;", [a, b], None, missing_input=0.5)
    np.testing.assert_array_equal(rows(examples.inputs), [[1, 0.5, 2, N]])
    sim = ns.Simulator(ns.Network(ns.Projection(a, b), scheduler=ns.Layerwise()))
    with pytest.raises(ns.NeurosimError, match="missing value"):
        sim.test(read("name: p I: 1 -;", [a, b], None))


@pytest.mark.filterwarnings("ignore:.*Tcl code")
@pytest.mark.parametrize("name", ["out.ex", "out.ex.gz", "out.ex.bz2"])
def test_a_file_is_written_as_it_was_read(read, tmp_path, name):
    text = "proc:{p} min:1 defT:-; name:{a b} freq:.1 proc:q 2 [0 max:1.5 proc:{r;}] b:1; I:.3 .7;"
    examples = read(text, ticks_per_interval=4)
    examples.to_lens(tmp_path / name, ticks_per_interval=4)
    assert_same(
        examples, ns.Examples.from_lens(tmp_path / name, INPUTS, TARGETS, ticks_per_interval=4)
    )


VALUES = st.sampled_from([0, 0, 1, N]) | st.floats(width=32, allow_infinity=False)


@settings(max_examples=60)
@given(data=st.data(), lengths=st.lists(st.integers(1, 3), min_size=1, max_size=3))
def test_what_is_written_reads_back(read, data, lengths):
    text = st.text('ab1 -;#{}()[]"\\\n\r\xe9', max_size=5)
    layer, names = data.draw(text), [data.draw(text) for _ in lengths]
    sequences = [data.draw(arrays(np.float32, (count, 9), elements=VALUES)) for count in lengths]
    held = data.draw(arrays(np.float32, (len(lengths), 2), elements=VALUES))
    try:
        ns.Examples({layer: sequences}, {"x": held}, names=names).to_lens(read.path)
    except ns.NeurosimError as error:
        assert "cannot hold the text" in str(error)
        assert set("".join([layer, *names])) & set('{}()[]"\\#\r')
        return
    back = ns.Examples.from_lens(read.path, {layer: 9}, {"x": 2})
    assert back.names.tolist() == names
    np.testing.assert_array_equal(rows(back.inputs), np.concatenate(sequences))
    np.testing.assert_array_equal(rows(back.targets), np.repeat(held, lengths, axis=0))


@pytest.mark.parametrize(
    "changes",
    [
        {"events": [ns.Event("a", 1), ns.Event("b", 1)]},
        {"events": [ns.Event(targets=None)]},
        {"input_noise": {"a": ns.GaussianNoise(1)}},
        {"names": ["p)"]},
        {"labels": {"freq": [-1]}},
    ],
)
def test_what_lens_cannot_hold_is_refused_and_the_old_file_kept(tmp_path, changes):
    (path := tmp_path / "old.ex").write_text("old")
    with pytest.raises(ns.NeurosimError):
        ns.Examples({"a": [[1]]}, **changes).to_lens(path)
    assert path.read_text() == "old"


KEYWORDS = "I: T: B: i: t: b: name: freq: proc: max: min: grace: defI: defT: actI: actT:"
PIECES = [*KEYWORDS.split(), *';;;[](){}"\\*-#001123ax\n\xe9', "-1", ".5", "1e9", "nan"]


@settings(max_examples=400)
@given(st.lists(st.sampled_from(PIECES), max_size=12), st.sampled_from([" ", ""]))
def test_any_tokens_give_examples_or_a_message(read, pieces, space):
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        try:
            examples = read(space.join(pieces) + " ;", ticks_per_interval=2)
        except ns.NeurosimError as error:
            assert "set.ex" in str(error)
            return
        examples.to_lens(read.path, ticks_per_interval=2)
        back = ns.Examples.from_lens(read.path, INPUTS, TARGETS, ticks_per_interval=2)
    for side in ("inputs", "targets"):
        np.testing.assert_array_equal(rows(getattr(examples, side)), rows(getattr(back, side)))


@given(st.sampled_from([b"", b"\x1f\x8b", b"BZh9", b"\x1f\x9d\x90"]), st.binary(max_size=30))
@pytest.mark.filterwarnings("ignore")
def test_any_bytes_give_examples_or_a_message(read, start, rest):
    try:
        assert len(read(start + rest))
    except ns.NeurosimError as error:
        assert "set.ex" in str(error)


def show(path, *options, inputs="a:2,b:2", targets="x:2,y:1"):
    arguments = ["examples", str(path), "--inputs", inputs, "--targets", targets, *options]
    return CliRunner().invoke(group, arguments)


def test_the_command(tmp_path):
    (path := tmp_path / "set.ex").write_text("max:2; name:p freq:.1 proc:z 2 I:.1 t:{-} 2; ;")
    result = show(path, "--json")
    blank = {"input": [0, 0, 0, 0], "target": [0, 0, 0]}
    first = {"input": [0.1, 0, 0, 0], "target": [0, 0, None]}
    assert json.loads(result.stdout) == [
        {"name": "p", "freq": 0.1, "events": [first, blank]},
        {"name": None, "freq": 1, "events": [blank]},
    ]
    assert "never run" in result.stderr
    text = show(path).stdout
    assert "2 examples, 3 events" in text and "ticks 2" in text and "input  a  0.1 0" in text
    assert "needs just the size" in show(path, inputs="a").stderr
    assert "only for tables" in show(path, "--sheet", "one").stderr


def assert_reads_as(result, expected):
    found = json.loads(result.stdout)
    assert [each["name"] for each in found] == [each["name"] for each in expected]
    for ours, theirs in zip(found, expected, strict=True):
        assert ours["freq"] == pytest.approx(theirs["freq"], rel=1e-6)
        assert ours["events"] == theirs["events"]


@needs_reference
def test_every_case_that_lens_has_read(tmp_path):
    for name, case in json.loads((REFERENCE / "cases.json").read_bytes()).items():
        (path := tmp_path / f"{name}.ex").write_bytes(case["text"].encode())
        result = show(path, "--json")
        if case.get("ours") == "accept":
            assert result.exit_code == 0, name
        elif case.get("ours") == "refuse" or case["lens"] == "refuses":
            assert result.exit_code == 1, name
            assert f"{name}.ex, line " in result.stderr
        else:
            assert_reads_as(result, case["lens"])


@needs_reference
def test_other_modellers_files(tmp_path):
    paths = list(REFERENCE.glob("*.ex"))
    assert paths
    for path in paths:
        lens = json.loads(path.with_suffix(".json").read_bytes())
        sizes = [dict(lens[side]) for side in ("input_groups", "target_groups")]
        inputs, targets = (",".join(f"{k}:{v}" for k, v in side.items()) for side in sizes)
        assert_reads_as(show(path, "--json", inputs=inputs, targets=targets), lens["examples"])
        examples = ns.Examples.from_lens(path, *sizes)
        examples.to_lens(tmp_path / "copy.ex")
        assert_same(examples, ns.Examples.from_lens(tmp_path / "copy.ex", *sizes))
