"""A simulator as a file: a ZIP of one JSON header and named NumPy arrays. See docs/saving.md."""

import io
import json
import os
import zipfile
import zlib
from typing import TYPE_CHECKING, Any

import numpy as np

import neurosim
from neurosim.data.files import replacing
from neurosim.engine.arena import Array
from neurosim.errors import NeurosimError
from neurosim.network import Network
from neurosim.parameters import Schedule, require_whole

if TYPE_CHECKING:
    from neurosim.simulator.simulator import Simulator

FORMAT, VERSION, HEADER = "neurosim.simulator", 1, "header.json"

# The file's names, and the arena's. The first may change only with VERSION; the second, freely.
COUNTERS = {"epochs": "epochs", "trials": "trials", "stream_ticks": "clock/age"}
BY_PROJECTION = {
    "weights/": "weights/",
    "connected/": "mask/",
    "optimiser/": "optimiser/",
    "damage/cut/": "cut/",
    "damage/severed/": "severed/",
    "damage/scale/": "scale/",
    "damage/noise/": "noise/",
    "damage/before/": "intact/",
    "damage/after/": "damaged/",
}
BY_LAYER = {
    "held/": "held/",
    "clamped/": "clamp/",
    "damage/units/": "dead/",
}
FOLDERS = BY_PROJECTION | BY_LAYER | {"stream/activity/": "layer/", "stream/history/": "history/"}


def architecture(network: Network) -> dict[str, dict[str, dict[str, Any]]]:
    """What must be the same for saved arrays to mean the same."""
    layers = {
        name: {
            "size": layer.size,
            "unit": layer.unit and type(layer.unit).__name__,
            "unit names": layer.names and list(layer.names),
            "context of": getattr(getattr(layer, "of", None), "name", None),
        }
        for name, layer in network.layers.items()
    }
    projections = {
        name: {
            "sender": None if each.is_bias else each.sender.name,
            "receiver": each.receiver.name,
            "symmetric": bool(each.symmetric),
            "self_connections": bool(each.self_connections),
            "one_to_one": bool(each.one_to_one),
            "density": float(each.density),
            "mask checksum": None if each.mask is None else zlib.crc32((each.mask != 0).tobytes()),
        }
        for name, each in network.projections.items()
    }
    return {"layer": layers, "projection": projections}


def save(sim: "Simulator", path: str | os.PathLike[str]) -> None:
    for name in sim.network.projections:
        if not np.isfinite(sim.arena.arrays[f"weights/{name}"]).all():
            raise NeurosimError(f"Nothing was saved: the weights of {name!r} are not finite.")
    lasting = sim.arena.arrays
    counters = {key: lasting[name].item() for key, name in COUNTERS.items() if name in lasting}
    names = {ours: theirs for theirs, ours in FOLDERS.items()}
    arrays = {_renamed(n, names): each for n, each in lasting.items() if n not in COUNTERS.values()}
    header = {
        "format": FORMAT,
        "version": VERSION,
        "neurosim": neurosim.__version__,
        "seed": sim.seed,
        "participant": sim.participant,
        "counters": counters,
        "settings": {name: _to_json(value) for name, value in sim.settings.items()},
        "architecture": architecture(sim.network),
        "arrays": sorted(arrays),
    }
    with replacing(path) as draft, zipfile.ZipFile(draft, "w") as archive:
        archive.writestr(zipfile.ZipInfo(HEADER), json.dumps(header, indent=1))
        for name in sorted(arrays):
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, np.ascontiguousarray(arrays[name]), allow_pickle=False)


def restore(sim: "Simulator", path: str | os.PathLike[str]) -> None:
    """Make a new simulator into the saved one."""
    try:
        with open(path, "rb") as file:
            _read(sim, file)
    except NeurosimError as error:
        raise NeurosimError(f"Cannot load {path}. {error}") from None
    except OSError as error:
        raise NeurosimError(f"Cannot load {path}: {error.strerror or error}.") from None
    except Exception as error:  # the readers of ZIP, JSON and NumPy each have many of their own
        raise NeurosimError(
            f"Cannot load {path}. It is damaged, or is not a saved simulator "
            f"({type(error).__name__}: {error})."
        ) from None


def _read(sim: "Simulator", file: Any) -> None:
    archive, size = zipfile.ZipFile(file), os.fstat(file.fileno()).st_size
    if sum(member.file_size for member in archive.infolist()) > size:
        raise ValueError("it holds more than its own size, and saved files are not compressed")
    header = json.loads(archive.read(HEADER))
    if header["format"] != FORMAT:
        raise ValueError(f"its format is {header['format']!r}")
    if header["version"] != VERSION:
        raise NeurosimError(
            f"It is in version {header['version']} of the format, from neurosim "
            f"{header.get('neurosim')}; this neurosim reads version {VERSION}. Upgrade to load it."
        )
    if differences := _differences(header["architecture"], architecture(sim.network)):
        raise NeurosimError(f"It is of another architecture: {'; '.join(differences[:5])}.")

    arrays = {}
    for name in header["arrays"]:  # each is read whole, so that its checksum is tested
        values = np.load(io.BytesIO(archive.read(f"{name}.npy")), allow_pickle=False)
        _check(sim.network, name, values)
        arrays[_renamed(name, FOLDERS)] = values
    for name, projection in sim.network.projections.items():
        projection.check(arrays[f"weights/{name}"])
    numbers = header["counters"] | {key: header[key] for key in ("seed", "participant")}
    for key, value in numbers.items():
        require_whole(key, value)
    for key, count in header["counters"].items():
        arrays[COUNTERS[key]] = np.array([[count]], np.int64)
    sim.seed, sim.participant = header["seed"], header["participant"]
    sim.arena.restore(arrays)
    for name, value in header["settings"].items():
        sim.set(name, _from_json(value))


def _renamed(name: str, folders: dict[str, str]) -> str:
    for old, new in folders.items():
        if name.startswith(old):
            return new + name.removeprefix(old)
    raise KeyError(f"the format has no place for {name!r}")


def _check(network: Network, name: str, values: Array) -> None:
    """Compiled code trusts an array's type and shape, so they must be those of its part."""
    shapes = {f + n: each.shape for f in BY_PROJECTION for n, each in network.projections.items()}
    shapes |= {f + n: (1, each.size) for f in BY_LAYER for n, each in network.layers.items()}
    fits = any(f"{name}/".startswith(f"{k}/") and values.shape == s for k, s in shapes.items())
    dtype: Any = np.float32
    if name.startswith("optimiser/") and name.endswith("/updates"):
        fits, dtype = values.shape == (1, 1), np.int64
    elif name.startswith("stream/"):  # a run starts afresh where the shape is not what it needs
        fits, dtype = True, np.int64 if name.startswith("stream/history/log/") else dtype
    if values.dtype != dtype or not fits:
        raise ValueError(f"array {name!r} cannot be {values.dtype} of shape {values.shape}")


def _differences(saved: dict[str, Any], given: dict[str, Any]) -> list[str]:
    found = []
    for kind, parts in given.items():
        found += [f"the network has no {kind} {n!r}" for n in saved[kind] if n not in parts]
        for name, part in parts.items():
            if (old := saved[kind].get(name)) is None:
                found.append(f"the file has no {kind} {name!r}")
                continue
            for key in [key for key in part if old[key] != part[key]][:1]:
                was, now = _first_difference(old[key], part[key])
                found.append(
                    f"{kind} {name!r} has {key} {was} in the file, but {now} in the network"
                )
    return found


def _first_difference(old: Any, new: Any) -> tuple[str, ...]:
    """Lists of names can be long, so show only where they part."""
    if isinstance(old, list) and isinstance(new, list):
        return next((repr(a), repr(b)) for a, b in zip(old, new, strict=True) if a != b)
    return tuple(f"{e[0]!r}, ..." if isinstance(e, list) else repr(e) for e in (old, new))


def _to_json(value: Any) -> Any:
    if not isinstance(value, Schedule):
        return np.asarray(value).tolist()
    points = [[int(time), _to_json(each)] for time, each in value.values.items()]
    return {"schedule": points, "per": value.per, "interpolate": bool(value.interpolate)}


def _from_json(value: Any) -> Any:
    if isinstance(value, dict):
        return Schedule(dict(value["schedule"]), value["per"], value["interpolate"])
    return value
