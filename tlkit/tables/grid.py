"""Finding the table in a grid of cells, as text files and spreadsheets hold it."""

import functools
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
from tlkit.tables.table import (
    GROUP_NAMES,
    LABEL_NAMES,
    MISSING,
    Column,
    Table,
    first_verdict,
    numbered,
    referred_to,
)

_log = logging.getLogger(__name__)
HEAD_ROWS = 100
_MOST_TITLE_ROWS = 30
_ENDS = 20  # A wide row is judged by this many cells at each end.
_TOTAL = re.compile(r"(grand )?(totals?|sum):?", re.IGNORECASE)
_MEAN = re.compile(r"(mean|average|avg):?", re.IGNORECASE)
_SUMMARY_ROWS = 6  # Such as the mean, the deviation, the least and the most.

Row = list[str]
Verdict = Literal["header", "data", "unclear"] | None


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

    def skipped_rows(self, first: Sequence[str]) -> int:
        """The option `skip_rows`, unless this later file has its header in its `first` row."""
        is_header = 2 * self.known_names(first) > len(self.columns) > 0
        return 0 if is_header else self.options.skip_rows


@attrs.frozen(slots=False)
class Candidate:
    """A `row` that may be the header, with the rows `below` it."""

    row: Row
    below: Sequence[Row]
    hints: Hints

    @functools.cached_property
    def n_expected(self) -> int:
        return self.hints.known_names(self.row)

    @functools.cached_property
    def words(self) -> list[tuple[str, list[str]]]:
        """Each with the cells below it."""
        return [(c, self.under(n)) for n, c in self._ends.items() if not is_number(c)]

    @functools.cached_property
    def numbers(self) -> dict[int, float]:
        """By position."""
        return {n: _number(cell) for n, cell in self._ends.items() if is_number(cell)}

    def under(self, position: int) -> list[str]:
        rows, shift = self._data
        cells = (row[position + shift].strip() for row in rows if position < len(row))
        return [c for c in cells if c not in MISSING and c not in self.hints.options.missing]

    @functools.cached_property
    def _ends(self) -> dict[int, str]:
        row, missing = self.row, {*MISSING, *self.hints.options.missing}
        ends = sorted({*range(len(row))[:_ENDS], *range(len(row))[-_ENDS:]})
        return {n: row[n] for n in ends if row[n] not in missing}

    @functools.cached_property
    def _data(self) -> tuple[Sequence[Row], bool]:
        """Without the headers of joined files, and whether R's row names shift them."""
        row, below = self.row, self.below
        if len(row) > 1 and row in below and self.n_expected:
            below = [other for other in below if other != row] or below
        return below, all(len(other) == len(row) + 1 and other[-1] for other in below)

    @property
    def recurs(self) -> bool:
        """Whether one of its words is also a cell of its column."""
        return any(cell in cells for cell, cells in self.words)

    @property
    def words_over_numbers(self) -> int:
        new = (cells for cell, cells in self.words if cell not in cells)
        return sum(sum(map(is_number, cells)) >= 0.6 * len(cells) for cells in new)

    @property
    def words_over_categories(self) -> int:
        return sum(cell not in cs and 2 * len(set(cs)) < len(cs) for cell, cs in self.words)

    @property
    def numbers_apart(self) -> int:
        """How many are further from those below them than those are from each other."""
        return sum(_is_apart(x, list(map(_number, self.under(n)))) for n, x in self.numbers.items())

    @property
    def is_axis(self) -> bool:
        steps = np.diff(list(self.numbers.values()))
        return len(steps) > 0 and bool((steps > 0).all() or (steps < 0).all())


def names_expected_columns(first: Candidate) -> Verdict:
    """It has a name from the options, an earlier file, or the usual ones for labels."""
    return "header" if first.n_expected and not first.recurs else None


def has_a_blank_corner(first: Candidate) -> Verdict:
    """Its words follow an empty cell, above the rows' names."""
    has_index = not first.row[0] and all(other[0] for other in first.below)
    return "header" if has_index and not (first.numbers or first.recurs) else None


def counts_the_columns(first: Candidate) -> Verdict:
    """It is 0, 1, 2 as pandas writes, or has 1, 2, 3 above fractions or beside a name."""
    # Each number is its position less one constant.
    offsets = {position - number for position, number in first.numbers.items()}
    if (
        len(first.numbers) < 3
        or len(offsets) > 1
        or (start := min(first.numbers.values())) not in (0, 1)
    ):
        return None
    over_fractions = any(_number(cell) % 1 > 0 for n in first.numbers for cell in first.under(n))
    is_plain = start == 0 and not first.words
    return "header" if is_plain or over_fractions or first.words_over_categories else None


def has_only_words(first: Candidate) -> Verdict:
    """Words are names if one stands over numbers, or if none is among its column's categories."""
    if first.numbers:
        return None
    are_new = first.words_over_categories == len(first.words) > 1
    return "header" if first.words_over_numbers or are_new else "data"


def is_an_axis(first: Candidate) -> Verdict:
    """Its numbers rise or fall as wavelengths do, and it is unlike the rows below."""
    are_names = first.words_over_categories == len(first.words) > 0
    is_sure = (len(first.numbers) > 2 or are_names) and len(first.below) >= 5
    is_apart = first.is_axis and is_sure and first.numbers_apart == len(first.numbers)
    return "header" if is_apart or (first.is_axis and first.words_over_numbers) else None


def has_words_over_numbers(first: Candidate) -> Verdict:
    """Beside ordinary numbers, a few such words may as well be the faulty cells of a data row."""
    if not (words := first.words_over_numbers):
        return None
    is_sure = words >= len(first.numbers) or 2 * first.numbers_apart > len(first.numbers)
    return "header" if is_sure else "unclear"


HEADER_RULES = (
    names_expected_columns,
    has_a_blank_corner,
    counts_the_columns,
    has_only_words,
    is_an_axis,
    has_words_over_numbers,
)


def find_start(where: str, rows: Sequence[Row], hints: Hints) -> tuple[int, Row | None]:
    """From the first rows, none of them empty: where the data starts, and the header if any."""
    if not rows:
        raise InputError(f"{where}: there are no data rows.")
    options, fullest = hints.options, max(map(_filled, rows))
    start = next((n for n, row in enumerate(rows) if not _is_title(row, fullest)), 0)
    found = None if options.header is False else _best_header(where, rows, start, hints)
    if start := found or start:
        _log.info("%s: skipped the title %r", where, tidy(next(filter(None, rows[0]))))
    if found is None and not options.header:
        return start, None
    units = rows[start + 1 : start + 1 + options.unit_rows]
    # A model remembers the option, but a later file may have no such rows.
    count = sum(2 * sum(map(is_number, row)) < len(row) for row in units)
    return start + 1 + count, list(map(tidy, rows[start]))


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
    fullest = max(_filled(row[1:]) for row in rows)
    for index, row in enumerate(rows[start : start + _MOST_TITLE_ROWS], start):
        first = Candidate(list(map(tidy, row)), rows[index + 1 :], hints)
        verdict, names = first_verdict(HEADER_RULES, first), first.n_expected
        if 2 * _filled(row[1:]) < fullest and not names:
            continue
        if verdict == "header":
            scores[index] = names, _filled(row[1:])
        elif verdict == "unclear" and not scores and hints.options.header is None:
            raise InputError(
                f"{where}: the first row has words where the others have numbers, but numbers "
                "too. If it names the columns, give --set files.header=true, and otherwise false. "
                "To pass over lines above the table, give files.skip_rows."
            )
        if any([names > 1, first.numbers, first.recurs, scores.get(index) == (1, fullest)]):
            break
    return max(scores, key=scores.__getitem__, default=None)


def _number(cell: str) -> float:
    return float(np.fmin(as_number(cell), as_number(cell, "comma")))


def _is_apart(number: float, others: Sequence[float]) -> bool:
    """Whether it is further from the other numbers than they are from each other."""
    values = [value for value in others if value == value] or [number]
    return max(min(values) - number, number - max(values)) > max(values) - min(values)


def table_of_grid(where: str, rows: Sequence[Sequence[Any]], hints: Hints) -> Table:
    """For rows whose cells may have any type."""
    rows = _filled_rows(rows, hints)
    start, header = find_start(where, [[*map(cell_text, row)] for row in rows[:HEAD_ROWS]], hints)
    if not rows[start:]:
        raise InputError(f"{where}: there are no data rows.")
    columns = Notation(hints.options.decimal).typed_columns(list(zip(*rows[start:], strict=True)))
    used = [n for n, c in enumerate(columns) if (header and header[n]) or not c.blank.all()]
    span = slice(used[0], used[-1] + 1)
    return assemble(where, columns[span], header and header[span])


def _filled_rows(rows: Sequence[Sequence[Any]], hints: Hints) -> list[list[Any]]:
    """Those that are not skipped, empty or comments, all as long as the longest."""
    width, comment = max(map(len, rows), default=0), hints.options.comment
    skipped = hints.skipped_rows(list(map(cell_text, rows[0]))) if rows else 0
    filled = [[*r, *[""] * (width - len(r))] for r in rows[skipped:] if r.count("") < len(r)]
    return [row for row in filled if not (comment and str(row[0]).startswith(comment))]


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


def used_span(rows: Sequence[Row]) -> slice:
    """Without the empty columns to the left and to the right."""
    first = min(next(n for n, cell in enumerate(row) if cell.strip()) for row in rows)
    last = max(next(n for n in range(len(r), 0, -1) if r[n - 1].strip()) for r in rows)
    return slice(first, last)
