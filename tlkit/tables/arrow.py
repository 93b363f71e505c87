"""What is read through Arrow: the frames of Polars, pyarrow and DuckDB, and tall text."""

import contextlib
import json
import sys
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from arro3 import compute, core, io
from arro3.core import Array, DataType
from numpy.typing import NDArray

from tlkit.core.errors import InputError
from tlkit.tables.table import MISSING, Declared, Typed

_IS_TEXT = DataType.is_string, DataType.is_large_string, DataType.is_string_view
_BATCH_CELLS = 2**17  # So many stay in the cache.


def arrow_columns(where: str, frame: Any) -> Iterator[Typed]:
    try:
        table = core.Table.from_arrow(_mended(frame))
    except (KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # Rust's panics are no `Exception`.
        remedy = "Copy it, or convert it to pandas."
        raise InputError(f"{where}: cannot take this frame: {error}. {remedy}") from None
    index = json.loads(table.schema.metadata.get(b"pandas", "{}")).get("index_columns", ())
    for name, chunks in zip(table.column_names, table.columns, strict=True) if len(table) else ():
        array = chunks.chunk(0) if chunks.num_chunks == 1 else chunks.combine_chunks()
        declared: Declared = "categories" if DataType.is_dictionary(array.type) else None
        yield name, to_numpy(array), "index" if name in index else declared


def _mended(frame: Any) -> Any:
    """arro3 takes neither a slice of pyarrow's nested structs, nor two of Polars' types."""
    if type(frame).__module__.startswith("pyarrow."):
        frame = sys.modules["pyarrow"].table(frame)
        while (flat := frame.flatten()).schema != frame.schema:
            frame = flat
    kinds = getattr(frame, "dtypes", ())
    for n, kind in enumerate(kinds):
        if str(kind) == "Object":  # Their addresses would pass for bytes.
            raise TypeError(f"{frame.columns[n]!r} holds Python objects, not text or numbers")
    nulls = {kind: float for kind in kinds if str(kind) == "Null"}
    return frame.cast(nulls) if nulls else frame


def to_numpy(array: Array) -> NDArray[Any]:
    """Numbers with NaN for nulls, rows × length for vectors of one length, or else objects."""
    if any(test(array.type) for test in _IS_TEXT):  # Each distinct text is converted once.
        array = array.cast(DataType.dictionary(DataType.int32(), DataType.large_string()))
    if DataType.is_dictionary(kind := array.type):
        codes = np.nan_to_num(to_numpy(core.dictionary_indices(array)), nan=-1).astype(np.intp)
        levels = [*core.dictionary_dictionary(array).to_pylist(), None]
        return np.asarray(np.array(levels, object)[codes])
    is_number = DataType.is_floating(kind) or DataType.is_integer(kind)
    if not array.null_count and (is_number or DataType.is_boolean(kind)):
        return np.asarray(array)
    if not array.null_count and _holds_equal_vectors(array):
        return to_numpy(core.list_flatten(array)).reshape(len(array), -1)
    if is_number:
        known = np.asarray(compute.filter(array, is_known := compute.is_not_null(array)))
        if known.dtype.kind == "f" or (np.abs(known) < 2**53).all():
            values = np.full(len(array), np.nan, np.float32 if known.dtype == np.float32 else float)
            values[np.asarray(is_known)] = known
            return values
    return np.fromiter(array.to_pylist(), object, len(array))


def _holds_equal_vectors(array: Array) -> bool:
    if DataType.is_list(array.type) or DataType.is_large_list(array.type):
        lengths = np.unique(np.diff(np.asarray(core.list_offsets(array))))
        return len(lengths) == 1 and bool(lengths[0])
    return DataType.is_fixed_size_list(array.type) and len(array) > 0


def parse_text(data: bytes, delimiter: str, numeric: Sequence[bool]) -> list[Any]:
    """An array for each `numeric` column and a list for each other, or else `ValueError`."""

    def read(as_numbers: Sequence[bool]) -> list[Any]:
        kinds = [DataType.float64() if plain else DataType.string() for plain in as_numbers]
        schema = core.Schema([core.Field("", kind) for kind in kinds])
        options: Any = {"delimiter": delimiter, "batch_size": _BATCH_CELLS // len(numeric)}
        with contextlib.suppress(Exception):  # It raises no narrower type.
            return [b.columns for b in io.read_csv(data, schema, has_header=False, **options)]
        return []

    def numbers(array: Any) -> Any:
        """Arrow knows only the empty cell as a gap, so other gaps come as text."""
        values = to_numpy(array.cast(DataType.float64()))
        gaps: Any = [] if array.type == DataType.float64() else np.flatnonzero(np.isnan(values))
        if len(gaps) and not {None, *MISSING}.issuperset(to_numpy(array.take(gaps))):
            raise ValueError
        return values

    batches = read(numeric) or read([False] * len(numeric))
    columns = [
        np.concatenate(list(map(numbers if plain else to_numpy, parts)))
        for plain, *parts in zip(numeric, *batches, strict=True)
    ]
    # Arrow takes a line of separators for a row, so a row without any number is left to NumPy.
    found = [values for values in columns if values.dtype != object]
    empty = np.flatnonzero(np.isnan(found[0]))
    if np.isnan([values[empty] for values in found]).all(axis=0).any():
        raise ValueError
    return [np.where(c, c, "").tolist() if c.dtype == object else c for c in columns]
