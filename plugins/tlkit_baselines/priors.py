"""Calibration, and the correction of a classifier to other class shares.

If only the shares changed, from π to π′, the target's probabilities are the source's times π′/π.
EM finds the likeliest π′ by setting it, in turn, to the mean of the corrected probabilities.
"""

from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

from tlkit import Array, Codes, InputError, Rng, Task, stored
from tlkit.numerics import ScoringModel, balancing_bias, fit_temperature, folds_by_class

_LEAST = 1e-6  # No class is ruled out, so that a factor can always revive it.
_FOLDS, _CALIBRATION_ROUNDS, _STEPS = 3, 3, 300


@stored("recalibrated-classifier")
@attrs.frozen(eq=False)
class Recalibrated(ScoringModel):
    """The probabilities of a `model` to some `power`, times a factor for each class."""

    model: Any
    power: float
    factors: Array

    def scores(self, X: Array) -> Array:
        return np.asarray(self.power * _logs(self.model, X) + np.log(self.factors))


def corrected(learn: Callable[[Array, Codes], Any], task: Task, rng: Rng) -> Recalibrated:
    X, y = task.source.X, task.source.y
    counts, held_out = np.bincount(y), np.zeros((len(y), task.n_classes))
    for fold in folds_by_class(y, _FOLDS, rng):
        kept = ~np.isin(np.arange(len(y)), fold) | (counts[y] == 1)
        held_out[fold] = _logs(learn(X[kept], y[kept]), X[fold])
    calibrated = Recalibrated(learn(X, y), *calibration(held_out, y))
    P = calibrated.predict_proba(task.target.X)
    factors = by_em(P, counts / len(y)) if task.shares is None else holding(P, task.shares)
    return attrs.evolve(calibrated, factors=calibrated.factors * factors)


def calibration(logs: Array, y: Codes) -> tuple[float, Array]:
    """Bias-corrected temperature scaling: the best power and the best factors, in turn."""
    power, factors, shares = 1.0, np.ones(logs.shape[1]), np.bincount(y) / len(y)
    for _ in range(_CALIBRATION_ROUNDS):
        power = 1 / fit_temperature(logs + np.log(factors) / power, y)
        factors = holding(np.exp(power * (logs - logs.max(axis=1, keepdims=True))), shares)
    return power, factors


def by_em(P: Array, shares: Array) -> Array:
    """The factors π′/π. One imagined row with the source's `shares` keeps each above zero."""
    factors = np.ones(len(shares))
    for _ in range(_STEPS):
        totals = factors * (1 / (P @ factors) @ P)
        factors = (totals + shares) / (len(P) + 1) / shares
    return factors


def holding(P: Array, shares: Array) -> Array:
    """The factors under which the mean probabilities equal the `shares`. None is 0 or infinite."""
    return balancing_bias(P + _LEAST**10, shares + _LEAST, firmness=1, steps=_STEPS)


def _logs(model: Any, X: Array) -> Array:
    if not hasattr(model, "predict_proba"):
        raise InputError("prior-em needs a classifier that gives probabilities.")
    return np.asarray(np.log(model.predict_proba(X) + _LEAST))
