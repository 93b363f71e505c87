"""The EM loop that all four variants share."""

from collections.abc import Callable

import numpy as np

from tlkit import Array, Codes
from tlkit.numerics import one_hot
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
    n_shots, sole, trace = len(y), mixture.sole_components, []
    shots = start() if sole is None else one_hot(sole[y], len(mixture.means))
    for _ in range(iterations):
        memberships = np.vstack([shots, settled]) if len(settled) else shots
        D = m_step(mixture, features, prior, memberships, penalties, tolerance)
        mapped = features @ D
        mapped += prior
        shots, likelihoods = mixture.responsibilities(mapped[:n_shots], y)
        fit = likelihoods.sum()
        if len(settled):
            fit += np.vdot(settled, mixture.log_densities(mapped[n_shots:]))
        trace.append(fit - np.vdot(D * penalties[:, None], D @ mixture.mean_precision) / 2)
        if sole is not None or np.abs(shots - memberships[:n_shots]).max() <= tolerance:
            break
    return D, memberships, np.array(trace)
