"""The model of a finished trial, fitted again on the same rows with the same seed."""

import attrs

from tlkit import numerics
from tlkit.core.errors import InputError
from tlkit.core.parameters import plain
from tlkit.fitting.model import Model
from tlkit.parts.maps import Chain
from tlkit.preprocessing.applying import Preprocessed
from tlkit.study.plan.plan import Plan
from tlkit.study.plan.rounds import Round, rounds_of
from tlkit.study.records import Trial
from tlkit.study.run.attempt import Answer, Job, answer_of
from tlkit.tables.schema import Schema


def refit(plan: Plan, trial: Trial) -> tuple[Model, Round, Answer]:
    """A model that takes raw rows, the round that it was fitted on, and its answer there."""
    method, round_ = plan.methods.get(trial.method), _round_of(plan, trial)
    if method is None or round_ is None:
        raise InputError("The study has no such trial. Give it the data and methods that it had.")
    solver = next(
        candidate
        for candidate in method.solver.grid(method.space)
        if all(plain(getattr(candidate, name)) == value for name, value in trial.chosen.items())
    )
    with numerics.single_threaded():
        inputs, job = round_.inputs.prepared(), Job.of(plan, method, round_.place)
        fitted = job.fit(solver, inputs.task)
        answer = answer_of(attrs.evolve(job, embed=False), solver, fitted, inputs.task, inputs.rows)
    if round_.inputs.steps:
        fitted = Preprocessed(Chain(inputs.on_source), Chain(inputs.on_target), fitted)
    task = round_.inputs.task
    source = Schema.of_numbers(task.source.columns, task.source.X.shape[1])
    width, columns = task.target.X.shape[1], task.target.columns
    return Model(solver, task.response, width, columns, fitted, source), round_, answer


def _round_of(plan: Plan, trial: Trial) -> Round | None:
    conditions = {name: p for name, p in plan.conditions.items() if name == trial.condition}
    for transfer in (transfer for transfer in plan.transfers if transfer.name == trial.task):
        for round_ in rounds_of(transfer, conditions, [trial.seed]):
            place = round_.place.repeat, round_.place.fold
            if isinstance(round_, Round) and place == (trial.repeat, trial.fold):
                return round_
    return None
