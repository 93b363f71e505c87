"""The model to fall back on: one that is good on most tables and takes no notice of the target.

Its members fail in different ways under a shift. The linear ones extrapolate, a random forest keeps
sharp thresholds, and extremely randomised trees (Geurts, Ernst and Wehenkel, 2006) blur them.
"""

import math
from typing import Any

import numpy as np

from tlkit.adapt.scaling import WIDE_CLIP
from tlkit.core.arrays import Array, Codes, Rng, dense, is_sparse
from tlkit.numerics import (
    class_means,
    column_scaler,
    fit_classifier,
    fit_logistic,
    one_hot,
    sample_by_class,
    stays_sparse,
)
from tlkit.parts import Adapted, Affine, Chain, Clip, Scaler, Softmax, Trees, Vote

_WEIGHTS = {"logistic": 4, "lda": 1, "forest": 2, "extra trees": 2}
_MANY_CLASSES = 50  # Beyond this, trees cost much and add nothing.
_MOST_TREES = 32  # Of each kind.
_ROWS_FOR_A_TREE, _ROWS_FOR_ALL_TREES = 5000, 100_000
_LDA_CELLS = 2**19  # LDA learns from a sample of this size, or is left out.


def fit_unadapted(
    X: Array, y: Codes, n_classes: int, rng: Rng, weights: Array | None = None, trees: float = 1.0
) -> Any:
    """The mean probabilities of a logistic regression, LDA and two forests.

    Large sparse tables get the regression alone. `trees` is the part of their usual time that the
    forests may take, and 0 leaves them out.
    """
    X = dense(X) if is_sparse(X) and not stays_sparse(X) else X
    if is_sparse(X) or not 1 < len(np.unique(y)) == n_classes:
        return fit_classifier("logistic", X, y, n_classes, weights, unadapted=True)
    if len(y) < 2 * n_classes:
        return _nearest_prototype(X, y)
    scaler, width = column_scaler(X), X.shape[1]
    rows = scaler.clipped(X, WIDE_CLIP, np.empty_like(X))
    row_weights = np.ones(len(y)) if weights is None else weights
    scores = fit_logistic(rows, y, row_weights, 1 + width / 64)
    members: dict[str, Any] = {"logistic": Softmax(Chain((scaler, Clip(WIDE_CLIP), scores)))}
    if min(X.shape) * width <= _LDA_CELLS:
        some = sample_by_class(y, max(_LDA_CELLS // width, _ROWS_FOR_A_TREE), rng)
        members["lda"] = fit_classifier("lda", X[some], y[some], n_classes, row_weights[some])
    if trees and n_classes <= _MANY_CLASSES:
        some = sample_by_class(y, _ROWS_FOR_ALL_TREES, rng)
        members |= _forests(X[some], y[some], row_weights[some], scaler, trees, rng)
    total = sum(_WEIGHTS[name] for name in members)
    return Vote(members, {name: _WEIGHTS[name] / total for name in members})


def _forests(
    X: Array, y: Codes, weights: Array, scaler: Scaler, part: float, rng: Rng
) -> dict[str, Adapted]:
    from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier

    rows = min(len(y), _ROWS_FOR_A_TREE)
    count = math.ceil(part * min(_ROWS_FOR_ALL_TREES / rows, _MOST_TREES))
    settings: dict[str, Any] = {"min_samples_leaf": 2, "random_state": int(rng.integers(2**31))}
    settings |= {"bootstrap": True, "max_samples": rows} if rows < len(y) else {}
    # Trees work in single precision, so columns of any size are first brought near 1.
    Z = scaler.clipped(X, 1e9, np.empty(X.shape, np.float32, order="F"))
    kinds = {"forest": RandomForestClassifier, "extra trees": ExtraTreesClassifier}
    given = weights if np.ptp(weights) else None
    forests = {name: kind(count, **settings).fit(Z, y, given) for name, kind in kinds.items()}
    return {name: Adapted((scaler,), Trees.of(forest)) for name, forest in forests.items()}


def _nearest_prototype(X: Array, y: Codes) -> Softmax:
    """For about one row of each class, which shows no spread within classes.

    The log spreads of the columns are shrunk to their mean as far as chance explains them, so
    that columns in one unit count alike.
    """
    centre, spread = Scaler.moments(X)
    logs = np.log(spread[spread > 0]) if spread.any() else np.zeros(1)
    real = max(1 - 2 / (len(y) - 1) / (logs.var() + 1e-9), 0)
    scale = np.full(len(spread), np.inf)
    scale[spread > 0] = np.exp(logs.mean() + real * (logs - logs.mean()))
    scaler = Scaler(centre, scale)
    means, temperature = class_means(scaler(X), one_hot(y, y.max() + 1)), np.sqrt(X.shape[1])
    scores = Affine(means.T / temperature, -np.sum(means**2, axis=1) / 2 / temperature)
    return Softmax(Chain((scaler, scores)))
