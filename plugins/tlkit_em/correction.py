"""A correction for each class, where no one linear map can put them all right.

The source's components are placed anew among the target's rows. Their moves have a Gaussian prior
with three parts: one that all share, one that is linear in their places, and each one's own. The
rows decide how large each part is, and so also where a component without rows lies and how surely:
it is widened by the variance that remains. All components share one covariance.

A class's score is the mean of its log probabilities here and in the source model behind the map.
"""

import numpy as np

from tlkit import Array
from tlkit.numerics import Affine, Scaler, class_means
from tlkit.parts import Chain, Mixture
from tlkit_em.source import SourceModel

SHARE = 0.5  # Of a class's score. The source model behind the map gives the rest.
# What the source says of the target's covariance counts as so many rows.
_ROWS_FOR_SIZE, _ROWS_FOR_VARIANCES, _ROWS_FOR_COVARIANCE = 2, 15, 60
_DECORRELATION = 0.4  # How far the source's correlations are shrunk for the target.
_WITHIN = 0.3  # Of the total variance, where the source cannot say.
_LEAST_MOVE = 0.01  # Of a class's variance: each component's own move, if the rows show none.
_SAME_UNITS = 16.0  # A shift may change the variance between components by this factor.


def correction(
    source: SourceModel, X: Array, memberships: Array, basis: Array, same_features: bool
) -> Chain:
    """The map from target rows to their share of the scores, fitted to these weighted rows."""
    mixture, weights = source.mixture, memberships.sum(axis=1)
    project, expected, assumed = _expectations(
        source, weights @ X / weights.sum(), basis, same_features
    )
    rows, sizes = project(X), memberships.sum(axis=0)
    means, seen = class_means(rows, memberships), sizes > 1e-3 * min(sizes.max(), 1)
    residuals = rows - memberships @ means / weights[:, None]
    scatter = residuals.T * weights @ residuals
    freedom = max(weights.sum() - np.minimum(sizes, 1).sum(), 0)
    gain = _gain(means[seen], expected[seen])
    factor = np.linalg.inv(np.linalg.cholesky(_covariance(gain * assumed, scatter, freedom))).T

    moves, noise = (means - expected)[seen], 1 / sizes[seen]
    kernel = _kernel(mixture, moves @ factor)
    reach = np.linalg.solve(kernel[np.ix_(seen, seen)] + np.diag(noise), kernel[seen]).T
    variance = kernel.diagonal() - (reach * kernel[:, seen]).sum(axis=1)
    widths = None if sizes.min() >= 1 else 1 + variance.clip(0) * (1 - sizes).clip(0)
    placed = expected + reach @ moves
    own = Mixture(mixture.weights, mixture.label_table, placed, factor[None], 1 / SHARE, widths)
    return Chain((project, own))


def _expectations(
    source: SourceModel, centre: Array, basis: Array, same_features: bool
) -> tuple[Affine, Array, Array]:
    """Coordinates for target rows, and the means and covariance that the source suggests there."""
    coordinates, means = source.coordinates, source.mixture.means
    if same_features and source.covariance is not None:
        return coordinates.embed, means, source.covariance
    project, width = Affine.linear(basis, centre), basis.shape[1]
    expected = (
        project(coordinates.restore(means)) if same_features else np.zeros((len(means), width))
    )
    return project, expected, _WITHIN * np.eye(width)


def _gain(means: Array, expected: Array) -> float:
    """How far the variance between the components has changed beyond all that a shift explains."""
    found, before = Scaler.spread(means) ** 2, Scaler.spread(expected) ** 2
    telling = (found > 0) & (before > 0)
    ratio = np.median(found[telling] / before[telling]) if telling.any() else 1.0
    return float(ratio / np.clip(ratio, 1 / _SAME_UNITS, _SAME_UNITS))


def _covariance(assumed: Array, scatter: Array, freedom: float) -> Array:
    """The rows correct first the size of the covariance, then each variance, and then the rest."""
    variances, squares = assumed.diagonal(), scatter.diagonal()
    size = (np.median(squares / variances) + _ROWS_FOR_SIZE) / (freedom + _ROWS_FOR_SIZE)
    found = (_ROWS_FOR_VARIANCES * size * variances + squares) / (_ROWS_FOR_VARIANCES + freedom)
    stretch = np.sqrt(found / variances)
    prior = (1 - _DECORRELATION) * assumed * np.outer(stretch, stretch)
    prior += _DECORRELATION * np.diag(found)
    total: Array = _ROWS_FOR_COVARIANCE * prior + scatter
    return total / (_ROWS_FOR_COVARIANCE + freedom)


def _kernel(mixture: Mixture, moves: Array) -> Array:
    """K × K: the covariance of the components' whitened moves, by the moments of those seen.

    A few components cannot tell the linear part from their own, so each gets half of the variance.
    """
    places = mixture.means - mixture.means.mean(axis=0)
    linear = places @ mixture.mean_precision @ places.T
    linear /= linear.diagonal().mean() or 1
    common, half = np.mean(moves.mean(axis=0) ** 2), moves.var(axis=0).mean() / 2
    kernel: Array = common + half * linear + (half + _LEAST_MOVE) * np.eye(len(linear))
    return kernel
