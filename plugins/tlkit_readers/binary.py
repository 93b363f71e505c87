"""The files of Arrow and NumPy. Arrow's go through arro3, which is a quarter of pyarrow's size."""

import math
import os
import zipfile
from collections.abc import Iterator
from typing import Any

import numpy as np

import tlkit

_BATCH_CELLS = 4_000_000
_SPARSE_PARTS = "format", "shape", "data", "indices", "indptr", "row", "col", "coords", "offsets"


def read_arrow(file: tlkit.File, is_parquet: bool) -> Iterator[Any]:
    from arro3.io import read_ipc, read_parquet

    _require_ending(file, b"PAR1" if is_parquet else b"ARROW1")
    try:
        if is_parquet:
            rows = max(_BATCH_CELLS // len(read_parquet(file.path).schema), 1000)
        yield from read_parquet(file.path, batch_size=rows) if is_parquet else read_ipc(file.path)
    except BaseException as error:
        if type(error).__name__ != "PanicException":  # Rust's, which no module exports.
            raise
        raise ValueError("it is damaged.") from None


def _require_ending(file: tlkit.File, magic: bytes) -> None:
    """Without this check, arro3 would print Rust's own report of a file that is cut short."""
    with file.path.open("rb") as stream:
        stream.seek(max(stream.seek(0, os.SEEK_END) - len(magic), 0))
        if stream.read() != magic:
            raise ValueError("it is cut short, or is in another format.")


def read_numpy(file: tlkit.File) -> dict[str, Any]:
    with file.path.open("rb") as stream:
        if stream.read(2) != b"PK":
            file.require_cells(_declared_cells(file.path.open("rb")))
            return {"X": np.load(file.path)}
        with zipfile.ZipFile(stream) as archive:
            file.require_cells(sum(_declared_cells(archive.open(n)) for n in archive.namelist()))
    with np.load(file.path) as archive:
        if not {"format", "shape", "data"} <= set(archive):  # As scipy.sparse.save_npz writes it.
            return dict(archive)
        import scipy.sparse

        rest = {name: archive[name] for name in archive if name not in _SPARSE_PARTS}
        return {"X": scipy.sparse.load_npz(file.path), **rest}


def _declared_cells(stream: Any) -> float:
    """By the header of one array. Long text counts as several cells."""
    with stream:
        is_first = np.lib.format.read_magic(stream) == (1, 0)
        formats = np.lib.format
        read = formats.read_array_header_1_0 if is_first else formats.read_array_header_2_0
        shape, _, kind = read(stream)
    if kind.hasobject:
        raise ValueError("it holds Python objects, and tlkit reads only plain arrays.")
    return math.prod(shape) * max(kind.itemsize / 8, 1)
