"""Which of a table's columns are the labels, the keys, the features and mere bookkeeping."""

import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Self

import attrs
import numpy as np

from tlkit.core.columns import column_names, locate, require_distinct
from tlkit.core.domain import Domain
from tlkit.core.errors import InputError, listing, unknown
from tlkit.core.stored import stored
from tlkit.tables.cells import Notation, as_number, with_amounts
from tlkit.tables.options import FileOptions
from tlkit.tables.table import (
    GROUP_NAMES,
    LABEL_NAMES,
    MISSING,
    SAMPLE_NAMES,
    Column,
    Mask,
    Table,
    first_verdict,
    numbered,
)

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

    @classmethod
    def of_features(cls, names: Sequence[str] | None, width: int) -> Self:
        features = tuple(names or numbered(width))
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
        if table.named and (self.named or self._has_numbered_header(table)):
            found = locate(list(filter(None, self.names)), table.names)
            ours = {position: name for name, position in found.items()}
            names = list(map(ours.get, itertools.count(), table.names))
            return attrs.evolve(table.renamed(names), named=self.named)
        expects_labels = labelled or bool(options.labels and not self.labels)
        return self._by_width(table, has_labels=table.y is None and expects_labels)

    def _has_numbered_header(self, table: Table) -> bool:
        return "0" not in table.names and set(self.features) <= set(table.names)

    def _by_width(self, table: Table, has_labels: bool) -> Table | None:
        if table.aside or (table.named and (has_labels or not table.in_memory)):
            return None  # Its own names tell its features from the rest.
        choices = self._possible_columns(has_labels)
        # Row numbers in front could make up for a column that is not there.
        if self.names[0] in (*self.features, *self.labels) and _starts_with_row_numbers(table):
            choices = [*(("", *names) for names in choices), *choices]
        for names in choices:
            if len(names) == len(table.columns):
                return attrs.evolve(table.renamed(names), named=self.named)
        return None

    def _possible_columns(self, has_labels: bool) -> list[tuple[str, ...]]:
        if has_labels:
            return [self.names] if self.labels else []
        return [self.names, tuple(n for n in self.names if n not in self.labels), self.features]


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
    search = _Search(table, options, known or NO_LAYOUT, labelled)
    labels = [] if table.y is not None else _labels(search)
    keys = _keys(search, labels)
    features, bookkeeping = _features(search, {*labels, *keys.values()})
    _require_names(table, features, labels)
    markers, declared = MISSING.difference(options.not_missing), _declared_gaps(table, options)
    notation = Notation(options.decimal, seen={"comma"} if table.decimal_comma else set())

    def cleaned(column: Column) -> Column:
        if own := [*declared[None], *declared.get(column, ())]:
            column = column.blanked(own, [n for n in map(as_number, own) if not np.isnan(n)])
        return with_amounts(column.blanked(markers), notation, options.censored)

    view = View(table, [*map(cleaned, features)], [*map(cleaned, labels)], keys, bookkeeping)
    for column in labels if labelled else ():
        _require_clear_gaps(view, column, markers.difference(*declared.values()))
    return view if like is None or matched else _matched_by_count(view, like)


@attrs.frozen
class _Search:
    """For the roles in a table, whose columns may be `known` from an earlier file."""

    table: Table
    options: FileOptions
    known: Layout
    needs_labels: bool

    def select(self, references: Sequence[str]) -> set[Column]:
        """In a file that follows another, a position means the column that it meant there."""
        return {c for name in references for c in self.table.select(name, not self.known.names)}

    def named(self, names: Sequence[str]) -> list[Column]:
        return [self.table.columns[at] for at in locate(names, self.table.names).values()]

    def unless_features(self, columns: Iterable[Column]) -> list[Column] | None:
        """These columns, if there are some and none was a feature before."""
        found = list(dict.fromkeys(columns))
        return found if found and not any(c.name in self.known.features for c in found) else None

    @property
    def usual_labels(self) -> list[Column]:
        taken = {*self.known.features, *self.options.ignore}
        return [column for column in self.named(LABEL_NAMES) if column.name not in taken]


def _features(search: _Search, taken: set[Column]) -> tuple[list[Column], tuple[str, ...]]:
    """With the names of the columns that are left out although no option says so."""
    table, known, options = search.table, search.known, search.options
    unwanted, kept = taken | search.select(options.ignore), search.select(options.keep)
    old, old_features = set(known.names), set(known.features)
    others = [c for c in table.columns if c not in unwanted and c.name not in table.aside]
    # Columns without a name cannot be told from one another.
    is_feature = {c: c.name in old_features for c in filter(_is_told, others) if c.name in old}
    judged = kept | is_feature.keys()
    unused = _bookkeeping_among([c for c in others if c not in judged], table)
    features = [column for column in others if is_feature.get(column, column not in unused)]
    return features, tuple(column.name for column in unused if column.name not in old)


def _is_told(column: Column) -> bool:
    return bool(column.name) or column.has_fractions


def _require_names(table: Table, features: Sequence[Column], labels: Sequence[Column]) -> None:
    if not features and table.sparse is None:
        raise InputError(f"{table.where}: there are no feature columns.")
    for column in features:
        if not column.name and column is not table.columns[0]:
            raise InputError(
                f"{table.where}: column {table.columns.index(column) + 1} has cells but no name. "
                "Name it, --ignore it by that number, or look for a row with too many separators."
            )
    names = [column.name for column in (*features, *labels)]
    require_distinct([*table.sparse_names, *names], table.where)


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


def were_the_labels_before(search: _Search) -> list[Column] | None:
    columns = search.table.columns
    return search.unless_features(c for n in search.known.labels for c in columns if c.name == n)


def are_named_by_the_option(search: _Search) -> list[Column] | None:
    """In rows that may lack their labels, a position would pick some other column."""
    table, known = search.table, search.known
    may_lack = (known.labels or known.named) and not search.needs_labels
    given = [table.select(name, not (table.labels or may_lack)) for name in search.options.labels]
    return search.unless_features(itertools.chain(*given)) if all(given) else None


def are_declared_by_the_format(search: _Search) -> list[Column] | None:
    return search.unless_features(c for c in search.table.columns if c.name in search.table.labels)


def has_a_usual_name(search: _Search) -> list[Column] | None:
    """It is the only one, and does not stand in for a name that was mistyped."""
    is_mistyped = search.options.labels and search.needs_labels and not search.known.names
    return usual if len(usual := search.usual_labels) == 1 and not is_mistyped else None


LABEL_COLUMN_RULES = (
    were_the_labels_before,
    are_named_by_the_option,
    are_declared_by_the_format,
    has_a_usual_name,
)


def _labels(search: _Search) -> list[Column]:
    table, known = search.table, search.known
    if (found := first_verdict(LABEL_COLUMN_RULES, search)) or not search.needs_labels:
        return found or []
    if known.labels and not search.usual_labels:
        raise InputError(
            f"{table.where} has no column {known.labels[0]!r}. If its labels have another name, "
            "rename it."
        )
    raise InputError(f"{table.where}: {_choice_of_labels(search)} {_other_layout(search)}".strip())


def _choice_of_labels(search: _Search) -> str:
    table = search.table
    if absent := [reference for reference in search.options.labels if not table.find(reference)]:
        return str(unknown("column", absent[0], table.names))
    columns = search.usual_labels or table.columns
    names = [repr(column.name) for column in columns if table.named or column.name in table.aside]
    return (
        "which column holds the labels? Give --label (label= in Python) with its name, its "
        "position from 1, or `last`; or add a file of labels, as X.csv+y.csv. "
    ) + (f"Choose from: {listing(names, most=20)}." if names else "There is no header.")


def _other_layout(search: _Search) -> str:
    """Advice for a file whose header seems to lie elsewhere."""
    table, wanted = search.table, [*LABEL_NAMES, *search.options.labels]
    if table.in_memory or not table.columns:
        return ""
    first, texts = table.columns[0], [c for c in table.columns[1:] if c.texts is not None]
    is_lower = any(locate(wanted, column.words) for column in texts)
    is_turned = len(first.words) == len(table.rows) and not first.has_fractions
    return f"{TRANSPOSE} " * is_turned + "If the header is lower, give files.skip_rows." * is_lower


def _keys(search: _Search, labels: Sequence[Column]) -> dict[str, Column]:
    table, options, keys = search.table, search.options, {}
    by_position = not table.aside and len(search.known.names) in (0, len(table.names))
    for role in "group", "domain", "pair_by", "weights":
        reference = getattr(options, role)
        for column in table.select(reference, by_position)[:1] if reference else ():
            if column in labels:
                raise InputError(
                    f"{table.where}: {column.name!r} cannot be both the label and the {role}."
                )
            keys[role] = column
    taken = {*labels, *keys.values()}
    return {role: column for role, column in _usual_keys(search) if column not in taken} | keys


def _usual_keys(search: _Search) -> Iterator[tuple[str, Column]]:
    table, options = search.table, search.options
    features = {*options.keep, *search.known.features}
    for column in search.named(GROUP_NAMES)[::-1] if not options.group and table.y is None else ():
        is_measured = column.has_fractions and 2 * len(column.words) > len(table.rows)
        if not (is_measured or column.name in features):
            yield "group", column
    # In a table with a header, a column of this name mostly just counts the rows.
    for name in () if table.named else table.aside.intersection(SAMPLE_NAMES) - {*options.ignore}:
        yield "pair_by", table.get(name)


def _require_clear_gaps(view: View, labels: Column, markers: frozenset[str]) -> None:
    """Among names, NA may be North America.

    It is a gap if it is not written like the classes, and the features have gaps as well.
    """
    if labels.texts is None or np.isfinite(labels.numbers).any():
        return
    names = set(labels.words) - markers
    for word in sorted(_MAY_BE_CLASSES & markers & set(labels.words)):
        is_alike = any(map(str.isupper if word.isupper() else str.islower, names))
        if names and (is_alike or not any(feature.n_blank for feature in view.features)):
            raise view.table.refusal(
                labels,
                labels.mapped(word.__eq__, bool),
                f". If that is a class, give --set files.not_missing={word}; if the label is "
                f"missing, give --set files.missing={word}.",
            )


def is_empty_and_unnamed(column: Column, table: Table) -> bool:
    return not column.name and bool(column.blank.all())


def is_the_index(column: Column, table: Table) -> bool:
    """By its format, by the name that pandas or R give one, or by coming first without a name."""
    if not column.name:
        return not any(table.names[: table.columns.index(column)])
    return column.declared == "index" or bool(_INDEX.fullmatch(column.name))


def counts_the_rows(column: Column, table: Table) -> bool:
    return table.y is None and len(table.rows) >= _FEW_ROWS and counts_up(column)


def is_named_like_a_row_number(column: Column, table: Table) -> bool:
    """And its cells differ, or mostly count up. Unless it rises, `NO` may be nitric oxide."""
    if not _ROW_NUMBER.fullmatch(column.name) or column.n_blank:
        return False
    steps = np.diff(column.numbers)
    if column.name.casefold().startswith("no"):
        return not (steps <= 0).any()
    return len(column.words) == len(table.rows) or bool(np.mean(steps == 1) > 0.5)


def is_named_like_an_id(column: Column, table: Table) -> bool:
    """Such as patient_id or SampleNo, and nearly every row has its own."""
    is_named = len(table.rows) >= _FEW_ROWS and _ID.fullmatch(column.name)
    return bool(is_named) and len(column.words) >= 0.9 * len(table.rows)


# A column that one of these holds for would give answers away as a feature.
ROW_NAME_RULES = (
    is_empty_and_unnamed,
    is_the_index,
    counts_the_rows,
    is_named_like_a_row_number,
    is_named_like_an_id,
)


def _bookkeeping_among(columns: Sequence[Column], table: Table) -> dict[Column, None]:
    """In order: those that name the rows, which fractions never do, and copies of the labels."""
    whole = [column for column in columns if not column.has_fractions]
    found = {column for rule in ROW_NAME_RULES for column in whole if rule(column, table)}
    is_copy = _copy_test(table.y, len(table.rows))
    return dict.fromkeys(column for column in columns if column in found or is_copy(column))


def _copy_test(y: Any, count: int) -> Callable[[Column], bool]:
    """Whether `y` is named after a column, equals it, or recodes one that is named like labels."""
    if y is None:
        return lambda column: column.name.casefold() in _COPY_NAMES
    names: Any
    if isinstance(y, Domain):
        names, labels = y.outputs or (), y.y
    else:
        names, labels = column_names(y) or (getattr(y, "name", None),), np.asarray(y)
    if labels.shape[:1] != (count,) or count < _FEW_ROWS:
        return lambda column: column.name in names
    outputs = labels.reshape(count, -1).T
    return lambda column: column.name in names or _repeats(column, outputs)


def _repeats(column: Column, outputs: Any) -> bool:
    if column.name.casefold() in _COPY_NAMES:
        return len(set(zip(column.cells(), outputs[0].tolist(), strict=True))) == len(column.words)
    cells = column.numbers if outputs.dtype.kind in "biuf" else column.texts
    if cells is None or cells.item(0) not in outputs[:, 0].tolist():
        return False
    return bool((cells == outputs).all(axis=1).any())


def _starts_with_row_numbers(table: Table) -> bool:
    first = table.columns[0]
    return (
        not table.in_memory
        and len(table.rows) > 2
        and first.numbers[0] in (0, 1)
        and counts_up(first)
    )


def counts_up(column: Column) -> bool:
    """Whether it holds whole numbers, each one more than the last."""
    numbers = column.numbers
    return bool(
        numbers[1] - numbers[0] == 1 and not numbers[0] % 1 and (np.diff(numbers) == 1).all()
    )
