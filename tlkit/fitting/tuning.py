"""Choosing a solver's parameters without hidden labels."""

import copy
import math
import warnings
from collections.abc import Collection, Sequence
from typing import Any

import attrs

from tlkit.core.arrays import Rng, dense
from tlkit.core.errors import InputError, UnsuitableTask, describe
from tlkit.core.scorer import Scorer
from tlkit.core.solver import Solver
from tlkit.core.task import Task
from tlkit.fitting.solvers import EstimatingSolver
from tlkit.registry import Registry

ORACLE = "oracle"  # Choosing by the hidden labels. It is no plugin, as no plugin can see them.


def scorer_named(given: Any, registry: Registry, response: str = "classes") -> Scorer:
    """From a name, a class, an instance, or `default`, which depends on the kind of response."""
    if given == ORACLE:
        raise InputError(
            "oracle chooses by hidden target labels, so it only tunes a comparison that has them."
        )
    name = registry.role(f"scorer:{response}")[0] if given == "default" else given
    return registry.resolve(name, "scorer")


def search_space(
    solver: Solver, response: str, fixed: Collection[str]
) -> dict[str, tuple[Any, ...]]:
    """The solver's, without the choice of the last step that this kind of response does not use."""
    idle = ["classifier" if response == "values" else "regressor"]
    return solver.space(fixed=[*fixed, *idle] if isinstance(solver, EstimatingSolver) else fixed)


def estimate(scorer: Scorer, solver: Solver, task: Task, rng: Rng) -> float:
    """The scorer's verdict. `rng` is left as it is, so that every solver is judged alike."""
    seen = solver.needs.relevant(task).anonymous()
    seen = attrs.evolve(seen, shots=task.anonymous().shots) if scorer.needs_shots else seen
    seen = seen if scorer.sparse else seen.map_rows(dense)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # They are about models that are thrown away.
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
