"""`tlkit.fit`: from a user's data to a model, with its parameters chosen without hidden labels."""

import contextlib
import copy
import math
import warnings
from collections.abc import Collection, Sequence
from typing import Any

import attrs

from tlkit.core.arrays import Rng, dense, rng_for
from tlkit.core.errors import InputError, UnsuitableTask, describe, listing
from tlkit.core.interfaces import Scorer
from tlkit.core.solver import Solver
from tlkit.core.task import Task
from tlkit.fitting.inputs import is_rows, read_inputs
from tlkit.fitting.model import Model
from tlkit.fitting.solvers import EstimatingSolver
from tlkit.fitting.task import without_missing_codes
from tlkit.parts.heads import Sites, source_model
from tlkit.registry import Registry, installed


def fit(
    method: str | Solver | type[Solver],
    /,
    source: Any,
    target: Any = None,
    shots: Any = None,
    *,
    pairs: Any = None,
    shares: Any = None,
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
    several of those by name, a folder, or a trained model for a method that can adapt one.
    `target` is unlabelled target rows, and `shots` are the few that have labels. `pairs` is
    `(on_source, on_target)`, where row i of each is one sample. Columns are matched by name.

    `shares` is what you know, roughly, of the target's class shares: `"source"`, `"equal"`, or a
    mapping by label, in which classes that are left out divide the rest as in the source.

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
    given |= {"files": files, "shares": shares}
    given = {key: value for key, value in given.items() if value is not None}
    # A method's own parameter goes before a keyword of the same name.
    parameters |= {key: given.pop(key) for key in given.keys() & solver.settings().keys()}
    solver, trained = solver.configured(parameters), None if is_rows(source) else source
    if trained is not None and solver.takes_models and not solver.needs.trained:
        source = solver.adopt(trained)
    earlier = trained if isinstance(trained, Model) else None
    inputs = read_inputs(source, target, shots, earlier=earlier, registry=registry, **given)
    whole = without_missing_codes(inputs.task)
    scorer = None if tune is None else scorer_named(tune, registry, whole.response.kind)
    # Shots that only the scorer uses are no mistake.
    is_scorers = scorer and scorer.needs_shots and solver.needs.shots == "unused"
    offered = attrs.evolve(whole, shots=None) if is_scorers else whole
    if reason := solver.unmet(offered):
        able = [name for name in registry.solvers_for(whole) if _adopts(registry, name, trained)]
        able = [name for name in able if name != solver.name]  # It is able only by default.
        others = f" These methods can take this task: {listing(able, most=12)}." if able else ""
        raise UnsuitableTask(f"{solver.name} {reason}.{others}")
    if scorer:
        if reason := scorer.unmet(whole) or ("needs source rows" if whole.pretrained else None):
            raise InputError(f"The scorer {scorer.name} {reason}.")
        candidates = solver.grid(search_space(solver, whole.response.kind, parameters))
        solver = choose(candidates, scorer, whole, rng_for(seed, "fit"))
    with inputs.in_hand():
        fitted = solver.fit(solver.needs.visible(whole), rng_for(seed, "fit"))
    schema = inputs.schema if inputs.was_read else None
    model = Model.of(solver, fitted, whole, inputs.source_schema, schema, inputs.model)
    model = model.among(registry)
    return _with_sites(model, inputs.sites, whole, registry, seed) if inputs.sites else model


def _with_sites(model: Model, sites: Sites, task: Task, registry: Registry, seed: int) -> Model:
    """If it adapts at all. Source rows that it has no map for get an unadapted model."""
    seen, own = model.solver.needs.relevant(task), model.solver.settings()
    is_used = len(task.target) and model.solver.needs.unlabelled != "unused"
    if task.feature_mismatch() or not (is_used or seen.shots or seen.pairs):
        return model
    if not all(source_model(model.fitted, site) for site in sites.sources):
        plain = registry.resolve(registry.role("solver:unadapted")[0], "solver")
        heads = {k: own[k] for k in ("classifier", "regressor") if own.get(k) is not None}
        plain = plain.configured({k: v for k, v in heads.items() if k in plain.settings()})
        fitted = plain.fit(plain.needs.visible(task), rng_for(seed, "fit"))
        sites = attrs.evolve(sites, unadapted=fitted)
    return attrs.evolve(model, sites=sites)


def _adopts(registry: Registry, name: str, trained: Any) -> bool:
    with contextlib.suppress(InputError):
        solver = registry.resolve(name, "solver")
        return trained is None or solver.needs.trained or bool(solver.adopt(trained))
    return False


ORACLE = "oracle"  # Choosing by the hidden labels. It is no plugin, as no plugin can see them.


def scorer_named(given: Any, registry: Registry, response: str = "classes") -> Scorer:
    """From a name, a class, an instance, or `default`, which depends on the kind of response."""
    if given == ORACLE:
        raise InputError(
            "oracle chooses by hidden target labels, so it only tunes a comparison that has them."
        )
    name = registry.role(f"scorer:{response}")[0] if given == "default" else given
    return registry.resolve(name, "scorer")


def search_space(solver: Solver, response: str, fixed: Collection[str]) -> dict[str, Any]:
    """The solver's, without the choice of the last step that this kind of response does not use."""
    idle = ["classifier" if response == "values" else "regressor"]
    return solver.space(fixed=[*fixed, *idle] if isinstance(solver, EstimatingSolver) else fixed)


def estimate(scorer: Scorer, solver: Solver, task: Task, rng: Rng) -> float:
    """The scorer's verdict. `rng` is left as it is, so that every solver is judged alike."""
    seen = solver.needs.relevant(task).anonymous()
    seen = attrs.evolve(seen, shots=task.anonymous().shots) if scorer.needs_shots else seen
    seen = seen if scorer.sparse else seen.map_rows(dense)
    with warnings.catch_warnings(action="ignore"):  # They are about models that are thrown away.
        value = float(scorer.score(solver, seen, copy.deepcopy(rng)))
    if not math.isfinite(value):
        raise UnsuitableTask(f"{scorer.name} gave {value}")
    return value


def choose(candidates: Sequence[Solver], scorer: Scorer, task: Task, rng: Rng) -> Solver:
    """The setting that the scorer likes best. Of equals, the first wins."""
    values, failures = {}, []
    if len(candidates) == 1:
        return candidates[0]
    for position, candidate in enumerate(candidates):
        try:
            values[position] = estimate(scorer, candidate, task, rng)
        except Exception as error:
            failures.append(error)
    if not values or any(not isinstance(error, UnsuitableTask) for error in failures):
        warnings.warn(
            f"{scorer.name} could not judge {len(failures)} of {len(candidates)} settings of "
            f"{candidate.name}{'' if values else ', so the first is used'}: "
            f"{describe(failures[-1])}",
            stacklevel=3,
        )
    return candidates[max(values, key=values.__getitem__, default=0)]
