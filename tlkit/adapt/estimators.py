"""Fitting the user's own scikit-learn estimator: cloned, seeded and weighted."""

from typing import Any

import numpy as np
import sklearn
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from tlkit.core.arrays import Array, Codes, Rng
from tlkit.core.errors import UnsuitableTask, describe
from tlkit.core.task import Labelled
from tlkit.numerics import folds_by_group, stays_sparse
from tlkit.parts import FittedClassifier, FittedRegressor, Regression
from tlkit.parts.estimators import as_input

_FOLDS = 5
_ENOUGH_ERRORS = 200  # To size intervals within a twentieth. Further folds are not fitted.


def fit_own_classifier(
    estimator: Any, X: Array, y: Codes, n_classes: int, weights: Array | None, rng: Rng
) -> FittedClassifier:
    codes, y = np.unique(y, return_inverse=True)
    estimator = estimator if len(codes) > 1 else DummyClassifier()
    sparse = _takes_sparse(estimator, X)
    return FittedClassifier(
        _fitted(estimator, X, y, weights, sparse, rng), codes, n_classes, sparse
    )


def fit_own_regressor(
    estimator: Any, X: Array, Y: Array, weights: Array | None, rng: Rng
) -> FittedRegressor:
    """A regressor of one output is fitted once for each."""
    sparse = _takes_sparse(estimator, X)
    together = Y.shape[1] > 1 and (tags := _tags(estimator)) and tags.target_tags.multi_output
    outputs = [Y] if together else list(Y.T)
    fits = tuple(_fitted(estimator, X, y, weights, sparse, rng) for y in outputs)
    return FittedRegressor(fits, sparse)


def with_intervals(
    estimator: Any, rows: Labelled, judged_on: NDArray[np.bool_] | None, rng: Rng
) -> Regression | FittedRegressor:
    """The regressor, with intervals sized by cross-validation on the rows `judged_on`.

    It has none if the rows are too few for it to spare any.
    """
    function = fit_own_regressor(estimator, rows.X, rows.y, rows.weights, rng)
    judged = np.arange(len(rows)) if judged_on is None else np.flatnonzero(judged_on)
    groups = None if rows.groups is None else rows.groups[judged]
    folds = [judged[fold] for fold in folds_by_group(len(judged), groups, _FOLDS, rng)]
    errors, held = [], []
    for fold in folds:
        kept = rows.take(np.delete(np.arange(len(rows)), fold))
        try:
            refitted = fit_own_regressor(estimator, kept.X, kept.y, kept.weights, rng)
        except UnsuitableTask:
            return function
        errors += list(rows.y[fold] - refitted(rows.X[fold]))
        held += list(fold)
        if len(held) >= _ENOUGH_ERRORS:
            break
    weights = None if rows.weights is None else rows.weights[held]
    return Regression.around(function, np.array(errors), weights)


def seeded(estimator: Any, rng: Rng) -> Any:
    """An unfitted copy, with a seed wherever the user set none."""
    copy, seed = clone(estimator), int(rng.integers(2**31))
    unset = [
        name
        for name, value in copy.get_params().items()
        if name.rpartition("__")[2] == "random_state" and value is None
    ]
    return copy.set_params(**dict.fromkeys(unset, seed))


def _fitted(
    estimator: Any, X: Array, y: NDArray[Any], weights: Array | None, sparse: bool, rng: Rng
) -> Any:
    estimator, options = seeded(estimator, rng), {}
    if weights is not None and (weights != 1).any():
        if keyword := _weights_keyword(estimator):
            options[keyword] = np.array(weights)
        else:
            X, y = _resampled(X, y, weights)
    rows = as_input(X, sparse)
    try:
        with sklearn.config_context(enable_metadata_routing=False):
            estimator.fit(rows, np.array(y), **options)
    except (ValueError, TypeError) as error:
        raise UnsuitableTask(
            f"{type(estimator).__name__} cannot be fitted on these rows ({describe(error)})."
        ) from error
    return estimator


def _resampled(X: Array, y: NDArray[Any], weights: Array) -> tuple[Array, NDArray[Any]]:
    is_one_output = y.ndim == 1 and y.dtype.kind == "f"
    rows = Labelled(X, y[:, None] if is_one_output else y, weights=weights).resampled()
    return rows.X, rows.y[:, 0] if is_one_output else rows.y


def _weights_keyword(estimator: Any) -> str | None:
    """How `fit` takes weights, if it does. In a pipeline they go to the last step."""
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        return f"{name}__{keyword}" if (keyword := _weights_keyword(last)) else None
    return "sample_weight" if has_fit_parameter(estimator, "sample_weight") else None


def _takes_sparse(estimator: Any, X: Array) -> bool:
    return stays_sparse(X) and bool((t := _tags(estimator)) and t.input_tags.sparse)


def _tags(estimator: Any) -> Any:
    return estimator.__sklearn_tags__() if hasattr(estimator, "__sklearn_tags__") else None
