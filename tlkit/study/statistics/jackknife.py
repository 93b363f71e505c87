"""How much a score owes to each of the target's rows, or to its groups if it has any.

The jackknife leaves each out in turn. A row is the same unit in every repeat and for every method,
which pairs the methods, and keeps repeats that score the same rows from narrowing anything.
"""

import functools
import math
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from tlkit.core.arrays import Array, Codes
from tlkit.core.domain import Domain
from tlkit.core.evaluator import Evaluator
from tlkit.core.seeds import rng_for
from tlkit.study.plan.rounds import Round
from tlkit.study.run.attempt import Answer
from tlkit.study.statistics.scoring import Judge

MOST_UNITS = 1000  # Further rows or groups are left out in random blocks.
_MOST_RESCORED = 100  # The same, for a score that must be worked out again for each.
_WIDEST_SHARE = 2  # The Brier score's range. A score with a wider one counts as unbounded.


@attrs.frozen(eq=False)
class Spread:
    """What is known of one method's score on one task.

    The squares of the `influence` of its `units` sum to its variance. It rests on so many `rows`,
    or on fewer `groups`. It is `best` for right answers, and `best + span` at worst; either may be
    NaN, for unknown.
    """

    influence: NDArray[np.floating]
    units: float
    rows: float
    groups: float
    best: float
    span: float


class Jackknife:
    """For one round's scored rows and one evaluator."""

    def __init__(self, round_: Round, judge: Judge, evaluator: Evaluator) -> None:
        assert round_.scored is not None
        self._judge, self._evaluator, groups = judge, evaluator, round_.scored.groups
        if round_.positions is not None:
            self._blocks = _blocks_of(round_.transfer.target)[round_.positions]
        else:
            own = np.arange(len(judge.truth)) if groups is None else np.unique_inverse(groups)[1]
            self._blocks = own % MOST_UNITS
        self._is_mean = False

    def influence(self, answer: Answer, score: float) -> tuple[Array, NDArray[np.bool_]]:
        """Of each unit, and the mask of those that were scored. With one unit it is unknown."""
        truth, prediction = self._judge.arguments(self._evaluator, answer)
        terms = self._evaluator.row_scores(truth, prediction)
        self._is_mean = terms is not None
        units = self._blocks if self._is_mean else self._blocks % _MOST_RESCORED
        sizes = np.bincount(units, minlength=MOST_UNITS)
        influence, count = np.zeros(MOST_UNITS), np.count_nonzero(present := sizes > 0)
        if count < 2:
            return influence + np.nan, present
        if terms is not None:
            sums = np.bincount(units, terms - score, minlength=MOST_UNITS)
            moves = (sums / (len(units) - sizes))[present]
        else:
            rests = (np.flatnonzero(units != unit) for unit in np.flatnonzero(present))
            scores = [self._evaluator.score(truth.take(r, 0), prediction.take(r, 0)) for r in rests]
            moves = np.nan_to_num(score - np.array(scores), posinf=0, neginf=0)
        influence[present] = (moves - moves.mean()) * math.sqrt((count - 1) / count)
        return influence, present

    def scale(self) -> tuple[float, float, float]:
        """The best score, the span to the worst, and the share of the rows that count in full.

        That share is Kish's, from what one wrong row of each class costs. It is small for a score
        that weighs a rare class like a common one.
        """
        judge, evaluator = self._judge, self._evaluator
        best = judge.score_if_wrong(evaluator, [])
        if judge.truth.ndim == 2:
            return best, math.nan, 1
        span = judge.score_if_wrong(evaluator, slice(None)) - best
        if best not in (0, 1) or not 0 < abs(span) <= _WIDEST_SHARE:
            return best, math.nan, 1
        span = math.copysign(math.ceil(abs(span) - 1e-9), span)
        if self._is_mean:
            return best, span, 1
        _, firsts, sizes = np.unique(judge.truth, return_index=True, return_counts=True)
        costs = np.abs([judge.score_if_wrong(evaluator, [row]) - best for row in firsts])
        whole = sizes.sum() * (sizes @ costs**2)
        return best, span, float((sizes @ costs) ** 2 / whole) if whole > 0 else 1


@attrs.define
class Spreads:
    """Gathers the rounds of one task, in any order."""

    _influences: dict[str, list[Any]] = attrs.field(factory=dict)  # A sum and a count.
    _units: Any = False
    _scored: Any = None
    _most_scored: int = 0
    _scales: list[tuple[float, float, float]] = attrs.field(factory=list)
    _has_groups: bool = False

    def add(self, method: str, influence: Array, units: NDArray[np.bool_]) -> None:
        total, count = self._influences.get(method, (0, 0))
        self._influences[method], self._units = [total + influence, count + 1], self._units | units

    def add_round(self, round_: Round, jackknife: Jackknife) -> None:
        assert round_.scored is not None
        if self._scored is None:
            self._scored = np.zeros(len(round_.transfer.target.y), bool)
        if round_.positions is not None:
            self._scored[round_.positions] = True
        else:
            self._most_scored = max(self._most_scored, len(round_.scored))
        self._has_groups = round_.scored.groups is not None
        self._scales.append(jackknife.scale())

    def by_method(self) -> dict[str, Spread]:
        if not self._influences:
            return {}
        best, span, share = np.median(self._scales, axis=0).tolist()
        rows = share * max(self._scored.sum(), self._most_scored)
        units = int(self._units.sum())
        groups = min(rows, units) if self._has_groups else rows
        return {
            method: Spread((total / count).astype(np.float32), units, rows, groups, best, span)
            for method, (total, count) in self._influences.items()
        }


@functools.lru_cache(maxsize=1)
def _blocks_of(target: Domain) -> Codes:
    """Each row's unit. Measurements of one sample are no more independent than a group's rows."""
    units = np.arange(len(target.y))
    if target.groups is not None:
        units = np.unique_inverse(target.groups)[1]
    elif target.samples is not None:
        named = np.unique_inverse(target.samples)[1]
        units = np.unique_inverse(np.where(target.samples == "", len(units) + units, named))[1]
    blocks: Codes = rng_for(0, "blocks").permutation(units.max() + 1)[units] % MOST_UNITS
    return blocks
