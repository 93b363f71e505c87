"""Small synthetic transfer problems."""

from collections.abc import Callable
from typing import Any, Self

import attrs
import numpy as np

from tlkit.core.solver import Solver
from tlkit.fitting.fit import fit
from tlkit.fitting.model import Model
from tlkit.registry import installed

Rows = tuple[Any, Any]


@attrs.frozen(eq=False)
class Problem:
    """`source`, `shots` and `test` are (X, y). `target` is unlabelled rows."""

    source: Rows
    target: Any
    shots: Rows
    test: Rows

    def map_rows(self, function: Callable[[Any], Any]) -> Self:
        source, shots, test = ((function(X), y) for X, y in (self.source, self.shots, self.test))
        return type(self)(source, function(self.target), shots, test)

    def map_labels(self, function: Callable[[Any], Any]) -> Self:
        source, shots, test = ((X, function(y)) for X, y in (self.source, self.shots, self.test))
        return type(self)(source, self.target, shots, test)

    def fit(self, method: str | Solver, **parameters: Any) -> Model:
        """Fit a solver, with the shots if it uses any."""
        solver = installed().resolve(method, Solver.kind).configured(parameters)
        shots = None if solver.needs.shots == "unused" else self.shots
        return fit(solver, self.source, self.target, shots)

    def accuracy(self, model: Model) -> float:
        return float(np.mean(model.predict(self.test[0]) == self.test[1]))


def blobs(
    width: int = 6,
    classes: int = 3,
    rows: int = 150,
    shift: float = 1.0,
    seed: int = 0,
    per_class: int = 5,
) -> Problem:
    """Gaussian classes 6 deviations apart. The target is moved by `shift` along each feature."""
    rng = np.random.default_rng(seed)
    corners = np.eye(classes) if width >= classes else np.outer(np.arange(classes), [2**0.5])
    means = 4.2 * corners @ np.linalg.qr(rng.normal(size=(width, corners.shape[1])))[0].T
    offset = shift * rng.choice([-1, 1], size=width)

    def draw(count: int, moved: bool = True) -> Rows:
        y = rng.permutation(np.arange(count) % classes)
        return means[y] + rng.normal(size=(count, width)) + moved * offset, y

    return Problem(draw(rows, moved=False), draw(rows)[0], draw(per_class * classes), draw(300))


def only(rows: Rows, kept: Any) -> Rows:
    return rows[0][kept], rows[1][kept]
