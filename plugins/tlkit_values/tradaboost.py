"""TrAdaBoost.R2."""

from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import attrs
import numpy as np

import tlkit
from tlkit import Array, Labelled, RegressingSolver, Rng, Task
from tlkit.adapt.pooling import pooled
from tlkit.numerics import (
    MOST_FOR_RIDGE,
    LinearRidge,
    fit_ridge,
    regression_scaler,
    single_threaded,
    with_scaler_folded_in,
)
from tlkit.parts import Regression

Learner: TypeAlias = Callable[[Array, Array, int], Any]  # Values, weights and round → a model.


@tlkit.stored("weighted-medians")
@attrs.frozen(eq=False)
class WeightedMedians:
    """For each output, the weighted median of some maps' values."""

    members: tuple[tuple[Any, ...], ...]
    weights: tuple[Array, ...]

    def __call__(self, X: Array) -> Array:
        medians = []
        for members, weights in zip(self.members, self.weights, strict=True):
            answers = np.hstack([member(X) for member in members])
            order = answers.argsort(axis=1)
            middle = np.argmax(weights[order].cumsum(axis=1) >= weights.sum() / 2, axis=1)
            medians.append(np.sort(answers, axis=1)[np.arange(len(X)), middle])
        return np.column_stack(medians)


def boost(solver: RegressingSolver, task: Task, rounds: int, rate: float, rng: Rng) -> Regression:
    """The later half of the rounds vote. The last one's held-out errors size the intervals."""
    rows, n = pooled(task), len(task.source)
    learner, members, votes, last = _learner(solver, rows, n, rounds, rng), [], [], []
    for y in np.hsplit(rows.y, rows.y.shape[1]):
        heads, says = zip(*_rounds(learner, attrs.evolve(rows, y=y), n, rounds, rate), strict=True)
        members.append(tuple(getattr(head, "function", head) for head in heads[rounds // 2 :]))
        votes.append(np.array(says[rounds // 2 :]))
        last.append(heads[-1])
    medians = WeightedMedians(tuple(members), tuple(votes))
    return Regression(medians, np.hstack([h.spread for h in last]), min(h.freedom for h in last))


def _learner(solver: RegressingSolver, rows: Labelled, n: int, rounds: int, rng: Rng) -> Learner:
    """The shots follow the first `n` rows.

    The built-in ridge chooses its penalty in the first round, and again in the first that votes.
    Chosen in every round, it follows the few rows that get most of the weight, and errs more.
    """
    if solver.regressor != "ridge" or min(rows.X.shape) > MOST_FOR_RIDGE:
        is_shot = np.arange(len(rows)) >= n
        return lambda y, weights, round_: solver.fit_regressor(
            rows.X, y, rng, weights, rows.groups, is_shot, intervals=round_ == rounds - 1
        )
    scaler = regression_scaler(rows.X, rows.weights)
    X, penalty = scaler(rows.X), np.empty(1)

    @single_threaded()
    def fit(y: Array, weights: Array, round_: int) -> Regression:
        if round_ in (0, rounds // 2):
            penalty[:] = fit_ridge(X, y, weights, rows.groups).chosen
        ridge = LinearRidge.of(X, weights)
        function = ridge.function(y, ridge.coefficients(y, penalty)[:, 0])
        errors = ridge.left_out(y, penalty)[n:, 0]
        return Regression.around(with_scaler_folded_in(scaler, function), errors, weights[n:])

    return fit


def _rounds(
    learner: Learner, rows: Labelled, n: int, rounds: int, rate: float
) -> Iterator[tuple[Any, float]]:
    """Each round's model, and its vote log(1/β).

    With errors e as shares of the largest, a shot's weight grows by β⁻ᵉ and a source row's shrinks
    by β₀ᵉ. As in ADAPT, β = ε / (2 − ε) for the shots' weighted error ε, so no round is dropped.
    """
    assert rows.weights is not None
    weights, is_shot = rows.weights, np.arange(len(rows)) >= n
    fading = 1 / (1 + np.sqrt(2 * np.log(n) / rounds))
    for round_ in range(rounds):
        weights = weights / weights.mean()
        head = learner(rows.y, weights, round_)
        errors = np.abs(head.predict(rows.X) - rows.y)[:, 0]
        errors /= errors.max() or 1.0
        error = np.average(errors[n:], weights=weights[n:])
        beta = float(np.clip(error / (2 - error), 1e-10, 1 - 1e-10))
        yield head, -np.log(beta)
        weights = weights * np.where(is_shot, 1 / beta, fading) ** (rate * errors)
