"""Finding the table in a grid of cells, as text files and spreadsheets hold it."""

import logging
import re
from collections.abc import Sequence

import attrs
import numpy as np

from tlkit.core.columns import locate
from tlkit.core.errors import InputError
from tlkit.tables.options import FileOptions
from tlkit.tables.table import LABEL_NAMES, MISSING, Column, Mask, Table, tidy

_log = logging.getLogger(__name__)
_looks_numeric = re.compile(r"[-+−]?[\d.,\s]*\d\.?([eE][-+]?\d+)?").fullmatch


def head_rows(width: int) -> int:
    """How many rows `find_start` should see. Of a wide table, fewer show enough."""
    return 100 if width <= 200 else 25


def find_start(
    where: str, head: Sequence[Sequence[str | None]], options: FileOptions
) -> tuple[int, list[str] | None]:
    """From the first rows: where the data starts, and the header if there is one.

    Rows above that start with a word and are at most half full are a title.
    """
    rows = [[tidy(cell or "") for cell in row] for row in head]
    counts = [sum(map(bool, row)) for row in rows]
    for index, row in enumerate(rows):
        first, below = next(filter(None, row), ""), rows[index + 1 :]
        is_word = first not in MISSING and not _looks_numeric(first)
        header = options.header is not False and _is_header(row, below, options)
        if not first:
            continue
        if is_word and (
            counts[index] <= max(counts) / 2 or (header and _is_note(row, below, options))
        ):
            _log.info("%s: skipped the title %r", where, first)
        elif header or options.header:
            return index + 1, row
        else:
            return index, None
    raise InputError(f"{where}: there are no data rows.")


def assemble(
    where: str,
    columns: Sequence[Column],
    header: list[str] | None,
    rows_before: int = 0,
    spacers: bool = True,
) -> Table:
    """Name the columns, and drop those with neither name nor cells.

    Blank rows are dropped too, in a format where people use them as `spacers`.
    """
    if header is None:
        # An empty column within a file without a header still holds its position.
        used = [position for position, c in enumerate(columns) if not c.blank.all()] or [0]
        kept = [(str(n + 1), column) for n, column in enumerate(columns[used[0] : used[-1] + 1])]
    else:
        named = zip(header, columns, strict=True)
        kept = [(name, column) for name, column in named if name or not column.blank.all()]
    table = Table(where, [attrs.evolve(c, name=name) for name, c in kept], header is not None)
    if spacers and (empty := _blank_rows(columns)).any():
        table = table.take(~empty)
    return attrs.evolve(table, rows=rows_before + np.arange(1, len(table.rows) + 1))


def _blank_rows(columns: Sequence[Column]) -> Mask:
    empty = columns[0].blank
    for column in columns[1:]:
        if empty.any():  # Mostly the first column settles it.
            empty = empty & column.blank
    return empty


def _is_header(row: list[str], below: list[list[str]], options: FileOptions) -> bool:
    missing = {*MISSING, *options.missing}
    for position, cell in enumerate(row):
        if cell not in missing and not _looks_numeric(cell):
            cells = [other[position] for other in below if other[position] not in missing]
            names_labels = cell not in cells and locate([options.label or "", *LABEL_NAMES], [cell])
            if names_labels or sum(bool(_looks_numeric(c)) for c in cells) >= 0.6 * len(cells):
                return True
    numbered = [cell for cell in row if cell]  # As pandas writes unnamed columns.
    return len(numbered) > 2 and numbered == [str(n) for n in range(len(numbered))]


def _is_note(row: list[str], below: list[list[str]], options: FileOptions) -> bool:
    """Whether a row such as `Exported, 3 May` stands above a fuller header."""
    filled = [other for other in below if any(other)]
    return any(
        sum(map(bool, other)) > sum(map(bool, row))
        and not any(map(_looks_numeric, other))
        and _is_header(other, filled[index + 1 :], options)
        for index, other in enumerate(filled[:5])
    )
