"""Weights for source rows: by known class shares, by kernel mean matching, and by TrAdaBoost."""

from collections.abc import Callable
from typing import Any

import attrs
import numpy as np
import scipy

from tlkit import Array, Codes, Rng, Task, stored
from tlkit.adapt.kernels import gamma_for, nystrom
from tlkit.numerics import one_hot, single_threaded
from tlkit.parts import Vote, require_indices

_LEAST_WEIGHT = 1e-3  # So that no class is left without rows.
_LEAST_ODDS = 1.01  # A round that gets half of the shots wrong barely counts.
_DOUBT = 0.05  # Known shares are approximate, so a class that they rule out keeps some rows.


def share_factors(y: Codes, weights: Array, shares: Array) -> Array:
    """For each row, the factor on its weight that gives the classes about those shares."""
    own = np.bincount(y, weights, len(shares)) / weights.sum()
    factors: Array = _DOUBT + (1 - _DOUBT) * shares[y] / own[y]
    return factors


def with_target_shares(task: Task) -> Task:
    """With each source resampled to the target's known shares, so that their moments compare."""
    if task.shares is None:
        return task
    rows, weights = task.source, np.ones(len(task.source))
    origins = np.zeros(len(rows)) if rows.origins is None else rows.origins
    for own in (origins == name for name in np.unique(origins)):
        weights[own] = share_factors(rows.y[own], weights[own], task.shares)
    return attrs.evolve(task, source=attrs.evolve(rows, weights=weights).resampled())


@single_threaded()
def by_mean_matching(
    source: Array, target: Array, bound: float, bandwidth: float, landmarks: int, rng: Rng
) -> Array:
    """The β in [0, bound] that minimises ‖Σ βi φ(xi) / n − the target's mean of φ‖².

    The kernel is F Fᵀ from landmarks, plus the diagonal that they miss. A constant feature holds
    the mean of β near 1.
    """
    rows = np.vstack([source, target])
    kernel = nystrom(rows, gamma_for(rows, bandwidth), landmarks, rng)
    F = np.column_stack([kernel(rows), np.ones(len(rows))])
    F, wanted = F[: len(source)], len(source) * F[len(source) :].mean(axis=0)
    missed = np.maximum(2 - np.einsum("ij,ij->i", F, F), 0)

    def objective(beta: Array) -> tuple[float, Array]:
        gap, pull = beta @ F - wanted, missed * (beta - 1)
        return (gap @ gap + pull @ (beta - 1)) / 2, F @ gap + pull

    return scipy.optimize.minimize(
        objective,
        np.ones(len(source)),
        jac=True,
        method="L-BFGS-B",
        bounds=scipy.optimize.Bounds(0, bound),
        options={"maxiter": 100, "ftol": 1e-5},
    ).x


def flattened(weights: Array, effective: float) -> Array:
    """Weights with mean 1, moved towards 1 until (Σw)² / Σw² is at least `effective` · rows."""
    weights = np.maximum(weights, _LEAST_WEIGHT)
    weights /= weights.mean()
    variance = float(weights.var())
    if effective * (1 + variance) <= 1:
        return weights
    return 1 + (weights - 1) * float(np.sqrt((1 / effective - 1) / variance))


@stored("ballot")
@attrs.frozen(eq=False)
class Ballot:
    """A classifier without probabilities, as a voter who is certain."""

    head: Any
    n_classes: int

    def check_stored(self) -> None:
        require_indices(np.array(self.n_classes), 2**20)

    def predict_proba(self, X: Array) -> Array:
        return one_hot(self.head.predict(X), self.n_classes)


def tradaboost(
    fit: Callable[[Array], Any], X: Array, y: Codes, n_source: int, rounds: int, later_half: bool
) -> tuple[Vote, Array, Array]:
    """The vote of all rounds or their `later_half`, their errors, and the source's last weights.

    The rows are the source's and then the shots, and `fit` trains a classifier with weights on
    them. Both domains start with the same total weight. With ε the weighted error on the shots, a
    wrong shot's weight is multiplied by (1 − ε)/ε, and a wrong source row's by
    1 / (1 + √(2 ln n / rounds)). A round votes by the logarithm of the first factor.

    These are the paper's factors for two classes. SAMME's further factor of c − 1 for c classes
    would leave nearly all weight on a few wrong shots.
    """
    is_shot, n_classes = np.arange(len(y)) >= n_source, int(y.max()) + 1
    weights = 1 / np.bincount(is_shot)[is_shot.astype(int)]
    fading = 1 / (1 + np.sqrt(2 * np.log(n_source) / rounds))
    doubt = 0.5 / is_shot.sum()  # Half a shot's error, so that no round has an infinite say.
    heads, errors, says = [], [], []
    for _ in range(rounds):
        weights = weights / weights.mean()
        heads.append(fit(weights))
        wrong = heads[-1].predict(X) != y
        errors.append(np.average(wrong[is_shot], weights=weights[is_shot]))
        error = max(errors[-1], doubt)
        odds = max((1 - error) / error, _LEAST_ODDS)
        says.append(float(np.log(odds)))
        weights = weights * np.where(wrong, np.where(is_shot, odds, fading), 1)
        if not wrong.any():
            break
    voting = range(len(heads) // 2 if later_half else 0, len(heads))
    voters = [h if hasattr(h, "predict_proba") else Ballot(h, n_classes) for h in heads]
    vote = Vote({str(n): voters[n] for n in voting}, {str(n): says[n] for n in voting})
    return vote, np.array(errors), weights[:n_source] / weights[:n_source].mean()
