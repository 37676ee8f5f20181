"""A run's folder: each finished participant, and then the tables and figures."""

import glob
import itertools
import json
import os
import shutil
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

import filelock

from neurosim.data.files import DRAFTS, replacing
from neurosim.data.tables import write_table
from neurosim.errors import NeurosimError
from neurosim.study.record import RECORD, difference, is_run, read_record

INNER = ("participants", "checkpoints", "cells")  # the folders within
OUTPUTS = (".csv", ".npy", ".png")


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
                self.discard()
            else:
                self.record["data"] = old["data"]
        self.path.mkdir(parents=True, exist_ok=True)
        for draft in (*self.path.glob(DRAFTS), *self.path.glob(f"participants/{DRAFTS}")):
            draft.unlink()  # left by a process that was killed
        self.note()

    def discard(self) -> None:
        """Delete what this run wrote, and nothing that the user has put beside it."""
        self.clear_outputs()
        for cell in filter(is_run, list(self.path.glob("cells/*"))):
            Folder(cell, read_record(cell)).discard()
            (cell / RECORD).unlink()
            with suppress(OSError):
                cell.rmdir()
        for pattern in ("participants/[0-9]*.npz", "checkpoints/[0-9]*/[0-9]*.npz"):
            for file in list(self.path.glob(pattern)):
                file.unlink()
        for folder in (*self.path.glob("checkpoints/*"), *(self.path / name for name in INNER)):
            with suppress(OSError):  # unless it is empty
                folder.rmdir()

    def note(self, **changes: Any) -> None:
        self.record |= changes
        with replacing(self.path / RECORD) as draft:
            draft.write_text(json.dumps(self.record, indent=2) + "\n", encoding="utf-8")

    def clear_outputs(self) -> None:
        for name in self.record["files"]:
            (self.path / Path(name).name).unlink(missing_ok=True)
        self.record["files"] = []

    def output(self, name: str) -> Path:
        """Where to write one of the run's tables or figures, which the record then lists."""
        if name not in self.record["files"]:
            if (self.path / name).exists():
                raise NeurosimError(
                    f"{self.path / name} is not this run's. Move it, and give the same command."
                )
            self.note(files=[*self.record["files"], name])
        return self.path / name

    def write(self, name: str, table: Any) -> None:
        write_table(table, self.output(f"{name}.csv"))

    def draw(self, name: str, figure: Any) -> None:
        with replacing(self.output(f"{name}.png")) as draft:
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
        try:
            with replacing(self._file(participant)) as draft:
                draft.parent.mkdir(exist_ok=True)
                draft.write_bytes(outcome)
        except NeurosimError as error:
            advice = "Finished participants are safe, and the same command will carry on from them."
            raise NeurosimError(f"{error} {advice}") from None
        shutil.rmtree(self.checkpoints(participant), ignore_errors=True)
