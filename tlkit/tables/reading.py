"""From whatever a user gives as rows to tables with roles, for fitting and for a fitted model."""

import itertools
import logging
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import attrs
import numpy as np

from tlkit.core.arrays import Array, is_sparse
from tlkit.core.domain import Domain
from tlkit.core.errors import InputError, listing
from tlkit.core.reader import File
from tlkit.core.response import Labels
from tlkit.tables.cells import Notation, as_name, is_number, names_in
from tlkit.tables.features import require_agreement
from tlkit.tables.files import read_samples, read_whole
from tlkit.tables.frames import is_frame, table_of_contents
from tlkit.tables.grid import Hints
from tlkit.tables.locations import files_in, is_path, locations_of
from tlkit.tables.options import FileOptions
from tlkit.tables.roles import TRANSPOSE, Layout, View, counts_up, view_of
from tlkit.tables.schema import Schema
from tlkit.tables.table import MISSING, Column, Mask, Table

_log = logging.getLogger(__name__)
_MOST_DOMAINS = 100


def needs_reading(data: Any) -> bool:
    """Whether it is, or holds, a file or a frame. Arrays have no roles, names or gaps."""
    if isinstance(data, Mapping):
        return any(map(needs_reading, data.values()))
    parts = data[:1] if isinstance(data, tuple | list) else [data]
    labels = data[1:2] if isinstance(data, tuple) else []
    return (
        is_frame(data) or any(is_path(p) or is_frame(p) for p in parts) or any(map(is_path, labels))
    )


def named_parts(data: Any, name: str) -> dict[str, Any]:
    """By name: the files of a folder or a list, the items of a mapping, or just the one."""
    if isinstance(data, Mapping):
        return {str(key): value for key, value in data.items()}
    paths = data if isinstance(data, list) and all(map(is_path, data)) else [data]
    if not all(map(is_path, paths)) or (len(paths) == 1 and not Path(paths[0]).is_dir()):
        return {name: paths[0]}
    return _by_name(
        [f for p in map(Path, paths) for f in (files_in(p) if p.is_dir() else [p])], paths
    )


def _by_name(files: Sequence[Path], given: Sequence[Any]) -> dict[str, Path]:
    """By the shortest names that differ."""
    if not files:
        raise InputError(f"{listing(given) or 'The list is empty'}: there are no data files.")
    stems = [location.part or location.plain_name.stem for location, _ in map(locations_of, files)]
    for names in stems, [f.name for f in files], [f.parent.name for f in files], [*map(str, files)]:
        if len(set(names)) == len(files):
            return dict(zip(names, files, strict=True))
    raise InputError(f"{listing(files)}: a file is given twice.")


def table_of(data: Any, name: str, hints: Hints) -> Table:
    if isinstance(data, Table):
        return data
    if is_path(data):
        rows, labels = locations_of(data)
        [table] = read_samples(rows, hints, whole=True)
        return table if labels is None else _with_labels(table, labels, hints)
    if isinstance(data, Domain):
        table = table_of(data.X, data.name, hints)
        if data.columns and table.sparse is None:
            table = attrs.evolve(table.renamed(data.columns), named=True)
        return attrs.evolve(table, y=data)
    if is_pair(data):
        table = table_of(data[0], name, hints)
        if is_path(data[1]):
            return _with_labels(table, locations_of(data[1])[0], hints)
        _note_other_order(data[0], data[1], name)
        return attrs.evolve(table, y=data[1])
    data = data if is_frame(data) or is_sparse(data) else _cells(data, name)
    table = table_of_contents(name, data, Notation(hints.options.decimal))
    return attrs.evolve(table, in_memory=True)


def _note_other_order(X: Any, y: Any, where: str) -> None:
    """Row i of X goes with row i of y, as in scikit-learn, even if only one of them was sorted."""
    if not (hasattr(X, "iloc") and hasattr(y, "iloc")) or X.index.equals(y.index):
        return
    if len(X) == len(y) and X.index.isin(y.index).all():
        _log.warning(
            "%s: X and y have their index in different orders, and are matched by position. To "
            "match them by index, give y.loc[X.index].",
            where,
        )


def is_pair(data: Any) -> bool:
    """Whether it is `(X, y)`, and not two rows."""
    if not isinstance(data, tuple | list) or len(data) != 2:
        return False
    X = data[0]
    return (
        is_path(X)
        or is_frame(X)
        or len(getattr(X, "shape", None) or np.array(X, object).shape) == 2
    )


def _cells(rows: Any, where: str) -> Any:
    if isinstance(rows, Mapping) or not hasattr(rows, "__len__"):
        kind = type(rows).__name__
        raise InputError(f"{where}: expected an array, a DataFrame or a path, not a {kind}.")
    if np.ma.is_masked(rows):
        return rows.astype(float).filled(np.nan)
    try:
        return np.atleast_2d(rows)
    except ValueError:
        raise InputError(f"{where}: the rows differ in length.") from None


def _with_labels(table: Table, file: File, hints: Hints) -> Table:
    """From a file that has the table's ids, such as a sample sheet, or else its rows in order."""
    options = attrs.evolve(hints.options, skip_rows=0)
    hints = Hints(options, hints.role, verbatim=("1", "last", *table.names[:1]))
    other = read_whole(file, hints, as_labels=True)
    if len(other.rows) == len(table.rows) + 1 and _starts_with_a_name(other):
        hints = attrs.evolve(hints, options=attrs.evolve(options, header=True))
        other = read_whole(file, hints, as_labels=True)
    if ids := _shared_ids(table, other):
        table, other = _joined_by_id(table, other, *ids)
    elif len(other.rows) != len(table.rows):
        raise InputError(
            f"{table.where} has {len(table.rows)} rows, but {file} has {len(other.rows)} labels, "
            f"and they share no column of ids. {TRANSPOSE}"
        )
    columns = _label_columns(other)
    table = attrs.evolve(table, columns=[c for c in table.columns if c.name not in table.labels])
    is_all = len(columns) == 1 or not other.named
    return table.beside(columns, [column.name for column in columns] * is_all)


def _label_columns(labels: Table) -> list[Column]:
    """Without row numbers."""
    columns = list(labels.columns)
    is_numbered = len(columns) > 1 and len(labels.rows) > 2 and counts_up(columns[0])
    columns = [column for column in columns[is_numbered:] if column.name]
    if labels.named:
        return columns
    names = ["label"] if len(columns) == 1 else [f"label[{n}]" for n in range(len(columns))]
    return list(map(Column.named, columns, names))


def _shared_ids(table: Table, other: Table) -> tuple[Column, Column] | None:
    """A column of each: the other's first by its name, or any that has most of the table's ids."""
    if len(other.columns) < 2 or not table.named:
        return None
    if other.named and other.names[0] and (ours := table.select(other.names[0], False)):
        return ours[0], other.columns[0]
    ours = table.select("id", False) or [*table.columns[:1]]
    if not ours or ours[0].has_fractions or len(ours[0].words) < len(table.rows):
        return None
    ids = set(map(as_name, ours[0].words))
    best = max(other.columns, key=lambda column: len(ids & {*map(as_name, column.words)}))
    # Numbers that are not all there may be each file's own count of its rows.
    least = len(ids) / 2 if ours[0].non_numeric.any() else len(ids) - 1
    return (ours[0], best) if len(ids & {*map(as_name, best.words)}) > least else None


def _joined_by_id(table: Table, other: Table, ours: Column, theirs: Column) -> tuple[Table, Table]:
    """The table, whose ids are no feature, and the other's remaining columns in its order."""
    wanted, offered = names_in(ours).tolist(), names_in(theirs).tolist()
    if wanted != offered:
        counts, row_of = Counter(offered), {name: row for row, name in enumerate(offered)}
        if (wrong := np.array([counts[name] != 1 for name in wanted])).any():
            found = counts[wanted[wrong.argmax()]]
            raise table.refusal(ours, wrong, f", but {other.where} has {found} rows with that id.")
        other = other.take(np.array([row_of[name] for name in wanted]))
    index = attrs.evolve(ours, declared="index") if len(ours.words) == len(wanted) else ours
    table = attrs.evolve(table, columns=[index if c is ours else c for c in table.columns])
    return table, attrs.evolve(other, columns=[c for c in other.columns if c.name != theirs.name])


def _starts_with_a_name(labels: Table) -> bool:
    """In one column of words, only the number of rows can show that the first is a header."""
    cells = labels.columns[0].cells()
    is_name = not labels.named and not is_number(cells[0]) and cells.count(cells[0]) == 1
    return len(labels.columns) == 1 and is_name


def hints_for(options: FileOptions, like: Layout | None, role: str, *verbatim: str) -> Hints:
    if like is None:
        return Hints(options, role, (), verbatim)
    # Without a header, the labels are where they were.
    spots = [str(like.names.index(name) + 1) for name in like.labels if name in like.names]
    names = tuple(name for name in like.names if name and like.named)
    return Hints(options, role, names, (*verbatim, *(like.labels if like.named else spots)))


@attrs.define
class ViewReader:
    """Reads one set of rows after another, each in the light of those before it.

    All are `sparse` or none is, as the first decides.
    """

    options: FileOptions
    like: Layout | None = None
    sparse: bool | None = None

    @classmethod
    def after(cls, schema: Schema | None, options: FileOptions) -> Self:
        """For rows that follow those of a model, if there is one."""
        if schema is None or schema.indices is not None:
            return cls(options)
        return cls(options, schema.with_features().layout, None if schema.matrix else False)

    def view(self, data: Any, name: str, role: str = "target", labelled: bool = False) -> View:
        table = table_of(data, name, hints_for(self.options, self.like, role))
        if self.sparse is False:
            table = table.densified()
        elif self.sparse and table.sparse is None:
            table = self._as_sparse(table, labelled)
        if not len(table.rows):
            raise InputError(f"{name}: there are no rows.")
        like = self.like
        if like and not (like.named or like.labels) and table.named and table.in_memory:
            like = None  # A frame that follows an array keeps its names, for later frames.
        view = view_of(table, self.options, like, labelled)
        self.sparse = table.sparse is not None
        self.like = None if self.sparse else view.layout.after(self.like)
        return view

    def sources(self, source: Any) -> dict[str, View]:
        """The domains of a source: its files or items, or the values of its domain column."""
        parts = named_parts(source, "source")
        views, refusals = {}, []
        for name, part in parts.items():  # The first with labels shows how to read the others.
            try:
                views[name] = self.view(part, name, "source", labelled=True)
                break
            except InputError as refusal:
                refusals.append(refusal)
        else:
            raise refusals[0]
        like = self.like
        for name in (name for name in parts if name not in views):
            views[name], self.like = self.view(parts[name], name, "source"), like
        if self.options.domain is None:
            return views
        if len(views) > 1:
            raise InputError("--domain splits one file. Several files are domains as they are.")
        return _split(next(iter(views.values())), self.options.domain)

    def _as_sparse(self, table: Table, labelled: bool) -> Table:
        import scipy.sparse

        features = view_of(table, self.options, None, labelled).features
        X = scipy.sparse.csr_array(np.column_stack([column.numbers for column in features]))
        names = dict.fromkeys(column.name for column in features)
        rest = [column for column in table.columns if column.name not in names]
        table = attrs.evolve(table, columns=[], sparse=X, sparse_names=tuple(names) * table.named)
        return table.beside(rest, table.labels)


def _split(view: View, reference: str) -> dict[str, View]:
    table = view.table
    column = view.keys.get("domain") or table.get(reference)
    if column.blank.any():
        raise table.refusal(column, column.blank, ". Every row needs a domain.")
    cells = names_in(column)
    names = list(dict.fromkeys(cells.tolist()))
    if not 2 <= len(names) <= _MOST_DOMAINS:
        raise InputError(
            f"{table.where}: column {column.name!r} must name 2 to {_MOST_DOMAINS} domains, not "
            f"{len(names)}: {listing(names)}."
        )
    return {name: view.take(cells == name, f"{table.where} ({name})") for name in names}


def _batches(data: Any, hints: Hints) -> Iterator[Table]:
    """As `table_of`, but a file comes in bounded memory where its format allows."""
    if is_path(data):
        return read_samples(locations_of(data)[0], hints, whole=False)
    return iter([table_of([data] if isinstance(data, Mapping) else data, "X", hints)])


@attrs.frozen
class Batch:
    """A `view` as a matrix without gaps, its rows' ids and sites, and which had no feature."""

    X: Array
    ids: list[str] | None
    sites: Labels | None
    unmeasured: Mask
    view: View


def read_rows(
    data: Any,
    schema: Schema,
    options: FileOptions,
    role: str,
    classes: Labels | None,
    identifier: str | None,
    site: str | None = None,
) -> Iterator[Batch]:
    """The rows for a fitted model, a batch at a time. Labels are passed over."""
    options, gaps, noted = schema.completed(options), dict[str, None](), set[str]()
    # A category of the model stays one, even if it is spelled like a missing value.
    if named := MISSING.intersection(itertools.chain(*schema.levels.values())) - {""}:
        options = attrs.evolve(options, not_missing=(*options.not_missing, *named))
    verbatim, total, empty = [*schema.levels, *filter(None, [identifier, site])], 0, 0
    for table in _batches(data, hints_for(options, schema.layout, role, *verbatim)):
        ids = None if identifier is None else table.get(identifier).cells()
        own, view = _view_for(schema, _without_ids(table, schema, identifier), options)
        if not any([table.named, table.aside, options.labels, options.positive_from is not None]):
            _require_labels_in_place(view, classes)
        X = own.encode(view)
        require_agreement(own, view, options, noted=noted)
        if (filled := own.filled(X, view)) is not X:
            gaps |= dict.fromkeys(own.features_where(np.isnan(X)))
        yield (batch := Batch(filled, ids, _sites(view, site), _unmeasured(view, own), view))
        total, empty = total + len(table.rows), empty + int(batch.unmeasured.sum())
    _note_rows(data, f"{total} rows, {len(schema.features) or schema.width} features", gaps, empty)


def _note_rows(data: Any, size: str, gaps: Collection[str], empty: int) -> None:
    where = data if is_path(data) else "X"
    if gaps or is_path(data):
        filled_in = f"; filled missing cells in {listing(map(repr, gaps))}" if gaps else ""
        _log.info("%s: %s%s", where, size, filled_in)
    if empty:
        _log.warning(
            "%s: %d rows have no feature at all, so their answers are guesses.", where, empty
        )


def _sites(view: View, name: str | None) -> Labels | None:
    """The view's table has the model's names, even if its file has no header."""
    found = view.table.select(name, by_position=False) if name else []
    return names_in(found[0]) if found else None


def _unmeasured(view: View, schema: Schema) -> Mask:
    rows, used = np.full(len(view.table.rows), bool(view.features)), set(schema.features)
    for column in (column for column in view.features if column.name in used):
        if not (rows := rows & column.blank).any():
            break
    return rows


def _view_for(schema: Schema, table: Table, options: FileOptions) -> tuple[Schema, View]:
    """The schema in the form that suits the table, and the table's roles by it."""
    if table.sparse is not None and schema.matrix:
        return schema, view_of(table, options, None, labelled=False)
    schema, table = schema.with_features(), table.densified()
    if table.in_memory and not table.named and len(table.names) == len(schema.features) > 0:
        table = attrs.evolve(table.renamed(schema.features), named=True)  # Just the used columns.
        schema = attrs.evolve(schema, layout=attrs.evolve(schema.layout, named=True))
    return schema, view_of(table, options, schema.layout, labelled=False)


def _without_ids(table: Table, schema: Schema, identifier: str | None) -> Table:
    """Where columns are matched by position, one of ids would shift the others."""
    if identifier is None:
        return table
    is_extra = not (table.named or table.aside) and len(table.names) - 1 in _widths(schema)
    if not (is_extra or (table.named and not schema.layout.named)):
        return table
    ids = table.get(identifier)
    return attrs.evolve(table, columns=[column for column in table.columns if column is not ids])


def _widths(schema: Schema) -> set[int]:
    """The widths that a file without a header has apart from ids, if the model's had none."""
    layout = schema.with_features().layout
    has_ids = len(layout.names) > len(layout.features) + len(layout.labels)
    return {len(layout.features)} | (set() if has_ids else {len(layout.names)})


def _require_labels_in_place(view: View, classes: Labels | None) -> None:
    """Without a header, a column too many could be taken for the labels, and shift the others."""
    if classes is None or len(view.labels) != 1 or (column := view.labels[0]).non_numeric.any():
        return
    strange = column.numbers[~column.blank & ~np.isin(names_in(column), classes.astype(str))]
    is_code = len(np.unique(strange)) < 3 and not column.has_fractions  # Such as 0 for unknown.
    if 2 * len(strange) > len(column.numbers) and not is_code:
        raise InputError(
            f"{view.table.where} has no header, and one column more than the model's features, "
            "but no labels where the source had them. Name that column with --id."
        )
