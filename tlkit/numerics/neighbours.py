"""Euclidean distances and nearest neighbours, without a full distance matrix.

scikit-learn finds the nearest point 1.7 to 3.5 times slower, and predicting would import it.
"""

import numpy as np
from numpy.typing import NDArray

from tlkit.core.arrays import Array, Codes, dense, is_sparse
from tlkit.numerics.blocks import row_blocks, small_blocks
from tlkit.numerics.threads import for_each_block

_SCREEN_FROM = 200


def squared_distances(rows: Array, points: Array) -> Array:
    """Rows × points. For a few points, such as class means."""
    centre = points.mean(axis=0)
    rows, points = rows - centre, points - centre
    distances: Array = rows @ (-2 * points.T)
    distances += np.einsum("ij,ij->i", rows, rows)[:, None]
    distances += np.einsum("ij,ij->i", points, points)
    return np.maximum(distances, 0, out=distances)


def nearest(rows: Array, points: Array, count: int = 1) -> Codes:
    """Rows × count: the indices of each row's nearest points, in no particular order."""
    if is_sparse(points):
        return _sparse_ranked(rows, points, count)
    if is_sparse(rows):
        blocks = row_blocks(max(rows.shape[0], 1), rows.shape[1] // 8)
        return np.concatenate([nearest(dense(rows[block]), points, count) for block in blocks])
    if count > 1 or min(len(rows), len(points)) < _SCREEN_FROM:
        return _ranked(rows, points, count)
    found, doubtful = _screened(rows, points)
    if doubtful.any():
        found[doubtful] = _ranked(rows[doubtful], points, 1)[:, 0]
    return found[:, None]


def _ranked(rows: Array, points: Array, count: int) -> Codes:
    count = min(count, len(points))
    centre = points.mean(axis=0)
    points = points - centre
    half_lengths = np.einsum("ij,ij->i", points, points) / 2
    found = np.empty((len(rows), count), dtype=np.intp)
    for block in row_blocks(len(rows), len(points)):
        ranking = half_lengths - (rows[block] - centre) @ points.T
        if count == 1:
            found[block, 0] = ranking.argmin(axis=1)
        else:
            found[block] = ranking.argpartition(count - 1, axis=1)[:, :count]
    return found


def _sparse_ranked(rows: Array, points: Array, count: int) -> Codes:
    count, columns = min(count, points.shape[0]), points.T.tocsr()  # type: ignore[attr-defined]
    half_lengths = (points * points).sum(axis=1) / 2
    found = np.empty((rows.shape[0], count), dtype=np.intp)
    for block in row_blocks(rows.shape[0], points.shape[0]):
        ranking = half_lengths - dense(rows[block] @ columns)
        found[block] = ranking.argpartition(count - 1, axis=1)[:, :count]
    return found


def _screened(rows: Array, points: Array) -> tuple[Codes, NDArray[np.bool_]]:
    """The nearest points in single precision, and the rows for which rounding may have decided."""
    centre = points.mean(axis=0)
    unit = float(max(points.max() - centre.min(), centre.max() - points.min())) or 1.0
    x, p = (np.ones((len(A), A.shape[1] + 1), np.float32) for A in (rows, points))
    found, margins = np.empty(len(rows), dtype=np.intp), np.empty(len(rows))
    with np.errstate(over="ignore", invalid="ignore"):  # A row that overflows is doubtful.
        for single, A in (x, rows), (p, points):
            for block in small_blocks(A):
                np.divide(A[block] - centre, unit, out=single[block, :-1], casting="same_kind")
        lengths, squares = (np.einsum("ij,ij->i", A[:, :-1], A[:, :-1]) for A in (x, p))
        p[:, -1] = -squares / 2
        largest = np.sqrt(lengths * squares.max()) + squares.max() / 2

    @np.errstate(over="ignore", invalid="ignore")
    def screen(block: slice) -> None:
        closeness = x[block] @ p.T
        found[block] = closeness.argmax(axis=1)
        best = np.arange(len(closeness)), found[block]
        margins[block], closeness[best] = closeness[best], -np.inf
        margins[block] -= closeness.max(axis=1)

    # Narrow rows are bound by the cache, and wide ones by the product, which likes long blocks.
    for_each_block(screen, row_blocks(len(rows), len(points) // (2 if x.shape[1] < 64 else 8)))
    rounding = 4 * np.sqrt(x.shape[1]) * np.finfo(np.float32).eps * largest + 1e-30
    return found, ~(margins > rounding)
