"""Delimited text, a batch at a time. NumPy parses plain numbers, and `cells` everything else."""

import functools
import itertools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

import attrs
import numpy as np
from numpy.typing import NDArray

from tlkit.core.errors import InputError
from tlkit.tables.cells import Mark, Notation
from tlkit.tables.formats.dialect import delimiter_of, split
from tlkit.tables.formats.grid import HEAD_ROWS, Known, Row, assemble, find_start, used_span
from tlkit.tables.formats.opening import open_lines
from tlkit.tables.table import MISSING, Column, Table

T = TypeVar("T")
_BATCH_LETTERS = 2**24
_SAMPLE_CELLS = 50_000
_SWAP_MARKS = bytes.maketrans(b",.", b".,")
# Codes such as 007, and whole numbers too long for a float, are not plain.
_PLAIN = r"[-+]?(?!0\d|\d{16})(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_all_plain = re.compile(
    rf"(?:(?:{_PLAIN}|{'|'.join(map(re.escape, sorted(MISSING)))}) *\n)*+", re.ASCII
).fullmatch
_shows_decimals = re.compile(r"\.(?!\d{3}\s)|(?<!\d)0?\.|\d{4}\.").search


def read_delimited(path: Path, known: Known) -> Iterator[Table]:
    comment = known.options.comment
    with open_lines(path, known.options.encoding) as lines:
        if comment:
            lines = (line for line in lines if not line.startswith(comment))
        first = _batch(lines)
        if not (head := [line for line in first if line.strip()]):
            raise InputError(f"{path}: there are no data rows.")
        parser, skipped = _Parser.of(str(path), head, known)
        count = 0
        for batch in itertools.chain([head[skipped:]], iter(lambda: _batch(lines), [])):
            if batch := parser.filled(batch):
                table = assemble(str(path), parser.columns(batch, count), parser.header, count)
                count += len(table.rows)
                yield table


def _batch(lines: Iterator[str]) -> list[str]:
    """It ends outside quotes, unless one is never closed."""
    batch: list[str] = []
    size = quotes = 0
    while size < _BATCH_LETTERS * (2 if quotes % 2 else 1):
        if not (more := list(itertools.islice(lines, 1 if size >= _BATCH_LETTERS else 200))):
            break
        text = "".join(more)
        size, quotes = size + len(text), quotes + (text.count('"') if '"' in text else 0)
        batch += more
    return batch


class _Gaps(dict[str, float]):
    """Looking a cell up gives its number, without a call into Python."""

    __missing__ = staticmethod(float)


@attrs.frozen
class _Parser:
    """Rows of `width` cells, of which those in the `span` are used."""

    where: str
    delimiter: str
    width: int
    span: slice
    header: Row | None
    spelled: set[int]
    notation: Notation

    @classmethod
    def of(cls, where: str, lines: Sequence[str], known: Known) -> tuple["_Parser", int]:
        """With the number of lines above the data. The last comment there may be the header."""
        remarks = next((n for n, line in enumerate(lines) if not line.startswith("#")), 0)
        above = max(remarks - 1, 0)
        count = HEAD_ROWS if len(lines[above]) < 5000 else 12
        head = list(lines[above : above + count])
        delimiter = delimiter_of(head, known.options.delimiter)
        if delimiter == " ":
            head[0] = head[0].removeprefix("# ")
        reader = split(head, delimiter)
        found = [(row, reader.line_num) for row in reader if "".join(row).strip()]  # type: ignore[attr-defined]
        start, header = find_start(where, [row for row, _ in found], known)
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
        spelled = {span.start + position for position in known.spelled(names)}
        notation = Notation(known.options.decimal, semicolons=delimiter == ";")
        parser = cls(where, delimiter, max(width, span.stop), span, header, spelled, notation)
        return parser, above + (found[start - 1][1] if start else 0)

    def filled(self, lines: list[str]) -> list[str]:
        """Without the rows that are only spacing."""
        spacing = re.compile(rf'(?:[\s\x1a{re.escape(self.delimiter)}]|"")*').fullmatch
        return [line for line in lines if not spacing(line)]

    def columns(self, lines: list[str], before: int) -> list[Column]:
        try:
            return self._quickly(lines)
        except ValueError:
            return self.notation.columns(self._grid(lines, before)[self.span])

    def _grid(self, lines: list[str], before: int) -> list[tuple[str, ...]]:
        """The cells of each column. Short rows are padded, where that cannot shift cells."""
        rows, stop = list(split(lines, self.delimiter)), self.span.stop
        for number, row in enumerate(rows, before + 1):
            problem = None
            if len(row) != stop and (self.delimiter == " " or "".join(row[stop:]).strip()):
                problem = f"has {len(row)} cells, but the table has {stop} columns"
            elif "".join(row[: self.span.start]).strip():
                problem = "has a cell in a column without a name"
            elif len(rows) < len(lines) and any(map(self._holds_rows, row)):
                problem = "opens a quote that takes in the rows below it"
            if problem:
                raise InputError(
                    f"{self.where}: data row {number} {problem}. Look for a stray separator or "
                    "quote, or give --set files.delimiter."
                )
            row[stop:] = []
            row += [""] * (stop - len(row))
        return list(zip(*rows, strict=True))

    def _holds_rows(self, cell: str) -> bool:
        return any(
            line.count(self.delimiter) >= self.width - 1 > 0 for line in cell.split("\n")[1:]
        )

    def _quickly(self, lines: list[str]) -> list[Column]:
        """A sample shows which columns are plain numbers. `ValueError` if the rest disagrees."""
        step = max(len(lines) // min(max(_SAMPLE_CELLS // self.width, 5), 200), 1)
        sample = list(zip(*split(lines[::step], self.delimiter), strict=True))
        if len(sample) != self.width or any("".join(c).strip() for c in self._unused(sample)):
            raise ValueError
        cells = ["\n".join(column) + "\n" for column in sample]
        mark: Mark = "point"
        if self.delimiter != "," and sum(t.count(",") - t.count(".") for t in cells) > 0:
            mark, cells, lines = "comma", list(map(_swapped, cells)), list(map(_swapped, lines))
        numeric = [n not in self.spelled and bool(_all_plain(t)) for n, t in enumerate(cells)]
        if any(map(_shows_decimals, itertools.compress(cells, numeric))):
            self.notation.seen.add(mark)
        if not (is_sure := self.notation.seen == {mark} and self.notation.given in (None, mark)):
            numeric = [plain and "." not in t for plain, t in zip(numeric, cells, strict=True)]
        numeric = [
            plain and self.span.start <= n < self.span.stop for n, plain in enumerate(numeric)
        ]
        values = self._load(lines, numeric)
        columns = [Column("", column) for column in values]
        wordy = [position for position, plain in enumerate(numeric) if not plain]
        if not is_sure and any(c.has_fractions for c in itertools.compress(columns, numeric)):
            raise ValueError
        texts = [values[position].tolist() for position in wordy]
        if mark == "comma":
            texts = [_swapped("\n".join(column)).split("\n") for column in texts]
        if any(cell.lstrip().startswith('"') for column in texts for cell in set(column)):
            raise ValueError  # NumPy does not see quotes that follow a space.
        for position, column in zip(wordy, self.notation.columns(texts), strict=True):
            columns[position] = column
        if any(column.words for column in self._unused(columns)):
            raise ValueError
        return columns[self.span]

    def _unused(self, columns: Sequence[T]) -> list[T]:
        return [*columns[: self.span.start], *columns[self.span.stop :]]

    def _load(self, lines: list[str], numeric: list[bool]) -> list[NDArray[Any]]:
        runs = [(plain, len(list(run))) for plain, run in itertools.groupby(numeric)]
        kinds = [
            (str(n), float if plain else object, (size,)) for n, (plain, size) in enumerate(runs)
        ]
        delimiter = None if self.delimiter == " " else self.delimiter
        load = functools.partial(
            np.loadtxt, lines, kinds, comments=None, delimiter=delimiter, quotechar='"', ndmin=1
        )
        try:
            rows = load()
        except ValueError:
            if any(re.search(r"_(?<=\d_)\d", line) for line in lines if "_" in line):
                raise  # To Python, 1_1 is 11.
            gaps = _Gaps.fromkeys([*MISSING, *(f" {word}" for word in MISSING)], np.nan)
            plain = itertools.compress(itertools.count(), numeric)
            rows = load(converters=dict.fromkeys(plain, gaps.__getitem__))
        if len(rows) != len(lines):
            raise ValueError
        return [column for name, _, _ in kinds for column in np.ascontiguousarray(rows[name].T)]


def _swapped(text: str) -> str:
    return text.encode().translate(_SWAP_MARKS).decode()
