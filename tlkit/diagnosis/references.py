"""The two models that a diagnosis fits for itself: one that adapts, and one that does not."""

from typing import Any, Self

import attrs
import numpy as np
from numpy.typing import NDArray

from tlkit.core.arrays import Array, rng_for
from tlkit.core.response import Classes
from tlkit.core.task import Task
from tlkit.fitting.fit import fit_task
from tlkit.fitting.model import Model
from tlkit.numerics import rows_to_hold_out
from tlkit.registry import Registry

ADAPTED, UNADAPTED = "solver:adapted", "solver:unadapted"


@attrs.frozen(eq=False)
class PredictedRows:
    """Each row's predictions by both reference models, and the evaluated model's answer.

    `coordinates` are on the target's principal axes. `y` holds the labels of the rows that are
    `known`. A row is `unseen` if the evaluated model was not fitted on its label.
    """

    adapted: Array
    unadapted: Array
    coordinates: Array
    answers: NDArray[Any]
    y: NDArray[Any]
    known: NDArray[np.bool_]
    unseen: NDArray[np.bool_]


@attrs.frozen(eq=False)
class HeldOut:
    """Predictions for source rows that were left out of a fit, and those rows' labels."""

    predictions: Array
    y: NDArray[Any]

    @classmethod
    def of(cls, role: str, task: Task, registry: Registry, seed: int) -> Self:
        held = rows_to_hold_out(task.source, 1 / 3, rng_for(seed, "control"))
        rows = task.source.take(held if held.any() else ~held)
        rest = attrs.evolve(task, source=task.source.take(~held), target=rows.unlabelled())
        return cls(predictions(fit_model(role, rest, registry, seed), rows.X), rows.y)

    def score(self) -> Array:
        """The accuracy, or the root mean squared error in each output."""
        if self.y.ndim == 1:
            return np.array([np.mean(self.predictions.argmax(axis=1) == self.y)])
        return np.asarray(np.sqrt(np.mean((self.predictions - self.y) ** 2, axis=0)))


@attrs.frozen(eq=False)
class References:
    """Both are fitted without the shots, which can therefore test them."""

    adapted: Model
    unadapted: Model
    held_out: HeldOut

    @classmethod
    def fit(cls, task: Task, registry: Registry, seed: int) -> Self:
        task = attrs.evolve(task, shots=None)
        # For classes, the quicker method serves as well. For values, its errors would mislead.
        tested = UNADAPTED if isinstance(task.response, Classes) else ADAPTED
        adapted, unadapted = (fit_model(m, task, registry, seed) for m in (ADAPTED, UNADAPTED))
        return cls(adapted, unadapted, HeldOut.of(tested, task, registry, seed))


def fit_model(role: str, task: Task, registry: Registry, seed: int) -> Model:
    return fit_task(registry.resolve(registry.role(role)[0], "solver"), task, seed)


def predictions(model: Model, X: Array) -> Array:
    """Rows × classes of probabilities, or rows × outputs of values."""
    if isinstance(model.response, Classes):
        return model.predict_proba(X)
    return model.predict(X).reshape(X.shape[0], -1)
