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

from tlkit.core.errors import InputError, listing, require_table_size
from tlkit.tables.cells import Mark, Notation, is_number
from tlkit.tables.grid import (
    HEAD_ROWS,
    Hints,
    Row,
    assemble,
    find_start,
    used_span,
)
from tlkit.tables.table import MISSING, Column, Table, first_verdict, numbered

_log = logging.getLogger(__name__)
_LINES_FOR_HEAD = 1000
_LONGEST_LINE, _MOST_COLUMNS = 2**26, 2_000_000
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
        batches = _batches(where, file)
        first = _without_skipped(next(batches, "").removeprefix("\ufeff"), hints)
        batches = itertools.chain([first], batches)
        if comment := hints.options.comment:
            batches = (re.sub(rf"(?m)^{re.escape(comment)}.*\n", "", text) for text in batches)
        *head, rest = next(batches).split("\n", _LINES_FOR_HEAD)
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
        if parser.notes:
            _log.info("%s: skipped the notes %s", where, listing(map(repr, parser.notes), most=3))


def _batches(where: str, file: IO[str]) -> Iterator[str]:
    """Whole lines. A batch ends outside quotes, unless one stays open for very long."""

    def next_line() -> str:
        if len(line := file.readline(_LONGEST_LINE + 1)) > _LONGEST_LINE:
            raise InputError(f"{where} has a line over tlkit's limit of {_LONGEST_LINE:,} letters.")
        return line

    while text := file.read(_BATCH_LETTERS):
        parts = [text, next_line()]
        quotes = sum(part.count('"') for part in parts if '"' in part)
        while quotes % 2 and len(parts) < _LINES_FOR_HEAD and (line := next_line()):
            parts.append(line)
            quotes += line.count('"')
        text = "".join(parts)
        yield text if text.endswith("\n") else text + "\n"


def _without_skipped(text: str, hints: Hints) -> str:
    if not hints.options.skip_rows:
        return text
    first = re.split(f"[{_DELIMITERS}]", text[: text.find("\n")].replace('"', ""))
    return text.split("\n", hints.skipped_rows(first))[-1]


def _head(where: str, lines: Sequence[str], hints: Hints) -> tuple[int, list[str], str]:
    """How many lines are comments or an instrument's settings, the next few, and their delimiter.

    The last comment may be the header.
    """
    longest = max(lines, key=len)
    if len(longest) > _MOST_COLUMNS < max(map(longest.count, f"{_DELIMITERS} ")):
        raise InputError(f"{where} has over {_MOST_COLUMNS:,} columns, which is tlkit's limit.")
    above = next((n for n, line in enumerate(lines) if line[0] not in "#%"), 0)
    count = HEAD_ROWS if len(lines[-1]) < _WIDE_LETTERS else _FEW_LINES
    # The later lines show the table best, since whatever else the file holds comes first.
    later = lines[above + 1 :][-min(count, max((len(lines) - above) // 2, _FEW_LINES)) :]
    delimiter = first_verdict(DELIMITER_RULES, _Lines([lines[above], *later], hints)) or ","
    settings = _short_lines(lines[above:], delimiter)
    head = list(lines[above : above + settings + count])
    if settings:
        _log.info(
            "%s: skipped %d lines above the table, from %.40r", where, settings, head[0].strip()
        )
        return above + settings, head[settings:], delimiter
    comment = re.sub("^[#%] ", "", lines[above - 1])
    if above and len(_cells(comment, delimiter)) == len(_cells(head[0], delimiter)):
        return above - 1, [comment, *head], delimiter
    return above, head, delimiter


def _short_lines(lines: Sequence[str], delimiter: str) -> int:
    """How many at the top start with a word, and have at most half the usual cells."""
    widths = [sum(map(bool, _cells(line, delimiter))) for line in lines[-_FEW_LINES:]]
    usual = max(widths, key=widths.count)
    rows = enumerate(_cells(line, delimiter) for line in lines)
    return next((n for n, row in rows if 2 * len(row) > usual or is_number(row[0].strip())), 0)


@attrs.frozen
class _Parser:
    """Rows of `width` cells, of which those in the `span` are used. It collects their `notes`."""

    where: str
    delimiter: str
    width: int
    span: slice
    header: Row | None
    verbatim: set[int]
    notation: Notation
    notes: list[str] = attrs.Factory(list)

    @classmethod
    def of(cls, where: str, lines: Sequence[str], hints: Hints) -> tuple["_Parser", int]:
        """With the number of lines above the data."""
        above, head, delimiter = _head(where, lines, hints)
        reader = split(head, delimiter)
        found = [(row, reader.line_num) for row in reader if "".join(row).strip()]  # type: ignore[attr-defined]
        start, header = find_start(where, [row for row, _ in found], hints)
        if not (rows := [row for row, _ in found[start:]]):
            raise InputError(f"{where}: there are no data rows.")
        [(width, _)] = Counter(map(len, rows)).most_common(1)
        header, span = _named_span(header, rows) if header else (None, used_span(rows))
        names = header or numbered(span.stop - span.start)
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
        require_table_size(len(lines) * stop, self.where)
        for row in split((line + "\n" for line in lines), self.delimiter):
            if len(row) == 1 < stop - 1 and not is_number(row[0].strip()) and "\n" not in row[0]:
                self.notes.append(row[0].strip())
            elif problem := self._problem(row):
                raise InputError(
                    f"{self.where}: data row {before + len(rows) + 1} {problem}. Look for a stray "
                    "separator or quote, or give --set files.delimiter, or files.skip_rows for "
                    "lines above the table."
                )
            else:
                rows.append((row + [""] * (stop - len(row)))[self.span])
        return list(zip(*rows, strict=True))

    def _problem(self, row: Row) -> str | None:
        stop = self.span.stop
        if len(row) != stop and (self.delimiter == " " or "".join(row[stop:]).strip()):
            return f"has {len(row)} cells, but the table has {stop} columns"
        if "".join(row[: self.span.start]).strip():
            return "has a cell in a column without a name"
        lines = (line for cell in row if "\n" in cell for line in cell.split("\n")[1:])
        if any(line.count(self.delimiter) >= self.width - 1 > 0 for line in lines):
            return "opens a quote that takes in the rows below it"
        return None

    def _quickly(self, text: str) -> list[Column]:
        """A sample shows which columns are plain numbers. `ValueError` if the rest disagrees."""
        mark, numeric, is_sure = self._plain_columns(self._sample(text))
        values = parse(text, self.delimiter, mark, numeric)
        texts = {n: values[n] for n, plain in enumerate(numeric) if not plain}
        found = dict(zip(texts, self.notation.columns(list(texts.values())), strict=True))
        columns = [found.get(n) or Column("", values[n]) for n in range(self.width)]
        if not is_sure and any(c.has_fractions for c in itertools.compress(columns, numeric)):
            raise ValueError
        if any(itertools.starmap(self._is_misread, found.items())):
            raise ValueError
        return columns[self.span]

    def _is_misread(self, position: int, column: Column) -> bool:
        """Neither parser sees a quote that follows a space, or one that is never closed."""
        is_unused = position not in range(self.width)[self.span]
        return any(is_unused or word[0] == '"' or "\n" in word for word in column.words)

    def _sample(self, text: str) -> list[str]:
        """For each column, the cells of evenly spread rows, one to a line."""
        count = min(max(_SAMPLE_CELLS // self.width, 5), _SAMPLE_ROWS)
        starts = {text.rfind("\n", 0, at) + 1 for at in range(0, len(text), len(text) // count + 1)}
        chosen = "".join(text[n : text.index("\n", n) + 1] for n in starts)
        rows = split(filled_lines(chosen, self.delimiter), self.delimiter)
        if len(cells := ["\n".join(c) + "\n" for c in zip(*rows, strict=True)]) != self.width:
            raise ValueError
        return cells

    def _plain_columns(self, cells: list[str]) -> tuple[Mark, list[bool], bool]:
        """The decimal mark, the columns of plain numbers, and whether the mark is beyond doubt."""
        mark: Mark = "point"
        if self.delimiter != "," and (joined := "".join(cells)).count(",") > joined.count("."):
            mark, cells = "comma", [swap_marks(text.encode()).decode() for text in cells]
        used = set(range(self.width)[self.span]) - self.verbatim
        # A column that the sample shows empty may hold a few remarks.
        numeric = [n in used and bool(t.strip() and _all_plain(t)) for n, t in enumerate(cells)]
        if any(map(_shows_decimals, itertools.compress(cells, numeric))):
            self.notation.seen.add(mark)
        if self.notation.seen == {mark} and self.notation.given in (None, mark):
            return mark, numeric, True
        return (
            mark,
            [plain and "." not in t for plain, t in zip(numeric, cells, strict=True)],
            False,
        )


def _named_span(header: Row, rows: Sequence[Row]) -> tuple[Row, slice]:
    """The names of the columns that are used, and where those lie."""
    span = used_span([*rows, header])
    row_names = {row[0] for row in rows if len(row) == len(header) + 1}
    if len(row_names) == len(rows) and span.stop > len(header):  # As R writes them.
        header = ["", *header]
    span = slice(span.start, min(span.stop, len(header)))
    return header[span], span


def split(lines: Iterable[str], delimiter: str) -> Iterator[list[str]]:
    """The rows. A space stands for any run of spaces and tabs."""
    if delimiter == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


def _cells(line: str, delimiter: str) -> Row:
    return next(split([line], delimiter))


@attrs.frozen(slots=False)
class _Lines:
    """Some of a file's lines, from which to tell its delimiter."""

    lines: Sequence[str]
    hints: Hints

    @functools.cached_property
    def best(self) -> tuple[str, int]:
        """The mark that parts most lines into equally many cells, and how many those are."""
        found = ((mark, self.votes(mark)) for mark in _DELIMITERS)
        return max(found, key=lambda pair: pair[1])

    def votes(self, mark: str) -> int:
        if mark != " " and not any(mark in line for line in self.lines):
            return 0
        widths = Counter(len(row) for line in self.lines for row in split([line], mark))
        return max((count for width, count in widths.items() if width > 1), default=0)


def is_given(sample: _Lines) -> str | None:
    return sample.hints.options.separator


def has_one_column_with_decimal_commas(sample: _Lines) -> str | None:
    """Below a name without a comma, 1,5 is one cell."""
    is_one = all(re.fullmatch(r"[^,]*|-?\d+,\d+\s*", line) for line in sample.lines)
    return ";" if is_one and sample.best[0] == "," and "," not in sample.lines[0] else None


def is_padded_with_spaces(sample: _Lines) -> str | None:
    """Spaces part every line alike, where tabs are uneven or commas mark decimals."""
    (best, votes), lines = sample.best, sample.lines
    uneven_tabs = best == "\t" and votes < sum(best in line for line in lines)
    decimals = [is_number(word) for word in lines[-1].split() if "," in word]
    decimal_commas = best == "," and len(decimals) > ("," in lines[0]) and all(decimals)
    return " " if (uneven_tabs or decimal_commas) and sample.votes(" ") == len(lines) else None


def parts_most_lines_alike(sample: _Lines) -> str | None:
    return sample.best[0] if 2 * sample.best[1] >= len(sample.lines) else None


def has_cells_between_spaces(sample: _Lines) -> str | None:
    """One column of names such as `Iris setosa` is not two."""
    first, last = sample.lines[0].split(), sample.lines[-1].split()
    are_cells = len(last) > 2 or is_number(last[0]) or sample.hints.known_names(first) > 1
    return " " if are_cells and 2 * sample.votes(" ") >= len(sample.lines) else None


def parts_some_lines_alike(sample: _Lines) -> str | None:
    return sample.best[0] if sample.best[1] > 1 else None


DELIMITER_RULES = (
    is_given,
    has_one_column_with_decimal_commas,
    is_padded_with_spaces,
    parts_most_lines_alike,
    has_cells_between_spaces,
    parts_some_lines_alike,
)


def parse(text: str, delimiter: str, mark: Mark, numeric: Sequence[bool]) -> list[Any]:
    """An array for each numeric column, with NaN for gaps, and a list of text for each other."""
    data, columns = swap_marks(text.encode()) if mark == "comma" else None, None
    suits_arrow = delimiter != " " and any(numeric) and len(numeric) <= _ARROW_UP_TO_COLUMNS
    if suits_arrow and len(text) >= _ARROW_FROM_LETTERS:
        with contextlib.suppress(ValueError):
            columns = _with_arrow(data or text.encode(), delimiter, numeric)
    columns = columns or _with_numpy(data.decode() if data else text, delimiter, numeric)
    return list(map(_swapped_back, columns)) if data else columns


def swap_marks(data: bytes) -> bytes:
    """With commas for points, and points for commas."""
    return data.translate(_SWAP_MARKS)


def _swapped_back(cells: Any) -> Any:
    is_text = type(cells) is list
    return swap_marks("\r".join(cells).encode()).decode().split("\r") if is_text else cells


def filled_lines(text: str, delimiter: str) -> list[str]:
    """Without the lines that are only spacing."""
    spacing = re.compile(rf'(?:[\s\x1a{re.escape(delimiter)}]|"")*').fullmatch
    return list(itertools.filterfalse(spacing, text.split("\n")))


class _Gaps(dict[str, float]):
    """Looking a cell up gives its number, without a call into Python."""

    __missing__ = staticmethod(float)


def _with_numpy(text: str, delimiter: str, numeric: Sequence[bool]) -> list[Any]:
    lines = filled_lines(text, delimiter)
    runs = enumerate(itertools.groupby(numeric))
    kinds = [(str(n), float if plain else object, (len([*run]),)) for n, (plain, run) in runs]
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


def _with_arrow(data: bytes, delimiter: str, numeric: Sequence[bool]) -> list[Any]:
    from arro3.core import DataType, Field, Schema
    from arro3.io import read_csv

    from tlkit.tables.arrow import to_numpy

    def numbers(array: Any) -> Any:
        """Arrow knows only the empty cell as a gap, so other gaps come as text."""
        values = to_numpy(array.cast(DataType.float64()))
        gaps: Any = [] if array.type == DataType.float64() else np.flatnonzero(np.isnan(values))
        if len(gaps) and not {None, *MISSING}.issuperset(to_numpy(array.take(gaps))):
            raise ValueError
        return values

    def read(as_numbers: Sequence[bool]) -> list[Any]:
        kinds = {True: DataType.float64(), False: DataType.string()}
        schema = Schema([Field("", kinds[plain]) for plain in as_numbers])
        options: Any = {"delimiter": delimiter, "batch_size": _ARROW_BATCH_CELLS // len(numeric)}
        try:
            return [b.columns for b in read_csv(data, schema, has_header=False, **options)]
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
    return [np.where(c, c, "").tolist() if c.dtype == object else c for c in columns]
