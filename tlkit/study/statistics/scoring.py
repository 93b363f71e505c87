"""Scoring answers against the hidden labels, and how much a score owes to each row or group.

The jackknife leaves each out in turn. A row is the same unit in every repeat and for every method,
which pairs the methods, and keeps repeats that score the same rows from narrowing anything.
"""

import math
import statistics
import weakref
from collections.abc import Iterable, Sequence
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from tlkit.core.arrays import Array, Codes, rng_for
from tlkit.core.domain import Domain
from tlkit.core.interfaces import Evaluator
from tlkit.core.response import Response
from tlkit.study.plan.splits import PlannedSplit
from tlkit.study.records import Scores, TaskName
from tlkit.study.trial import Answer

MOST_UNITS = 1000  # Further rows or groups are left out in random blocks.
_MOST_RESCORED = 100  # The same, for a score that must be worked out again for each.
_WIDEST_SHARE = 2  # The Brier score's range. A score with a wider one counts as unbounded.
_blocks = weakref.WeakKeyDictionary[Domain, Codes]()  # Kept only while the data is.

NoiseKey = tuple[str, TaskName, str]  # A condition, a task and a method.


@attrs.frozen(eq=False)
class GroundTruth:
    """The labels `y` of one split's scored rows."""

    y: NDArray[Any]
    response: Response

    def arguments(self, evaluator: Evaluator, answer: Answer) -> tuple[Any, Any]:
        """The truth and the prediction as the evaluator takes them. The latter may be None."""
        truth, prediction = self.y, answer.prediction
        if evaluator.needs_probabilities:
            if answer.probabilities is None:
                return truth, None
            prediction, unseen = answer.probabilities, int(truth.max()) + 1 - self.response.size
            if evaluator.padded and unseen > 0:
                prediction = np.pad(prediction, [(0, 0), (0, unseen)])
        if not evaluator.open_set:
            return truth, prediction
        marked = np.zeros(prediction.shape, bool)
        marked[[] if answer.unfamiliar is None else answer.unfamiliar] = True
        is_unknown = truth >= self.response.size
        return np.ma.array(truth, mask=is_unknown), np.ma.array(prediction, mask=marked)

    def score(self, evaluator: Evaluator, answer: Answer) -> float | None:
        truth, prediction = self.arguments(evaluator, answer)
        value = math.nan if prediction is None else float(evaluator.score(truth, prediction))
        return value if math.isfinite(value) else None

    def scores(self, evaluators: Sequence[Evaluator], answer: Answer) -> Scores:
        return {evaluator.name: self.score(evaluator, answer) for evaluator in evaluators}

    def best(self, evaluator: Evaluator, answers: Sequence[Answer]) -> Answer:
        """The oracle's choice."""

        def merit(answer: Answer) -> float:
            value = self.score(evaluator, answer)
            return -math.inf if value is None else value if evaluator.higher_is_better else -value

        return max(answers, key=merit) if len(answers) > 1 else answers[0]

    def trivial_scores(self, evaluators: Sequence[Evaluator]) -> Scores:
        """For always answering the commonest class, or the mean, of the scored rows."""
        try:
            return self.scores(evaluators, Answer(self.response.trivial(self.y)))
        except Exception:  # The trials report a broken evaluator.
            return {}

    def score_if_wrong(self, evaluator: Evaluator, wrong: Any) -> float:
        """Of an answer that is sure, and right but for these rows. NaN if it has no score."""
        truth, answer = self.y, Answer(self.y)
        if truth.ndim == 1:
            size = max(self.response.size, int(truth.max()) + 1)
            codes, marked = truth.copy(), truth >= self.response.size
            codes[wrong], marked[wrong] = (truth[wrong] + 1) % self.response.size, False
            probabilities = np.eye(size)[codes] if evaluator.needs_probabilities else None
            answer = Answer(codes, probabilities, marked)
        try:
            with np.errstate(all="ignore"):
                value = self.score(evaluator, answer)
        except Exception:
            return math.nan
        return math.nan if value is None else value


def mean_scores(rows: Iterable[Scores]) -> Scores:
    """Each score's mean over the rows where it is defined."""
    values: dict[str, list[float]] = {}
    for row in rows:
        for name, value in row.items():
            values.setdefault(name, []).extend([] if value is None else [value])
    return {name: statistics.fmean(found) if found else None for name, found in values.items()}


@attrs.frozen(eq=False)
class RowNoise:
    """How one method's score on one task would vary with other rows.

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
    """For one split's scored rows and one evaluator."""

    def __init__(self, split: PlannedSplit, truth: GroundTruth, evaluator: Evaluator) -> None:
        assert split.scored is not None
        self._truth, self._evaluator, groups = truth, evaluator, split.scored.groups
        if split.positions is not None:
            self._blocks = _blocks_of(split.transfer.target)[split.positions]
        else:
            own = np.arange(len(truth.y)) if groups is None else np.unique_inverse(groups)[1]
            self._blocks = own % MOST_UNITS
        self._is_mean = False

    def influence(self, answer: Answer, score: float) -> tuple[Array, NDArray[np.bool_]]:
        """Of each unit, and the mask of those that were scored. With one unit it is unknown."""
        y, prediction = self._truth.arguments(self._evaluator, answer)
        terms = self._evaluator.row_scores(y, prediction)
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
            scores = [self._evaluator.score(y.take(r, 0), prediction.take(r, 0)) for r in rests]
            moves = np.nan_to_num(score - np.array(scores), posinf=0, neginf=0)
        influence[present] = (moves - moves.mean()) * math.sqrt((count - 1) / count)
        return influence, present

    def scale(self) -> tuple[float, float, float]:
        """The best score, the span to the worst, and the share of the rows that count in full.

        That share is Kish's, from what one wrong row of each class costs. It is small for a score
        that weighs a rare class like a common one.
        """
        truth, evaluator = self._truth, self._evaluator
        best = truth.score_if_wrong(evaluator, [])
        if truth.y.ndim == 2:
            return best, math.nan, 1
        span = truth.score_if_wrong(evaluator, slice(None)) - best
        if best not in (0, 1) or not 0 < abs(span) <= _WIDEST_SHARE:
            return best, math.nan, 1
        span = math.copysign(math.ceil(abs(span) - 1e-9), span)
        if self._is_mean:
            return best, span, 1
        _, firsts, sizes = np.unique(truth.y, return_index=True, return_counts=True)
        costs = np.abs([truth.score_if_wrong(evaluator, [row]) - best for row in firsts])
        whole = sizes.sum() * (sizes @ costs**2)
        return best, span, float((sizes @ costs) ** 2 / whole) if whole > 0 else 1


@attrs.define
class NoiseCollector:
    """Gathers the splits of one task, in any order."""

    _influences: dict[str, list[Any]] = attrs.field(factory=dict)  # A sum and a count.
    _units: Any = False
    _scored: Any = None
    _most_scored: int = 0
    _scales: list[tuple[float, float, float]] = attrs.field(factory=list)
    _has_groups: bool = False

    def add(self, method: str, influence: Array, units: NDArray[np.bool_]) -> None:
        total, count = self._influences.get(method, (0, 0))
        self._influences[method], self._units = [total + influence, count + 1], self._units | units

    def add_split(self, split: PlannedSplit, jackknife: Jackknife) -> None:
        assert split.scored is not None
        if self._scored is None:
            self._scored = np.zeros(len(split.transfer.target.y), bool)
        if split.positions is not None:
            self._scored[split.positions] = True
        else:
            self._most_scored = max(self._most_scored, len(split.scored))
        self._has_groups = split.scored.groups is not None
        self._scales.append(jackknife.scale())

    def by_method(self) -> dict[str, RowNoise]:
        if not self._influences:
            return {}
        best, span, share = np.median(self._scales, axis=0).tolist()
        rows = share * max(self._scored.sum(), self._most_scored)
        units = int(self._units.sum())
        groups = min(rows, units) if self._has_groups else rows
        return {
            method: RowNoise((total / count).astype(np.float32), units, rows, groups, best, span)
            for method, (total, count) in self._influences.items()
        }


def _blocks_of(target: Domain) -> Codes:
    """Each row's unit. Measurements of one sample are no more independent than a group's rows."""
    if target in _blocks:
        return _blocks[target]
    units = np.arange(len(target.y))
    if target.groups is not None:
        units = np.unique_inverse(target.groups)[1]
    elif target.samples is not None:
        named = np.unique_inverse(target.samples)[1]
        units = np.unique_inverse(np.where(target.samples == "", len(units) + units, named))[1]
    _blocks[target] = rng_for(0, "blocks").permutation(units.max() + 1)[units] % MOST_UNITS
    return _blocks[target]
