"""Delimited text, a batch at a time. Plain numbers take a quick way, and `cells` reads the rest."""

import itertools
import logging
import re
from collections.abc import Iterator, Sequence
from typing import IO

import attrs

from tlkit.core.errors import InputError
from tlkit.tables.cells import Mark, Notation, is_number
from tlkit.tables.dialect import delimiter_of, split
from tlkit.tables.grid import (
    HEAD_ROWS,
    MOST_TITLE_ROWS,
    Hints,
    Row,
    assemble,
    find_start,
    used_span,
)
from tlkit.tables.parsing import filled_lines, parse, swap_marks
from tlkit.tables.table import MISSING, Column, Table

_log = logging.getLogger(__name__)
_LINES_FOR_HEAD = 1000
_BATCH_LETTERS = 2**24
_WIDE_LETTERS, _FEW_LINES = 5000, 12  # Of lines so long, only a few are looked at.
_SAMPLE_CELLS, _SAMPLE_ROWS = 50_000, 200
# Codes such as 007, and whole numbers too long for a float, are not plain.
_PLAIN = r"[-+]?(?!0\d|\d{16})(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_all_plain = re.compile(
    rf"(?:(?:{_PLAIN}|{'|'.join(map(re.escape, sorted(MISSING)))}) *\n)*+", re.ASCII
).fullmatch
_shows_decimals = re.compile(r"\d\.(?!\d{3}\s)|(?<!\d)0?\.\d|\d{4}\.").search


def tables_of_text(where: str, file: IO[str], hints: Hints) -> Iterator[Table]:
    with file:
        batches = _batches(file, hints.options.comment)
        first = next(batches, "").removeprefix("\ufeff")
        *head, rest = first.split("\n", _LINES_FOR_HEAD)
        if not (head := [line + "\n" for line in head if line.strip()]):
            return
        parser, skipped = _Parser.of(where, head, hints)
        count = 0
        for text in itertools.chain(["".join([*head[skipped:], rest])], batches):
            if columns := parser.columns(text, count):
                table = assemble(where, columns, parser.header, count)
                count += len(table.rows)
                has_commas = parser.notation.seen == {"comma"}
                yield attrs.evolve(table, delimiter=parser.delimiter, decimal_comma=has_commas)


def _batches(file: IO[str], comment: str | None) -> Iterator[str]:
    """Whole lines. A batch ends outside quotes, unless one stays open for very long."""
    while text := file.read(_BATCH_LETTERS):
        parts = [text, file.readline()]
        quotes = sum(part.count('"') for part in parts if '"' in part)
        while quotes % 2 and len(parts) < _LINES_FOR_HEAD and (line := file.readline()):
            parts.append(line)
            quotes += line.count('"')
        text = "".join(parts)
        text += "" if text.endswith("\n") else "\n"
        yield re.sub(rf"(?m)^\ufeff?{re.escape(comment)}.*\n", "", text) if comment else text


def _head(where: str, lines: Sequence[str], hints: Hints) -> tuple[int, list[str], str]:
    """How many lines are comments or an instrument's settings, the next few, and their delimiter.

    The last comment may be the header.
    """
    above = next((n for n, line in enumerate(lines) if line[0] not in "#%"), 0)
    count = HEAD_ROWS if len(lines[-1]) < _WIDE_LETTERS else _FEW_LINES
    # The later lines show the table best, since whatever else the file holds comes first.
    later = lines[above + 1 :][-min(count, max((len(lines) - above) // 2, _FEW_LINES)) :]
    delimiter = delimiter_of([lines[above], *later], hints)

    def cells(line: str) -> Row:
        return next(split([line], delimiter))

    widths = [len(cells(line)) for line in lines[-_FEW_LINES:]]
    usual = max(widths, key=widths.count)
    rows = ((n, cells(lines[n])) for n in range(above, len(lines)))
    full = next((n for n, row in rows if 2 * len(row) > usual or is_number(row[0].strip())), above)
    if full - above > MOST_TITLE_ROWS // 2:  # Fewer are left to `find_start`, which sees more.
        _log.info("%s: skipped %d lines above the table", where, full)
        above = full
    head = list(lines[above : full + count])
    comment = re.sub("^[#%] ", "", lines[above - 1])
    if above and lines[above - 1][0] in "#%" and len(cells(comment)) == len(cells(head[0])):
        return above - 1, [comment, *head], delimiter
    return above, head, delimiter


@attrs.frozen
class _Parser:
    """Rows of `width` cells, of which those in the `span` are used."""

    where: str
    delimiter: str
    width: int
    span: slice
    header: Row | None
    verbatim: set[int]
    notation: Notation

    @classmethod
    def of(cls, where: str, lines: Sequence[str], hints: Hints) -> tuple["_Parser", int]:
        """With the number of lines above the data."""
        above, head, delimiter = _head(where, lines, hints)
        reader = split(head, delimiter)
        found = [(row, reader.line_num) for row in reader if "".join(row).strip()]  # type: ignore[attr-defined]
        start, header = find_start(where, [row for row, _ in found], hints)
        if not (rows := [row for row, _ in found[start:]]):
            raise InputError(f"{where}: there are no data rows.")
        width = max(map(len, rows), key=[len(row) for row in rows].count)
        span = used_span([*rows, *filter(None, [header])])
        if header:
            row_names = {row[0] for row in rows if len(row) == len(header) + 1}
            if len(row_names) == len(rows) and span.stop > len(header):  # As R writes them.
                header = ["", *header]
            span = slice(span.start, min(span.stop, len(header)))
            header = header[span]
        names = header or [str(n + 1) for n in range(span.stop - span.start)]
        verbatim = {span.start + position for position in hints.verbatim_positions(names)}
        notation = Notation(hints.options.decimal, semicolons=delimiter == ";")
        parser = cls(where, delimiter, max(width, span.stop), span, header, verbatim, notation)
        return parser, above + (found[start - 1][1] if start else 0)

    def columns(self, text: str, before: int) -> list[Column]:
        try:
            return self._quickly(text)
        except ValueError:
            return self.notation.columns(self._grid(filled_lines(text, self.delimiter), before))

    def _grid(self, lines: list[str], before: int) -> list[tuple[str, ...]]:
        """The cells of each column. Short rows are padded, where that cannot shift cells."""
        rows, stop = list[Row](), self.span.stop
        for row in split((line + "\n" for line in lines), self.delimiter):
            problem = None
            if len(row) == 1 < stop - 1 and not is_number(row[0].strip()) and "\n" not in row[0]:
                _log.info("%s: skipped the note %r", self.where, row[0].strip())
                continue
            if len(row) != stop and (self.delimiter == " " or "".join(row[stop:]).strip()):
                problem = f"has {len(row)} cells, but the table has {stop} columns"
            elif "".join(row[: self.span.start]).strip():
                problem = "has a cell in a column without a name"
            elif any(self._holds_rows(cell) for cell in row if "\n" in cell):
                problem = "opens a quote that takes in the rows below it"
            if problem:
                raise InputError(
                    f"{self.where}: data row {before + len(rows) + 1} {problem}. Look for a stray "
                    "separator or quote, or give --set files.delimiter."
                )
            rows.append((row + [""] * (stop - len(row)))[self.span])
        return list(zip(*rows, strict=True))

    def _holds_rows(self, cell: str) -> bool:
        return any(
            line.count(self.delimiter) >= self.width - 1 > 0 for line in cell.split("\n")[1:]
        )

    def _quickly(self, text: str) -> list[Column]:
        """A sample shows which columns are plain numbers. `ValueError` if the rest disagrees."""
        count = min(max(_SAMPLE_CELLS // self.width, 5), _SAMPLE_ROWS)
        starts = {text.rfind("\n", 0, at) + 1 for at in range(0, len(text), len(text) // count + 1)}
        lines = filled_lines(
            "".join(text[n : text.index("\n", n) + 1] for n in starts), self.delimiter
        )
        cells = ["\n".join(c) + "\n" for c in zip(*split(lines, self.delimiter), strict=True)]
        if len(cells) != self.width:
            raise ValueError
        mark: Mark = "point"
        if self.delimiter != "," and sum(t.count(",") - t.count(".") for t in cells) > 0:
            mark, cells = "comma", list(map(swap_marks, cells))
        used = set(range(self.width)[self.span]) - self.verbatim
        # A column that the sample shows empty may hold a few remarks.
        numeric = [n in used and bool(t.strip() and _all_plain(t)) for n, t in enumerate(cells)]
        if any(map(_shows_decimals, itertools.compress(cells, numeric))):
            self.notation.seen.add(mark)
        if not (is_sure := self.notation.seen == {mark} and self.notation.given in (None, mark)):
            numeric = [plain and "." not in t for plain, t in zip(numeric, cells, strict=True)]
        values = parse(text, self.delimiter, mark, numeric)
        texts = {n: values[n] for n, plain in enumerate(numeric) if not plain}
        found = dict(zip(texts, self.notation.columns(list(texts.values())), strict=True))
        columns = [found.get(n) or Column("", values[n]) for n in range(self.width)]
        if not is_sure and any(c.has_fractions for c in itertools.compress(columns, numeric)):
            raise ValueError
        for position, column in found.items():
            # Neither parser sees a quote that follows a space, or one that is never closed.
            is_unused = position not in range(self.width)[self.span]
            if any(is_unused or word[0] == '"' or "\n" in word for word in column.words):
                raise ValueError
        return columns[self.span]
