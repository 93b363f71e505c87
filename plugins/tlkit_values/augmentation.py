"""Feature augmentation."""

import attrs
import numpy as np

import tlkit
from tlkit import Array, EstimatingSolver, Labelled, Rng, Task
from tlkit.adapt.pooling import pooled
from tlkit.numerics import fit_regressor, regression_scaler, with_scaler_folded_in
from tlkit.parts import Adapted, Affine, Banded, Chain, Map, Regression


@tlkit.stored("augmented-regression")
@attrs.frozen(eq=False)
class AugmentedRegression(Regression):
    """A linear model that predicts from the target's columns, without making their copies."""

    transform: Map
    transform_source: Map


def fit_augmented(solver: EstimatingSolver, task: Task, rng: Rng) -> tlkit.Predictor:
    """A source row x becomes (x, x, 0) and a target row (x, 0, x). A last column tells which."""
    rows, n, width = pooled(task), len(task.source), task.source.X.shape[1]
    scaler = regression_scaler(task.source.X, task.source.weights)
    X, is_shot = scaler(rows.X), np.arange(len(rows)) >= n
    ours, theirs = (scaler, _copies(width, False)), (scaler, _copies(width, True))
    is_built_in = not (solver.has_own_estimator("values") or solver.has_own_estimator("classes"))
    if task.response.kind == "classes" or not is_built_in:
        copies, given = np.r_[ours[1](X[:n]), theirs[1](X[n:])], (rows.y, task.response, rng)
        head = solver.fit_head(
            copies, *given, weights=rows.weights, groups=rows.groups, judged_on=is_shot
        )
        return Adapted(theirs, head, ours)
    function, errors = _fit_linear(X, rows, n, str(solver.regressor))
    head = Regression.around(with_scaler_folded_in(scaler, function), errors)
    return AugmentedRegression(head.function, head.spread, head.freedom, Chain(theirs), Chain(ours))


def _copies(width: int, is_target: bool) -> Banded:
    """The last column is as long as a typical row, so that the target's offset is cheap."""
    kept = np.r_[np.repeat([1.0, not is_target, is_target], width), 0]
    offset = np.r_[np.zeros(3 * width), is_target * np.sqrt(width)]
    return Banded(np.arange(len(kept)) % width, kept[:, None], offset)


def _fit_linear(X: Array, rows: Labelled, n: int, regressor: str) -> tuple[Affine, Array]:
    """The target's model and the errors of the shots, which follow the first `n` rows of X.

    No built-in `regressor` minds a rotation, which turns the copies into (√2 x, 0) and
    (x / √2, √1.5 x). The second part is needed only in the shots' span.
    """
    width, span = X.shape[1], np.linalg.qr(X[n:].T)[0] * np.sqrt(1.5)
    rotated = np.zeros((len(X), width + span.shape[1] + 1))
    rotated[:n, :width] = X[:n] * np.sqrt(2)
    rotated[n:] = np.c_[X[n:] / np.sqrt(2), X[n:] @ span, np.full(len(X) - n, np.sqrt(width))]
    # Scaled again, the target's part would escape its penalty.
    fit = fit_regressor(regressor, rotated, rows.y, rows.weights, rows.groups, scale=False)
    function, errors = fit.function, fit.errors[n:]
    shared, own, domain = np.split(function.matrix, [width, -1])
    matrix = shared / np.sqrt(2) + span @ own
    return Affine(matrix, function.offset + np.sqrt(width) * domain[0]), errors
