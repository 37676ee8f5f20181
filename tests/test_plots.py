"""The plots draw the right numbers, keep users' text as text, and leave matplotlib as it was."""

import io
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import combinations

import matplotlib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.text import Text
from scipy import stats
from scipy.spatial.distance import pdist

import neurosim as ns
from neurosim import plots

AWKWARD = ["$\\nonsense{$", "_underscored"]  # bad mathtext, and a name that legends would drop
TABLE = pd.DataFrame(
    {"participant": [0, 0, 1, 1], "epoch": 1, AWKWARD[0]: AWKWARD * 2, "$\\x$": [1.0, 2, 4, 3]}
).assign(kind=AWKWARD * 2)


def awkward_network():
    first, second = ns.Layer(AWKWARD[0], 2), ns.Layer(AWKWARD[1], 2, ns.Logistic())
    return ns.Network(ns.Projection(first, second), scheduler=ns.Layerwise())


EVERY_PLOT = {
    "traces": lambda **to: plots.traces(np.eye(4), TABLE, AWKWARD[0], ylabel="$\\x$", **to),
    "learning_curves": lambda **to: plots.learning_curves(TABLE, by=AWKWARD[0], log=True, **to),
    "means": lambda **to: plots.means(TABLE, "$\\x$", [AWKWARD[0], "kind"], **to),
    "raster": lambda **to: plots.raster(np.eye(2), AWKWARD, steps=AWKWARD, label="$\\x$", **to),
    "hinton": lambda **to: plots.hinton([[1, -2], [0, 3]], AWKWARD, AWKWARD, **to),
    "trajectories": lambda **to: plots.trajectories(np.eye(4).reshape(2, 2, 4), AWKWARD, **to),
    "cluster_tree": lambda **to: plots.cluster_tree(np.eye(2), AWKWARD, AWKWARD, **to),
    "architecture": lambda **to: plots.architecture(awkward_network(), **to),
}


def saved(ax, kind):
    ax.figure.savefig(image := io.BytesIO(), format=kind, dpi=40)
    return image.getvalue()


@pytest.mark.parametrize("name", EVERY_PLOT)
def test_each_plot_saves_in_each_format_with_names_as_written(name):
    before, (figure, ax) = dict(matplotlib.rcParams.copy()), plots.subplots()
    assert EVERY_PLOT[name](ax=ax) is ax
    for kind, signature in {"png": b"\x89PNG", "pdf": b"%PDF", "svg": b"<?xml"}.items():
        assert saved(ax, kind).startswith(signature)
    lines = {line for text in figure.findobj(Text) for line in text.get_text().splitlines()}
    assert lines >= set(AWKWARD)
    assert dict(matplotlib.rcParams.copy()) == before


def test_threads_draw_what_the_main_thread_draws():
    def draw(name):
        return saved(EVERY_PLOT[name](), "png")

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(draw, EVERY_PLOT)) == list(map(draw, EVERY_PLOT))


def test_pyplot_is_never_imported():
    script = "import sys, neurosim as ns; ns.plots.raster([[1]]).figure._repr_png_()"
    script += "; assert 'matplotlib.pyplot' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True)


def band_at(ax, index, x):
    corners = ax.collections[index].get_paths()[0].vertices
    heights = corners[corners[:, 0] == x, 1]
    return heights.min(), heights.max()


def interval(sample):
    return stats.t.interval(0.95, len(sample) - 1, np.mean(sample), stats.sem(sample))


@settings(max_examples=10, deadline=None, derandomize=True)
@given(people=st.integers(1, 4), trials=st.integers(2, 5), seed=st.integers(0, 99))
def test_bands_are_over_participants_or_else_trials(people, trials, seed):
    values = np.random.default_rng(seed).normal(size=(people, 2 * trials, 3))
    labels = np.array(["b", "a"] * trials)
    table = pd.DataFrame(
        {"participant": np.arange(people).repeat(2 * trials), "kind": np.tile(labels, people)},
        index=np.tile(np.arange(2 * trials), people),  # as joined tables have
    )
    for ax in plots.traces(values, table, "kind"), plots.traces(values, by=labels):
        assert [text.get_text() for text in ax.get_legend().get_texts()] == ["a", "b"]
        for index, kind in enumerate("ab"):
            chosen = values[:, labels == kind]
            sample = chosen.mean(axis=1) if people > 1 else chosen[0]
            assert ax.lines[index].get_ydata() == pytest.approx(sample.mean(axis=0))
            assert band_at(ax, index, 2) == pytest.approx(interval(sample[:, 2]))


def test_conditions_keep_a_categorical_order_and_a_missing_label():
    ax = plots.traces(np.eye(3), by=pd.Categorical(["a", "b", None], ["b", "a"]))
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["b", "a", "nan"]
    assert [list(line.get_ydata()).index(1) for line in ax.lines] == [1, 0, 2]


def test_a_line_is_dotted_once_trials_have_ended():
    solid, dotted = plots.traces([[1, 2, np.nan, np.nan], [3, 4, 9, np.nan]]).lines
    np.testing.assert_array_equal(solid.get_ydata(), [2, 3, np.nan, np.nan])
    np.testing.assert_array_equal(dotted.get_ydata(), [2, 3, 9, np.nan])
    assert dotted.get_linestyle() == ":"


def test_learning_curves_show_each_score_at_its_own_epochs():
    network = awkward_network()
    examples = ns.Examples({AWKWARD[0]: np.eye(2)}, {AWKWARD[1]: np.eye(2)})
    history = ns.Simulator(network).train(
        examples, ns.Backprop(0.5), epochs=6, tests={"held out": examples}, test_every=3
    )
    error, held_out = plots.learning_curves(history).lines
    assert error.get_ydata() == pytest.approx(history.error)
    assert list(held_out.get_xdata()) == [3, 6]
    assert held_out.get_ydata() == pytest.approx(history.epochs["held out"].dropna().to_numpy())


def test_means_weigh_participants_equally_and_count_timeouts():
    rt = pd.array([10, 20, None, 30, 60], "Int64")
    table = pd.DataFrame(
        {"participant": [0, 0, 0, 1, 2], "kind": "a", "rt": rt, "rt_timeout": rt.isna()}
    )
    ax = plots.means(table, "rt", "kind")
    point, _, (bar,) = ax.containers[0]
    assert list(point.get_ydata()) == [35]
    assert bar.get_segments()[0][:, 1] == pytest.approx(interval([15, 30, 60]))
    assert [text.get_text() for text in ax.texts] == ["1 timed out"]


def test_a_raster_has_a_row_for_each_unit_and_centres_signed_values():
    values = np.array([[-1.0, 0, 3], [2, 1, 0]])
    ax = plots.raster(values, ns.Layer("layer", ["x", "y", "z"]))
    np.testing.assert_array_equal(ax.images[0].get_array(), values.T)
    assert ax.images[0].get_clim() == (-3, 3)
    assert [label.get_text() for label in ax.get_yticklabels()] == ["x", "y", "z"]


def test_hinton_areas_follow_the_weights():
    squares = plots.hinton([[0, 4], [-1, 0], [0, 0]]).collections[0]
    big, small = (path.get_extents() for path in squares.get_paths())
    assert big.width * big.height == pytest.approx(4 * small.width * small.height)
    assert big.get_points().mean(axis=0) == pytest.approx([1, 0])  # receiver 1, sender 0
    assert (squares.get_facecolor()[0] != squares.get_facecolor()[1]).any()


def test_trajectories_in_a_plane_keep_their_distances():
    rng = np.random.default_rng(0)
    flat, plane = rng.normal(size=(6, 2)), np.linalg.qr(rng.normal(size=(9, 2)))[0]
    states = np.vstack([flat @ plane.T + 5, np.full(9, np.nan)])
    assert pdist(plots.trajectories(states).lines[0].get_xydata()) == pytest.approx(pdist(flat))


def test_a_cluster_tree_joins_at_the_average_distance():
    ax = plots.cluster_tree([[0], [10], [1], [13]], ["a", "x", "b", "y"])
    assert [label.get_text() for label in ax.get_yticklabels()] == ["a", "b", "x", "y"]
    assert sorted({line.get_xdata()[-1] for line in ax.lines}) == [1, 3, 11]


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.sets(st.tuples(st.integers(0, 4), st.integers(0, 4)), min_size=1))
def test_any_architecture_gets_a_place_for_each_layer_and_an_arrow_for_each_projection(edges):
    layers = [ns.Layer(str(k), 2, ns.Linear()) for k in range(5)]
    projections = [ns.Projection(layers[a], layers[b]) for a, b in sorted(edges)]
    ax = plots.architecture(ns.Network(*layers, *projections, scheduler=ns.Synchronous()))
    boxes = [text for text in ax.texts if text.get_text()]
    assert all(a.get_position() != b.get_position() for a, b in combinations(boxes, 2))
    assert len(boxes) == 5
    assert len(ax.patches) + len(ax.texts) - len(boxes) == len(edges)


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda: plots.traces(np.eye(3), TABLE), "4 rows, but the traces hold 3"),
        (lambda: plots.traces(np.eye(4), TABLE, "knd"), "Did you mean 'kind'"),
        (lambda: plots.traces(np.eye(4), by="kind"), "one entry for each of the 4 trials"),
        (lambda: plots.traces(np.ones((2, 5, 3))), "choose a unit"),
        (lambda: plots.learning_curves(TABLE), "two rows for one epoch"),
        (lambda: plots.means(TABLE, "kind", "epoch"), "no mean"),
        (lambda: plots.raster(np.zeros((2, 3, 4))), "ticks x units"),
        (lambda: plots.raster(np.eye(2), ["one"]), "each of the 2 units"),
        (lambda: plots.raster(np.eye(2), ax=plots.subplots(2)[1]), "one matplotlib Axes"),
        (lambda: plots.hinton(np.zeros((600, 600))), "limit is 250,000"),
        (lambda: plots.hinton([[np.nan]]), "finite"),
        (lambda: plots.cluster_tree([[1], [np.nan]], AWKWARD), "cannot be clustered"),
        (lambda: plots.trajectories(np.ones((5, 1))), "two units"),
        (lambda: plots.architecture("network"), "ns.Network"),
    ],
)
def test_bad_input_is_named(draw, message):
    with pytest.raises(ns.NeurosimError, match=message):
        draw()
