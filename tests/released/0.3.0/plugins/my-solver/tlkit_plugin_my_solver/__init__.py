"""The solver `my-solver`."""

import attrs
import numpy as np
import tlkit
from attrs.validators import ge


@attrs.frozen(eq=False)
class Centroids:
    """The fitted model. An attrs class of arrays is saved with no further code."""

    means: tlkit.Array
    scale: tlkit.Array

    def predict(self, X: tlkit.Array) -> tlkit.Codes:
        gaps = (X[:, None] - self.means) / self.scale
        codes: tlkit.Codes = (gaps**2).sum(axis=2).argmin(axis=1)
        return codes


@attrs.frozen(kw_only=True)
class MySolverSolver(tlkit.Solver):
    """Move the source's class means onto the target's centre.

    It takes both domains to have the same class shares.
    """

    name = "my-solver"
    # To get task.shots: needs = tlkit.Needs(shots="required")

    strength: float = tlkit.param(1.0, "Share of the shift to undo.", ge(0), search=(0.5, 1.0))

    def fit(self, task: tlkit.Task, rng: tlkit.Rng) -> Centroids:
        X, y = task.source.X, task.source.y
        means = np.array([X[y == code].mean(axis=0) for code in range(task.n_classes)])
        shift = task.target.X.mean(axis=0) - X.mean(axis=0)
        spread = np.maximum(X.std(axis=0), task.target.X.std(axis=0))
        return Centroids(means + self.strength * shift, np.where(spread > 0, spread, 1))


@tlkit.hookimpl
def tlkit_solvers() -> list[type[tlkit.Solver]]:
    return [MySolverSolver]
