"""Statistics of columns that a few wild values, such as −999 for "missing", cannot spoil."""

import numpy as np

from tlkit.core.arrays import Array, Codes, is_sparse
from tlkit.numerics.scaling import Scaler

_SAMPLE = 256  # Rows that show where a column's bulk lies.
_TAIL = 0.03  # Of them, on each side of the bulk.
_FENCE = 3.0  # A wild value lies this many widths of the bulk beyond it.
_SUSPECT = 1.3  # Only a column whose spread is this many times its bulk's is searched.


def steady_moments(X: Array, weights: Array | None = None) -> tuple[Array, Array]:
    """Each column's mean and standard deviation, with wild values held at the edge of its bulk."""
    mean, spread = Scaler.moments(X, weights)
    columns, values = _suspects(X, spread)
    if len(columns):
        mean[columns], spread[columns] = Scaler.moments(values, weights)
    return mean, spread


def steady_ranges(X: Array) -> Array:
    """Each column's largest value less its smallest, with wild values held likewise."""
    X = tamed(X)
    ranges: Array = X.max(axis=0) - X.min(axis=0)
    return (ranges.toarray() if is_sparse(X) else ranges).astype(float)  # type: ignore[attr-defined, no-any-return]


def tamed(X: Array) -> Array:
    """The rows with wild values held likewise. They are copied only if there is one."""
    columns, values = _suspects(X, Scaler.spread(X))
    if len(columns):
        X = X.copy()
        X[:, columns] = values
    return X


def _suspects(X: Array, spread: Array) -> tuple[Codes, Array]:
    """The columns that hold wild values, and their tamed contents. Sparse rows have no bulk."""
    if is_sparse(X) or len(X) < 8:
        return np.empty(0, np.intp), X
    sample = np.sort(X[np.linspace(0, len(X) - 1, min(len(X), _SAMPLE)).astype(int)].T).T
    tail = max(round(_TAIL * len(sample)), 1)
    is_rare = sample[tail] == sample[-1 - tail]  # Then all but its most extreme value is bulk.
    low, high = (np.where(is_rare, sample[a], sample[b]) for a, b in ((1, tail), (-2, -1 - tail)))
    bulk = sample.clip(low, high).std(axis=0, dtype=float)
    columns = np.flatnonzero((spread > _SUSPECT * bulk) & (high > low))
    values, low, high = X[:, columns], low[columns], high[columns]
    wild = (values < low - _FENCE * (high - low)) | (values > high + _FENCE * (high - low))
    found = wild.any(axis=0)
    return columns[found], np.where(wild, values.clip(low, high), values)[:, found]
