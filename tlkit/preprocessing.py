"""Preprocessing steps that datasets and studies share.

A step with a true `sparse` takes sparse rows as they are.
"""

import re
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import attrs
import numpy as np

from tlkit import numerics
from tlkit.core.arrays import Array, dense, is_sparse, stacked
from tlkit.core.errors import unknown
from tlkit.core.interfaces import Preprocessing
from tlkit.core.stored import stored
from tlkit.core.task import RowMap, Task
from tlkit.parts.maps import Chain

__all__ = ["Pca", "Standardise", "UnitLength", "UnitSum", "ZScore", "named"]


@stored("unit-rows")
@attrs.frozen
class UnitRows:
    """Divides each row by its norm of some `order`."""

    takes_sparse: ClassVar[bool] = True

    order: int

    def __call__(self, X: Any) -> Any:
        if not is_sparse(X):
            return numerics.unit_rows(X, self.order)
        norms = (abs(X) ** self.order).sum(axis=1) ** (1 / self.order)
        return (X / np.where(norms > 0, norms, 1)[:, None]).tocsr()


@attrs.frozen
class UnitSum:
    description = "rows divided by their sum"
    sparse = True

    def fit(self, X: Array) -> Callable[[Array], Array]:
        return UnitRows(1)


@attrs.frozen
class UnitLength:
    description = "rows scaled to unit length"
    sparse = True

    def fit(self, X: Array) -> Callable[[Array], Array]:
        return UnitRows(2)


@attrs.frozen
class ZScore:
    description = "each domain z-scored"

    def fit(self, X: Array) -> Callable[[Array], Array]:
        return numerics.Scaler.fit(X, ddof=1)  # As MATLAB's zscore, which the papers used.


@attrs.frozen
class Standardise(ZScore):
    description = "both domains standardised together"
    joint = True


@attrs.frozen
class Pca:
    components: int
    joint = True

    @property
    def description(self) -> str:
        return f"{self.components} principal components of both domains"

    def fit(self, X: Array) -> Callable[[Array], Array]:
        centre = X.mean(axis=0)
        axes = numerics.principal_axes(X - centre, self.components)[0]
        return numerics.Affine(axes, -centre @ axes)


_BY_NAME: dict[str, Preprocessing] = {
    "unit-sum": UnitSum(),
    "unit-length": UnitLength(),
    "z-score": ZScore(),
    "standardise": Standardise(),
}


def named(name: str) -> Preprocessing:
    """The step `unit-sum`, `unit-length`, `z-score`, `standardise` or, say, `pca-100`."""
    if match := re.fullmatch(r"pca-([1-9]\d*)", name):
        return Pca(int(match[1]))
    if name not in _BY_NAME:
        raise unknown("preprocessing step", name, [*_BY_NAME, "pca-100"])
    return _BY_NAME[name]


def name_of(step: str | Preprocessing) -> str | None:
    """What `named` takes for the step, or None for a step of the user's own."""
    if isinstance(step, str | Pca):
        return step if isinstance(step, str) else f"pca-{step.components}"
    return next((name for name, known in _BY_NAME.items() if known == step), None)


_OF_TARGET_ROWS = "predict", "predict_proba", "predict_interval", "unfamiliar", "transform"


def preprocess(
    task: Task, steps: Sequence[Preprocessing]
) -> tuple[Task, list[RowMap], list[RowMap]]:
    """The task after the steps, and each step's map for source rows and for target rows.

    Each step is fitted to rows that solvers see: each domain's, or if it is `joint`, all together.
    Of several sources each is a domain, and the maps for source rows are those of all pooled.
    """
    source_maps, target_maps = [], []
    for step in steps:
        task = task if getattr(step, "sparse", False) else task.map_rows(dense)
        source, seen = task.source, seen_of_target(task)
        if is_joint := getattr(step, "joint", False):
            on_source = on_target = step.fit(stacked([source.X, seen]))
        else:
            on_source, on_target = step.fit(source.X), step.fit(seen)
        task = task.map_rows(on_source, on_target)
        if source.origins is not None and not is_joint:
            members = [np.flatnonzero(source.origins == name) for name in np.unique(source.origins)]
            parts = [step.fit(X)(X) for X in (source.X[rows] for rows in members)]
            X = stacked(parts)[np.concatenate(members).argsort()]
            task = attrs.evolve(task, source=attrs.evolve(source, X=X))
        source_maps.append(on_source)
        target_maps.append(on_target)
    return task, source_maps, target_maps


def seen_of_target(task: Task) -> Array:
    """The rows to which a step for the target is fitted."""
    if len(task.target):
        return task.target.X
    return task.pairs.target if task.pairs and not task.shots else (task.shots or task.source).X


@stored("preprocessed")
@attrs.frozen(eq=False)
class Preprocessed:
    """A predictor that was fitted to preprocessed rows, as one that takes raw rows."""

    on_source: Chain
    on_target: Chain
    fitted: Any

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name in ("fitted", "maps_to_source"):
            raise AttributeError(name)
        if name == "transform_source" and getattr(self.fitted, "maps_to_source", False):
            return self.on_source
        member = getattr(self.fitted, name)
        if name not in (*_OF_TARGET_ROWS, "transform_source"):
            return member
        before = self.on_target if name in _OF_TARGET_ROWS else self.on_source
        return lambda X, *more: member(before(X), *more)
