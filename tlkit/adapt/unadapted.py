"""The model to fall back on: one that is good on most tables and takes no notice of the target."""

import math
from typing import Any

import numpy as np

from tlkit.core.arrays import Array, Codes, Rng, dense, is_sparse
from tlkit.numerics import CLIP, column_scaler, fit_classifier, fit_logistic, stays_sparse
from tlkit.parts import Adapted, Chain, Clip, Scaler, Softmax, Trees, Vote

_WIDE, _MANY_CLASSES = 128, 50  # Beyond these a forest costs much and adds nothing.
_MOST_TREES = 100
_ROWS_FOR_A_TREE, _ROWS_FOR_ALL_TREES = 5000, 200_000


def fit_unadapted(
    X: Array, y: Codes, n_classes: int, rng: Rng, weights: Array | None = None, trees: float = 1.0
) -> Any:
    """The mean probabilities of a logistic regression and a random forest.

    Wide or sparse tables, and those with very many classes, get the regression alone. `trees` is
    the part of its usual time that the forest may take, and 0 leaves it out too.
    """
    X = dense(X) if is_sparse(X) and not stays_sparse(X) else X
    if is_sparse(X) or X.shape[1] > _WIDE or not 1 < len(np.unique(y)) == n_classes:
        return fit_classifier("logistic", X, y, n_classes, weights, unadapted=True)
    scaler = column_scaler(X)
    row_weights = np.ones(len(y)) if weights is None else weights
    rows = scaler.clipped(X, CLIP, np.empty_like(X))
    scores = fit_logistic(rows, y, row_weights, 1 + X.shape[1] / 64)
    linear = Softmax(Chain((scaler, Clip(CLIP), scores)))
    if not trees or not suits_a_forest(X, n_classes):
        return linear
    members = {"logistic": linear, "forest": _forest(X, y, weights, scaler, trees, rng)}
    return Vote(members, dict.fromkeys(members, 0.5))


def suits_a_forest(X: Array, n_classes: int) -> bool:
    return not stays_sparse(X) and X.shape[1] <= _WIDE and n_classes <= _MANY_CLASSES


def _forest(
    X: Array, y: Codes, weights: Array | None, scaler: Scaler, part: float, rng: Rng
) -> Adapted:
    from sklearn.ensemble import RandomForestClassifier

    rows = min(len(y), _ROWS_FOR_A_TREE)
    count = min(math.ceil(part * _ROWS_FOR_ALL_TREES / rows), _MOST_TREES)
    forest = RandomForestClassifier(
        count, min_samples_leaf=2, max_samples=rows, random_state=int(rng.integers(2**31))
    )
    # Trees work in single precision, so columns of any size are first brought near 1.
    Z = scaler.clipped(X, 1e9, np.empty(X.shape, np.float32))
    return Adapted((scaler,), Trees.of(forest.fit(Z, y, weights)))
