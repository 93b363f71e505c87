"""Reading rows for a fitted model, as its schema says."""

import contextlib
import itertools
import logging
from collections.abc import Iterator
from typing import Any

import attrs
import numpy as np

from tlkit.core.arrays import Array, as_matrix
from tlkit.core.columns import column_names
from tlkit.core.errors import InputError, listing
from tlkit.core.labels import Labels
from tlkit.tables.agreement import require_agreement
from tlkit.tables.frames import is_frame
from tlkit.tables.labels import names_in
from tlkit.tables.locations import is_path
from tlkit.tables.options import FileOptions
from tlkit.tables.reading import batches_of, hints_for
from tlkit.tables.schema import Schema
from tlkit.tables.sheet import Sheet, sheet_of
from tlkit.tables.table import MISSING, Table

_log = logging.getLogger(__name__)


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
        sheet = sheet_of(table if own.matrix else table.densified(), options, own.layout, False)
        if not (had_names or options.labels or options.positive_from is not None):
            _require_labels_in_place(sheet, classes)
        X = own.encode(sheet)
        require_agreement(own, sheet, options)
        if (filled := own.filled(X, sheet)) is not X:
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


def _require_labels_in_place(sheet: Sheet, classes: Labels | None) -> None:
    """Without a header, a column too many could be taken for the labels, and shift the others."""
    if classes is None or len(sheet.labels) != 1 or (column := sheet.labels[0]).non_numeric.any():
        return
    strange = column.numbers[~column.blank & ~np.isin(names_in(column), classes.astype(str))]
    is_code = len(np.unique(strange)) < 3 and not column.has_fractions  # Such as 0 for unknown.
    if 2 * len(strange) > len(column.numbers) and not is_code:
        raise InputError(
            f"{sheet.table.where} has no header, and one column more than the model's features, "
            "but no labels where the source had them. Name that column with --id."
        )
