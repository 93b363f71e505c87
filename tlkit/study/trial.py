"""One method on one split: what a worker is sent, and what it answers.

No hidden label comes near this module. It imports little, so that a worker starts soon.
"""

import contextlib
import functools
import math
import sys
import time
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import attrs
import numpy as np
from numpy.typing import NDArray

from tlkit import numerics
from tlkit.core.arrays import Array, Rng, dense, is_sparse, rng_for, sealed, stacked
from tlkit.core.component import plain
from tlkit.core.errors import UnsuitableTask, describe
from tlkit.core.interfaces import Preprocessing, Scorer
from tlkit.core.predictor import predict_answers, predict_probabilities, predict_unfamiliar
from tlkit.core.solver import Solver
from tlkit.core.task import RowMap, Task
from tlkit.fitting.fit import choose, estimate
from tlkit.preprocessing import preprocess
from tlkit.study.records import Status

_MOST_ROWS, _MOST_COLUMNS = 300, 2000  # More would be slow, and change little in a plot.
_MOST_TRACED = 100  # Iterations of a trace that are kept, evenly spaced.


@attrs.frozen
class SplitId:
    """Which split a trial ran on. With the method, it is the trial's identity."""

    dataset: str
    source: str
    target: str
    condition: str
    seed: int
    repeat: int
    fold: int = 0

    @property
    def task(self) -> tuple[str, str, str]:
        return self.dataset, self.source, self.target

    def rng(self, *purpose: str) -> Rng:
        """It ignores the condition and the dataset's settings, so a sweep's points share draws."""
        return rng_for(self.seed, *purpose, self.source, self.target, self.repeat, self.fold)


@attrs.frozen(eq=False, slots=False)
class Method:
    """A solver, and perhaps a `space` of parameter values in which `tuner` chooses."""

    solver: Solver
    space: Mapping[str, Sequence[Any]] = attrs.field(factory=dict)
    tuner: Scorer | Literal["oracle"] | None = None

    @property
    def tuning(self) -> str:
        return self.tuner.name if isinstance(self.tuner, Scorer) else self.tuner or ""

    @functools.cached_property
    def unused(self) -> list[str]:
        """Which of a task's `shots` and `pairs` neither the tuner nor any setting uses."""
        needs = [solver.needs for solver in self.solver.grid(self.space)]
        offered = ["pairs"] if getattr(self.tuner, "needs_shots", False) else ["shots", "pairs"]
        return [name for name in offered if {getattr(n, name) for n in needs} == {"unused"}]


@attrs.frozen(eq=False)
class Job:
    """One method on one split, whose `id` seeds it.

    A `ranker` estimates the method's merit, `embed` asks for the report's embedding, and
    `open_set` for the mask of unfamiliar rows.
    """

    method: Method
    id: SplitId
    ranker: Scorer | None
    embed: bool
    open_set: bool

    def fit(self, solver: Solver, task: Task) -> Any:
        """The seed follows the solver's name, so that its settings are compared on equal draws."""
        return solver.fit(solver.needs.visible(task), self.id.rng("fit", solver.name))


@attrs.frozen(eq=False)
class SplitInputs:
    """A task and the `rows` to predict, with the preprocessing `steps` that they still need.

    Once they are `prepared`, the maps `on_source` and `on_target` lead there from the raw rows.
    """

    task: Task
    rows: Array
    steps: Sequence[Preprocessing] = ()
    on_source: Sequence[RowMap] = ()
    on_target: Sequence[RowMap] = ()

    def prepared(self) -> "SplitInputs":
        task, on_source, on_target = preprocess(self.task.anonymous(), self.steps)
        rows = self.rows
        for step, change in zip(self.steps, on_target, strict=True):
            rows = change(rows if getattr(step, "sparse", False) else dense(rows))
        return SplitInputs(task, sealed(rows), (), on_source, on_target)


@attrs.frozen(eq=False)
class Answer:
    """What one model said of the rows to predict: label codes, or rows × outputs."""

    prediction: NDArray[Any]
    probabilities: Array | None = None
    unfamiliar: NDArray[np.bool_] | None = None
    embedding: Array | None = None
    chosen: Mapping[str, Any] = attrs.field(factory=dict)
    form: str = ""
    explanation: str = ""
    trace: Mapping[str, list[tuple[int, float]]] = attrs.field(factory=dict)
    predict_seconds: float | None = None


@attrs.frozen(eq=False)
class Outcome:
    """One answer, or one for each setting that an oracle chooses among; or why there is none."""

    status: Status
    message: str = ""
    answers: Sequence[Answer] = ()
    candidates: int | None = None
    estimate: float | None = None
    fit_seconds: float | None = None
    peak_mib: float | None = None


def run_trial(job: Job, inputs: SplitInputs) -> Outcome:
    """An exception costs only this outcome, and warnings become its message."""
    try:
        with warnings.catch_warnings(record=True) as caught, contextlib.redirect_stdout(sys.stderr):
            warnings.simplefilter("always")
            outcome = _fit_and_predict(job, inputs.task, inputs.rows)
    except UnsuitableTask as error:
        return Outcome("skipped", str(error))
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        return Outcome("error", describe(error))
    return attrs.evolve(outcome, message=" ".join(dict.fromkeys(str(w.message) for w in caught)))


def _fit_and_predict(job: Job, task: Task, rows: Array) -> Outcome:
    method, answers, start = job.method, [], time.perf_counter()
    task = attrs.evolve(task, **dict.fromkeys(method.unused))  # type: ignore[arg-type]
    settings = method.solver.grid(method.space)
    reasons = [solver.unmet(solver.needs.relevant(task)) for solver in settings]
    if all(reasons):
        raise UnsuitableTask(reasons[0])
    solvers = able = [s for s, reason in zip(settings, reasons, strict=True) if not reason]
    if isinstance(method.tuner, Scorer):  # Scorers judge all methods on the same folds.
        solvers = [choose(able, method.tuner, task, job.id.rng("folds"))]
    seconds = time.perf_counter() - start
    for solver in solvers:
        start = time.perf_counter()
        predictor = job.fit(solver, task)
        seconds += time.perf_counter() - start
        answers.append(answer_of(job, solver, predictor, task, rows))
    value = estimate(job.ranker, solvers[0], task, job.id.rng("folds")) if job.ranker else None
    return Outcome("ok", answers=answers, candidates=len(able), estimate=value, fit_seconds=seconds)


def answer_of(job: Job, solver: Solver, predictor: Any, task: Task, rows: Array) -> Answer:
    def ask(question: Any, *details: Any) -> NDArray[Any]:
        return solver.needs.apply(lambda X: question(predictor, X, *details), rows)

    start = time.perf_counter()
    prediction, seconds = ask(predict_answers, task.response), time.perf_counter() - start
    has_probabilities = task.response.kind == "classes" and hasattr(predictor, "predict_proba")
    probabilities = ask(predict_probabilities, task.response.size) if has_probabilities else None
    mask = None
    if job.open_set:
        has_mask = hasattr(predictor, "unfamiliar")
        mask = ask(predict_unfamiliar) if has_mask else _least_sure(probabilities)
    return Answer(
        prediction,
        probabilities,
        unfamiliar=mask,
        embedding=_embedding(predictor, task.source.X, rows) if job.embed else None,
        chosen={name: plain(getattr(solver, name)) for name in job.method.space},
        form=str(getattr(solver, "form", "")),
        explanation=str(getattr(predictor, "explanation", "")),
        trace=_thinned(getattr(predictor, "trace", {})),
        predict_seconds=seconds,
    )


def _least_sure(probabilities: Array | None) -> NDArray[np.bool_] | None:
    """The rows that count as unfamiliar for a method that marks none itself.

    `Model.unfamiliar` would not do. It asks what is new in a row, not whether its class is: it
    knows every row of the target that it was fitted on, and without those, none of a shifted one.
    """
    marked = "no row" if probabilities is None else "the least sure third of the rows"
    warnings.warn(f"It marks no unknown classes itself, so {marked} is marked.", stacklevel=1)
    if probabilities is None:
        return None
    sureness = probabilities.max(axis=1)
    return np.asarray(sureness < np.quantile(sureness, 1 / 3))


def _thinned(trace: Any) -> dict[str, list[tuple[int, float]]]:
    """Each series as finite (iteration, value) points. A figure is not worth a trial."""
    thinned = {}
    with contextlib.suppress(TypeError, ValueError, AttributeError):
        for name, series in trace.items():
            values = np.asarray(series, float)
            if values.ndim == 1 and len(finite := np.flatnonzero(np.isfinite(values))) > 1:
                kept = np.unique(finite[np.linspace(0, len(finite) - 1, _MOST_TRACED).astype(int)])
                thinned[str(name)] = [(int(n) + 1, float(f"{values[n]:.5g}")) for n in kept]
    return thinned


def sample(rows: NDArray[Any]) -> NDArray[Any]:
    """The rows of a domain, or the labels of those, that are drawn."""
    return rows[np.random.default_rng(0).permutation(rows.shape[0])[:_MOST_ROWS]]


def _embedding(predictor: Any, source: Array, target: Array) -> Array | None:
    """The target's sample, and perhaps then the source's, in the model's space if it has one."""
    if is_sparse(target) and target.shape[1] > _MOST_COLUMNS:  # It could be as wide, and dense.
        return None
    try:
        rows = [predictor.transform(sample(target))]
        as_is = getattr(predictor, "maps_to_source", False)
        adapted = source if as_is else getattr(predictor, "adapted_source", None)
        if adapted is not None and adapted.shape[0] == source.shape[0]:
            rows.append(sample(adapted))
        elif hasattr(predictor, "transform_source"):
            rows.append(predictor.transform_source(sample(source)))
        return plane(stacked(rows))
    except Exception:  # A figure is not worth a trial.
        return None


def plane(X: Array) -> Array:
    """The first two principal components. Where the columns' units differ, they are evened out."""
    if is_sparse(X):  # Only the columns that most rows of the sample use.
        X = X[:, np.argsort(-(X != 0).sum(axis=0), kind="stable")[:_MOST_COLUMNS]]
    X = dense(X[:, :: math.ceil(X.shape[1] / _MOST_COLUMNS)])
    spread = numerics.Scaler.spread(X)
    X = (X - X.mean(axis=0)) / np.maximum(spread, np.median(spread) or spread.max() or 1)
    points = X @ numerics.principal_axes(X, 2)[0]
    return np.pad(points, [(0, 0), (0, 2 - points.shape[1])])
