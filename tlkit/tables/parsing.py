"""Parsing lines whose numeric columns are known. Whatever does not fit raises `ValueError`.

NumPy needs no import, takes padded cells, and is seven times as quick as Arrow on wide tables. On
tall ones Arrow is 2.5 times as quick. pandas and Polars cost a long import.
"""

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
_ARROW_FROM_LETTERS = 2**20  # Below this size, the import costs more than it saves.
_ARROW_UP_TO_COLUMNS = 500
_ARROW_BATCH_CELLS = 2**17  # So many stay in the cache.


def parse(text: str, delimiter: str, mark: Mark, numeric: Sequence[bool]) -> list[Any]:
    """An array for each numeric column, with NaN for gaps, and a list of text for each other."""
    if mark == "comma":
        columns = parse(swap_marks(text), delimiter, "point", numeric)
        return [swap_marks("\r".join(c)).split("\r") if type(c) is list else c for c in columns]
    suits_arrow = delimiter != " " and any(numeric) and len(numeric) <= _ARROW_UP_TO_COLUMNS
    if suits_arrow and len(text) >= _ARROW_FROM_LETTERS:
        with contextlib.suppress(ValueError):
            return _with_arrow(text, delimiter, numeric)
    return _with_numpy(text, delimiter, numeric)


def swap_marks(text: str) -> str:
    """With commas for points, and points for commas."""
    return text.encode().translate(_SWAP_MARKS).decode()


def filled_lines(text: str, delimiter: str) -> list[str]:
    """Without the lines that are only spacing."""
    spacing = re.compile(rf'(?:[\s\x1a{re.escape(delimiter)}]|"")*').fullmatch
    return list(itertools.filterfalse(spacing, text.split("\n")))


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


def _with_arrow(text: str, delimiter: str, numeric: Sequence[bool]) -> list[Any]:
    from arro3.core import DataType, Field, Schema
    from arro3.io import read_csv

    from tlkit.tables.arrow import to_numpy

    def numbers(array: Any) -> Any:
        """Arrow knows only the empty cell as a gap, so other gaps come as text."""
        values = to_numpy(array.cast(DataType.float64()))
        gaps: Any = [] if array.type == DataType.float64() else np.flatnonzero(np.isnan(values))
        if len(gaps) and not MISSING.issuperset(to_numpy(array.take(gaps))):
            raise ValueError
        return values

    def read(as_numbers: Sequence[bool]) -> list[Any]:
        kinds = {True: DataType.float64(), False: DataType.string()}
        schema = Schema([Field("", kinds[plain]) for plain in as_numbers])
        options: Any = {"delimiter": delimiter, "batch_size": _ARROW_BATCH_CELLS // len(numeric)}
        try:
            return [b.columns for b in read_csv(text.encode(), schema, has_header=False, **options)]
        except Exception:  # It raises no narrower type.
            return []

    batches = read(numeric) or read([False] * len(numeric))
    columns = [
        np.concatenate(list(map(numbers if plain else to_numpy, parts)))
        for plain, *parts in zip(numeric, *batches, strict=True)
    ]
    # Arrow takes a line of separators for a row, so a row without any number is left to NumPy.
    found = list(itertools.compress(columns, numeric))
    empty = np.flatnonzero(np.isnan(found[0]))
    if np.isnan([values[empty] for values in found]).all(axis=0).any():
        raise ValueError
    return [column.tolist() if column.dtype == object else column for column in columns]
