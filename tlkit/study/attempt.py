"""Running one method on one split. No hidden label comes near this module."""

import contextlib
import copy
import sys
import time
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import attrs
import numpy as np

from tlkit.core.arrays import Array, Codes, Rng, sealed
from tlkit.core.dataset import Preprocessing
from tlkit.core.errors import UnsuitableTask, describe
from tlkit.core.parameters import plain
from tlkit.core.predictor import predict_codes, predict_probabilities
from tlkit.core.scorer import Scorer
from tlkit.core.solver import Solver
from tlkit.core.task import Task
from tlkit.fitting.tuning import choose, estimate
from tlkit.study.embedding import embed_after
from tlkit.study.results import Status


@attrs.frozen(eq=False)
class Inputs:
    """A task and the `rows` to predict, with the preprocessing `steps` that they still need."""

    task: Task
    rows: Array
    steps: Sequence[Preprocessing] = ()

    def prepared(self) -> "Inputs":
        """Each step is fitted to rows that solvers see: each domain's, or if `joint`, both's."""
        task, rows = self.task, self.rows
        for step in self.steps:
            source, target, shots = task.source, task.target, task.shots
            seen = target.X if len(target) else (shots or source).X
            if getattr(step, "joint", False):
                on_source = on_target = step.fit(np.vstack([source.X, seen]))
            else:
                on_source, on_target = step.fit(source.X), step.fit(seen)
            rows = on_target(rows)
            task = Task(
                attrs.evolve(source, X=on_source(source.X)),
                attrs.evolve(target, X=on_target(target.X)),
                None if shots is None else attrs.evolve(shots, X=on_target(shots.X)),
            )
        return Inputs(task, sealed(rows))


@attrs.frozen(eq=False)
class Method:
    """A solver, and perhaps a `space` of parameter values in which `tuner` chooses."""

    solver: Solver
    space: Mapping[str, Sequence[Any]] = attrs.field(factory=dict)
    tuner: Scorer | Literal["oracle"] | None = None

    @property
    def tuning(self) -> str:
        return self.tuner.name if isinstance(self.tuner, Scorer) else self.tuner or ""

    def visible(self, task: Task) -> Task:
        """Without the shots, unless the tuner or some setting of the solver uses them."""
        wanted = any(solver.needs.shots != "unused" for solver in self.solver.grid(self.space))
        wanted |= getattr(self.tuner, "needs_shots", False)
        return task if wanted else attrs.evolve(task, shots=None)


@attrs.frozen(eq=False)
class Job:
    """What to do with a split. A `ranker` judges the method, and `embed` asks for a picture."""

    method: Method
    rng: Rng
    ranker: Scorer | None = None
    embed: bool = False


@attrs.frozen(eq=False)
class Answer:
    """What one model said of the rows to predict."""

    codes: Codes
    probabilities: Array | None = None
    embedding: Array | None = None
    chosen: Mapping[str, Any] = attrs.field(factory=dict)
    explanation: str = ""
    predict_seconds: float | None = None


@attrs.frozen(eq=False)
class Outcome:
    """One answer, or one for each setting that an oracle chooses among; or why there is none."""

    status: Status
    message: str = ""
    answers: Sequence[Answer] = ()
    estimate: float | None = None
    fit_seconds: float | None = None
    peak_mib: float | None = None


def attempt(job: Job, inputs: Inputs) -> Outcome:
    """An exception costs only this outcome, and warnings become its message."""
    try:
        with warnings.catch_warnings(record=True) as caught, contextlib.redirect_stdout(sys.stderr):
            warnings.simplefilter("always")
            outcome = _fit_and_predict(job, job.method.visible(inputs.task), inputs.rows)
    except UnsuitableTask as error:
        return Outcome("skipped", str(error))
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        return Outcome("error", describe(error))
    return attrs.evolve(outcome, message=" ".join(dict.fromkeys(str(w.message) for w in caught)))


def _fit_and_predict(job: Job, task: Task, rows: Array) -> Outcome:
    method, answers, start = job.method, [], time.perf_counter()
    candidates = method.solver.grid(method.space)
    reasons = [solver.needs.unmet(solver.needs.visible(task)) for solver in candidates]
    if all(reasons):
        raise UnsuitableTask(reasons[0])
    candidates = [solver for solver, reason in zip(candidates, reasons, strict=True) if not reason]
    if isinstance(method.tuner, Scorer):
        candidates = [choose(candidates, method.tuner, task, job.rng)]
    seconds = time.perf_counter() - start
    for solver in candidates:
        seen, rng, start = solver.needs.visible(task), copy.deepcopy(job.rng), time.perf_counter()
        predictor = solver.fit(seen, rng)
        seconds += (fitted := time.perf_counter()) - start
        codes = predict_codes(predictor, rows, task.n_classes)
        answers.append(
            Answer(
                codes,
                predict_seconds=time.perf_counter() - fitted,
                probabilities=predict_probabilities(predictor, rows, task.n_classes),
                embedding=embed_after(predictor, task.source.X, rows) if job.embed else None,
                chosen={name: plain(getattr(solver, name)) for name in method.space},
                explanation=str(getattr(predictor, "explanation", "")),
            )
        )
    value = estimate(job.ranker, candidates[0], task, job.rng) if job.ranker else None
    return Outcome("ok", answers=answers, estimate=value, fit_seconds=seconds)
