"""Rows without labels: their responsibilities, or for a mixture with one label their whole map.

Under the transfer likelihood alone they would all drift onto one mean, since nothing charges H for
shrinking them. So a mixture in the target's own space assigns them. It has the source's components
and labels, starts from the map that the shots gave, and learns the class shares. With one label no
shot says where a row belongs, and the rows' own likelihood is used, whose log |det H| does charge.
"""

import numpy as np
import scipy

from tlkit import Array, Codes, UnsuitableTask
from tlkit.numerics import Affine, Scaler, balancing_bias, normalise_logs, principal_axes
from tlkit.parts import Mixture
from tlkit_em.mixtures import CovariancePrior, maximise
from tlkit_em.model import MappedModel
from tlkit_em.settings import TransferSettings
from tlkit_em.source import SourceModel

_SHRINKAGE = 0.25  # Of the covariance, so that early mistakes do not harden.
_ITERATIONS = 20
_SHARE_STEPS = 5
_TRUST = 0.8  # In known shares, from 0 to 1.
# Halving one uniform cloud leaves the halves 3.5 standard deviations apart. Classes lie further.
_LEAST_SEPARATION = 4.2
_PENALTY = 1.0
_MOST_ROWS = 10_000
_STEPS_PER_ITERATION = 4  # Of L-BFGS, for each step that EM would have been allowed.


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


def likeliest_map(
    source: SourceModel, X: Array, same_features: bool, settings: TransferSettings
) -> MappedModel:
    """The better of the optima nearest to the identity, and to matching each feature's moments."""
    X, coordinates = X[:: -(-len(X) // _MOST_ROWS)], source.coordinates
    scaler, embed = Scaler.fit(X), coordinates.embed
    axes, singular = principal_axes(scaler(X), settings.dimensions)
    if len(X) <= min(X.shape[1], settings.dimensions) or not singular.any():
        raise UnsuitableTask("A map without labels needs more distinct target rows than features.")
    whiten = Affine.linear(axes / scaler.scale[:, None] * np.sqrt(len(X)) / singular, scaler.centre)
    rows = np.column_stack([whiten(X), np.ones(len(X))])
    padded = np.eye(X.shape[1], len(embed.matrix)) * coordinates.spread / scaler.scale[:, None]
    centre = source.mixture.weights @ source.mixture.means
    matched = padded @ embed.matrix
    starts = {"rescaled": Affine(matched, centre - scaler.centre @ matched)}
    if same_features:
        starts = {"identity": embed} | starts
    penalty, steps = settings.penalty or _PENALTY, _STEPS_PER_ITERATION * settings.iterations
    fits = {
        name: _climb(source.mixture, rows, rows.T @ start(X) / len(X), penalty, steps)
        for name, start in starts.items()
    }
    name = max(fits, key=lambda name: fits[name][1][-1])
    matrix, objective = fits[name]
    mapping = whiten.then(Affine(matrix[:-1], matrix[-1]))
    return MappedModel(source, mapping, name, penalty, {"objective": objective})


def _climb(
    mixture: Mixture, rows: Array, start: Array, penalty: float, steps: int
) -> tuple[Array, Array]:
    """Maximise Σ_j log p(z_j) + n log |det H| − λ/2 ‖H − H0‖², for white rows with a last 1."""

    def cost(vector: Array) -> tuple[float, Array]:
        matrix = vector.reshape(start.shape)
        mapped = rows @ matrix
        memberships, likelihoods = normalise_logs(mixture.log_densities(mapped))
        precisions = np.broadcast_to(mixture.precisions, (len(mixture.means), *2 * start.shape[1:]))
        components = zip(memberships.T, mixture.means, precisions, strict=True)
        pull = sum(share[:, None] * (mean - mapped) @ metric for share, mean, metric in components)
        left, singular, right = np.linalg.svd(matrix[:-1], full_matrices=False)
        singular = np.maximum(singular, 1e-12)
        gap_size = np.sum((gap := matrix - start) ** 2)
        value = likelihoods.sum() + len(rows) * np.log(singular).sum() - penalty / 2 * gap_size
        slope = rows.T @ pull - penalty * gap
        slope[:-1] += len(rows) * (left / singular) @ right
        return -value / len(rows), -slope.ravel() / len(rows)

    trace = [cost(start.ravel())[0]]
    result = scipy.optimize.minimize(
        cost,
        start.ravel(),
        jac=True,
        method="L-BFGS-B",
        callback=lambda intermediate_result: trace.append(intermediate_result.fun),
        options={"maxiter": steps},
    )
    return result.x.reshape(start.shape), -len(rows) * np.array(trace)
