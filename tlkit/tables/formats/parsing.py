"""Parsing lines whose numeric columns are known. Whatever does not fit raises `ValueError`."""

import contextlib
import functools
import itertools
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from tlkit.tables.cells import Mark
from tlkit.tables.table import MISSING

_SWAP_MARKS = bytes.maketrans(b",.", b".,")
_ARROW_FROM_LETTERS = 2**22
_ARROW_UP_TO_COLUMNS = 500


def parse(text: str, delimiter: str, mark: Mark, numeric: Sequence[bool]) -> list[Any]:
    """An array for each numeric column, with NaN for gaps, and a list of text for each other.

    NumPy needs no import and is the quickest on wide tables. On tall ones, pyarrow is much
    quicker where numbers have many digits, and uses every core.
    """
    is_tall = len(text) >= _ARROW_FROM_LETTERS and len(numeric) <= _ARROW_UP_TO_COLUMNS
    if is_tall and delimiter != " " and any(numeric):
        with contextlib.suppress(ImportError, ValueError):
            return _with_arrow(text, delimiter, mark, numeric)
    if mark == "point":
        return _with_numpy(text, delimiter, numeric)
    columns = _with_numpy(swapped(text), delimiter, numeric)
    return [swapped("\n".join(c)).split("\n") if isinstance(c, list) else c for c in columns]


def swapped(text: str) -> str:
    """With commas for points, and points for commas."""
    return text.encode().translate(_SWAP_MARKS).decode()


def filled_lines(text: str, delimiter: str) -> list[str]:
    """Without the lines that are only spacing."""
    spacing = re.compile(rf'(?:[\s\x1a{re.escape(delimiter)}]|"")*').fullmatch
    return [line for line in text.split("\n") if not spacing(line)]


class _Gaps(dict[str, float]):
    """Looking a cell up gives its number, without a call into Python."""

    __missing__ = staticmethod(float)


def _with_numpy(text: str, delimiter: str, numeric: Sequence[bool]) -> list[Any]:
    lines = filled_lines(text, delimiter)
    runs = [(float if plain else object, len([*run])) for plain, run in itertools.groupby(numeric)]
    kinds = [(str(n), kind, (size,)) for n, (kind, size) in enumerate(runs)]
    load = functools.partial(
        np.loadtxt,
        lines,
        kinds,
        comments=None,
        delimiter=None if delimiter == " " else delimiter,
        quotechar='"',
        ndmin=1,
    )
    try:
        rows: Any = load()
    except ValueError:
        if re.search(r"_(?<=\d_)\d", text):  # To Python, 1_1 is 11.
            raise
        gaps = _Gaps.fromkeys([*MISSING, *(f" {word}" for word in MISSING)], np.nan)
        plain = itertools.compress(itertools.count(), numeric)
        rows = load(converters=dict.fromkeys(plain, gaps.__getitem__))
    if len(rows) != len(lines):
        raise ValueError
    blocks = (np.ascontiguousarray(rows[name].T) for name, _, _ in kinds)
    return [c for block in blocks for c in (block.tolist() if block.dtype == object else block)]


def _with_arrow(text: str, delimiter: str, mark: Mark, numeric: Sequence[bool]) -> list[Any]:
    import pyarrow.csv

    kinds = {str(n): "float64" if plain else "string" for n, plain in enumerate(numeric)}
    table = pyarrow.csv.read_csv(
        pyarrow.py_buffer(text.encode()),
        pyarrow.csv.ReadOptions(column_names=list(kinds)),
        pyarrow.csv.ParseOptions(delimiter=delimiter),
        pyarrow.csv.ConvertOptions(
            column_types=kinds,
            null_values=list(MISSING),
            decimal_point="," if mark == "comma" else ".",
        ),
    )
    columns = [
        np.concatenate([*map(_numbers, column.chunks)]) if plain else column.to_pylist()
        for column, plain in zip(table.columns, numeric, strict=True)
    ]
    numbers = list(itertools.compress(columns, numeric))
    empty = np.flatnonzero(np.isnan(numbers[0]))
    if np.isnan([values[empty] for values in numbers]).all(axis=0).any():
        raise ValueError  # It may be a line of separators, which is spacing.
    return columns


def _numbers(chunk: Any) -> Any:
    """From its buffers, since `to_numpy` imports pandas."""
    valid, data = chunk.buffers()
    values = np.frombuffer(data, np.float64, len(chunk))
    if not chunk.null_count:
        return values
    is_valid = np.unpackbits(np.frombuffer(valid, np.uint8), count=len(chunk), bitorder="little")
    return np.where(is_valid, values, np.nan)
