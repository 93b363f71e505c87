"""RTL's ADMM, in time and memory linear in the number of rows. Columns are samples.

    min  loss(T − PWᵀX) + λ1‖Z‖_* + λ2‖W‖_{2,1} + λ3‖E‖_{2,1}
    s.t. WᵀX_T = WᵀX_S Z + E,  PᵀP = I,  and each label leads its column of T by 1,

with the copy A = PWᵀ. The loss is ½‖·‖², or ‖·‖_{2,1} with the further copy R = T − AX.

Z, its copy J and the multiplier M2 are n_s × n_t, but of low rank, so only their thin factors are
kept. The iterates are still exactly the dense ones. With B = WᵀX_S, C = WᵀX_T − E + M1/μ,
V = J − M2/μ and D = (BBᵀ + I)⁻¹(C − BV), Woodbury's identity turns step 4 into

    Z = V + BᵀD,      so that BZ = C − D and Z + M2/μ = J + BᵀD.

The matrix in step 6 thus has rank at most rank(J) + d. For its singular values s, the new J has
max(s − λ1/μ, 0) and the new M2 has μ·min(s, λ1/μ), on the same singular vectors. The rank grows as
λ1 falls, without bound at 0.
"""

import itertools

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import blas, cho_factor, cho_solve

from tlkit import Array, Codes, require_memory
from tlkit.numerics import one_hot, working_precision

_SHORTEST_ROW = 1e-8
_SMALL_RESIDUAL = 0.1  # Of the margin.
_MANY_CLASSES = 32
_CACHED_CELLS = 2**16
_OUT_OF_REACH = 1e30  # Of any score. Infinity would give NaN when it is multiplied by zero.

Weights = tuple[float, float, float]  # λ1, λ2 and λ3.


class Admm:
    """The solver with the squared loss. X is the source's columns followed by the target's.

    Only the `admitted` columns must keep the margin for their `labels`; the others' columns of T
    follow their scores. At first those are the ones whose labels are `given`, which come first.
    """

    def __init__(
        self, X: Array, n_source: int, given: Codes, n_classes: int, width: int, weights: Weights
    ) -> None:
        require_memory(8 * len(X) ** 2, f"RTL on {len(X):,} features", "Use fewer `dimensions`.")
        low_rank, self.sparsity, error = weights
        self.X, self.admitted = X, np.arange(len(given))
        self.labels = np.pad(given, (0, X.shape[1] - len(given)))
        self.layer = Reconstruction(X[:, :n_source], X[:, n_source:], width, low_rank, error)
        gram = self.layer.source_gram + self.layer.target_gram
        self._spectrum, self._eigenvectors = np.linalg.eigh(gram)

        # The start: ridge regression of the admitted columns onto their one-hot labels.
        (labelled, others), indicators = np.hsplit(X, [len(given)]), one_hot(given, n_classes)
        self.A = solve(gram - others @ others.T + np.eye(len(X)), labelled @ indicators).T
        precision = working_precision((len(X) + n_classes) * X.shape[1])  # Of T and the scores.
        self._rounded_X: Array = X.astype(precision, copy=False)
        self.scores = self._scores()
        self.T = self.scores.copy(order="K")
        self.T[:, self.admitted] = indicators.T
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
        """Step 2: the P with PᵀP = I that maximises tr(PᵀK3W)."""
        left, _, right = np.linalg.svd((self.A - self.M3 / mu) @ self.W, full_matrices=False)
        self.P = left @ right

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


class Span:
    """A domain's columns as X = `coordinates` @ Qᵀ, where Q is orthonormal and never formed.

    Without `compress`, or where that would save little, Q is the identity.
    """

    def __init__(self, X: Array, gram: Array, compress: bool = True) -> None:
        self.X, self.coordinates, self._inverse = X, X, None
        self.is_compressed = compress and X.shape[1] > 2 * len(X) and gram.any()
        if self.is_compressed:
            values, vectors = np.linalg.eigh(gram)
            kept = values > 1e-12 * values[-1]
            roots = np.sqrt(values[kept])
            self.coordinates, self._inverse = vectors[:, kept] * roots, vectors[:, kept] / roots

    def expand(self, rows: Array) -> Array:
        """rows @ Qᵀ: from a column for each coordinate to one for each sample."""
        return rows if self._inverse is None else (rows @ self._inverse.T) @ self.X


class Reconstruction:
    """Steps 4 to 6, with the weights λ1 of ‖Z‖_* and λ3 of ‖E‖_{2,1}.

    The steps do not change when the source's samples are rotated, nor, while E is zero, when the
    target's are. So they run on each domain's `Span`, at a cost that is free of the rows.
    """

    def __init__(self, X_S: Array, X_T: Array, width: int, low_rank: float, error: float) -> None:
        self.low_rank, self.error = low_rank, error
        self.source_gram, self.target_gram = X_S @ X_S.T, (X_T @ X_T.T).T
        self.source, self.target = Span(X_S, self.source_gram), Span(X_T, self.target_gram)
        n_source, n_target = (span.coordinates.shape[1] for span in (self.source, self.target))
        self.E, self.M1 = np.zeros((2, width, n_target))
        # J and M2 share their singular vectors, `U` and `V`.
        self.U, self.V = np.zeros((n_source, 0)), np.zeros((n_target, 0))
        self.J_values, self.M2_values = np.zeros((2, 0))
        self.Z = self.U, self.V  # Z is the first times the second's transpose.

    def normal_equations(self, mu: float) -> tuple[Array, Array]:
        """This layer's part of step 1: the lower triangle of K1K1ᵀ, and K1K2ᵀ."""
        (left, right), K2 = self.Z, self.E - self.M1 / mu
        source, X_T = self.source.coordinates @ left, self.target.coordinates
        system = self.target_gram.copy(order="F")
        if source.size:  # K1K1ᵀ is X_T X_Tᵀ less a symmetric term of low rank.
            other = X_T @ right - source @ (right.T @ right) / 2
            system = blas.dsyr2k(-1, source, other, beta=1, c=system, lower=True, overwrite_c=True)
        return system, X_T @ K2.T - source @ (K2 @ right).T

    def iterate(self, mu: float, W: Array) -> tuple[float, float]:
        """Returns the residuals of the reconstruction and of Z = J, each relative to its size."""
        B, target = W.T @ self.source.coordinates, W.T @ self.target.coordinates
        D = self.update_Z(mu, B, target)
        if self.target.is_compressed and self._overflows(D, self.error / mu):
            D = self._leave_span(D)
        # C − BZ = D, so this is step 5's WᵀX_T − BZ + M1/μ.
        unexplained = D + self.E
        if not self.target.is_compressed:
            self.E = shrink_columns(unexplained, self.error / mu)
        copy_gap = self.update_J(mu, B, D)
        gap = unexplained - self.E - self.M1 / mu
        self.M1 = self.M1 + mu * gap
        return relative(gap, target), relative(np.array(copy_gap), self.J_values)

    def update_Z(self, mu: float, B: Array, target: Array) -> Array:
        """Step 4 by Woodbury's identity: Z = J − M2/μ + BᵀD. Returns D."""
        C = target - self.E + self.M1 / mu
        start = self.U * (self.J_values - self.M2_values / mu)
        identity = np.eye(len(B))
        D: Array = solve(B @ B.T + identity, identity) @ (C - (B @ start) @ self.V.T)
        self.Z = _beside(start, B), _beside(self.V, D)
        return D

    def update_J(self, mu: float, B: Array, D: Array) -> float:
        """Step 6 and M2's update, which split the spectrum of J + BᵀD. Returns ‖Z − J‖."""
        old_U, old_V, old_M2 = self.U, self.V, self.M2_values
        rank = np.count_nonzero(self.J_values)  # The other directions belong to M2 alone.
        left = _beside(old_U[:, :rank] * self.J_values[:rank], B)
        self.U, values, self.V = svd_of_product(left, _beside(old_V[:, :rank], D))
        threshold = self.low_rank / mu
        self.J_values = np.maximum(values - threshold, 0)
        self.M2_values = mu * np.minimum(values, threshold)
        # Z − J is the change in M2, over μ.
        overlap = old_M2 @ ((old_U.T @ self.U) * (old_V.T @ self.V)) @ self.M2_values
        squared = old_M2 @ old_M2 + self.M2_values @ self.M2_values - 2 * overlap
        return float(np.sqrt(np.maximum(squared, 0)) / mu)

    def cost(self) -> float:
        """With J for Z, which it equals at convergence."""
        errors = np.linalg.norm(self.E, axis=0).sum()
        return float(self.low_rank * self.J_values.sum() + self.error * errors)

    def solution(self) -> tuple[tuple[Array, Array], Array]:
        """J's factors and E, with a row or column for each sample."""
        kept = self.J_values > 0
        left, right = self.U[:, kept] * self.J_values[kept], self.V[:, kept]
        J = self.source.expand(left.T).T, self.target.expand(right.T).T
        return J, self.target.expand(self.E)

    def _overflows(self, D: Array, threshold: float) -> bool:
        """Whether step 5 would put a sample in E. No column is longer than the whole matrix."""
        if np.linalg.norm(D) <= threshold:
            return False
        return bool(np.linalg.norm(self.target.expand(D), axis=0).max() > threshold)

    def _leave_span(self, D: Array) -> Array:
        expand = self.target.expand
        self.E, self.M1, self.V = expand(self.E), expand(self.M1), expand(self.V.T).T
        self.Z = self.Z[0], expand(self.Z[1].T).T
        self.target = Span(self.target.X, self.target_gram, compress=False)
        return expand(D)


def _beside(columns: Array, rows: Array) -> Array:
    """[columns, rowsᵀ], in the column-major order that LAPACK works in."""
    return np.vstack([columns.T, rows]).T


def shrink_columns(matrix: Array, threshold: float) -> Array:
    """Proximal step of the L2,1 norm: shorten each column by `threshold`, stopping at zero."""
    lengths = np.linalg.norm(matrix, axis=0)
    shrunk: Array = matrix * (1 - threshold / np.maximum(lengths, threshold))
    return shrunk


def keep_margin(scores: Array, labels: Codes, columns: Codes, near: Array | None = None) -> Array:
    """The nearest matrix to `scores` in which, in these `columns`, the label leads the rest by 1.

    The label's score becomes t + 1 and the others are capped at t, where t is the mean of the
    label's score less 1 and of the others above t. Taking that mean again and again is Newton's
    method, which ends exactly, and the sooner for an earlier answer `near` this one.
    """
    targets, step = scores.copy(order="K"), max(_CACHED_CELLS // len(scores), 1)
    near = scores if near is None else near
    wanted = np.bincount(columns, minlength=len(labels)) > 0
    for start in range(0, len(labels), step):
        block = slice(start, start + step)
        if wanted[block].any():
            _move_to_margin(targets[:, block], labels[block], wanted[block], near[:, block])
    return targets


def _move_to_margin(scores: Array, labels: Codes, wanted: NDArray[np.bool_], near: Array) -> None:
    own = labels, np.arange(len(labels))
    before, scores[own] = scores[own], -_OUT_OF_REACH
    floor = np.where(wanted, before - 1, _OUT_OF_REACH)
    cap, total = np.maximum(near[own] - 1, floor), np.inf
    above, ones = np.empty_like(scores), np.ones(len(scores), scores.dtype)
    for turn in itertools.count():
        counts = ones @ np.greater(scores, cap, out=above)
        total, earlier = counts.sum(), total
        if turn > 1 and total >= earlier:  # After the first step, the cap only rises.
            break
        cap = (floor + np.einsum("ij,ij->j", scores, above)) / (counts + 1)
    np.minimum(scores, cap, out=scores)
    scores[own] = np.where(wanted, cap + 1, before)


def relative(gap: Array, whole: Array) -> float:
    """The size of a constraint's residual."""
    return float(np.linalg.norm(gap)) / max(float(np.linalg.norm(whole)), 1)


def solve(positive_definite: Array, right_side: Array) -> Array:
    """By Cholesky's method, which reads the lower triangle and overwrites it."""
    factor = cho_factor(positive_definite, lower=True, overwrite_a=True, check_finite=False)
    return cho_solve(factor, right_side, check_finite=False)


def svd_of_product(left: Array, right: Array) -> tuple[Array, Array, Array]:
    """U, s, V with left @ right.T = U diag(s) Vᵀ, from two thin QRs and one small SVD."""
    (left_Q, left_R), (right_Q, right_R) = np.linalg.qr(left), np.linalg.qr(right)
    u, values, vt = np.linalg.svd(left_R @ right_R.T, full_matrices=False)
    kept = values > 1e-12 * values[0]
    return left_Q @ u[:, kept], values[kept], right_Q @ vt[kept].T
