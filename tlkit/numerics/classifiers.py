"""Ordinary classifiers, for baselines and for the last step of other methods.

The logistic regression has scikit-learn's objective and stopping rule, in a fraction of its time.
"""

from typing import Any

import numpy as np
import scipy

from tlkit.core.arrays import Array, Codes, dense, is_sparse
from tlkit.numerics.blocks import row_blocks, single_threaded, stays_sparse, working_precision
from tlkit.numerics.probabilities import class_means, one_hot
from tlkit.numerics.projections import Affine, principal_axes
from tlkit.numerics.scaling import Scaler, robust_moments, winsorised_with_moments
from tlkit.parts import Chain, Clip, Map, NearestNeighbour, Softmax, SparseScaler

# A feature that barely varies in training, such as a border pixel, can lie hundreds of standard
# deviations out in another domain. Unclipped, it would decide every prediction.
CLIP = 3.0
_WIDE = 100  # Columns at which a table counts as half wide.

_STOPPING: Any = {"gtol": 1e-4, "ftol": 1e-14, "maxiter": 1000}


@single_threaded()
def fit_classifier(
    kind: str,
    X: Array,
    y: Codes,
    n_classes: int,
    weights: Array | None = None,
    penalty: float | None = None,
    unlabelled: Array | None = None,
    *,
    unadapted: bool = False,
) -> Softmax | NearestNeighbour:
    """Train `logistic`, `lda`, `linear` (the mean of those two's scores) or `1nn`.

    Whole `weights` count rows; others are relative, and `1nn` has no use for them. `penalty` is 1/C
    of the logistic regression. Unless given, it grows as √n, so that its pull on the mean loss
    fades as 1/√n. Given `unlabelled` rows like those to be predicted, each column's scale covers
    their spread too. Large sparse rows stay sparse, and then `linear` is `logistic`.

    With `unadapted`, the model is for another domain's rows as they come. The wider the table, the
    more a logistic regression then distrusts rare columns, clips, and shrinks. For d columns, its
    wideness is t = d² / (d² + 100²), its clip 3 − t, and its penalty
    √n / 5 + t · min(total variance, n / 10).
    """
    X = dense(X) if is_sparse(X) and not stays_sparse(X) else X
    if kind == "1nn":
        return NearestNeighbour(X, y, n_classes)
    kind = "logistic" if kind == "linear" and is_sparse(X) else kind
    weights = np.ones(len(y)) if weights is None else weights
    if (weights % 1).any():  # Rescaled to sum to the effective number of rows.
        weights = weights * weights.sum() / (weights**2).sum()
    cautious = is_sparse(X) or (unadapted and kind == "logistic" and penalty is None)
    wideness = 1 / (1 + (_WIDE / X.shape[1]) ** 2) if cautious else 0.0
    steps, Z = _scaled(X, weights, unlabelled, wideness, single=kind == "logistic")
    if penalty is None:
        variance = np.sum(Scaler.spread(Z, weights) ** 2) if wideness else 0.0
        penalty = np.sqrt(weights.sum()) / 5 + wideness * min(variance, weights.sum() / 10)
    present, codes = np.unique(y, return_inverse=True)
    matrix, offset = np.zeros((Z.shape[1], n_classes)), np.full(n_classes, -np.inf)
    offset[present] = 0
    if len(present) > 1:
        fits = [] if kind == "lda" else [fit_logistic(Z, codes, weights, penalty)]
        fits += [] if kind == "logistic" else [_lda(Z, codes, weights)]
        matrix[:, present] = np.mean([fit.matrix for fit in fits], axis=0)
        offset[present] = np.mean([fit.offset for fit in fits], axis=0)
    return Softmax(Chain((*steps, Affine(matrix, offset))))


def column_scaler(X: Array, weights: Array | None = None, wideness: float = 0.0) -> Scaler:
    """Standardises columns. As `wideness` goes to 1, the rare ones count for less.

    A column is rare if its range is many standard deviations, as for a border pixel or an unusual
    word: its scale is deviation · (range / deviation)^(1.5 wideness). The mean variance stays 1,
    and no column's unit matters.
    """
    X, centre, spread = winsorised_with_moments(X, weights)
    scale, varies = np.where(spread > 0, spread, 1), spread > 0
    if wideness and varies.any():
        ranges: Any = X.max(axis=0) - X.min(axis=0)
        ranges = ranges.toarray() if is_sparse(X) else ranges
        rarity = (ranges[varies] / spread[varies]) ** (1.5 * wideness)
        scale[varies] *= rarity * np.sqrt(np.mean(rarity**-2))
    return Scaler(centre, scale)


def _scaled(
    X: Array, weights: Array, unlabelled: Array | None, wideness: float, single: bool
) -> tuple[tuple[Map, ...], Array]:
    """The maps in front of the linear scores, and the rows after them."""
    limit = CLIP - wideness
    if is_sparse(X):
        columns = np.flatnonzero(Scaler.spread(X, weights))
        step = SparseScaler(columns, column_scaler(X[:, columns], weights, wideness), limit)
        return (step,), step(X)
    scaler = column_scaler(X, weights, wideness)
    if unlabelled is not None:
        scaler = Scaler(scaler.centre, np.maximum(scaler.scale, robust_moments(unlabelled)[1]))
    precision = working_precision(X.size) if single and X.dtype == np.float64 else X.dtype
    return (scaler, Clip(limit)), scaler.clipped(X, limit, np.empty(X.shape, precision))


def _lda(Z: Array, y: Codes, weights: Array) -> Affine:
    """Linear discriminant analysis with a shrunk covariance, which is never built for wide rows.

    scikit-learn's takes no weights, and up to five times as long.
    """
    Z = dense(Z, "For lda, the table") if is_sparse(Z) else Z
    memberships = one_hot(y, y.max() + 1) * weights[:, None]
    means = class_means(Z, memberships.astype(Z.dtype))
    freedom = max(weights.sum() - len(means), 1)
    residuals = Z - means[y]
    residuals *= np.sqrt(weights / freedom)[:, None]
    axes, singular = principal_axes(residuals, len(Z))
    variances = singular.astype(float) ** 2
    shrinkage = shrinkage_intensity(variances, Z.shape[1], freedom)
    sphere = shrinkage * variances.sum() / Z.shape[1] if variances.sum() > 1e-12 else 1.0
    variances *= 1 - shrinkage
    matrix = (means.T - axes * (variances / (variances + sphere)) @ (axes.T @ means.T)) / sphere
    return Affine(matrix, np.log(memberships.sum(axis=0)) - np.sum(means.T * matrix, axis=0) / 2)


def fit_logistic(Z: Array, y: Codes, weights: Array, penalty: float) -> Affine:
    """The scores that minimise Σ weight · cross-entropy + penalty/2 · ‖matrix‖².

    Z is about standardised, and may be sparse or in single precision. Every code in 0..c−1 must
    occur. Two classes share one column.
    """
    n_classes, shares = int(y.max()) + 1, weights / weights.sum()
    pull, n_scores = penalty / weights.sum(), 1 if n_classes == 2 else n_classes
    cross_entropy = _binary if n_classes == 2 else _multinomial
    # Sparse rows are not centred, and the search is much slower unless the offsets make up for it.
    centre = shares @ Z if is_sparse(Z) else np.zeros(Z.shape[1])
    blocks = [(Z, y, shares)]
    if not is_sparse(Z):  # A block's scores stay in the cache.
        if Z.dtype == np.float64:
            Z = Z.astype(working_precision(len(y) * max(Z.shape[1], n_scores)), copy=False)
        blocks = [(Z[b], y[b], shares[b].astype(Z.dtype)) for b in row_blocks(len(y), 4 * n_scores)]

    def objective(flat: Array) -> tuple[float, Array]:
        parameters = flat.reshape(n_scores, -1)
        W = parameters[:, :-1]
        rounded, offsets = W.astype(Z.dtype), (parameters[:, -1] - W @ centre).astype(Z.dtype)
        value, gradient = pull * np.vdot(W, W) / 2, np.zeros(parameters.shape)
        for rows, labels, own_shares in blocks:
            scores = np.ascontiguousarray(rounded @ rows.T)
            scores += offsets[:, None]
            loss, slopes = cross_entropy(scores, labels, own_shares)
            value += loss
            gradient[:, :-1] += slopes @ rows
            gradient[:, -1] += slopes.sum(axis=1)
        gradient[:, :-1] += pull * W - gradient[:, -1:] * centre
        return value, gradient.ravel()

    start = np.zeros(n_scores * (Z.shape[1] + 1))
    best = scipy.optimize.minimize(objective, start, jac=True, method="L-BFGS-B", options=_STOPPING)
    W = best.x.reshape(n_scores, -1).T
    W = W * ([-0.5, 0.5] if n_classes == 2 else 1)
    return Affine(W[:-1], W[-1] - centre @ W[:-1])


def _binary(scores: Array, y: Codes, shares: Array) -> tuple[float, Array]:
    """The weighted loss, and its derivative by the scores, which are 1 × rows."""
    softplus = np.maximum(scores, 0) + np.log(1 + np.exp(-np.abs(scores)))
    slopes = np.exp(scores - softplus)
    slopes -= y
    slopes *= shares
    return shares @ (softplus[0] - y * scores[0]), slopes


def _multinomial(scores: Array, y: Codes, shares: Array) -> tuple[float, Array]:
    """The same for classes × rows, which it overwrites."""
    cells, own = scores.reshape(-1), y * len(y) + np.arange(len(y))
    scores -= scores.max(axis=0)
    own_scores = cells[own].astype(float)
    totals = np.exp(scores, out=scores).sum(axis=0)
    scores *= shares / totals
    cells[own] -= shares
    return shares @ (np.log(totals) - own_scores), scores


def shrinkage_intensity(eigenvalues: Array, width: int, degrees_of_freedom: float) -> float:
    """The share, from 0 to 1, to move a sample covariance towards a multiple of the identity.

    This is the oracle approximating shrinkage of Chen, Wiesel, Eldar and Hero (2010). Eigenvalues
    that are zero may be left out.
    """
    square_of_sum, sum_of_squares = eigenvalues.sum() ** 2, (eigenvalues**2).sum()
    signal = (degrees_of_freedom + 1) * (sum_of_squares - square_of_sum / width)
    return float(min((sum_of_squares + square_of_sum) / signal, 1)) if signal > 0 else 1.0
