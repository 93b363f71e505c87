"""Scores that judge by labels that were kept from the solver."""

import attrs
import numpy as np

from tlkit import Classes, Codes, Labelled, Pairs, Rng, Solver, Task, UnsuitableTask
from tlkit.adapt.ratios import by_discriminator
from tlkit.numerics import (
    equal_rows,
    folds_by_class,
    folds_by_group,
    ranks_in_class,
    rows_to_hold_out,
)
from tlkit_scorers.fitting import Fitted, require_source_rows, require_target_rows, some_rows


def circular_accuracy(solver: Solver, task: Task, share: float, rng: Rng) -> float:
    """Label the target, let the solver carry those labels back, and score on the source."""
    require_target_rows(task, 1)
    kept, held = split_source(task, share, rng)
    forward = Fitted.of(solver, attrs.evolve(task, source=kept), rng)
    classes, codes = np.unique(forward.labels(task.target.X), return_inverse=True)
    if len(classes) == 1:
        return float(np.mean(held.y == classes[0]))
    shots = None
    if task.shots is not None:  # The way back gets as many shots for each class as the way out.
        per_class = -(-len(task.shots) // task.n_classes)
        first = ranks_in_class(kept.y, rng.random(len(kept))) < per_class
        shots = kept.take(first & np.isin(kept.y, classes))
        shots = attrs.evolve(shots, y=np.searchsorted(classes, shots.y))
    source = Labelled(task.target.X, codes, columns=task.target.columns)
    pairs = None if task.pairs is None else Pairs(task.pairs.target, task.pairs.source)
    back = attrs.evolve(task, source=source, target=kept.unlabelled(), shots=shots, pairs=pairs)
    backward = Fitted.of(solver, attrs.evolve(back, response=Classes(classes)), rng)
    return float(np.mean(classes[backward.labels(held.X)] == held.y))


def weighted_accuracy(solver: Solver, task: Task, share: float, rng: Rng) -> float:
    """Σ w·[right] / Σ w over held-out source rows, where w = p_target(x) / p_source(x)."""
    require_target_rows(task, 1)
    if mismatch := task.feature_mismatch():
        raise UnsuitableTask(f"Importance weights need the same features, but {mismatch}.")
    kept, held = split_source(task, share, rng)
    model = Fitted.of(solver, attrs.evolve(task, source=kept), rng)
    # The cap of √n times the mean (Ionides 2008) keeps one row from deciding the score.
    target = task.target.X[some_rows(len(task.target), rng)]
    weights = by_discriminator(held.X, target, bound=np.sqrt(len(held)))
    weights = weights if held.weights is None else weights * held.weights
    return float(np.average(model.labels(held.X) == held.y, weights=weights))


def score_on_shots(solver: Solver, task: Task, count: int, rng: Rng) -> float:
    """Each shot is predicted by a model that had neither its label nor its twin in the source."""
    shots = task.shots
    if shots is None:
        raise UnsuitableTask("Cross-validation needs labelled target rows (shots).")
    folds, pairs = _folds(shots, count, rng), solver.needs.relevant(task).pairs
    twins = np.empty(0, int) if pairs is None else equal_rows(pairs.target, shots.X)
    if solver.needs.shots == "unused" and (twins < 0).all():
        folds = [np.arange(len(shots))]
    elif len(shots) < 2:
        raise UnsuitableTask("Cross-validation needs 2 or more shots.")
    answers = np.empty_like(shots.y)
    for held in folds:
        rest = attrs.evolve(task, shots=shots.take(np.delete(np.arange(len(shots)), held)))
        if pairs is not None:
            kept = ~np.isin(twins, held)
            rest = attrs.evolve(rest, pairs=pairs.take(kept) if kept.any() else None)
        found = Fitted.of(solver, rest, rng).predict(shots.X[held])
        answers[held] = np.reshape(found, answers[held].shape)
    if task.response.kind == "classes":
        return float(np.mean(answers == shots.y))
    variances = (task.source if len(task.source) else shots).y.var(axis=0)
    return float(1 - np.mean((answers - shots.y) ** 2 / np.where(variances > 0, variances, 1)))


def _folds(shots: Labelled, count: int, rng: Rng) -> list[Codes]:
    """Each class is spread over the folds. Of values, whole groups stay together."""
    if shots.y.ndim == 1:
        return folds_by_class(shots.y, count, rng)
    return folds_by_group(len(shots), shots.groups, count, rng)


def split_source(task: Task, share: float, rng: Rng) -> tuple[Labelled, Labelled]:
    """Rows to fit on, which include every class, and rows to score on."""
    require_source_rows(task)
    held = rows_to_hold_out(task.source, share, rng)
    if not held.any():
        raise UnsuitableTask("No source row can be held out, as each class has only one.")
    return task.source.take(~held), task.source.take(held)
