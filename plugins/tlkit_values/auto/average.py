"""The members' weighted average in the target, before any of its labels is seen."""

from typing import Self

import attrs
import numpy as np

from tlkit import Array
from tlkit_values.auto.members import Member, averaging_weights

_LABEL_SHIFT = 0.7  # How far the mean value moves if it does, in the source's standard deviations.


@attrs.frozen(eq=False)
class Average:
    """The model level + Σⱼ weightsⱼ (memberⱼ − meansⱼ), of standardised values.

    `means` are the members' in the target, and `error_products` are the mean products of their
    errors on the source.
    """

    members: list[Member]
    weights: Array
    means: Array
    level: float
    error_products: Array
    random_variance: float

    @classmethod
    def of(cls, members: list[Member], n_target: int) -> Self:
        """`n_target` is 0 unless the target's rows are a random sample."""
        weights, errors = averaging_weights(members), np.array([m.errors for m in members])
        predictions = np.array([m(m.features.task.target.X) for m in members])
        means, products = predictions.mean(axis=1), errors @ errors.T / errors.shape[1]
        random = float(weights @ [m.random_variance for m in members])
        shift = float(weights @ means)
        bias = weights @ ([m.bias_variance for m in members] + (means - shift) ** 2)
        share = _true_share(shift, bias, 1 / n_target + 1 / errors.shape[1]) if n_target else 1
        return cls(members, weights, means, share * shift, products, random)

    @property
    def loss(self) -> float:
        """Its mean squared error on held-out source rows."""
        return float(self.weights @ self.error_products @ self.weights)

    def on_shots(self) -> Array:
        """Shots × members: each one's predictions, about its mean."""
        predictions = [m(m.features.task.shots.X) for m in self.members if m.features.task.shots]
        return np.column_stack(predictions) - self.means


def _true_share(shift: float, bias_variance: float, sampling_variance: float) -> float:
    """How much of a shift of the mean prediction is a shift of the values, rather than a bias.

    This is its posterior mean, if the values are as likely to have shifted as not.
    """
    true = np.array([0, _LABEL_SHIFT**2]) + sampling_variance
    total = true + bias_variance
    logs = -(shift**2 / total + np.log(total)) / 2
    return float(np.average(true / total, weights=np.exp(logs - logs.max())))
