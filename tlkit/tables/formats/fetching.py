"""From DuckDB's rows to columns: numbers for all of them, and text only where it is needed."""

from collections.abc import Callable, Sequence

import duckdb
import numpy as np

from tlkit.core.arrays import Array
from tlkit.tables.table import Column

Relation = duckdb.DuckDBPyRelation

# NaN for an empty cell, and infinity for one that is no number. NULLs would be slower to fetch.
# To `least`, NULL is nothing and NaN is above infinity, so a cell that spells NaN is not empty.
_NUMBERS = """least(
    TRY_CAST(COLUMNS(*) AS DOUBLE), if(COLUMNS(*) IS NULL, 'nan'::DOUBLE, 'inf'::DOUBLE)
)"""


def fetch_numbers(rows: Relation, start: int) -> list[Array]:
    return [np.ma.getdata(cells)[start:] for cells in rows.select(_NUMBERS).fetchnumpy().values()]


def scan_numbers(
    open_as: Callable[[list[str]], Relation], head: Sequence[Sequence[str | None]]
) -> list[Array] | None:
    """As `fetch_numbers`, but quicker, since the scanner itself parses the numeric columns.

    `head`, the first data rows, shows which those are. None if the rest of the file disagrees.
    """
    first = [Column.of_texts("", (c or "" for c in cells)) for cells in zip(*head, strict=True)]
    numeric = [position for position, column in enumerate(first) if not column.wordy.any()]
    types = ["VARCHAR" if column.wordy.any() else "DOUBLE" for column in first]
    try:
        numbers = fetch_numbers(open_as(types), 0) if numeric else []
    except duckdb.Error:
        return None
    is_same_table = len(numbers) == len(first) and all(
        np.array_equal(numbers[p][: len(head)], first[p].numbers, equal_nan=True) for p in numeric
    )
    return numbers if is_same_table and numeric else None


def fetch_columns(
    rows: Relation, start: int, numbers: Sequence[Array], exact: int | None, every_text: bool
) -> list[Column]:
    """Each column's `numbers`, with its text where they do not say it all, or where `exact`."""
    columns, wordy = [], []
    for position, (values, kind) in enumerate(zip(numbers, rows.types, strict=True)):
        largest = max(np.fmax.reduce(values, initial=0), -np.fmin.reduce(values, initial=0))
        # Past 2⁵³, distinct whole numbers such as identifiers could become one float.
        if every_text or position == exact or largest >= 2**53:
            wordy.append(position)
        columns.append((Column.of_truths if str(kind) == "BOOLEAN" else Column)("", values))
    if wordy:
        texts = rows.select(", ".join(f"coalesce(#{p + 1}::VARCHAR, '') AS c{p}" for p in wordy))
        for position, cells in zip(wordy, texts.fetchnumpy().values(), strict=True):
            columns[position] = Column.of_texts("", cells[start:].tolist())
    return columns
