"""What the source's models say of the target together, before any of its labels is seen."""

from typing import Self

import attrs
import numpy as np

from tlkit import Array
from tlkit_values.experts import Expert, trust

_OTHER_POPULATION = 0.7  # How far another population's mean value lies, in source deviations.
_FEW = 5  # What so few target rows say of their distribution counts for half.


@attrs.frozen(eq=False)
class Consensus:
    """The model level + Σⱼ weightsⱼ · slope · (expertⱼ − meansⱼ), of values in source deviations.

    `products` are the mean products of the experts' errors on the source, and `unsettled` is the
    square of how far the level may be out.
    """

    experts: list[Expert]
    weights: Array
    means: Array
    slope: float
    level: float
    products: Array
    scatter: float
    unsettled: float

    @classmethod
    def of(cls, experts: list[Expert], n_target: int, is_spectral: bool) -> Self:
        """`n_target` is 0 unless the rows of the views' target are a random sample."""
        weights, errors = trust(experts), np.array([expert.errors for expert in experts])
        answers = np.array([expert(expert.view.task.target.X) for expert in experts])
        means, products = answers.mean(axis=1), errors @ errors.T / errors.shape[1]
        loss, scatter = weights @ products @ weights, weights @ [e.scatter for e in experts]
        drifts = np.array([expert.drift for expert in experts])
        sure = weights * [expert.knows_level for expert in experts] / (drifts + 0.01) + 1e-300
        moved = np.average(means, weights=sure)
        drift = np.average(drifts + (means - moved) ** 2, weights=sure)
        level, slope = moved, 1.0
        if n_target:
            level *= _real_share(moved, drift, 1 / n_target + 1 / errors.shape[1])
        if is_spectral and n_target and not experts[0].view.task.pairs:
            # The values cause the spectra, so a regression understates a move of their mean. And
            # the more the models scatter, the less of a change in their spread is the values'.
            explained, sureness = max(1 - loss, 0.01), n_target / (n_target + _FEW)
            spread = sureness * weights @ answers.var(axis=1) + (1 - sureness) * explained
            level *= 1 + sureness**2 * min(loss, 1)
            slope = (explained / spread) ** (0.4 * scatter / (scatter + 0.05))
        return cls(
            experts, weights, means, slope, level, products, float(scatter), moved**2 + drift
        )

    @property
    def loss(self) -> float:
        """Its mean squared error on held-out source rows."""
        return float(self.weights @ self.products @ self.weights)

    def on_shots(self) -> Array:
        """Shots × experts: each one's answers, about its mean."""
        answers = [e(e.view.task.shots.X) for e in self.experts if e.view.task.shots]
        return self.slope * (np.column_stack(answers) - self.means)


def _real_share(moved: float, drift: float, sampling: float) -> float:
    """How much of a move of the mean prediction is a move of the values, rather than an error.

    The target's samples are as likely to be from the source's population as from another.
    """
    real = np.array([0, _OTHER_POPULATION**2]) + sampling
    logs = -(moved**2 / (real + drift) + np.log(real + drift)) / 2
    return float(np.average(real / (real + drift), weights=np.exp(logs - logs.max())))
