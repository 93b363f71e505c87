"""How a file's feature columns become a matrix. A model keeps the schema it was fitted with."""

import itertools
import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Literal, Self

import attrs
import numpy as np

from tlkit.core.arrays import Array
from tlkit.core.columns import Columns, column_names
from tlkit.core.errors import InputError, listing
from tlkit.core.limits import require_table_size
from tlkit.tables.options import FileOptions
from tlkit.tables.sheet import Layout, Sheet, sheet_of
from tlkit.tables.table import Column, Table, spell_number, table_of_arrays

_log = logging.getLogger(__name__)
_MOST_LEVELS = 50
_ROWS_FOR_THREADS = 100_000
_TRUTH = {"true": "1", "false": "0"}


@attrs.frozen
class Feature:
    """A numeric column, whose missing cells become `fill`, or one of 0 and 1 for each level.

    A level that is missing or was never seen is 0 in all of them.
    """

    name: str
    levels: tuple[str, ...] | None = None
    fill: float | None = None

    @classmethod
    def fit(cls, table: Table, column: Column, categorical: bool) -> Self:
        """A column is categorical if it is declared so, or holds a few words and no numbers."""
        has_words = column.texts is not None and column.wordy.any()
        if not categorical and (not has_words or np.isfinite(column.numbers).any()):
            return cls(column.name)
        counts = Counter(filter(None, _levels(column)))
        if not categorical and len(counts) > min(_MOST_LEVELS, counts.total() / 2):
            raise table.refusal(
                column,
                int(column.wordy.argmax()),
                f", one of {len(counts)} different texts. Leave the column out with --ignore, or "
                "give --set files.categorical= its name.",
            )
        return cls(column.name, tuple(sorted(counts)))

    @property
    def outputs(self) -> list[str]:
        return [self.name] if self.levels is None else [f"{self.name}={v}" for v in self.levels]

    def encode(self, table: Table, column: Column) -> Array:
        """Outputs × rows, with NaN for missing numbers."""
        if self.levels is not None:
            position = {level: index for index, level in enumerate(self.levels)}
            codes = np.array([position.get(level, -1) for level in _levels(column)])
            return np.asarray(np.arange(len(self.levels))[:, None] == codes, dtype=np.float64)
        if (wordy := column.wordy).any():
            raise table.refusal(
                column,
                int(wordy.argmax()),
                ", not a finite number. Fix it, declare it with --set files.missing=, or leave the "
                "column out with --ignore.",
            )
        return column.numbers[None]


def _levels(column: Column) -> list[str]:
    """Each cell's level: 1, 1.0 and TRUE are the same, and so are Yes and yes."""
    pairs = zip(column.numbers.tolist(), column.cells(), strict=True)
    levels = (spell_number(number) or text.casefold() for number, text in pairs)
    return [_TRUTH.get(level, level) for level in levels]


@attrs.frozen
class Schema:
    """The `features` of files that are laid out like `layout`, with the options that they share."""

    layout: Layout
    features: tuple[Feature, ...]
    missing: tuple[str, ...] = ()
    positive_from: float | None = None
    decimal: Literal["point", "comma"] | None = None

    @classmethod
    def of_numbers(cls, columns: Columns, width: int) -> Self:
        """For a model that was fitted on arrays or DataFrames."""
        layout = Layout.of_features(columns, width)
        return cls(layout, tuple(map(Feature, layout.features)))

    @property
    def columns(self) -> Columns:
        names = tuple(name for feature in self.features for name in feature.outputs)
        return names if self.layout.named else None

    @property
    def _starts(self) -> list[int]:
        """Where each feature's outputs start in the matrix, and then its width."""
        return [0, *itertools.accumulate(len(feature.outputs) for feature in self.features)]

    def completed(self, options: FileOptions) -> FileOptions:
        """The options for a later file: its own, or else the ones that were given for the first."""
        graded = self.positive_from if options.positive_from is None else options.positive_from
        return attrs.evolve(
            options,
            missing=tuple(dict.fromkeys([*self.missing, *options.missing])),
            positive_from=graded,
            decimal=options.decimal or self.decimal,
        )

    def filled_from(self, X: Array) -> Self:
        """With each numeric feature's fill set to its median in X."""
        fills = medians(X)
        features = (
            feature
            if feature.levels is not None
            else attrs.evolve(feature, fill=float(fills[start]))
            for feature, start in zip(self.features, self._starts, strict=False)
        )
        return attrs.evolve(self, features=tuple(features))

    def encode(self, sheet: Sheet, keep_gaps: bool = False) -> Array:
        """Rows × outputs. Missing numbers are filled, or stay NaN with `keep_gaps`."""
        table, columns = sheet.table, {column.name: column for column in sheet.features}
        if not sheet.named and len(columns) != len(self.layout.features):
            expected = len(self.layout.features)
            raise InputError(
                f"{table.where} has {len(columns)} feature columns, but {expected} are expected. "
                "Name any others with --label or --ignore."
            )
        absent = [repr(feature.name) for feature in self.features if feature.name not in columns]
        if absent and not table.sparse:
            raise InputError(f"{table.where}: no column {listing(absent)}.")
        starts, zeros = self._starts, Column("", np.zeros(len(table.rows)))
        require_table_size(len(table.rows) * starts[-1], table.where)
        outputs = np.empty((starts[-1], len(table.rows)))

        def write(feature: Feature, start: int) -> None:
            column = columns.get(feature.name, zeros)
            block = feature.encode(table, column)
            if not keep_gaps and (gaps := np.isnan(block)).any():
                if feature.fill is None:
                    problem = ". Fill it, or fit the model on files, which lets it fill gaps."
                    raise table.refusal(column, int(gaps.argmax()), problem)
                block = np.where(gaps, feature.fill, block)
            outputs[start : start + len(block)] = block

        with ThreadPoolExecutor() as threads:
            each = threads.map if len(table.rows) >= _ROWS_FOR_THREADS else map
            list(each(write, self.features, starts))
        return outputs.T

    def read(self, table: Table, options: FileOptions) -> Array:
        """The matrix for a table that need not have labels."""
        sheet = sheet_of(table, self.completed(options), self.layout, labelled=False)
        X, used = self.encode(sheet), {feature.name for feature in self.features}
        if gaps := [repr(c.name) for c in sheet.features if c.name in used and c.blank.any()]:
            _log.info("%s: filled missing cells in %s", table.where, listing(gaps))
        return X

    def read_rows(self, X: Any) -> Array:
        """The matrix for a DataFrame, or for an array of the feature columns."""
        if names := column_names(X):
            values: Iterable[Any] = (_plain(X[key]) for key in X.columns)
            columns = [Column.of_values(*pair) for pair in zip(names, values, strict=True)]
            return self.read(Table("X", columns, named=True), FileOptions())
        cells = np.atleast_2d(X.toarray() if hasattr(X, "toarray") else X)
        table, used = table_of_arrays("X", cells), tuple(f.name for f in self.features)
        given: Sequence[str] = used if len(table.columns) == len(used) else self.layout.features
        layout = attrs.evolve(self.layout, names=tuple(given), features=tuple(given), label=None)
        return attrs.evolve(self, layout=layout).read(
            attrs.evolve(table, label=None), FileOptions()
        )


def _plain(series: Any) -> Any:
    """A DataFrame's column as an array, with its own markers of missing cells made empty."""
    values = np.asarray(series)
    if values.dtype == object and hasattr(series, "isna"):
        return np.where(np.asarray(series.isna()), "", values)
    return values


def medians(X: Array) -> Array:
    """Each column's median, passing over NaN; zero for a column that has nothing else."""
    present = (column[~np.isnan(column)] for column in X.T)
    return np.array([np.median(values) if len(values) else 0.0 for values in present])
