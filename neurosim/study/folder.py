"""A run's folder: what it was run with, each finished participant, and the tables."""

import glob
import itertools
import json
import os
import platform
import shutil
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

import filelock

import neurosim
from neurosim.data.tables import write_table
from neurosim.errors import NeurosimError
from neurosim.study.loading import find_model, load_model, name_of
from neurosim.study.model import Model
from neurosim.study.settings import fields_of, parameters_of, plain
from neurosim.study.sources import BUNDLED, code_digests, data_digests, file_of

FORMAT = 1
RECORD = "run.json"
INNER = ("participants", "checkpoints", "cells")  # the folders within, which are wholly ours
OUTPUTS = (".csv", ".npy", ".png")
LIBRARIES = ("numpy", "numba", "scipy", "pandas")


def record_of(model: Model, seed: int, participants: int) -> dict[str, Any]:
    """What run.json says at the start."""
    file, is_bundled = file_of(model), type(model).__module__.startswith(BUNDLED)
    versions = {"neurosim": neurosim.__version__, "python": platform.python_version()}
    return {
        "format": FORMAT,
        "model": name_of(model),
        "class": type(model).__name__,
        "file": str(file) if file and not is_bundled else None,
        "parameters": plain(parameters_of(model)),
        "seed": int(seed),
        "participants": int(participants),
        "versions": versions | {name: version(name) for name in LIBRARIES},
        "code": code_digests(model),
        "data": data_digests(model),
        "finished": False,
        "failed": {},
        "files": [],
    }


def difference(old: dict[str, Any], new: dict[str, Any]) -> str | None:
    """Why the new run cannot carry on from the old one, if it cannot."""
    if ("grid" in old) != ("grid" in new):
        return "it is a sweep" if "grid" in old else "it is not a sweep"
    if (old["model"], old["class"]) != (new["model"], new["class"]):
        return f"its model is {old['model']} ({old['class']})"
    for name in sorted(old["code"] | new["code"] | old["data"]):
        was, now = old["code"] | old["data"], old["data"] | new["code"] | new["data"]
        if was.get(name) != now.get(name):
            return f"{name} has been edited since"
    was, now = (
        each["parameters"] | {"the seed": each["seed"], "neurosim": each["versions"]["neurosim"]}
        for each in (old, new)
    )
    for name in was | now:
        if was.get(name) != now.get(name):
            return f"{name} was {was.get(name)!s:.80}, and is now {now.get(name)!s:.80}"
    for name in old.get("grid", {}) | new.get("grid", {}):
        before, after = old["grid"].get(name, []), new["grid"].get(name, [])
        if not before or any(value not in after for value in before):
            return f"its grid has {name}={before}" if before else f"it does not vary {name}"
    if old["files"] and old["participants"] > new["participants"]:
        return f"it has {old['participants']} participants, more than {new['participants']}"
    return None


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A place to write, which takes the file's place only once it is whole and on the disk."""
    draft = path.with_name(f".{path.stem}.{os.getpid()}.draft{path.suffix}")
    try:
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise NeurosimError(
            f"Could not write {path}: {error.strerror or error}. Finished participants are safe, "
            "and the same command will carry on from them."
        ) from None
    finally:
        draft.unlink(missing_ok=True)


def is_run(path: str | os.PathLike[str]) -> bool:
    return os.path.isfile(Path(path, RECORD))


def read_record(folder: Path) -> dict[str, Any]:
    if not is_run(folder):
        raise NeurosimError(f"{folder} is not a run's folder: it has no {RECORD}.")
    try:
        record = json.loads((folder / RECORD).read_bytes())
        if record["format"] == FORMAT:
            difference(record, record)  # reads every key that is needed
            return record
    except (ValueError, KeyError, TypeError):
        raise NeurosimError(f"{folder / RECORD} is damaged, or is not neurosim's.") from None
    raise NeurosimError(f"{folder} has format {record['format']}; this neurosim reads {FORMAT}.")


def obstacle(folder: Path, record: dict[str, Any]) -> str | None:
    """What stops this run from using this folder, if anything does."""
    if is_run(folder):
        reason = difference(read_record(folder), record)
        if not any(any(folder.glob(f"**/{inner}/**/*.npz")) for inner in INNER[:2]):
            reason = reason if read_record(folder)["files"] else None  # there is nothing to lose
        return reason and f"{folder} holds another run: {reason}"
    if folder.exists() and not folder.is_dir():
        return f"{folder} is a file"
    for each in sorted(folder.glob("[!.]*")):
        if each.suffix in OUTPUTS or each.name in (*INNER, "report.txt"):
            return f"{folder} is not a run's folder, and holds {each.name}"
    return None


def free_folder(stem: Path, record: dict[str, Any]) -> Path:
    """STEM, STEM-2, ...: the one that this run can carry on in, or else the first unused one."""
    for place in (stem, *sorted(stem.parent.glob(f"{glob.escape(stem.name)}-[0-9]*"))):
        with suppress(NeurosimError):
            if not difference(read_record(place), record):
                return place
    for number in itertools.count(1):
        place = Path(f"{stem}-{number}") if number > 1 else stem
        with suppress(NeurosimError):
            if not obstacle(place, record):
                with _locked(place) if is_run(place) else nullcontext():
                    break
    return place


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    try:
        lock = filelock.FileLock(folder / ".lock").acquire(timeout=0)
    except filelock.Timeout:
        raise NeurosimError(f"Another run is using {folder} now.") from None
    with lock:
        yield


class Folder:
    """Finished participants, on disk. `claim` it before anything else."""

    def __init__(self, path: str | os.PathLike[str], record: dict[str, Any]) -> None:
        self.path, self.record = Path(path), record

    @contextmanager
    def claim(self, overwrite: bool = False) -> Iterator[None]:
        """Keep other processes out, and refuse to mix this run with another."""
        self._refuse_others(overwrite)
        self.path.mkdir(parents=True, exist_ok=True)
        with _locked(self.path):
            self.open(overwrite)
            yield
            with suppress(OSError):  # unless a participant who failed has left one
                (self.path / "checkpoints").rmdir()

    def _refuse_others(self, overwrite: bool) -> None:
        if not (overwrite and is_run(self.path)) and (reason := obstacle(self.path, self.record)):
            remedy = ", or --overwrite to replace that run" if is_run(self.path) else ""
            raise NeurosimError(f"{reason}. Use --out to choose another folder{remedy}.")

    def open(self, overwrite: bool = False) -> None:
        """Begin, or carry on. This folder, or the sweep's that it is in, must be claimed."""
        self._refuse_others(overwrite)
        if is_run(self.path):
            old = read_record(self.path)
            self.record["files"] = old["files"]
            if overwrite or difference(old, self.record):
                self.clear_outputs()
                for name in INNER:
                    if (self.path / name).exists():
                        shutil.rmtree(self.path / name)
            else:
                self.record["data"] = old["data"]
        self.path.mkdir(parents=True, exist_ok=True)
        for draft in (*self.path.glob(".*.draft.*"), *self.path.glob("*/.*.draft.*")):
            draft.unlink()  # left by a process that was killed
        self.note()

    def note(self, **changes: Any) -> None:
        self.record |= changes
        with replacing(self.path / RECORD) as draft:
            draft.write_text(json.dumps(self.record, indent=2) + "\n", encoding="utf-8")

    def clear_outputs(self) -> None:
        for name in self.record["files"]:
            (self.path / Path(name).name).unlink(missing_ok=True)
        self.record["files"] = []

    @contextmanager
    def output(self, name: str) -> Iterator[Path]:
        """A place to write one of the run's tables or figures."""
        if name not in self.record["files"]:
            self.note(files=[*self.record["files"], name])
        with replacing(self.path / name) as draft:
            yield draft

    def write(self, name: str, table: Any) -> None:
        with self.output(f"{name}.csv") as draft:
            write_table(table, draft)

    def draw(self, name: str, figure: Any) -> None:
        with self.output(f"{name}.png") as draft:
            figure.savefig(draft, dpi=200)

    def _file(self, participant: int) -> Path:
        return self.path / "participants" / f"{participant:05}.npz"

    def checkpoints(self, participant: int) -> Path:
        return self.path.resolve() / "checkpoints" / str(participant)

    def __contains__(self, participant: int) -> bool:
        """Whether this participant has finished. One whose file is damaged is run again."""
        try:
            with zipfile.ZipFile(self._file(participant)) as file:
                return file.testzip() is None
        except (FileNotFoundError, zipfile.BadZipFile):
            return False

    def __getitem__(self, participant: int) -> bytes:
        return self._file(participant).read_bytes()

    def __setitem__(self, participant: int, outcome: bytes) -> None:
        with replacing(self._file(participant)) as draft:
            draft.parent.mkdir(exist_ok=True)
            draft.write_bytes(outcome)
        shutil.rmtree(self.checkpoints(participant), ignore_errors=True)


def load_run(folder: str | os.PathLike[str]) -> tuple[Model, int, int]:
    """The model that made a run, with its parameters; the seed; and how many participants ran."""
    record = read_record(Path(folder))
    if "grid" in record:
        raise NeurosimError(f"{folder} is a sweep; give one of the folders in its cells/.")
    place = record["file"] or record["model"]
    if place == record["class"]:
        raise NeurosimError(f"The model of {folder} was not in a file, so it cannot be rebuilt.")
    kind = find_model(f"{place}:{record['class']}")
    defaults = {name: field.default for name, field in fields_of(kind).items()}
    model = load_model(kind, {
        name: tuple(value) if isinstance(defaults[name], tuple) else value
        for name, value in record["parameters"].items()
        if name in defaults and plain(defaults[name]) != value
    })  # fmt: skip
    if reason := difference(record, record_of(model, record["seed"], record["participants"])):
        raise NeurosimError(f"The run in {folder} cannot be replayed: {reason}.")
    return model, record["seed"], record["participants"]
