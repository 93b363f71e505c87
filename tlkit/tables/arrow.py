"""The columns of whatever has Arrow's C stream: Polars, pyarrow, DuckDB, Parquet and Feather."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np
from arro3 import compute, core
from arro3.core import Array, DataType
from numpy.typing import NDArray

from tlkit.core.errors import InputError
from tlkit.tables.table import Typed

_IS_TEXT = DataType.is_string, DataType.is_large_string, DataType.is_string_view


def arrow_columns(where: str, frame: Any) -> Iterator[Typed]:
    # arro3 takes neither a slice of pyarrow's nested structs, nor Polars' columns of only nulls.
    while hasattr(frame, "flatten") and (flat := frame.flatten()).schema != frame.schema:
        frame = flat
    if nulls := {kind: float for kind in getattr(frame, "dtypes", ()) if str(kind) == "Null"}:
        frame = frame.cast(nulls)
    try:
        table = core.Table.from_arrow(frame)
    except Exception as error:  # It raises no narrower type.
        raise InputError(f"{where}: cannot take this frame. {error}") from None
    if not table.num_rows:
        return
    index = json.loads(table.schema.metadata.get(b"pandas", "{}")).get("index_columns", ())
    for name, chunks in zip(table.column_names, table.columns, strict=True):
        array = chunks.chunk(0) if chunks.num_chunks == 1 else chunks.combine_chunks()
        is_dictionary = DataType.is_dictionary(array.type)
        yield (
            name,
            to_numpy(array),
            "index" if name in index else "categories" if is_dictionary else None,
        )


def to_numpy(array: Array) -> NDArray[Any]:
    """Numbers with NaN for nulls, rows × length for vectors of one length, or else objects."""
    kind = array.type
    if any(test(kind) for test in _IS_TEXT):  # Each distinct text is converted once.
        return _decoded(array.cast(DataType.dictionary(DataType.int32(), DataType.large_string())))
    if DataType.is_dictionary(kind):
        return _decoded(array)
    if DataType.is_floating(kind) or DataType.is_integer(kind):
        return _with_gaps(array) if array.null_count else np.asarray(array)
    if not array.null_count and DataType.is_boolean(kind):
        return np.asarray(array)
    if not array.null_count and _holds_equal_vectors(array):
        return to_numpy(core.list_flatten(array)).reshape(len(array), -1)
    return _objects(array)


def _objects(array: Array) -> NDArray[Any]:
    return np.fromiter(array.to_pylist(), object, len(array))


def _decoded(array: Array) -> NDArray[Any]:
    codes = np.nan_to_num(to_numpy(core.dictionary_indices(array)), nan=-1).astype(np.intp)
    cells: NDArray[Any] = np.array([*core.dictionary_dictionary(array).to_pylist(), None], object)[
        codes
    ]
    return cells


def _with_gaps(array: Array) -> NDArray[Any]:
    known = np.asarray(compute.filter(array, is_known := compute.is_not_null(array)))
    if known.dtype.kind != "f" and (np.abs(known) >= 2**53).any():
        return _objects(array)
    values = np.full(len(array), np.nan, np.float32 if known.dtype == np.float32 else float)
    values[np.asarray(is_known)] = known
    return values


def _holds_equal_vectors(array: Array) -> bool:
    if DataType.is_list(array.type) or DataType.is_large_list(array.type):
        lengths = np.unique(np.diff(np.asarray(core.list_offsets(array))))
        return len(lengths) == 1 and bool(lengths[0])
    return DataType.is_fixed_size_list(array.type) and len(array) > 0
