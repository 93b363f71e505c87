"""Weights for source rows by kernel mean matching, and a bound on how uneven weights may be."""

import numpy as np
import scipy

from tlkit import Array, Rng
from tlkit.adapt.kernels import gamma_for, nystrom
from tlkit.numerics import single_threaded

_LEAST_WEIGHT = 1e-3  # So that no class is left without rows.


@single_threaded()
def by_mean_matching(
    source: Array, target: Array, bound: float, bandwidth: float, landmarks: int, rng: Rng
) -> Array:
    """The β in [0, bound] that minimises ‖Σ βi φ(xi) / n − the target's mean of φ‖².

    The kernel is F Fᵀ from landmarks, plus the diagonal that they miss. A constant feature holds
    the mean of β near 1.
    """
    rows = np.vstack([source, target])
    kernel = nystrom(rows, gamma_for(rows, bandwidth), landmarks, rng)
    F = np.column_stack([kernel(rows), np.ones(len(rows))])
    F, wanted = F[: len(source)], len(source) * F[len(source) :].mean(axis=0)
    missed = np.maximum(2 - np.einsum("ij,ij->i", F, F), 0)

    def objective(beta: Array) -> tuple[float, Array]:
        gap, pull = beta @ F - wanted, missed * (beta - 1)
        return (gap @ gap + pull @ (beta - 1)) / 2, F @ gap + pull

    return scipy.optimize.minimize(
        objective,
        np.ones(len(source)),
        jac=True,
        method="L-BFGS-B",
        bounds=scipy.optimize.Bounds(0, bound),
        options={"maxiter": 100, "ftol": 1e-5},
    ).x


def flattened(weights: Array, effective: float) -> Array:
    """Weights with mean 1, moved towards 1 until (Σw)² / Σw² is at least `effective` · rows."""
    weights = np.maximum(weights, _LEAST_WEIGHT)
    weights /= weights.mean()
    variance = float(weights.var())
    if effective * (1 + variance) <= 1:
        return weights
    return 1 + (weights - 1) * float(np.sqrt((1 / effective - 1) / variance))
