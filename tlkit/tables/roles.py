"""Which of a table's columns are the labels, the keys, the features and mere bookkeeping."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, Self

import attrs
import numpy as np

from tlkit.core.columns import column_names, locate, require_distinct
from tlkit.core.domain import Domain
from tlkit.core.errors import InputError, listing
from tlkit.core.stored import stored
from tlkit.tables.cells import as_number
from tlkit.tables.options import FileOptions
from tlkit.tables.table import GROUP_NAMES, LABEL_NAMES, MISSING, SAMPLE_NAMES, Column, Mask, Table

_MAY_BE_CLASSES = frozenset({".", "NA", "NAN", "N/A", "n/a", "NULL", "null"})
_INDEX = re.compile(r"|unnamed: 0(\.\d+)?|__index_level_\d+__|rownames", re.IGNORECASE)
_ROW_NUMBER = re.compile(r"id|index|row|no\.?|#", re.IGNORECASE)
_COPY_NAMES = "label", "labels", "class", "target"
_FEW_ROWS = 10  # In fewer, a measurement may count up or equal the labels by chance.


@stored("layout")
@attrs.frozen
class Layout:
    """All the `names`, of which only `features` reach a model."""

    names: tuple[str, ...]
    features: tuple[str, ...]
    labels: tuple[str, ...]
    named: bool

    @classmethod
    def of_features(cls, names: Sequence[str] | None, width: int) -> Self:
        features = tuple(names or map(str, range(1, width + 1)))
        return cls(features, features, (), named=names is not None)

    def after(self, earlier: "Layout | None") -> Self:
        """With an earlier file's order of features, and its other columns even if absent."""
        if earlier is None or not (self.named and earlier.named):
            return self
        present = {*earlier.features, *self.names}
        names = (*self.names, *(name for name in earlier.names if name not in present))
        own = dict.fromkeys(self.features)
        features = tuple(name for name in dict.fromkeys(earlier.features) | own if name in own)
        return type(self)(names, features, self.labels or earlier.labels, named=True)

    def matched(self, table: Table, options: FileOptions, labelled: bool) -> Table | None:
        """The table under these names, if its own names or its width tell how."""
        if table.sparse is not None:
            return None
        has_ours = table.named and "0" not in table.names and set(self.features) <= set(table.names)
        if table.named and (self.named or has_ours):
            found = locate([name for name in self.names if name], table.names)
            ours = {position: name for name, position in found.items()}
            renamed = table.renamed([ours.get(n, name) for n, name in enumerate(table.names)])
            return attrs.evolve(renamed, named=self.named)
        has_labels = table.y is None and (labelled or (options.labels and not self.labels))
        if table.aside or (table.named and (has_labels or not table.in_memory)):
            return None  # Its own names tell its features from the rest.
        choices = [self.names] if self.labels or not has_labels else []
        if not has_labels:
            choices += [tuple(n for n in self.names if n not in self.labels), self.features]
        # Row numbers in front could make up for a column that is not there.
        numbered = (
            not table.in_memory and len(table.rows) > 2 and table.columns[0].numbers[0] in (0, 1)
        )
        if (
            numbered
            and self.names[0] in (*self.features, *self.labels)
            and counts_up(table.columns[0])
        ):
            choices = [*(("", *names) for names in choices), *choices]
        for names in choices:
            if len(names) == len(table.columns):
                return attrs.evolve(table.renamed(names), named=self.named)
        return None


@attrs.frozen(eq=False)
class View:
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


def view_of(
    table: Table, options: FileOptions, like: Layout | None = None, labelled: bool = True
) -> View:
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
    others = [c for c in table.columns if not (c in unwanted or c.name in table.aside)]
    as_before = {c for c in others if c.name in old and (c.name or c.has_fractions)}
    unused = bookkeeping_among([c for c in others if not (c in as_before or c in kept)], table)
    bookkeeping = tuple(c.name for c in others if c in unused and c.name not in old)
    unused |= {column for column in as_before if column.name not in old_features}
    features = [column for column in others if column not in unused]
    if not features and table.sparse is None:
        raise InputError(f"{table.where}: there are no feature columns.")
    for column in features:
        if not column.name and column is not table.columns[0]:
            raise InputError(
                f"{table.where}: column {table.columns.index(column) + 1} has cells but no name. "
                "Name it, --ignore it by that number, or look for a row with too many separators."
            )
    require_distinct([column.name for column in (*features, *labels)], table.where)
    markers, declared = MISSING.difference(options.not_missing), _declared_gaps(table, options)

    def blanked(column: Column) -> Column:
        if not (own := [*declared[None], *declared.get(column, ())]):
            return column.blanked(markers)
        return column.blanked({*markers, *own}, [n for n in map(as_number, own) if not np.isnan(n)])

    view = View(table, [*map(blanked, features)], [*map(blanked, labels)], keys, bookkeeping)
    if labelled:
        _require_clear_gaps(view, labels, markers.difference(*declared.values()))
    return view if like is None or matched else _matched_by_count(view, like)


def _declared_gaps(table: Table, options: FileOptions) -> dict[Column | None, list[str]]:
    """The values of the option `missing` for each column that it names, and for all under None."""
    declared: dict[Column | None, list[str]] = {None: []}
    for entry in options.missing:
        name, _, value = entry.rpartition(":")
        columns = table.select(name, by_position=False) if name else []
        for column in columns:
            declared.setdefault(column, []).append(value)
        declared[None] += [] if columns or entry in options.not_missing else [entry]
    return declared


def _matched_by_count(view: View, like: Layout) -> View:
    """Where one side has no names, as many features are the same features."""
    if len(view.features) != len(like.features):
        return attrs.evolve(view, table=attrs.evolve(view.table, named=False))
    features = [c.named(name) for c, name in zip(view.features, like.features, strict=True)]
    return attrs.evolve(view, table=attrs.evolve(view.table, named=like.named), features=features)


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
    if table.columns and len(locate(LABEL_NAMES, table.columns[0].words)) == 1:
        choice = "If each column is one sample, transpose the table. " + choice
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
            is_measured = column.has_fractions and 2 * len(column.words) > len(table.rows)
            if not (is_measured or column in (*labels, *keys.values()) or column.name in features):
                keys.setdefault("group", column)
    # In a table, a column of this name mostly just counts the rows.
    for column in (c for c in table.columns if c.name in table.aside and c.name in SAMPLE_NAMES):
        if column not in (*labels, *keys.values()) and column.name not in options.ignore:
            keys.setdefault("pair_by", column)
    return keys


def _require_clear_gaps(view: View, labels: Sequence[Column], markers: frozenset[str]) -> None:
    """Among names, NA may be North America.

    It is a gap if it is not written like the classes, and the features have gaps as well.
    """
    for column in (c for c in labels if c.texts is not None and not np.isfinite(c.numbers).any()):
        names = [word for word in column.words if word not in markers]
        for word in sorted(_MAY_BE_CLASSES & markers & set(column.words)):
            is_alike = any(name.isupper() if word.isupper() else name.islower() for name in names)
            if names and (is_alike or not any(feature.n_blank for feature in view.features)):
                raise view.table.refusal(
                    column,
                    column.mapped(word.__eq__, bool),
                    f". If that is a class, give --set files.not_missing={word}; if the label is "
                    f"missing, give --set files.missing={word}.",
                )


def bookkeeping_among(columns: Sequence[Column], table: Table) -> set[Column]:
    """Those that are empty and unnamed, number the rows, or are a second copy of the labels."""
    found = {column for column in columns if _numbers_rows(column, table)}
    if table.y is None:
        return found | {column for column in columns if column.name.casefold() in _COPY_NAMES}
    return found | set(_copies_of(table.y, columns))


def _numbers_rows(column: Column, table: Table) -> bool:
    """Whether it counts up by 1, is an unnamed index, or has distinct cells and a name like `id`.

    A column with fractions never does.
    """
    if column.has_fractions:
        return False
    if not column.name and column.blank.all():
        return True
    if table.y is None and len(table.rows) >= _FEW_ROWS and counts_up(column):
        return True
    if _INDEX.fullmatch(column.name):
        return bool(column.name) or not any(table.names[: table.columns.index(column)])
    if not _ROW_NUMBER.fullmatch(column.name) or column.n_blank:
        return False
    steps = np.diff(column.numbers)
    if column.name.casefold().startswith("no"):  # Unless it rises, it may be nitric oxide.
        return not (steps <= 0).any()
    return len(column.words) == len(table.rows) or bool(np.mean(steps == 1) > 0.5)


def _copies_of(y: Any, columns: Sequence[Column]) -> Iterator[Column]:
    """Those that `y` is named after or equals, and those named like labels that `y` recodes."""
    names: Any
    if isinstance(y, Domain):
        names, labels = y.outputs, y.y
    else:
        names, labels = column_names(y) or (getattr(y, "name", None),), np.asarray(y)
    yield from (column for column in columns if column.name in (names or ()))
    if not columns or labels.shape[:1] != columns[0].numbers.shape or len(labels) < _FEW_ROWS:
        return
    outputs, are_numbers = labels.reshape(len(labels), -1).T, labels.dtype.kind in "biuf"
    first_labels = outputs[:, 0].tolist()
    for column in columns:
        cells = column.numbers if are_numbers else column.texts
        if column.name.casefold() in _COPY_NAMES:
            if len(set(zip(column.cells(), outputs[0].tolist(), strict=True))) == len(column.words):
                yield column
        elif cells is not None and cells.item(0) in first_labels:
            yield from [column] if (cells == outputs).all(axis=1).any() else []


def counts_up(column: Column) -> bool:
    """Whether it holds whole numbers, each one more than the last."""
    numbers = column.numbers
    return bool(
        numbers[1] - numbers[0] == 1 and not numbers[0] % 1 and (np.diff(numbers) == 1).all()
    )
