"""Sending a model to another process, which may be on a machine that lacks its file."""

import atexit
import hashlib
import os
import shutil
import tempfile
import threading
from pathlib import Path

import attrs
import cloudpickle
from threadpoolctl import threadpool_limits

import neurosim
from neurosim.errors import NeurosimError
from neurosim.study.faults import is_users
from neurosim.study.loading import execute
from neurosim.study.model import Model
from neurosim.study.sources import code_files, data_files, file_of

MOST_SHIPPED = 20_000_000  # bytes of one data file; a larger one must be on a shared disk

_lock = threading.Lock()
_loaded: dict[str, str] = {}  # in a worker: each model's module, and a digest of its files


@attrs.frozen(eq=False)
class Parcel:
    """A model's files, and the model pickled: by name if it is in one of them, or else whole."""

    module: str
    path: Path | None
    files: dict[str, bytes]
    pickled: bytes
    version: str = neurosim.__version__

    @classmethod
    def of(cls, model: Model) -> "Parcel":
        module, path, files = type(model).__module__, file_of(model), {}
        if path and is_users(module, str(path)) and module != "__main__" and "." not in module:
            for file in (*code_files(path).values(), *data_files(model).values()):
                file = Path(os.path.normpath(file))
                if file.is_relative_to(path.parent) and file.stat().st_size <= MOST_SHIPPED:
                    files[file.relative_to(path.parent).as_posix()] = file.read_bytes()
        return cls(module, path, files, cloudpickle.dumps(model))

    @property
    def size(self) -> int:
        return len(self.pickled) + sum(map(len, self.files.values()))

    def unpack(self) -> Model:
        if self.version != neurosim.__version__:
            raise NeurosimError(
                f"A worker has neurosim {neurosim.__version__}, but the study has {self.version}."
            )
        key = hashlib.sha256(b"".join(self.files.values())).hexdigest()
        with _lock:
            if _loaded.get(self.module) != key:
                if self.path and self.files:
                    execute(self._lay_out(self.path), self.module)
                threadpool_limits(1)
                _loaded[self.module] = key
            return cloudpickle.loads(self.pickled)

    def _lay_out(self, path: Path) -> Path:
        """The model's file: the original, where this machine sees it unchanged, or a copy."""
        if all(
            os.path.isfile(path.parent / name) and (path.parent / name).read_bytes() == contents
            for name, contents in self.files.items()
        ):
            return path
        folder = Path(tempfile.mkdtemp(prefix="neurosim-"))
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
        for name, contents in self.files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(contents)
        return folder / path.name
