"""A method as a comparison runs it: a solver, and perhaps a search among its settings."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import attrs

from tlkit.core.scorer import Scorer
from tlkit.core.solver import Solver
from tlkit.core.task import Task
from tlkit.fitting.tuning import search_space
from tlkit.study.plan.components import Part


@attrs.frozen(eq=False, slots=False)
class Method:
    """A solver, and perhaps a `space` of parameter values in which `tuner` chooses."""

    solver: Solver
    space: Mapping[str, Sequence[Any]] = attrs.field(factory=dict)
    tuner: Scorer | Literal["oracle"] | None = None

    @property
    def tuning(self) -> str:
        return self.tuner.name if isinstance(self.tuner, Scorer) else self.tuner or ""

    def relevant(self, task: Task) -> Task:
        """Without the shots and the pairs, unless the tuner or some setting uses them."""
        return attrs.evolve(task, **self._unused)

    @functools.cached_property
    def _unused(self) -> dict[str, Any]:
        needs = [solver.needs for solver in self.solver.grid(self.space)]
        offered = ["pairs"] if getattr(self.tuner, "needs_shots", False) else ["shots", "pairs"]
        return {name: None for name in offered if {getattr(n, name) for n in needs} == {"unused"}}


def methods_of(part: Part[Solver], tuner: Any, response: str) -> dict[str, Method]:
    """Swept values are separate methods, unless they are there to be searched."""
    if tuner is None:
        return {label: Method(solver) for label, solver in part.labelled_variants().items()}
    space = {**search_space(part.component, response, part.given), **part.swept}
    part.component.grid(space)  # Refuses values that do not go together.
    return {part.label: Method(part.component, space, tuner if space else None)}
