"""The text of a Lens example file, and its tokens."""

import bz2
import gzip
import math
import re
import zlib
from pathlib import Path
from typing import Any

import uncompresspy

from neurosim.data.files import LARGEST, NUMBER, decode, file_errors, read_bytes
from neurosim.errors import NeurosimError

MOST_NESTING = 32
PACKED_SUFFIXES = (".gz", ".Z", ".bz2", ".bz")
# By a file's first two bytes, since Lens gives the suffix .Z to two of these.
UNPACKERS: dict[bytes, Any] = {b"\x1f\x8b": gzip, b"BZ": bz2, b"\x1f\x9d": uncompresspy}

# Repeats are possessive (*+), so that matching takes linear time whatever the file holds.
GAP = r"\s*+(?:#[^\n]*+\s*+)*+"
WHOLE = r"\d{1,18}+(?![\d.])"
REAL = rf"(?>{NUMBER})|-?(?i:nan)(?![a-z_])|-(?=[\s;}}])"


def token(pattern: str, gap: str = GAP) -> re.Pattern[str]:
    """Matches the pattern, as group 1, after any white space and comments."""
    return re.compile(f"{gap}({pattern})", re.ASCII)


NOTHING = token("")
COMMENT = re.compile(r"#[^\n]*")
ONE_REAL = re.compile(REAL, re.ASCII)
REALS = token(f"(?:(?:{REAL}){GAP})*+")
WHOLES = token(f"(?:-?{WHOLE}{GAP})*+")
SETTING = token(f"{REAL}|-|(?=;)")
# A string may begin with #, so only a # that starts its line is a comment here.
STRING = token(r'[{(\["]|[^\s{}()\[\]"]++', gap=r"(?:\n#[^\n]*+|\s)*+")
IN_STRING = re.compile(r'\n#[^\n]*|\\[^\n]|[{}()\[\]"]')
CLOSERS = {"{": "}", "(": ")", "[": "]", '"': '"'}


def read_text(path: Path, encoding: str) -> str:
    """The file's text, unpacked. As in Lens, a packed file's suffix may be left out."""
    packed = (Path(f"{path}{suffix}") for suffix in PACKED_SUFFIXES)
    with file_errors(path, EOFError, ValueError, zlib.error):
        path = next(filter(Path.exists, (path, *packed)), path)
        with path.open("rb") as file:
            unpacker = UNPACKERS.get(file.peek(2)[:2])
            data = read_bytes(unpacker.open(file) if unpacker else file, path)
    if data.startswith(b"\xaa" * 4):
        raise NeurosimError(f"{path} is a binary example file. In Lens, save it as text.")
    if len(data) < 4:
        raise NeurosimError(f"{path}, line 1: the file is empty (under four bytes).")
    return decode(data, path, encoding).replace("\r\n", "\n").replace("\r", "\n")


class Scanner:
    """Reads tokens from left to right.

    Attributes:
        position: Where the next token is looked for.
        last: Where the last one began.
    """

    def __init__(self, text: str, source: object) -> None:
        self.text, self.source, self.position, self.last = text, source, 0, 0

    def error(self, cause: str) -> NeurosimError:
        """A fault in the last token."""
        line = self.text.count("\n", 0, self.last) + 1
        return NeurosimError(f"{self.source}, line {line}: {cause}")

    def expected(self, what: str) -> NeurosimError:
        """A fault in the next token."""
        previous = self.last
        self.take(NOTHING)
        found = self.text[self.position : self.position + 24].partition("\n")[0]
        if not found:
            self.last = previous
        return self.error(
            f"expected {what}, but {f'found {found!r}' if found else 'the file ends'}."
        )

    def take(self, pattern: re.Pattern[str]) -> str | None:
        """The next token, if it is of this kind."""
        match = pattern.match(self.text, self.position)
        if match is None:
            return None
        self.last, self.position = match.span(1)
        return match[1]

    def _run(self, pattern: re.Pattern[str]) -> str:
        run = self.take(pattern) or ""
        return COMMENT.sub("", run) if "#" in run else run

    def wholes(self) -> list[int]:
        """Any whole numbers that come next. `2-5` is 2 and -5."""
        return list(map(int, self._run(WHOLES).replace("-", " -").split()))

    def reals(self) -> list[float]:
        """Any values that come next."""
        run = self._run(REALS)
        try:
            values = list(map(float, run.split()))
        except ValueError:  # a lone dash, or numbers that touch
            values = [self.real(each) for each in ONE_REAL.findall(run + " ")]
        if any(map(LARGEST.__lt__, map(abs, values))):
            raise self.error("a value is too large for single precision.")
        return values

    def real(self, text: str) -> float:
        value = math.nan if text in ("-", "") else float(text)
        if abs(value) > LARGEST:
            raise self.error(f"{text[:24]} is too large for single precision.")
        return value

    def setting(self, keyword: str) -> float:
        """The number after a keyword."""
        text = self.take(SETTING)
        if text is None:
            raise self.expected(f"a number after {keyword}")
        return self.real(text)

    def string(self, what: str) -> str:
        """A word, or what lies between a pair of brackets or quotes."""
        opener = self.take(STRING)
        if opener is None:
            raise self.expected(what)
        if opener not in CLOSERS:
            return opener
        awaited = [CLOSERS[opener]]
        for match in IN_STRING.finditer(self.text, self.position):
            mark = match[0]
            if mark == awaited[-1]:
                awaited.pop()
            elif mark in CLOSERS:
                awaited.append(CLOSERS[mark])
            elif len(mark) == 1:
                raise self.error(f"{what} has {mark} where it needs {awaited[-1]} to balance.")
            if len(awaited) > MOST_NESTING:
                raise self.error(f"{what} has brackets nested past the limit of {MOST_NESTING}.")
            if not awaited:
                inside, self.position = self.text[self.position : match.start()], match.end()
                return re.sub(r"\n#[^\n]*", "", inside).removeprefix("\n")
        raise self.error(f"{what} opens with {opener} and is never closed.")
