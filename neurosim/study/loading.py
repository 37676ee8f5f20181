"""Finding a model by name or path."""

import importlib
import os
import pkgutil
import sys
import types
from pathlib import Path

import attrs

from neurosim.engine.freezing import digest
from neurosim.errors import NeurosimError, look_up, unknown
from neurosim.study.model import Model
from neurosim.study.settings import Settings, configure, fields_of
from neurosim.study.sources import BUNDLED, code_files, file_of

ModelLike = Model | type[Model] | str | os.PathLike[str]


def bundled() -> list[str]:
    """The names of the models that come with neurosim."""
    package = importlib.import_module(BUNDLED.rstrip("."))
    return [each.name for each in pkgutil.iter_modules(package.__path__) if each.name[0] != "_"]


def load_model(model: ModelLike, settings: Settings = ()) -> Model:
    """A model, from its bundled name or the path of its file.

    Args:
        model: The name or path; `"FILE:Class"` picks one of several. A Model or its class will do.
        settings: Parameters to change: a dict, or texts of the form `"NAME=VALUE"`.
    """
    if isinstance(model, str | os.PathLike):
        model = find_model(os.fspath(model))
    kind = model if isinstance(model, type) else type(model)
    if not issubclass(kind, Model):
        raise NeurosimError(f"Expected an ns.Model, or the name or path of one, not {model!r}.")
    _check(kind)
    return model if isinstance(model, Model) and not settings else configure(model, settings)


def name_of(model: Model) -> str:
    file = file_of(model)
    return file.stem if file else type(model).__name__


def find_model(given: str) -> type[Model]:
    place, colon, wanted = given.rpartition(":")
    if not (colon and wanted.isidentifier()):
        place, wanted = given, ""
    if place in bundled():
        module = importlib.import_module(BUNDLED + place)
    elif os.path.isfile(place):
        path = Path(place).resolve()
        module = execute(path, f"model_{digest(str(path))}")
    elif os.path.isdir(place):
        raise NeurosimError(f"{place} is a folder; give a model's .py file, or a bundled name.")
    else:
        path = Path(place)
        names = [str(each) for each in sorted(path.parent.glob("*.py"))]
        if path.suffix or len(path.parts) > 1:
            raise unknown("model file", place, names)
        raise unknown("model", place, bundled() + names)
    kinds = {
        each.__name__: each
        for each in vars(module).values()
        if isinstance(each, type) and issubclass(each, Model) and each.__module__ == module.__name__
    }
    if wanted:
        return look_up("model", wanted, kinds, f"in {place}")
    bases = {base for kind in kinds.values() for base in kind.__mro__[1:]}
    names = [name for name, kind in kinds.items() if kind not in bases]
    if not names:
        raise NeurosimError(f"{place} defines no subclass of ns.Model.")
    if len(names) > 1:
        raise NeurosimError(
            f"{place} defines several models ({', '.join(names)}); pick one: {place}:{names[0]}"
        )
    return kinds[names[0]]


def execute(path: Path, name: str) -> types.ModuleType:
    """Run a file as a module, afresh, with its neighbours importable as under `python FILE`."""
    if path.suffix != ".py":
        raise NeurosimError(f"{path.name} is not a model file, whose name would end in .py.")
    for helper in code_files(path):  # forget these, so that an edit to one takes effect
        if helper != path.name:
            dotted = helper.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
            sys.modules.pop(dotted, None)
    sys.path[:] = [str(path.parent), *(each for each in sys.path if each != str(path.parent))]
    importlib.invalidate_caches()
    module = sys.modules[name] = types.ModuleType(name)
    module.__file__ = str(path)
    exec(compile(path.read_bytes(), str(path), "exec"), vars(module))
    return module


def _check(kind: type[Model]) -> None:
    for owner in kind.__mro__:
        hints = getattr(owner, "__annotations__", {})
        if "__attrs_attrs__" not in vars(owner) and any(
            isinstance(value, type(attrs.field())) or name in fields_of(kind)
            or "ClassVar" not in str(hints.get(name, "ClassVar"))
            for name, value in vars(owner).items()
        ):  # fmt: skip
            raise NeurosimError(
                f"Put @attrs.frozen above class {owner.__name__}, to make its fields parameters."
            )
    for method in ("network", "run"):
        if getattr(kind, method) is getattr(Model, method):
            raise NeurosimError(f"{kind.__name__} must define a {method}() method.")
