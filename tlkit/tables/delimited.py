"""Delimited text, a batch at a time: its delimiter, its plain numbers, and its other cells.

No library tells the delimiter well enough: `csv.Sniffer` fails on titles and padded columns, and
CleverCSV splits a single column of decimal commas. Plain numbers are parsed by NumPy, which is
seven times as quick as Arrow on wide tables, or by Arrow, which is 2.5 times as quick on tall ones.
Whatever does not fit them raises `ValueError`, and is read cell by cell.
"""

import contextlib
import csv
import functools
import itertools
import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import IO, Any

import attrs
import numpy as np

from tlkit.core.errors import InputError
from tlkit.tables.cells import Mark, Notation, is_number
from tlkit.tables.grid import (
    HEAD_ROWS,
    MOST_TITLE_ROWS,
    Hints,
    Row,
    assemble,
    find_start,
    used_span,
)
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
_DELIMITERS = "\t;|,"  # Of two that fit equally, the later is likelier to be within cells.
_SWAP_MARKS = bytes.maketrans(b",.", b".,")
_ARROW_FROM_LETTERS = 2**20  # Below this size, the import costs more than it saves.
_ARROW_UP_TO_COLUMNS = 500
_ARROW_BATCH_CELLS = 2**17  # So many stay in the cache.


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


def split(lines: Iterable[str], delimiter: str) -> Iterator[list[str]]:
    """The rows. A space stands for any run of spaces and tabs."""
    if delimiter == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


def delimiter_of(lines: Sequence[str], hints: Hints) -> str:
    """The one that parts most lines into equally many cells."""
    if given := hints.options.separator:
        return given
    votes = {mark: _agreement(lines, mark) for mark in _DELIMITERS}
    best, words = max(votes, key=votes.__getitem__), lines[-1].split()
    if best == "," and all(re.fullmatch(r"[^,]*|-?\d+,\d+\s*", line) for line in lines):
        return "," if "," in lines[0] else ";"  # One named column, with decimal commas.
    if 2 * votes[best] >= len(lines):
        uneven_tabs = best == "\t" and votes[best] < sum(best in line for line in lines)
        decimals = [is_number(word) for word in words if "," in word]
        decimal_commas = best == "," and len(decimals) > ("," in lines[0]) and all(decimals)
        is_spaced = (uneven_tabs or decimal_commas) and _agreement(lines, " ") == len(lines)
        return " " if is_spaced else best
    # One column of names such as `Iris setosa` is not two.
    are_cells = len(words) > 2 or is_number(words[0]) or hints.known_names(lines[0].split()) > 1
    is_spaced = are_cells and 2 * _agreement(lines, " ") >= len(lines)
    return " " if is_spaced else best if votes[best] > 1 else ","


def _agreement(lines: Sequence[str], delimiter: str) -> int:
    if not any(delimiter in line for line in lines) and delimiter != " ":
        return 0
    widths = Counter(len(row) for line in lines for row in split([line], delimiter))
    return max((count for width, count in widths.items() if width > 1), default=0)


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
