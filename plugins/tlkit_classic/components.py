"""TCA and JDA: directions of much variance along which the domains' means agree.

    max  aᵀ KᵀHK a / aᵀ (KᵀMK + λI) a

K is the kernel matrix or the rows themselves, H centres it, and M is in `discrepancy`. The vectors
a have unit length. The papers' constraint would whiten the components instead, but their figures
are reproduced only with unit vectors.
"""

from typing import Any, Self

import attrs
import numpy as np
import scipy
from numpy.typing import NDArray

from tlkit import Array, Codes, Rng, dense, require_memory
from tlkit.adapt.kernels import gamma_for, nystrom
from tlkit.adapt.scaling import Domains
from tlkit.numerics import principal_axes, unit_rows
from tlkit.parts import Affine, KernelExpansion
from tlkit_classic.discrepancy import mean_gaps
from tlkit_classic.subspaces import evenly_mixed

_LEAST_RIDGE = 1e-11  # Of the gaps' squares, whose rounding errors would swamp a smaller one.


@attrs.frozen(eq=False)
class Eigenproblem:
    """The rows as the eigenproblem sees them, with all that its rounds share.

    Along `basis`, ‖a‖ is the papers' regulariser, and the rows have orthogonal columns of squared
    length `squares`. With a kernel K = U S² Uᵀ they stand for U S², which is all of K that matters.
    """

    rows: Array
    y: NDArray[Any]
    kernel: KernelExpansion | None
    basis: Array
    squares: Array

    @classmethod
    def linear(cls, domains: Domains, y: NDArray[Any], as_kernel: bool) -> Self:
        return cls._of(dense(domains.rows), y, None, as_kernel)

    @classmethod
    def gaussian(
        cls, domains: Domains, y: NDArray[Any], bandwidth: float, landmarks: int, rng: Rng
    ) -> Self:
        rows = domains.rows
        kernel = nystrom(rows, gamma_for(rows, bandwidth), landmarks, rng)
        return cls._of(kernel(rows), y, kernel, as_kernel=True)

    @classmethod
    def _of(
        cls, rows: Array, y: NDArray[Any], kernel: KernelExpansion | None, as_kernel: bool
    ) -> Self:
        require_memory(4 * min(rows.shape) ** 2 + 2 * rows.size, "Finding the components")
        basis, singular = principal_axes(rows, min(rows.shape))
        if as_kernel:
            basis, singular = basis * singular, singular**2
        return cls(rows, y, kernel, basis, singular**2)

    def axes(
        self, count: int, ridge: float, guesses: Codes | None = None, balance: float = 0.0
    ) -> Array:
        """TCA's, or with the target's pseudo-labels JDA's."""
        mean = self.rows.mean(axis=0) @ self.basis * np.sqrt(len(self.rows))
        gaps = self.basis.T @ mean_gaps(self.rows, self.y, guesses, balance)
        return evenly_mixed(self.basis @ leading_components(self.squares, mean, gaps, ridge, count))

    def embedded(self, axes: Array) -> Domains:
        """These rows along the axes."""
        return Domains(self.rows[: len(self.y)] @ axes, self.rows[len(self.y) :] @ axes)

    def mapped(self, domains: Domains, axes: Array) -> Domains:
        """The domains that these rows are, or are a sample of, along the axes."""
        step = self.kernel.times(axes) if self.kernel else Affine.linear(axes)
        if len(self.rows) < len(domains.source) + len(domains.target):
            return domains.through(step)
        found = self.embedded(axes)
        return Domains(
            found.source, found.target, (*domains.steps, step), (*domains.source_steps, step)
        )


def leading_components(squares: Array, mean: Array, gaps: Array, ridge: float, count: int) -> Array:
    """The unit vectors a that maximise aᵀ(diag(squares) − mean meanᵀ)a / aᵀ(gaps gapsᵀ + ridge I)a.

    Both matrices are diagonal plus low rank, and `squares` falls. Far down that diagonal, a leading
    eigenvector is a quickly converging power series in it, times the low-rank columns. So the
    search (Rayleigh–Ritz) needs only the first coordinates and the first terms of that series.
    """
    low_rank = np.column_stack([mean, gaps])
    head = 2 * (count + low_rank.shape[1]) + 20
    if head >= len(squares):
        return _leading(np.diag(squares) - np.outer(mean, mean), gaps, ridge, count)
    decay = squares[head:, None] / (squares[head - 1] or 1)
    tail = np.linalg.qr(np.hstack([decay**power * low_rank[head:] for power in range(3)]))[0]
    space = scipy.linalg.block_diag(np.eye(head), tail)
    scatter = scipy.linalg.block_diag(np.diag(squares[:head]), tail.T * squares[head:] @ tail)
    return space @ _leading(scatter - np.outer(*[mean @ space] * 2), space.T @ gaps, ridge, count)


def _leading(scatter: Array, gaps: Array, ridge: float, count: int) -> Array:
    cost = gaps @ gaps.T
    cost[np.diag_indices_from(cost)] += max(ridge, _LEAST_RIDGE * np.trace(cost))
    vectors = scipy.linalg.eigh(scatter, cost, check_finite=False)[1][:, ::-1][:, :count]
    return unit_rows(vectors.T).T
