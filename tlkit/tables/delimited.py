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
from typing import Any

import attrs
import numpy as np

from tlkit.core.columns import locate
from tlkit.core.errors import InputError, listing, require_table_size
from tlkit.tables.cells import Mark, Notation, is_number
from tlkit.tables.grid import HEAD_ROWS, Hints, Row, assemble, find_start
from tlkit.tables.table import GROUP_NAMES, LABEL_NAMES, MISSING, Column, Table, referred_to

_log = logging.getLogger(__name__)
_LINES_FOR_HEAD = 1000
_LONGEST_LINE, _MOST_COLUMNS = 2**26, 2_000_000
_BATCH_LETTERS = 2**24
_WIDE_LETTERS, _FEW_LINES = 5000, 12  # Of lines so long, only a few are looked at.
_SAMPLE_CELLS, _SAMPLE_ROWS = 50_000, 200
# Codes such as 007, and whole numbers too long for a float, are not plain.
_PLAIN = r"[-+]?(?!0\d|\d{16})(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_GAP = "|".join(map(re.escape, sorted(MISSING)))
_all_plain = re.compile(rf"(?:(?:{_PLAIN}|{_GAP}) *\n)*+", re.ASCII).fullmatch
_shows_decimals = re.compile(r"\d\.(?!\d{3}\s)|(?<!\d)0?\.\d|\d{4}\.").search
_DELIMITERS = "\t;|,"  # Of two that fit equally, the later is likelier to be within cells.
_ARROW_FROM_LETTERS = 2**20  # Below this size, the import costs more than it saves.
_ARROW_UP_TO_COLUMNS = 500


def tables_of_text(where: str, file: Any, hints: Hints) -> Iterator[Table]:
    with file:
        batches = _batches(where, file, hints)
        *head, rest = next(batches, "").split("\n", _LINES_FOR_HEAD)
        if not (head := [line + "\n" for line in head if line.strip()]):
            return
        parser, count = _Parser(where, head, hints), 0
        for text in itertools.chain(["".join([*head[parser.lines_above :], rest])], batches):
            if columns := parser.columns(text, count):
                table = assemble(where, columns, parser.header, count)
                count += len(table.rows)
                has_commas = parser.notation.seen == {"comma"}
                yield attrs.evolve(table, delimiter=parser.delimiter, decimal_comma=has_commas)
        if parser.notes:
            _log.info("%s: skipped the notes %s", where, listing(map(repr, parser.notes), most=3))


def _batches(where: str, file: Any, hints: Hints) -> Iterator[str]:
    """The lines that no option skips. A batch ends outside quotes, unless one stays open long."""

    def next_line() -> str:
        if len(line := str(file.readline(_LONGEST_LINE + 1))) > _LONGEST_LINE:
            raise InputError(f"{where} has a line over tlkit's limit of {_LONGEST_LINE:,} letters.")
        return line

    text, comment = file.read(_BATCH_LETTERS).removeprefix("\ufeff"), hints.options.comment
    if skipped := hints.options.skip_rows:
        first = re.split(f"[{_DELIMITERS}]", text[: text.find("\n")].replace('"', ""))
        text = text if hints.is_earlier_header(first) else text.split("\n", skipped)[-1]
    while text:
        parts = [text, next_line()]
        quotes = sum(part.count('"') for part in parts if '"' in part)
        while quotes % 2 and len(parts) < _LINES_FOR_HEAD and (line := next_line()):
            parts.append(line)
            quotes += line.count('"')
        text = "".join(parts)
        text = text if text.endswith("\n") else text + "\n"
        yield re.sub(rf"(?m)^{re.escape(comment)}.*\n", "", text) if comment else text
        text = file.read(_BATCH_LETTERS)


def _split(lines: Iterable[str], delimiter: str) -> Any:
    """A reader of the rows. A space stands for any run of spaces and tabs."""
    if delimiter == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


def delimiter_of(lines: Sequence[str], hints: Hints) -> str:
    """Mostly the `best` mark: the one that parts most lines into equally many cells."""

    @functools.cache
    def votes(mark: str) -> int:
        widths = Counter(len(next(_split([line], mark))) for line in lines)
        return max((count for width, count in widths.items() if width > 1), default=0)

    best = max((mark for mark in _DELIMITERS if mark in "".join(lines)), key=votes, default=",")
    first, last = lines[0].split(), lines[-1].split()
    is_one_column = all(re.fullmatch(r"[^,]*|-?\d+,\d+\s*", line) for line in lines)
    if best == "," and votes(best) and is_one_column and "," not in lines[0]:
        return ";"  # Below a name without a comma, 1,5 is one cell.
    uneven_tabs = best == "\t" and votes(best) < sum(best in line for line in lines)
    decimals = [is_number(word) for word in last if "," in word]
    decimal_commas = best == "," and len(decimals) > ("," in lines[0]) and all(decimals)
    if (uneven_tabs or decimal_commas) and votes(" ") == len(lines):
        return " "
    if 2 * votes(best) >= len(lines):
        return best
    # One column of names such as `Iris setosa` is not two.
    are_cells = len(last) > 2 or is_number(last[0]) or hints.known_names(first) > 1
    if are_cells and 2 * votes(" ") >= len(lines):
        return " "
    return best if votes(best) > 1 else ","


def _head(where: str, lines: Sequence[str], hints: Hints) -> tuple[int, list[str], str]:
    """How many lines are comments or an instrument's settings, the next few, and the delimiter."""

    def cells(line: str) -> Row:
        return list(next(_split([line], delimiter)))

    longest = max(lines, key=len)
    if len(longest) > _MOST_COLUMNS < max(map(longest.count, f"{_DELIMITERS} ")):
        raise InputError(f"{where} has over {_MOST_COLUMNS:,} columns, which is tlkit's limit.")
    above = next((n for n, line in enumerate(lines) if line[0] not in "#%"), 0)
    comment, lines = re.sub("^[#%] ", "", lines[above - 1]), lines[above:]
    count = HEAD_ROWS if len(lines[-1]) < _WIDE_LETTERS else _FEW_LINES
    # The later lines show the table best, since whatever else the file holds comes first.
    later = lines[1:][-min(count, max(len(lines) // 2, _FEW_LINES)) :]
    delimiter = hints.options.separator or delimiter_of([lines[0], *later], hints)
    # A setting starts with a word, and has at most half the usual cells.
    widths = [sum(map(bool, cells(line))) for line in lines[-_FEW_LINES:]]
    usual, rows = max(widths, key=widths.count), enumerate(map(cells, lines))
    settings = next((n for n, row in rows if 2 * len(row) > usual or is_number(row[0].strip())), 0)
    if settings:
        first = lines[0].strip()
        _log.info("%s: skipped %d lines above the table, from %.40r", where, settings, first)
    elif above and len(cells(comment)) == len(cells(lines[0])):  # It may be the header.
        return above - 1, [comment, *lines[:count]], delimiter
    return above + settings, list(lines[settings:][:count]), delimiter


class _Parser:
    """Rows of `width` cells, of which those in the `span` are used. It collects their `notes`."""

    def __init__(self, where: str, lines: Sequence[str], hints: Hints) -> None:
        above, head, self.delimiter = _head(where, lines, hints)
        reader, options = _split(head, self.delimiter), hints.options
        found = [(row, reader.line_num) for row in reader if "".join(row).strip()]
        start, header = find_start(where, [row for row, _ in found], hints)
        self.lines_above: int = above + (found[start - 1][1] if start else 0)
        rows = [row for row, _ in found[start:]]
        self.header, self.span = _used_span(header, rows)
        self.width = max(Counter(map(len, rows)).most_common(1)[0][0], self.span.stop)
        names = self.header or [""] * (self.span.stop - self.span.start)
        given = *options.labels, *options.keys, *options.categorical, *hints.verbatim
        spelled = {n for reference in given for n in referred_to(reference, names)}
        spelled.update(locate([*LABEL_NAMES, *GROUP_NAMES], names).values())
        self.may_be_numbers = [self.span.start + n for n in range(len(names)) if n not in spelled]
        self.notation = Notation(options.decimal, semicolons=self.delimiter == ";")
        self.where, self.notes = where, list[str]()

    def columns(self, text: str, before: int) -> list[Column]:
        with contextlib.suppress(ValueError):
            return self._quickly(text)
        rows, stop, lines = list[Row](), self.span.stop, _filled_lines(text, self.delimiter)
        require_table_size(len(lines) * stop, self.where)
        for row in _split((line + "\n" for line in lines), self.delimiter):
            if len(row) == 1 < stop - 1 and not is_number(row[0].strip()) and "\n" not in row[0]:
                self.notes.append(row[0].strip())
            elif problem := self._problem(row):
                raise InputError(
                    f"{self.where}: data row {before + len(rows) + 1} {problem}. Look for a stray "
                    "separator or quote, or give --set files.delimiter, or files.skip_rows for "
                    "lines above the table."
                )
            else:  # A short row is padded, where that cannot shift cells.
                rows.append((row + [""] * (stop - len(row)))[self.span])
        return self.notation.columns(list(zip(*rows, strict=True)))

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
        mark, numeric, is_sure = self._plain_columns(text)
        values = _parse(_swap_marks(text) if mark == "comma" else text, self.delimiter, numeric)
        texts = {n: values[n] for n, plain in enumerate(numeric) if not plain}
        if mark == "comma":
            texts = {n: _swap_marks("\r".join(cells)).split("\r") for n, cells in texts.items()}
        found = dict(zip(texts, self.notation.columns(list(texts.values())), strict=True))
        columns = [found.get(n) or Column("", values[n]) for n in range(self.width)]
        if not is_sure and any(c.has_fractions for c in itertools.compress(columns, numeric)):
            raise ValueError
        # Neither parser sees a quote that follows a space, or one that is never closed.
        for n, column in found.items():
            is_unused = n not in range(self.width)[self.span]
            if any(is_unused or word[0] == '"' or "\n" in word for word in column.words):
                raise ValueError
        return columns[self.span]

    def _plain_columns(self, text: str) -> tuple[Mark, list[bool], bool]:
        """By a sample: the decimal mark, the columns of plain numbers, and if the mark is sure."""
        count = min(max(_SAMPLE_CELLS // self.width, 5), _SAMPLE_ROWS)
        starts = {text.rfind("\n", 0, at) + 1 for at in range(0, len(text), len(text) // count + 1)}
        chosen = "".join(text[n : text.index("\n", n) + 1] for n in starts)
        rows = _split(_filled_lines(chosen, self.delimiter), self.delimiter)
        if len(cells := ["\n".join(c) + "\n" for c in zip(*rows, strict=True)]) != self.width:
            raise ValueError
        mark: Mark = "point"
        if self.delimiter != "," and (joined := "".join(cells)).count(",") > joined.count("."):
            mark, cells = "comma", list(map(_swap_marks, cells))
        # A column that the sample shows empty may hold a few remarks.
        plain = {n for n in self.may_be_numbers if cells[n].strip() and _all_plain(cells[n])}
        if any(_shows_decimals(cells[n]) for n in plain):
            self.notation.seen.add(mark)
        is_sure = self.notation.seen == {mark} and self.notation.given in (None, mark)
        numeric = [n in plain and (is_sure or "." not in text) for n, text in enumerate(cells)]
        return mark, numeric, is_sure


def _used_span(header: Row | None, rows: Sequence[Row]) -> tuple[Row | None, slice]:
    """The names and the places of the columns, without empty ones to the left and to the right."""
    every = [*rows, header] if header else rows
    start = min(next(n for n, cell in enumerate(row) if cell.strip()) for row in every)
    stop = max(next(n for n in range(len(r), 0, -1) if r[n - 1].strip()) for r in every)
    if not header:
        return None, slice(start, stop)
    row_names = {row[0] for row in rows if len(row) == len(header) + 1}
    if len(row_names) == len(rows) and stop > len(header):  # As R writes them.
        header = ["", *header]
    return header[start:stop], slice(start, min(stop, len(header)))


def _swap_marks(text: str) -> str:
    """With commas for points, and points for commas."""
    return text.encode().translate(bytes.maketrans(b",.", b".,")).decode()


def _filled_lines(text: str, delimiter: str) -> list[str]:
    spacing = re.compile(rf'(?:[\s\x1a{re.escape(delimiter)}]|"")*').fullmatch
    return list(itertools.filterfalse(spacing, text.split("\n")))


class _Gaps(dict[str, float]):
    """Looking a cell up gives its number, without a call into Python."""

    __missing__ = staticmethod(float)


def _parse(text: str, delimiter: str, numeric: Sequence[bool]) -> list[Any]:
    """An array for each numeric column, with NaN for gaps, and a list of text for each other."""
    suits_arrow = delimiter != " " and any(numeric) and len(numeric) <= _ARROW_UP_TO_COLUMNS
    if suits_arrow and len(text) >= _ARROW_FROM_LETTERS:
        from tlkit.tables.arrow import parse_text

        with contextlib.suppress(ValueError):
            return parse_text(text.encode(), delimiter, numeric)
    lines, runs = _filled_lines(text, delimiter), enumerate(itertools.groupby(numeric))
    kinds = [(str(n), float if plain else object, (len([*run]),)) for n, (plain, run) in runs]
    dialect: Any = {"delimiter": delimiter.strip(" ") or None, "quotechar": '"', "comments": None}
    load = functools.partial(np.loadtxt, lines, kinds, ndmin=1, **dialect)
    try:
        rows: Any = load()
    except ValueError:
        if re.search(r"_(?<=\d_)\d", text):  # To Python, 1_1 is 11.
            raise
        gaps = _Gaps.fromkeys([*MISSING, *(f" {word}" for word in MISSING)], np.nan)
        rows = load(converters={n: gaps.__getitem__ for n, plain in enumerate(numeric) if plain})
    if len(rows) != len(lines):
        raise ValueError
    blocks = (np.ascontiguousarray(rows[name].T) for name, _, _ in kinds)
    return [c for block in blocks for c in (block.tolist() if block.dtype == object else block)]
