"""Opening a file that may be compressed, as bytes or as text."""

import contextlib
import importlib
import io
import logging
import re
import sys
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from tlkit.core.errors import InputError

_log = logging.getLogger(__name__)
_ZSTD = "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"
_UNPACKERS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma", ".zst": _ZSTD}
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def plain_name(path: Path) -> Path:
    """The file's name without its suffix of compression."""
    return Path(path.stem if path.suffix.lower() in (*_UNPACKERS, ".zip") else path.name)


@contextlib.contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    if (suffix := path.suffix.lower()) == ".zip":
        with zipfile.ZipFile(path) as archive:
            names = [n for n in archive.namelist() if not n.endswith("/") and "__MACOSX" not in n]
            if len(names) != 1:
                raise InputError(f"{path} holds {len(names)} files. Unpack it first.")
            with archive.open(names[0]) as member:
                yield member
    else:
        with importlib.import_module(_UNPACKERS.get(suffix, "io")).open(path, "rb") as file:
            yield file


@contextlib.contextmanager
def open_text(path: Path, encoding: str | None) -> Iterator[IO[str]]:
    """Whichever way its lines end."""
    with open_bytes(path) as file, io.TextIOWrapper(file, encoding or _encoding_of(path)) as text:
        yield text


def _encoding_of(path: Path) -> str:
    with open_bytes(path) as file:
        blocks = iter(lambda: file.read(2**20) + file.readline(), b"")
        if not (sample := next((block for block in blocks if not block.isascii()), None)):
            return "utf_8"
    from charset_normalizer import from_bytes

    if len(sample) % 2:  # In UTF-16 that is half a line end.
        sample = sample.removesuffix(b"\n")
    # Its ranking is by language, which says little of a table, so the first that fits is taken.
    matches = from_bytes(sample, cp_isolation=_ENCODINGS, threshold=100)
    encoding = min((match.encoding for match in matches), key=_ENCODINGS.index, default="utf_8")
    if encoding == "cp1252":  # Almost any bytes fit it, but its languages have few accents.
        if re.search(rb"[\x80-\xff]{4}", sample):
            raise UnicodeError
        _log.info("%s: read as Windows-1252. If its text looks wrong, give files.encoding.", path)
    return encoding
