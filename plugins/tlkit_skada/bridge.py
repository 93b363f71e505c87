"""Calling skada, and keeping its conventions and side effects away from the user."""

import contextlib
import warnings
from collections.abc import Callable, Iterator
from typing import Any, Self

import attrs
import numpy as np
import sklearn
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline

from tlkit import Array, Codes, InputError, Rng, Task, UnsuitableTask, stored
from tlkit.numerics import unit_rows
from tlkit.parts import Adapted, Chain, FittedClassifier, Remembered, Scaler

_TARGET = -2  # skada's name for the target. Sources count from 1.
_MASKED = -1  # Its label for a row without one. It gets label codes, which are never negative.
_LARGEST_EXPONENT = 200  # Doubles end at 700, and Sinkhorn's scalings need room too.


@stored("skada-pipeline")
@attrs.frozen(eq=False)
class OnTarget:
    """A fitted pipeline, which is told that all rows are the target's."""

    name: str
    pipeline: Any

    def predict(self, X: Array) -> Array:
        return self._asking(self.pipeline.predict)(X)

    @property
    def predict_proba(self) -> Callable[[Array], Array]:
        return self._asking(self.pipeline.predict_proba)

    def _asking(self, method: Callable[..., Array]) -> Callable[[Array], Array]:
        def ask(X: Array) -> Array:
            with _skada(self.name):
                return method(X, sample_domain=np.full(len(X), _TARGET))

        return ask


class WeightsOfMeanOne(BaseEstimator):  # type: ignore[misc]
    """Fits an estimator. Density ratios can all be tiny, which would only raise its penalty."""

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def fit(self, X: Array, y: Codes, sample_weight: Array) -> Self:
        weights = sample_weight / sample_weight.mean()
        self.estimator_ = clone(self.estimator).fit(X, y, sample_weight=weights)
        return self


def fit_skada(solver: Any, task: Task, rng: Rng) -> Adapted | Remembered:
    """Fit what a `Bridged` solver builds. skada only ever sees copies of the rows."""
    steps = [Scaler.fit(np.vstack([task.source.X, task.target.X]))] if solver.standardise else []
    if (factor := solver.row_factor(task.map_rows(Chain(steps)))) != 1:
        steps.append(Scaler.times(factor))
    seen = task.map_rows(Chain(steps))
    y = np.r_[task.source.y, np.full(len(task.target), _MASKED)]
    domains = np.where(y == _MASKED, _TARGET, 1)
    if solver.separates_sources and task.source.origins is not None:
        domains[: len(task.source)] += np.unique(task.source.origins, return_inverse=True)[1]
    with _skada(solver.name):
        fitted = solver.build(seen, rng)
        fitted.fit(np.vstack([seen.source.X, seen.target.X]), y, sample_domain=domains)
    last = estimator = _last_classifier(fitted)
    if solver.maps_target and isinstance(fitted, Pipeline):
        estimator = OnTarget(solver.name, fitted)
    head = FittedClassifier(estimator, last.classes_, task.n_classes, knows_codes=True)
    if not getattr(solver, "own_labels", False):
        return Adapted(steps, head)
    received = getattr(fitted[0].base_estimator_, solver.received)
    shares = unit_rows(received, order=1)
    return Remembered.of(task.target.X, shares, task.n_classes, lambda _: Adapted(steps, head))


def entropy_weight(task: Task, share: float, metric: str, norm: str | None = None) -> float:
    """A `share` of the median cost, but enough that exp(−cost / weight) leaves no row all zeros."""
    import ot

    costs = ot.utils.cost_normalization(ot.dist(task.source.X, task.target.X, metric), norm)
    loneliest = max(costs.min(axis=0).max(), costs.min(axis=1).max())
    return float(max(share * np.median(costs), loneliest / _LARGEST_EXPONENT)) or 1.0


def _last_classifier(fitted: Any) -> Any:
    last = fitted[-1] if isinstance(fitted, Pipeline) else fitted
    # Not DASVM itself, whose probabilities would come from its first classifier.
    for attribute in "estimator_", "base_estimator_":
        if type(last).__module__.startswith("skada") and getattr(last, attribute, None) is not None:
            last = getattr(last, attribute)
            break
    return last.estimator_ if isinstance(last, WeightsOfMeanOne) else last


@contextlib.contextmanager
def _skada(name: str) -> Iterator[None]:
    """skada with its settings confined, each warning once, and its failures named.

    Importing skada turns on scikit-learn's metadata routing for good. Leaving here undoes that.
    """
    with (
        sklearn.config_context(enable_metadata_routing=True),
        warnings.catch_warnings(record=True) as caught,
    ):
        warnings.simplefilter("always")
        # Its neighbour search gives each row a class of its own, on purpose.
        warnings.filterwarnings("ignore", "The number of unique classes")
        # After this warning, Sinkhorn's algorithm returns a plan that means nothing.
        warnings.filterwarnings("error", "Warning: numerical errors")
        try:
            yield
        except InputError:
            raise
        except (ValueError, UserWarning) as error:  # Mostly a singular matrix, or NaN from one.
            cause = str(error).partition("\n")[0]
            raise UnsuitableTask(
                f"{name} breaks down with these rows and settings: {cause}"
            ) from error
    for message in dict.fromkeys(str(warning.message) for warning in caught):
        warnings.warn(f"{name}: {message}", UserWarning, stacklevel=3)
