"""The manual runs as written, covers every public name, and builds."""

import os
import re
import shutil
import subprocess
import sys
from itertools import takewhile
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

import neurosim as ns

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
NEUROSIM_COMMAND = re.compile(r"(^|\| *)neurosim ", re.MULTILINE)
PROMPT = "(neurosim) "
SETUP_COMMAND = re.compile(r"^\S*(pip|make|git|sbatch) ", re.MULTILINE)


def script_of(text, shell=True):
    """A page's blocks as one program, in which each line keeps its number on the page.

    A console block that shows a neurosim command is run too, with all that is typed at its prompt.
    """
    blocks = [each for each in MarkdownIt().parse(text) if each.type == "fence"]
    lines = []
    for index, block in enumerate(blocks):
        code, typed = block.content, ""
        if block.info == "console" and code.startswith("$ neurosim "):
            rest = takewhile(lambda each: each.content.startswith(PROMPT), blocks[index + 1 :])
            shown = "".join(each.content for each in (block, *rest)).splitlines(keepends=True)
            typed = "".join(line[len(PROMPT) :] for line in shown if line.startswith(PROMPT))
            code = code.replace("\\\n", "").splitlines()[0].removeprefix("$ ")
        elif block.info not in ("python", "sh"):
            continue
        if block.info == "python":
            steps = ["", *code.splitlines()]
        elif shell and NEUROSIM_COMMAND.search(code):
            assert not SETUP_COMMAND.search(code), f"Mark this block as console:\n{code}"
            command = ["bash", "-e", "-o", "pipefail", "-c", code]
            steps = [f"__import__('subprocess').run({command}, input={typed.encode()}, check=True)"]
        else:
            continue
        lines += [""] * (block.map[0] - len(lines)) + steps
    return "\n".join(lines)


def run_page(text, folder):
    shutil.copytree(ROOT / "examples", folder / "examples")
    (folder / "page.py").write_text(script_of(text), encoding="utf-8")
    (folder / "tutorial.py").write_text(script_of(text, shell=False), encoding="utf-8")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    return subprocess.run(
        [sys.executable, "page.py"], cwd=folder, env=os.environ | {"PATH": path},
        stdin=subprocess.DEVNULL, capture_output=True, text=True,
    )  # fmt: skip


@pytest.mark.timeout(900)  # with nothing cached, a page may compile most of the library
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_page_runs_as_written(page, tmp_path):
    done = run_page(page.read_text(encoding="utf-8"), tmp_path)
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr
    assert "SlowCodeWarning" not in done.stderr


@pytest.mark.parametrize(
    "block",
    [
        "python\nundefined",
        "sh\nneurosim no-such-command",
        "console\n$ neurosim debug examples/xor.py --train\n```\n\n```console\n(neurosim) nonsense",
    ],
)
def test_a_broken_block_fails_at_its_line(block, tmp_path):
    done = run_page(f"# Title\n\n```{block}\n```\n", tmp_path)
    assert done.returncode != 0
    assert re.search(r'page\.py", line [34]', done.stderr)


def test_the_reference_holds_every_public_name_and_no_other():
    listed = re.findall(r"^::: (\S+)", (ROOT / "docs" / "api.md").read_text("utf-8"), re.MULTILINE)
    public = {f"neurosim.{name}": getattr(ns, name) for name in ns.__all__ if name != "plots"}
    public |= {f"neurosim.plots.{name}": getattr(ns.plots, name) for name in ns.plots.__all__}
    assert {name for name in listed if name.split(".")[-2] in ("neurosim", "plots")} == set(public)
    assert [name for name, each in public.items() if not each.__doc__] == []


def test_the_site_builds_without_a_warning(tmp_path):
    command = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", str(tmp_path)]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "A group of units of one kind" in (tmp_path / "api" / "index.html").read_text("utf-8")
