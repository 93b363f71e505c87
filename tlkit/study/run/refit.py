"""The model of a finished trial, fitted again on the same rows with the same seed."""

from typing import Any

import attrs

from tlkit import numerics
from tlkit.core.errors import InputError
from tlkit.core.parameters import plain
from tlkit.core.solver import Solver
from tlkit.fitting.model import Model
from tlkit.parts.maps import Chain
from tlkit.preprocessing.applying import Preprocessed, seen_of_target
from tlkit.study.plan.job import Prepared
from tlkit.study.plan.plan import Plan
from tlkit.study.plan.splits import PlannedSplit, splits_of
from tlkit.study.records import Trial
from tlkit.study.run.trial import Answer, answer_of
from tlkit.tables.domains import FillMedians


def refit(plan: Plan, trial: Trial) -> tuple[Model, PlannedSplit, Answer]:
    """A model that takes raw rows, the split that it was fitted on, and its answer there."""
    method, split = plan.methods.get(trial.method), _split_of(plan, trial)
    if method is None or split is None:
        raise InputError("The study has no such trial. Give it the data and methods that it had.")
    solver = next(
        candidate
        for candidate in method.solver.grid(method.space)
        if all(plain(getattr(candidate, name)) == value for name, value in trial.chosen.items())
    )
    with numerics.single_threaded():
        inputs, job = split.inputs.prepared(), plan.jobs(split.id)[trial.method]
        fitted = job.fit(solver, inputs.task)
        answer = answer_of(attrs.evolve(job, embed=False), solver, fitted, inputs.task, inputs.rows)
    return _model(solver, fitted, inputs, split), split, answer


def _model(solver: Solver, fitted: Any, inputs: Prepared, split: PlannedSplit) -> Model:
    """A file's gaps are filled by its schema, as for any model, and not by a step."""
    task, transfer = split.inputs.task, split.transfer
    filled = sum(isinstance(step, FillMedians) for step in transfer.preprocessing[:1])
    if inputs.on_target[filled:]:
        sides = inputs.on_source[filled:], inputs.on_target[filled:]
        # Each inner chain widens sparse rows if it must.
        on_source, on_target = (Chain([Chain([change]) for change in side]) for side in sides)
        fitted = Preprocessed(on_source, on_target, fitted)
    source, target = None, None
    if schemas := transfer.schemas:
        source = schemas[next(iter(transfer.sources))].filled_from(task.source.X)
        target = schemas[transfer.target_name].filled_from(seen_of_target(task))
    seen = task.map_rows(inputs.on_source[0], inputs.on_target[0]) if filled else task
    return Model.of(solver, fitted, seen, source, target)


def _split_of(plan: Plan, trial: Trial) -> PlannedSplit | None:
    conditions = {name: p for name, p in plan.conditions.items() if name == trial.condition}
    for transfer in (transfer for transfer in plan.transfers if transfer.name == trial.task):
        for split in splits_of(transfer, conditions, [trial.seed]):
            if (split.id.repeat, split.id.fold) == (trial.repeat, trial.fold):
                return split if isinstance(split, PlannedSplit) else None
    return None
