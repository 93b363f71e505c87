"""How a view's feature columns become a matrix. A model keeps the schema it was fitted with."""

import contextlib
import datetime
import functools
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any, Self

import attrs
import numpy as np
from numpy.typing import NDArray

from tlkit.core.arrays import Array, is_sparse
from tlkit.core.columns import Columns, positions
from tlkit.core.errors import InputError, listing, require_table_size
from tlkit.core.stored import stored
from tlkit.tables.cells import as_number, cell_text
from tlkit.tables.options import DEFAULT_OPTIONS, FileOptions, setting
from tlkit.tables.roles import NO_LAYOUT, Layout, View
from tlkit.tables.table import Column, Mask, Table, number_text, numbered

_REMEMBERED = (
    *("missing", "not_missing", "categorical", "positive_from"),
    *("decimal", "unit_rows", "comment", "censored", "skip_rows", "transpose"),
)
_TOP_ROWS = 2
_BLOCK_ROWS = 2048
_ROWS_FOR_MEDIANS = 20_000


@stored("schema")
@attrs.frozen(eq=False)
class Schema:
    """The `features` of files that are laid out like `layout`, with the `options` that they share.

    A feature with `levels` becomes one output of 0 and 1 for each. A gap in any other becomes its
    entry in `fills`. `styles` holds how some were written, to tell when a file writes them another
    way. Arrays and sparse files stay one `matrix` of some width, whose columns may be those at
    some `indices`.
    """

    layout: Layout = NO_LAYOUT
    features: tuple[str, ...] = ()
    levels: dict[str, tuple[str, ...]] = attrs.Factory(dict)
    fills: Array | None = None
    styles: dict[str, tuple[str, ...]] = attrs.Factory(dict)
    options: dict[str, Any] = attrs.Factory(dict)
    matrix: int = 0
    indices: NDArray[np.intp] | None = None

    @classmethod
    def of_numbers(cls, columns: Columns, width: int) -> Self:
        """For a model that was fitted on arrays."""
        return cls(Layout(columns, columns, (), True), columns) if columns else cls(matrix=width)

    @functools.cached_property
    def origins(self) -> list[str]:
        """For each output, the feature that it comes from."""
        return [name for name in self.with_features().features for _ in self.levels.get(name, [0])]

    @functools.cached_property
    def columns(self) -> Columns:
        """The names of the outputs."""
        endings = {name: [f"={level}" for level in levels] for name, levels in self.levels.items()}
        names = tuple(name + end for name in self.features for end in endings.get(name, [""]))
        return names if self.layout.named else None

    @property
    def n_features(self) -> int:
        return self.matrix or len(self.features)

    @property
    def width(self) -> int:
        return self.n_features + sum(len(levels) - 1 for levels in self.levels.values())

    @property
    def takes_plain_numbers(self) -> bool:
        """Whether a finite number is its own output in every feature, with nothing to check."""
        doubtful = self.styles.keys() - {"whole"}
        return self.indices is None and not (self.levels or self.options.get("missing") or doubtful)

    def with_features(self) -> Self:
        """With a feature for each column of a `matrix`, as a dense table has them."""
        if not self.matrix:
            return self
        names = tuple(numbered(self.matrix))
        layout = self.layout if self.features else Layout(names, names, (), named=False)
        return attrs.evolve(self, layout=layout, features=layout.features, matrix=0, indices=None)

    def remembering(self, options: FileOptions) -> Self:
        # Without a header, nothing could show that a later file has no rows to skip.
        names = [name for name in _REMEMBERED if self.layout.named or name != "skip_rows"]
        given = [n for n in names if getattr(options, n) != getattr(DEFAULT_OPTIONS, n)]
        return attrs.evolve(self, options={name: getattr(options, name) for name in given})

    def completed(self, options: FileOptions) -> FileOptions:
        """The options for a later file: its own, or else the ones that were given for the first."""
        own = {name: getattr(options, name) for name in self.options}
        for name, value in self.options.items():
            if isinstance(value, tuple):
                own[name] = tuple(dict.fromkeys([*value, *own[name]]))
            elif own[name] == getattr(DEFAULT_OPTIONS, name):
                own[name] = value
        return attrs.evolve(options, **own)

    def filled_from(self, X: Array, otherwise: "Schema | None" = None) -> Self:
        """With the medians of X as fills. For a column without any, those of another schema."""
        if self.matrix:
            return self
        fills = medians(X, np.nan)
        if otherwise and otherwise.fills is not None and np.isnan(fills).any():
            theirs = dict(zip(otherwise.origins, otherwise.fills.tolist(), strict=True))
            fills = np.where(np.isnan(fills), [theirs.get(name, 0) for name in self.origins], fills)
        return attrs.evolve(self, fills=np.nan_to_num(fills))

    def encode(self, view: View) -> Array:
        """Rows × outputs, with NaN for missing numbers."""
        table = view.table
        if self.matrix:
            return (
                self.with_features().encode(view) if table.sparse is None else self._sparse(table)
            )
        columns = {column.name: column for column in view.features}
        if not table.named and len(columns) != (expected := len(self.layout.features)):
            raise InputError(
                f"{table.where} has {len(columns)} feature columns, but {expected} are expected. "
                "Name any others with --label or --ignore."
            )
        if absent := [repr(name) for name in self.features if name not in columns]:
            unused = [repr(name) for name in columns if name not in self.layout.names]
            instead = f" It has {listing(unused)}: name each as in the source." if unused else ""
            raise InputError(f"{table.where}: no column {listing(absent)}.{instead}")
        require_table_size(len(table.rows) * self.width, table.where)
        outputs: list[NDArray[Any]] = []
        for name in self.features:
            if levels := self.levels.get(name):
                outputs.extend(np.arange(len(levels))[:, None] == self.codes(columns[name]))
            else:
                outputs.append(columns[name].numbers)
        X = _side_by_side(outputs)
        for name in self.features_where(~np.isfinite(X)):
            if columns[name].non_numeric.any():
                raise not_a_number(table, columns[name])
        return X

    def features_where(self, cells: Mask) -> list[str]:
        """The features that have any of these cells of a matrix."""
        outputs = np.flatnonzero(cells.any(axis=0)).tolist() if cells.any() else []
        return list(dict.fromkeys(self.origins[output] for output in outputs))

    def filled(self, X: Array, view: View) -> Array:
        """The matrix that `encode` gave, without gaps."""
        if is_sparse(X) or not (gaps := np.isnan(X)).any():
            return X
        if self.fills is None:
            name = self.features_where(gaps)[0]
            column = next(column for column in view.features if column.name == name)
            problem = ". Fill it, or fit the model on files or frames, which lets it fill gaps."
            raise view.table.refusal(column, column.blank, problem)
        return np.where(gaps, self.fills.astype(X.dtype), X)

    def codes(self, column: Column) -> NDArray[np.intp]:
        """Each cell's level, or -1. Another spelling counts if only one level is like it."""
        exact = {level: code for code, level in enumerate(self.levels[column.name])}
        counts = Counter(map(_loosely, exact))
        loose = {key: code for level, code in exact.items() if counts[key := _loosely(level)] == 1}
        return column.mapped(lambda cell: exact.get(cell, loose.get(_loosely(cell), -1)), np.intp)

    def _sparse(self, table: Table) -> Any:
        X, indices = table.sparse, self.indices
        if self.features and table.sparse_names and table.sparse_names != self.features:
            return X[:, positions(self.features, table.sparse_names, table.where)]
        if indices is None and table.open_ended:
            indices = np.arange(self.matrix)
        if indices is None or not (table.open_ended or X.shape[1] > indices.max(initial=0)):
            if X.shape[1] != self.matrix:
                raise InputError(f"{table.where} has {X.shape[1]} features, not {self.matrix}.")
            return X
        # The indices may lie past its width, and SciPy would allocate for every column.
        found = np.searchsorted(indices, X.indices)
        is_kept = np.append(indices, -1)[found] == X.indices
        starts = np.append(0, np.cumsum(is_kept))[X.indptr].astype(X.indptr.dtype)
        parts = X.data[is_kept], found[is_kept].astype(X.indices.dtype), starts
        return type(X)(parts, (X.shape[0], len(indices)))


def not_a_number(table: Table, column: Column, otherwise: str = "") -> InputError:
    """The refusal of its first such cell, with the remedy that the cell's place suggests."""
    row = int((wrong := column.non_numeric).argmax())
    cell = column.take(wrong).words[0]
    otherwise = otherwise or f"give {column.name!r} to --ignore or files.categorical"
    remedy = f"If it means missing, give {setting('missing', cell[:80])}. "
    remedy += f"Otherwise fix it, or {otherwise}."
    numbers_in_row = sum(np.isfinite(other.numbers[row]) for other in table.columns)
    if re.match(r"[<>≤≥].*\d", cell):
        remedy = (
            "To count a value below a limit as half the limit, give --set files.censored=half; as "
            f"the limit itself, files.censored=limit. Otherwise {otherwise}."
        )
    elif cell == column.name:
        remedy = "The row repeats the header: remove it."
    elif not numbers_in_row and len(table.columns) > 2 and not table.in_memory:
        what = "of units, give --set files.unit_rows=1" if row == 0 else "of notes, remove it"
        remedy = f"Nor is any other cell of that row. If it is a row {what}. {remedy}"
    elif re.match(r"[^#].*\d|\d", cell):  # Such as (0.5) or 12k, which are no gaps.
        remedy = f"Write it as a plain number, {otherwise}, or declare it with files.missing."
    if table.rows[row] <= _TOP_ROWS and not table.in_memory:
        remedy += " To pass over lines above the table, give files.skip_rows."
    return table.refusal(column, wrong, f", not a finite number. {remedy}")


def _side_by_side(columns: Sequence[NDArray[Any]]) -> Array:
    """Sealed, so that nobody copies it again. Turning a block at a time stays in the cache."""
    kind = np.result_type(np.float32, *{column.dtype for column in columns})
    X = np.empty((len(columns[0]), len(columns)), kind)
    for start in range(0, len(X), _BLOCK_ROWS):
        rows = slice(start, start + _BLOCK_ROWS)
        X[rows] = np.array([column[rows] for column in columns]).T
    X.flags.writeable = False
    return X


def _loosely(cell: str) -> str:
    """1, 1.0 and TRUE are alike. So are Yes and yes, a float32 and its digits, and equal times."""
    if re.match(r"\d{4}-\d\d-\d\d", cell):
        with contextlib.suppress(ValueError):
            return cell_text(datetime.datetime.fromisoformat(cell))
    number = as_number(cell)
    word = f"{np.float32(number):.9g}" if number % 1 > 0 else number_text(number) or cell.casefold()
    return {"true": "1", "false": "0"}.get(word, word)


def medians(X: Array, otherwise: float = 0.0) -> Array:
    """Each column's median, passing over NaN. Of very many rows, an even sample is enough."""
    ordered = np.sort(X[:: max(len(X) // _ROWS_FOR_MEDIANS, 1)], axis=0)  # NaN goes last.
    counts, columns = (~np.isnan(ordered)).sum(axis=0), np.arange(X.shape[1])
    middle = ordered[(counts - 1) // 2, columns] / 2 + ordered[counts // 2, columns] / 2
    return np.where(counts, middle, otherwise).astype(np.float64)
