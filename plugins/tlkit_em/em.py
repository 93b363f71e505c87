"""The E-step, and the EM loop that all four variants share."""

from collections.abc import Callable

import numpy as np

from tlkit import Array, Codes
from tlkit.numerics import normalise_logs, one_hot, row_blocks
from tlkit.parts import Mixture
from tlkit_em.m_step import m_step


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
    logs: Array = mixture.log_scales[components] - squares / (2 * widths)
    return logs
