"""What every solver must do. Each docstring is the check's title."""

import tempfile
from pathlib import Path

import attrs
import numpy as np

from tlkit.core.arrays import Array, Rng
from tlkit.core.errors import InputError, UnsuitableTask
from tlkit.core.rows import Labelled, Unlabelled
from tlkit.core.solver import Solver
from tlkit.core.task import Task
from tlkit.fitting.model import Model, load
from tlkit.registry import Registry
from tlkit.testing.problems import blobs
from tlkit.testing.verdicts import Advice, DoesNotApply, Failed, require

# Many of these lie near a boundary between classes, where a small change shows.
_PROBES = np.random.default_rng(0).normal(scale=2, size=(500, 6))


def answers(model: Model, X: Array = _PROBES) -> Array:
    """All that a model says about some rows, side by side."""
    parts = [np.searchsorted(model.classes, model.predict(X))]
    parts += [
        getattr(model, m)(X) for m in ("predict_proba", "transform") if hasattr(model.fitted, m)
    ]
    return np.column_stack(parts).astype(np.float64)


def _alike(first: Array, second: Array) -> bool:
    return np.allclose(first, second, rtol=1e-5, atol=1e-6)


def repeatable(solver: Solver) -> None:
    """The same seed gives the same result"""
    first, second = (answers(blobs().fit(solver)) for _ in range(2))
    require(
        _alike(first, second), "Draw all randomness from `rng`, and keep no state between fits."
    )


def leaves_inputs_alone(solver: Solver) -> None:
    """Inputs are unchanged"""
    problem, rng = blobs(), np.random.default_rng(0)
    shots = None if solver.needs.shots == "unused" else Labelled(*problem.shots)
    task = Task(Labelled(*problem.source), Unlabelled(problem.target), shots)
    arrays = [task.source.X, task.source.y, task.target.X, *([shots.X, shots.y] if shots else [])]
    copies = [array.copy() for array in arrays]
    remedy = "Do not write to the task's arrays or to X: use `X = X - m`, not `X -= m`."
    try:
        _fit_and_predict(solver, task, rng)
    except ValueError as error:
        raise Failed(remedy) if "read-only" in str(error) else error from None
    require(all(map(np.array_equal, arrays, copies)), remedy)


def _fit_and_predict(solver: Solver, task: Task, rng: Rng) -> None:
    solver.fit(task, rng).predict(task.target.X)


def ignores_the_batch(solver: Solver) -> None:
    """Predictions do not depend on the batch"""
    model = blobs().fit(solver)
    alone = np.vstack([answers(model, row[None]) for row in _PROBES[:30]])
    require(
        _alike(alone, answers(model)[:30]),
        "Estimate nothing from X in `predict`. Store means and scales in the model during `fit`.",
    )


def probabilities_agree(solver: Solver) -> None:
    """Probabilities agree with predictions"""
    model = blobs().fit(solver)
    if not hasattr(model.fitted, "predict_proba"):
        raise DoesNotApply("it gives no probabilities")
    shares = model.predict_proba(_PROBES)
    chosen = shares[np.arange(len(shares)), model.predict(_PROBES)]
    require(_alike(chosen, shares.max(axis=1)), "`predict` must give the likeliest class.")


def survives_saving(solver: Solver) -> None:
    """Saving round-trips"""
    model, registry = blobs().fit(solver), Registry()
    registry.add(type(solver))
    with tempfile.TemporaryDirectory() as folder:
        try:
            model.save(path := Path(folder) / "model.tlkit")
        except InputError as error:
            raise Advice(str(error)) from None
        same = _alike(answers(load(path, registry)), answers(model))
    require(same, "Keep all that the model needs in its attrs fields.")


def learns_an_easy_shift(solver: Solver) -> None:
    """An easy shift is learned"""
    scores = []
    for classes in 2, 3:
        problem = blobs(classes=classes, shift=0.5, per_class=8)
        try:
            scores.append(problem.accuracy(problem.fit(solver)))
        except UnsuitableTask:
            continue
    require(
        min(scores, default=0) >= 0.8,
        f"It scored {min(scores, default=0):.0%} where the nearest class mean scores over 95%. "
        "`predict` must return the codes of task.source.y, for raw target rows.",
    )


def takes_any_labels_and_arrays(solver: Solver) -> None:
    """Kinds of label and of array give the same result"""
    problem = blobs().map_rows(lambda X: np.rint(8 * X))
    expected = answers(problem.fit(solver), 8 * _PROBES)
    for labels, kind in (["a", "b", "c"], np.int16), ([-1, 0, 7], np.float32):
        other = problem.map_labels(np.array(labels).take)
        other = other.map_rows(lambda X, kind=kind: np.asfortranarray(X, kind))  # type: ignore[misc]
        require(
            _alike(answers(other.fit(solver), 8 * _PROBES), expected),
            "tlkit hands over the same arrays in each case, so use nothing but the task and `rng`.",
        )


def uses_its_shots(solver: Solver) -> None:
    """Shots are never silently ignored"""
    if solver.needs.shots == "unused":
        raise DoesNotApply("it takes no shots")
    problem = blobs()
    relabelled = attrs.evolve(problem, shots=(problem.shots[0], (problem.shots[1] + 1) % 3))
    require(
        not _alike(answers(problem.fit(solver)), answers(relabelled.fit(solver))),
        'Use the labels in task.shots, or declare `tlkit.Needs(shots="unused")`.',
    )


CONTRACTS = (
    *(repeatable, leaves_inputs_alone, ignores_the_batch, probabilities_agree, survives_saving),
    *(learns_an_easy_shift, takes_any_labels_and_arrays, uses_its_shots),
)
