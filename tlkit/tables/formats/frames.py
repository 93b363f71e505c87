"""Typed columns: arrays, frames of pandas, Polars and Arrow, and Parquet and Feather files."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from tlkit.core.arrays import is_sparse, sealed
from tlkit.core.columns import column_keys, spell_name
from tlkit.core.errors import InputError
from tlkit.tables.cells import Notation, tidy
from tlkit.tables.table import Column, Table

_BATCH_CELLS = 4_000_000


def is_frame(data: Any) -> bool:
    return hasattr(type(data), "columns") and hasattr(data, "shape")


def table_of_frame(where: str, frame: Any, notation: Notation) -> Table:
    keys = column_keys(frame)
    if hasattr(frame, "iloc"):
        if len(kinds := set(frame.dtypes)) == 1 and str(kinds.pop()).startswith("float"):
            values = list(np.asarray(frame).T)  # Taking thousands of columns one by one is slow.
        else:
            values = [_plain(series) for _, series in frame.items()]
    else:
        values = list(map(np.asarray, frame.columns if hasattr(frame, "column") else frame))
    if all(type(key) is int for key in keys) and sorted(keys) == list(range(len(keys))):
        numbered = ((str(n + 1), values[position]) for n, position in enumerate(np.argsort(keys)))
        return Table(where, columns_of(numbered, notation), named=False)
    pairs = zip((tidy(spell_name(key)) for key in keys), values, strict=True)
    return Table(where, columns_of(pairs, notation), named=True)


def _plain(series: Any) -> NDArray[Any]:
    """With None for pandas' own markers of missing cells."""
    values = np.asarray(series)
    return np.where(series.isna(), None, values) if values.dtype == object else values  # type: ignore[call-overload]


def table_of_matrix(where: str, X: Any, notation: Notation) -> Table:
    if is_sparse(X):
        return Table(where, [], named=False, sparse=sealed(X))
    if X.dtype.names:
        fields = ((name, X[name]) for name in X.dtype.names)
        return Table(where, columns_of(fields, notation), named=True)
    if X.ndim != 2 or X.dtype.kind in "cmMV":
        raise InputError(f"{where}: expected real rows × features, not {X.dtype} {X.shape}.")
    numbered = ((str(n + 1), values) for n, values in enumerate(X.T))
    return Table(where, columns_of(numbered, notation), named=False)


def columns_of(named: Iterable[tuple[str, NDArray[Any]]], notation: Notation) -> list[Column]:
    """A column of vectors, such as embeddings, becomes `name[0]`, `name[1]`, …"""
    columns = []
    for name, values in named:
        if values.dtype == object and any(isinstance(c, list | np.ndarray) for c in values[:100]):
            values = _stacked(values)
        if values.ndim == 2:
            parts = ((f"{name}[{n}]", part) for n, part in enumerate(values.T))
            columns += columns_of(parts, notation)
        else:
            columns.append(_column(values, notation).named(name))
    return columns


def _column(values: NDArray[Any], notation: Notation) -> Column:
    kind = values.dtype.kind
    if kind == "f" or (kind in "iu" and not (np.abs(values) >= 2**53).any()):
        return Column(
            "", values if values.dtype == np.float32 else values.astype(float, copy=False)
        )
    if kind == "b":  # Numbers as features, and words as labels.
        return Column("", values * 1.0, np.array(["False", "True"], object)[values * 1])
    if kind in "mM":
        values = np.where(np.isnat(values), "", values.astype(str))
    cells = (values.astype(str) if kind == "S" else values).tolist()
    if set(map(type, cells)) <= {str, type(None)}:
        [column] = notation.columns([[cell or "" for cell in cells]])
        return attrs.evolve(column, style="text") if column.style == "plain" else column
    return notation.typed_columns([cells])[0]


def _stacked(cells: NDArray[Any]) -> NDArray[Any]:
    vectors = [cell if isinstance(cell, list | np.ndarray) else None for cell in cells]
    gap = np.full(len(next(v for v in vectors if v is not None)), np.nan, np.float32)
    try:
        return np.stack([gap if vector is None else vector for vector in vectors])
    except ValueError:  # Lists of several lengths are text, which can be left out.
        return np.array([None if vector is None else str(vector) for vector in vectors], object)


def read_arrow(path: Path, is_parquet: bool, notation: Notation) -> Iterator[Table]:
    try:
        import pyarrow
    except ImportError:
        raise InputError(f"To read {path}, run: pip install pyarrow") from None
    with path.open("rb") as file:
        if is_parquet:
            import pyarrow.parquet

            reader = pyarrow.parquet.ParquetFile(file, buffer_size=2**16, pre_buffer=False)
            batches = reader.iter_batches(max(_BATCH_CELLS // len(reader.schema), 1000))
        else:
            import pyarrow.feather

            batches = [pyarrow.feather.read_table(file)]
        count = 0
        for batch in batches:
            table = table_of_frame(str(path), batch, notation)
            yield attrs.evolve(table, rows=count + table.rows)
            count += len(table.rows)
