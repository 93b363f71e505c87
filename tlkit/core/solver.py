"""The solver interface."""

from __future__ import annotations

import abc
from collections.abc import Callable, Collection
from typing import TYPE_CHECKING, Any, ClassVar, Self

import attrs

from tlkit.core.component import Component
from tlkit.core.errors import InputError, UnsuitableTask
from tlkit.core.needs import Needs

if TYPE_CHECKING:
    from tlkit.core.arrays import Array, Rng
    from tlkit.core.predictor import Predictor
    from tlkit.core.task import Pretrained, Task


@attrs.frozen(kw_only=True, slots=False)
class Solver(Component):
    """A transfer-learning method. Set `name`, declare parameters and write `fit`."""

    kind = "solver"
    is_baseline: ClassVar[bool] = False  # Comparisons measure gains from the best baseline.
    # Packages, beyond scikit-learn and its own, whose classes the estimators in its models may be.
    trusted_packages: ClassVar[tuple[str, ...]] = ()

    @property
    def needs(self) -> Needs:
        """Override with a class attribute, or with a property if parameters change it."""
        return Needs()

    def unmet(self, task: Task) -> str | None:
        """Why it cannot take the task, or None. Extend this for what `needs` cannot say."""
        if task.pretrained and type(self).adopt is Solver.adopt:
            return "needs source rows, not a trained model"
        return self.needs.unmet(task)

    @abc.abstractmethod
    def fit(self, task: Task, rng: Rng) -> Predictor:
        """Learn from a validated task that meets `needs`. Draw all randomness from `rng`."""

    def space(self, fixed: Collection[str] = ()) -> dict[str, tuple[Any, ...]]:
        """The values that tuning tries for each parameter, its present one first.

        A parameter is not searched if it is `fixed` or differs from its default.
        """
        return {
            p.name: tuple(dict.fromkeys(map(p.convert, (p.default, *p.search))))
            for p in self.parameters()
            if p.search and p.name not in fixed and getattr(self, p.name) == p.default
        }

    def candidates(self, fixed: Collection[str] = ()) -> list[Self]:
        """Every setting in its `space`, beginning with its own."""
        return self.grid(self.space(fixed))

    def adopt(self, model: object) -> Pretrained:
        """Accept a trained model in place of source rows. Only some methods can."""
        raise InputError(f"{self.name} needs source=(X, y), not a {type(model).__name__}.")

    def pretrain(self, task: Task, rng: Rng) -> Task:
        """For a peer that fits it to many sets of shots: the task with its source learnt once."""
        return task

    def standardisation(self, task: Task) -> tuple[Callable[[Array], Array], str]:
        """For a peer that has pairs: a map from target rows to the source's, and what it is."""
        raise UnsuitableTask(f"{self.name} does not standardise by pairs.")

    @classmethod
    def running(cls, estimator: Any) -> dict[str, Any]:
        """If it runs such estimators when `compare` is given one, the parameters for that."""
        return {}
