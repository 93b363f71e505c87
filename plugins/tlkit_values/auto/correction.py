"""The members' average, and a Gaussian process on what it gets wrong in the shots.

The target's function is a mixture of the source's models plus a correction. The correction's
kernel has a term for each way in which a model fails to carry over: an offset, a gain, a slope,
and the coefficients that the source left uncertain. A few rows cannot tell the mixture or those
terms' sizes, so many are drawn and averaged by their evidence.
"""

from typing import Self

import attrs
import numpy as np

from tlkit import Array, Codes, Rng
from tlkit.numerics import KernelRidge, unit_rows
from tlkit_values.auto.members import Member, Posterior, averaging_weights

_LABEL_SHIFT = 0.7  # How far the mean value moves if it does, in the source's standard deviations.
# The prior's medians for the terms and for the least noise, as shares of the values' variance. Only
# their order of size matters, since the draws span a factor of a thousand either way.
_OFFSET, _GAIN, _SLOPE, _FLOOR = 0.05, 0.15, 0.01, 0.005
_TILT = 8.0  # The widest spread of the logarithms of the models' weights in a draw.
_TAILS = 4  # Degrees of freedom of the noise.
# Rows that are weighed in each round, and the draws that go into it: the best of the round before.
MOST_SHOTS = 600
_ROUNDS = (40, 768), (150, 32), (MOST_SHOTS, 4)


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
    def of(cls, members: list[Member], n_spectra: int) -> Self:
        """Given a random sample of the target's spectra, a shift of the mean is believed in part.

        Spectra mostly shift with their instrument. A table's shift is believed in full, since it
        mostly comes from its population.
        """
        weights, errors = averaging_weights(members), np.array([m.errors for m in members])
        predictions = np.array([m(m.features.task.target.X) for m in members])
        means, products = predictions.mean(axis=1), errors @ errors.T / errors.shape[1]
        random = float(weights @ [m.random_variance for m in members])
        shift = float(weights @ means)
        bias = weights @ ([m.bias_variance for m in members] + (means - shift) ** 2)
        share = _true_share(shift, bias, 1 / n_spectra + 1 / errors.shape[1]) if n_spectra else 1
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


@attrs.frozen(eq=False)
class Correction:
    """An intercept, and coefficients of the centred members and of each one's centred features.

    `errors` are those of the shots, each left out in turn, and `weights` are the models' shares.
    """

    intercept: float
    of_members: Array
    of_features: list[tuple[Posterior, Array]]
    errors: Array
    weights: Array


@attrs.frozen(eq=False)
class Draws:
    """For each draw: the models' weights in the mean, the kernel terms' sizes, and the noise."""

    mixtures: Array
    sizes: Array
    noises: Array

    def take(self, chosen: Codes) -> Self:
        return type(self)(self.mixtures[chosen], self.sizes[chosen], self.noises[chosen])


def correct(average: Average, y: Array, zero: float | None, rng: Rng) -> Correction:
    """`y` are the shots' standardised values, and `zero` is where 0 lies, if none is below it."""
    answers, posteriors = average.on_shots(), [member.posterior for member in average.members]
    # Each line is a + b · the average. A gain turns about zero, and a slope about the mean.
    gain = (1, 0) if zero is None else (average.level - zero, 1)
    terms = unit_rows(np.array([(1.0, 0), gain, (0, 1)]))
    lines = terms @ [np.ones(len(y)), answers @ average.weights]
    rows = [posterior.centred_shots() for posterior in posteriors]
    uncertain = [posterior.covariance(X) for posterior, X in zip(posteriors, rows, strict=True)]
    kernels = np.array(
        [np.outer(line, line) for line in lines]
        + [U @ X.T for U, X in zip(uncertain, rows, strict=True)]
    )
    draws, weights = _prior_draws(average, y, rng), np.ones(_ROUNDS[0][1])
    for count, kept in _ROUNDS:
        draws, part = draws.take(np.argsort(-weights, kind="stable")[:kept]), slice(count)
        given = kernels[:, part, part], y[part] - average.level, answers[part]
        weights, duals, errors, surprises = weigh_draws(draws, *given)
        if count >= len(y):
            break
    # As under Student's t, a row that the others cannot explain counts for less.
    outlying = (_TAILS + surprises) / (_TAILS + 1)
    weights, duals, _, _ = weigh_draws(draws, *given, outlying.clip(1))
    by_term = (draws.sizes.T * weights) @ duals
    (offset, slope), mixture = np.sum(by_term[:3] * lines, axis=1) @ terms, weights @ draws.mixtures
    of_features = [(p, a @ U) for p, a, U in zip(posteriors, by_term[3:], uncertain, strict=True)]
    of_members = mixture + slope * average.weights
    return Correction(average.level + offset, of_members, of_features, errors, mixture)


def _prior_draws(average: Average, y: Array, rng: Rng) -> Draws:
    count = _ROUNDS[0][1]

    def around(median: float, width: float = 1.8) -> Array:
        logs: Array = width * rng.standard_t(5, (count, 1)).clip(-5, 5)
        return median * np.exp(logs)

    tilts = _TILT * rng.random((count, 1)) * rng.standard_normal((count, len(average.members)))
    mixtures = average.weights * np.exp(tilts)
    mixtures /= mixtures.sum(axis=1, keepdims=True)
    sizes = [*map(around, (_OFFSET, _GAIN, _SLOPE)), mixtures * around(1.0)]
    losses = np.einsum("si,ij,sj->s", mixtures, average.error_products, mixtures)[:, None]
    noises = losses * around(1.0, 0.7) + around(_FLOOR)
    draws = Draws(mixtures, np.hstack(sizes), noises)
    # Some draws allow for values of quite another size, such as those in other units.
    far, excess = slice(count // 10), max(y.var() / 4, 1)
    draws.sizes[far] *= excess
    draws.noises[far] *= excess
    draws.sizes[far, [0, 2]] += [(y.mean() - average.level) ** 2, excess - 1]
    return draws


def weigh_draws(
    draws: Draws, kernels: Array, y: Array, models: Array, outlying: Array | float = 1.0
) -> tuple[Array, Array, Array, Array]:
    """Each draw's weight and K⁻¹(y − mean); each row's held-out error and squared z-score."""
    K, rows = np.tensordot(draws.sizes, kernels, axes=1), np.arange(len(y))
    K[:, rows, rows] += draws.noises * outlying + 1e-9 * np.abs(K[:, rows, rows])
    residuals, ridge = (
        y - draws.mixtures @ models.T,
        KernelRidge(np.linalg.inv(K).astype(float, copy=False)),
    )
    duals, precisions = ridge.weights(residuals[:, :, None])[:, :, 0], ridge.precisions[:, :, 0]
    evidence = -(np.abs(np.sum(duals * residuals, axis=1)) + np.linalg.slogdet(K)[1]) / 2
    # Leaving a row out also takes its share of the evidence away.
    squares = duals**2 / precisions
    without = _normalised(evidence[:, None] + (squares - np.log(precisions)) / 2)
    errors = np.sum(without * duals / precisions, axis=0)
    return _normalised(evidence), duals, errors, errors**2 / np.sum(without / precisions, axis=0)


def _normalised(logs: Array) -> Array:
    weights = np.exp(logs - logs.max(axis=0))
    shares: Array = weights / weights.sum(axis=0)
    return shares
