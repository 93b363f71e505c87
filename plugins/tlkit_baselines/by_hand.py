"""The reference: scikit-learn's models as a careful user sets them up, kept as tlkit's parts."""

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge, RidgeCV

from tlkit import Array, Codes, Task
from tlkit.parts import Affine, Chain, Regression, Scaler, Softmax, Trees, Vote

_SPECTRUM = 100  # With so many columns or more, all share one scale.
_TREES, _EPO_RANK = 100, 4


def for_classes(X: Array, y: Codes, weights: Array | None = None) -> Vote:
    """Every code up to the largest must occur."""
    scaler = Scaler.fit(X)
    linear = LogisticRegression(max_iter=1000).fit(scaler(X), y, weights)
    matrix, offset = linear.coef_.T, linear.intercept_
    if len(offset) == 1:  # Of two classes, it scores only the second.
        matrix, offset = matrix * [0, 1], offset * [0, 1]
    forest = RandomForestClassifier(_TREES, min_samples_leaf=2, random_state=0).fit(X, y, weights)
    scores = Chain([scaler, Affine(np.ascontiguousarray(matrix), offset)])
    members = {"logistic": Softmax(scores), "forest": Trees.of(forest)}
    return Vote(members, dict.fromkeys(members, 0.5))


def pooling(task: Task) -> Vote:
    if task.shots is None:
        return for_classes(task.source.X, task.source.y)
    return for_classes(*_with_shots(task, 0.5))


def for_values(task: Task) -> Regression:
    """Its intervals describe the source."""
    X, Y = task.source.X, task.source.y
    spread = Scaler.spread(X)
    if len(spread) >= _SPECTRUM:
        spread = np.full_like(spread, np.sqrt(np.mean(spread**2)))
    scaler = Scaler(X.mean(axis=0), np.where(spread > 0, spread, np.inf))
    moved = np.zeros((0, len(spread)))  # The directions in which the pairs differ most.
    if task.pairs is not None:
        differences = scaler(task.pairs.target) - scaler(task.pairs.source)
        moved = np.linalg.svd(differences, full_matrices=False)[2][:_EPO_RANK]

    def prepared(rows: Array) -> Array:
        return (Z := scaler(rows)) - Z @ moved.T @ moved

    penalties = np.logspace(-9, 2, 34) * X.size / 10
    ridge = chosen = RidgeCV(penalties, alpha_per_target=True).fit(prepared(X), Y)
    if task.shots is not None:
        X, Y, weights = _with_shots(task, 1.0)
        ridge = Ridge(chosen.alpha_).fit(prepared(X), Y, weights / weights.mean())
    matrix = ridge.coef_.reshape(Y.shape[1], -1).T
    line = Affine(np.ascontiguousarray(matrix - moved.T @ (moved @ matrix)), ridge.intercept_)
    errors = np.sqrt(-np.atleast_1d(chosen.best_score_))
    return Regression(Chain([scaler, line]), errors, float(len(task.source)))


def _with_shots(task: Task, share: float) -> tuple[Array, Codes, Array]:
    """Rows, labels and weights, by which the shots weigh that `share` of the source."""
    source, shots = task.source, task.shots
    assert shots is not None
    weights = np.repeat([1, share * len(source) / len(shots)], [len(source), len(shots)])
    return np.r_[source.X, shots.X], np.r_[source.y, shots.y], weights
