"""`tlkit.fit`: from a user's data to a model."""

from collections.abc import Mapping
from typing import Any

from tlkit.core.domain import Domain
from tlkit.core.errors import InputError, UnsuitableTask, listing
from tlkit.core.seeds import rng_for
from tlkit.core.solver import Solver
from tlkit.fitting.inputs import make_task
from tlkit.fitting.model import Model
from tlkit.fitting.tuning import choose, scorer_named
from tlkit.registry import Registry, installed
from tlkit.tables.schema import Schema


def fit(
    method: str | Solver | type[Solver],
    /,
    source: Any,
    target: Any = None,
    shots: Any = None,
    *,
    pairs: Any = None,
    response: str | None = None,
    seed: int = 0,
    tune: Any = None,
    registry: Registry | None = None,
    **parameters: Any,
) -> Model:
    """Fit one method, with its parameters as keywords.

    `source` is `(X, y)`, several of those by name, or a trained model for a method that can
    recalibrate one. `target` is unlabelled target rows, and `shots` is `(X, y)` for the few that
    have labels. `pairs` is `(on_source, on_target)`, where row i of each is one sample. DataFrames
    are matched by column name.

    `response` is `"classes"` or `"values"`; without it, labels with fractions are values. `tune` is
    the scorer, or `"default"`, that chooses among the values that the other parameters search.
    Refused input raises `InputError`.
    """
    registry = registry or installed()
    solver: Solver = registry.resolve(method, Solver.kind).configured(parameters)
    rows = source if _is_rows(source) else solver.adopt(source)
    task = make_task(rows, target, shots, pairs=pairs, response=response)
    scorer = None if tune is None else scorer_named(tune, registry)
    # Shots that only the scorer uses are no mistake.
    offered = solver.needs.relevant(task) if scorer and scorer.needs_shots else task
    if reason := solver.needs.unmet(offered):
        able = registry.solvers_for(task)
        others = f" These methods can take this task: {listing(able, most=12)}." if able else ""
        raise UnsuitableTask(f"{solver.name} {reason}.{others}")
    if scorer:
        if reason := scorer.unmet(task) or ("needs source rows" if task.pretrained else None):
            raise InputError(f"The scorer {scorer.name} {reason}.")
        solver = choose(solver.candidates(fixed=parameters), scorer, task, rng_for(seed, "fit"))
    fitted = solver.fit(solver.needs.visible(task), rng_for(seed, "fit"))
    width, columns = task.target.X.shape[1], task.target.columns
    if columns is None and solver.needs.same_features:
        columns = task.source.columns
    source_schema = Schema.of_numbers(task.source.columns, task.source.X.shape[1])
    if isinstance(source, Model):
        source_schema = source.source_schema
    return Model(solver, task.response, width, columns, fitted, source_schema)


def _is_rows(source: Any) -> bool:
    """Labelled rows, or several sets of them by name; as opposed to a model's parameters."""
    if isinstance(source, Mapping):
        return "means" not in source or all(isinstance(v, Domain | tuple) for v in source.values())
    return isinstance(source, Domain | tuple | list)
