"""The prompt and the dashboard, in a pseudo-terminal, through a pipe and in a notebook."""

import io
import os
import sys
import time
from pathlib import Path

import debugged
import nbformat
import numpy as np
import pandas as pd
import pexpect
import pyte
import pytest
from click.testing import CliRunner
from nbclient import NotebookClient
from rich.console import Console

import neurosim as ns
from neurosim.cli import group

MODEL = debugged.__file__


class Terminal:
    def __init__(self, home, *arguments, **variables):
        self.screen = pyte.Screen(80, 60)
        self.stream = pyte.Stream(self.screen)
        variables |= {"TERM": "xterm-256color", "XDG_CONFIG_HOME": str(home), "COLUMNS": "80"}
        self.child = pexpect.spawn(
            sys.executable, ["-c", "from neurosim.cli import main; main()", "debug", *arguments],
            env=os.environ | variables, dimensions=(60, 80), encoding="utf-8",
        )  # fmt: skip
        self.screen.write_process_input = self.child.send

    def wait_for(self, *texts):
        """Until the screen has these, and the cursor's line begins with the last."""
        deadline = time.monotonic() + 200
        while True:
            line = self.screen.display[self.screen.cursor.y]
            if all(text in "\n".join(self.screen.display) for text in texts) and line.startswith(
                texts[-1]
            ):
                return
            assert time.monotonic() < deadline, "\n".join(self.screen.display)
            if self.child.expect([r"(?s).+", pexpect.TIMEOUT], timeout=1) == 0:
                self.stream.feed(self.child.after)

    def type(self, keys, *expected):
        self.child.send(keys)
        self.wait_for(*expected, "(neurosim)")

    @property
    def colours(self):
        return {cell.fg for row in self.screen.buffer.values() for cell in row.values()}


def test_a_session_in_a_terminal(tmp_path):
    terminal = Terminal(tmp_path, MODEL, "--item", "ant", "--set", f"ticks={10**12}")
    with terminal.child:
        terminal.wait_for("item 'ant', tick 0", "(neurosim)")
        terminal.type("step 5\r", "tick 5")
        terminal.type("\r", "tick 10")  # Enter repeats
        terminal.type("bakc\r", "Did you mean 'back'")
        terminal.type("\x1b[A\x1b[A", "(neurosim) step 5 ")  # history
        terminal.type("\r", "tick 15")
        terminal.type("show mea\t", "show meaning")  # completion
        terminal.type("\r", "meaning: 12 units", "target")
        terminal.child.send("continue\r")
        terminal.wait_for("Running in testing")
        terminal.type("\x03", "Interrupted.")
        terminal.type("goto tick 7\r", "tick 7\x20")
        terminal.type("half a line\x03", "half a line")
        terminal.type("print tick\r", "tick = 7")
        assert len(terminal.colours) > 1
        terminal.child.send("quit\r")
        terminal.child.expect(pexpect.EOF)
    assert terminal.child.exitstatus == 0

    terminal = Terminal(tmp_path, MODEL, NO_COLOR="1")
    with terminal.child:
        terminal.wait_for("(neurosim)")
        terminal.type("\x1b[A\x1b[A", "print tick")  # from the last session
        terminal.type("\x15clamp meaning[0] = 1\r", "Edit 1")
        terminal.type("show meaning\r", "████")
        assert terminal.colours == {"default"}


def script(*arguments, commands=""):
    return CliRunner().invoke(group, list(map(str, arguments)), input=commands)


def test_a_finished_run_replays_from_its_folder(tmp_path):
    options = ["--participants", 2, "--seed", 5, "--set", "ticks=90", "--out", tmp_path]
    assert script("run", MODEL, *options).exit_code == 0
    trials = pd.read_csv(tmp_path / "words.csv").query("participant == 1").dropna()
    assert trials.rt.nunique() > 1
    for row in trials.itertuples():
        place = ["--participant", 1, "--item", row.item, "--repeat", row.repeat]
        commands = "# the decision\nbreak meaning.count_above(0.5) >= 2\n\nc\np tick\n"
        done = script("debug", tmp_path, *place, commands=commands)
        assert done.exit_code == 0 and f"tick = {row.rt:.0f}\n" in done.output
    assert "participants 0 to 1" in script("debug", tmp_path, "--participant", 2).output
    assert "its own --seed" in script("debug", tmp_path, "--seed", 0).output


def test_edits_and_watches_carry_from_training_to_the_test():
    commands = "watch meaning.sum()\nlesion form->meaning\nwhat\nnext run\nfinish\nnext run\n"
    done = script("debug", MODEL, "--epoch", 4, commands=commands)
    assert "train: epoch 4" in done.output and "no more runs" in done.output
    assert "tick 60 (end of trial)\nmeaning.sum() = 0\n" in done.output
    assert done.exit_code == 1 and "1 of the commands failed" in done.output


@pytest.mark.parametrize(
    ("options", "message"),
    [(["--item", "dgo"], "Did you mean 'dog'"), (["--epoch", 21], "trains for 20")],
)
def test_a_place_that_is_never_reached(options, message):
    done = script("debug", MODEL, *options)
    assert done.exit_code == 1 and message in done.output


@pytest.mark.parametrize("kind", [debugged.elman, debugged.through_time])
def test_the_dashboard_draws_and_changes_nothing(kind, capsys):
    def train(**more):
        sim, arguments, options = kind()
        return sim.train(*arguments, **options, tests={"held out": arguments[0]}, **more)

    console = Console(file=io.StringIO(), force_terminal=True, width=80)
    history = train(watch=ns.Dashboard("meaning", peak="meaning.max()", console=console))
    screen = pyte.Screen(80, 24)
    pyte.Stream(screen).feed(console.file.getvalue().replace("\n", "\r\n"))
    rows = {line[:8].strip(): line for line in screen.display}
    assert {"train", "error", "held out", "meaning", "peak"} <= rows.keys()
    assert f"{history.error[-1]:.3g}" in rows["error"] and "nan" not in rows["peak"]
    quiet = train(watch=ns.Dashboard("meaning"))
    assert capsys.readouterr() == ("", "")
    np.testing.assert_array_equal(history["x"], quiet["x"])
    np.testing.assert_array_equal(history.error, quiet.error)


def test_views_render_in_a_notebook():
    cells = [
        "import neurosim as ns, debugged\nsim = debugged.trained_attractor()",
        "results = sim.test(debugged.WORDS, ticks=9, watch=ns.Dashboard('meaning'))",
        "debugger = results.replay(item='cat')\ndebugger.step(4)",
        "debugger.show('meaning')",
    ]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    NotebookClient(notebook, timeout=200).execute(cwd=str(Path(MODEL).parent))
    expected = ["4 of 4 trials", "tick 4", "12 units"]
    for cell, text in zip(notebook.cells[1:], expected, strict=True):
        (output,) = cell.outputs
        assert text in output.data["text/html"] and text in output.data["text/plain"]
