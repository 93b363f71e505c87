"""Density ratios: how much likelier each source row is in the target than in the source."""

import numpy as np
import scipy

from tlkit.adapt.kernels import gamma_for, nystrom
from tlkit.adapt.scaling import Spreads
from tlkit.adapt.sparse import sparse_scaler
from tlkit.core.arrays import Array, Rng, dense, is_sparse, stacked
from tlkit.numerics import Scaler, fit_logistic, single_threaded, stays_sparse

_LEAST_WEIGHT = 1e-3  # So that no class is left without rows.
_CLIP = 6.0  # Wide, since the tails are where the ratio differs most from 1.


@single_threaded()
def by_discriminator(source: Array, target: Array, bound: float) -> Array:
    """The odds P(target | x) / P(source | x) of a logistic regression, at a mean of 1, capped.

    Its penalty is the rows' total variance. That expects log odds of about ±1, and keeps it from
    telling wide rows apart by their noise.
    """
    sizes = source.shape[0], target.shape[0]
    Z, variance = _standard_scores(source, target)
    domain = np.repeat([0, 1], sizes)
    slopes = np.diff(fit_logistic(Z, domain, np.ones(len(domain)), variance).matrix)[:, 0]
    log_odds = (Z[: sizes[0]] @ slopes.astype(Z.dtype)).astype(float)
    odds = np.exp(log_odds - log_odds.max())
    weights: Array = np.minimum(odds / odds.mean(), bound)
    return weights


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


def _standard_scores(source: Array, target: Array) -> tuple[Array, float]:
    """The source's rows and then the target's on one scale, and their total variance."""
    if stays_sparse(source, target):
        rows = stacked([source, target])
        Z = sparse_scaler(rows)(rows)
        return Z, float(np.sum(Scaler.spread(Z) ** 2)) or 1.0
    source, target = (dense(X) if is_sparse(X) else X for X in (source, target))
    found = Spreads.measure(source, target)
    spread = np.hypot(found.pooled, (found.our_mean - found.their_mean) / 2)
    scaler = Scaler(found.shared().centre, np.where(spread > 0, spread, np.inf))
    Z = np.empty((len(source) + len(target), source.shape[1]), np.float32)
    scaler.clipped(source, _CLIP, out=Z[: len(source)])
    scaler.clipped(target, _CLIP, out=Z[len(source) :])
    return Z, Z.shape[1]
