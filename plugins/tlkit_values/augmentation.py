"""Feature augmentation."""

import numpy as np

from tlkit import EstimatingSolver, Rng, Task
from tlkit.numerics import fit_regressor, regression_scaler
from tlkit.parts import Adapted, Banded, Regression


def fit_augmented(solver: EstimatingSolver, task: Task, rng: Rng) -> Adapted:
    """A source row x becomes (x, x, 0) and a target row (x, 0, x). A last column tells which."""
    source, shots = task.source, task.shots
    assert shots is not None
    scaler, width = regression_scaler(source.X, source.weights), source.X.shape[1]
    ours, theirs = (scaler, _copies(width, False)), (scaler, _copies(width, True))
    X = np.r_[ours[1](scaler(source.X)), theirs[1](scaler(shots.X))]
    y, is_shot = np.concatenate([source.y, shots.y]), np.arange(len(X)) >= len(source)
    weights = np.concatenate(
        [np.ones(len(rows)) if rows.weights is None else rows.weights for rows in (source, shots)]
    )
    is_own = solver.has_own_estimator("classes") or solver.has_own_estimator("values")
    if task.response.kind == "classes" or is_own:
        head = solver.fit_head(X, y, task.response, rng, weights=weights, judged_on=is_shot)
    else:  # Scaling the copies again would free the target's own from their share of the penalty.
        fit = fit_regressor(str(solver.regressor), X, y, weights, scale=False)
        head = Regression.around(fit.function, fit.errors[is_shot])
    return Adapted(theirs, head, ours)


def _copies(width: int, is_target: bool) -> Banded:
    """The last column is as long as a typical row, so that the target's offset is cheap."""
    kept = np.r_[np.repeat([1.0, not is_target, is_target], width), 0]
    offset = np.r_[np.zeros(3 * width), is_target * np.sqrt(width)]
    return Banded(np.arange(len(kept)) % width, kept[:, None], offset)
