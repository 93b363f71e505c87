"""Decimal commas and thousands separators."""

import re
from typing import Literal

import attrs
import numpy as np

from tlkit.tables.table import MISSING, Column, Table, as_number

Mark = Literal["point", "comma"]

_SPELLINGS = {
    "point": re.compile(r"[-+−]?([1-9]\d{0,2}([,\s']\d{3})+|\d*)(\.\d*)?([eE][-+]?\d+)?").fullmatch,
    "comma": re.compile(r"[-+−]?([1-9]\d{0,2}([.\s']\d{3})+|\d*)(,\d*)?([eE][-+]?\d+)?").fullmatch,
}


def decimal_mark(table: Table) -> Mark | None:
    """The one mark that fits every number in the file, or None if no cell raises the question."""
    fitting: set[Mark] = {"point", "comma"}
    doubtful = None
    for column in table.columns:
        if column.texts is None:
            # Digits beyond the third decimal, or a leading zero, rule out thousands such as 1.250.
            sizes = np.abs(column.numbers[:1000])
            if (
                (sizes % 1 > 0) & ((sizes < 1) | (sizes >= 1000) | (sizes.round(3) != sizes))
            ).any():
                fitting.discard("comma")
            continue
        cells = set(column.texts) - set(MISSING)
        marks = {mark for mark in ("point", "comma") if all(map(_SPELLINGS[mark], cells))}
        odd = {cell for cell in cells if np.isnan(as_number(cell)) and re.search(r"\d", cell)}
        if marks:
            fitting &= marks
            if odd and doubtful is None:
                doubtful = column, next(r for r, cell in enumerate(column.texts) if cell in odd)
    if doubtful is None:
        return None
    if len(fitting) != 1:
        raise table.refusal(
            *doubtful,
            ", and the file leaves open whether a comma marks decimals or thousands. "
            "Give --set files.decimal=comma or files.decimal=point.",
        )
    return fitting.pop()


def with_mark(table: Table, mark: Mark) -> Table:
    """With the numbers that are spelled with this decimal mark read as such."""

    def number(cell: str) -> float:
        if not _SPELLINGS[mark](cell):
            return np.nan
        digits = re.sub(r"[,\s']" if mark == "point" else r"[.\s']", "", cell)
        return as_number(digits.replace(",", "."))

    def converted(column: Column) -> Column:
        if column.texts is None:
            return column
        numbers = {cell: number(cell) for cell in set(column.texts)}
        return attrs.evolve(column, numbers=np.array([numbers[cell] for cell in column.texts]))

    return attrs.evolve(table, columns=[converted(column) for column in table.columns])
