"""Labelling the target by kernel ridge regression on both domains, in each of the `alignments`.

Each round scores every target row by the regression that leaves that row out, so that no
pseudo-label can confirm itself:

    scoreᵢ = qᵢ − [S⁻¹ (Q − F)]ᵢ / [S⁻¹]ᵢᵢ

Q holds the pseudo-labels, F the scores from the source alone, and S is the target's kernel matrix
given the source (a Schur complement). The scores are then smoothed over the target's neighbour
graph, as far as neighbours share labels in the source, and drawn towards the expected class shares.

The alignments are averaged by their consistency. One kernel model then learns the result, so that a
row's answer does not depend on its batch.
"""

from typing import Any

import attrs
import numpy as np
import scipy

from tlkit import Array, Codes, Rng, require_memory
from tlkit.adapt.pseudo_labels import Smoother, held_to_shares
from tlkit.adapt.scaling import Domains
from tlkit.numerics import (
    Geometry,
    KernelRidge,
    as_single,
    cell_means,
    gaussian_kernel,
    homophily,
    kernel_factor,
    kernel_labels,
    normalise_logs,
    one_hot,
    row_hashes,
    unit_rows,
    walk_agreement,
    walk_over,
)
from tlkit.parts import FEWEST_ROWS, Chain, KernelExpansion, Scaler, Softmax
from tlkit_auto.alignments import alignments, rooted, standardised

NO_ROWS: Codes = np.empty(0, np.intp)

_NEIGHBOURS = 7
_MOST_ROUNDS, _SETTLED = 10, 0.002  # Rounds end when a smaller part of the labels changes.
_RIDGE = 0.3
_FINAL_RIDGE = 0.05  # Small, so that the model gives these rows the beliefs that were found.
_LEVELLING = 0.8  # How far each class's scores are standardised, which revives a dulled class.
_SHARPNESS = 2.0  # The log odds of a score that stands one standard deviation higher.
_FIRMNESS = 0.4  # See `Smoother`.
_DECISIVENESS = 14  # An alignment whose consistency has 7% lower odds gets 1/e of the weight.
_LEAST_BELIEF = 0.03
_FEWEST_ROWS, _SOURCE_WEIGHT = 500, 0.05  # For the final model. Source rows make up the number.
_GAMMA = 1.0


class SelfTraining:
    """All that does not depend on the target's labels, so that trying other labels is cheap."""

    def __init__(self, domains: Domains, y: Codes, shares: Array | None, rng: Rng) -> None:
        """Given the target's `shares`, the source is resampled to them."""
        rows = len(domains.source) + len(domains.target)
        require_memory(rows * (2 * rows + 6 * domains.source.shape[1]), "auto", "Lower `anchors`.")
        if shares is not None:
            drawn = _resampled(y, shares, rng)
            domains, y = attrs.evolve(domains, source=domains.source[drawn]), y[drawn]
        self._y, self._shares = y, np.bincount(y) / len(y)
        domains, agreement = standardised(rooted(domains))
        walk = walk_over(Geometry.fit(domains.target, rng)(domains.target), _NEIGHBOURS)
        self._distinct = np.unique(row_hashes(domains.source), return_index=True)[1]
        trust = homophily(domains.source[self._distinct], y[self._distinct], _NEIGHBOURS, rng)
        self._smoother = Smoother(walk, trust, self._shares, _FIRMNESS)
        self._aligned = alignments(domains, agreement, y, rng)
        self._regressions = {name: LeftOut(d, y) for name, d in self._aligned.items()}

    def label(self, alignment: str, known: Codes = NO_ROWS, y: Codes = NO_ROWS) -> Array:
        """Beliefs, as target rows × classes. The rows `known` have the labels `y`."""
        regression, labels = self._regressions[alignment], as_single(one_hot(y, len(self._shares)))
        beliefs = self._smoother(_votes(regression.given(known, labels)), labels, known)[0]
        for _ in range(_MOST_ROUNDS):
            sharpened = held_to_shares(beliefs**2, self._shares, _FIRMNESS)[0]
            found = self._smoother(_votes(regression.left_out(sharpened)), labels, known)[0]
            changes = np.count_nonzero(found.argmax(axis=1) != beliefs.argmax(axis=1))
            beliefs = (beliefs + found) / 2
            if changes <= _SETTLED * (len(beliefs) - len(known)):
                break
        return beliefs

    def consensus(self, known: Codes = NO_ROWS, y: Codes = NO_ROWS) -> tuple[Array, str]:
        """The alignments' beliefs, averaged by their consistency, and the leading one's name."""
        beliefs = {name: self.label(name, known, y) for name in self._aligned}
        scores = np.array([self._consistency(n, b.argmax(axis=1)) for n, b in beliefs.items()])
        weights = scipy.special.softmax(_DECISIVENESS * np.log((scores + 0.01) / (1.01 - scores)))
        return np.tensordot(weights, list(beliefs.values()), 1), list(beliefs)[weights.argmax()]

    def probabilities(self, beliefs: Array) -> Array:
        """Smoothing leaves beliefs too timid, yet no class is ever ruled out."""
        return (1 - _LEAST_BELIEF) * unit_rows(beliefs**2, order=1) + _LEAST_BELIEF * self._shares

    def distilled(self, beliefs: Array, alignment: str) -> Softmax:
        """A kernel regression on the log odds of the beliefs. Its points are means of rows."""
        aligned, classes = self._aligned[alignment], len(self._shares)
        extra = self._distinct[: max(_FEWEST_ROWS - len(beliefs), 0)]
        rows = np.vstack([aligned.target, aligned.source[extra]])
        weights = np.repeat([1, _SOURCE_WEIGHT], [len(beliefs), len(extra)])[:, None]
        beliefs = np.vstack([beliefs, one_hot(self._y[extra], classes)])
        wanted = np.log(self.probabilities(beliefs) / self._shares)
        wanted -= wanted.mean(axis=1, keepdims=True)
        firsts = np.sort(np.unique(row_hashes(rows), return_index=True)[1])
        points = cell_means(as_single(np.c_[rows, beliefs][firsts]), FEWEST_ROWS) @ rows[firsts]
        K, among = (gaussian_kernel(X, points, _GAMMA) for X in (rows, points))
        system = K.T @ (weights * K) + _FINAL_RIDGE * among + 1e-8 * np.eye(len(points))
        coefficients = np.linalg.solve(system, K.T @ (weights * wanted))
        expansion = KernelExpansion(points, _GAMMA, coefficients, reveals="")
        priors = Scaler(-np.log(self._shares), np.ones(classes))
        return Softmax(Chain((*aligned.steps, expansion, priors)))

    def _consistency(self, alignment: str, labels: Codes) -> float:
        """How well labels follow the target's graph, times how well they teach the source's."""
        aligned = self._aligned[alignment]
        right = kernel_labels(aligned.source, aligned.target, labels) == self._y
        return walk_agreement(self._smoother.walk, labels, steps=3) * float(right.mean())


class LeftOut:
    """Kernel ridge regression on both domains. One factorisation serves all rounds."""

    def __init__(self, domains: Domains, y: Codes) -> None:
        n, sizes = len(y), np.bincount(y)
        self._even = 1 / len(sizes)
        # A ridge in proportion to its class's size makes every class weigh the same.
        ridge = _RIDGE * np.r_[sizes[y] / sizes.mean(), np.ones(len(domains.target))]
        lower = kernel_factor(domains.rows, ridge)
        wanted = as_single(one_hot(y, len(sizes)) - self._even)
        self._from_source: Any = lower[n:, :n] @ scipy.linalg.solve_triangular(
            lower[:n, :n], wanted, lower=True, check_finite=False
        )
        self._lower = lower[n:, n:].copy("F")  # L Lᵀ = S
        self._ridge = KernelRidge.of(self._lower)

    def given(self, known: Codes, labels: Array) -> Array:
        """The target's scores from the source, and from the one-hot `labels` of rows `known`."""
        scores: Array = self._from_source
        if not len(known):
            return scores
        reach = known.max() + 1  # Later columns of these rows are zero.
        rows = self._lower[known, :reach]
        factor = scipy.linalg.cho_factor(rows @ rows.T, check_finite=False)
        weights = scipy.linalg.cho_solve(factor, labels - self._even - scores[known])
        return scores + self._lower[:, :reach] @ (rows.T @ weights)

    def left_out(self, beliefs: Array) -> Array:
        """Each target row's scores from the source and all the other rows' `beliefs`."""
        wanted = as_single(beliefs) - self._even
        scores: Array = wanted - self._ridge.left_out(wanted - self._from_source)
        return scores


def _resampled(y: Codes, shares: Array, rng: Rng) -> Codes:
    """About as many rows in these shares, with at least one of each class, and few repeats."""
    sizes = np.maximum(np.rint(len(y) * shares), 1).astype(int)
    classes = (rng.permutation(np.flatnonzero(y == code)) for code in range(len(sizes)))
    return np.concatenate(list(map(np.resize, classes, sizes)))


def _votes(scores: Array) -> Array:
    """Probabilities from scores, whatever their scale."""
    scores = scores - scores.mean(axis=1, keepdims=True)
    means, spreads = scores.mean(axis=0), scores.std(axis=0)
    factors = (spreads + 1e-9) ** -_LEVELLING
    centres = (1 - _LEVELLING) * means * factors
    overall = np.sqrt(np.mean((spreads * factors) ** 2) + centres.var())
    scores -= _LEVELLING * means
    scores *= factors * _SHARPNESS / (overall + 1e-9)
    return normalise_logs(scores)[0] + 1e-9
