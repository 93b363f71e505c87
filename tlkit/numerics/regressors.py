"""Ridge and partial least squares, each with its complexity chosen by cross-validation.

Ridge is not refitted to leave a row out. For the hat matrix H of a fit, that row's error is
(yᵢ − [H y]ᵢ) / (1 − Hᵢᵢ). scikit-learn's regressors take a second to import, and refit PLS for
every fold and number of components.
"""

import functools
from collections.abc import Iterator
from typing import Any, Self

import attrs
import numpy as np
import scipy

from tlkit.core.arrays import Array, Codes, is_sparse
from tlkit.numerics.blocks import single_threaded
from tlkit.numerics.projections import Affine, principal_axes
from tlkit.numerics.sampling import are_grouped, folds_by_group
from tlkit.numerics.scaling import Scaler

_PENALTIES = np.logspace(-10, 2, 37)  # As shares of the rows' total variance.
_TIE_BREAK = np.linspace(1.001, 1, len(_PENALTIES))[:, None]  # In favour of the larger penalty.
_MOST_COMPONENTS = 40
_PATIENCE = 6  # PLS stops when so many more components have not helped.
MOST_FOR_RIDGE = 4000  # Ridge decomposes a square matrix of the rows or of the columns.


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
        nulls, own = X[:0] if nulls is None else nulls, _shares_of(len(X), weights)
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
    """Kernel ridge regression, from the `inverse` of K + diag(ridge)."""

    inverse: Array

    @classmethod
    def of(cls, lower: Array) -> Self:
        """From the lower triangular L with L Lᵀ = K + diag(ridge), in the precision of L."""
        potri: Any = scipy.linalg.get_lapack_funcs("potri", (lower,))
        half = potri(lower, lower=True)[0]
        inverse = half + half.T
        np.fill_diagonal(inverse, half.diagonal())
        return cls(inverse)

    def weights(self, Y: Array) -> Array:
        """The coefficients of the kernel's columns, as rows × outputs."""
        return self.inverse @ Y

    def left_out(self, Y: Array) -> Array:
        """Each row's error when it is left out, as rows × outputs."""
        return self.weights(Y) / np.abs(self.inverse.diagonal())[:, None]


@attrs.frozen(eq=False)
class RidgePath:
    """A `ridge` at all the `penalties` that are worth trying, and its errors on held-out rows.

    `errors` are rows × penalties × outputs, `losses` are their mean squares, and `null_losses` are
    those of the nulls.
    """

    ridge: LinearRidge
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
        return cls(ridge, penalties, errors[:n], losses * _TIE_BREAK, null_losses)


def _errors_without(held: Codes, whole: LinearRidge, Y: Array, penalties: Array) -> Array:
    """The errors on some rows of a refit without them. Any nulls stay in."""
    kept, rows = np.delete(np.arange(len(Y)), held), whole.scores
    ridge = LinearRidge.of(rows[kept], whole.shares[kept], nulls=rows[len(Y) :])
    scores = np.linalg.multi_dot([rows[held] - ridge.centre, *ridge.factors])
    fitted = np.tensordot(scores, ridge.coefficients(Y[kept], penalties), axes=1)
    return (Y[held] - ridge.level(Y[kept]))[:, None] - fitted


def _shares_of(n: int, weights: Array | None) -> Array:
    return np.full(n, 1 / n) if weights is None or not weights.any() else weights / weights.sum()


@attrs.frozen(eq=False)
class LinearFit:
    """A linear model of rows × outputs, and each training row's error when it was held out.

    `chosen` is each output's penalty or number of components.
    """

    function: Affine
    errors: Array
    chosen: Array


def is_spectral(X: Array) -> bool:
    """Whether the columns are 16 or more readings along one curve, each much like its neighbours.

    Three quarters of neighbours must correlate above 0.8, and few may differ much in spread.
    """
    if X.shape[1] < 16 or len(X) < 3:
        return False
    rows = X[:: len(X) // 500 + 1]
    scaler = Scaler.fit(rows)
    scores, steps = scaler(rows), np.abs(np.diff(np.log(scaler.scale)))
    alike = np.mean(scores[:, 1:] * scores[:, :-1], axis=0)
    return bool(np.quantile(alike, 0.25) > 0.8 and np.quantile(steps, 0.9) < 0.5)


def regression_scaler(X: Array, weights: Array | None = None) -> Scaler:
    """Standardises a table. A spectrum's columns share one scale, so its noise is not blown up."""
    scaler = Scaler.fit(X, weights)
    if not is_spectral(X):
        return scaler
    shared = np.sqrt(np.mean(Scaler.spread(X, weights) ** 2))
    return Scaler(scaler.centre, np.full(X.shape[1], shared))


def with_scaler_folded_in(scaler: Scaler, function: Affine) -> Affine:
    """The scaler and then the function, as one map."""
    matrix = function.matrix / scaler.scale[:, None]
    return Affine(matrix, function.offset - scaler.centre @ matrix)


@single_threaded()
def fit_regressor(
    kind: str,
    X: Array,
    Y: Array,
    weights: Array | None = None,
    groups: Codes | None = None,
    *,
    scale: bool = True,
) -> LinearFit:
    """Scale the columns and fit `ridge`, `pls` or `linear`, which is the mean of the two.

    Rows of one group are held out together. Sparse or huge tables always get PLS.
    """
    if is_sparse(X):
        return fit_pls(X, Y, weights, groups)
    if scale:
        scaler = regression_scaler(X, weights)
        fit = fit_regressor(kind, scaler(X), Y, weights, groups, scale=False)
        return attrs.evolve(fit, function=with_scaler_folded_in(scaler, fit.function))
    if kind == "pls" or min(X.shape) > MOST_FOR_RIDGE:
        return fit_pls(X, Y, weights, groups)
    ridge = fit_ridge(X, Y, weights, groups)
    if kind == "ridge":
        return ridge
    pls = fit_pls(X, Y, weights, groups)
    one, other = ridge.function, pls.function
    function = Affine((one.matrix + other.matrix) / 2, (one.offset + other.offset) / 2)
    return LinearFit(function, (ridge.errors + pls.errors) / 2, pls.chosen)


@single_threaded()
def fit_ridge(
    X: Array, Y: Array, weights: Array | None = None, groups: Codes | None = None
) -> LinearFit:
    """Minimise Σᵢ wᵢ (yᵢ − xᵢ·β − b)² + λ‖β‖², with each output's λ of least held-out error."""
    path = RidgePath.fit(X, Y, weights, groups)
    best, outputs = path.losses.argmin(axis=0), np.arange(Y.shape[1])
    along_axes = path.ridge.coefficients(Y, path.penalties)[:, best, outputs]
    function = path.ridge.function(Y, along_axes)
    return LinearFit(function, path.errors[:, best, outputs], path.penalties[best])


@single_threaded()
def fit_pls(
    X: Array,
    Y: Array,
    weights: Array | None = None,
    groups: Codes | None = None,
    components: int | None = None,
) -> LinearFit:
    """A PLS1 model for each output (Wold et al. 1983). X may be sparse.

    Unless given, the components are the fewest whose held-out loss is within 2% of the least.
    """
    n = X.shape[0]
    count = 10 if n <= 2000 else 3  # With many rows, a third fewer hardly change a fit.
    shares, folds = _shares_of(n, weights), np.empty(n, np.intp)
    if not are_grouped(groups):  # Dealt by value, so that the rows' order decides nothing.
        groups = np.lexsort((X @ np.ones(X.shape[1]), Y[:, 0], shares)).argsort()
    for fold, held in enumerate(folds_by_group(n, groups, count)):
        folds[held] = fold
    training = shares[:, None] * (folds[:, None] != np.unique(folds))
    training = np.column_stack([_shares_of(n, column) for column in [*training.T, shares]])
    matrix, errors = np.zeros((X.shape[1], Y.shape[1])), np.empty(Y.shape)
    chosen = np.zeros(Y.shape[1])
    for output, y in enumerate(Y.T):
        path, losses = [], []
        for coefficients, residuals in _pls_path(X, y, training):
            path.append((coefficients, residuals[range(n), folds]))
            losses.append(shares @ path[-1][1] ** 2)
            stale = components is None and len(losses) - np.argmin(losses) > _PATIENCE
            if stale or len(path) > (components or _MOST_COMPONENTS):
                break
        best = len(path) - 1 if components else int(np.argmax(losses <= 1.02 * np.min(losses)))
        (matrix[:, output], errors[:, output]), chosen[output] = path[best], best
    return LinearFit(Affine(matrix, shares @ Y - (X.T @ shares) @ matrix), errors, chosen)


def _pls_path(X: Array, y: Array, shares: Array) -> Iterator[tuple[Array, Array]]:
    """Fit a model for each column of `shares` at once, with 0, 1, 2, … components.

    Yields the last model's coefficients and all models' residuals, also in rows without weight.
    Each component's scores are orthogonalised against the earlier ones, so X is never deflated.
    """
    residuals, coefficients = y[:, None] - y @ shares, np.zeros(X.shape[1])
    earlier: list[tuple[Array, Array]] = []
    while True:
        yield coefficients, residuals
        directions = X.T @ (shares * residuals)
        scores = X @ directions
        scores -= np.sum(shares * scores, axis=0)
        direction, size = directions[:, -1].copy(), np.sum(shares * scores**2, axis=0)
        for old_scores, old_direction in earlier:
            overlap = np.einsum("if,if,if->f", shares, scores, old_scores)
            scores -= old_scores * overlap
            direction -= old_direction * overlap[-1]
        new_size = np.sum(shares * scores**2, axis=0)
        if not earlier:
            floor = 1e-26 * size  # Below this a component is rounding error.
        useful = (new_size > 1e-12 * size) & (new_size > floor)
        if not useful[-1]:
            return
        inverse = useful / np.sqrt(np.where(useful, new_size, 1))
        earlier.append((scores * inverse, direction * inverse[-1]))
        slopes = np.sum(shares * residuals * earlier[-1][0], axis=0)
        residuals = residuals - earlier[-1][0] * slopes
        coefficients = coefficients + earlier[-1][1] * slopes[-1]
