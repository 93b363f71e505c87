"""The members' average, and a Gaussian process on what it gets wrong in the shots.

The target's function is a mixture of the source's models plus a correction. The correction's
kernel has a term for each way in which a model fails to carry over: an offset, a gain, a slope,
the coefficients that the source left uncertain, and any coefficients at all. A few rows cannot tell
the mixture or those terms' sizes, so many are drawn and averaged by their evidence.
"""

from typing import NamedTuple, Self

import attrs
import numpy as np
from scipy.special import softmax

from tlkit import Array, Rng
from tlkit.numerics import unit_rows
from tlkit_values.members import Member, Representation, averaging_weights

_LABEL_SHIFT = 0.7  # How far the mean value moves if it does, in the source's standard deviations.
_FEW_ROWS = 5  # What so few target rows say of their distribution counts for half.
# The prior's medians for the terms and for the least noise, as shares of the values' variance. Only
# their order of size matters, since the draws span a factor of a thousand either way.
_OFFSET, _GAIN, _SLOPE, _FLOOR = 0.05, 0.15, 0.01, 0.005
_COEFFICIENTS = 0.0005  # The same for any coefficients, as a share of ridge's prior variance.
_TILT = 8.0  # The widest spread of the logarithms of the models' weights in a draw.
_TAILS = 4  # Degrees of freedom of the noise.
# Rows that are weighed in each round, and the draws that go into it: the best of the round before.
MOST_SHOTS = 600
_ROUNDS = (40, 768), (150, 32), (MOST_SHOTS, 4)


@attrs.frozen(eq=False)
class Correction:
    """The model intercept + Σ (features(x) − their centre) · coefficients, over its `terms`.

    `errors` are those of held-out rows, and `weights` are the members' shares.
    """

    intercept: float
    terms: list[tuple[Representation, Array]]
    errors: Array
    weights: Array


@attrs.frozen(eq=False)
class Average:
    """The model level + slope · Σⱼ weightsⱼ (memberⱼ − its mean), of standardised values.

    `error_products` are the mean products of the members' errors on the source.
    """

    members: list[Member]
    weights: Array
    level: float
    slope: float
    error_products: Array
    random_variance: float

    @classmethod
    def of(cls, members: list[Member], n_spectra: int) -> Self:
        """Given a random sample of the target's spectra, changes of mean and spread count in part.

        Spectra mostly shift with their instrument. A table's shift is believed in full, since it
        mostly comes from its population. In the level, a member counts for less the larger its
        bias may be.
        """
        weights, errors = averaging_weights(members), np.array([m.errors for m in members])
        products, slope = errors @ errors.T / errors.shape[1], 1.0
        means, biases = np.array([(m.mean, m.bias_variance) for m in members]).T
        random = float(weights @ [m.random_variance for m in members])
        precisions = weights / (biases + 0.01)
        level = float(np.average(means, weights=precisions))
        if n_spectra:
            bias = np.average(biases + (means - level) ** 2, weights=precisions)
            level *= _true_share(level, bias, 1 / n_spectra + 1 / errors.shape[1])
        if n_spectra and not members[0].features.task.pairs:
            # The values cause the spectra, so a regression understates a shift of their mean. And
            # the larger the random error, the less of a change in spread is the values' own.
            loss, reliability = weights @ products @ weights, n_spectra / (n_spectra + _FEW_ROWS)
            level *= 1 + reliability**2 * min(loss, 1)
            variances = [np.var(m.features.task.target.X @ m.coefficients) for m in members]
            growth = reliability * (weights @ variances) / max(1 - loss, 0.01) + 1 - reliability
            slope = growth ** (-0.4 * random / (random + 0.05))
        return cls(members, weights, level, slope, products, random)

    def terms(self, weights: Array) -> list[tuple[Representation, Array]]:
        """Those of a `Correction` that mixes the members with these weights."""
        shares = zip(self.members, self.slope * weights, strict=True)
        return [(member.features, share * member.coefficients) for member, share in shares]

    def uncorrected(self) -> Correction:
        errors = self.weights @ [member.errors for member in self.members]
        return Correction(self.level, self.terms(self.weights), errors, self.weights)


def _true_share(shift: float, bias_variance: float, sampling_variance: float) -> float:
    """How much of a shift of the mean prediction is a shift of the values, rather than a bias.

    This is its posterior mean, if the values are as likely to have shifted as not.
    """
    true = np.array([0, _LABEL_SHIFT**2]) + sampling_variance
    total = true + bias_variance
    return float(softmax(-(shift**2 / total + np.log(total)) / 2) @ (true / total))


class Draws(NamedTuple):
    """For each draw: the models' weights in the mean, the kernel terms' sizes, and the noise."""

    mixtures: Array
    sizes: Array
    noises: Array


def correct(average: Average, y: Array, zero: float | None, rng: Rng) -> Correction:
    """`y` are the shots' standardised values, and `zero` is where 0 lies, if none is below it."""
    members = average.members
    answers = np.column_stack([m.features.centred_shots @ m.coefficients for m in members])
    answers *= average.slope
    # Each line is a + b · the average. A gain turns about zero, and a slope about the mean.
    gain = (1, 0) if zero is None else (average.level - zero, 1)
    forms = unit_rows(np.array([(1.0, 0), gain, (0, 1)]))
    lines = forms @ [np.ones(len(y)), answers @ average.weights]
    # Each other term is X C Xᵀ, for the shots' features X and a covariance C. This holds X C.
    doubts = [(member.uncertain_in, member.covariance) for member in members]
    linear = [(features, C(features.centred_shots)) for features, C in doubts]
    linear += [(features, C.rest * features.centred_shots) for features, C in doubts]
    kernels = np.array(
        [np.outer(line, line) for line in lines] + [XC @ f.centred_shots.T for f, XC in linear]
    )
    draws, weights = _prior_draws(average, y, rng), np.ones(_ROUNDS[0][1])
    for count, kept in _ROUNDS:
        best, part = np.argsort(-weights, kind="stable")[:kept], slice(count)
        draws = Draws(*(field[best] for field in draws))
        given = kernels[:, part, part], y[part] - average.level, answers[part]
        weights, duals, errors, surprises = weigh_draws(draws, *given)
        if count >= len(y):
            break
    # As under Student's t, a row that the others cannot explain counts for less.
    outlying = (_TAILS + surprises) / (_TAILS + 1)
    weights, duals, _, _ = weigh_draws(draws, *given, outlying.clip(1))
    of_lines, of_linear = np.split((draws.sizes.T * weights) @ duals, [len(lines)])
    (offset, slope), mixture = np.sum(of_lines * lines, axis=1) @ forms, weights @ draws.mixtures
    terms = average.terms(mixture + slope * average.weights)
    terms += [(features, dual @ XC) for (features, XC), dual in zip(linear, of_linear, strict=True)]
    return Correction(average.level + offset, terms, errors, mixture)


def _prior_draws(average: Average, y: Array, rng: Rng) -> Draws:
    count = _ROUNDS[0][1]

    def around(*medians: float, width: float = 1.8) -> Array:
        logs: Array = width * rng.standard_t(5, (count, len(medians))).clip(-5, 5)
        return np.exp(logs) * medians

    tilts = _TILT * rng.random((count, 1)) * rng.standard_normal((count, len(average.members)))
    mixtures = average.weights * np.exp(tilts)
    mixtures /= mixtures.sum(axis=1, keepdims=True)
    sizes = around(_OFFSET, _GAIN, _SLOPE), mixtures * around(1.0), mixtures * around(_COEFFICIENTS)
    losses = np.einsum("si,ij,sj->s", mixtures, average.error_products, mixtures)[:, None]
    noises = losses * around(1.0, width=0.7) + around(_FLOOR)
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
    residuals, inverses = y - draws.mixtures @ models.T, np.linalg.inv(K)
    duals = (inverses @ residuals[:, :, None])[:, :, 0]
    precisions = np.abs(inverses[:, rows, rows])  # Of each row, given all the others.
    evidence = -(np.abs(np.sum(duals * residuals, axis=1)) + np.linalg.slogdet(K)[1]) / 2
    # Leaving a row out also takes its share of the evidence away.
    squares = duals**2 / precisions
    without = softmax(evidence[:, None] + (squares - np.log(precisions)) / 2, axis=0)
    errors = np.sum(without * duals / precisions, axis=0)
    return softmax(evidence), duals, errors, errors**2 / np.sum(without / precisions, axis=0)
