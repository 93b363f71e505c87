"""Typed columns: matrices, records and frames. What they declare about a column is believed.

Every frame comes in through Arrow's C stream but that of pandas, whose stream needs pyarrow and
fails on a column of mixed types.
"""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from tlkit.core.arrays import is_sparse, sealed
from tlkit.core.columns import column_keys, spell_name
from tlkit.core.errors import InputError, require_table_size
from tlkit.core.reader import Contents, File
from tlkit.tables.cells import Notation, cell_text, tidy
from tlkit.tables.table import Column, Declared, Table, Typed

_MOST_SPARSE_INDEX = 2**30


def is_frame(data: Any) -> bool:
    """Whether its columns can have names: a frame, records, an AnnData or an xarray matrix."""
    if isinstance(data, list):
        return bool(data) and isinstance(data[0], Mapping)
    marks = "__arrow_c_stream__", "column_names", "iloc", "var_names", "coords"
    return any(hasattr(type(data), m) for m in marks) and len(getattr(data, "shape", "nd")) == 2


def table_of_contents(where: str, data: Any, notation: Notation) -> Table:
    """For a matrix or whatever `is_frame`, alone or in `Contents`."""
    if hasattr(type(data), "var_names"):
        obs = data.obs if "id" in data.obs else data.obs.assign(id=data.obs_names)
        data = Contents(data.X, [*data.var_names], beside=obs)
    if isinstance(data, Contents):
        return _as_declared(table_of_contents(where, data.table, notation), data, notation)
    if is_sparse(data):
        if max(data.shape) > _MOST_SPARSE_INDEX:
            raise InputError(f"{where} has an index over tlkit's limit of {_MOST_SPARSE_INDEX:,}.")
        require_table_size(data.shape[0], where)
        return Table(where, [], named=False, sparse=sealed(data))
    typed = _typed_columns(where, data)
    keys = [key for key, _, _ in typed]  # Columns whose keys are 0, 1, 2, … have no names.
    named = not all(type(key) is int for key in keys) or sorted(keys) != list(range(len(keys)))
    typed = typed if named else sorted(typed, key=lambda column: column[0])
    renamed = ((tidy(spell_name(k if named else k + 1)), cells, kind) for k, cells, kind in typed)
    return Table(where, columns_of(where, renamed, notation), named)


def _typed_columns(where: str, data: Any) -> list[Typed]:
    if isinstance(data, list):
        if others := [row for row in data if row and not isinstance(row, Mapping)]:
            raise InputError(f"{where}: expected a record for each row, not {others[0]!r:.40}.")
        return list(_fields(where, [row or {} for row in data]))
    if is_frame(data):
        data = data.to_pandas() if hasattr(type(data), "coords") else data
        if hasattr(type(data), "iloc"):
            return _pandas_columns(data)
        from tlkit.tables.arrow import arrow_columns

        return list(arrow_columns(where, data))
    if data.dtype.names:
        return [(name, data[name], None) for name in data.dtype.names]
    if data.ndim != 2 or data.dtype.kind in "cmMV":
        raise InputError(f"{where}: expected real rows × features, not {data.dtype} {data.shape}.")
    return [(n, values, None) for n, values in enumerate(data.T)]


def _as_declared(table: Table, contents: Contents, notation: Notation) -> Table:
    if names := tuple(map(tidy, () if contents.names is None else contents.names)):
        wide = attrs.evolve(table, named=True, sparse_names=names)
        table = table.renamed(names) if table.sparse is None else wide
    nominal, beside = contents.categorical, contents.beside
    columns = [
        attrs.evolve(c, declared="categories", is_text=False) if c.name in nominal else c
        for c in table.columns
    ]
    table = attrs.evolve(table, columns=columns, open_ended=contents.open_ended)
    more = [] if beside is None else table_of_contents("", beside, notation).columns
    return table.beside(more, [contents.label] if contents.label else [])


def _pandas_columns(frame: Any) -> list[Typed]:
    """Numbers are taken a type at a time, since taking thousands of columns one by one is slow."""
    positions, columns, keys = defaultdict(list), dict[int, Typed](), column_keys(frame)
    for position, dtype in enumerate(frame.dtypes.tolist()):
        positions[dtype].append(position)
    for dtype, own in positions.items():
        block = frame if len(positions) == 1 else frame.iloc[:, own]
        is_numeric = isinstance(dtype, np.dtype) and dtype.kind in "biuf"
        values = block.to_numpy().T if is_numeric else [_plain(part) for _, part in block.items()]
        declared: Declared = "categories" if dtype.name == "category" else None
        columns |= {n: (keys[n], cells, declared) for n, cells in zip(own, values, strict=True)}
    return [columns[position] for position in range(len(columns))]


def _plain(series: Any) -> NDArray[Any]:
    """With None for pandas' own markers of missing cells, and with large whole numbers intact."""
    values = np.asarray(series)
    if values.dtype.kind == "f" and (np.abs(values) >= np.float64(2**53)).any():
        values = np.asarray(series.astype(object))
    return np.where(series.isna(), None, values) if values.dtype == object else values  # type: ignore[call-overload]


def _fields(where: str, records: Sequence[Mapping[Any, Any]], prefix: str = "") -> Iterator[Typed]:
    require_table_size(len(records) * _width(File(Path(where)), records), where)
    for key in dict.fromkeys(itertools.chain.from_iterable(records)):
        yield tidy(f"{prefix}{key}"), np.fromiter([r.get(key) for r in records], object), None


def _width(file: File, records: Sequence[Mapping[Any, Any]], depth: int = 1) -> int:
    """How many keys they have at all depths, each of which is held as a column."""
    file.require_depth(depth)
    inner: dict[Any, list[Any]] = defaultdict(list)
    for record in (record for record in records if dict in map(type, record.values())):
        for key, value in record.items():
            inner[key] += [value] if type(value) is dict else []
    below = sum(_width(file, own, depth + 1) for own in inner.values() if own)
    return len(set(itertools.chain.from_iterable(records))) + below


def columns_of(
    where: str, typed: Iterable[Typed], notation: Notation, depth: int = 1
) -> list[Column]:
    """A column of vectors becomes `name[0]`, `name[1]`, …, and one of records `name.field`."""
    File(Path(where)).require_depth(depth)
    columns = []
    for name, values, declared in typed:
        if values.dtype.hasobject and dict in map(type, values):
            records = [cell if type(cell) is dict else {} for cell in values]
            columns += columns_of(where, _fields(where, records, f"{name}."), notation, depth + 1)
            values = np.fromiter((None if type(cell) is dict else cell for cell in values), object)
            if all(cell is None for cell in values):
                continue
        first = next((c for c in values if c is not None), None) if values.dtype.hasobject else None
        if isinstance(first, list | np.ndarray):
            values = _stacked(values)
        if values.ndim == 2:
            parts = ((f"{name}[{n}]", part, None) for n, part in enumerate(values.T))
            columns += columns_of(where, parts, notation, depth)
        else:
            column = _column(name, values, notation)
            columns.append(attrs.evolve(column, declared=declared) if declared else column)
    return columns


def _column(name: str, values: NDArray[Any], notation: Notation) -> Column:
    kind = values.dtype.kind
    if kind == "f" or (kind in "iu" and not (np.abs(values) >= 2**53).any()):
        is_single = kind == "f" and values.itemsize == 4
        return Column(name, values if is_single else values.astype(float, copy=False))
    if kind == "b":  # Numbers as features, and words as labels.
        return Column(name, values * 1.0, np.array(["False", "True"], object)[values * 1])
    cells = (values.astype(f"{kind}8[us]") if kind in "mM" else values).tolist()
    if not (types := set(map(type, cells))) <= {str, bytes, type(None)}:
        return notation.typed_columns([cells])[0].named(name)
    [column] = notation.columns([cells if types == {str} else list(map(cell_text, cells))])
    return attrs.evolve(column, name=name, is_text=True)


def _stacked(cells: NDArray[Any]) -> NDArray[Any]:
    vectors = [cell if isinstance(cell, list | np.ndarray) else None for cell in cells]
    gap = np.full(len(next(v for v in vectors if v is not None)), np.nan, np.float32)
    try:
        return np.stack([gap if vector is None else vector for vector in vectors])
    except ValueError:  # Lists of several lengths are text, which can be left out.
        return np.array([None if vector is None else str(vector) for vector in vectors], object)
