"""TCA, JDA and MEDA, which minimise the maximum mean discrepancy, without its n×n matrix.

    M ∝ (1 − μ) c e eᵀ + μ Σ_k e_k e_kᵀ

The vector e is 1/n_s on source rows and −1/n_t on target rows, and e_k is the same within class k
of c. A class that no target row is guessed to have is left out. TCA has only the first term.

TCA and JDA maximise aᵀ KᵀHK a / aᵀ (KᵀMK + λI) a. K is the kernel matrix or the rows themselves,
and H centres it. The vectors a have unit length. The papers' constraint would whiten the
components instead, but their figures are reproduced only with unit vectors.
"""

from typing import Any

import attrs
import numpy as np
import scipy

from tlkit import Array, Codes, Rng, dense, require_memory
from tlkit.adapt.kernels import gamma_for, nystrom
from tlkit.adapt.scaling import Domains
from tlkit.numerics import (
    fit_temperature,
    nearest,
    neighbour_graph,
    one_hot,
    principal_axes,
    single_threaded,
    unit_rows,
)
from tlkit.parts import Affine, Softmax
from tlkit_classic.linear_maps import evenly_mixed
from tlkit_classic.spl import label_changes

_LEAST_RIDGE = 1e-11  # Of the gaps' squares, whose rounding errors would swamp a smaller one.


def mean_gaps(rows: Array, y: Codes, guesses: Codes | None, balance: float) -> Array:
    """rowsᵀ E, where M = E Eᵀ. The rows are the source's, with labels `y`, and then the target's.

    Its columns are gaps between the domains' means: of all rows with weight 1 − `balance`, and of
    each class among the target's `guesses` with weight `balance`. As in the authors' code, the
    first counts once for each class, and M has Frobenius norm 1.
    """
    sizes = len(y), len(rows) - len(y)
    E: Any = np.repeat([1 / sizes[0], -1 / sizes[1]], sizes)[None]
    if guesses is not None:
        shares = np.r_[1 / np.bincount(y)[y], -1 / np.bincount(guesses)[guesses]]
        by_class = scipy.sparse.csr_array((shares, (np.r_[y, guesses], np.arange(len(rows)))))
        whole = scipy.sparse.csr_array(np.sqrt((1 - balance) * (y.max() + 1)) * E)
        E = scipy.sparse.vstack([whole, np.sqrt(balance) * by_class[np.unique(guesses)]])
    gaps: Array = (E @ rows).T / np.sqrt(np.linalg.norm(dense(E @ E.T)))
    return gaps


class Eigenproblem:
    """The rows as the eigenproblem sees them, with all that its rounds share.

    Along `basis`, ‖a‖ is the papers' regulariser, and the rows have orthogonal columns of squared
    length `squares`. With a kernel K = U S² Uᵀ they stand for U S², which is all of K that matters.
    """

    def __init__(
        self, domains: Domains, y: Any, kernel: str, sigma: float, count: int, most: int, rng: Rng
    ) -> None:
        """An rbf kernel has `count` landmarks, and samples each domain down to `most` rows."""
        sample, y = domains.sample(y, most, rng) if kernel == "rbf" else (domains, y)
        self.y: Codes = y
        rows = dense(sample.rows)
        self.kernel = nystrom(rows, gamma_for(rows, sigma), count, rng) if kernel == "rbf" else None
        self.domains, self.rows = domains, self.kernel(rows) if self.kernel else rows
        size = min(self.rows.shape)
        require_memory(4 * size**2 + 2 * self.rows.size, "Finding the components")
        self.basis, lengths = principal_axes(self.rows, size)
        if kernel != "none":
            self.basis, lengths = self.basis * lengths, lengths**2
        self.squares = lengths**2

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

    def mapped(self, axes: Array) -> Domains:
        """The whole domains along the axes. Unless they were sampled, their kernel is at hand."""
        whole, step = self.domains, self.kernel.times(axes) if self.kernel else Affine.linear(axes)
        if len(self.rows) < len(whole.source) + len(whole.target):
            return whole.through(step)
        steps, source_steps = (*whole.steps, step), (*whole.source_steps, step)
        return attrs.evolve(self.embedded(axes), steps=steps, source_steps=source_steps)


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


@single_threaded()
def fit_meda(
    domains: Domains,
    y: Codes,
    rng: Rng,
    *,
    matching: float,
    smoothing: float,
    ridge: float,
    balance: float | None,
    neighbours: int,
    rounds: int,
    bandwidth: float,
    landmarks: int,
) -> tuple[Softmax, dict[str, Array]]:
    """Minimise ‖Y − F w‖² on the source + η‖w‖² + wᵀFᵀ(λM + ρL)F w, for kernel features F.

    η is `ridge`, λ `matching` and ρ `smoothing`. The rows have unit length, and their first
    pseudo-labels are by 1-NN. Gives the classifier and its trace.
    """
    source, target, rows = domains.source, domains.target, domains.rows
    kernel = nystrom(rows, 0.5 / bandwidth**2, landmarks, rng)
    F = kernel(rows)
    labelled = scipy.sparse.diags_array(1.0 * (np.arange(len(rows)) < len(y)))
    system = F.T @ ((labelled + smoothing * laplacian(rows, neighbours)) @ F)
    factor = scipy.linalg.cho_factor(system + ridge * np.eye(len(system)))
    unmatched = scipy.linalg.cho_solve(factor, F[: len(y)].T @ one_hot(y, y.max() + 1))

    history = [y[nearest(target, source)[:, 0]]]
    balances = []
    for _ in range(rounds):
        balances.append(
            estimate_balance(source, y, target, history[-1]) if balance is None else balance
        )
        gaps = mean_gaps(F, y, history[-1], balances[-1]) * matching**0.5
        # Only this low-rank term changes, so Woodbury's identity spares a new factorisation.
        solved = scipy.linalg.cho_solve(factor, gaps, check_finite=False)
        inner = np.eye(gaps.shape[1]) + gaps.T @ solved
        w = unmatched - solved @ np.linalg.solve(inner, gaps.T @ unmatched)
        history.append((F[len(y) :] @ w).argmax(axis=1))
        if np.array_equal(history[-2], history[-1]):
            break
    scores = Softmax(kernel.times(w / fit_temperature(F[: len(y)] @ w, y)))
    trace = {name: series[1:] for name, series in label_changes(history).items()}
    return scores, trace | {"balance": np.array(balances)}


def laplacian(rows: Array, neighbours: int) -> "scipy.sparse.csr_array":
    """I − D^−½ W D^−½, where W holds the cosines between unit rows and their nearest neighbours."""
    W = neighbour_graph(rows, neighbours)
    W.data = np.maximum(1 - W.data / 2, 0)
    W = W - scipy.sparse.diags_array(W.diagonal())
    W = W.maximum(W.T)
    root = scipy.sparse.diags_array(np.maximum(W.sum(axis=1), 1e-12) ** -0.5)
    return scipy.sparse.csr_array(scipy.sparse.eye_array(len(rows)) - root @ W @ root)


def estimate_balance(source: Array, y: Codes, target: Array, guesses: Codes) -> float:
    """μ = 1 − d / (d + Σ d_c), from the A-distances of the whole domains and of each class.

    The authors' code measures them with a linear SVM, and takes the mean of the d_c.
    """
    whole = _a_distance(source, target)
    by_class = sum(_a_distance(source[y == c], target[guesses == c]) for c in np.unique(guesses))
    return by_class / (whole + by_class) if whole + by_class else 0.5


def _a_distance(ours: Array, theirs: Array) -> float:
    """2(1 − 2ε), for the balanced error ε of a linear discriminant between two sets of rows."""
    means = ours.mean(axis=0), theirs.mean(axis=0)
    residuals = np.vstack([ours - means[0], theirs - means[1]])
    scatter = residuals.T @ residuals + np.eye(ours.shape[1])
    direction = np.linalg.solve(scatter, means[0] - means[1])
    middle = direction @ (means[0] + means[1]) / 2
    error = (np.mean(ours @ direction <= middle) + np.mean(theirs @ direction > middle)) / 2
    return max(2 * (1 - 2 * float(error)), 0.0)
