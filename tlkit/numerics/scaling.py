"""Rescaling columns and rows, with statistics that a few wild values cannot spoil.

Values are wild if they are at most 3% of a column, and lie five times as far from its median as all
the rest, as −999 for "missing" does. They are winsorised: held at the edge of the rest.
"""

from typing import Any, Self

import attrs
import numpy as np
from numpy.typing import NDArray

from tlkit.core.arrays import Array, Codes, is_sparse
from tlkit.core.stored import require_vectors, stored
from tlkit.numerics.blocks import small_blocks

_TAIL = 0.03  # The largest share of a column that can be wild.
_GAP = 5.0  # Wild values lie this many times as far from the median as all the others.
_SAMPLE = 256  # Rows that give the median and the spread of the bulk.
_SUSPECT = 1.3  # Only a column whose spread is this many times its bulk's is searched.


@stored("scaler")
@attrs.frozen(eq=False)
class Scaler:
    """The map x ↦ (x − centre) / scale, column by column."""

    centre: Array
    scale: Array

    def check_stored(self) -> None:
        require_vectors(self.centre, self.scale)

    @classmethod
    def fit(cls, X: Array, weights: Array | None = None, ddof: int = 0) -> Self:
        """Zero mean and unit variance. A column that is constant up to rounding is only centred."""
        centre, spread = cls.moments(X, weights)
        spread *= np.sqrt(X.shape[0] / max(X.shape[0] - ddof, 1))
        return cls(centre, np.where(spread > 0, spread, 1.0))

    @classmethod
    def times(cls, factors: Array | float) -> Self:
        """The map x ↦ x · factors."""
        factors = np.atleast_1d(factors)
        with np.errstate(divide="ignore"):
            return cls(np.zeros(len(factors)), 1 / factors)

    @classmethod
    def spread(cls, X: Array, weights: Array | None = None) -> Array:
        """Each column's standard deviation, exactly zero where the column is constant."""
        return cls.moments(X, weights)[1]

    @staticmethod
    def moments(X: Array, weights: Array | None = None) -> tuple[Array, Array]:
        """Each column's mean and `spread`. Measuring from one of the rows allows a single pass."""
        shares = np.full(X.shape[0], 1 / X.shape[0]) if weights is None else weights / weights.sum()
        if is_sparse(X):
            mean, square = shares @ X, shares @ (X * X)
            variance = square - mean**2
            return mean, np.sqrt(np.where(variance > 1e-12 * square, variance, 0))
        origin, (mean, square) = X[shares.argmax()].astype(float), np.zeros((2, X.shape[1]))
        for block in small_blocks(X):
            deviations = X[block] - origin
            mean += shares[block] @ deviations
            square += shares[block] @ np.square(deviations, out=deviations)
        spread = np.sqrt(np.maximum(square - mean**2, 0))
        return origin + mean, np.where(spread > 16 * np.finfo(float).eps * abs(origin), spread, 0)

    def then(self, other: "Scaler") -> Self:
        """This map followed by another, as one map."""
        return type(self)(self.centre + self.scale * other.centre, self.scale * other.scale)

    def inverse(self) -> Self:
        return type(self)(-self.centre / self.scale, 1 / self.scale)

    def __call__(self, X: Array) -> Array:
        return (X - self.centre) / self.scale

    def clipped(self, X: Array, limit: float, out: NDArray[Any] | None = None) -> Array:
        """The scaled rows, held within ±limit. `out` may have another precision or layout."""
        scores = np.empty(X.shape) if out is None else out
        inverse = 1 / self.scale
        for block in small_blocks(X):
            rows = X[block] - self.centre
            rows *= inverse
            scores[block] = rows.clip(-limit, limit, out=rows)
        return scores


def unit_rows(X: Array, order: int = 2) -> Array:
    """Each row divided by its norm. A row of zeros stays zero."""
    norms = np.sqrt(np.einsum("ij,ij->i", X, X)) if order == 2 else np.linalg.norm(X, order, axis=1)
    return X / np.where(norms > 0, norms, 1.0)[:, None]


def on_sphere(rows: Array, lift: float) -> Array:
    """Unit rows with the extra coordinate `lift`, which keeps apart rows in one direction."""
    norms = np.sqrt(np.einsum("ij,ij->i", rows, rows) + float(lift) ** 2)
    inverse = 1 / np.where(norms > 0, norms, 1.0)
    placed = np.empty((len(rows), rows.shape[1] + 1), inverse.dtype)
    np.multiply(rows, inverse[:, None], out=placed[:, :-1])
    placed[:, -1] = lift * inverse
    return placed


def typical_length(rows: Array) -> float:
    """The root mean square length of the rows, or 1 if they are all zero."""
    return float(np.linalg.norm(rows) / np.sqrt(len(rows))) or 1.0


def robust_moments(X: Array, weights: Array | None = None) -> tuple[Array, Array]:
    """Each column's mean and standard deviation, with wild values winsorised."""
    return winsorised_with_moments(X, weights)[1:]


def winsorised_with_moments(X: Array, weights: Array | None) -> tuple[Array, Array, Array]:
    mean, spread = Scaler.moments(X, weights)
    columns, values = _wild_columns(X, spread)
    if len(columns):
        X = X.copy()
        X[:, columns] = values
        mean[columns], spread[columns] = Scaler.moments(values, weights)
    return X, mean, spread


def winsorised(X: Array) -> Array:
    """The rows with wild values held at the edge of the rest. Without any, they are not copied."""
    return winsorised_with_moments(X, None)[0]


def outlier_rows_replaced(X: Array) -> Array:
    """The rows, with the medians in place of any that is wild in most columns.

    One such row would decide a linear regression, whose input is not clipped.
    """
    spread = Scaler.spread(X)
    columns, values = _wild_columns(X, spread)
    if 2 * len(columns) <= np.count_nonzero(spread):
        return X
    is_wild = 2 * (X[:, columns] != values).sum(axis=1) > np.count_nonzero(spread)
    return np.where(is_wild[:, None], np.median(X, axis=0), X)


def _wild_columns(X: Array, spread: Array) -> tuple[Codes, Array]:
    """The columns that hold wild values, and their winsorised values. None of sparse rows."""
    if is_sparse(X) or len(X) < 8:
        return np.empty(0, np.intp), X
    evenly = np.linspace(0, len(X) - 1, min(len(X), _SAMPLE)).astype(int)
    tail, most = (max(round(_TAIL * len(rows)), 1) for rows in (evenly, X))
    bulk = X[evenly].T.astype(float, order="C")
    bulk.sort()
    median = bulk[:, len(evenly) // 2].copy()
    bulk[:, :tail], bulk[:, -tail:] = bulk[:, [tail]], bulk[:, [-1 - tail]]
    bulk -= bulk.mean(axis=1, keepdims=True)
    columns = np.flatnonzero(spread**2 > _SUSPECT**2 * np.vecdot(bulk, bulk) / len(evenly))
    if not len(columns):
        return columns, X
    median, distances = median[columns], X.T[columns] - median[columns, None]
    np.abs(distances, out=distances).sort()  # Partitioning is slower where many values tie.
    farthest = distances[:, -most - 1 :]
    # A long tail has no gap in it, and the only values off the median are not wild.
    inner, outer = farthest[:, :-1], farthest[:, 1:]
    reach = np.min(inner, axis=1, where=(outer > _GAP * inner) & (inner > 0), initial=np.inf)
    columns, median, reach = (part[reach < np.inf] for part in (columns, median, reach))
    return columns, X[:, columns].clip(median - reach, median + reach)
