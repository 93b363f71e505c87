"""A Gaussian process on what the source's models get wrong in the labelled target rows.

The target's function is a mixture of the source's models plus a correction. The correction's
kernel has a term for each way in which a model fails to carry over: an offset, a gain, a slope,
the models' disagreement, the coefficients that the source left in doubt, and any coefficients at
all. A few rows cannot tell those terms' sizes, so many are drawn and averaged by their evidence.
"""

from typing import Self

import attrs
import numpy as np

from tlkit import Array, Codes, Rng
from tlkit_values.consensus import Consensus

# The prior's medians. Those of the offset, gain, slope, linear term and floor of the noise are
# shares of the variance of the source's values, and the others are factors.
_OFFSET, _GAIN, _SLOPE, _LINEAR, _FLOOR = 0.05, 0.15, 0.01, 0.002, 0.005
_UNSETTLED, _DISAGREEMENT, _POSTERIOR, _PRIOR = 0.2, 0.5, 1.0, 0.0005
_TILT = 8.0  # The widest spread of the logarithms of the models' weights in a draw.
_TAILS = 4  # Degrees of freedom of the noise.
# Rows that are weighed in each round, and the draws that go into it: the best of the round before.
MOST_SHOTS = 600
_ROUNDS = (40, 768), (150, 32), (MOST_SHOTS, 4)


@attrs.frozen(eq=False)
class Correction:
    """Coefficients of 1 and of each centred model, then of the centred columns of each one's doubt.

    `errors` are those of the shots, each left out in turn, and `weights` are the models' shares.
    """

    of_models: Array
    of_doubts: list[Array]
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


def correct(consensus: Consensus, y: Array, zero: float | None, rng: Rng) -> Correction:
    """`y` are the shots' standardised values, and `zero` is where 0 lies, if none is below it."""
    basis = np.c_[np.ones(len(y)), consensus.on_shots()]
    shapes, doubts = _shapes(consensus, zero), [e.doubt for e in consensus.experts]
    rows = [doubt.on_shots() for doubt in doubts]
    uncertain = [doubt.covariance(X) for doubt, X in zip(doubts, rows, strict=True)]
    kernels = np.array(
        [basis @ shape @ basis.T for shape in shapes]
        + [U @ X.T for U, X in zip(uncertain, rows, strict=True)]
        + [X @ X.T for X in rows]
    )
    draws, weights = _drawn(consensus, y, rng), np.ones(_ROUNDS[0][1])
    for count, kept in _ROUNDS:
        draws, part = draws.take(np.argsort(-weights, kind="stable")[:kept]), slice(count)
        given = kernels[:, part, part], y[part] - consensus.level, basis[part, 1:]
        weights, duals, errors, surprises = posterior(draws, *given)
        if count >= len(y):
            break
    # As under Student's t, a row that the others cannot explain counts for less.
    outlying = (_TAILS + surprises) / (_TAILS + 1)
    weights, duals, _, _ = posterior(draws, *given, outlying.clip(1))
    by_term = (draws.sizes.T * weights) @ duals
    shaped, doubted, free = np.split(by_term, [len(shapes), len(shapes) + len(doubts)])
    mixture = weights @ draws.mixtures
    of_models = np.r_[consensus.level, mixture]
    of_models += np.einsum("tij,tj->i", shapes, shaped @ basis)
    terms = zip(doubted, uncertain, free, rows, strict=True)
    return Correction(of_models, [a @ U + b @ X for a, U, b, X in terms], errors, mixture)


def _shapes(consensus: Consensus, zero: float | None) -> Array:
    """Covariances of the coefficients of 1 and of the models: offset, gain, slope, disagreement."""
    weights = consensus.weights
    offset, slope = np.r_[1, 0 * weights], np.r_[0, weights]
    gain = offset if zero is None else (consensus.level - zero) * offset + slope
    disagreement = np.diag(slope) - np.outer(slope, slope)
    lines = offset, gain / np.hypot(gain[0], zero is not None), slope
    return np.array([*(np.outer(line, line) for line in lines), disagreement])


def _drawn(consensus: Consensus, y: Array, rng: Rng) -> Draws:
    count, doubts = _ROUNDS[0][1], [expert.doubt for expert in consensus.experts]

    def around(median: float, width: float = 1.8) -> Array:
        logs: Array = width * rng.standard_t(5, (count, 1)).clip(-5, 5)
        return median * np.exp(logs)

    tilts = _TILT * rng.random((count, 1)) * rng.standard_normal((count, len(doubts)))
    mixtures = consensus.weights * np.exp(tilts)
    mixtures /= mixtures.sum(axis=1, keepdims=True)
    priors = np.array([doubt.covariance.rest for doubt in doubts])
    totals = np.array([doubt.total for doubt in doubts])
    sizes = [
        around(_OFFSET + _UNSETTLED * consensus.unsettled),
        around(_GAIN),
        around(_SLOPE),
        around(_DISAGREEMENT),
        mixtures * around(_POSTERIOR),
        mixtures * (priors * around(_PRIOR) + around(_LINEAR) / totals),
    ]
    losses = np.einsum("si,ij,sj->s", mixtures, consensus.products, mixtures)[:, None]
    noises = (losses + consensus.scatter / 2) * around(1.0, 0.7) + around(_FLOOR)
    draws = Draws(mixtures, np.hstack(sizes), noises)
    # Some draws allow for values of quite another size, such as those in other units.
    far, excess = slice(count // 10), max(y.var() / 4, 1)
    draws.sizes[far] *= excess
    draws.noises[far] *= excess
    draws.sizes[far, [0, 2]] += [(y.mean() - consensus.level) ** 2, excess - 1]
    return draws


def posterior(
    draws: Draws, kernels: Array, y: Array, models: Array, outlying: Array | float = 1.0
) -> tuple[Array, Array, Array, Array]:
    """Each draw's weight and K⁻¹(y − mean); each row's held-out error and squared z-score."""
    K, rows = np.tensordot(draws.sizes, kernels, axes=1), np.arange(len(y))
    K[:, rows, rows] += draws.noises * outlying + 1e-9 * np.abs(K[:, rows, rows])
    residuals, inverses = y - draws.mixtures @ models.T, np.linalg.inv(K)
    duals, precisions = (inverses @ residuals[:, :, None])[:, :, 0], np.abs(inverses[:, rows, rows])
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
