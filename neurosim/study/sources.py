"""The files that a model is made from, so that an edit can be noticed."""

import ast
import hashlib
import os
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path
from types import FunctionType
from typing import Any

from neurosim.engine.bytecode import code_objects
from neurosim.engine.freezing import digest
from neurosim.study.fingerprint import fingerprint
from neurosim.study.model import Model
from neurosim.study.settings import parameters_of

BUNDLED = "neurosim.models."
NOT_DATA = (".py", ".png", ".pdf", ".svg", ".log")
DEEPEST = 4  # parts of a data file's path that are written apart
Definition = ast.FunctionDef


def file_of(model: Model) -> Path | None:
    """The file that defines the model's class. In a notebook there is none."""
    file = getattr(sys.modules.get(type(model).__module__), "__file__", None)
    return Path(file).resolve() if file and os.path.isfile(file) else None


def code_files(path: Path) -> dict[str, Path]:
    """This file and all the user's own code that it imports, by their names on Python's path."""
    roots, found, waiting = [path.parent, *_users_path()], {}, [(path.parent, path)]
    while waiting:
        root, file = waiting.pop(0)
        if (name := file.relative_to(root).as_posix()) not in found:
            found[name] = file
            waiting += [(r, each) for r in roots for each in _imported(file, r) if each.is_file()]
    return found


def _users_path() -> list[Path]:
    """The folders on Python's path, less those of Python itself and of installed packages."""
    folders = (Path(each).resolve() for each in sys.path if "-packages" not in each)
    return [each for each in folders if not each.is_relative_to(sysconfig.get_path("stdlib"))]


def _parse(file: Path) -> ast.Module:
    return ast.parse(file.read_bytes(), str(file))


def _imported(file: Path, root: Path) -> Iterator[Path]:
    for node in ast.walk(_parse(file)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            level, module = getattr(node, "level", 0), getattr(node, "module", None)
            for alias in node.names:
                place = file.parents[level - 1] if level else root
                dotted = f"{module}.{alias.name}" if module else alias.name
                parts = dotted.removeprefix(BUNDLED).split(".")
                for part in parts if parts[0] != "neurosim" else ():
                    if place.is_relative_to(root):
                        yield from (place / f"{part}.py", place / part / "__init__.py")
                    place /= part


def data_files(model: Model) -> dict[str, Path]:
    """The data files that the model's code or parameters name."""
    file = file_of(model)
    trees = map(_parse, code_files(file).values() if file else ())
    texts = [n.value for tree in trees for n in ast.walk(tree) if isinstance(n, ast.Constant)]
    for value in parameters_of(model).values():
        texts += value if isinstance(value, list | tuple) else [value]
    names = sorted({str(each) for each in texts if isinstance(each, str | Path)} - {"", ".", "/"})
    found: dict[str, Path] = {}
    for base in (
        *(file.parents[1:2] if file else ()),
        Path.cwd(),
        *([file.parent] if file else ()),
    ):
        folders = [Path()]
        for _ in range(DEEPEST):  # as in Path(__file__).parent / "data" / "pilot" / "words.csv"
            paths = sorted({folder / name for folder in folders for name in names})
            found |= {each.as_posix(): base / each for each in paths if _is_data(base / each)}
            folders = [each for each in paths if os.path.isdir(base / each)]
    return found


def _is_data(path: Path) -> bool:
    return os.path.isfile(path) and path.suffix.lower() not in NOT_DATA


def code_digests(model: Model) -> dict[str, str]:
    """A digest of each piece of code that the participants' results could depend on."""
    kind, file = type(model), file_of(model)
    files = code_files(file) if file else {}
    found = {name: digest(_without_report(each)) for name, each in files.items()}
    if file is None or "<locals>" in kind.__qualname__ or _is_outdated(kind, file):
        found[kind.__name__] = fingerprint(kind)
    return found


def _is_outdated(kind: type[Model], file: Path) -> bool:
    """Whether the file was edited after it was imported, as happens beside a notebook."""
    module = sys.modules[kind.__module__]
    written = set(code_objects(compile(file.read_bytes(), str(file), "exec")))
    members = (*vars(kind).values(), *vars(module).values())
    codes = (each.__code__ for each in members if isinstance(each, FunctionType))
    return any(code.co_filename == module.__file__ and code not in written for code in codes)


def data_digests(model: Model) -> dict[str, str]:
    found = {}
    for name, path in data_files(model).items():
        with path.open("rb") as file:
            found[name] = hashlib.file_digest(file, "sha256").hexdigest()[:24]
    return found


def _without_report(file: Path) -> list[bytes]:
    """The file's lines, less `report`, `scores` and the functions that only they use.

    Those run after the participants, so a figure can be mended without losing the study.
    """
    tree = _parse(file)
    classes = [node for node in tree.body if isinstance(node, ast.ClassDef)]
    methods = [node for each in classes for node in each.body if isinstance(node, Definition)]
    functions = [*methods, *(node for node in tree.body if isinstance(node, Definition))]
    mentions: dict[Any, set[int]] = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.Name | ast.Attribute):
            name = node.id if isinstance(node, ast.Name) else node.attr
            mentions.setdefault(name, set()).add(node.lineno)

    def lines(nodes: list[Definition]) -> set[int]:
        return {line for n in nodes for line in range(n.lineno, (n.end_lineno or 0) + 1)}

    def reach(roots: list[Definition], outside: set[int]) -> set[int]:
        reached, before = lines(roots) | outside, None
        while reached != before:
            before = reached
            reached = reached | lines(
                [f for f in functions if mentions.get(f.name, set()) & before]
            )
        return reached

    text = file.read_bytes().splitlines()
    afterwards = reach([each for each in methods if each.name in ("report", "scores")], set())
    needed = reach(
        [each for each in methods if each.name in ("network", "run")],
        set(range(1, len(text) + 1)) - afterwards,
    )
    return [line for number, line in enumerate(text, 1) if number in needed and line.strip()]
