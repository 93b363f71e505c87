"""JSON, ARFF and svmlight; and the binary files of Arrow, NumPy, AnnData and R."""

import json
import math
import os
import re
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import numpy.lib.format as npy

import tlkit

_WORD = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|[^\s,{}%]+"""
_WEIGHT = re.compile(r",\s*\{\s*([\d.eE+-]+)\s*\}\s*(%.*)?$")
_NEXT_VALUE, _DECODER = re.compile(r"\S").search, json.JSONDecoder()
_NUMBER = re.compile(r"[-+]?(?!0\d)\d{1,15}(\.\d*)?")
_ATTRIBUTE = re.compile(rf"@attribute\s+({_WORD})\s*(.*)", re.IGNORECASE)
_BATCH_CELLS = 4_000_000
_SPARSE_PARTS = "format", "shape", "data", "indices", "indptr", "row", "col", "coords", "offsets"


def read_json(file: tlkit.File) -> list[Any]:
    with file.open_text() as stream:
        text, values, end = stream.read().removeprefix("\ufeff"), [], 0
    while start := _NEXT_VALUE(text, end):
        value, end = _DECODER.raw_decode(text, start.start())
        values.append(value)
    match values:  # As pandas writes them, with orient "split", "table" and "records".
        case [{"columns": list(columns), "data": list(rows)}]:
            return [dict(zip(map(str, columns), row, strict=True)) for row in rows]
        case [{"schema": dict(), "data": list(rows)}] | [list(rows)]:
            return rows
        case [dict(outer)] if all(isinstance(inner, dict | list) for inner in outer.values()):
            return _by_keys(file, outer)
    if not all(isinstance(value, dict) for value in values):
        raise ValueError("expected a JSON object for each row.")
    return values


def _by_keys(file: tlkit.File, outer: dict[str, Any]) -> list[Any]:
    """From {column: {row: cell}}, {column: [cell]} or {row: {column: cell}}."""
    if len({len(inner) for inner in outer.values() if isinstance(inner, list)}) > 1:
        raise ValueError("its columns differ in length.")
    grid = {k: v if isinstance(v, dict) else dict(enumerate(v)) for k, v in outer.items()}
    keys = dict.fromkeys(key for inner in grid.values() for key in inner)
    if file.count_expected(list(map(str, keys))) > file.count_expected(list(grid)):
        return list(grid.values())
    file.require_cells(len(keys) * len(grid))
    return [{name: cells.get(key) for name, cells in grid.items()} for key in keys]


def read_arff(file: tlkit.File) -> tlkit.Contents:
    """SciPy's reader refuses text attributes, sparse rows and accented names."""
    with file.open_text() as stream:
        lines = [line.strip().removeprefix("\ufeff") for line in stream]
    names, levels = [], []
    for attribute in filter(None, map(_ATTRIBUTE.match, lines)):
        names += _words(attribute[1])
        levels.append(_words(attribute[2]) if attribute[2].startswith("{") else [])
    lines = [line for line in lines if line[:1] not in "%@"]
    file.require_cells(len(lines) * len(levels))
    cells, weights = np.empty((len(lines), len(levels)), object), set()
    for number, line in enumerate(lines):
        weights.add(float(weight[1]) if (weight := _WEIGHT.search(line)) else 1)
        row = _words(line[: weight.start()] if weight else line)
        if line.startswith("{"):  # Positions and values. Other cells are 0, or the first level.
            given = dict(zip(map(int, row[::2]), row[1::2], strict=True))
            row = [given.get(n, [*own, "0"][0]) for n, own in enumerate(levels)]
        if len(row) != len(levels):
            raise ValueError(f"data row {number + 1} has {len(row)} cells, not {len(levels)}.")
        typed = zip(row, levels, strict=True)  # ARFF's decimal mark is always the point.
        cells[number] = [float(c) if not own and _NUMBER.fullmatch(c) else c for c, own in typed]
    if len(weights) > 1:
        raise ValueError("its rows have weights. Make those an attribute, and give files.weights.")
    nominal = [name for name, own in zip(names, levels, strict=True) if own]
    # Unless told otherwise, Weka takes the last attribute for the class.
    is_class = any(levels[-1:]) and not file.count_expected(names)
    return tlkit.Contents(cells, names, nominal, label=names[-1] if is_class else None)


def _words(text: str) -> list[str]:
    words = re.findall(rf"{_WORD}|%.*", text)
    return [re.sub(r"\\(.)", r"\1", w[1:-1]) if w[0] in "'\"" else w for w in words if w[0] != "%"]


def read_svmlight(file: tlkit.File) -> tlkit.Contents:
    """Columns are the file's own indices, so it does not matter where those start."""
    from sklearn.datasets import load_svmlight_file

    with file.open_bytes() as stream:
        X, y = load_svmlight_file(stream, zero_based=True)
    return tlkit.Contents(X, beside=y.astype([("label", float)]), label="label", open_ended=True)


def read_arrow(file: tlkit.File) -> Iterator[Any]:
    """Through arro3, which has a quarter of pyarrow's size."""
    from arro3.io import read_ipc, read_parquet

    with file.path.open("rb") as stream:  # Else arro3 would print Rust's own report of the fault.
        stream.seek(max(stream.seek(0, os.SEEK_END) - 6, 0))
        if not (ending := stream.read()).endswith((b"PAR1", b"ARROW1")):
            raise ValueError("it is cut short, or is in another format.")
    try:
        if ending == b"ARROW1":
            yield from read_ipc(file.path)
        else:
            rows = max(_BATCH_CELLS // len(read_parquet(file.path).schema), 1000)
            yield from read_parquet(file.path, batch_size=rows)
    except BaseException as error:
        if type(error).__name__ != "PanicException":  # Rust's, which no module exports.
            raise
        raise ValueError("it is damaged.") from None


def read_numpy(file: tlkit.File) -> dict[str, Any]:
    with file.path.open("rb") as stream:
        if stream.read(2) != b"PK":
            file.require_cells(_declared_cells(file.path.open("rb")))
            return {"X": np.load(file.path)}
    with file.path.open("rb") as stream, np.load(stream) as archive:
        file.require_cells(sum(map(_declared_cells, map(archive.zip.open, archive.zip.namelist()))))
        if not {"format", "shape", "data"} <= set(archive):  # As scipy.sparse.save_npz writes it.
            return dict(archive)
        import scipy.sparse

        rest = {name: archive[name] for name in archive if name not in _SPARSE_PARTS}
        return {"X": scipy.sparse.load_npz(file.path), **rest}


def _declared_cells(stream: Any) -> float:
    """By the header of one array. Long text counts as several cells."""
    with stream:
        is_first = npy.read_magic(stream) == (1, 0)
        read = npy.read_array_header_1_0 if is_first else npy.read_array_header_2_0
        shape, _, kind = read(stream)
    if kind.hasobject:
        raise ValueError("it holds Python objects, and tlkit reads only plain arrays.")
    return math.prod(shape) * max(kind.itemsize / 8, 1)


def read_anndata(file: tlkit.File) -> Any:
    """Its `X`, or as a part one of its layers, an embedding such as `X_pca`, or `raw`."""
    with tlkit.optional_import("anndata", f"read {file.path}"):
        import anndata
        import h5py
    sizes: list[int] = []
    with h5py.File(file.path, "r") as root:
        root.visititems(lambda _, item: sizes.append(getattr(item, "size", 0) or 0))
    file.require_cells(sum(sizes))
    with warnings.catch_warnings(action="ignore"):  # They are about AnnData's own older layouts.
        found = anndata.read_h5ad(file.path)
        parts = {"X": found.X, **found.layers, **found.obsm, "raw": found.raw and found.raw.X}
    if (X := parts.get(name := file.part or "X")) is None:
        raise ValueError(f"it has no {name!r}. Choose from: {', '.join(map(str, parts))}.")
    names = (found.raw if name == "raw" else found).var_names
    names = [f"{name}[{n}]" for n in range(X.shape[1])] if name in found.obsm else list(names)
    obs = found.obs if "id" in found.obs else found.obs.assign(id=found.obs_names)
    return tlkit.Contents(np.asarray(X) if hasattr(X, "iloc") else X, names, beside=obs)


def read_r(file: tlkit.File) -> Any:
    """The data frame that is named or is the only one, or else the matrices and vectors by name."""
    with tlkit.optional_import("rdata", f"read {file.path}"):
        import rdata
    dates: Any = {"Date": lambda days, _: np.asarray(days).astype("datetime64[D]")}
    with file.open_bytes() as stream, warnings.catch_warnings(action="ignore"):
        parsed = rdata.parser.parse_data(stream.read(), extension=file.path.suffix.lower())
        found = rdata.conversion.convert(parsed, {**rdata.conversion.DEFAULT_CLASS_MAP, **dates})
    objects = dict(_r_objects(file, found if isinstance(found, dict) else {"X": found}, "", 1))
    frames = [name for name, value in objects.items() if hasattr(value, "columns")]
    if not file.part and len(frames) > 1:
        raise ValueError(f"name one of {', '.join(frames)}, as in {file}:{frames[0]}.")
    name = file.part or (frames or [*objects, ""])[0]
    if name in frames or (len(objects) == 1 and hasattr(objects.get(name), "coords")):
        frame = objects[name] if name in frames else objects[name].to_pandas()
        # Row names become a first column without a name, as `write.csv` has them.
        return frame if frame.index.dtype.kind in "iu" else frame.reset_index(names="")
    return {name: value for name, value in objects.items() if name not in frames}


def _r_objects(
    file: tlkit.File, values: dict[str, Any], prefix: str, depth: int
) -> Iterator[tuple[str, Any]]:
    """The members of a list are `list.member`. Functions, models and the like are passed over."""
    file.require_depth(depth)
    for name, value in values.items():
        if isinstance(value, dict):
            yield from _r_objects(file, value, f"{prefix}{name}.", depth + 1)
        elif np.ma.isMaskedArray(value):
            yield f"{prefix}{name}", np.ma.filled(value.astype(float), np.nan)
        elif hasattr(value, "shape"):
            yield f"{prefix}{name}", value if value.ndim > 1 else np.asarray(value)
