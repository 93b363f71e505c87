"""A file's columns, before anything is known of their roles."""

import functools
import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any, Self

import attrs
import numpy as np
from numpy.typing import NDArray

from tlkit.core.arrays import Array
from tlkit.core.columns import locate
from tlkit.core.errors import InputError, unknown

LABEL_NAMES = ("label", "labels", "class", "y", "target")
MISSING = ("", "?", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null")
Mask = NDArray[np.bool_]

_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


def tidy(text: str) -> str:
    """Without stray spaces, and with one encoding of each accented letter."""
    return unicodedata.normalize("NFC", text.strip())


def as_number(text: str) -> float:
    """The number that a cell spells, or NaN."""
    text = text.replace("−", "-")
    return float(text) if _NUMBER.fullmatch(text) else np.nan


@attrs.frozen(eq=False)
class Column:
    """`numbers` is NaN where a cell is no number. Without `texts`, such a cell is empty.

    `texts` holds every cell as written, as the object array that takes least memory.
    """

    name: str
    numbers: Array
    texts: NDArray[np.object_] | None = None

    @classmethod
    def of_texts(cls, name: str, cells: Iterable[str]) -> Self:
        raw = list(cells)
        tidied = {cell: tidy(cell) for cell in set(raw)}
        numbers = {cell: as_number(text) for cell, text in tidied.items()}
        texts = np.array([tidied[cell] for cell in raw], dtype=object)
        return cls(name, np.array([numbers[cell] for cell in raw], dtype=np.float64), texts)

    @classmethod
    def of_truths(cls, name: str, numbers: Array) -> Self:
        """Booleans, given as 0, 1 and NaN. They are numbers as features, and words as labels."""
        words = np.array(["False", "True", ""], dtype=object)
        return cls(name, numbers, words[np.nan_to_num(numbers, nan=2).astype(np.intp)])

    @classmethod
    def of_values(cls, name: str, values: NDArray[Any]) -> Self:
        """From an array of any type. Whole numbers too large for a float stay exact as text."""
        kind = values.dtype.kind
        if kind in "bf" or (kind in "iu" and not (np.abs(values) >= 2**53).any()):
            return cls(name, values.astype(np.float64, copy=False))
        cells = values.astype(str) if kind == "S" else values
        return cls.of_texts(name, ("" if c is None else str(c) for c in cells.tolist()))

    @functools.cached_property
    def blank(self) -> Mask:
        blank: Mask = np.isnan(self.numbers) if self.texts is None else self.texts == ""
        return blank

    @functools.cached_property
    def wordy(self) -> Mask:
        """Where a cell holds something other than a finite number."""
        if self.texts is None:
            return np.isinf(self.numbers)
        return ~(np.isfinite(self.numbers) | self.blank)

    def cells(self) -> list[str]:
        if self.texts is not None:
            return list(self.texts)
        return [spell_number(number) for number in self.numbers.tolist()]

    def take(self, rows: Mask | slice) -> Self:
        return type(self)(
            self.name, self.numbers[rows], None if self.texts is None else self.texts[rows]
        )

    def blanked(self, markers: Sequence[str]) -> Self:
        """With the cells that mean missing made empty."""
        numbers = [number for number in map(as_number, markers) if not np.isnan(number)]
        if self.texts is None and not numbers:
            return self
        gone = np.isin(self.numbers, numbers)
        if self.texts is None:
            return attrs.evolve(self, numbers=np.where(gone, np.nan, self.numbers))
        known = set(markers)
        gone |= np.array([text in known for text in self.texts], dtype=bool)
        return type(self)(
            self.name, np.where(gone, np.nan, self.numbers), np.where(gone, "", self.texts)
        )


def spell_number(number: float) -> str:
    """1 for 1.0, and nothing for NaN."""
    return "" if number != number else repr(number).removesuffix(".0")


@attrs.frozen(eq=False)
class Table:
    """Columns of equal length. Without a header (`named` is false) their names are 1, 2, …

    Array formats know which column is the `label`, or that there is none. In a `sparse` format, a
    column that a file does not mention is zero. `rows` numbers the data rows from 1, for messages.
    """

    where: str
    columns: Sequence[Column]
    named: bool
    label: str | None = None
    sparse: bool = False
    rows: NDArray[np.intp] = attrs.field()

    @rows.default
    def _count_rows(self) -> NDArray[np.intp]:
        return np.arange(1, len(self.columns[0].numbers) + 1 if self.columns else 0)

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def take(self, rows: Mask | slice) -> Self:
        columns = [column.take(rows) for column in self.columns]
        return attrs.evolve(self, columns=columns, rows=self.rows[rows])

    def renamed(self, names: Sequence[str]) -> Self:
        pairs = zip(self.columns, names, strict=True)
        return attrs.evolve(self, columns=[attrs.evolve(c, name=name) for c, name in pairs])

    def find(self, reference: str) -> Column | None:
        """The column with this name, at this position from 1, or the `last`."""
        if found := locate([tidy(reference)], self.names):
            return self.columns[next(iter(found.values()))]
        if reference == "last":
            return self.columns[-1]
        if reference.isdecimal() and 1 <= int(reference) <= len(self.columns):
            return self.columns[int(reference) - 1]
        return None

    def get(self, reference: str) -> Column:
        if column := self.find(reference):
            return column
        raise InputError(f"{self.where}: {unknown('column', reference, self.names)}")

    def refusal(self, column: Column, row: int, problem: str) -> InputError:
        """The error for one cell: where it is, what it holds, and then the `problem`."""
        cell = column.take(slice(row, row + 1)).cells()[0]
        return InputError(
            f"{self.where}: data row {self.rows[row]}, column {column.name!r} is "
            f"{repr(cell) if cell else 'missing'}{problem}"
        )


def table_of_arrays(where: str, X: NDArray[Any], **others: NDArray[Any] | None) -> Table:
    """From rows × features, and perhaps a `label` and a `group` for each row."""
    if X.ndim != 2 or X.dtype.kind in "cmMV":
        raise InputError(f"{where}: expected real rows × features, not {X.dtype} {X.shape}.")
    columns = [Column.of_values(str(j + 1), values) for j, values in enumerate(X.T)]
    for name, values in others.items():
        if values is not None:
            if values.size != len(X) or max(values.shape, default=1) != len(X):
                raise InputError(
                    f"{where}: {len(X)} rows, but the {name}s' shape is {values.shape}."
                )
            column = Column.of_values(name, values.ravel())
            columns.append(
                Column.of_truths(name, column.numbers) if values.dtype == bool else column
            )
    return Table(where, columns, named=False, label="label")
