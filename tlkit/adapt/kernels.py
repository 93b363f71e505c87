"""The Gaussian kernel as features whose dot products approximate it (Nyström's method)."""

import numpy as np
import scipy

from tlkit.core.arrays import Array, Rng, dense
from tlkit.core.errors import require_memory
from tlkit.numerics import Scaler, gaussian_kernel
from tlkit.parts import KernelExpansion

_JITTER = 1e-8


def nystrom(X: Array, gamma: float, count: int, rng: Rng) -> KernelExpansion:
    """Features F with F Fᵀ ≈ K. That is exact if every row is among the `count` landmarks."""
    count = min(count, len(X))
    require_memory(
        2 * count * (len(X) + 2 * count), "The kernel", "Lower the parameter `landmarks`."
    )
    landmarks = dense(X[rng.choice(len(X), count, replace=False)])
    K = gaussian_kernel(landmarks, landmarks, gamma) + _JITTER * np.eye(count)
    root = scipy.linalg.cholesky(K, check_finite=False)
    return KernelExpansion(landmarks, gamma, scipy.linalg.lapack.dtrtri(root)[0])


def gamma_for(X: Array, bandwidth: float = 1.0) -> float:
    """The kernel's σ is `bandwidth` times the rows' root mean square distance from their mean."""
    return 1 / (2 * bandwidth**2 * (float(np.sum(Scaler.spread(X) ** 2)) or 1.0))
