"""How much of the difference between two domains new class shares can explain.

If only the shares changed, the target's kernel mean is a mixture of those of the source's classes.
"""

from typing import Self

import attrs
import numpy as np
import scipy.linalg

from tlkit.core.arrays import Array, Codes
from tlkit.numerics.kernels import as_single, unit_gaussian
from tlkit.numerics.probabilities import one_hot
from tlkit.numerics.shares import nearest_mixture

_CLEAR = 6.0  # Standard deviations. Fitting the shares explains some of any noise.


@attrs.frozen(eq=False)
class Discrepancy:
    """Unbiased squared distances of the target's kernel mean from the source's.

    `total` is with the source's class shares, and `left` with the `shares` that fit best. `noise`
    is their standard deviation where there is no shift.
    """

    shares: Array
    total: float
    left: float
    noise: float

    @classmethod
    def measure(cls, source: Array, y: Codes, target: Array) -> Self:
        source, target = as_single(source), as_single(target)
        sizes = np.bincount(y)
        averaging = one_hot(y, len(sizes)) / sizes
        between = averaging.T @ unit_gaussian(source, source) @ averaging
        across = unit_gaussian(target, source).mean(axis=0, dtype=float) @ averaging
        within = unit_gaussian(target, target)
        means = within.mean(axis=0, dtype=float)

        def distance(shares: Array) -> float:
            chance = (1 - means.mean()) / (len(target) - 1)
            chance += shares**2 @ ((1 - np.diag(between)) / np.maximum(sizes - 1, 1))
            return float(means.mean() - 2 * shares @ across + shares @ between @ shares - chance)

        root = scipy.linalg.cholesky(between + 1e-5 * np.eye(len(sizes)), lower=True)
        shares = nearest_mixture(
            root, scipy.linalg.solve(root, across), sizes / len(y), stiffness=0
        )
        centred = within - means - (means - means.mean())[:, None]
        np.fill_diagonal(centred, 0)
        noise = np.sqrt(2) * centred.std() * (1 / len(target) + shares**2 @ (1 / sizes))
        return cls(shares, distance(sizes / len(y)), distance(shares), max(float(noise), 1e-6))

    @property
    def is_clear(self) -> bool:
        return self.total > _CLEAR * self.noise

    def leaves_less_than(self, part: float) -> bool:
        """Whether the domains clearly differ, and new shares leave under this part unexplained."""
        return self.is_clear and self.left < part * self.total
