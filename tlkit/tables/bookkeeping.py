"""Columns that would give answers away as features: row numbers, and copies of the labels."""

import re
from typing import Any

import numpy as np

from tlkit.core.columns import column_names
from tlkit.core.domain import Domain
from tlkit.tables.table import Column, Table

_INDEX = re.compile(r"|unnamed: 0(\.\d+)?|__index_level_\d+__|rownames", re.IGNORECASE)
_ROW_NUMBER = re.compile(r"id|index|row|no\.?|#", re.IGNORECASE)
_COPY_NAMES = "label", "labels", "class", "target"
_FEW_ROWS = 10  # In fewer, a measurement may count up or equal the labels by chance.


def is_bookkeeping(column: Column, table: Table) -> bool:
    """Whether it is empty, numbers the rows, or is a second copy of the labels."""
    if not column.name and column.blank.all():
        return True
    if table.y is not None and _repeats_labels(column, table.y):
        return True
    if table.y is None and column.name.casefold() in _COPY_NAMES:
        return True
    if table.y is None and len(table.rows) >= _FEW_ROWS and counts_up(column):
        return True
    if _INDEX.fullmatch(column.name):
        is_leading = not any(table.names[: table.columns.index(column)])
        return not column.has_fractions and (is_leading or bool(column.name))
    if not _ROW_NUMBER.fullmatch(column.name) or column.has_fractions or column.blank.any():
        return False
    steps = np.diff(column.numbers)
    if column.name.casefold().startswith("no"):  # Unless it rises, it may be nitric oxide.
        return not (steps <= 0).any()
    return len(column.words) == len(table.rows) or bool(np.mean(steps == 1) > 0.5)


def _repeats_labels(column: Column, y: Any) -> bool:
    """Whether `y` is named after it, equals it, or is a recoding of a column named like labels."""
    names: Any
    if isinstance(y, Domain):
        names, labels = y.outputs, y.y
    else:
        names, labels = column_names(y) or (getattr(y, "name", None),), np.asarray(y)
    if column.name in (names or ()):
        return True
    if labels.shape[:1] != column.numbers.shape or len(labels) < _FEW_ROWS:
        return False
    outputs = labels.reshape(len(labels), -1).T
    if column.name.casefold() in _COPY_NAMES:
        return len(set(zip(column.cells(), outputs[0].tolist(), strict=True))) == len(column.words)
    cells = column.numbers if labels.dtype.kind in "biuf" else column.texts
    return cells is not None and any(cells[0] == v[0] and (cells == v).all() for v in outputs)


def counts_up(column: Column) -> bool:
    """Whether it holds whole numbers, each one more than the last."""
    numbers = column.numbers
    return bool(
        numbers[1] - numbers[0] == 1 and not numbers[0] % 1 and (np.diff(numbers) == 1).all()
    )
