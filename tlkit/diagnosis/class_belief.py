"""A belief about the target's classes, as a distribution over the ways in which they may lie.

One way is a multinomial logistic model of the rows x, with weights w that have a normal prior:

    log P(y | x) = w₁·log A(y | x) + w₂·log (U(y | x) / A(y | x)) + w₃·[y is the model's answer]
                   + b_y + v_y·z(x) − normaliser

A and U are the adapted and the unadapted opinion, and z places x among the target's rows. Shots
update w by their likelihood, which is the same however their rows were chosen. An error of the
size `slack` is added to the results, for the ways that this model leaves out.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import scipy

from tlkit.core.arrays import Array, Codes, Rng
from tlkit.diagnosis.estimate import in_proportion, normal_draws
from tlkit.diagnosis.opinions import Opinions

_FLOOR = 2e-3  # Added to probabilities, so that no opinion is certain.
_MOST_WEIGHTS = 1200
_LOCAL_SPREAD = 0.5
_SHOTS_TO_HALVE_SLACK = 20
# The prior is a mixture: as a rule its spreads are as fitted, and now and then they are far larger.
_WIDENINGS, _WIDENING_CHANCES = np.array([1.0, 4.0, 20.0]), np.array([0.92, 0.075, 0.005])


def draw_classes(
    target: Opinions,
    shots: Opinions | None,
    prior: Mapping[str, float],
    n_rows: int,
    count: int,
    rng: Rng,
) -> tuple[Array, Array]:
    """Draws of the model's accuracy and of the class shares on `n_rows` rows like `target`."""
    n, classes = target.adapted.shape
    width = min(target.place.shape[1], _MOST_WEIGHTS // classes)
    mean = np.r_[prior["sharpness"], prior["unadapted"], 0, np.zeros(classes * (1 + width))]
    per_class = prior["shares_spread"] * np.r_[1, np.full(width, _LOCAL_SPREAD)]
    of_opinions = [
        prior["sharpness"] * prior["sharpness_spread"],
        prior["answer_spread"] / 4,
        prior["answer_spread"],
    ]
    spreads = np.r_[of_opinions, np.tile(per_class, classes)]
    weights = _weights(mean, spreads, shots, width, count, rng)
    logits = (_design(target, width) @ weights).reshape(n, classes, count)
    chances = scipy.special.softmax(logits, axis=1)
    known = target.known
    chances[known] = np.eye(classes)[target.y[known], :, None]

    slack = prior.get("slack", 0) / (1 + (len(shots.y) if shots else 0) / _SHOTS_TO_HALVE_SLACK)

    def totals(chances: Array) -> Array:
        """The share of rows on which something comes true, given its chance on each."""
        variance = (chances * (1 - chances)).mean(axis=0) / n_rows
        variance += chances.var(axis=0) * (1 / n - 1 / n_rows) + slack**2
        return np.asarray(
            chances.mean(axis=0) + np.sqrt(variance) * normal_draws(variance.shape, rng)
        )

    return totals(chances[np.arange(n), target.answers]), totals(chances).T


def log_opinion(probabilities: Array) -> Array:
    return np.log(probabilities + _FLOOR)


def _design(rows: Opinions, width: int, credited: Any = True) -> Any:
    """(rows × classes) × weights, sparse: what each weight multiplies."""
    classes = rows.adapted.shape[1]
    adapted, unadapted = log_opinion(rows.adapted), log_opinion(rows.unadapted)
    answers = np.eye(classes)[rows.answers] * np.reshape(credited, (-1, 1))
    shared = np.stack([adapted, unadapted - adapted, answers], axis=2).reshape(-1, 3)
    own = np.c_[np.ones(len(adapted)), rows.place[:, :width]].repeat(classes, axis=0)
    starts = 3 + (1 + width) * (np.arange(len(own)) % classes)
    columns = np.c_[np.tile(np.arange(3), (len(own), 1)), starts[:, None] + np.arange(1 + width)]
    ends = np.arange(len(own) + 1) * columns.shape[1]
    return scipy.sparse.csr_array((np.c_[shared, own].ravel(), columns.ravel(), ends))


def _weights(
    mean: Array, spreads: Array, shots: Opinions | None, width: int, count: int, rng: Rng
) -> Array:
    """Weights × draws."""
    size = len(mean)
    if shots is None:
        widening = _WIDENINGS[in_proportion(_WIDENING_CHANCES, count)]
        return np.asarray(
            mean[:, None] + spreads[:, None] * widening * normal_draws((size, count), rng)
        )
    design = _design(shots, width, credited=shots.tested)
    classes = shots.adapted.shape[1]
    if np.ptp(np.bincount(shots.y, minlength=classes)) == 0:
        # Equally many of each class were most likely chosen so. They get intercepts of their own.
        intercepts = scipy.sparse.kron(np.ones((len(shots.y), 1)), scipy.sparse.eye(classes))
        design = scipy.sparse.hstack([design, intercepts], format="csr")
        mean, spreads = np.r_[mean, np.zeros(classes)], np.r_[spreads, np.full(classes, 3.0)]
    fits = [_laplace(design, shots.y, mean, spreads * widening) for widening in _WIDENINGS]
    chances = scipy.special.softmax(np.log(_WIDENING_CHANCES) + [fit[2] for fit in fits])
    chosen, weights = in_proportion(chances, count), normal_draws((len(mean), count), rng)
    for at, (mode, root, _) in enumerate(fits):
        offsets = scipy.linalg.solve_triangular(root, weights[:, chosen == at])
        weights[:, chosen == at] = mode[:, None] + offsets
    return weights[:size]


def _laplace(design: Any, y: Codes, mean: Array, spreads: Array) -> tuple[Array, Array, float]:
    """The posterior's mode, the upper Cholesky factor of its precision, and the log evidence."""
    rows, classes = np.arange(len(y)), design.shape[0] // len(y)

    def loss(standard: Array) -> tuple[float, Array]:
        logs = log_chances(standard)
        residuals = np.exp(logs)
        residuals[rows, y] -= 1
        gradient = spreads * (design.T @ residuals.ravel()) + standard
        return standard @ standard / 2 - logs[rows, y].sum(), gradient

    def log_chances(standard: Array) -> Array:
        logits = (design @ (mean + spreads * standard)).reshape(-1, classes)
        return np.asarray(scipy.special.log_softmax(logits, axis=1))

    best = scipy.optimize.minimize(loss, np.zeros(len(mean)), jac=True, method="L-BFGS-B")
    weighted = design.multiply(np.exp(log_chances(best.x)).reshape(-1, 1)).tocsr()
    expected = (scipy.sparse.kron(scipy.sparse.eye(len(y)), np.ones(classes)) @ weighted).toarray()
    precision = (design.T @ weighted).toarray() - expected.T @ expected + np.diag(spreads**-2.0)
    root = scipy.linalg.cholesky(precision)
    evidence = -best.fun - np.log(np.diag(root) * spreads).sum()
    return mean + spreads * best.x, root, float(evidence)
