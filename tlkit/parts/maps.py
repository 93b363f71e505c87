"""Maps from rows to rows."""

import functools
from collections.abc import Callable
from typing import Any, ClassVar, Self, TypeAlias

import attrs
import numpy as np
import scipy

from tlkit.core.arrays import Array, Codes, dense, is_sparse
from tlkit.core.stored import require_indices, require_shapes, require_vectors, stored
from tlkit.numerics.blocks import row_blocks
from tlkit.numerics.neighbours import distance_factors
from tlkit.numerics.projections import Affine as Affine
from tlkit.numerics.scaling import Scaler as Scaler
from tlkit.numerics.scaling import on_sphere, unit_rows

Map: TypeAlias = Callable[[Array], Array]


@stored("clip")
@attrs.frozen(eq=False)
class Clip:
    """Holds each column within ±`limit`, or from `low` to `limit`."""

    limit: Array | float
    low: Array | float = attrs.field()

    def check_stored(self) -> None:
        require_vectors(self.low, self.limit)

    @low.default
    def _symmetric(self) -> Array | float:
        return -self.limit

    def __call__(self, X: Array) -> Array:
        return X.clip(self.low, self.limit)


@stored("sphere")
@attrs.frozen
class Sphere:
    """Scales rows to unit length, after adding the coordinate `lift` unless that is zero.

    A lift keeps apart rows that lie in one direction from the centre.
    """

    lift: float = 0.0

    def __call__(self, X: Array) -> Array:
        return on_sphere(X, self.lift) if self.lift else unit_rows(X)


@stored("signed-roots")
@attrs.frozen(eq=False)
class SignedRoots:
    """Replaces some `columns` by the signed square root of their distance from their `ends`."""

    columns: Codes
    ends: Array

    def __call__(self, X: Array) -> Array:
        ends, rooted = np.zeros(X.shape[1], X.dtype), np.zeros(X.shape[1], bool)
        ends[self.columns], rooted[self.columns] = self.ends, True
        distances = X - ends  # Whole rows are several times as fast as chosen columns.
        return np.where(rooted, np.copysign(np.sqrt(np.abs(distances)), distances), X)


@stored("kernel-expansion")
@attrs.frozen(eq=False)
class KernelExpansion:
    """The map x ↦ k(x, points) @ weights, where k(x, z) = exp(−gamma ‖x − z‖²).

    Set `reveals` to "" if no point is a row, or the mean of fewer than five.
    """

    points: Array
    gamma: float
    weights: Array
    reveals: str = "rows as the points of a kernel"

    def check_stored(self) -> None:
        require_shapes("nd no", self.points, self.weights)

    def times(self, matrix: Array) -> Self:
        """This map followed by a matrix, as one map."""
        return attrs.evolve(self, weights=self.weights @ matrix)

    def __call__(self, X: Array) -> Array:
        (centre, factors), result = self._factors, np.empty((len(X), self.weights.shape[1]))
        for block in row_blocks(len(X), 4 * len(self.points)):
            rows = distance_factors(X[block], centre)[0]
            exponents = rows @ factors.astype(np.result_type(X, self.points), copy=False)
            kernel = np.exp(np.minimum(exponents, 0, out=exponents), out=exponents)
            result[block] = kernel @ self.weights
        return result

    @functools.cached_property
    def _factors(self) -> tuple[Array, Array]:
        """The points' centre and their side of the exponents, which cost far more than a row."""
        factors = distance_factors(np.empty((0, self.points.shape[1])), self.points)[1]
        return self.points.mean(axis=0)[None], np.ascontiguousarray(factors.T * -self.gamma)


@stored("chain")
@attrs.frozen(eq=False)
class Chain:
    """Some maps in turn. Rows pass through in blocks, so no step copies a large table."""

    steps: tuple[Any, ...] = attrs.field(converter=tuple[Any, ...])

    @property
    def takes_sparse(self) -> bool:
        """Sparse rows are made dense, unless the first step says that it takes them."""
        return not self.steps or getattr(self.steps[0], "takes_sparse", False)

    def __call__(self, X: Array) -> Array:
        if not self.steps or (is_sparse(X) and self.takes_sparse):
            return self._through(X)
        # Very wide rows go in larger blocks than the cache holds, or each step's set-up dominates.
        blocks = list(row_blocks(X.shape[0], min(4 * X.shape[1], 2048 + X.shape[1] // 8)))
        if len(blocks) <= 1:
            return self._through(dense(X))
        return np.concatenate([self._through(dense(X[block])) for block in blocks])

    def _through(self, X: Array) -> Array:
        for step in self.steps:
            X = step(X)
        return X


@stored("sum")
@attrs.frozen(eq=False)
class Sum:
    """The map x ↦ the sum of some maps' answers."""

    terms: tuple[Any, ...] = attrs.field(converter=tuple[Any, ...])

    def __call__(self, X: Array) -> Array:
        first, *others = (term(X) for term in self.terms)
        total: Array = sum(others, first)
        return total


@stored("low-rank")
@attrs.frozen(eq=False)
class LowRank:
    """The map x ↦ x @ (rest · I + axes · diag(gains) · axesᵀ)."""

    axes: Array
    gains: Array
    rest: float

    def check_stored(self) -> None:
        require_shapes("dk k", self.axes, self.gains)
        require_vectors(self.rest)

    def __call__(self, X: Array) -> Array:
        product: Array = (X @ self.axes * self.gains) @ self.axes.T
        product += self.rest * X
        return product


_BLOCK = 64  # New columns that are made by one dense product.


@stored("banded")
@attrs.frozen(eq=False)
class Banded:
    """New column j is `offset[j]` + `weights[j]` · the old columns from `starts[j]` onwards."""

    starts: Codes
    weights: Array
    offset: Array

    def check_stored(self) -> None:
        require_indices(self.starts, 2**20, self.weights.shape[:1])

    def __call__(self, X: Array) -> Array:
        result = np.empty((len(X), len(self.starts)))
        for first in range(0, len(self.starts), _BLOCK):
            block = slice(first, first + _BLOCK)
            low, high = self.starts[block].min(), self.starts[block].max() + self.weights.shape[1]
            part = Banded(self.starts[block] - low, self.weights[block], self.offset[block])
            result[:, block] = X[:, low:high] @ part.matrix(high - low) + part.offset
        return result

    def matrix(self, width: int) -> Array:
        """Old columns × new columns."""
        matrix, (count, window) = np.zeros((width, len(self.starts))), self.weights.shape
        matrix[self.starts[:, None] + np.arange(window), np.arange(count)[:, None]] = self.weights
        return matrix


@stored("sparse-scaler")
@attrs.frozen(eq=False)
class SparseScaler:
    """Keeps some `columns`, scaled and clipped at ±`limit`, less what a zero would become.

    That differs from a `Scaler` and a `Clip` only by an offset, and the rows stay sparse.
    """

    takes_sparse: ClassVar[bool] = True

    columns: Codes
    scaler: Scaler
    limit: float

    def check_stored(self) -> None:
        for statistic in self.scaler.centre, self.scaler.scale:
            require_indices(self.columns, shape=statistic.shape)

    def __call__(self, X: Array) -> Array:
        rows: Any = scipy.sparse.csr_array(X)[:, self.columns]
        centre, scale = self.scaler.centre[rows.indices], self.scaler.scale[rows.indices]
        rows.data = np.clip((rows.data - centre) / scale, -self.limit, self.limit)
        rows.data += np.clip(centre / scale, -self.limit, self.limit)
        return rows  # type: ignore[no-any-return]
