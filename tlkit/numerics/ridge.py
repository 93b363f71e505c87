"""Ridge regression, linear and kernel, with the error on each row when that row is left out.

No model is refitted. For the hat matrix H of a fit, that error is (yᵢ − [H y]ᵢ) / (1 − Hᵢᵢ).
"""

import functools
from typing import Any, Self

import attrs
import numpy as np
import scipy

from tlkit.core.arrays import Array, Codes
from tlkit.numerics.projections import Affine, principal_axes
from tlkit.numerics.sampling import are_grouped, folds_by_group

_PENALTIES = np.logspace(-10, 2, 37)  # As shares of the rows' total variance.
_TIE_BREAK = np.linspace(1.001, 1, len(_PENALTIES))[:, None]  # In favour of the larger penalty.


@attrs.frozen(eq=False)
class LinearRidge:
    """Minimises Σᵢ sᵢ (yᵢ − xᵢ·β − b)² + λ‖β‖² on some rows, for any values y and penalties λ.

    The rows' `shares` s sum to 1, and `in_mean` are their shares in the intercept b. About their
    `centre` they have `scores` and `variances` along principal axes, the product of the `factors`.
    """

    shares: Array
    in_mean: Array
    centre: Array
    scores: Array
    variances: Array
    factors: tuple[Array, ...]

    @classmethod
    def of(
        cls,
        X: Array,
        weights: Array | None = None,
        *,
        intercept: bool = True,
        nulls: Array | None = None,
    ) -> Self:
        """`nulls` are further rows d, which add mean (d·β)². They follow the others in results."""
        nulls, own = X[:0] if nulls is None else nulls, shares_of(len(X), weights)
        shares = np.r_[own, np.ones(len(nulls)) / max(len(nulls), 1)]
        in_mean, rows = np.r_[own * intercept, np.zeros(len(nulls))], np.r_[X, nulls]
        rows[: len(X)] -= (centre := in_mean @ rows)
        roots = np.sqrt(shares)[:, None]
        if rows.shape[1] > len(rows) and shares.min() > 1e-6 * shares.max() and rows.any():
            # The scores of wide rows are their left singular vectors, which saves two products.
            rows *= roots
            left, singular = principal_axes(rows.T, len(rows))
            scores, factors = left * (singular / roots), (rows.T, left / singular)
            return cls(shares, in_mean, centre, scores, singular**2, factors)
        axes, singular = principal_axes(rows * roots, min(rows.shape))
        return cls(shares, in_mean, centre, rows @ axes, singular**2, (axes,))

    @functools.cached_property
    def axes(self) -> Array:
        return functools.reduce(np.matmul, self.factors)

    def coefficients(self, Y: Array, penalties: Array) -> Array:
        """β along the axes, as axes × penalties × outputs."""
        moments = self.scores.T @ (self.shares[:, None] * self._centred(Y))
        return moments[:, None] / (self.variances[:, None] + penalties)[:, :, None]

    def left_out(self, Y: Array, penalties: Array) -> Array:
        """Each row's error when it is left out, as rows × penalties × outputs."""
        fitted = np.tensordot(self.scores, self.coefficients(Y, penalties), axes=1)
        spreads = self.scores**2 @ (1 / (self.variances[:, None] + penalties))
        leverages = self.shares[:, None] * spreads + self.in_mean[:, None]
        return (self._centred(Y)[:, None] - fitted) / np.maximum(1 - leverages, 1e-14)[:, :, None]

    def function(self, Y: Array, coefficients: Array) -> Affine:
        """The model that has these coefficients along the axes, as axes × outputs."""
        matrix = np.linalg.multi_dot([*self.factors, coefficients])
        return Affine(matrix, self.level(Y) - self.centre @ matrix)

    def level(self, Y: Array) -> Array:
        """The values at the centre."""
        return self.in_mean[: len(Y)] @ Y

    def _centred(self, Y: Array) -> Array:
        return np.vstack([Y - self.level(Y), np.zeros((len(self.shares) - len(Y), Y.shape[1]))])


@attrs.frozen(eq=False)
class KernelRidge:
    """Kernel ridge regression, from the `inverse` of K + diag(ridge), or from a stack of those."""

    inverse: Array

    @classmethod
    def of(cls, lower: Array) -> Self:
        """From the lower triangular L with L Lᵀ = K + diag(ridge), in the precision of L."""
        potri: Any = scipy.linalg.get_lapack_funcs("potri", (lower,))
        half = potri(lower, lower=True)[0]
        inverse = half + half.T
        np.fill_diagonal(inverse, half.diagonal())
        return cls(inverse)

    @property
    def precisions(self) -> Array:
        """The inverse of each row's variance given all the others, as a column."""
        return np.abs(self.inverse.diagonal(axis1=-2, axis2=-1))[..., None]

    def weights(self, Y: Array) -> Array:
        """The coefficients of the kernel's columns, as rows × outputs."""
        return self.inverse @ Y

    def left_out(self, Y: Array) -> Array:
        """Each row's error when it is left out, as rows × outputs."""
        return self.weights(Y) / self.precisions


@attrs.frozen(eq=False)
class RidgePath:
    """A `ridge` at all the `penalties` that are worth trying, and its errors on held-out rows.

    `total` is the rows' variance, or 1 if they are all alike. `errors` are rows × penalties ×
    outputs, `losses` are their mean squares, and `null_losses` are those of the nulls.
    """

    ridge: LinearRidge
    total: float
    penalties: Array
    errors: Array
    losses: Array
    null_losses: Array

    @classmethod
    def fit(
        cls,
        X: Array,
        Y: Array,
        weights: Array | None = None,
        groups: Codes | None = None,
        nulls: Array | None = None,
    ) -> Self:
        """Rows are held out one at a time, or else in five folds of whole groups."""
        ridge, n = LinearRidge.of(X, weights, nulls=nulls), len(X)
        total = float(ridge.variances.sum())
        total = total if total > 1e-26 * (ridge.centre @ ridge.centre) else 1.0  # Else rounding.
        penalties = _PENALTIES * total
        errors = ridge.left_out(Y, penalties)
        if are_grouped(groups):
            for held in folds_by_group(n, groups, 5):
                errors[held] = _errors_without(held, ridge, Y, penalties)
        losses, null_losses = (
            np.tensordot(ridge.shares[part], errors[part] ** 2, axes=1)
            for part in (slice(n), slice(n, None))
        )
        return cls(ridge, total, penalties, errors[:n], losses * _TIE_BREAK, null_losses)


def _errors_without(held: Codes, whole: LinearRidge, Y: Array, penalties: Array) -> Array:
    """The errors on some rows of a refit without them. Any nulls stay in."""
    kept, rows = np.delete(np.arange(len(Y)), held), whole.scores
    ridge = LinearRidge.of(rows[kept], whole.shares[kept], nulls=rows[len(Y) :])
    scores = np.linalg.multi_dot([rows[held] - ridge.centre, *ridge.factors])
    fitted = np.tensordot(scores, ridge.coefficients(Y[kept], penalties), axes=1)
    return (Y[held] - ridge.level(Y[kept]))[:, None] - fitted


def shares_of(n: int, weights: Array | None) -> Array:
    return np.full(n, 1 / n) if weights is None or not weights.any() else weights / weights.sum()
