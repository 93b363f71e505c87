"""Density ratios: how much likelier each source row is in the target than in the source."""

import numpy as np

from tlkit.adapt.scaling import WIDE_CLIP, Spreads
from tlkit.adapt.sparse import sparse_scaler
from tlkit.core.arrays import Array, dense, is_sparse, stacked
from tlkit.numerics import Scaler, fit_logistic, single_threaded, stays_sparse


@single_threaded()
def by_discriminator(source: Array, target: Array, bound: float) -> Array:
    """The odds P(target | x) / P(source | x) of a logistic regression, at a mean of 1, capped.

    Its penalty is the rows' total variance. That expects log odds of about ±1, and keeps it from
    telling wide rows apart by their noise.

    Linear log odds keep rising beyond a target that lies inside the source, and would favour rows
    that are unlike it. So they are fitted again as a parabola along their own direction, which is
    the log ratio of two Gaussians with any means and spreads.
    """
    Z, variance = _standard_scores(source, target)
    is_target = np.repeat([0, 1], [source.shape[0], target.shape[0]])

    def slopes(features: Array) -> Array:
        scores = fit_logistic(features, is_target, np.ones(len(is_target)), variance)
        return np.diff(scores.matrix)[:, 0].astype(features.dtype)

    direction = slopes(Z)
    position = (Z @ direction).astype(float) / (np.linalg.norm(direction) or 1)
    position -= position.mean()
    parabola = np.column_stack([position, position**2 / (position.var() or 1) - 1])
    log_odds = parabola[is_target == 0] @ slopes(parabola)
    odds = np.exp(log_odds - log_odds.max())
    weights: Array = np.minimum(odds / odds.mean(), bound)
    return weights


def _standard_scores(source: Array, target: Array) -> tuple[Array, float]:
    """The source's rows and then the target's on one scale, and their total variance."""
    if stays_sparse(source, target):
        rows = stacked([source, target])
        Z = sparse_scaler(rows)(rows)
        return Z, float(np.sum(Scaler.spread(Z) ** 2)) or 1.0
    source, target = (dense(X) if is_sparse(X) else X for X in (source, target))
    scaler = Spreads.measure(source, target).shared()
    Z = np.empty((len(source) + len(target), source.shape[1]), np.float32)  # Spares a copy.
    scaler.clipped(source, WIDE_CLIP, out=Z[: len(source)])
    scaler.clipped(target, WIDE_CLIP, out=Z[len(source) :])
    return Z, Z.shape[1]
