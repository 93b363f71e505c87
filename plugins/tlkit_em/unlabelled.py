"""Responsibilities for unlabelled target rows.

Under the transfer likelihood alone they would all drift onto one component, since nothing charges
H for shrinking them. So a mixture in the target's own space assigns them. It has the source's
components and labels, starts from the map that the shots gave, and learns the class shares.
"""

import numpy as np

from tlkit import Array, Codes
from tlkit.numerics import balancing_bias, normalise_logs
from tlkit.parts import Mixture
from tlkit_em.mixtures import CovariancePrior, maximise

_SHRINKAGE = 0.25  # Of the covariance, so that early mistakes do not harden.
_ITERATIONS = 20
_SHARE_STEPS = 5
_TRUST = 0.8  # In known shares, from 0 to 1.
# Halving one uniform cloud leaves the halves 3.5 standard deviations apart. Classes lie further.
_LEAST_SEPARATION = 4.2


def assign(source: Mixture, rows: Array, logs: Array, evidence: Array, weight: float) -> Array:
    """Each unlabelled row's share in each component. Together they count as `weight` shots.

    `rows` holds the shots, whose log P(y|k) is `evidence`, and then the other rows. `logs` are
    their log densities to start from.
    """
    n_shots, n_rows = len(evidence), len(rows) - len(evidence)
    evidence = np.vstack([evidence, np.zeros((n_rows, len(source.means)))])
    weights = np.repeat([1.0, min(weight / n_rows, 1)], [n_shots, n_rows])[:, None]
    without_shots = np.flatnonzero(np.isneginf(evidence[:n_shots]).all(axis=0)).tolist()
    for k in without_shots:  # The first map knows little of it, so lend it its likeliest rows.
        lead = logs[n_shots:, k] - np.delete(logs[n_shots:], k, axis=1).max(axis=1)
        logs[:, k] -= min(np.quantile(lead, 1 - source.weights[k] / 2), 0)
    memberships, fitted = _cluster(rows, logs, evidence, weights, source.label_table)
    if absent := [k for k in without_shots if not _stands_apart(k, memberships, fitted, source)]:
        evidence[:, absent] = -np.inf
        memberships, _ = _cluster(rows, logs, evidence, weights, source.label_table)
    return memberships[n_shots:]


def under_shares(logs: Array, shares: Array, known: Array | None) -> Array:
    """Memberships from log densities that assume `shares`, under the `known` or the rows' own."""
    likelihoods = normalise_logs(logs - np.log(shares + 1e-300))[0]
    if known is not None:
        held: Array = likelihoods * known * share_factors(likelihoods * known, known)
        held /= held.sum(axis=1, keepdims=True)
        return held
    for _ in range(_SHARE_STEPS):
        memberships = likelihoods * (shares + 1e-12)
        memberships /= memberships.sum(axis=1, keepdims=True)
        shares = memberships.mean(axis=0)
    return memberships


def share_factors(beliefs: Array, known: Array) -> Array:
    """Factors that draw the mean beliefs towards shares which are known only roughly."""
    return balancing_bias(beliefs, known, _TRUST)


def _cluster(
    rows: Array, logs: Array, evidence: Array, weights: Array, label_table: Array
) -> tuple[Array, Array]:
    """Semi-supervised EM from the log densities `logs`: memberships and final log densities."""
    memberships = normalise_logs(logs + evidence)[0]
    prior = CovariancePrior.choose(rows, memberships * weights, shared=True, shrinkage=_SHRINKAGE)
    for _ in range(_ITERATIONS):
        logs = maximise(rows, memberships * weights, label_table, prior).log_densities(rows)
        previous, memberships = memberships, normalise_logs(logs + evidence)[0]
        if np.abs(memberships - previous).mean() < 1e-4:
            break
    return memberships, logs


def _stands_apart(k: int, memberships: Array, logs: Array, source: Mixture) -> bool:
    """Whether a component found a cluster of its own, and not just part of another class."""
    winners: Codes = memberships.argmax(axis=1)
    if (winners == k).sum() < 2:
        return False
    labels = source.label_table.argmax(axis=1)
    for other in np.unique(winners[labels[winners] != labels[k]]):
        position = logs[:, k] - logs[:, other]
        own, rival = position[winners == k], position[winners == other]
        if own.mean() - rival.mean() < _LEAST_SEPARATION * np.sqrt((own.var() + rival.var()) / 2):
            return False
    return True
