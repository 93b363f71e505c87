"""Array types and seeded generators, and where a user's feature table becomes a checked matrix."""

import hashlib
import json
import math
import numbers
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from tlkit.core.errors import InputError, require_table_size

Array: TypeAlias = NDArray[np.float64]
Codes: TypeAlias = NDArray[np.intp]
Rng: TypeAlias = np.random.Generator
_Names: TypeAlias = Sequence[str] | None

# Squares of larger values, summed over rows, overflow.
_LARGEST_VALUE = 1e150
_HASHED_CELLS = 2**16  # At once, which stay in the cache.
_KEPT_FROM_CELLS = 2**22  # A smaller float32 table is widened at once, which costs 32 MiB.


def is_sparse(X: Any) -> bool:
    """Whether it is one of SciPy's sparse matrices, without importing SciPy."""
    return hasattr(X, "tocsr")


def sealed(values: NDArray[Any], own: bool = False) -> NDArray[Any]:
    """A read-only array that owns its memory, so that `.base` leads nowhere.

    An array that is our `own`, and that nobody else holds, is not copied. Nor is one that views a
    whole read-only buffer, which is how a comparison shares large tables.
    """
    if is_sparse(values):
        return _sealed_sparse(values)
    if values.base is None and (own or not values.flags.writeable):
        return _frozen(values)
    buffer: Any = getattr(values.base, "base", None)
    is_view = isinstance(buffer, memoryview) and buffer.readonly and buffer.nbytes == values.nbytes
    return values if is_view and values.flags.c_contiguous else _frozen(np.array(values, order="C"))


def dense(X: Any, where: str = "The table") -> Array:
    """Rows as a float64 array. Sparse rows that would not fit in memory are refused."""
    if is_sparse(X):
        require_table_size(math.prod(X.shape), f"{where}, as a dense array,")
        return _frozen(X.toarray(order="C"))
    return X if X.dtype == np.float64 else _frozen(X.astype(np.float64))


def stacked(tables: Sequence[Any]) -> Array:
    """The rows of several tables as one, which is sparse if any of them is."""
    if not any(map(is_sparse, tables)):
        return np.vstack(tables)
    import scipy.sparse

    rows: Any = scipy.sparse.vstack([scipy.sparse.csr_array(X) for X in tables], format="csr")
    return rows  # type: ignore[no-any-return]


def row_hashes(X: Array) -> NDArray[np.uint64]:
    """Σⱼ mix(xⱼ) · (mix(j + 1) | 1) mod 2⁶⁴, where mix scrambles the bits and keeps 0 at 0.

    So equal rows hash alike, whether dense or sparse. Stored models hold these: never change them.
    """
    weights = _mixed(np.arange(1.0, X.shape[1] + 1)) | 1
    if is_sparse(X):
        rows: Any = X
        terms = _mixed(rows.data) * weights[rows.indices]
        sums: NDArray[np.uint64] = np.r_[np.uint64(0), terms.cumsum()][rows.indptr]
        return np.diff(sums)
    blocks = np.array_split(X, X.size // _HASHED_CELLS + 1)
    return np.concatenate([_mixed(block) @ weights for block in blocks])


def _mixed(values: Array) -> NDArray[np.uint64]:
    """MurmurHash3's finaliser. Adding 0 makes −0 and 0 one."""
    bits: Any = np.add(values, 0.0, dtype=np.float64).view(np.uint64)
    for factor in 0xFF51AFD7ED558CCD, 0xC4CEB9FE1A85EC53:
        bits = (bits ^ bits >> 33) * np.uint64(factor)
    return np.asarray(bits ^ bits >> 33, np.uint64)


def as_matrix(
    table: Any, where: str, columns: _Names = None, gaps: bool = False, lent: bool = False
) -> Array:
    """A sealed, finite copy of an array, sparse matrix, DataFrame or list of rows.

    It is float64, but sparse stays sparse and a large float32 table stays float32; `dense` undoes
    both. With `gaps`, NaN is allowed. Rows that are only `lent` for one answer are not copied.
    """
    if np.ma.is_masked(table):
        table = table.astype(float).filled(np.nan)
    try:
        cells = table if is_sparse(table) else np.asarray(table)
    except ValueError:
        raise InputError(f"{where}: the rows differ in length.") from None
    if cells.ndim != 2 or cells.shape[1] == 0:
        raise InputError(f"{where}: expected rows × features, but the shape is {cells.shape}.")
    if cells.dtype.kind in "cmMV":
        raise InputError(f"{where}: features must be real numbers, not {cells.dtype}.")
    if is_sparse(cells):
        matrix = sealed(cells)
    else:
        single = cells.dtype == np.float32 and cells.size >= _KEPT_FROM_CELLS
        try:
            matrix = np.asarray(cells, None if single else np.float64, "K" if lent else "C")
            matrix = _frozen(matrix.view()) if lent else sealed(matrix, own=matrix is not cells)
        except (ValueError, TypeError):
            cell, value = next((i, v) for i, v in np.ndenumerate(cells) if not _is_number(v))
            raise _refusal(where, cell, value, columns) from None
    require_finite(matrix, where, columns, gaps)
    return matrix


def require_finite(X: Any, where: str, columns: _Names = None, gaps: bool = False) -> None:
    values, largest = X.data if is_sparse(X) else X, np.float64(_LARGEST_VALUE)
    if not values.size or -largest < values.min() <= values.max() < largest:
        return
    for cell in np.argwhere(~(np.abs(values) < largest) & ~(gaps & np.isnan(values)))[:1]:
        value = values[tuple(cell)]
        if is_sparse(X):
            cell = X.indptr.searchsorted(cell[0], "right") - 1, X.indices[cell[0]]
        raise _refusal(where, cell, value, columns)


def _refusal(where: str, cell: Any, value: Any, columns: _Names) -> InputError:
    name = repr(columns[cell[1]]) if columns else cell[1]
    value = value.item() if isinstance(value, np.generic) else value
    return InputError(
        f"{where}: row {cell[0]}, column {name} is {value!r}, but features must be finite numbers "
        f"below {_LARGEST_VALUE:g}. Fill or remove it. Rows count from 0."
    )


def _frozen(array: NDArray[Any]) -> NDArray[Any]:
    array.flags.writeable = False
    return array


def _sealed_sparse(matrix: Any) -> NDArray[Any]:
    import scipy.sparse

    is_ours = type(matrix) is scipy.sparse.csr_array and matrix.dtype == np.float64
    if not is_ours or matrix.data.flags.writeable:
        matrix = scipy.sparse.csr_array(matrix, dtype=np.float64, copy=True)
        matrix.sum_duplicates()
        _frozen(matrix.data)
    return matrix  # type: ignore[no-any-return]


def _is_number(value: Any) -> bool:
    try:
        float(value)
    except (ValueError, TypeError):
        return False
    return True


def rng_for(seed: int, *identity: str | int) -> Rng:
    """A generator for one purpose. Hashing keeps one generator from revealing another's seed."""
    if not isinstance(seed, numbers.Integral):
        raise InputError(f"The seed must be a whole number, not {seed!r}.")
    digest = hashlib.sha256(json.dumps([int(seed), *identity]).encode()).digest()
    return np.random.default_rng(int.from_bytes(digest))
