"""What a path names (`FILE`, `FILE:PART`, `ROWS+LABELS` or a folder), and where output may go."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from tlkit.core.errors import InputError
from tlkit.core.reader import File

_NOTES = "readme", "license", "licence", "citation", "notes", "changelog"
_NO_DATA = (
    *(".md", ".names", ".pdf", ".html", ".docx", ".bib", ".log", ".png", ".jpg"),
    *(".py", ".r", ".m", ".ipynb", ".toml", ".yaml", ".yml", ".ini", ".db", ".tlkit", ".onnx"),
)
_END_BYTES = 2**16


def is_path(data: Any) -> bool:
    return isinstance(data, str | os.PathLike)


def locations_of(path: str | os.PathLike[str]) -> tuple[File, File | None]:
    """Where the rows are, and their labels if those are apart. An existing name is taken whole."""
    text = os.fspath(path)
    if whole := _location(text, parts=False):
        return whole, None
    for cut in (position for position, letter in enumerate(text) if letter == "+"):
        if rows := _location(text[:cut]):
            rest = text[cut + 1 :]
            labels = _location(rest) or _location(str(rows.path.parent / rest))
            if not labels and not rows.part:
                raise InputError(f"{rest}: no such file.")
            return rows, labels or File(rows.path, rest)
    if found := _location(text):
        return found, None
    raise InputError(f"{text}: {'not a regular file' if Path(text).exists() else 'no such file'}.")


def files_of(path: str | os.PathLike[str]) -> list[Path]:
    """The files that reading this path opens."""
    if Path(path).is_dir():
        return files_in(Path(path))
    return list(dict.fromkeys(location.path for location in locations_of(path) if location))


def files_in(folder: Path) -> list[Path]:
    """A folder's data files, without its notes, code, and hidden or lock files."""
    return [
        path
        for path in sorted(folder.iterdir(), key=str)
        if path.is_file()
        and not path.name.startswith((".", "~$"))
        and path.stem.lower() not in _NOTES
        and path.suffix.lower() not in _NO_DATA
    ]


def _location(text: str, parts: bool = True) -> File | None:
    if Path(text).is_file():
        return File(Path(text))
    file, _, part = text.rpartition(":")
    return File(Path(file), part) if parts and Path(file).is_file() else None


def require_replaceable(
    out: Path, inputs: Iterable[Path | None] = (), signature: bytes | None = None
) -> None:
    """Refuse a place to write, before any work is done.

    A file that is there must be empty, or hold the `signature` near its start or its end.
    """
    if not out.absolute().parent.is_dir():
        raise InputError(f"Cannot write {out}: there is no folder {out.parent}.")
    if not out.exists():
        return
    if not out.is_file():
        raise InputError(f"Cannot write {out}: it is not a regular file.")
    if any(out.samefile(file) for path in inputs if path for file in files_of(path)):
        raise InputError(f"--out would overwrite the data in {out}.")
    with out.open("rb") as file:
        ends = file.read(_END_BYTES)
        file.seek(max(file.tell(), out.stat().st_size - _END_BYTES))
        if ends and not (signature and signature in ends + file.read()):
            remedy = "Choose another name, or delete it first."
            raise InputError(f"--out would overwrite {out}, which may be your own work. {remedy}")
