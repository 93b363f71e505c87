"""How well a few rows stand for a target: for choosing rows to label, and for judging shots.

Each row is placed by its principal coordinates and by a model's answers. The cost of some rows is
the mean squared distance from a row to the nearest of them, which k-medoids make least.
"""

import numpy as np
import scipy

from tlkit.core.arrays import Array, Codes, Rng
from tlkit.numerics import CLIP, column_scaler, sketched_axes, squared_distances, typical_length

MOST_ROWS = 2000
_AXES, _MOST_SWAPS, _DRAWS = 12, 40, 50


def placed(X: Array, answers: Array, rng: Rng) -> Array:
    """The coordinates' variances sum to 1, so they count about as much as the answers."""
    standard = column_scaler(X).clipped(X, CLIP)
    coordinates = standard @ sketched_axes(standard, _AXES, rng)[0]
    return np.hstack([coordinates / typical_length(coordinates), answers])


def medoids(points: Array, taken: Array, n: int) -> Codes:
    """`n` medoids beside those already `taken`, the largest cluster's first."""
    sample = points[:MOST_ROWS]
    distances = squared_distances(points, sample).astype(np.float32)
    nearest = np.full(len(sample), distances.max())
    if len(taken):
        nearest = squared_distances(sample, taken).min(axis=1).astype(np.float32)
    chosen: list[int] = []
    for _ in range(n + min(2 * n, _MOST_SWAPS)):  # Once there are `n`, the oldest is chosen anew.
        chosen = chosen[1:] if len(chosen) == n else chosen
        without = np.vstack([nearest, distances[chosen]]).min(axis=0)
        costs = np.minimum(distances, without).sum(axis=1)
        costs[chosen] = np.inf
        chosen.append(int(costs.argmin()))
    sizes = np.bincount(np.vstack([nearest, distances[chosen]]).argmin(axis=0), minlength=n + 1)
    return np.array(chosen)[np.argsort(-sizes[1:], kind="stable")]


def coverage(points: Array, n: int, rng: Rng) -> tuple[float, Array]:
    """The chance that random points cost as little as the first `n`, and what each stands for.

    That is the share of all the points that lie nearest to it. Equally near ones divide a point.
    """
    distances = squared_distances(points, points) + 1e-9
    draws = [np.arange(n), *(rng.permutation(len(points))[:n] for _ in range(_DRAWS))]
    ours, *random = (np.log(distances[rows].min(axis=0).mean()) for rows in draws)
    chance = scipy.special.ndtr((ours - np.mean(random)) / (np.std(random) + 1e-6))
    is_nearest = distances[:n] <= 1.001 * distances[:n].min(axis=0)
    return float(chance), np.mean(is_nearest / is_nearest.sum(axis=0), axis=1)
