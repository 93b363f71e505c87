"""Base classes for solvers that use other components, or end in an ordinary estimator."""

from __future__ import annotations

import abc
import functools
import typing
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

import attrs

from tlkit import numerics, parts
from tlkit.core.component import Component, ResponseKind, param
from tlkit.core.errors import InputError, UnsuitableTask, unknown
from tlkit.core.interfaces import Estimator
from tlkit.core.solver import Solver
from tlkit.registry import installed

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from tlkit.core.arrays import Array, Codes, Rng
    from tlkit.core.predictor import Predictor
    from tlkit.core.response import Response
    from tlkit.core.task import Task


@attrs.frozen(kw_only=True, slots=False)
class ComposedSolver(Solver):
    """A solver that calls on the components named in `uses`, or on any registered estimator.

    It gets those of the registry that `fit` or `compare` was given, in worker processes too, and
    its saved models may hold theirs.
    """

    uses: ClassVar[tuple[str, ...]] = ()

    _peers: Mapping[str, type[Component]] | None = attrs.field(
        default=None, alias="_peers", eq=False, repr=False, metadata={"parameter": False}
    )

    def among(self, components: Mapping[str, type[Component]]) -> Self:
        peers = {name: c for name, c in components.items() if c.kind == Estimator.kind}
        wanted = list(self.uses)
        for name in wanted:
            if name in components and name not in peers:
                peers[name] = components[name]
                wanted += getattr(peers[name], "uses", ())
        return attrs.evolve(self, _peers=peers)

    @property
    def peers(self) -> Mapping[str, type[Component]]:
        """The classes that it may use, by name."""
        return self.among(installed().components).peers if self._peers is None else self._peers

    def peer(self, name: str) -> Any:
        """That component with its defaults, or None if the caller's registry lacks it."""
        peers = self.peers
        return peers[name]().among(peers) if name in peers else None


class ScikitEstimator(typing.Protocol):
    """An estimator or pipeline that follows scikit-learn's conventions. It is never changed."""

    def get_params(self, deep: bool = True) -> dict[str, Any]: ...


ClassifierKind = Literal["logistic", "lda", "linear", "1nn"]
RegressorKind = Literal["linear", "ridge", "pls"]
# Any other text names a registered `Estimator`.
Classifier = ClassifierKind | str | ScikitEstimator
Regressor = RegressorKind | str | ScikitEstimator

_ROLES: dict[ResponseKind, tuple[str, tuple[str, ...]]] = {
    "classes": ("classifier", typing.get_args(ClassifierKind)),
    "values": ("regressor", typing.get_args(RegressorKind)),
}
_OR_OWN = "Or a registered estimator such as forest; in Python, any of scikit-learn's."


@attrs.frozen(kw_only=True, slots=False)
class _Choosing(ComposedSolver):
    """Checks the parameters `classifier` and `regressor`, and finds what they stand for."""

    def __attrs_post_init__(self) -> None:
        for kind, (role, _) in _ROLES.items():
            if not self.has_own_estimator(kind):
                continue
            if not isinstance(choice := getattr(self, role), str):
                _require_estimator(choice, role)
            elif self._peers is not None:  # Otherwise the caller's registry is not known yet.
                self._registered(choice, kind)

    def has_own_estimator(self, kind: ResponseKind) -> bool:
        """Whether the user chose an estimator for this kind of response that is not built in."""
        role, built_in = _ROLES[kind]
        choice = getattr(self, role, None)
        return choice is not None and not (isinstance(choice, str) and choice in built_in)

    def _own_estimator(self, kind: ResponseKind, rng: Rng) -> Any:
        if isinstance(choice := getattr(self, _ROLES[kind][0]), str):
            return self._registered(choice, kind).build(kind, int(rng.integers(2**31)))
        return choice

    def _registered(self, name: str, kind: ResponseKind) -> Estimator:
        role, built_in = _ROLES[kind]
        peers = self.peers.items()
        able = [n for n, c in peers if issubclass(c, Estimator) and kind in c.responses]
        if name not in able:
            raise unknown(role, name, [*built_in, *able])
        return typing.cast(Estimator, self.peer(name))


@attrs.frozen(kw_only=True, slots=False)
class ClassifyingSolver(_Choosing):
    """A solver whose last step is an ordinary classifier."""

    classifier: Classifier = param(
        "logistic",
        "Logistic regression, shrinkage LDA or the mean of both (linear), on scaled and clipped "
        f"features; or Euclidean 1-NN on the features as they are. {_OR_OWN}",
        search=("logistic", "lda", "1nn"),
    )
    penalty: float | None = param(
        None,
        "L2 penalty (1/C) of logistic regression; auto grows with the table.",
        attrs.validators.gt(0),
    )

    def fit_classifier(
        self,
        X: Array,
        y: Codes,
        n_classes: int,
        weights: Array | None = None,
        unlabelled: Array | None = None,
        rng: Rng | None = None,
        *,
        unadapted: bool = False,
    ) -> Any:
        """A head for classes, as `numerics.fit_classifier`. `rng` seeds the user's estimator."""
        if not self.has_own_estimator("classes"):
            kind = str(self.classifier)
            return numerics.fit_classifier(
                kind, X, y, n_classes, weights, self.penalty, unlabelled, unadapted=unadapted
            )
        import numpy as np

        from tlkit.adapt.estimators import fit_own_classifier

        rng = rng or np.random.default_rng(0)
        estimator = self._own_estimator("classes", rng)
        return fit_own_classifier(estimator, X, y, n_classes, weights, rng)


@attrs.frozen(kw_only=True, slots=False)
class RegressingSolver(_Choosing):
    """A solver whose last step is an ordinary regressor."""

    regressor: Regressor = param(
        "linear",
        f"For values: ridge, PLS or the mean of both (linear), each by cross-validation. {_OR_OWN}",
        search=("linear", "ridge", "pls"),
    )

    def fit_regressor(
        self,
        X: Array,
        Y: Array,
        rng: Rng,
        weights: Array | None = None,
        groups: Codes | None = None,
        judged_on: NDArray[np.bool_] | None = None,
        intervals: bool = True,
    ) -> Any:
        """A head for values. Held-out errors on the rows `judged_on`, or all, size its intervals.

        Without `intervals`, the user's estimator is fitted once rather than for every fold too.
        """
        if not self.has_own_estimator("values"):
            kind = str(self.regressor)
            return parts.Regression.fit(kind, X, Y, weights, groups, judged_on=judged_on)
        from tlkit.adapt.estimators import fit_own_regressor, with_intervals
        from tlkit.core.task import Labelled

        estimator = self._own_estimator("values", rng)
        if not intervals:
            return fit_own_regressor(estimator, X, Y, weights, rng)
        return with_intervals(estimator, Labelled(X, Y, groups, weights=weights), judged_on, rng)


@attrs.frozen(kw_only=True, slots=False)
class EstimatingSolver(RegressingSolver, ClassifyingSolver):
    """A solver whose last step is a classifier for classes, and a regressor for values."""

    def fit_head(
        self,
        X: Array,
        y: NDArray[Any],
        response: Response,
        rng: Rng,
        *,
        weights: Array | None = None,
        groups: Codes | None = None,
        unlabelled: Array | None = None,
        judged_on: NDArray[np.bool_] | None = None,
        unadapted: bool = False,
    ) -> Any:
        """`fit_classifier` or `fit_regressor`, as the response asks."""
        kind = response.kind
        [other] = _ROLES.keys() - {kind}
        if self.has_own_estimator(other) and not self.has_own_estimator(kind):
            raise UnsuitableTask(
                f"{self.name} was given a {_ROLES[other][0]}, but the labels are {kind}. "
                f"Set `{_ROLES[kind][0]}` instead, or say that the response is {other}."
            )
        if kind == "values":
            if unadapted and not self.has_own_estimator(kind):
                X = numerics.outlier_rows_replaced(X)
            return self.fit_regressor(X, y, rng, weights, groups, judged_on)
        return self.fit_classifier(
            X, y, response.size, weights, unlabelled, rng, unadapted=unadapted
        )


@attrs.frozen(kw_only=True, slots=False)
class TransductiveSolver(ClassifyingSolver):
    """A method that only labels the target rows that it is fitted on. Write `label`, not `fit`.

    The model repeats those answers for those rows, which it knows by their hashes. For any other
    row it asks a `classifier` that learnt from them.
    """

    @abc.abstractmethod
    def label(self, task: Task, rng: Rng) -> NDArray[Any]:
        """A label code for each row of `task.target`, or rows × classes of probabilities."""

    def fit(self, task: Task, rng: Rng) -> Predictor:
        X, n_classes = task.target.X, task.n_classes
        learn = functools.partial(self.fit_classifier, X, n_classes=n_classes, rng=rng)
        return parts.Remembered.of(X, self.label(task, rng), n_classes, learn)


def _require_estimator(choice: Any, role: str) -> None:
    # The class is asked, since a stack of estimators has `predict` only once it is fitted.
    if isinstance(choice, type) or not {"fit", "predict", "get_params"} <= set(dir(type(choice))):
        example = f"an estimator such as RandomForest{role.title()}()"
        raise InputError(f"`{role}` takes a name or {example}, not {choice!r}.")
    has_tags = hasattr(choice, "__sklearn_tags__")
    found = choice.__sklearn_tags__().estimator_type if has_tags else None
    if found not in (None, role):
        raise InputError(f"`{role}` was given {type(choice).__name__}, which is a {found}.")
