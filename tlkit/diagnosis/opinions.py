"""What two methods make of some rows: one that adapts, and one that does not.

The estimates rest on these opinions, and not on the confidence of the model that they judge.
"""

from typing import Any, Self

import attrs
import numpy as np
from numpy.typing import NDArray

from tlkit.core.arrays import Array, Rng
from tlkit.core.response import Classes
from tlkit.core.rows import Labelled
from tlkit.core.seeds import rng_for
from tlkit.core.solver import Solver
from tlkit.core.task import Task
from tlkit.fitting.model import Model
from tlkit.registry import Registry
from tlkit.tables.schema import Schema


@attrs.frozen(eq=False)
class Opinions:
    """For each of some target rows: both opinions, its `place`, and the judged model's answer.

    `y` holds the labels of the rows that are `known`. A row is `tested` if the judged model was not
    fitted on its label.
    """

    adapted: Array
    unadapted: Array
    place: Array
    answers: NDArray[Any]
    y: NDArray[Any]
    known: NDArray[np.bool_]
    tested: NDArray[np.bool_]


@attrs.frozen(eq=False)
class Control:
    """The adapted method's opinion of source rows that it was not fitted on, and their labels."""

    opinion: Array
    y: NDArray[Any]

    def score(self) -> Array:
        """Its accuracy, or its root mean squared error in each output."""
        if self.y.ndim == 1:
            return np.array([np.mean(self.opinion.argmax(axis=1) == self.y)])
        return np.asarray(np.sqrt(np.mean((self.opinion - self.y) ** 2, axis=0)))


@attrs.frozen(eq=False)
class Advisers:
    """Both methods, fitted without the shots."""

    adapted: Model
    unadapted: Model
    control: Control

    @classmethod
    def fit(cls, task: Task, registry: Registry, seed: int) -> Self:
        task = attrs.evolve(task, shots=None)
        held = _held_out(task.source, rng_for(seed, "control"))
        rows = task.source.take(held if held.any() else ~held)
        trial = attrs.evolve(task, source=task.source.take(~held), target=rows.unlabelled())
        control = Control(opinion(adviser("auto", trial, registry, seed), rows.X), rows.y)
        adapted, unadapted = (adviser(m, task, registry, seed) for m in ("auto", "source-only"))
        return cls(adapted, unadapted, control)


def adviser(method: str, task: Task, registry: Registry, seed: int) -> Model:
    """The model that `fit` would give."""
    solver: Solver = registry.resolve(method, Solver.kind)
    fitted = solver.fit(solver.needs.visible(task), rng_for(seed, "fit"))
    width = task.source.X.shape[1]
    return Model(solver, task.response, width, None, fitted, Schema.of_numbers(None, width))


def opinion(model: Model, X: Array) -> Array:
    """Rows × classes of probabilities, or rows × outputs of values."""
    if isinstance(model.response, Classes):
        return model.predict_proba(X)
    return model.predict(X).reshape(X.shape[0], -1)


def _held_out(source: Labelled, rng: Rng) -> NDArray[np.bool_]:
    """A third of the groups or rows. Every class keeps rows to learn from."""
    groups = source.groups
    if groups is None or len(np.unique(groups)) < 3:
        groups = np.arange(len(source))
    names = rng.permutation(np.unique(groups))
    held = np.isin(groups, names[: len(names) // 3])
    if source.y.ndim == 1:
        held &= np.isin(source.y, source.y[~held])
    return held
