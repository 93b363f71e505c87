"""Ridge and partial least squares, each with its complexity chosen by cross-validation.

scikit-learn's take a second to import, and refit PLS for every fold and number of components.
"""

from collections.abc import Iterator

import attrs
import numpy as np

from tlkit.core.arrays import Array, Codes, is_sparse
from tlkit.numerics.blocks import single_threaded
from tlkit.numerics.projections import Affine
from tlkit.numerics.ridge import RidgePath, shares_of
from tlkit.numerics.sampling import are_grouped, folds_by_group
from tlkit.numerics.scaling import Scaler

_MOST_COMPONENTS = 40
_PATIENCE = 6  # PLS stops when so many more components have not helped.
MOST_FOR_RIDGE = 4000  # Ridge decomposes a square matrix of the rows or of the columns.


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
    shares, folds = shares_of(n, weights), np.empty(n, np.intp)
    if not are_grouped(groups):  # Dealt by value, so that the rows' order decides nothing.
        groups = np.lexsort((X @ np.ones(X.shape[1]), Y[:, 0], shares)).argsort()
    for fold, held in enumerate(folds_by_group(n, groups, count)):
        folds[held] = fold
    training = shares[:, None] * (folds[:, None] != np.unique(folds))
    training = np.column_stack([shares_of(n, column) for column in [*training.T, shares]])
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
