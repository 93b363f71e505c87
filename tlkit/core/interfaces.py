"""The interfaces of datasets, protocols, evaluators, scorers and named estimators."""

from __future__ import annotations

import abc
import itertools
import typing
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import attrs

from tlkit.core.component import Component, ResponseKind, param

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from tlkit.core.arrays import Array, Codes, Rng
    from tlkit.core.domain import Domain
    from tlkit.core.solver import Solver
    from tlkit.core.task import Labelled, Task


class Preprocessing(typing.Protocol):
    """A step that is fitted after splitting, on rows that the solver may see.

    It is fitted to each domain apart, unless it has a true attribute `joint`.
    """

    @property
    def description(self) -> str: ...

    def fit(self, X: Array) -> Callable[[Array], Array]: ...


@attrs.frozen(eq=False)
class Suite:
    """Raw domains by name, with their (source, target) tasks: by default all ordered pairs.

    `response` says whether the labels are classes or values, where they do not show it.
    """

    domains: Mapping[str, Domain]
    tasks: Sequence[tuple[str, str]] = attrs.field()
    preprocessing: Sequence[Preprocessing] = ()
    response: ResponseKind | None = attrs.field(default=None, kw_only=True)

    @tasks.default
    def _all_pairs(self) -> Sequence[tuple[str, str]]:
        return tuple(itertools.permutations(self.domains, 2))


@attrs.frozen(kw_only=True, slots=False)
class Dataset(Component):
    """A source of domains. It is never handed to a solver."""

    kind = "dataset"
    baseline: ClassVar[str | None] = None  # The solver that gains are measured from.
    protocols: ClassVar[Mapping[str, str]] = {}  # Its own, for each one that would be the default.
    part_of: ClassVar[str | None] = None  # The benchmark that it is a collection of.

    @abc.abstractmethod
    def load(self) -> Suite:
        """Read the domains. Raise `Unavailable`, with the remedy, if their files are missing."""

    def collections(self) -> Sequence[Dataset]:
        """The datasets that a benchmark consists of. A comparison loads them in its place."""
        return ()

    def published(self) -> Sequence[Path]:
        """Files from `Results.publish`. Their methods join a comparison on the same splits."""
        return ()


@attrs.frozen(eq=False)
class Split:
    """A task for the solvers, and the labelled target rows that score them.

    A protocol that codes the classes anew gives `codes`: the old code for each new one.
    """

    task: Task
    scored: Labelled
    codes: Codes | None = attrs.field(default=None, kw_only=True)


@attrs.frozen(kw_only=True, slots=False)
class Protocol(Component):
    """A way to split a target domain. A comparison calls `splits` once for each repeat."""

    kind = "protocol"
    responses: ClassVar[Set[str]] = frozenset({"classes"})  # Or "values", or both.
    sparse: ClassVar[bool] = False  # Otherwise it gets dense float64 rows.

    repeats: int = param(1, "Times to repeat with another seed.", attrs.validators.ge(1))

    def arranged(self, suite: Suite) -> Suite:
        """The suite with the tasks to split, if any, in a comparison that names none."""
        return suite

    @abc.abstractmethod
    def splits(self, source: Labelled, target: Labelled, rng: Rng) -> Iterator[Split]:
        """Yield one split, or several folds.

        A target class that the source lacks has a code above the source's, and cannot be a shot.
        Cut rows with `take`, which keeps all that they carry. tlkit shuffles them afterwards.
        """


@attrs.frozen(kw_only=True, slots=False)
class Evaluator(Component):
    """A score for predictions against the true labels."""

    kind = "evaluator"
    responses: ClassVar[Set[str]] = frozenset({"classes"})  # Or "values", or both.
    higher_is_better: ClassVar[bool] = True
    needs_probabilities: ClassVar[bool] = False
    percentage: ClassVar[bool] = False  # Tables show the score times 100.
    has_units: ClassVar[bool] = False  # Means over tasks are then ratios to the baseline.
    padded: ClassVar[bool] = True  # Probabilities get zeros for classes that only the target has.
    open_set: ClassVar[bool] = False

    def for_task(self, task: Task) -> Evaluator:
        """As it scores one split, if that depends on the source or on the labels' names."""
        return self

    @abc.abstractmethod
    def score(self, truth: NDArray[Any], prediction: NDArray[Any]) -> float:
        """Score label codes, or rows × classes if `needs_probabilities`. NaN means undefined.

        Values are rows × outputs. With `open_set` both arguments are masked arrays: `truth` where
        the source lacks the class, and `prediction` where the model found the row unfamiliar.
        """

    def row_scores(self, truth: NDArray[Any], prediction: NDArray[Any]) -> NDArray[Any] | None:
        """If the score is a mean over rows, its terms. They make intervals much quicker."""
        return None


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


@attrs.frozen(kw_only=True, slots=False)
class Estimator(Component):
    """What `classifier=NAME` and `regressor=NAME` stand for, in the shell and in study files."""

    kind = "estimator"
    responses: ClassVar[Set[str]] = frozenset({"classes"})  # Or "values", or both.
    # Packages, beyond scikit-learn and its own, whose classes a model file may then name.
    trusted_packages: ClassVar[tuple[str, ...]] = ()

    @abc.abstractmethod
    def build(self, response: ResponseKind, seed: int) -> Any:
        """An unfitted scikit-learn estimator or pipeline."""
