"""The solver interface: what a solver asks of a task, and what it must do."""

from __future__ import annotations

import abc
from collections.abc import Callable, Collection, Iterable
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

import attrs
from attrs.validators import deep_iterable, in_

from tlkit.core.component import Component
from tlkit.core.errors import InputError, UnsuitableTask, listing

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from tlkit.core.arrays import Array, Rng
    from tlkit.core.predictor import Predictor
    from tlkit.core.task import Pretrained, Task

Use = Literal["required", "optional", "unused"]
_is_use = in_(("required", "optional", "unused"))
_BLOCK_CELLS = 2**22


def _kinds(kinds: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted({kinds} if isinstance(kinds, str) else set(kinds)))


@attrs.frozen(kw_only=True)
class Needs:
    """What a solver asks of a task. The defaults describe unsupervised adaptation of classes.

    `responses` holds `"classes"`, `"values"` or both. Rows are dense float64 and unweighted, unless
    the solver takes them as they come: `sparse` (a `csr_array`, in `predict` too), large ones in
    `float32`, and with the user's `weights`, by which they are otherwise resampled. Only a solver
    that says so is given the target's known `shares`, or `new_classes` that only the shots have.
    One that takes `trained` models gets any as `task.pretrained`, with stand-in source rows.
    """

    shots: Use = attrs.field(default="unused", validator=_is_use)
    unlabelled: Use = attrs.field(default="required", validator=_is_use)
    same_features: bool = True
    responses: tuple[str, ...] = attrs.field(
        default=("classes",), converter=_kinds, validator=deep_iterable(in_(("classes", "values")))
    )
    pairs: Use = attrs.field(default="unused", validator=_is_use)
    sparse: bool = False
    float32: bool = False
    weights: bool = False
    shares: bool = False
    new_classes: bool = False
    trained: bool = False

    def relevant(self, task: Task) -> Task:
        """Without the shots, the pairs and the shares, if the solver does not use them."""
        unused = [name for name in ("shots", "pairs") if getattr(self, name) == "unused"]
        unused += [] if self.shares else ["shares"]
        hidden: dict[str, Any] = {name: None for name in unused if getattr(task, name) is not None}
        return attrs.evolve(task, **hidden) if hidden else task

    def visible(self, task: Task) -> Task:
        """The task as the solver gets it: only what it uses, in the form that it takes."""
        task = self.relevant(task).anonymous()
        source = task.source.distinct() if self.weights else task.source.unweighted()
        task = attrs.evolve(task, source=source, shots=task.shots and task.shots.without_repeats())
        if self.unlabelled == "unused" and not self._takes(task.target.X):  # Spares a large copy.
            task = attrs.evolve(task, target=task.target.take(slice(0)))  # type: ignore[arg-type]
        parts = task.source, task.target, task.shots
        if all(rows is None or self._takes(rows.X) for rows in parts):
            return task
        from tlkit.core.arrays import dense

        return task.map_rows(lambda X: X if self._takes(X) else dense(X))

    def apply(self, function: Callable[[Array], Any], X: Array) -> NDArray[Any]:
        """A model's answers for some rows. Those that must be widened are given in blocks."""
        import numpy as np

        from tlkit.core.arrays import dense

        if self._takes(X) and X.dtype == np.float64:
            return np.asarray(function(X))
        step = max(_BLOCK_CELLS // X.shape[1], 1)
        starts = range(0, max(X.shape[0], 1), step)
        return np.concatenate([function(dense(X[start : start + step])) for start in starts])

    def unmet(self, task: Task) -> str | None:
        """Why the task does not do, or None if it does."""
        if task.response.kind not in self.responses:
            return (
                f"needs {self.responses[0]}, but the labels are read as {task.response.kind}. If "
                f"that is wrong, set the response to {self.responses[0]}"
            )
        for use, rows, what in (
            (self.shots, task.shots, "labelled target rows (shots)"),
            (self.pairs, task.pairs, "samples that were measured in both domains (pairs)"),
        ):
            if use == "required" and rows is None:
                return f"needs {what}"
            if use == "unused" and rows is not None:
                return f"does not use {what} with these settings"
        if task.shares is not None and not self.shares:
            return "does not use the target's class shares"
        if not self.new_classes and len(new := task.new_classes):
            labels = listing(map(repr, task.response.decode(new).tolist()))  # type: ignore[arg-type]
            return f"cannot learn {labels} from the shots, as the source has no such label"
        if self.unlabelled == "required" and not len(task.target):
            return "needs unlabelled target rows"
        if self.same_features and (mismatch := task.feature_mismatch()):
            return f"needs the same features in both domains, but {mismatch}"
        return None

    def _takes(self, X: Array) -> bool:
        from tlkit.core.arrays import is_sparse

        return self.sparse if is_sparse(X) else self.float32 or X.dtype == "float64"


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

    @property
    def takes_models(self) -> bool:
        """Whether a trained model can be its source."""
        return self.needs.trained or type(self).adopt is not Solver.adopt

    def unmet(self, task: Task) -> str | None:
        """Why it cannot take the task, or None. Extend this for what `needs` cannot say."""
        if task.pretrained and not self.takes_models:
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
        """Accept a model whose inside it reads. To ask only for answers, declare it in `needs`."""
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
