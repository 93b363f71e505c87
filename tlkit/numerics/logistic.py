"""Logistic regression by L-BFGS, with scikit-learn's objective and stopping rule.

scikit-learn's takes 1.5 to 2.5 times as long, and its import longer than a small fit in the shell.
"""

import numpy as np

from tlkit.core.arrays import Array, Codes, is_sparse
from tlkit.numerics.lbfgs import minimise
from tlkit.numerics.projections import Affine

_TOLERANCE = 1e-4


def fit_logistic(Z: Array, y: Codes, weights: Array, penalty: float) -> Affine:
    """The scores that minimise Σ weight · cross-entropy + penalty/2 · ‖matrix‖².

    Z is about standardised, and may be sparse or in single precision. Every code in 0..c−1 must
    occur. Two classes share one column.
    """
    n_classes, shares = int(y.max()) + 1, weights / weights.sum()
    pull = penalty / weights.sum()
    cross_entropy = _binary if n_classes == 2 else _multinomial
    # Sparse rows are not centred, and the search is much slower unless the offsets make up for it.
    centre = shares @ Z if is_sparse(Z) else np.zeros(Z.shape[1])

    def objective(flat: Array) -> tuple[float, Array]:
        parameters = flat.reshape(-1, Z.shape[1] + 1)
        W = parameters[:, :-1]
        offsets = parameters[:, -1:] - W @ centre[:, None]
        losses, slopes = cross_entropy(np.add((Z @ W.T.astype(Z.dtype)).T, offsets, order="C"), y)
        slopes *= shares
        totals = slopes.sum(axis=1, keepdims=True)
        by_column = (Z.T @ slopes.astype(Z.dtype).T).T - totals * centre + pull * W
        gradient = np.hstack([by_column, totals])
        return shares @ losses + pull * np.vdot(W, W) / 2, gradient.ravel()

    start = np.zeros((1 if n_classes == 2 else n_classes) * (Z.shape[1] + 1))
    W = minimise(objective, start, _TOLERANCE).reshape(-1, Z.shape[1] + 1).T * (
        [-0.5, 0.5] if n_classes == 2 else 1
    )
    return Affine(W[:-1], W[-1] - centre @ W[:-1])


def _binary(scores: Array, y: Codes) -> tuple[Array, Array]:
    """Each row's loss, and its derivative by the scores, which are 1 × rows."""
    softplus = np.maximum(scores, 0) + np.log(1 + np.exp(-np.abs(scores)))
    return softplus[0] - y * scores[0], np.exp(scores - softplus) - y


def _multinomial(scores: Array, y: Codes) -> tuple[Array, Array]:
    """The same for classes × rows."""
    own = y, np.arange(len(y))
    scores -= scores.max(axis=0)
    slopes = np.exp(scores)
    totals = slopes.sum(axis=0)
    slopes /= totals
    slopes[own] -= 1
    return np.log(totals) - scores[own], slopes
