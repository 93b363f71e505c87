"""Three published methods that learn from shots: a line, boosting and feature augmentation."""

from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import attrs
import numpy as np

import tlkit
from tlkit import Array, EstimatingSolver, Labelled, RegressingSolver, Rng, Task, numerics
from tlkit.adapt.pooling import pooled
from tlkit.parts import Adapted, Affine, Banded, Chain, Map, Regression, Scaler

Learner: TypeAlias = Callable[[Array, Array, int], Any]  # Values, weights and round → a model.


def fit_line(model: Map, shots: Labelled, with_slope: bool) -> Adapted:
    """Least squares of each output's true values on the model's, with leave-one-out intervals."""
    answers, y, n = model(shots.X), shots.y, len(shots)
    centre, spread = Scaler.moments(answers)
    sloped = (spread > 0) & with_slope & (n > 2)
    scores = sloped * (answers - centre) / np.where(sloped, spread, 1)
    slopes = np.where(sloped, np.mean(scores * y, axis=0) / np.where(sloped, spread, 1), 1)
    line = Affine(np.diag(slopes), y.mean(axis=0) - slopes * centre)
    leverages = (1 + scores**2) / n
    errors = (y - line(answers)) / np.maximum(1 - leverages, 0.01) if n > 1 else y - answers
    pairs = zip(slopes, line.offset, strict=True)
    explanation = "; ".join(f"slope {slope:.3g} and bias {bias:.3g}" for slope, bias in pairs)
    head = Regression.around(Chain([model, line]), errors)
    return Adapted((), head, explanation=f"The model's values get {explanation}.")


@tlkit.stored("weighted-medians")
@attrs.frozen(eq=False)
class WeightedMedians:
    """For each output, the weighted median of some maps' values."""

    members: tuple[tuple[Any, ...], ...]
    weights: tuple[Array, ...]

    def check_stored(self) -> None:
        if [(len(members),) for members in self.members] != [*map(np.shape, self.weights)]:
            raise ValueError("its models and their weights differ in number")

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
    if solver.regressor != "ridge" or min(rows.X.shape) > numerics.MOST_FOR_RIDGE:
        is_shot = np.arange(len(rows)) >= n
        return lambda y, weights, round_: solver.fit_regressor(
            rows.X, y, rng, weights, rows.groups, is_shot, intervals=round_ == rounds - 1
        )
    scaler = numerics.regression_scaler(rows.X, rows.weights)
    X, penalty = scaler(rows.X), np.empty(1)

    @numerics.single_threaded()
    def fit(y: Array, weights: Array, round_: int) -> Regression:
        if round_ in (0, rounds // 2):
            penalty[:] = numerics.fit_ridge(X, y, weights, rows.groups).chosen
        ridge = numerics.LinearRidge.of(X, weights)
        function = ridge.function(y, ridge.coefficients(y, penalty)[:, 0])
        function = numerics.with_scaler_folded_in(scaler, function)
        return Regression.around(function, ridge.left_out(y, penalty)[n:, 0], weights[n:])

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


@tlkit.stored("augmented-regression")
@attrs.frozen(eq=False)
class AugmentedRegression(Regression):
    """A linear model that predicts from the target's columns, without making their copies."""

    transform: Map
    transform_source: Map


def fit_augmented(solver: EstimatingSolver, task: Task, rng: Rng) -> tlkit.Predictor:
    """A source row x becomes (x, x, 0) and a target row (x, 0, x). A last column tells which."""
    rows, n, width = pooled(task), len(task.source), task.source.X.shape[1]
    scaler = numerics.regression_scaler(task.source.X, task.source.weights)
    X, is_shot = scaler(rows.X), np.arange(len(rows)) >= n
    ours, theirs = (scaler, _copies(width, False)), (scaler, _copies(width, True))
    is_built_in = not (solver.has_own_estimator("values") or solver.has_own_estimator("classes"))
    if task.response.kind == "classes" or not is_built_in:
        copies, given = np.r_[ours[1](X[:n]), theirs[1](X[n:])], (rows.y, task.response, rng)
        head = solver.fit_head(
            copies, *given, weights=rows.weights, groups=rows.groups, judged_on=is_shot
        )
        return Adapted(theirs, head, ours)
    function, errors = _fit_linear(X, rows, n, str(solver.regressor))
    head = Regression.around(numerics.with_scaler_folded_in(scaler, function), errors)
    return AugmentedRegression(head.function, head.spread, head.freedom, Chain(theirs), Chain(ours))


def _copies(width: int, is_target: bool) -> Banded:
    """The last column is as long as a typical row, so that the target's offset is cheap."""
    kept = np.r_[np.repeat([1.0, not is_target, is_target], width), 0]
    offset = np.r_[np.zeros(3 * width), is_target * np.sqrt(width)]
    return Banded(np.arange(len(kept)) % width, kept[:, None], offset)


def _fit_linear(X: Array, rows: Labelled, n: int, regressor: str) -> tuple[Affine, Array]:
    """The target's model and the errors of the shots, which follow the first `n` rows of X.

    No built-in `regressor` minds a rotation, which turns the copies into (√2 x, 0) and
    (x / √2, √1.5 x). The second part is needed only in the shots' span.
    """
    width, span = X.shape[1], np.linalg.qr(X[n:].T)[0] * np.sqrt(1.5)
    rotated = np.zeros((len(X), width + span.shape[1] + 1))
    rotated[:n, :width] = X[:n] * np.sqrt(2)
    rotated[n:] = np.c_[X[n:] / np.sqrt(2), X[n:] @ span, np.full(len(X) - n, np.sqrt(width))]
    # Scaled again, the target's part would escape its penalty.
    fit = numerics.fit_regressor(regressor, rotated, rows.y, rows.weights, rows.groups, scale=False)
    function, errors = fit.function, fit.errors[n:]
    shared, own, domain = np.split(function.matrix, [width, -1])
    matrix = shared / np.sqrt(2) + span @ own
    return Affine(matrix, function.offset + np.sqrt(width) * domain[0]), errors
