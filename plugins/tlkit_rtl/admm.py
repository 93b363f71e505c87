"""RTL's ADMM, in time and memory linear in the number of rows. Columns are samples.

    min  loss(T − PWᵀX) + λ1‖Z‖_* + λ2‖W‖_{2,1} + λ3‖E‖_{2,1}
    s.t. WᵀX_T = WᵀX_S Z + E,  PᵀP = I,  and each label leads its column of T by 1,

with the copy A = PWᵀ. The loss is ½‖·‖², or ‖·‖_{2,1} with the further copy R = T − AX.
"""

import attrs
import numpy as np

from tlkit import Array, Codes, require_memory
from tlkit.numerics import one_hot, working_precision
from tlkit_rtl.reconstruction import Reconstruction
from tlkit_rtl.steps import keep_margin, nearest_orthonormal, relative, shrink_columns, solve

_SHORTEST_ROW = 1e-8
_SMALL_RESIDUAL = 0.1  # Of the margin.
_MANY_CLASSES = 32


@attrs.frozen
class Weights:
    """λ1, λ2 and λ3."""

    low_rank: float
    sparsity: float
    error: float = 1.0


class Admm:
    """The solver with the squared loss. X is the source's columns followed by the target's.

    `labels` has a code for every column, but only the `admitted` ones must keep the margin; the
    others' columns of T follow their scores. `relabel` changes both between iterations.
    """

    def __init__(
        self,
        X: Array,
        n_source: int,
        labels: Codes,
        admitted: Codes,
        n_classes: int,
        width: int,
        weights: Weights,
    ) -> None:
        require_memory(8 * len(X) ** 2, f"RTL on {len(X):,} features", "Use fewer `dimensions`.")
        self.X, self.labels, self.admitted, self.sparsity = X, labels, admitted, weights.sparsity
        self.layer = Reconstruction(
            X[:, :n_source], X[:, n_source:], width, weights.low_rank, weights.error
        )
        gram = self.layer.source_gram + self.layer.target_gram
        self._spectrum, self._eigenvectors = np.linalg.eigh(gram)

        # The start: ridge regression of the admitted columns onto their one-hot labels.
        others, indicators = np.delete(X, admitted, axis=1), one_hot(labels[admitted], n_classes)
        self.A = solve(gram - others @ others.T + np.eye(len(X)), X[:, admitted] @ indicators).T
        precision = working_precision((len(X) + n_classes) * X.shape[1])  # Of T and the scores.
        self._rounded_X: Array = X.astype(precision, copy=False)
        self.scores = self._scores()
        self.T = self.scores.copy(order="K")
        self.T[:, admitted] = indicators.T
        self.P = np.eye(n_classes)
        if width < n_classes:
            self.P = np.linalg.svd(self.A, full_matrices=False)[0][:, :width]
        self.W = self.A.T @ self.P
        self.M3 = np.zeros_like(self.A)

    def relabel(self, labels: Codes, admitted: Codes, mu: float) -> None:
        self.labels, self.admitted = labels, admitted
        self.update_T(mu)

    def iterate(self, mu: float) -> dict[str, float]:
        """The eight steps. Returns each constraint's residual, relative to its size."""
        self.update_W(mu)
        self.update_P(mu)
        self.update_A(mu)
        self.scores = self._scores()
        reconstruction, copy = self.layer.iterate(mu, self.W)
        self.update_T(mu)
        gap = self.P @ self.W.T - self.A
        self.M3 += mu * gap
        return {"reconstruction": reconstruction, "copy": copy, "projection": relative(gap, self.A)}

    def update_W(self, mu: float) -> None:
        """Step 1: one reweighted least-squares step."""
        system, pull = self.layer.normal_equations(mu)
        lengths = np.maximum(np.linalg.norm(self.W, axis=1), _SHORTEST_ROW)
        system[np.diag_indices_from(system)] += 1 + self.sparsity / (mu * lengths)
        self.W = solve(system, pull + (self.A - self.M3 / mu).T @ self.P)

    def update_P(self, mu: float) -> None:
        """Step 2."""
        self.P = nearest_orthonormal((self.A - self.M3 / mu) @ self.W)

    def update_A(self, mu: float) -> None:
        """Step 3."""
        self.A = self._regressed(self.T, mu, self.M3)

    def update_T(self, mu: float) -> None:
        """Step 7."""
        self.T = self.targets_near(self.scores)

    def targets_near(self, scores: Array) -> Array:
        """The nearest matrix whose admitted columns keep the margin."""
        return keep_margin(scores, self.labels, self.admitted, near=self.T)

    def loss(self) -> float:
        return float(np.linalg.norm(self.T - self.scores) ** 2 / 2)

    def sample_weights(self) -> Array:
        """The weight of each column in the regression."""
        return np.ones(len(self.labels))

    def objective(self) -> float:
        """With A for PWᵀ, which it equals at convergence."""
        lengths = float(np.linalg.norm(self.W, axis=1).sum())
        return self.loss() + self.layer.cost() + self.sparsity * lengths

    def _scores(self) -> Array:
        """AX. With many classes a sample's scores lie together in memory, and else a class's."""
        A, X = self.A.astype(self._rounded_X.dtype), self._rounded_X
        return (X.T @ A.T).T if len(A) >= _MANY_CLASSES else A @ X

    def _regressed(self, targets: Array, ridge: float, offset: Array) -> Array:
        """(targets Xᵀ + ridge PWᵀ + offset)(XXᵀ + ridge I)⁻¹, on one eigendecomposition of XXᵀ."""
        pull = targets @ self._rounded_X.T + ridge * self.P @ self.W.T + offset
        A: Array = (pull @ self._eigenvectors / (self._spectrum + ridge)) @ self._eigenvectors.T
        return A


class RobustAdmm(Admm):
    """The solver with the L2,1 loss, under which no sample pulls harder for being more wrong.

    R is the copy of T − AX, and M4 its multiplier. Their penalty is ν = √μ: with μ itself, the
    data would hold A too firmly for it ever to meet PWᵀ. Three steps change:

    3. A = (ν(T − R + M4/ν)Xᵀ + μPWᵀ + M3)(νXXᵀ + μI)⁻¹.
    7. T is the nearest matrix to S = AX − M4/ν that keeps the margin, and R is T − S with each
       column shortened by 1/ν.
    8. M4 grows by ν(T − AX − R).
    """

    R: Array | float = 0.0
    M4: Array | float = 0.0

    def iterate(self, mu: float) -> dict[str, float]:
        residuals = super().iterate(mu)
        gap = self.T - self.scores - self.R
        self.M4 = self.M4 + mu**0.5 * gap
        return residuals | {"regression": relative(gap, self.T)}

    def update_A(self, mu: float) -> None:
        nu = mu**0.5
        self.A = self._regressed(self.T - self.R + self.M4 / nu, mu / nu, self.M3 / nu)

    def update_T(self, mu: float) -> None:
        """T and R together: whatever R is, its cost grows with T's distance from AX − M4/ν."""
        nu = mu**0.5
        shifted = self.scores - self.M4 / nu
        self.T = self.targets_near(shifted)
        self.R = shrink_columns(self.T - shifted, 1 / nu)

    def loss(self) -> float:
        return float(np.linalg.norm(self.T - self.scores, axis=0).sum())

    def sample_weights(self) -> Array:
        """The L2,1 loss is least squares in which each column weighs 1 / its residual's length."""
        lengths: Array = np.linalg.norm(self.T - self.scores, axis=0)
        return 1 / np.maximum(lengths, _SMALL_RESIDUAL)
