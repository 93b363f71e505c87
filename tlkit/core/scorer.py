"""The scorer interface: judging a solver when the target's labels are hidden."""

from __future__ import annotations

import abc
from collections.abc import Set
from typing import TYPE_CHECKING, ClassVar

import attrs

from tlkit.core.component import Component

if TYPE_CHECKING:
    from tlkit.core.arrays import Rng
    from tlkit.core.solver import Solver
    from tlkit.core.task import Task


@attrs.frozen(kw_only=True, slots=False)
class Scorer(Component):
    """An estimate of how well a solver will do on a task's target. Higher is better."""

    kind = "scorer"
    responses: ClassVar[Set[str]] = frozenset({"classes"})  # Or "values", or both.
    sparse: ClassVar[bool] = False  # Otherwise it gets dense float64 rows.
    needs_shots: ClassVar[bool] = False  # Other scorers need unlabelled target rows.

    @abc.abstractmethod
    def score(self, solver: Solver, task: Task, rng: Rng) -> float:
        """Fit the solver as often as needed, each time on `solver.needs.visible(some_task)`.

        Every candidate gets an equal `rng`. Raise `UnsuitableTask` if the solver cannot be judged.
        """

    def unmet(self, task: Task) -> str | None:
        """Why no solver can be judged on the task, or None if one can."""
        if task.response.kind not in self.responses:
            return f"does not take {task.response.kind}"
        if self.needs_shots:
            return "needs labelled target rows (shots)" if task.shots is None else None
        return None if len(task.target) else "needs unlabelled target rows"
