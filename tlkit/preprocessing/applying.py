"""Fitting steps to a task, and keeping them in front of a model."""

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from tlkit.core.arrays import Array, dense, stacked
from tlkit.core.dataset import Preprocessing
from tlkit.core.rows import Labelled
from tlkit.core.stored import stored
from tlkit.core.task import RowMap, Task
from tlkit.parts.maps import Chain

_OF_TARGET_ROWS = "predict", "predict_proba", "predict_interval", "unfamiliar", "transform"


def preprocess(
    task: Task, steps: Sequence[Preprocessing]
) -> tuple[Task, list[RowMap], list[RowMap]]:
    """The task after the steps, and each step's map for source rows and for target rows.

    Each step is fitted to rows that solvers see: each domain's, or if it is `joint`, all together.
    Of several sources each is a domain, and the maps for source rows are those of all pooled.
    """
    source_maps: list[RowMap] = []
    target_maps: list[RowMap] = []
    for step in steps:
        task = task if getattr(step, "sparse", False) else task.map_rows(dense)
        source, seen = task.source, seen_of_target(task)
        if is_joint := getattr(step, "joint", False):
            on_source = on_target = step.fit(stacked([source.X, seen]))
        else:
            on_source, on_target = step.fit(source.X), step.fit(seen)
        task = task.map_rows(on_source, on_target)
        if source.origins is not None and not is_joint:
            task = attrs.evolve(task, source=attrs.evolve(source, X=_by_origin(step, source)))
        source_maps.append(on_source)
        target_maps.append(on_target)
    return task, source_maps, target_maps


def seen_of_target(task: Task) -> Array:
    """The rows to which a step for the target is fitted."""
    if len(task.target):
        return task.target.X
    return task.pairs.target if task.pairs and not task.shots else (task.shots or task.source).X


def _by_origin(step: Preprocessing, source: Labelled) -> Array:
    assert source.origins is not None
    members = [np.flatnonzero(source.origins == name) for name in np.unique(source.origins)]
    parts = [step.fit(X)(X) for X in (source.X[rows] for rows in members)]
    return stacked(parts)[np.concatenate(members).argsort()]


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
