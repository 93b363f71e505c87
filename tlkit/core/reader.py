"""The reader interface: from a file of some format to its contents."""

import abc
import importlib
import io
import logging
import re
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import IO, Any, ClassVar, Literal

import attrs

from tlkit.core.component import Component
from tlkit.core.errors import InputError, require_table_size

_log = logging.getLogger(__name__)
_ZSTD = "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"
_PACKED = ".gz", ".bz2", ".xz", ".zst", ".zip"
_UNPACKERS = {
    rb"\x1f\x8b": "gzip",
    rb"BZh\d1AY": "bz2",
    rb"\xfd7zXZ": "lzma",
    rb"\x28\xb5\x2f\xfd": _ZSTD,
}
_FREELY_UNPACKED, _MOST_PACKING = 2**26, 300  # Real tables shrink 3 to 100 times.
_MOST_NESTING = 32
# A table has too few words to tell code pages apart: given them all, chardet reads niño as nińo.
_ENCODINGS = "ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"
_HEAD_BYTES = 2**24


@attrs.frozen
class File:
    """What a `Reader` is asked for: the file at `path`, and perhaps a `part` such as a sheet.

    `count_expected(cells)` says how many of some cells name columns that tlkit looks for.
    """

    path: Path
    part: str | None = None
    encoding: str | None = None
    count_expected: Callable[[Sequence[str]], int] = lambda cells: 0

    def __str__(self) -> str:
        return f"{self.path}:{self.part}" if self.part else str(self.path)

    @property
    def plain_name(self) -> Path:
        """The file's name without its suffix of compression."""
        return Path(self.path.stem if self.path.suffix.lower() in _PACKED else self.path.name)

    def open_bytes(self) -> IO[bytes]:
        """Unpacked, if the file is compressed."""
        if self.path.suffix.lower() == ".zip":
            return self._only_member()
        start = (raw := self.path.open("rb")).peek(8)
        for magic, module in _UNPACKERS.items():
            if re.match(magic, start):
                stream = importlib.import_module(module).open(raw)
                return io.BufferedReader(_Unpacked(self, raw, stream))
        return raw

    def open_text(self) -> IO[str]:
        """Unpacked and decoded, whichever way its lines end."""
        encoding = self.encoding or self._detected_encoding()
        return io.TextIOWrapper(self.open_bytes(), encoding)

    def require_cells(self, count: float) -> None:
        """Refuse a table that is over tlkit's limit or the memory. Call it before allocating."""
        require_table_size(count, self)

    def require_unpacked(self, size: int, packed: int) -> None:
        """Refuse data that takes `size` bytes, if that is out of all proportion to its `packed`."""
        if size > max(_FREELY_UNPACKED, _MOST_PACKING * packed):
            raise InputError(
                f"{self.path} unpacks to over {_MOST_PACKING} times its size, which is tlkit's "
                "limit. If that is right, save it without compression."
            )

    def require_depth(self, depth: int) -> None:
        """Refuse a structure that lies within too many others."""
        if depth > _MOST_NESTING:
            raise InputError(f"{self} is nested over {_MOST_NESTING} deep, which is tlkit's limit.")

    def _only_member(self) -> IO[bytes]:
        import zipfile

        with zipfile.ZipFile(self.path) as archive:
            files = [m for m in archive.infolist() if not (m.is_dir() or "__MACOSX" in m.filename)]
            if len(files) != 1:
                raise InputError(f"{self.path} holds {len(files)} files. Unpack it first.")
            self.require_unpacked(files[0].file_size, files[0].compress_size)
            return archive.open(files[0])

    def _detected_encoding(self) -> str:
        import chardet

        with self.open_bytes() as stream:
            head = stream.read(_HEAD_BYTES)
        if b"tlkit-model.npy" in head[:64]:
            raise InputError(f"{self.path} is a model. Give it by --from, or to tlkit.load.")
        size = len(head.rstrip(b"\x1a")) or 1  # Old programs end a file with Ctrl-Z.
        found = chardet.detect(
            head, max_bytes=size, include_encodings=_ENCODINGS, prefer_superset=False
        )
        if found["encoding"] is None:
            raise InputError(
                f"{self.path} is a binary file ({found['mime_type']}) of a kind that tlkit cannot "
                "read. Save it as CSV or Parquet. If its suffix is wrong, give the right one, as "
                "in --set files.format=xlsx."
            )
        if found["encoding"] == "Windows-1252":
            _log.warning("%s: read as Windows-1252. If it is not, give files.encoding.", self)
        return "utf-8" if found["encoding"] == "ascii" else found["encoding"]


class _Unpacked(io.RawIOBase):
    """A compressed stream that is refused as soon as it grows out of proportion."""

    def __init__(self, file: File, packed: IO[bytes], stream: io.BufferedIOBase) -> None:
        self._file, self._packed, self._stream = file, packed, stream

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count = self._stream.readinto(buffer)
        self._file.require_unpacked(self._stream.tell(), self._packed.tell())
        return count

    def close(self) -> None:
        self._stream.close()
        self._packed.close()
        super().close()


@attrs.frozen(eq=False)
class Contents:
    """A `table`, as a frame, a matrix or records, with what its file declares about it.

    `names` are those of a matrix's columns, and the `categorical` ones hold names, not amounts.
    The frame `beside` says more about each row, and holds no features. `label` is the column that
    the format takes for the labels. If a matrix is `open_ended`, its width says nothing.
    """

    table: Any
    names: Sequence[str] | None = None
    categorical: Sequence[str] = ()
    beside: Any = None
    label: str | None = None
    open_ended: bool = False


@attrs.frozen(kw_only=True, slots=False)
class Reader(Component):
    """A file format, for every command that takes a path. It is chosen by its `suffixes`.

    If a file has named `parts`, users may choose one, as in `FILE:PART`. One-hot labels give
    classes that count from `first_class`.
    """

    kind = "reader"
    suffixes: ClassVar[tuple[str, ...]] = ()
    parts: ClassVar[Literal["arrays", "sheets"] | None] = None
    first_class: ClassVar[int] = 0

    @abc.abstractmethod
    def read(self, file: File) -> Any:
        """The contents, in whichever of these shapes is nearest:

        - a frame, a matrix, a list of records, or `Contents` that holds one;
        - an iterator of those, which `predict` takes a batch at a time;
        - a dict of arrays by name, among which tlkit finds the features and the labels, with
          None for one that is there but cannot be read;
        - a list of rows of cells, in which it finds the header;
        - an open stream of delimited text.
        """
