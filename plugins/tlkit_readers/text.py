"""Text that is not a plain table: JSON, ARFF and svmlight."""

import json
import re
from collections.abc import Iterator
from typing import Any

import numpy as np

import tlkit

_WORD = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|[^\s,{}%]+"""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_WORD})\s*(.*)", re.IGNORECASE)


def read_json(file: tlkit.File) -> list[dict[str, Any]]:
    with file.open_text() as stream:
        values = list(_values(stream.read().removeprefix("\ufeff")))
    match values:  # As pandas writes them, with orient "split", "table" and "records".
        case [{"columns": list(columns), "data": list(rows)}]:
            values = [dict(zip(map(str, columns), row, strict=True)) for row in rows]
        case [{"schema": dict(), "data": list(rows)}] | [list(rows)]:
            values = rows
    if not all(isinstance(value, dict) for value in values):
        raise ValueError("expected a JSON object for each row.")
    if len(values) == 1 and all(isinstance(v, dict | list) for v in values[0].values()):
        grid = {k: [*v.values()] if isinstance(v, dict) else v for k, v in values[0].items()}
        values = [dict(zip(grid, row, strict=True)) for row in zip(*grid.values(), strict=True)]
    return values


def _values(text: str) -> Iterator[Any]:
    decoder, end = json.JSONDecoder(), 0
    while (end := json.decoder.WHITESPACE.match(text, end).end()) < len(text):  # type: ignore[attr-defined]
        value, end = decoder.raw_decode(text, end)
        yield value


def read_arff(file: tlkit.File) -> tlkit.Contents:
    """SciPy's reader refuses text attributes, sparse rows and accented names."""
    names: list[str] = []
    levels: list[list[str]] = []
    rows = []
    with file.open_text() as lines:
        for line in (line.strip().removeprefix("\ufeff") for line in lines):
            if attribute := _ATTRIBUTE.match(line):
                names += _words(attribute[1])
                levels.append(_words(attribute[2]) if attribute[2].startswith("{") else [])
            elif line.startswith("{"):  # Positions and values; the rest are 0, or the first level.
                given = dict(zip(map(int, (words := _words(line))[::2]), words[1::2], strict=True))
                rows.append([given.get(n, [*own, "0"][0]) for n, own in enumerate(levels)])
            elif line and line[0] not in "%@":
                rows.append(_words(line))
    for number, row in enumerate(rows, 1):
        if len(row) != len(names):
            raise ValueError(f"data row {number} has {len(row)} cells, not {len(names)}.")
    cells = np.array(rows, object).reshape(len(rows), len(names))
    for column in (n for n, own in enumerate(levels) if not own):
        cells[:, column] = list(map(_typed, cells[:, column]))
    nominal = [name for name, own in zip(names, levels, strict=True) if own]
    # Unless told otherwise, Weka takes the last attribute for the class.
    is_class = any(levels[-1:]) and not file.count_expected(names)
    return tlkit.Contents(cells, names, nominal, label=names[-1] if is_class else None)


def _typed(cell: str) -> float | str:
    """ARFF's decimal mark is always the point."""
    return float(cell) if re.fullmatch(r"[-+]?\d+\.\d{3}", cell) else cell


def _words(text: str) -> list[str]:
    words = re.findall(rf"{_WORD}|%.*", text)
    return [re.sub(r"\\(.)", r"\1", w[1:-1]) if w[0] in "'\"" else w for w in words if w[0] != "%"]


def read_svmlight(file: tlkit.File) -> tlkit.Contents:
    """Columns are the file's own indices, so it does not matter where those start."""
    from sklearn.datasets import load_svmlight_file

    with file.open_bytes() as stream:
        X, y = load_svmlight_file(stream, zero_based=True)
    beside = y.astype([("label", float)])
    return tlkit.Contents(X, beside=beside, label="label", open_ended=True)
