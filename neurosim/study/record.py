"""A run's record, run.json: what it was run with, and whether another run is the same."""

import json
import os
import platform
from importlib.metadata import version
from pathlib import Path
from typing import Any

import neurosim
from neurosim.errors import NeurosimError
from neurosim.study.loading import find_model, load_model, name_of
from neurosim.study.model import Model
from neurosim.study.settings import fields_of, parameters_of, plain
from neurosim.study.sources import BUNDLED, code_digests, data_digests, file_of

FORMAT = 1
RECORD = "run.json"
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
