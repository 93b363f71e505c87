"""Which of a table's columns are the labels, the groups and the features."""

import re
from collections.abc import Sequence
from typing import Self

import attrs
import numpy as np

from tlkit.core.columns import locate, require_distinct
from tlkit.core.errors import InputError, listing
from tlkit.tables.options import FileOptions
from tlkit.tables.table import LABEL_NAMES, MISSING, Column, Table

_ROW_NUMBER_NAME = re.compile(
    r"|id|index|row|no\.?|#|unnamed: \d+|__index_level_\d+__", re.IGNORECASE
)


@attrs.frozen
class Layout:
    """One file's columns, by which later files are understood. All but `features` are left out."""

    names: tuple[str, ...]
    features: tuple[str, ...]
    label: str | None
    named: bool

    @classmethod
    def of_features(cls, names: Sequence[str] | None, width: int) -> Self:
        """For rows that came as an array or a DataFrame."""
        features = tuple(names or map(str, range(1, width + 1)))
        return cls(features, features, None, named=names is not None)


@attrs.frozen(eq=False)
class Sheet:
    """A table whose columns have roles. Cells that mean missing are empty."""

    table: Table
    features: Sequence[Column]
    label: Column | None
    group: Column | None
    named: bool

    @property
    def layout(self) -> Layout:
        features = tuple(column.name for column in self.features)
        return Layout(
            tuple(self.table.names), features, self.label.name if self.label else None, self.named
        )

    @property
    def left_out(self) -> list[str]:
        used = {*self.features, self.label, self.group}
        return [column.name for column in self.table.columns if column not in used]


def sheet_of(
    table: Table, options: FileOptions, like: Layout | None = None, labelled: bool = True
) -> Sheet:
    """Assign roles, as the file `like` has them where the two can be matched.

    A `labelled` table must have a label column.
    """
    markers = (*MISSING, *options.missing)
    table = attrs.evolve(table, columns=[column.blanked(markers) for column in table.columns])
    if table.named:
        require_distinct([name for name in table.names if name], table.where)
    table, matched = (table, False) if like is None else _matched(table, like, options, labelled)
    known = like if matched else None
    label = _label(table, options, known, labelled)
    group = _group(table, options, labelled)
    if group is not None and group is label:
        raise InputError(f"{table.where}: {group.name!r} cannot be both the label and the group.")
    given = [*options.ignore, *filter(None, [options.domain])]
    unwanted = {label, group, *(_find(table, reference, known) for reference in given)}
    old, old_features = (set(known.names), set(known.features)) if known else (set(), set())

    def is_feature(column: Column) -> bool:
        if column in unwanted:
            return False
        return column.name in old_features if column.name in old else not _is_bookkeeping(column)

    features = [column for column in table.columns if is_feature(column)]
    if not features and not table.sparse:
        raise InputError(f"{table.where}: there are no feature columns.")
    for column in features:
        if not column.name:
            raise InputError(
                f"{table.where}: column {table.columns.index(column) + 1} has cells but no name. "
                "Name it, or look for a row with too many separators."
            )
    sheet = Sheet(table, features, label, group, known.named if known else table.named)
    return sheet if like is None or matched else _matched_by_count(sheet, like)


def _matched(
    table: Table, like: Layout, options: FileOptions, labelled: bool
) -> tuple[Table, bool]:
    """The table with the other file's names, if they match by name or by their number."""
    if table.named and like.named:
        found = locate([name for name in like.names if name], table.names)
        theirs = {position: name for name, position in found.items()}
        return table.renamed([theirs.get(p, name) for p, name in enumerate(table.names)]), True
    if table.named or table.label:  # Its own names tell its features from the rest.
        return table, False
    has_labels = labelled or options.label is not None
    choices = [like.names] if like.label or not has_labels else []
    if like.label and not labelled:
        choices += [tuple(name for name in like.names if name != like.label), like.features]
    for names in choices:
        if len(names) == len(table.columns):
            return table.renamed(names), True
    return table, False


def _matched_by_count(sheet: Sheet, like: Layout) -> Sheet:
    """Where one side has no names, as many features are the same features."""
    if len(sheet.features) != len(like.features):
        return attrs.evolve(sheet, named=False)
    renamed = {
        c: attrs.evolve(c, name=n) for c, n in zip(sheet.features, like.features, strict=True)
    }
    table = attrs.evolve(sheet.table, columns=[renamed.get(c, c) for c in sheet.table.columns])
    return attrs.evolve(sheet, table=table, features=list(renamed.values()), named=like.named)


def _find(table: Table, reference: str, known: Layout | None) -> Column | None:
    """In a file that follows another, a position means the column that it meant there."""
    if known and (reference == "last" or reference.isdecimal()):
        return None
    found = locate([reference], table.names) if known else {}
    return table.columns[found[reference]] if found else None if known else table.find(reference)


def _label(
    table: Table, options: FileOptions, known: Layout | None, required: bool
) -> Column | None:
    if table.label:
        found = [column for column in table.columns if column.name == table.label]
    elif known and known.label in table.names:
        found = [table.columns[table.names.index(known.label or "")]]
    elif options.label and not (known and known.label and not required):
        # Where an earlier file had that column, its name is no slip of the keys.
        is_new = required and not (known and known.label)
        column = table.get(options.label) if is_new else table.find(options.label)
        found = [column] if column else []
    else:
        found = [table.columns[position] for position in locate(LABEL_NAMES, table.names).values()]
    found = [column for column in found if not (known and column.name in known.features)]
    if len(found) == 1 or not required:
        return next(iter(found), None)
    if table.label:
        raise InputError(f"{table.where}: there are no labels. Name their array with --label.")
    if known and known.label and not found:
        raise InputError(
            f"{table.where} has no column {known.label!r}. If its labels have another name, rename "
            "it. A target without labels may have no columns but the source's; --ignore the others."
        )
    names = listing((repr(column.name) for column in found or table.columns), most=20)
    raise InputError(
        f"{table.where}: which column holds the labels? Give --label with its name, its position "
        "from 1, or `last`. " + (f"Choose from: {names}." if table.named else "There is no header.")
    )


def _group(table: Table, options: FileOptions, required: bool) -> Column | None:
    if options.group and not table.label:
        return table.get(options.group) if required else table.find(options.group)
    found = locate(["group", "groups"], table.names)
    column = table.columns[next(iter(found.values()))] if found else None
    return None if options.label and column is table.find(options.label) else column


def _is_bookkeeping(column: Column) -> bool:
    """Whether it counts or identifies the rows, or by its name is a second copy of the labels."""
    numbers = column.numbers
    if len(numbers) >= 10 and numbers[1] - numbers[0] == 1 and (np.diff(numbers) == 1).all():
        return True
    if column.name.casefold() in ("label", "labels", "class", "target"):
        return True
    if not _ROW_NUMBER_NAME.fullmatch(column.name) or column.blank.any():
        return False
    return bool(column.name) or len(set(column.cells())) == len(numbers)
