"""Euclidean distances, nearest neighbours and equal rows, without a full distance matrix.

Predicting would otherwise import scikit-learn.
"""

from typing import Any

import numpy as np

from tlkit.core.arrays import Array, Codes, is_sparse
from tlkit.core.arrays import row_hashes as row_hashes
from tlkit.numerics.blocks import for_each_block, row_blocks


def squared_distances(rows: Array, points: Array) -> Array:
    """Rows × points. For a few points, such as class means."""
    left, right = distance_factors(rows, points)
    distances: Array = left @ right.T
    return np.maximum(distances, 0, out=distances)


def distance_factors(rows: Array, points: Array) -> tuple[Array, Array]:
    """[x, ‖x‖², 1] and [−2z, 1, ‖z‖²] about the points' mean, whose dot product is ‖x − z‖²."""
    centre = points.mean(axis=0)
    precision = np.result_type(rows, centre)
    left, right = (np.ones((len(A), A.shape[1] + 2), precision) for A in (rows, points))
    for factor, A, square in (left, rows, -2), (right, points, -1):
        centred = np.subtract(A, centre, out=factor[:, :-2])
        factor[:, square] = np.einsum("ij,ij->i", centred, centred)
    right[:, :-2] *= -2
    return left, right


def nearest(rows: Array, points: Array, count: int = 1) -> Codes:
    """Rows × count: the indices of each row's nearest points, in no particular order."""
    count = min(count, points.shape[0])
    centre = None if is_sparse(points) else points.mean(axis=0)
    points = points if centre is None else points - centre
    half_lengths = (points * points).sum(axis=1) / 2
    columns = points.T.tocsr() if centre is None else np.vstack([-points.T, half_lengths])  # type: ignore[union-attr]
    found = np.empty((rows.shape[0], count), dtype=np.intp)

    def search(block: slice) -> None:
        if centre is None:
            ranking = half_lengths - _as_array(rows[block] @ columns)
        else:  # ‖z‖² / 2 − x·z as one product.
            ranking = np.insert(_as_array(rows[block]) - centre, len(centre), 1, axis=1) @ columns
        if count == 1:
            found[block, 0] = ranking.argmin(axis=1)
        else:
            found[block] = ranking.argpartition(count - 1, axis=1)[:, :count]

    # Partitioning makes a second table. In whole blocks, allocating the two takes half of the time.
    width = points.shape[0] * (1 if count == 1 else 4)
    for_each_block(search, row_blocks(rows.shape[0], max(width, rows.shape[1] // 8)))
    return found


def equal_rows(rows: Array, among: Array) -> Codes:
    """For each row the index of the first that equals it among the others, or −1."""
    known, firsts = np.unique(row_hashes(among), return_index=True)
    hashes = row_hashes(rows)
    return np.where(np.isin(hashes, known), np.r_[firsts, -1][known.searchsorted(hashes)], -1)


def _as_array(X: Any) -> Any:
    return X.toarray() if is_sparse(X) else X


def cell_means(points: Array, size: int) -> Array:
    """Cells × points: the matrix that averages cells of at least `size` neighbouring points.

    The outermost point that is left takes its nearest neighbours, in turn (microaggregation).
    """
    distances = squared_distances(points, points)
    cells, count = np.full(len(points), -1), max(len(points) // size, 1)
    order = iter(np.argsort(-distances.mean(axis=1)))
    for cell in range(count - 1):
        seed = next(row for row in order if cells[row] < 0)
        cells[np.where(cells < 0, distances[seed], np.inf).argpartition(size)[:size]] = cell
    members = np.where(cells < 0, count - 1, cells) == np.arange(count)[:, None]
    return np.asarray(members / members.sum(axis=1, keepdims=True), points.dtype)
