"""`tlkit.fit`: from a user's arrays to a model."""

from typing import Any

import attrs
import numpy as np

from tlkit.core.arrays import Array, as_matrix
from tlkit.core.columns import Columns, column_names, positions, require_distinct
from tlkit.core.domain import Domain, same_columns
from tlkit.core.errors import InputError, UnsuitableTask, listing
from tlkit.core.labels import Labels, classes_of
from tlkit.core.seeds import rng_for
from tlkit.core.solver import Solver
from tlkit.core.task import Labelled, Pretrained, Task, Unlabelled
from tlkit.fitting.model import Model
from tlkit.fitting.tuning import choose, scorer_named
from tlkit.registry import Registry, installed
from tlkit.tables.schema import Schema


@attrs.frozen(eq=False)
class NamedRows:
    """Unlabelled rows with column names, for callers that have no DataFrame."""

    X: Array
    names: Columns


def fit(
    method: str | Solver | type[Solver],
    /,
    source: Any,
    target: Any = None,
    shots: Any = None,
    *,
    seed: int = 0,
    tune: Any = None,
    registry: Registry | None = None,
    **parameters: Any,
) -> Model:
    """Fit one method, with its parameters as keywords.

    `source` is `(X, y)`, or a trained model for a method that can recalibrate one. `target` is
    unlabelled target rows, and `shots` is `(X, y)` for the few that have labels. DataFrames are
    matched by column name. `tune` is the scorer, or `"default"`, that chooses among the values
    that the other parameters search. Refused input raises `InputError`.
    """
    registry = registry or installed()
    solver: Solver = registry.resolve(method, Solver.kind).configured(parameters)
    is_rows = isinstance(source, Domain | tuple | list)
    task, classes = _task(source if is_rows else solver.adopt(source), target, shots)
    scorer = None if tune is None else scorer_named(tune, registry)
    # Shots that only the scorer uses are no mistake.
    seen = solver.needs.visible(task) if scorer and scorer.needs_shots else task
    if reason := solver.needs.unmet(seen):
        able = registry.solvers_for(task)
        others = f" These methods can take this task: {listing(able, most=12)}." if able else ""
        raise UnsuitableTask(f"{solver.name} {reason}.{others}")
    if scorer:
        if reason := scorer.unmet(task) or ("needs source rows" if task.pretrained else None):
            raise InputError(f"The scorer {scorer.name} {reason}.")
        solver = choose(solver.candidates(fixed=parameters), scorer, task, rng_for(seed, "fit"))
    fitted = solver.fit(seen, rng_for(seed, "fit"))
    width, columns = task.target.X.shape[1], task.target.columns
    if columns is None and solver.needs.same_features:
        columns = task.source.columns
    source_schema = Schema.of_numbers(task.source.columns, task.source.X.shape[1])
    if isinstance(source, Model):
        source_schema = source.source_schema
    return Model(solver, classes, width, columns, fitted, source_schema)


def make_task(source: Any, target: Any = None, shots: Any = None) -> Task:
    """The validated task that `fit` would give a solver for these rows."""
    return _task(source, target, shots)[0]


def _task(source: Any, target: Any, shots: Any) -> tuple[Task, Labels]:
    if isinstance(source, Pretrained):
        classes, no_rows = source.classes, np.empty((0, source.n_features))
        rows = Labelled(no_rows, np.empty(0, dtype=np.intp), columns=source.columns)
        return Task(rows, *_target_rows(rows, classes, target, shots), source), classes
    domain = Domain.of(source, "source")
    classes = classes_of(domain.y, domain.name)
    rows = domain.encoded(classes)[0]
    return Task(rows, *_target_rows(rows, classes, target, shots)), classes


def _target_rows(
    source: Labelled, classes: Labels, target: Any, shots: Any
) -> tuple[Unlabelled, Labelled | None]:
    labelled = None if shots is None else _shots(shots, classes, source.columns)
    # Without unlabelled rows, the shots or else the source show what target rows look like.
    template = source if labelled is None else labelled
    if target is None:
        return Unlabelled(template.X[:0], template.columns), labelled
    unlabelled = _unlabelled(target, template.columns)
    if labelled is not None:
        if labelled.columns and unlabelled.columns:
            positions(labelled.columns, unlabelled.columns, "target")
        if labelled.X.shape[1] != unlabelled.X.shape[1]:
            raise InputError(
                f"The shots have {labelled.X.shape[1]} features and the target has "
                f"{unlabelled.X.shape[1]}, but both must be rows of the target domain."
            )
        unlabelled = Unlabelled(unlabelled.X, unlabelled.columns or labelled.columns)
    return unlabelled, labelled


def _shots(shots: Any, classes: Labels, columns: Columns) -> Labelled:
    labelled, unseen = Domain.of(shots, "shots").ordered_like(columns).encoded(classes)
    if unseen:
        raise InputError(
            f"shots: the source has no label {listing(map(repr, unseen))}. "
            f"Its labels are {listing(map(repr, classes.tolist()))}."
        )
    return labelled


def _unlabelled(target: Any, columns: Columns) -> Unlabelled:
    if isinstance(target, Domain) or (
        isinstance(target, tuple) and len(target) == 2 and np.ndim(target[0]) == 2
    ):
        raise InputError("target takes rows without labels. Pass labelled rows as shots=(X, y).")
    target, names = (
        (target.X, target.names)
        if isinstance(target, NamedRows)
        else (target, column_names(target))
    )
    require_distinct(names or (), "target")
    X = as_matrix(target, "target", names)
    order = same_columns(columns, names)
    return Unlabelled(X, names) if order is None else Unlabelled(X[:, order], columns)
