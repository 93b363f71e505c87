"""Columns of cells, before anything is known of their roles."""

import functools
import itertools
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any, Literal, Self

import attrs
import numpy as np
from numpy.typing import NDArray

from tlkit.core.arrays import Array, Codes, dense
from tlkit.core.columns import locate
from tlkit.core.errors import InputError, unknown
from tlkit.tables.options import MISSING_MARKERS

LABEL_NAMES = ("label", "labels", "class", "y", "target")
GROUP_NAMES = ("group", "groups")
SAMPLE_NAMES = ("sample", "samples")
MISSING = frozenset({"", *MISSING_MARKERS})

Mask = NDArray[np.bool_]
# How a column's numbers were written. With thousands, 4.200 was read as 4.2, but may be 4200.
Style = Literal["plain", "percent", "maybe-thousands", "likely-thousands"]
# What a frame or a typed file says of a column.
Declared = Literal["categories", "index"] | None
Typed = tuple[Any, NDArray[Any], Declared]  # A column's key, its cells, and what it is said to be.


def number_text(number: float) -> str:
    """1 for 1.0, and nothing for NaN."""
    return "" if number != number else repr(number).removesuffix(".0")


def _texts_of(numbers: Array) -> list[str]:
    """A float32 has the few digits that it was made from, and not those of 0.10000000149."""
    doubles = numbers.astype(str).astype(float) if numbers.dtype == np.float32 else numbers
    return list(map(number_text, doubles.tolist()))


def factorise(cells: Sequence[str]) -> tuple[list[str], Codes]:
    """The distinct cells in order, and each cell's position among them."""
    code_of: dict[str, int] = defaultdict(itertools.count().__next__)
    codes = np.fromiter(map(code_of.__getitem__, cells), np.intp, len(cells))
    return list(code_of), codes


@attrs.frozen(eq=False, slots=False)  # Slots are slower to fill, and a table may be wide.
class Column:
    """`numbers` is NaN where a cell is no number. Without `texts`, such a cell is empty.

    `texts` holds every cell as written, as the object array that takes least memory. A frame's
    column of strings `is_text`, even if they are digits. Cells such as `63 kg` have a `unit`.
    """

    name: str
    numbers: Array
    texts: NDArray[np.object_] | None = None
    style: Style = "plain"
    declared: Declared = None
    is_text: bool = False
    unit: str = ""

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """One below the other."""
        texts = None
        if any(part.texts is not None for part in parts):
            texts = np.concatenate([np.array(part.cells(), object) for part in parts])
        style = next((part.style for part in parts if part.style != "plain"), parts[0].style)
        numbers = np.concatenate([part.numbers for part in parts])
        return cls(parts[0].name, numbers, texts, style, parts[0].declared, parts[0].is_text)

    @functools.cached_property
    def blank(self) -> Mask:
        return np.isnan(self.numbers) if self.texts is None else np.equal(self.texts, "")

    @property
    def non_numeric(self) -> Mask:
        """Where a cell holds something other than a finite number."""
        return ~(np.isfinite(self.numbers) | self.blank)

    @functools.cached_property
    def has_fractions(self) -> bool:
        if len(self.numbers) and self.numbers.item(0) % 1 > 0:
            return True
        return bool((np.floor(self.numbers) < self.numbers).any())

    @property
    def counts_up(self) -> bool:
        """Whether it holds over two whole numbers, each one more than the last."""
        cells = self.numbers
        starts = len(cells) > 2 and cells[1] - cells[0] == 1 and not cells[0] % 1
        return bool(starts and (np.diff(cells) == 1).all())

    @property
    def n_blank(self) -> int:
        return int(np.count_nonzero(self.blank))

    @functools.cached_property
    def words(self) -> list[str]:
        """The distinct cells that are not empty, in order."""
        return [cell for cell in self._factorised[0] if cell]

    @functools.cached_property
    def _factorised(self) -> tuple[list[str], Codes]:
        if self.texts is not None:
            return factorise(self.cells())
        distinct, first, codes = np.unique(self.numbers, return_index=True, return_inverse=True)
        order = np.argsort(first)
        return _texts_of(distinct[order]), np.argsort(order)[codes]

    def cells(self) -> list[str]:
        return _texts_of(self.numbers) if self.texts is None else list(self.texts.tolist())

    def mapped(self, function: Callable[[str], Any], dtype: Any = None) -> NDArray[Any]:
        """A function of each cell, which is called once for each distinct one."""
        distinct, codes = self._factorised
        return np.array(list(map(function, distinct)), dtype)[codes]

    def named(self, name: str) -> "Column":
        details = self.texts, self.style, self.declared, self.is_text, self.unit
        return self if name == self.name else Column(name, self.numbers, *details)

    def take(self, rows: Mask | slice) -> Self:
        texts = None if self.texts is None else self.texts[rows]
        return attrs.evolve(self, numbers=self.numbers[rows], texts=texts)

    def blanked(self, words: Collection[str], numbers: Sequence[float] = ()) -> Self:
        """With the cells that mean missing made empty."""
        if not numbers and (self.texts is None or not any(word in words for word in self.words)):
            return self
        gone = np.isin(self.numbers, numbers)
        if self.texts is not None:
            gone |= self.mapped(words.__contains__, bool)
        texts = None if self.texts is None else np.where(gone, "", self.texts)
        return attrs.evolve(self, numbers=np.where(gone, np.nan, self.numbers), texts=texts)


@attrs.frozen(eq=False)
class Table:
    """Columns of equal length. Without a header (`named` is false) their names are 1, 2, …

    Some formats know which columns are the `labels`, and which others stand `aside` from the
    features. `sparse` features stay one matrix, which may have `sparse_names`, or be `open_ended`
    so that its width says nothing. In Python, `y` may be given beside the table, as labels or a
    `Domain`. `rows` numbers the data rows from 1, for messages; those of a table `in_memory` count
    from 0 there. A text file keeps its `delimiter` and `decimal_comma`, for writing one like it.
    """

    where: str
    columns: Sequence[Column]
    named: bool
    labels: tuple[str, ...] = ()
    aside: frozenset[str] = frozenset()
    sparse: Any = None
    sparse_names: tuple[str, ...] = ()
    open_ended: bool = False
    in_memory: bool = False
    y: Any = None
    delimiter: str | None = None
    decimal_comma: bool = False
    rows: NDArray[np.intp] = attrs.field()

    @rows.default
    def _count_rows(self) -> NDArray[np.intp]:
        count = len(self.columns[0].numbers) if self.columns else 0
        return np.arange(count if self.sparse is None else self.sparse.shape[0]) + 1

    @functools.cached_property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def take(self, rows: Mask) -> Self:
        columns = [column.take(rows) for column in self.columns]
        sparse = None if self.sparse is None else self.sparse[rows]
        return attrs.evolve(self, columns=columns, sparse=sparse, rows=self.rows[rows])

    def renamed(self, names: Sequence[str], named: bool = True) -> Self:
        new = dict(zip(self.names, names, strict=True))
        labels = tuple(new.get(name, name) for name in self.labels)
        aside = frozenset(new.get(name, name) for name in self.aside)
        columns = list(map(Column.named, self.columns, names))
        return attrs.evolve(self, columns=columns, labels=labels, aside=aside, named=named)

    def beside(self, columns: Sequence[Column], labels: Sequence[str]) -> Self:
        """With more columns that are no features."""
        aside = self.aside | {column.name for column in columns}
        return attrs.evolve(self, columns=[*self.columns, *columns], aside=aside, labels=(*labels,))

    def without(self, columns: Iterable[Column]) -> Self:
        gone = set(columns)
        return attrs.evolve(self, columns=[c for c in self.columns if c not in gone])

    def densified(self) -> Self:
        if self.sparse is None:
            return self
        names = self.sparse_names or numbered(self.sparse.shape[1])
        columns = [*map(Column, names, dense(self.sparse, self.where).T), *self.columns]
        return attrs.evolve(self, columns=columns, sparse=None, sparse_names=())

    def select(self, reference: str, by_position: bool = True) -> list[Column]:
        return [self.columns[n] for n in referred_to(reference, self.names, by_position)]

    def among(self, names: Sequence[str]) -> list[Column]:
        return [self.columns[position] for position in locate(names, self.names).values()]

    def names_of(self, references: Iterable[str]) -> set[str]:
        return {column.name for reference in references for column in self.select(reference)}

    def find(self, reference: str) -> Column | None:
        return next(iter(self.select(reference)), None)

    def get(self, reference: str) -> Column:
        if column := self.find(reference):
            return column
        raise InputError(f"{self.where}: {unknown('column', reference, self.names)}")

    def refusal(self, column: Column, wrong: Mask, problem: str) -> InputError:
        """The error for the first wrong cell: where it is, what it holds, and the `problem`."""
        row = int(wrong.argmax())
        cell = column.take(slice(row, row + 1)).cells()[0]
        place = f"row {self.rows[row] - 1}" if self.in_memory else f"data row {self.rows[row]}"
        held = repr(cell[:80]) if cell else "missing"
        return InputError(f"{self.where}: {place}, column {column.name!r} is {held}{problem}")


def numbered(count: int) -> list[str]:
    """The names of columns that have none."""
    return [str(n + 1) for n in range(count)]


def referred_to(reference: str, names: Sequence[str], by_position: bool = True) -> list[int]:
    """The column with this name, those of a vector such as `emb[0]`, or one at a position."""
    for found in locate([reference.strip()], names).values():
        return [position for position, name in enumerate(names) if name == names[found]]
    if by_position and reference == "last":
        return [len(names) - 1][: len(names)]
    if by_position and reference.isdecimal() and 1 <= int(reference) <= len(names):
        return [int(reference) - 1]
    return [position for position, name in enumerate(names) if name.startswith(f"{reference}[")]
