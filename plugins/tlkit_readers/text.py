"""Text that is not a plain table: JSON, ARFF and svmlight."""

import json
import re
from typing import Any

import numpy as np

import tlkit

_WORD = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|[^\s,{}%]+"""
_WEIGHT = re.compile(r",\s*\{\s*([\d.eE+-]+)\s*\}\s*(%.*)?$")
_NEXT_VALUE, _DECODER = re.compile(r"\S").search, json.JSONDecoder()
_NUMBER = re.compile(r"[-+]?(?!0\d)\d{1,15}(\.\d*)?")
_ATTRIBUTE = re.compile(rf"@attribute\s+({_WORD})\s*(.*)", re.IGNORECASE)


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
