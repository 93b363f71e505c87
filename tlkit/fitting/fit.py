"""`tlkit.fit`: from a user's data to a model."""

import contextlib
from collections.abc import Mapping
from typing import Any

from tlkit.core.domain import Domain
from tlkit.core.errors import InputError, UnsuitableTask, listing
from tlkit.core.seeds import rng_for
from tlkit.core.solver import Solver
from tlkit.core.task import Task
from tlkit.fitting.inputs import read_inputs
from tlkit.fitting.model import Model
from tlkit.fitting.tuning import choose, scorer_named, search_space
from tlkit.registry import Registry, installed
from tlkit.tables.reading import is_pair, needs_reading


def fit(
    method: str | Solver | type[Solver],
    /,
    source: Any,
    target: Any = None,
    shots: Any = None,
    *,
    pairs: Any = None,
    response: str | None = None,
    label: Any = None,
    group: Any = None,
    ignore: Any = None,
    domain: Any = None,
    task: str | None = None,
    pair_by: Any = None,
    weights: Any = None,
    files: Any = None,
    seed: int = 0,
    tune: Any = None,
    registry: Registry | None = None,
    **parameters: Any,
) -> Model:
    """Fit one method, with its parameters as keywords.

    `source` is labelled rows: `(X, y)`, or a path or frame with a `label` column. It may also be
    several of those by name, a folder, or a trained model for a method that can recalibrate one.
    `target` is unlabelled target rows, and `shots` are the few that have labels. `pairs` is
    `(on_source, on_target)`, where row i of each is one sample. Columns are matched by name.

    `group`, `ignore`, `domain`, `task` and `pair_by` are as in the shell, and `files` holds any
    other option of `tlkit show files`. `weights` and `domain` name a column of the source, or give
    a value for each of its rows.

    `response` is `"classes"` or `"values"`; without it, labels with fractions are values. `tune` is
    the scorer, or `"default"`, that chooses among the values that the other parameters search.
    Refused input raises `InputError`.
    """
    registry = registry or installed()
    solver = registry.resolve(method, "solver")
    given = {"pairs": pairs, "response": response, "label": label, "group": group, "task": task}
    given |= {"ignore": ignore, "domain": domain, "pair_by": pair_by, "weights": weights}
    given = {key: value for key, value in (given | {"files": files}).items() if value is not None}
    # A method's own parameter goes before a keyword of the same name.
    parameters |= {key: given.pop(key) for key in given.keys() & solver.settings().keys()}
    solver, trained = solver.configured(parameters), None if _is_rows(source) else source
    if trained is not None:
        source = solver.adopt(trained)
    earlier = trained if isinstance(trained, Model) else None
    inputs = read_inputs(source, target, shots, earlier=earlier, registry=registry, **given)
    whole = inputs.task
    scorer = None if tune is None else scorer_named(tune, registry, whole.response.kind)
    # Shots that only the scorer uses are no mistake.
    offered = solver.needs.relevant(whole) if scorer and scorer.needs_shots else whole
    if reason := solver.unmet(offered):
        able = [name for name in registry.solvers_for(whole) if _adopts(registry, name, trained)]
        others = f" These methods can take this task: {listing(able, most=12)}." if able else ""
        raise UnsuitableTask(f"{solver.name} {reason}.{others}")
    if scorer:
        if reason := scorer.unmet(whole) or ("needs source rows" if whole.pretrained else None):
            raise InputError(f"The scorer {scorer.name} {reason}.")
        candidates = solver.grid(search_space(solver, whole.response.kind, parameters))
        solver = choose(candidates, scorer, whole, rng_for(seed, "fit"))
    fitted = solver.fit(solver.needs.visible(whole), rng_for(seed, "fit"))
    schema = inputs.schema if inputs.was_read else None
    return Model.of(solver, fitted, whole, inputs.source_schema, schema, earlier).among(registry)


def fit_task(solver: Solver, task: Task, seed: int) -> Model:
    """The model that `fit` would give for a task's matrices."""
    return Model.of(solver, solver.fit(solver.needs.visible(task), rng_for(seed, "fit")), task)


def _is_rows(source: Any) -> bool:
    """Labelled rows, or several sets of them by name; as opposed to a model or its parameters."""
    if not isinstance(source, Mapping):
        return isinstance(source, Domain | tuple | list) or needs_reading(source)
    return all(
        is_pair(part) if isinstance(part, tuple | list) else _is_rows(part)
        for part in source.values()
    )


def _adopts(registry: Registry, name: str, trained: Any) -> bool:
    with contextlib.suppress(InputError):
        return trained is None or bool(registry.resolve(name).adopt(trained))
    return False
