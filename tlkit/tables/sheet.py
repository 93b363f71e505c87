"""Which of a table's columns are the labels, the keys and the features."""

import re
from collections.abc import Sequence
from typing import Self

import attrs
import numpy as np

from tlkit.core.columns import locate, require_distinct
from tlkit.core.errors import InputError, listing
from tlkit.tables.cells import as_number
from tlkit.tables.layout import Layout, counts_up
from tlkit.tables.options import FileOptions
from tlkit.tables.table import GROUP_NAMES, LABEL_NAMES, MISSING, SAMPLE_NAMES, Column, Mask, Table

_INDEX = re.compile(r"|unnamed: 0(\.\d+)?|__index_level_\d+__|rownames", re.IGNORECASE)
_ROW_NUMBER = re.compile(r"id|index|row|no\.?|#", re.IGNORECASE)


@attrs.frozen(eq=False)
class Sheet:
    """A table whose columns have roles. In features and labels, what means missing is empty.

    `keys` holds the columns for `group`, `domain`, `pair_by` and `weights` that it has. The
    columns in `bookkeeping` were left out although no option says so.
    """

    table: Table
    features: Sequence[Column]
    labels: Sequence[Column]
    keys: dict[str, Column]
    bookkeeping: tuple[str, ...] = ()

    @property
    def layout(self) -> Layout:
        features, labels = (tuple(c.name for c in part) for part in (self.features, self.labels))
        return Layout(tuple(self.table.names), features, labels, self.table.named)

    @property
    def labelled(self) -> Mask:
        """The rows that have all their labels."""
        if self.table.y is not None or not self.labels:
            return np.full(len(self.table.rows), self.table.y is not None)
        return ~np.asarray(np.any([column.blank for column in self.labels], axis=0))

    def take(self, rows: Mask, where: str) -> Self:
        table = self.table.take(rows)
        if table.y is not None:
            table = attrs.evolve(table, y=_at(table.y, rows))
        return attrs.evolve(
            self,
            table=attrs.evolve(table, where=where),
            features=[column.take(rows) for column in self.features],
            labels=[column.take(rows) for column in self.labels],
            keys={role: column.take(rows) for role, column in self.keys.items()},
        )


def _at(y: object, rows: Mask) -> object:
    return y.iloc[rows] if hasattr(y, "iloc") else np.asarray(y)[rows]


def sheet_of(
    table: Table, options: FileOptions, like: Layout | None = None, labelled: bool = True
) -> Sheet:
    """Assign roles, as the file `like` has them if the two match. `labelled` rows need labels."""
    matched = like and like.matched(table, options, labelled)
    table, known = (matched, like) if matched else (table, None)
    labels = _labels(table, options, known, labelled)
    keys = _keys(table, options, known, labels)

    def select(references: Sequence[str]) -> set[Column]:
        # In a file that follows another, a position means the column that it meant there.
        return {c for reference in references for c in table.select(reference, known is None)}

    unwanted, kept = {*labels, *keys.values(), *select(options.ignore)}, select(options.keep)
    old, old_features = (set(known.names), set(known.features)) if known else (set(), set())

    def is_feature(column: Column) -> bool:
        if column.name in old and (column.name or column.has_fractions):
            return column.name in old_features
        return column in kept or not _is_bookkeeping(column, table)

    roles = {
        c: is_feature(c) for c in table.columns if not (c in unwanted or c.name in table.aside)
    }
    features = [column for column, is_used in roles.items() if is_used]
    bookkeeping = tuple(c.name for c, is_used in roles.items() if not (is_used or c.name in old))
    if not features and table.sparse is None:
        raise InputError(f"{table.where}: there are no feature columns.")
    for column in features:
        if not column.name and column is not table.columns[0]:
            raise InputError(
                f"{table.where}: column {table.columns.index(column) + 1} has cells but no name. "
                "Name it, or look for a row with too many separators."
            )
    require_distinct([column.name for column in (*features, *labels)], table.where)
    words = (MISSING | set(options.missing)) - set(options.not_missing)
    numbers = [number for number in map(as_number, options.missing) if not np.isnan(number)]
    if labelled:
        _require_clear_gaps(table, labels, words - set(options.missing))
    features, labels = ([c.blanked(words, numbers) for c in part] for part in (features, labels))
    sheet = Sheet(table, features, labels, keys, bookkeeping)
    return sheet if like is None or matched else _matched_by_count(sheet, like)


def _matched_by_count(sheet: Sheet, like: Layout) -> Sheet:
    """Where one side has no names, as many features are the same features."""
    if len(sheet.features) != len(like.features):
        return attrs.evolve(sheet, table=attrs.evolve(sheet.table, named=False))
    features = [c.named(name) for c, name in zip(sheet.features, like.features, strict=True)]
    return attrs.evolve(sheet, table=attrs.evolve(sheet.table, named=like.named), features=features)


def _labels(
    table: Table, options: FileOptions, known: Layout | None, required: bool
) -> list[Column]:
    if table.y is not None:
        return []
    by_position = not (table.labels or (known and (known.labels or known.named) and not required))
    given = [table.select(reference, by_position) for reference in options.labels]
    choices = [
        [c for name in (known.labels if known else ()) for c in table.columns if c.name == name],
        [column for columns in given for column in columns] if all(given) else [],
        [column for column in table.columns if column.name in table.labels],
    ]
    taken = set(known.features if known else ())
    for found in choices:
        if found and not any(column.name in taken for column in found):
            return list(dict.fromkeys(found))
    usual = [table.columns[position] for position in locate(LABEL_NAMES, table.names).values()]
    usual = [column for column in usual if column.name not in {*taken, *options.ignore}]
    if len(usual) == 1 and not (options.labels and known is None and required):
        return usual
    if not required:
        return []
    if known and known.labels and not usual:
        raise InputError(
            f"{table.where} has no column {known.labels[0]!r}. If its labels have another name, "
            "rename it."
        )
    for reference in options.labels:
        table.get(reference)
    names = [c.name for c in usual or table.columns if table.named or c.name in table.aside]
    choice = (
        f"Choose from: {listing(map(repr, names), most=20)}." if names else "There is no header."
    )
    raise InputError(
        f"{table.where}: which column holds the labels? Give --label (label= in Python) with its "
        f"name, its position from 1, or `last`; or add a file of labels, as X.csv+y.csv. {choice}"
    )


def _keys(
    table: Table, options: FileOptions, known: Layout | None, labels: Sequence[Column]
) -> dict[str, Column]:
    keys = {}
    for role in "group", "domain", "pair_by", "weights":
        if reference := getattr(options, role):
            has_positions = not table.aside and (
                known is None or len(known.names) == len(table.names)
            )
            for column in table.select(reference, has_positions)[:1]:
                if column in labels:
                    raise InputError(
                        f"{table.where}: {column.name!r} cannot be both the label and the {role}."
                    )
                keys[role] = column
    features = {*options.keep, *(known.features if known else ())}
    if not options.group and table.y is None:
        for position in locate(GROUP_NAMES, table.names).values():
            column = table.columns[position]
            if column not in (*labels, *keys.values()) and column.name not in features:
                keys.setdefault("group", column)
    # In a table, a column of this name mostly just counts the rows.
    for column in (c for c in table.columns if c.name in table.aside and c.name in SAMPLE_NAMES):
        if column not in (*labels, *keys.values()) and column.name not in options.ignore:
            keys.setdefault("pair_by", column)
    return keys


def _is_bookkeeping(column: Column, table: Table) -> bool:
    """Whether it is empty, numbers the rows, or is a second copy of the labels."""
    if not column.name and column.blank.all():
        return True
    if table.y is not None and _repeats_labels(column, table.y):
        return True
    if table.y is None and column.name.casefold() in ("label", "labels", "class", "target"):
        return True
    if table.y is None and len(table.rows) >= 10 and counts_up(column):
        return True
    if _INDEX.fullmatch(column.name):
        return not column.has_fractions and bool(column.name or column is table.columns[0])
    if not _ROW_NUMBER.fullmatch(column.name) or column.has_fractions or column.blank.any():
        return False
    steps = np.diff(column.numbers)
    if column.name.casefold().startswith("no"):  # Unless it rises, it may be nitric oxide.
        return not (steps <= 0).any()
    return len(column.words) == len(table.rows) or bool(np.mean(steps == 1) > 0.5)


def _repeats_labels(column: Column, y: object) -> bool:
    labels = np.asarray(getattr(y, "y", y) if hasattr(y, "encoded") else y)
    if labels.shape[:1] != column.numbers.shape or not labels.size:
        return False
    cells = column.numbers if labels.dtype.kind in "biuf" else column.texts
    outputs = labels.reshape(len(labels), -1).T
    return cells is not None and any(cells[0] == v[0] and (cells == v).all() for v in outputs)


def _require_clear_gaps(table: Table, labels: Sequence[Column], markers: frozenset[str]) -> None:
    """Beside EU and AS, NA may well be North America."""
    for column in labels:
        if column.texts is None:
            continue
        names = [word for word in column.words if word not in markers and word[0].isalpha()]
        for word in {"NA", "NULL", "null"} & markers & set(column.words):
            if any(name.isupper() if word.isupper() else name.islower() for name in names):
                if np.isfinite(column.numbers).any():  # TRUE and FALSE.
                    continue
                raise table.refusal(
                    column,
                    column.texts == word,
                    f". If that is a class, give --set files.not_missing={word}; if the label is "
                    f"missing, give --set files.missing={word}.",
                )
