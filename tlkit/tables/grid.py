"""Finding the table in a grid of cells, as text files and spreadsheets hold it."""

import logging
import re
from collections.abc import Sequence
from typing import Any, Literal

import attrs
import numpy as np

from tlkit.core.columns import locate
from tlkit.core.errors import InputError
from tlkit.tables.cells import Notation, as_number, cell_text, is_number, tidy
from tlkit.tables.options import DEFAULT_OPTIONS, FileOptions
from tlkit.tables.table import LABEL_NAMES, MISSING, Column, Table, numbered

_log = logging.getLogger(__name__)
HEAD_ROWS = 100
_MOST_TITLE_ROWS = 30
_ENDS = 20  # A wide row is judged by this many cells at each end.
_TOTAL = re.compile(r"(grand )?(totals?|sum):?", re.IGNORECASE)
_MEAN = re.compile(r"(mean|average|avg):?", re.IGNORECASE)
_SUMMARY_ROWS = 6  # Such as the mean, the deviation, the least and the most.

Row = list[str]


@attrs.frozen
class Hints:
    """What a reader knows beforehand: the options, and perhaps an earlier file's `columns`.

    `role` picks a domain from a file that holds both. `verbatim` columns keep their spelling.
    A file that is read `as_labels` holds those of another.
    """

    options: FileOptions = DEFAULT_OPTIONS
    role: str = "source"
    columns: tuple[str, ...] = ()
    verbatim: tuple[str, ...] = ()
    as_labels: bool = False

    def given(self, **options: Any) -> "Hints":
        return attrs.evolve(self, options=attrs.evolve(self.options, **options))

    def known_names(self, row: Sequence[str]) -> int:
        """How many of a row's cells are the names of columns that are expected."""
        given = [r for r in (*self.options.labels, *self.options.keys) if not r.isdecimal()]
        found = locate(self.columns, row)
        if 2 * len(found) <= min(len(self.columns), len(row)):  # A few numbers match by chance.
            found = {name: position for name, position in found.items() if not is_number(name)}
        return len({*found.values(), *locate([*given, *LABEL_NAMES], row).values()})

    def is_earlier_header(self, row: Sequence[str]) -> bool:
        """A later file that starts so needs neither `skip_rows` nor `transpose`."""
        return 2 * self.known_names(row) > len(self.columns) > 0


class Candidate:
    """A row that may be the header. Its `words` and `numbers` each come with the cells below."""

    def __init__(self, row: Row, below: Sequence[Row], hints: Hints) -> None:
        self.n_expected, self.n_below = hints.known_names(row), len(below)
        self.has_blank_corner = not row[0] and all(other[0] for other in below)
        if len(row) > 1 and self.n_expected:  # Files that were joined repeat their header.
            below = [other for other in below if other != row] or below
        shift = all(len(other) == len(row) + 1 and other[-1] for other in below)  # R's row names
        missing = {*MISSING, *hints.options.missing}
        self.words: list[tuple[str, Row]] = []
        self.numbers: list[tuple[int, float, Row]] = []
        for n in sorted({*range(len(row))[:_ENDS], *range(len(row))[-_ENDS:]}):
            cells = [other[n + shift].strip() for other in below if n < len(other)]
            cells = [cell for cell in cells if cell not in missing]
            if row[n] not in missing and is_number(row[n]):
                self.numbers.append((n, _number(row[n]), cells))
            elif row[n] not in missing:
                self.words.append((row[n], cells))
        self.new = [cells for word, cells in self.words if word not in cells]
        self.recurs = len(self.new) < len(self.words)

    def verdict(self) -> Literal["header", "data", "unclear"]:
        # It has a name that is expected, or words that follow an empty cell above the rows' names.
        if not self.recurs and (self.n_expected or (self.has_blank_corner and not self.numbers)):
            return "header"
        over_numbers = sum(sum(map(is_number, cells)) >= 0.6 * len(cells) for cells in self.new)
        over_categories = sum(2 * len(set(cells)) < len(cells) for cells in self.new)
        if not self.numbers:
            return "header" if over_numbers or over_categories == len(self.words) > 1 else "data"
        if self._counts_the_columns(over_categories > 0):
            return "header"
        # Its numbers rise or fall as wavelengths do, and are unlike those below.
        count, steps = len(self.numbers), np.diff([number for _, number, _ in self.numbers])
        is_axis = count > 1 and ((steps > 0).all() or (steps < 0).all())
        apart = sum(_is_apart(number, cells) for _, number, cells in self.numbers)
        if not over_numbers:
            is_sure = (count > 2 or over_categories == len(self.words) > 0) and self.n_below >= 5
            return "header" if is_axis and is_sure and apart == count else "data"
        # Beside ordinary numbers, a few words may as well be the faulty cells of a data row.
        return "header" if is_axis or over_numbers >= count or 2 * apart > count else "unclear"

    def _counts_the_columns(self, has_name: bool) -> bool:
        """It is 0, 1, 2 as pandas writes, or has 1, 2, 3 above fractions or beside a name."""
        start, offsets = self.numbers[0][1], {n - number for n, number, _ in self.numbers}
        if len(self.numbers) < 3 or len(offsets) > 1 or start not in (0, 1):
            return False
        over_fractions = any(_number(c) % 1 > 0 for *_, cells in self.numbers for c in cells)
        return (start == 0 and not self.words) or over_fractions or has_name


def _number(cell: str) -> float:
    return float(np.fmin(as_number(cell), as_number(cell, "comma")))


def _is_apart(number: float, cells: Row) -> bool:
    """Whether it is further from the numbers in the cells than they are from each other."""
    values = [value for value in map(_number, cells) if value == value] or [number]
    return max(min(values) - number, number - max(values)) > max(values) - min(values)


def find_start(where: str, rows: Sequence[Row], hints: Hints) -> tuple[int, Row | None]:
    """From the first rows, none of them empty: where the data starts, and the header if any."""
    options, fullest = hints.options, max(map(_filled, rows), default=0)
    start = next((n for n, row in enumerate(rows) if not _is_title(row, fullest)), 0)
    found = None if options.header is False else _best_header(where, rows, start, hints)
    if start := found or start:
        _log.info("%s: skipped the title %r", where, tidy(next(filter(None, rows[0]))))
    header = None
    if rows and (found is not None or options.header):
        header, units = [*map(tidy, rows[start])], rows[start + 1 :][: options.unit_rows]
        # A model remembers the option, but a later file may have no such rows.
        start += 1 + sum(2 * sum(map(is_number, row)) < len(row) for row in units)
    if start == len(rows):
        raise InputError(f"{where}: there are no data rows.")
    return start, header


def _filled(row: Row) -> int:
    return sum(map(bool, row))


def _is_title(row: Row, fullest: int) -> bool:
    """Whether it is one text alone, other than the name of the only column beside an index."""
    if _filled(row) > 1 or fullest == 1 or (fullest == 2 and not row[0]):
        return False
    return not (is_number(cell := tidy(max(row))) or cell in MISSING)


def _best_header(where: str, rows: Sequence[Row], start: int, hints: Hints) -> int | None:
    """Of the headers above the data, the one with most expected names, and then the fullest."""
    scores: dict[int, tuple[int, int]] = {}
    fullest = max((_filled(row[1:]) for row in rows), default=0)
    for index, row in enumerate(rows[start : start + _MOST_TITLE_ROWS], start):
        first = Candidate(list(map(tidy, row)), rows[index + 1 :], hints)
        if 2 * _filled(row[1:]) < fullest and not first.n_expected:
            continue
        if (verdict := first.verdict()) == "header":
            scores[index] = first.n_expected, _filled(row[1:])
        elif verdict == "unclear" and not scores and hints.options.header is None:
            raise InputError(
                f"{where}: the first row has words where the others have numbers, but numbers "
                "too. If it names the columns, give --set files.header=true, and otherwise false. "
                "To pass over lines above the table, give files.skip_rows."
            )
        if first.n_expected > 1 or first.numbers or first.recurs:
            break
        if scores.get(index) == (1, fullest):
            break
    return max(scores, key=scores.__getitem__, default=None)


def table_of_grid(where: str, rows: Sequence[Sequence[Any]], hints: Hints) -> Table:
    """For rows whose cells may have any type."""
    width, comment = max(map(len, rows), default=0), hints.options.comment
    if rows and not hints.is_earlier_header(list(map(cell_text, rows[0]))):
        rows = rows[hints.options.skip_rows :]
    rows = [[*row, *[""] * (width - len(row))] for row in rows if row.count("") < len(row)]
    rows = [row for row in rows if not (comment and str(row[0]).startswith(comment))]
    start, header = find_start(where, [[*map(cell_text, row)] for row in rows[:HEAD_ROWS]], hints)
    columns = Notation(hints.options.decimal).typed_columns(list(zip(*rows[start:], strict=True)))
    used = [n for n, c in enumerate(columns) if (header and header[n]) or not c.blank.all()]
    span = slice(used[0], used[-1] + 1)
    return assemble(where, columns[span], header and header[span])


def assemble(where: str, columns: Sequence[Column], header: Row | None, before: int = 0) -> Table:
    """Name the columns. A row of totals is refused, as it would pass for one more sample."""
    named = list(map(Column.named, columns, header or numbered(len(columns))))
    rows = before + np.arange(len(columns[0].numbers)) + 1
    table = Table(where, named, header is not None, rows=rows)
    for column in named[:2]:
        if column.texts is not None and len(rows) > 2 and (back := _summary_row(column)):
            problem = ". Remove this row of totals or means, and any other summary."
            raise table.refusal(column, rows == rows[-back], problem)
    return table


def _summary_row(column: Column) -> int | None:
    """Its place from the end. Average may be a rating, unless the other cells name the rows."""
    last = column.take(slice(-_SUMMARY_ROWS, None)).cells()[::-1]
    if _TOTAL.fullmatch(last[0]) and column.cells().count(last[0]) == 1:
        return 1
    means = [back for back, cell in enumerate(last, 1) if _MEAN.fullmatch(cell)]
    return means[0] if means and len(column.words) == len(column.numbers) > 10 else None


def transposed(table: Table, notation: Notation) -> Table:
    """With a row for each column of numbers. The header gives their `id`s."""
    first, *others = table.columns
    # Columns such as a gene's description say nothing about a sample.
    if not (samples := [column for column in others if np.isfinite(column.numbers).any()]):
        raise InputError(f"{table.where}: there are no columns of numbers to transpose.")
    columns = list(map(Column, first.cells(), np.column_stack([c.numbers for c in samples])))
    has_words = np.any([column.non_numeric for column in samples], axis=0)
    cells = zip(*(column.take(has_words).cells() for column in samples), strict=True)
    for row, column in zip(np.flatnonzero(has_words), notation.columns([*cells]), strict=True):
        columns[row] = column.named(columns[row].name)
    ids = notation.columns([[column.name for column in samples]])[0].named("id")
    return Table(table.where, [attrs.evolve(ids, declared="index"), *columns], named=True)
