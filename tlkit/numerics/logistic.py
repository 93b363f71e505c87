"""Logistic regression by L-BFGS, with scikit-learn's objective and stopping rule.

scikit-learn's takes several times as long.
"""

from typing import Any

import numpy as np
import scipy

from tlkit.core.arrays import Array, Codes, is_sparse
from tlkit.numerics.blocks import row_blocks, working_precision
from tlkit.numerics.projections import Affine

_STOPPING: Any = {"gtol": 1e-4, "ftol": 1e-14, "maxiter": 1000}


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
