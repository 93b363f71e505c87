"""Finding the table in a grid of cells, as text files and spreadsheets hold it."""

import logging
import re
from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from tlkit.core.columns import locate
from tlkit.core.errors import InputError
from tlkit.tables.cells import Notation, as_number, is_number, tidy
from tlkit.tables.options import DEFAULT_OPTIONS, FileOptions
from tlkit.tables.table import (
    GROUP_NAMES,
    LABEL_NAMES,
    MISSING,
    Column,
    Table,
    number_text,
    referred_to,
)

_log = logging.getLogger(__name__)
HEAD_ROWS = 100
MOST_TITLE_ROWS = 30
_ENDS = 20  # A wide row is judged by this many cells at each end.
_TOTAL = re.compile(r"(grand )?(totals?|sum):?", re.IGNORECASE)
_MEAN = re.compile(r"(mean|average|avg):?", re.IGNORECASE)
_SUMMARY_ROWS = 6  # Such as the mean, the deviation, the least and the most.

Row = list[str]


@attrs.frozen
class Hints:
    """What a reader knows beforehand: the options, and perhaps an earlier file's `columns`.

    `role` picks a domain from a file that holds both. `verbatim` columns keep their spelling.
    """

    options: FileOptions = DEFAULT_OPTIONS
    role: str = "source"
    columns: tuple[str, ...] = ()
    verbatim: tuple[str, ...] = ()

    def known_names(self, row: Sequence[str]) -> int:
        """How many of a row's cells are the names of columns that are expected."""
        given = [r for r in (*self.options.labels, *self.options.keys) if not r.isdecimal()]
        found = locate(self.columns, row)
        if 2 * len(found) <= min(len(self.columns), len(row)):  # A few numbers match by chance.
            found = {name: position for name, position in found.items() if not is_number(name)}
        return len({*found.values(), *locate([*given, *LABEL_NAMES], row).values()})

    def verbatim_positions(self, names: Sequence[str]) -> set[int]:
        """The positions of the columns whose cells may be names."""
        options = self.options
        given = *options.labels, *options.keys, *options.categorical, *self.verbatim
        found = {position for reference in given for position in referred_to(reference, names)}
        return found | set(locate([*LABEL_NAMES, *GROUP_NAMES], names).values())


def find_start(where: str, rows: Sequence[Row], hints: Hints) -> tuple[int, Row | None]:
    """From the first rows, none of them empty: where the data starts, and the header if any."""
    if not rows:
        raise InputError(f"{where}: there are no data rows.")
    filled = [sum(map(bool, row)) for row in rows]
    start, options = 0, hints.options
    while start < len(rows) - 1 and filled[start] == 1 and max(filled) > 1:
        cell, is_beside_index = tidy(max(rows[start])), max(filled) == 2 and not rows[start][0]
        if is_number(cell) or cell in MISSING or is_beside_index:
            break
        start += 1
    header = None
    if options.header is not False:
        start, is_header = _best_header(where, rows, start, hints)
        if is_header or options.header:
            header = list(map(tidy, rows[start]))
    if start:
        _log.info("%s: skipped the title %r", where, tidy(next(filter(None, rows[0]))))
    if header is None:
        return start, None
    units = rows[start + 1 : start + 1 + options.unit_rows]
    # A model remembers the option, but a later file may have no such rows.
    return start + 1 + sum(2 * sum(map(is_number, row)) < len(row) for row in units), header


def _best_header(where: str, rows: Sequence[Row], start: int, hints: Hints) -> tuple[int, bool]:
    """Of the rows above the data, the one with most known names, and then the fullest."""
    scores: dict[int, tuple[int, int]] = {}
    fullest = max(sum(map(bool, row)) for row in rows)
    for index in range(start, min(start + MOST_TITLE_ROWS, len(rows))):
        row, below = list(map(tidy, rows[index])), rows[index + 1 :]
        filled, names = sum(map(bool, row)), hints.known_names(row)
        if names and rows[index] in below:  # Files may have been joined with their headers.
            others = [other for other in below if other != rows[index]]
            below = others if others and _is_header(row, _columns(row, others, {""})) else below
        columns = _columns(row, below, {*MISSING, *hints.options.missing})
        recurs = any(cell in cells for cell, cells in columns if not is_number(cell))
        has_index = not row[0] and all(other[0] for other in below) and not any(map(is_number, row))
        verdict = True if (names or has_index) and not recurs else _is_header(row, columns)
        is_full = 2 * filled > fullest or (fullest == 2 and not row[0])
        if scores and any(map(is_number, row)) and names <= max(scores.values())[0]:
            verdict = verdict and not names and filled > max(scores.values())[1] + 1
        if verdict and (is_full or names):
            scores[index] = names, filled
            if names > 1:
                break
        elif verdict is None and not scores and is_full and hints.options.header is None:
            raise InputError(
                f"{where}: the first row has words where the others have numbers, but numbers "
                "too. If it names the columns, give --set files.header=true, and otherwise false."
            )
        elif is_full and (scores or any(map(is_number, row)) or recurs):
            break
    return (max(scores, key=scores.__getitem__), True) if scores else (start, False)


def _columns(row: Row, below: Sequence[Row], missing: set[str]) -> list[tuple[str, list[str]]]:
    """Each of a row's cells with the cells below it. R writes no name above its row names."""
    shift = int(bool(below) and all(len(other) == len(row) + 1 and other[-1] for other in below))
    positions = sorted({*range(len(row))[:_ENDS], *range(len(row))[-_ENDS:]})
    return [
        (row[n], [c for r in below if n < len(r) and (c := tidy(r[n + shift])) not in missing])
        for n in positions
        if row[n] not in missing
    ]


def _is_header(row: Row, columns: Sequence[tuple[str, list[str]]]) -> bool | None:
    """By its cells alone. None if it could as well be a data row with a faulty cell."""
    numbered = [cell for cell in row if cell]  # As pandas writes unnamed columns.
    if len(numbered) > 2 and all(cell == str(n) for n, cell in enumerate(numbered)):
        return True
    words = [(cell, cells) for cell, cells in columns if not is_number(cell)]
    new = [cells for cell, cells in words if cell not in cells]
    over_numbers = sum(sum(map(is_number, cells)) >= 0.6 * len(cells) for cells in new)
    if len(words) == len(columns):
        repeats = all(2 * len(set(cells)) < len(cells) for cells in new)
        return bool(over_numbers) or (len(new) == len(columns) > 1 and repeats)
    numeric = [(_number(c), list(map(_number, cs))) for c, cs in columns if is_number(c)]
    steps = np.diff([number for number, _ in numeric])
    is_axis = len(steps) > 0 and bool((steps > 0).all() or (steps < 0).all())
    apart = [_is_apart(number, others) for number, others in numeric]
    if over_numbers:
        return is_axis or over_numbers >= len(numeric) or 2 * sum(apart) > len(apart) or None
    enough_rows = max(len(others) for _, others in numeric) >= 5
    return is_axis and len(steps) > 1 and enough_rows and all(apart)  # Such as wavelengths.


def _number(cell: str) -> float:
    return float(np.fmin(as_number(cell), as_number(cell, "comma")))


def _is_apart(number: float, others: Sequence[float]) -> bool:
    """Whether it is further from the other numbers than they are from each other."""
    values = [value for value in others if value == value] or [number]
    return max(min(values) - number, number - max(values)) > max(values) - min(values)


def table_of_grid(where: str, rows: Sequence[Sequence[Any]], hints: Hints) -> Table:
    """For rows of one length, whose cells may have any type."""
    if comment := hints.options.comment:
        rows = [row for row in rows if not str(row[0]).startswith(comment)]
    head = [[number_text(c) if type(c) is float else str(c) for c in r] for r in rows[:HEAD_ROWS]]
    start, header = find_start(where, head, hints)
    if not rows[start:]:
        raise InputError(f"{where}: there are no data rows.")
    columns = Notation(hints.options.decimal).typed_columns(list(zip(*rows[start:], strict=True)))
    used = [n for n, c in enumerate(columns) if (header and header[n]) or not c.blank.all()]
    span = slice(used[0], used[-1] + 1)
    return assemble(where, columns[span], header and header[span])


def assemble(where: str, columns: Sequence[Column], header: Row | None, before: int = 0) -> Table:
    """Name the columns. A row of totals is refused, as it would pass for one more sample."""
    names = header or [str(n + 1) for n in range(len(columns))]
    named = [column.named(name) for column, name in zip(columns, names, strict=True)]
    rows = before + np.arange(len(columns[0].numbers)) + 1
    table = Table(where, named, header is not None, rows=rows)
    for column in (column for column in named[:2] if column.texts is not None and len(rows) > 2):
        for back, cell in enumerate(column.take(slice(-_SUMMARY_ROWS, None)).cells()[::-1], 1):
            is_total = back == 1 and _TOTAL.fullmatch(cell) and column.cells().count(cell) == 1
            # Average may be a rating, unless the column's other cells name the rows.
            if is_total or (_MEAN.fullmatch(cell) and len(column.words) == len(rows) > 10):
                problem = ". Remove this row of totals or means, and any other summary."
                raise table.refusal(column, rows == rows[-back], problem)
    return table


def used_span(rows: Sequence[Row]) -> slice:
    """Without the empty columns to the left and to the right."""
    first = min(next(n for n, cell in enumerate(row) if cell.strip()) for row in rows)
    last = max(next(n for n in range(len(r), 0, -1) if r[n - 1].strip()) for r in rows)
    return slice(first, last)
