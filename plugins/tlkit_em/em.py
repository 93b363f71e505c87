"""The EM loop that all four variants share. Its M-step has a closed form, or is a linear system.

Rows are mapped to z = z0 + φD: z0 is the prior map H0's answer, φ holds the row's features and
D = (H − H0)ᵀ is the unknown. With S_k = Σ_j γ_jk φ_jᵀφ_j and C_k = Σ_j γ_jk φ_jᵀ(μ_k − z0_j),

    Σ_k S_k D Λ_k + λ D Λ̄ = Σ_k C_k Λ_k.

`penalties` holds λ for each feature, so that an intercept can go free.
"""

from collections.abc import Callable

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from tlkit import Array, Codes
from tlkit.numerics import normalise_logs, one_hot, row_blocks
from tlkit.parts import Mixture


def run_em(
    mixture: Mixture,
    features: Array,
    prior: Array,
    penalties: Array,
    y: Codes,
    settled: Array,
    start: Callable[[], Array],
    iterations: int,
    tolerance: float,
) -> tuple[Array, Array, Array]:
    """Maximise Σ_j log p(z_j, y_j) − ½ tr(DᵀλD Λ̄) over D, where z = `prior` + `features` D.

    The rows are the shots, with labels `y`, and then any rows whose memberships are `settled`.
    `start` gives the shots' first memberships, should the labels leave those open. It stops when
    no responsibility moves by more than `tolerance`, and gives D = (H − H0)ᵀ, each row's
    memberships, and the objective after each step.
    """
    n_shots, sole, trace = len(y), _sole_components(mixture), []
    shots = start() if sole is None else one_hot(sole[y], len(mixture.means))
    for _ in range(iterations):
        memberships = np.vstack([shots, settled]) if len(settled) else shots
        D = m_step(mixture, features, prior, memberships, penalties, tolerance)
        mapped = features @ D
        mapped += prior
        shots, likelihoods = e_step(mixture, mapped[:n_shots], y)
        fit = likelihoods.sum()
        if len(settled):
            fit += np.vdot(settled, mixture.log_densities(mapped[n_shots:]))
        trace.append(fit - np.vdot(D * penalties[:, None], D @ mixture.mean_precision) / 2)
        if sole is not None or np.abs(shots - memberships[:n_shots]).max() <= tolerance:
            break
    return D, memberships, np.array(trace)


def e_step(mixture: Mixture, Z: Array, y: Codes) -> tuple[Array, Array]:
    """γ as rows × K, and each row's log p(z, y).

    A row is whitened only by the factors of components that can have its label.
    """
    if (sole := _sole_components(mixture)) is not None:
        labels = np.log(mixture.label_table.max(axis=0))[y]
        return one_hot(sole[y], len(mixture.means)), _log_densities_in(mixture, sole[y], Z) + labels
    logs = log_evidence(mixture, y)
    if len(mixture.factors) == 1 or mixture.label_table.all():
        return normalise_logs(logs + mixture.log_densities(Z))
    for block in row_blocks(len(Z), Z.shape[1]):
        rows, components = np.nonzero(logs[block] > -np.inf)
        logs[block][rows, components] += _log_densities_in(mixture, components, Z[block][rows])
    return normalise_logs(logs)


def log_evidence(mixture: Mixture, y: Codes) -> Array:
    """Rows × K: log P(y|k)."""
    with np.errstate(divide="ignore"):
        evidence: Array = np.log(mixture.label_table).T[y]
    return evidence


def _sole_components(mixture: Mixture) -> Codes | None:
    """The component of each label, if no label has more than one."""
    table = mixture.label_table
    return table.argmax(axis=0) if np.count_nonzero(table) == table.shape[1] else None


def _log_densities_in(mixture: Mixture, components: Codes, Z: Array) -> Array:
    """log π_k N(z | μ_k, Λ_k⁻¹) for one given k in each row."""
    squares = np.empty(len(Z))
    for block in row_blocks(len(Z), 8 * Z.shape[1]):
        whitened = Z[block] - mixture.means.take(components[block], axis=0)
        if len(mixture.factors) == 1:
            whitened = whitened @ mixture.factors[0]
        else:
            for k, factor in enumerate(mixture.factors):
                rows = np.flatnonzero(components[block] == k)
                whitened[rows] = whitened[rows] @ factor
        squares[block] = np.vecdot(whitened, whitened)
    widths = 1 if mixture.widths is None else mixture.widths[components]
    return mixture.log_scales[components] - squares / (2 * widths)


def m_step(
    mixture: Mixture,
    features: Array,
    prior: Array,
    memberships: Array,
    penalties: Array,
    tolerance: float,
) -> Array:
    """D, for the weight of each row in each component. `prior` is z0, or one row that all share."""
    weights = memberships @ np.ones(memberships.shape[1])
    weighted = features if (weights == 1).all() else features * weights[:, None]
    gram, sums = weighted.T @ features, features.T @ memberships
    gram.flat[:: len(gram) + 1] += penalties
    means = mixture.means
    pull = sums @ (means - prior) if prior.ndim == 1 else sums @ means - weighted.T @ prior
    # With a shared precision Λ cancels, and this is the answer.
    shared: Array = np.asarray(np.linalg.solve(gram, pull), np.float64)
    if mixture.shared:
        return shared
    prior = np.broadcast_to(prior, (len(features), mixture.means.shape[1]))
    # S_k = R_kᵀR_k, where R_k has no more rows than the component has, or than there are features.
    height = min(np.count_nonzero(memberships, axis=0).max(), len(gram))
    roots, right_side = np.zeros((len(means), height, len(gram))), np.zeros_like(shared)
    for k, column in enumerate(memberships.T):
        rows = np.flatnonzero(column)
        scale = np.sqrt(column[rows, None])
        own, pulls = features[rows] * scale, (means[k] - prior[rows]) * scale
        right_side += np.linalg.multi_dot([own.T, pulls, mixture.precisions[k]])
        roots[k, : len(rows)] = own if len(rows) <= height else np.linalg.qr(own, mode="r")

    # Conjugate gradients from the shared solution, at a cost that many rows do not raise. D is
    # whitened by `gram` on the left and Λ̄ on the right, which preconditions by R ↦ gram⁻¹ R Λ̄⁻¹.
    left_root, right_root = np.linalg.cholesky(gram), np.linalg.cholesky(mixture.mean_precision)
    left, right = np.linalg.inv(left_root), np.linalg.inv(right_root)
    stacked, penalty = roots.reshape(-1, len(gram)) @ left.T, left * penalties @ left.T

    def apply(vector: Array) -> Array:
        white = vector.reshape(shared.shape)
        pulls = (stacked @ (white @ right)).reshape(*roots.shape[:2], -1) @ mixture.precisions
        total: Array = stacked.T @ pulls.reshape(len(stacked), -1) @ right.T + penalty @ white
        return total.ravel()

    solution, _ = cg(
        LinearOperator((shared.size, shared.size), apply, dtype=np.float64),
        (left @ right_side @ right.T).ravel(),
        (left_root.T @ shared @ right_root).ravel(),
        rtol=tolerance,
        maxiter=2000,  # Every iterate improves on the start, so stopping early is safe for EM.
    )
    return left.T @ solution.reshape(shared.shape) @ right
