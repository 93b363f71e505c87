"""Which of a table's columns are the labels, the keys, the features and mere bookkeeping."""

import itertools
import re
from collections.abc import Sequence
from typing import Any, Self

import attrs
import numpy as np

from tlkit.core.columns import column_names, locate, require_distinct
from tlkit.core.domain import Domain
from tlkit.core.errors import InputError, listing, unknown
from tlkit.core.stored import stored
from tlkit.tables.cells import Notation, as_number, with_amounts
from tlkit.tables.options import FileOptions
from tlkit.tables.table import GROUP_NAMES, LABEL_NAMES, MISSING, SAMPLE_NAMES, Column, Mask, Table

_MAY_BE_CLASSES = frozenset({".", "NA", "NAN", "N/A", "n/a", "NULL", "null"})
_INDEX = re.compile(r"unnamed: 0(\.\d+)?|__index_level_\d+__|rownames", re.IGNORECASE)
_ROW_NUMBER = re.compile(r"id|index|row|no\.?|#", re.IGNORECASE)
_ID = re.compile(
    r"(?i:.+[ _.-](id|no|nr)\.?|(patient|subject|sample|case)[ _.-]?(id|number))|.*[a-z](ID|Id|No)"
)
TRANSPOSE = "If each column is one sample, give --set files.transpose=true."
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
        has_ours = self.named or ("0" not in table.names and {*self.features} <= {*table.names})
        if table.named and has_ours:
            ours = {n: name for name, n in locate([*filter(None, self.names)], table.names).items()}
            return table.renamed([*map(ours.get, itertools.count(), table.names)], self.named)
        has_labels = table.y is None and (labelled or bool(options.labels and not self.labels))
        if table.aside or (table.named and (has_labels or not table.in_memory)):
            return None  # Its own names tell its features from the rest.
        choices = [self.names, tuple(n for n in self.names if n not in self.labels), self.features]
        if has_labels:
            choices = [self.names] if self.labels else []
        # Row numbers in front could make up for a column that is not there.
        may_count = not table.in_memory and self.names[0] in (*self.features, *self.labels)
        if may_count and table.columns[0].numbers[0] in (0, 1) and table.columns[0].counts_up:
            choices = [*(("", *names) for names in choices), *choices]
        fitting = [names for names in choices if len(names) == len(table.columns)]
        return table.renamed(fitting[0], self.named) if fitting else None


NO_LAYOUT = Layout((), (), (), named=False)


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
        table, wide = self.table, self.table.sparse_names
        return Layout((*wide, *table.names), wide or features, labels, table.named)

    @property
    def labelled(self) -> Mask:
        """The rows that have all their labels."""
        if self.table.y is not None or not self.labels:
            return np.full(len(self.table.rows), self.table.y is not None)
        return ~np.asarray(np.any([column.blank for column in self.labels], axis=0))

    def take(self, rows: Mask, where: str) -> "View":
        if (y := self.table.y) is not None:
            y = y.iloc[rows] if hasattr(y, "iloc") else np.asarray(y)[rows]
        table = attrs.evolve(self.table.take(rows), where=where, y=y)
        features, labels = ([c.take(rows) for c in part] for part in (self.features, self.labels))
        keys = {role: column.take(rows) for role, column in self.keys.items()}
        return View(table, features, labels, keys, self.bookkeeping)


def view_of(
    table: Table, options: FileOptions, like: Layout | None = None, labelled: bool = True
) -> View:
    """Assign roles, as the file `like` has them if the two match. `labelled` rows need labels."""
    matched = like and like.matched(table, options, labelled)
    table, known = (matched, like) if like and matched else (table, NO_LAYOUT)
    labels = [] if table.y is not None else _labels(table, options, known, labelled)
    keys = _keys(table, options, known, labels)
    features, bookkeeping = _features(table, options, known, {*labels, *keys.values()})
    require_distinct([*table.sparse_names, *(c.name for c in features + labels)], table.where)
    markers, declared = MISSING.difference(options.not_missing), _declared_gaps(table, options)
    notation = Notation(options.decimal, seen={"comma"} if table.decimal_comma else set())

    def cleaned(column: Column) -> Column:
        if own := [*declared[None], *declared.get(column, ())]:
            column = column.blanked(own, [n for n in map(as_number, own) if not np.isnan(n)])
        return with_amounts(column.blanked(markers), notation, options.censored)

    features = list(map(cleaned, features))
    for column in labels if labelled else ():
        _require_clear_gaps(table, column, features, markers.difference(*declared.values()))
    if like and not matched:  # Where one side has no names, as many features are the same ones.
        is_same = len(features) == len(like.features)
        table = attrs.evolve(table, named=like.named and is_same)
        features = list(map(Column.named, features, like.features)) if is_same else features
    return View(table, features, list(map(cleaned, labels)), keys, bookkeeping)


def _labels(table: Table, options: FileOptions, known: Layout, needed: bool) -> list[Column]:
    """Those of the earlier file, the option or the format, or the only one with a usual name."""
    # In rows that may lack their labels, a position would pick some other column.
    may_lack = (known.labels or known.named) and not needed
    given = [table.select(name, not (table.labels or may_lack)) for name in options.labels]
    for found in (
        [column for name in known.labels for column in table.columns if column.name == name],
        list(itertools.chain(*given)) if all(given) else [],
        [column for column in table.columns if column.name in table.labels],
    ):
        if found and not any(column.name in known.features for column in found):
            return list(dict.fromkeys(found))
    taken = {*known.features, *options.ignore}
    usual = [column for column in table.among(LABEL_NAMES) if column.name not in taken]
    if len(usual) == 1 and not (options.labels and needed and not known.names):  # Or mistyped.
        return usual
    if not needed:
        return []
    if known.labels and not usual:
        remedy = "If its labels have another name, rename it."
        raise InputError(f"{table.where} has no column {known.labels[0]!r}. {remedy}")
    raise _which_labels(table, options, usual or table.columns)


def _which_labels(table: Table, options: FileOptions, columns: Sequence[Column]) -> InputError:
    names = [repr(column.name) for column in columns if table.named or column.name in table.aside]
    message = (
        "which column holds the labels? Give --label (label= in Python) with its name, its "
        "position from 1, or `last`; or add a file of labels, as X.csv+y.csv. "
    ) + (f"Choose from: {listing(names, most=20)}." if names else "There is no header.")
    if absent := [reference for reference in options.labels if not table.find(reference)]:
        message = str(unknown("column", absent[0], table.names))
    if table.columns and not table.in_memory:
        (first, *others), wanted = table.columns, [*LABEL_NAMES, *options.labels]
        if len(first.words) == len(table.rows) and not first.has_fractions:
            message += f" {TRANSPOSE}"
        if any(locate(wanted, column.words) for column in others if column.texts is not None):
            message += " If the header is lower, give files.skip_rows."
    return InputError(f"{table.where}: {message}")


def _keys(
    table: Table, options: FileOptions, known: Layout, labels: Sequence[Column]
) -> dict[str, Column]:
    keys, usual = {}, {}
    by_position = not table.aside and len(known.names) in (0, len(table.names))
    for role in "group", "domain", "pair_by", "weights":
        if (name := getattr(options, role)) and (found := table.select(name, by_position)):
            if found[0] in labels:
                problem = f"cannot be both the label and the {role}"
                raise InputError(f"{table.where}: {found[0].name!r} {problem}.")
            keys[role] = found[0]
    taken = {*labels, *keys.values()}
    for column in table.among(GROUP_NAMES)[::-1] if not options.group and table.y is None else ():
        is_measured = column.has_fractions and 2 * len(column.words) > len(table.rows)
        if not (is_measured or column in taken or column.name in (*options.keep, *known.features)):
            usual["group"] = column
    # In a table with a header, a column of this name mostly just counts the rows.
    for name in () if table.named else table.aside.intersection(SAMPLE_NAMES) - {*options.ignore}:
        if table.get(name) not in taken:
            usual["pair_by"] = table.get(name)
    return usual | keys


def _features(
    table: Table, options: FileOptions, known: Layout, taken: set[Column]
) -> tuple[list[Column], tuple[str, ...]]:
    """With the names of the columns that are left out although no option says so."""
    # In a file that follows another, a position means the column that it meant there.
    ignored, kept = (
        {column for name in names for column in table.select(name, not known.names)}
        for names in (options.ignore, options.keep)
    )
    old, old_features, unwanted = set(known.names), set(known.features), taken | ignored
    others = [c for c in table.columns if c not in unwanted and c.name not in table.aside]
    # Columns without a name cannot be told from one another.
    told = (c for c in others if c.name in old and (c.name or c.has_fractions))
    is_feature = dict.fromkeys(kept, True) | {c: c.name in old_features for c in told}
    new, labels = [c for c in others if c not in is_feature], _given_labels(table)
    unused = [c for c in new if names_the_rows(c, table) or _is_copy(c, table, *labels)]
    is_feature |= dict.fromkeys(unused, False)
    features = [column for column in others if is_feature.get(column, True)]
    if not features and table.sparse is None:
        raise InputError(f"{table.where}: there are no feature columns.")
    if nameless := [c for c in features if not c.name and c is not table.columns[0]]:
        raise InputError(
            f"{table.where}: column {table.columns.index(nameless[0]) + 1} has cells but no name. "
            "Name it, --ignore it by that number, or look for a row with too many separators."
        )
    return features, tuple(column.name for column in unused if column.name not in old)


def names_the_rows(column: Column, table: Table) -> bool:
    """Such a column would give answers away as a feature. Fractions never name rows."""
    name, count = column.name, len(table.rows)
    if column.has_fractions:
        return False
    if not name and (column.blank.all() or not any(table.names[: table.columns.index(column)])):
        return True
    if (name and column.declared == "index") or _INDEX.fullmatch(name):
        return True
    if table.y is None and count >= _FEW_ROWS and column.counts_up:
        return True
    if _ROW_NUMBER.fullmatch(name) and not column.n_blank:
        steps = np.diff(column.numbers)
        if name.casefold().startswith("no"):  # Unless it rises, NO may be nitric oxide.
            return not (steps <= 0).any()
        return len(column.words) == count or bool(np.mean(steps == 1) > 0.5)
    return bool(count >= _FEW_ROWS and _ID.fullmatch(name) and len(column.words) >= 0.9 * count)


def _given_labels(table: Table) -> tuple[Any, Any]:
    """The names in `y`, and its outputs × rows if those are enough to compare with a column."""
    y, count = table.y, len(table.rows)
    names: Any = column_names(y) or (getattr(y, "name", None),)
    names, labels = (y.outputs or (), y.y) if isinstance(y, Domain) else (names, np.asarray(y))
    are_enough = labels.shape[:1] == (count,) and count >= _FEW_ROWS
    return names, labels.reshape(count, -1).T if are_enough else None


def _is_copy(column: Column, table: Table, names: Any, outputs: Any) -> bool:
    """Whether `y` is named after the column, equals it, or recodes one named like labels."""
    is_usual = column.name.casefold() in _COPY_NAMES
    if column.name in names or outputs is None:
        return is_usual if table.y is None else column.name in names
    if is_usual:
        return len(set(zip(column.cells(), outputs[0].tolist(), strict=True))) == len(column.words)
    cells = column.numbers if outputs.dtype.kind in "biuf" else column.texts
    if cells is None or cells.item(0) not in outputs[:, 0].tolist():
        return False
    return bool((cells == outputs).all(axis=1).any())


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


def _require_clear_gaps(
    table: Table, labels: Column, features: Sequence[Column], markers: frozenset[str]
) -> None:
    """NA may be North America, unless it is unlike the classes and the features have gaps too."""
    if labels.texts is None or np.isfinite(labels.numbers).any():
        return
    names = set(labels.words) - markers
    for word in sorted(_MAY_BE_CLASSES & markers & set(labels.words)):
        is_alike = any(map(str.isupper if word.isupper() else str.islower, names))
        if names and (is_alike or not any(feature.n_blank for feature in features)):
            problem = (
                f". If that is a class, give --set files.not_missing={word}; if the label is "
                f"missing, give --set files.missing={word}."
            )
            raise table.refusal(labels, labels.texts == word, problem)
