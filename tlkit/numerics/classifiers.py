"""Ordinary classifiers, for baselines and for the last step of other methods."""

import numpy as np

from tlkit.core.arrays import Array, Codes
from tlkit.numerics.covariance import shrinkage_intensity
from tlkit.numerics.logistic import fit_logistic
from tlkit.numerics.probabilities import class_means, one_hot
from tlkit.numerics.projections import Affine, principal_axes
from tlkit.numerics.scaling import Scaler
from tlkit.numerics.threads import single_threaded
from tlkit.parts import Chain, Clip, NearestNeighbour, Softmax

# A feature that barely varies in training, such as a border pixel, can lie hundreds of standard
# deviations out in another domain. Unclipped, it would decide every prediction.
_CLIP = 3.0
# Single precision halves logistic regression's time. Its rounding errors lie far below the gradient
# at which the search stops.
_SINGLE_FROM_CELLS = 50_000


@single_threaded()
def fit_classifier(
    kind: str,
    X: Array,
    y: Codes,
    n_classes: int,
    weights: Array | None = None,
    penalty: float | None = None,
    unlabelled: Array | None = None,
) -> Softmax | NearestNeighbour:
    """Train `logistic`, `lda`, `linear` (the mean of those two's scores) or `1nn`.

    `penalty` is 1/C of the logistic regression. Unless given, it grows as √n, so that its pull on
    the mean loss fades as 1/√n. `1nn` has no use for `weights`.

    Given `unlabelled` rows like those to be predicted, each column's scale covers their spread too.
    """
    if kind == "1nn":
        return NearestNeighbour(X, y, n_classes)
    weights = np.ones(len(X)) if weights is None else weights
    # Rescaled to sum to the effective number of rows, which sets the regularisation.
    weights = weights * weights.sum() / (weights**2).sum()
    penalty = np.sqrt(weights.sum()) / 5 if penalty is None else penalty
    scaler = Scaler.fit(X, weights)
    if unlabelled is not None:
        scaler = Scaler(scaler.centre, np.maximum(scaler.scale, Scaler.spread(unlabelled)))
    single = kind == "logistic" and X.size >= _SINGLE_FROM_CELLS
    Z = scaler.clipped(X, _CLIP, np.empty(X.shape, np.float32, order="F") if single else None)
    present, codes = np.unique(y, return_inverse=True)
    matrix, offset = np.zeros((X.shape[1], n_classes)), np.full(n_classes, -np.inf)
    offset[present] = 0
    if len(present) > 1:
        fits = [] if kind == "lda" else [fit_logistic(Z, codes, weights, penalty)]
        fits += [] if kind == "logistic" else [_lda(Z, codes, weights)]
        matrix[:, present] = np.mean([fit.matrix for fit in fits], axis=0)
        offset[present] = np.mean([fit.offset for fit in fits], axis=0)
    return Softmax(Chain((scaler, Clip(_CLIP), Affine(matrix, offset))))


def _lda(Z: Array, y: Codes, weights: Array) -> Affine:
    """Linear discriminant analysis with a shrunk covariance."""
    memberships = one_hot(y, y.max() + 1) * weights[:, None]
    means = class_means(Z, memberships)
    freedom = max(weights.sum() - len(means), 1)
    axes, singular = principal_axes((Z - means[y]) * np.sqrt(weights / freedom)[:, None], len(Z))
    variances = singular**2
    shrinkage = shrinkage_intensity(variances, Z.shape[1], freedom)
    sphere = shrinkage * variances.sum() / Z.shape[1] if variances.sum() > 1e-12 else 1.0
    variances *= 1 - shrinkage
    matrix = (means.T - axes * (variances / (variances + sphere)) @ (axes.T @ means.T)) / sphere
    return Affine(matrix, np.log(memberships.sum(axis=0)) - np.sum(means.T * matrix, axis=0) / 2)
