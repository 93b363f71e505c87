"""A map to a mixture with one label, where no row's label says where it belongs.

The transfer likelihood alone is greatest when H takes all rows to one mean. The likelihood of the
target's own rows has the further term log |det H|, which charges for that.
"""

import numpy as np
import scipy.optimize

from tlkit import Array, UnsuitableTask
from tlkit.numerics import Affine, Scaler, normalise_logs, principal_axes
from tlkit.parts import Mixture
from tlkit_em.model import MappedModel
from tlkit_em.settings import TransferSettings
from tlkit_em.source import SourceModel

_PENALTY = 1.0
_MOST_ROWS = 10_000
_STEPS_PER_ITERATION = 4  # Of L-BFGS, for each step that EM would have been allowed.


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
