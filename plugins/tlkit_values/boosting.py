"""TrAdaBoost.R2."""

from collections.abc import Callable, Iterator
from typing import Any

import attrs
import numpy as np

import tlkit
from tlkit import Array, RegressingSolver, Rng, Task
from tlkit.parts import Regression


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
    assert task.shots is not None
    domains = task.source, task.shots
    X, Y = np.vstack([rows.X for rows in domains]), np.vstack([rows.y for rows in domains])
    start = np.concatenate([np.ones(len(r)) if r.weights is None else r.weights for r in domains])
    is_shot, members, votes, last = np.arange(len(X)) >= len(task.source), [], [], []
    for y in np.hsplit(Y, Y.shape[1]):

        def fit(weights: Array, intervals: bool = False, y: Array = y) -> Any:
            scaled = weights / weights.mean()
            return solver.fit_regressor(X, y, rng, scaled, judged_on=is_shot, intervals=intervals)

        history = list(_rounds(fit, X, y, is_shot, start, rounds, rate))
        heads, says, weights = zip(*history[len(history) // 2 :], strict=True)
        members.append(tuple(getattr(head, "function", head) for head in heads))
        votes.append(np.array(says))
        last.append(heads[-1] if isinstance(heads[-1], Regression) else fit(weights[-1], True))
    spread, freedom = np.hstack([h.spread for h in last]), min(h.freedom for h in last)
    return Regression(WeightedMedians(tuple(members), tuple(votes)), spread, freedom)


def _rounds(
    fit: Callable[[Array], Any],
    X: Array,
    y: Array,
    is_shot: Any,
    weights: Array,
    rounds: int,
    rate: float,
) -> Iterator[tuple[Any, float, Array]]:
    """Each round's model, its say log(1/β), and the weights that it was fitted with.

    With errors e as shares of the largest, a shot's weight grows by β⁻ᵉ and a source row's shrinks
    by β₀ᵉ. Here β = ε / (2 − ε) for the shots' weighted error ε, so that no round is dropped.
    """
    fading = 1 / (1 + np.sqrt(2 * np.log(np.sum(~is_shot)) / rounds))
    for _ in range(rounds):
        head = fit(weights)
        errors = np.abs(head.predict(X) - y)[:, 0]
        errors /= errors.max() or 1.0
        error = np.average(errors[is_shot], weights=weights[is_shot])
        beta = float(np.clip(error / (2 - error), 1e-10, 1 - 1e-10))
        yield head, -np.log(beta), weights
        weights = weights * np.where(is_shot, 1 / beta, fading) ** (rate * errors)
        weights /= weights.sum()
