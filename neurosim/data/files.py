"""What the readers and writers of files share."""

import io
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from neurosim.errors import NeurosimError

MOST_BYTES = 2**30  # in a file, once unpacked
LARGEST = 3.4028235e38  # in single precision
DRAFTS = f".*.{'[0-9a-f]' * 32}.draft*"  # the names that `replacing` writes under
NUMBER = r"[+-]?(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][+-]?[0-9]++)?"


@contextmanager
def file_errors(path: object, *kinds: type[Exception], verb: str = "read") -> Iterator[None]:
    """Turn a failure of the file system, or of these other kinds, into a message."""
    caught: tuple[type[Exception], ...] = (OSError, *kinds)
    try:
        yield
    except NeurosimError:
        raise
    except caught as error:
        cause = str(getattr(error, "strerror", None) or error).strip().rstrip(".")
        raise NeurosimError(f"Cannot {verb} {path}: {cause}.") from None


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A place to write, which takes the file's place only once it is whole and on the disk."""
    final = Path(path).resolve()
    draft = final.parent / f".{final.stem[:40]}.{uuid.uuid4().hex}.draft{final.suffix}"
    try:
        with file_errors(path, verb="write"):
            yield draft
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
            draft.replace(final)
    finally:
        with suppress(OSError):
            draft.unlink()


def require_small(size: int, path: object) -> None:
    if size > MOST_BYTES:
        raise NeurosimError(f"{path} holds more than the limit of {MOST_BYTES:,} bytes, unpacked.")


def read_bytes(file: BinaryIO, path: object) -> bytes:
    data = io.BytesIO()
    while chunk := file.read(2**20):
        require_small(data.tell() + len(chunk), path)
        data.write(chunk)
    return data.getvalue()


def decode(data: bytes, path: object, encoding: str) -> str:
    try:
        return data.decode(encoding).removeprefix("\ufeff")
    except LookupError:
        raise NeurosimError(f"Unknown encoding {encoding!r}.") from None
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise NeurosimError(
            f"{path}, line {line}: this is not {encoding} text. Save it as UTF-8, or give its "
            "encoding, such as cp1252 or utf-16."
        ) from None
