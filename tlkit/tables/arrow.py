"""Arrow's arrays as NumPy's."""

from typing import Any

import numpy as np
from arro3 import compute
from arro3.core import (
    Array,
    DataType,
    dictionary_dictionary,
    dictionary_indices,
    list_flatten,
    list_offsets,
)
from numpy.typing import NDArray

_IS_TEXT = DataType.is_string, DataType.is_large_string, DataType.is_string_view


def to_numpy(array: Array) -> NDArray[Any]:
    """Numbers with NaN for nulls, rows × length for vectors of one length, or else objects."""
    kind = array.type
    if DataType.is_floating(kind) or DataType.is_integer(kind):
        return _with_nans(array) if array.null_count else np.asarray(array)
    if any(test(kind) for test in _IS_TEXT):  # Each distinct text is converted once.
        array = array.cast(DataType.dictionary(DataType.int32(), DataType.large_string()))
        texts = np.array([*dictionary_dictionary(array).to_pylist(), ""], object)
        return texts[np.nan_to_num(to_numpy(dictionary_indices(array)), nan=-1).astype(np.intp)]
    if not array.null_count and DataType.is_boolean(kind):
        return np.asarray(array)
    if not array.null_count and _holds_equal_vectors(array):
        return to_numpy(list_flatten(array)).reshape(len(array), -1)
    return np.fromiter(array.to_pylist(), object, len(array))


def _with_nans(array: Array) -> NDArray[np.float64]:
    is_known = compute.is_not_null(array)
    values = np.full(len(array), np.nan)
    values[np.asarray(is_known)] = np.asarray(compute.filter(array, is_known))
    return values


def _holds_equal_vectors(array: Array) -> bool:
    if DataType.is_list(array.type) or DataType.is_large_list(array.type):
        lengths = np.unique(np.diff(np.asarray(list_offsets(array))))
        return len(lengths) == 1 and bool(lengths[0])
    return DataType.is_fixed_size_list(array.type) and len(array) > 0
