"""From source models to one map of rows to values: their average, and its correction."""

from typing import Self

import attrs
import numpy as np

from tlkit import Array, Labelled, Rng, Task, Unlabelled, stacked
from tlkit.numerics import winsorised
from tlkit.parts import Map, Scaler, Sum
from tlkit_values.auto.average import Average
from tlkit_values.auto.correction import MOST_SHOTS, Correction, correct
from tlkit_values.auto.members import SourceModel

_SOURCE_ROWS, _TARGET_ROWS = 10_000, 2000
_GRAM_SIDE = 1500  # Ridge decomposes a square matrix of the rows or of the columns.


@attrs.frozen(eq=False)
class Subsample:
    """A task in random order and of bounded size, whose `values` were standardised.

    `all_source` begins with the task's source. The task's target is never empty: it is `n_target`
    unlabelled rows and shots, or else the pairs' rows or the source's.
    """

    task: Task
    all_source: Labelled
    values: Scaler
    n_target: int

    @classmethod
    def of(cls, task: Task, values: Scaler, rng: Rng) -> Self:
        """The first rows of a task whose labelled rows are `shuffled`."""
        source = attrs.evolve(task.source, y=values(task.source.y))
        target = task.target.X[rng.permutation(len(task.target))[:_TARGET_ROWS]]
        if shots := task.shots:
            shots = _first(attrs.evolve(shots, y=values(shots.y)), MOST_SHOTS)
            target = stacked([target, shots.X])
        if not (n_target := target.shape[0]):
            target = task.pairs.target if task.pairs else source.X[:_TARGET_ROWS]
        some = _first(source, _SOURCE_ROWS if source.X.shape[1] <= _GRAM_SIDE else _GRAM_SIDE)
        small = attrs.evolve(task, source=some, target=Unlabelled(winsorised(target)), shots=shots)
        return cls(small, source, values, n_target)


def shuffled(task: Task, rng: Rng) -> Task:
    """With the source and the shots in random order, and without rows of no weight."""

    def reordered(rows: Labelled) -> Labelled:
        order = rng.permutation(len(rows))
        return rows.take(order if rows.weights is None else order[rows.weights[order] > 0])

    source = reordered(task.source)
    return attrs.evolve(task, source=source, shots=reordered(task.shots) if task.shots else None)


def _first(rows: Labelled, count: int) -> Labelled:
    return rows.take(np.arange(count)) if count < len(rows) else rows


@attrs.frozen(eq=False)
class Ensemble:
    """A map from rows to values, with held-out errors on the first shots or else on the source.

    `weights` are outputs × models. Each output has an average, in units of its `scale`.
    """

    function: Map
    errors: Array
    weights: Array
    averages: list[Average]
    scale: Array


def combine(models: list[SourceModel], sample: Subsample, rng: Rng) -> Ensemble:
    """All is linear in the models' features, so each set of features ends in one matrix."""
    values, outputs = sample.values, len(models[0])
    used = [f for first, *_ in models for f in (first.features, first.posterior.features)]
    matrices = {features: np.zeros((features.task.target.X.shape[1], outputs)) for features in used}
    averages = [Average.of(list(m), sample.n_target) for m in zip(*models, strict=True)]
    corrections = [_correction(a, sample, output, rng) for output, a in enumerate(averages)]
    offsets = np.array([found.intercept for found in corrections])
    for output, (average, found) in enumerate(zip(averages, corrections, strict=True)):
        for member, mean, share in zip(
            average.members, average.means, found.of_members, strict=True
        ):
            matrices[member.features][:, output] += share * member.coefficients
            offsets[output] += share * (member.offset - mean)
        for posterior, coefficients in found.of_features:
            matrices[posterior.features][posterior.columns, output] += coefficients
            offsets[output] -= posterior.centre @ coefficients
    offset = values.inverse()(offsets) / len(matrices)
    function = Sum([f.function(matrix * values.scale, offset) for f, matrix in matrices.items()])
    errors = np.column_stack([found.errors for found in corrections]) * values.scale
    weights = np.array([found.weights for found in corrections])
    return Ensemble(function, errors, weights, averages, values.scale)


def _correction(average: Average, sample: Subsample, output: int, rng: Rng) -> Correction:
    """Without shots it leaves the average as it is."""
    if not (shots := sample.task.shots):
        errors = average.weights @ [member.errors for member in average.members]
        return Correction(average.level, average.weights, [], errors, average.weights)
    y, zero = shots.y[:, output], sample.values.inverse().centre[output]
    is_positive = min(y.min(), sample.task.source.y[:, output].min()) >= zero
    return correct(average, y, zero if is_positive else None, rng)
