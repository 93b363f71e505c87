"""Typed columns: arrays, and frames of pandas, Polars and Arrow."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from tlkit.core.arrays import is_sparse, sealed
from tlkit.core.columns import column_keys, spell_name
from tlkit.core.errors import InputError
from tlkit.tables.cells import Notation, tidy
from tlkit.tables.table import Column, Table


def is_frame(data: Any) -> bool:
    return hasattr(type(data), "columns") and hasattr(data, "shape")


def table_of_frame(where: str, frame: Any, notation: Notation) -> Table:
    if hasattr(frame, "iloc"):
        return table_of_columns(where, column_keys(frame), _pandas_columns(frame), notation)
    from arro3.core import Table as ArrowTable

    from tlkit.tables.arrow import to_numpy

    table = ArrowTable.from_arrow(frame)
    values = [to_numpy(column.combine_chunks()) for column in table.columns]
    return table_of_columns(where, table.column_names, values, notation)


def table_of_records(where: str, records: Sequence[Mapping[str, Any]], notation: Notation) -> Table:
    """The keys of a record within a record become `outer.inner`."""
    flat = [dict(_flat(record)) for record in records]
    names = dict.fromkeys(name for record in flat for name in record)
    cells = ((tidy(n), np.fromiter((r.get(n) for r in flat), object)) for n in names)
    return Table(where, columns_of(cells, notation), named=True)


def _flat(record: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if isinstance(value, Mapping):
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def table_of_columns(
    where: str, keys: Sequence[Any], values: Sequence[NDArray[Any]], notation: Notation
) -> Table:
    """Columns whose keys are 0, 1, 2, … have no names."""
    if all(type(key) is int for key in keys) and sorted(keys) == list(range(len(keys))):
        numbered = ((str(n + 1), values[position]) for n, position in enumerate(np.argsort(keys)))
        return Table(where, columns_of(numbered, notation), named=False)
    pairs = zip((tidy(spell_name(key)) for key in keys), values, strict=True)
    return Table(where, columns_of(pairs, notation), named=True)


def _pandas_columns(frame: Any) -> list[NDArray[Any]]:
    """Numbers are taken a type at a time, since taking thousands of columns one by one is slow."""
    positions, columns = defaultdict(list), dict[int, NDArray[Any]]()
    for position, dtype in enumerate(frame.dtypes.tolist()):
        positions[dtype].append(position)
    for dtype, own in positions.items():
        block = frame if len(positions) == 1 else frame.iloc[:, own]
        is_numeric = isinstance(dtype, np.dtype) and dtype.kind in "biuf"
        values = block.to_numpy().T if is_numeric else [_plain(part) for _, part in block.items()]
        columns.update(zip(own, values, strict=True))
    return [columns[position] for position in range(len(columns))]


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
        if values.dtype.hasobject and any(isinstance(c, list | np.ndarray) for c in values[:100]):
            values = _stacked(values)
        if values.ndim == 2:
            parts = ((f"{name}[{n}]", part) for n, part in enumerate(values.T))
            columns += columns_of(parts, notation)
        else:
            columns.append(_column(name, values, notation))
    return columns


def _column(name: str, values: NDArray[Any], notation: Notation) -> Column:
    kind = values.dtype.kind
    if kind == "f" or (kind in "iu" and not (np.abs(values) >= 2**53).any()):
        is_single = kind == "f" and values.itemsize == 4
        return Column(name, values if is_single else values.astype(float, copy=False))
    if kind == "b":  # Numbers as features, and words as labels.
        return Column(name, values * 1.0, np.array(["False", "True"], object)[values * 1])
    if kind in "mM":
        values = np.where(np.isnat(values), "", values.astype(str))
    cells = (values.astype(str) if kind == "S" else values).tolist()
    if set(map(type, cells)) <= {str, type(None)}:
        [column] = notation.columns([[cell or "" for cell in cells]])
        style = "text" if column.style == "plain" else column.style
        return attrs.evolve(column, name=name, style=style)
    return notation.typed_columns([cells])[0].named(name)


def _stacked(cells: NDArray[Any]) -> NDArray[Any]:
    vectors = [cell if isinstance(cell, list | np.ndarray) else None for cell in cells]
    gap = np.full(len(next(v for v in vectors if v is not None)), np.nan, np.float32)
    try:
        return np.stack([gap if vector is None else vector for vector in vectors])
    except ValueError:  # Lists of several lengths are text, which can be left out.
        return np.array([None if vector is None else str(vector) for vector in vectors], object)
