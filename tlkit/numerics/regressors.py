"""Ridge and partial least squares, each with its complexity chosen by cross-validation.

scikit-learn's take a second to import, and refit PLS for every fold and number of components.
"""

from collections.abc import Iterator
from typing import Self

import attrs
import numpy as np

from tlkit.core.arrays import Array, Codes, is_sparse
from tlkit.numerics.projections import Affine, principal_axes
from tlkit.numerics.scaling import Scaler

_PENALTIES = np.logspace(-10, 2, 37)  # As shares of the rows' total variance.
_MOST_COMPONENTS = 40
_PATIENCE = 6  # PLS stops when so many more components have not helped.
_MOST_FOR_RIDGE = 4000  # Ridge decomposes a square matrix of the rows or of the columns.


@attrs.frozen(eq=False)
class LinearFit:
    """A linear model of rows × outputs, and each training row's error when it was held out."""

    function: Affine
    errors: Array

    def after(self, scaler: Scaler) -> Self:
        """The same model for rows that have yet to be scaled."""
        matrix = self.function.matrix / scaler.scale[:, None]
        return type(self)(
            Affine(matrix, self.function.offset - scaler.centre @ matrix), self.errors
        )


def is_spectral(X: Array) -> bool:
    """Whether the columns are many readings along one curve, each much like its neighbours."""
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


def fit_regressor(
    kind: str, X: Array, Y: Array, weights: Array | None = None, groups: Codes | None = None
) -> LinearFit:
    """Scale the columns and fit `ridge`, `pls` or `linear`, which is the mean of the two.

    Rows of one group are held out together. Sparse or huge tables always get PLS.
    """
    if is_sparse(X):
        return fit_pls(X, Y, weights, groups)
    scaler = regression_scaler(X, weights)
    Z, kind = scaler(X), "pls" if min(X.shape) > _MOST_FOR_RIDGE else kind
    fitters = {"ridge": [fit_ridge], "pls": [fit_pls], "linear": [fit_ridge, fit_pls]}[kind]
    fits = [fitter(Z, Y, weights, groups) for fitter in fitters]  # type: ignore[operator]
    parts = ((fit.function.matrix, fit.function.offset, fit.errors) for fit in fits)
    matrix, offset, errors = (np.mean(part, axis=0) for part in zip(*parts, strict=True))
    return LinearFit(Affine(matrix, offset), errors).after(scaler)


def fit_ridge(
    X: Array, Y: Array, weights: Array | None = None, groups: Codes | None = None
) -> LinearFit:
    """Minimise Σᵢ wᵢ (yᵢ − xᵢ·β − b)² + λ‖β‖², with each output's λ of least held-out error."""
    shares = _shares(len(X), weights)
    centre, level = shares @ X, shares @ Y
    X, Y = X - centre, Y - level
    axes, singular = principal_axes(X * np.sqrt(shares)[:, None], min(X.shape))
    scores, penalties = X @ axes, _PENALTIES * (np.sum(singular**2) or 1.0)
    inverses, moments = 1 / (singular[:, None] ** 2 + penalties), scores.T * shares @ Y
    if (folds := _group_folds(groups, 5)) is None:
        remaining = np.maximum(1 - shares[:, None] * (1 + scores**2 @ inverses), 1e-14)
        fitted = np.stack([scores @ (inverses * moment[:, None]) for moment in moments.T], axis=2)
        errors = (Y[:, None] - fitted) / remaining[:, :, None]
    else:
        errors = _ridge_fold_errors(scores, Y, shares, folds, penalties)
    # Of penalties that tie, as all do for two rows, the largest is safest.
    losses = np.einsum("i,ipk->pk", shares, errors**2)
    best = (losses * np.linspace(1, 0.999, len(penalties))[:, None]).argmin(axis=0)
    matrix = axes @ (moments * inverses[:, best])
    return LinearFit(Affine(matrix, level - centre @ matrix), errors[:, best, range(len(best))])


def _ridge_fold_errors(X: Array, Y: Array, shares: Array, folds: Codes, penalties: Array) -> Array:
    """Rows × penalties × outputs."""
    errors = np.empty((len(X), len(penalties), Y.shape[1]))
    for held in (folds == fold for fold in np.unique(folds)):
        kept = _shares(len(X), shares * ~held)
        rows, values = X - kept @ X, Y - kept @ Y
        axes, singular = principal_axes(rows[~held] * np.sqrt(kept[~held, None]), X.shape[1])
        inverses, moments = (
            1 / (singular[:, None] ** 2 + penalties),
            axes.T @ (rows.T * kept @ values),
        )
        fitted = np.tensordot(rows[held] @ axes, inverses[:, :, None] * moments[:, None], axes=1)
        errors[held] = values[held, None] - fitted
    return errors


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
    n, count = X.shape[0], 10 if X.shape[0] <= 2000 else 3
    shares, folds = _shares(n, weights), _group_folds(groups, count)
    if folds is None:  # Dealt by value, so that the rows' order decides nothing.
        folds = np.lexsort((X @ np.ones(X.shape[1]), Y[:, 0], shares)).argsort() % count
    training = shares[:, None] * (folds[:, None] != np.unique(folds))
    training = np.column_stack([_shares(n, column) for column in [*training.T, shares]])
    matrix, errors = np.zeros((X.shape[1], Y.shape[1])), np.empty(Y.shape)
    for output, y in enumerate(Y.T):
        path, losses = [], []
        for coefficients, residuals in _pls_path(X, y, training):
            path.append((coefficients, residuals[range(n), folds]))
            losses.append(shares @ path[-1][1] ** 2)
            stale = components is None and len(losses) - np.argmin(losses) > _PATIENCE
            if stale or len(path) > (components or _MOST_COMPONENTS):
                break
        best = -1 if components else np.argmax(losses <= 1.02 * np.min(losses))
        matrix[:, output], errors[:, output] = path[best]
    return LinearFit(Affine(matrix, shares @ Y - (X.T @ shares) @ matrix), errors)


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


def _shares(n: int, weights: Array | None) -> Array:
    return np.full(n, 1 / n) if weights is None or not weights.any() else weights / weights.sum()


def _group_folds(groups: Codes | None, count: int) -> Codes | None:
    """Each row's fold, or None unless there are at least three groups and some rows share one."""
    if groups is None:
        return None
    names, codes = np.unique(groups, return_inverse=True)
    return codes % count if 3 <= len(names) < len(groups) else None
