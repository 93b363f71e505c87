"""From whatever a user gives as rows to tables with roles, for fitting and for a fitted model."""

import itertools
import logging
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from tlkit.core.arrays import Array, is_sparse
from tlkit.core.domain import Domain
from tlkit.core.errors import InputError, listing
from tlkit.core.reader import File
from tlkit.core.response import Labels
from tlkit.tables.cells import Notation, as_name, is_number, names_in
from tlkit.tables.files import read_batches, read_whole
from tlkit.tables.frames import is_frame, table_of_contents
from tlkit.tables.grid import Hints
from tlkit.tables.locations import files_in, is_path, locations_of
from tlkit.tables.options import FileOptions
from tlkit.tables.roles import TRANSPOSE, Layout, View, view_of
from tlkit.tables.schema import Schema, require_agreement
from tlkit.tables.table import MISSING, Column, Mask, Table

_log = logging.getLogger(__name__)
_MOST_DOMAINS = 100


def needs_reading(data: Any) -> bool:
    """Whether it is, or holds, a file or a frame. Arrays have no roles, names or gaps."""
    if isinstance(data, Mapping):
        return any(map(needs_reading, data.values()))
    if is_frame(data) or (isinstance(data, tuple) and any(map(is_path, data[:2]))):
        return True
    first = data[0] if isinstance(data, tuple | list) and data else data
    return is_path(first) or is_frame(first)


def is_pair(data: Any) -> bool:
    """Whether it is `(X, y)`, and not two rows."""
    if not isinstance(data, tuple | list) or len(data) != 2:
        return False
    if is_path(X := data[0]) or is_frame(X):
        return True
    return len(getattr(X, "shape", None) or np.array(X, object).shape) == 2


def named_parts(data: Any, name: str) -> dict[str, Any]:
    """A mapping's items, the files of a folder or a list by their shortest names, or just one."""
    if isinstance(data, Mapping):
        return {str(key): value for key, value in data.items()}
    paths = data if isinstance(data, list) and all(map(is_path, data)) else [data]
    if not all(map(is_path, paths)) or (len(paths) == 1 and not Path(paths[0]).is_dir()):
        return {name: paths[0]}
    if not (files := [f for p in map(Path, paths) for f in (files_in(p) if p.is_dir() else [p])]):
        raise InputError(f"{listing(paths) or 'The list is empty'}: there are no data files.")
    stems = [location.part or location.plain_name.stem for location, _ in map(locations_of, files)]
    for names in stems, [f.name for f in files], [f.parent.name for f in files], [*map(str, files)]:
        if len(set(names)) == len(files):
            return dict(zip(names, files, strict=True))
    raise InputError(f"{listing(files)}: a file is given twice.")


def table_of(data: Any, name: str, hints: Hints) -> Table:
    if is_path(data):
        rows, labels = locations_of(data)
        table = read_whole(rows, hints)
        return table if labels is None else _with_labels(table, labels, hints)
    if isinstance(data, Domain):
        table = attrs.evolve(table_of(data.X, data.name, hints), y=data)
        return table.renamed(data.columns) if data.columns and table.sparse is None else table
    if is_pair(data):
        (X, y), table = data, table_of(data[0], name, hints)
        if is_path(y):
            return _with_labels(table, locations_of(y)[0], hints)
        # Row i of X goes with row i of y, as in scikit-learn, even if only one of them was sorted.
        differ = hasattr(X, "iloc") and hasattr(y, "iloc") and not X.index.equals(y.index)
        if differ and len(X) == len(y) and X.index.isin(y.index).all():
            problem = "X and y have their index in different orders, and are matched by position"
            _log.warning("%s: %s. To match them by index, give y.loc[X.index].", name, problem)
        return attrs.evolve(table, y=y)
    data = data if is_frame(data) or is_sparse(data) else _cells(data, name)
    table = table_of_contents(name, data, Notation(hints.options.decimal))
    return attrs.evolve(table, in_memory=True)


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
    hints = Hints(hints.options, hints.role, (), ("1", "last", *table.names[:1]), as_labels=True)
    other = read_whole(file, hints := hints.given(skip_rows=0, transpose=False))
    # In one column of words, only the number of rows can show that the first is a header.
    if (len(other.rows), len(other.columns), other.named) == (len(table.rows) + 1, 1, False):
        first, *rest = other.columns[0].cells()
        if not (is_number(first) or first in rest):
            other = read_whole(file, hints.given(header=True))
    if ids := _shared_ids(table, other):
        table, other = _joined_by_id(table, other, *ids)
    elif len(other.rows) != len(table.rows):
        raise InputError(
            f"{table.where} has {len(table.rows)} rows, but {file} has {len(other.rows)} labels, "
            f"and they share no column of ids. {TRANSPOSE}"
        )
    has_row_numbers = len(other.columns) > 1 and other.columns[0].counts_up
    columns = [column for column in other.columns[has_row_numbers:] if column.name]
    if not other.named:
        names = ["label"] if len(columns) == 1 else [f"label[{n}]" for n in range(len(columns))]
        columns = list(map(Column.named, columns, names))
    labels = [column.name for column in columns if len(columns) == 1 or not other.named]
    return table.without(c for c in table.columns if c.name in table.labels).beside(columns, labels)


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
    other = other.without([theirs])
    if wanted != offered:
        counts, row_of = Counter(offered), {name: row for row, name in enumerate(offered)}
        if (wrong := np.array([counts[name] != 1 for name in wanted])).any():
            found = counts[wanted[wrong.argmax()]]
            raise table.refusal(ours, wrong, f", but {other.where} has {found} rows with that id.")
        other = other.take(np.array([row_of[name] for name in wanted]))
    index = attrs.evolve(ours, declared="index") if len(ours.words) == len(wanted) else ours
    return attrs.evolve(table, columns=[index if c is ours else c for c in table.columns]), other


def _hints(options: FileOptions, like: Layout | None, role: str, *verbatim: str) -> Hints:
    if like and like.named:
        return Hints(options, role, tuple(filter(None, like.names)), (*verbatim, *like.labels))
    # Without a header, the labels are where they were.
    spots = [str(n) for n, name in enumerate(like.names, 1) if name in like.labels] if like else []
    return Hints(options, role, (), (*verbatim, *spots))


class ViewReader:
    """Reads sets of rows, each in the light of those before it and of a model's `schema`.

    All are `sparse` or none is, as the first decides.
    """

    def __init__(self, options: FileOptions, schema: Schema | None = None) -> None:
        self.options = options
        self.like = schema.with_features().layout if schema and schema.indices is None else None
        self.sparse = False if schema and not schema.matrix else None

    def view(self, data: Any, name: str, role: str = "target", labelled: bool = False) -> View:
        table, like = table_of(data, name, _hints(self.options, self.like, role)), self.like
        if self.sparse is False:
            table = table.densified()
        elif self.sparse and table.sparse is None:
            table = self._as_sparse(table, labelled)
        if not len(table.rows):
            raise InputError(f"{name}: there are no rows.")
        if like and not (like.named or like.labels) and table.named and table.in_memory:
            like = None  # A frame that follows an array keeps its names, for later frames.
        view = view_of(table, self.options, like, labelled)
        self.sparse = table.sparse is not None
        self.like = None if self.sparse else view.layout.after(self.like)
        return view

    def sources(self, source: Any) -> dict[str, View]:
        """The domains of a source: its files or items, or the values of its domain column."""
        parts, views, refusals = named_parts(source, "source"), {}, []
        for name, part in parts.items():  # The first with labels shows how to read the others.
            try:
                views[name] = first = self.view(part, name, "source", labelled=True)
                break
            except InputError as refusal:
                refusals.append(refusal)
        else:
            raise refusals[0]
        like = self.like
        for name in (name for name in parts if name not in views):
            views[name], self.like = self.view(parts[name], name, "source"), like
        if self.options.domain and len(views) > 1:
            raise InputError("--domain splits one file. Several files are domains as they are.")
        return _split(first, self.options.domain) if self.options.domain else views

    def _as_sparse(self, table: Table, labelled: bool) -> Table:
        import scipy.sparse

        features = view_of(table, self.options, None, labelled).features
        X = scipy.sparse.csr_array(np.column_stack([column.numbers for column in features]))
        names = dict.fromkeys(column.name for column in features)
        rest = [column for column in table.columns if column.name not in names]
        table = attrs.evolve(table, columns=[], sparse=X, sparse_names=tuple(names) * table.named)
        return table.beside(rest, table.labels)


def _split(view: View, reference: str) -> dict[str, View]:
    table, column = view.table, view.keys.get("domain") or view.table.get(reference)
    if column.blank.any():
        raise table.refusal(column, column.blank, ". Every row needs a domain.")
    names = list(dict.fromkeys((cells := names_in(column)).tolist()))
    if not 2 <= len(names) <= _MOST_DOMAINS:
        problem = f"must name 2 to {_MOST_DOMAINS} domains, not {len(names)}: {listing(names)}"
        raise InputError(f"{table.where}: column {column.name!r} {problem}.")
    return {name: view.take(cells == name, f"{table.where} ({name})") for name in names}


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
    """The rows for a fitted model, in bounded memory if the format allows. Labels are not read."""
    options, gaps, noted = schema.completed(options), dict[str, None](), set[str]()
    # A category of the model stays one, even if it is spelled like a missing value.
    if named := MISSING.intersection(itertools.chain(*schema.levels.values())) - {""}:
        options = attrs.evolve(options, not_missing=(*options.not_missing, *named))
    hints = _hints(options, schema.layout, role, *schema.levels, *filter(None, [identifier, site]))
    if is_path(data):
        file = locations_of(data)[0]
        tables = [read_whole(file, hints)] if options.transpose else read_batches(file, hints)
    else:
        tables = [table_of([data] if isinstance(data, Mapping) else data, "X", hints)]
    where, total, empty = data if is_path(data) else "X", 0, 0
    for table in tables:
        ids = None if identifier is None else table.get(identifier)
        own, view = _view_for(schema, table, ids, options)
        if not any([table.named, table.aside, options.labels, options.positive_from is not None]):
            _require_labels_in_place(view, classes)
        X = own.encode(view)
        require_agreement(own, view, options, noted)
        if (filled := own.filled(X, view)) is not X:
            gaps |= dict.fromkeys(own.features_where(np.isnan(X)))
        sites = next(map(names_in, view.table.select(site, False) if site else ()), None)
        unmeasured = _unmeasured(view, own)
        yield Batch(filled, ids.cells() if ids else None, sites, unmeasured, view)
        total, empty = total + len(table.rows), empty + int(unmeasured.sum())
    if gaps or is_path(data):
        note = f"; filled missing cells in {listing(map(repr, gaps))}" if gaps else ""
        _log.info("%s: %d rows, %d features%s", where, total, schema.n_features, note)
    if empty:
        _log.warning("%s: %d rows have no feature at all; their answers are guesses.", where, empty)


def _unmeasured(view: View, schema: Schema) -> Mask:
    rows, used = np.full(len(view.table.rows), bool(view.features)), set(schema.features)
    for column in (column for column in view.features if column.name in used):
        if not (rows := rows & column.blank).any():
            break
    return rows


def _view_for(
    schema: Schema, table: Table, ids: Column | None, options: FileOptions
) -> tuple[Schema, View]:
    """The schema in the form that suits the table, and the table's roles by it."""
    if table.sparse is not None and schema.matrix:
        return schema, view_of(table, options, None, labelled=False)
    layout = (schema := schema.with_features()).layout
    # Where columns are matched by position, one of ids would shift the others.
    width, used = len(table.names) - 1, len(layout.features) + len(layout.labels)
    is_extra = width == len(layout.features) or width == len(layout.names) <= used
    if ids and (not layout.named if table.named else is_extra and not table.aside):
        table = table.without([ids])
    table = table.densified()
    if table.in_memory and not table.named and len(table.names) == len(schema.features) > 0:
        table = table.renamed(schema.features)  # Just the used columns.
        schema = attrs.evolve(schema, layout=attrs.evolve(layout, named=True))
    return schema, view_of(table, options, schema.layout, labelled=False)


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
