"""Affine maps and principal axes.

scikit-learn's randomised SVD is no faster, and its import outlasts a small fit in the shell.
"""

from typing import Any, Self

import attrs
import numpy as np
import scipy  # Its modules load on first use, and predicting needs none.
from numpy.typing import NDArray

from tlkit.core.arrays import Array, Rng, dense, is_sparse
from tlkit.core.stored import require_shapes, require_vectors, stored
from tlkit.numerics.scaling import Scaler

_KRYLOV_DEPTH = 4


@stored("affine")
@attrs.frozen(eq=False)
class Affine:
    """The map x ↦ x @ matrix + offset."""

    matrix: Array
    offset: Array

    def check_stored(self) -> None:
        require_shapes("io", self.matrix)
        require_vectors(self.offset)

    @classmethod
    def linear(cls, matrix: Array, centre: Array | None = None) -> Self:
        """The map x ↦ (x − centre) @ matrix."""
        matrix = np.ascontiguousarray(matrix)  # As after saving, since layout sways the rounding.
        offset = np.zeros(matrix.shape[1], matrix.dtype) if centre is None else -centre @ matrix
        return cls(matrix, offset)

    def __call__(self, X: Array) -> Array:
        return X @ self.matrix + self.offset

    def then(self, other: "Affine") -> Self:
        """This map followed by another, as one map."""
        return type(self)(self.matrix @ other.matrix, other(self.offset))


def principal_axes(X: Array, count: int) -> tuple[Array, Array]:
    """Up to `count` leading right singular vectors of X, as columns, and their singular values.

    X is not centred here. Directions in which it is zero up to rounding are left out.
    """
    wide = X.shape[1] > X.shape[0]
    gram = X @ X.T if wide else X.T @ X
    gram = dense(gram) if is_sparse(gram) else gram
    size = len(gram)
    # Asking for a subset pays only when it is a small one.
    subset = (size - count, size - 1) if 5 * count < size else None
    values, vectors = scipy.linalg.eigh(
        gram, subset_by_index=subset, driver="evr" if subset else "evd", check_finite=False
    )
    kept = np.flatnonzero(values > values[-1] * 1e-12)[::-1][:count]
    if not len(kept):
        return np.eye(X.shape[1], 1), np.zeros(1)
    singular, vectors = np.sqrt(values[kept]), vectors[:, kept]
    return (X.T @ vectors / singular if wide else vectors), singular


def sketched_axes(X: Array, count: int, rng: Rng) -> tuple[Array, Array]:
    """As `principal_axes`, but where X is large, approximately and much faster.

    This is the randomised range finder of Halko, Martinsson and Tropp (2011). X may be sparse.
    """
    size = count + 10
    if min(X.shape) <= 2 * size:
        return principal_axes(X, count)
    unit = float(max(X.max(), -X.min()) or 1)
    single = (X / unit).astype(np.float32, copy=False)
    # The LU step leaves the basis well conditioned, so its Gram matrix does what QR would, sooner.
    span = principal_axes(_power_steps(single, size, 2, rng)[-1].T.astype(float), size)[0]
    axes, singular = principal_axes((single @ span.astype(np.float32)).astype(float), count)
    return span @ axes, unit * singular


def leading_axes(X: Array, count: int, rng: Rng) -> Array:
    """Up to `count` principal axes of X about its mean, as columns.

    Where X is large this is the block Krylov method of Musco and Musco (2015). Unlike
    `sketched_axes`, it stays close to the exact axes where the spectrum is flat.
    """
    centre, size = X.mean(axis=0), count + 2
    exact_up_to = 2.7 if X.dtype == np.float32 else 1.5  # Times the Krylov space's size.
    if min(X.shape) <= exact_up_to * _KRYLOV_DEPTH * size:
        return principal_axes(X - centre, count)[0]
    unit = max(X.max() - centre.min(), centre.max() - X.min()) or 1.0
    single = Scaler(centre, np.full(len(centre), unit)).clipped(X, 1, np.empty(X.shape, np.float32))
    blocks = np.hstack(_power_steps(single, size, _KRYLOV_DEPTH, rng))
    span = scipy.linalg.qr(blocks, mode="economic", check_finite=False)[0]
    axes: Array = span @ principal_axes((single @ span).astype(float), count)[0]
    return axes


def _power_steps(X: NDArray[Any], size: int, steps: int, rng: Rng) -> list[NDArray[Any]]:
    """Bases of XᵀX R, (XᵀX)² R and so on, for `size` random columns R."""
    blocks: list[NDArray[Any]] = [rng.standard_normal((X.shape[1], size), dtype=np.float32)]
    for _ in range(steps):
        blocks.append(
            scipy.linalg.lu(X.T @ (X @ blocks[-1]), permute_l=True, check_finite=False)[0]
        )
    return blocks[1:]
