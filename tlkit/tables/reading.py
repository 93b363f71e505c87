"""From whatever a user gives as rows to tables with roles, for fitting and for a fitted model."""

import contextlib
import itertools
import logging
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Self

import attrs
import numpy as np

from tlkit.core.arrays import Array, as_matrix, is_sparse
from tlkit.core.columns import column_names
from tlkit.core.domain import Domain
from tlkit.core.errors import InputError, listing
from tlkit.core.reader import File
from tlkit.core.response import Labels
from tlkit.tables.cells import Notation, is_number, names_in
from tlkit.tables.features import require_agreement
from tlkit.tables.files import read_batches, read_whole
from tlkit.tables.frames import is_frame, table_of_frame, table_of_matrix
from tlkit.tables.grid import Hints
from tlkit.tables.locations import files_in, is_path, locations_of
from tlkit.tables.options import FileOptions
from tlkit.tables.roles import Layout, View, counts_up, view_of
from tlkit.tables.schema import Schema
from tlkit.tables.table import MISSING, Table

_log = logging.getLogger(__name__)
_MOST_DOMAINS = 100


def needs_reading(data: Any) -> bool:
    """Whether it is, or holds, a file or a frame. Arrays have no roles, names or gaps."""
    if isinstance(data, Mapping):
        return any(map(needs_reading, data.values()))
    parts = data[:1] if isinstance(data, tuple | list) else [data]
    labels = data[1:2] if isinstance(data, tuple) else []
    return any(is_path(part) or is_frame(part) for part in parts) or any(map(is_path, labels))


def named_parts(data: Any, name: str) -> dict[str, Any]:
    """By name: the files of a folder or a list, the items of a mapping, or just the one."""
    if isinstance(data, Mapping):
        return {str(key): value for key, value in data.items()}
    paths = data if isinstance(data, list) and all(map(is_path, data)) else [data]
    if not all(map(is_path, paths)) or (len(paths) == 1 and not Path(paths[0]).is_dir()):
        return {name: paths[0]}
    files = [file for p in map(Path, paths) for file in (files_in(p) if p.is_dir() else [p])]
    if not files:
        raise InputError(f"{listing(paths) or name}: there are no data files.")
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
        table = read_whole(rows, hints)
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
    notation = Notation(hints.options.decimal)
    if is_frame(data):
        table = table_of_frame(name, data, notation)
    else:
        table = table_of_matrix(name, data if is_sparse(data) else _cells(data, name), notation)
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
    return is_path(X) or len(getattr(X, "shape", None) or np.array(X, object).shape) == 2


def _cells(rows: Any, where: str) -> Any:
    first = rows[0] if isinstance(rows, list | tuple) and rows else rows
    if isinstance(first, Mapping) or not hasattr(rows, "__len__"):
        kind = type(first).__name__
        raise InputError(f"{where}: expected an array, a DataFrame or a path, not a {kind}.")
    if np.ma.is_masked(rows):
        return rows.astype(float).filled(np.nan)
    try:
        return np.atleast_2d(rows)
    except ValueError:
        raise InputError(f"{where}: the rows differ in length.") from None


def _with_labels(table: Table, location: File, hints: Hints) -> Table:
    """Row i of one is row i of the other, unless both have the same ids in their first column."""
    other = read_whole(
        location, attrs.evolve(hints, columns=(), verbatim=("1", "last")), as_labels=True
    )
    if len(other.rows) == len(table.rows) + 1 and _starts_with_a_name(other):
        options = attrs.evolve(hints.options, header=True)
        other = read_whole(location, Hints(options, verbatim=("1", "last")), as_labels=True)
    if (count := len(other.rows)) != len(table.rows):
        raise InputError(
            f"{table.where} has {len(table.rows)} rows, but {location} has {count} labels."
        )
    columns = list(other.columns)
    key = columns[0].name
    shared = table.named and other.named and len(columns) > 1 and key in table.names
    if shared:
        ours, theirs = map(names_in, [table.columns[table.names.index(key)], columns[0]])
        if (ours != theirs).any():
            problem = f", unlike that row of {table.where}. Put both files in one order."
            raise other.refusal(columns[0], ours != theirs, problem)
    numbered = len(columns) > 1 and len(other.rows) > 2 and counts_up(columns[0])
    columns = [column for column in columns[shared or numbered :] if column.name]
    if not other.named:
        names = ["label"] if len(columns) == 1 else [f"label[{n}]" for n in range(len(columns))]
        columns = [column.named(name) for column, name in zip(columns, names, strict=True)]
    is_all = len(columns) == 1 or not other.named
    table = attrs.evolve(table, columns=[c for c in table.columns if c.name not in table.labels])
    return table.beside(columns, [column.name for column in columns] if is_all else [])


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
        names = {column.name for column in features}
        rest = [column for column in table.columns if column.name not in names]
        return attrs.evolve(table, columns=rest, sparse=X, aside=frozenset(c.name for c in rest))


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


def batches_of(data: Any, hints: Hints) -> Iterator[Table]:
    """As `table_of`, but a file comes in bounded memory where its format allows."""
    if is_path(data):
        yield from read_batches(locations_of(data)[0], hints)
    else:
        yield table_of(data, "X", hints)


def plain_rows(data: Any, schema: Schema) -> Array | None:
    """The matrix, if the data is just the features' finite numbers, and so needs no reading."""
    if not (schema.takes_plain_numbers and hasattr(data, "__len__")):
        return None
    if not is_frame(data) or column_names(data) == schema.columns:
        with contextlib.suppress(ValueError):  # Reading fills the gap, or names the fault.
            cells = np.atleast_2d(data)
            if cells.dtype.kind in "fiu" and cells.shape[1:] == (schema.width,):
                return as_matrix(cells, "X")
    return None


def read_rows(
    data: Any,
    schema: Schema,
    options: FileOptions,
    role: str,
    classes: Labels | None,
    identifier: str | None,
) -> Iterator[tuple[Array, list[str] | None]]:
    """A matrix for each batch of rows, with the cells of an id column. Labels are passed over."""
    options, total, gaps = schema.completed(options), 0, dict[str, None]()
    # A category of the model stays one, even if it is spelled like a missing value.
    if named := MISSING.intersection(itertools.chain(*schema.levels.values())) - {""}:
        options = attrs.evolve(options, not_missing=(*options.not_missing, *named))
    verbatim = [*schema.levels, *filter(None, [identifier])]
    for table in batches_of(data, hints_for(options, schema.layout, role, *verbatim)):
        ids, had_names = None, table.named or bool(table.aside)
        if identifier is not None:
            ids = (column := table.get(identifier)).cells()
            if (not had_names and len(table.names) - 1 in _widths(schema)) or (
                table.named and not schema.layout.named
            ):
                table = _without(table, column.name)
        own = schema if table.sparse is not None and schema.matrix else schema.with_features()
        if table.in_memory and not table.named and len(table.names) == len(own.features) > 0:
            table = attrs.evolve(table.renamed(own.features), named=True)  # Just the used columns.
            own = attrs.evolve(own, layout=attrs.evolve(own.layout, named=True))
        view = view_of(table if own.matrix else table.densified(), options, own.layout, False)
        if not (had_names or options.labels or options.positive_from is not None):
            _require_labels_in_place(view, classes)
        X = own.encode(view)
        require_agreement(own, view, options)
        if (filled := own.filled(X, view)) is not X:
            gaps |= dict.fromkeys(own.features_where(np.isnan(X)))
        yield filled, ids
        total += len(table.rows)
    if gaps or is_path(data):
        size = f"{total} rows, {len(schema.features) or schema.width} features"
        filled_in = f"; filled missing cells in {listing(map(repr, gaps))}" if gaps else ""
        _log.info("%s: %s%s", data if is_path(data) else "X", size, filled_in)


def _widths(schema: Schema) -> set[int]:
    """The widths that a file without a header has apart from ids, if the model's had none."""
    layout = schema.with_features().layout
    has_ids = len(layout.names) > len(layout.features) + len(layout.labels)
    return {len(layout.features)} | (set() if has_ids else {len(layout.names)})


def _without(table: Table, name: str) -> Table:
    return attrs.evolve(table, columns=[column for column in table.columns if column.name != name])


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
