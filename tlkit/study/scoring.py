"""Scoring each finished split, and keeping only what the statistics and the figures need."""

import contextlib
import itertools
import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from tlkit.core.arrays import Array, Codes, rng_for, stacked
from tlkit.core.domain import Domain
from tlkit.core.errors import describe
from tlkit.core.interfaces import Evaluator
from tlkit.core.response import Response, Values
from tlkit.study.inference import MOST_UNITS, Noise, RowNoise
from tlkit.study.plan import Plan
from tlkit.study.records import CloseUp, Details, PredictedValues, Scores, TaskName, Trial
from tlkit.study.tasks import PlannedSplit, SkippedSplit
from tlkit.study.trial import Answer, Outcome, SplitId, plane, sample

_MOST_RESCORED = 100  # Units, for a score that must be worked out again without each.
_WIDEST_SHARE = 2  # The Brier score's range. A score with a wider one counts as unbounded.
_MOST_CLASSES = 100  # For a confusion matrix.
_BINS = 10  # Of confidence, for the reliability diagram.
_MOST_SCATTERS = 4  # Outputs, of the first tasks, whose predictions are drawn.


@attrs.frozen(eq=False)
class Judge:
    """An evaluator with the labels `y` of one split's scored rows."""

    evaluator: Evaluator
    y: NDArray[Any]
    response: Response

    def score(self, answer: Answer) -> float | None:
        truth, prediction = self._arguments(answer)
        value = math.nan if prediction is None else float(self.evaluator.score(truth, prediction))
        return value if math.isfinite(value) else None

    def merit(self, answer: Answer) -> float:
        """What the oracle chooses by."""
        value = self.score(answer)
        return -math.inf if value is None else value if self.evaluator.higher_is_better else -value

    def influence(self, answer: Answer, score: float, units: Codes) -> tuple[Array, Any, bool]:
        """The jackknife's, of each unit; the mask of those scored; and whether the score is a mean.

        With one unit it is unknown.
        """
        y, prediction = self._arguments(answer)
        terms = self.evaluator.row_scores(y, prediction)
        units = units % _MOST_RESCORED if terms is None else units
        sizes = np.bincount(units, minlength=MOST_UNITS)
        influence, count = np.zeros(MOST_UNITS), np.count_nonzero(present := sizes > 0)
        if count < 2:
            return influence + np.nan, present, terms is not None
        if terms is not None:
            sums = np.bincount(units, terms - score, minlength=MOST_UNITS)
            moves = (sums / (len(units) - sizes))[present]
        else:
            rests = (np.flatnonzero(units != unit) for unit in np.flatnonzero(present))
            scores = [self.evaluator.score(y.take(r, 0), prediction.take(r, 0)) for r in rests]
            moves = np.nan_to_num(score - np.array(scores), posinf=0, neginf=0)
        influence[present] = (moves - moves.mean()) * math.sqrt((count - 1) / count)
        return influence, present, terms is not None

    def scale(self, is_mean: bool) -> tuple[float, float, float]:
        """The best score, the span to the worst, and the share of the rows that count in full.

        That share is Kish's, from what one wrong row of each class costs. It is small for a score
        that weighs a rare class like a common one.
        """
        best = self._score_if_wrong([])
        span = self._score_if_wrong(slice(None)) - best if self.y.ndim == 1 else math.nan
        if best not in (0, 1) or not 0 < abs(span) <= _WIDEST_SHARE:
            return best, math.nan, 1
        span = math.copysign(math.ceil(abs(span) - 1e-9), span)
        if is_mean:
            return best, span, 1
        _, firsts, sizes = np.unique(self.y, return_index=True, return_counts=True)
        costs = np.abs([self._score_if_wrong([row]) - best for row in firsts])
        whole = sizes.sum() * (sizes @ costs**2)
        return best, span, float((sizes @ costs) ** 2 / whole) if whole > 0 else 1

    def _score_if_wrong(self, wrong: Any) -> float:
        """Of an answer that is sure, and right but for these rows. NaN if it has no score."""
        truth, answer = self.y, Answer(self.y)
        if truth.ndim == 1:
            size = max(self.response.size, int(truth.max()) + 1)
            codes, marked = truth.copy(), truth >= self.response.size
            codes[wrong], marked[wrong] = (truth[wrong] + 1) % self.response.size, False
            probabilities = np.eye(size)[codes] if self.evaluator.needs_probabilities else None
            answer = Answer(codes, probabilities, marked)
        with contextlib.suppress(Exception), np.errstate(all="ignore"):
            if (value := self.score(answer)) is not None:
                return value
        return math.nan

    def _arguments(self, answer: Answer) -> tuple[Any, Any]:
        """The truth and the prediction as the evaluator takes them. The latter may be None."""
        evaluator, truth, prediction = self.evaluator, self.y, answer.prediction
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


class Jackknife:
    """How much each method's score on one task owes to each row or group, by leaving each out.

    A row is the same unit in every repeat and for every method, which pairs the methods, and keeps
    repeats that score the same rows from narrowing anything. Splits may come in any order.
    """

    def __init__(self, target: Domain) -> None:
        units = np.arange(len(target.y))
        if target.groups is not None:
            units = np.unique_inverse(target.groups)[1]
        elif target.samples is not None:  # A sample's rows are no more independent than a group's.
            named = np.unique_inverse(target.samples)[1]
            units = np.unique_inverse(np.where(target.samples == "", len(units) + units, named))[1]
        blocks = rng_for(0, "blocks").permutation(units.max() + 1)[units] % MOST_UNITS
        self._units = blocks.astype(np.int16)
        self._scored_rows, self._most_rows = np.zeros(len(units), bool), 0
        self._scored_units, self._has_groups = np.zeros(MOST_UNITS, bool), False
        self._sums: dict[str, Any] = defaultdict(int)
        self._counts = Counter[str]()
        self._scales: dict[Hashable, tuple[float, float, float]] = {}

    def add(
        self, method: str, split: PlannedSplit, judge: Judge, answer: Answer, score: float
    ) -> None:
        assert split.scored is not None
        rows, groups = len(judge.y), split.scored.groups
        if split.positions is not None:
            units: Any = self._units[split.positions]
            self._scored_rows[split.positions] = True
        else:
            own = np.arange(rows) if groups is None else np.unique_inverse(groups)[1]
            units = own % MOST_UNITS
            self._most_rows = max(self._most_rows, rows)
        influence, present, is_mean = judge.influence(answer, score, units)
        self._sums[method] += influence
        self._counts[method] += 1
        self._scored_units |= present
        if split.id not in self._scales:
            self._scales[split.id], self._has_groups = judge.scale(is_mean), groups is not None

    def by_method(self) -> Iterator[tuple[str, RowNoise]]:
        for method, count in self._counts.items():
            best, span, share = np.median(list(self._scales.values()), axis=0).tolist()
            rows = share * max(int(self._scored_rows.sum()), self._most_rows)
            units = int(self._scored_units.sum())
            groups = min(rows, units) if self._has_groups else rows
            influence = (self._sums[method] / count).astype(np.float32)
            yield method, RowNoise(influence, units, rows, groups, best, span)


@attrs.define(eq=False)
class SplitOutcomes:
    """A split, with each method's outcome and its files."""

    split: PlannedSplit | SkippedSplit
    fingerprint: str = ""
    outcomes: dict[str, Outcome] = attrs.field(factory=dict)
    files: dict[str, tuple[str, ...]] = attrs.field(factory=dict)


class Collector:
    """Splits may come in any order. `trivial` scores the best constant answer on each."""

    def __init__(self, plan: Plan) -> None:
        self._plan, self.figure_data = plan, FigureData(plan)
        self.trials: dict[SplitId, list[Trial]] = {}
        self.trivial: dict[tuple[str, TaskName], list[Scores]] = defaultdict(list)
        self._jackknives: dict[tuple[str, TaskName], Jackknife] = {}
        self._agreements: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))

    def agreement(self) -> dict[str, dict[str, float]]:
        rows = self._agreements.items()
        return {a: {b: statistics.fmean(shares) for b, shares in row.items()} for a, row in rows}

    def noise(self) -> Noise:
        tasks = self._jackknives.items()
        return {(*key, m): noise for key, jackknife in tasks for m, noise in jackknife.by_method()}

    def add(self, ran: SplitOutcomes) -> None:
        split, methods = ran.split, self._plan.methods
        outcomes = {label: ran.outcomes[label] for label in methods}
        answers = {label: o.answers[0] for label, o in outcomes.items() if o.status == "ok"}
        scores: dict[str, Scores] = {}
        if isinstance(split, PlannedSplit):
            if split.scored is None:
                scores = {m: {self._plan.ranker.name: outcomes[m].estimate} for m in answers}
                for a, b in itertools.product(answers if len(split.classes) else (), answers):
                    alike = answers[a].prediction == answers[b].prediction
                    self._agreements[a][b].append(alike.mean())
            else:
                scores, answers = self._scored(split, outcomes)
            self.figure_data.add(split, answers)
        for label, outcome in outcomes.items():
            found = _fields(outcome, "status", "fit_seconds", "peak_mib", "candidates", "message")
            if isinstance(split, PlannedSplit):
                for given in {"shots", "pairs"}.difference(methods[label].unused):
                    found[given] = len(getattr(split.inputs.task, given) or ())
            if answer := answers.get(label):
                found |= _fields(answer, "predict_seconds", "form", "explanation")
                found |= {"scores": scores[label], "chosen": dict(answer.chosen)}
            found |= {"files": ran.files.get(label, ()), "split": ran.fingerprint}
            found |= {"method": label, "tuning": methods[label].tuning}
            self.trials[split.id].append(Trial(**attrs.asdict(split.id), **found))

    def _scored(
        self, split: PlannedSplit, outcomes: dict[str, Outcome]
    ) -> tuple[dict[str, Scores], dict[str, Answer]]:
        """An outcome that cannot be scored becomes an error."""
        assert split.scored is not None
        task, y, place = split.inputs.task, split.scored.y, (split.id.condition, split.id.task)
        judges = {e.name: Judge(e.for_task(task), y, task.response) for e in self._plan.evaluators}
        first, scores, answers = next(iter(judges.values())), {}, {}
        if place not in self._jackknives:
            self._jackknives[place] = Jackknife(split.transfer.target)
        # Rows without positions cannot be matched across repeats, so then one repeat counts.
        is_first = (split.id.seed, split.id.repeat, split.id.fold) == (self._plan.seeds[0], 0, 0)
        counts = is_first or split.positions is not None
        for label in [label for label, outcome in outcomes.items() if outcome.status == "ok"]:
            try:
                offered = outcomes[label].answers
                answer = max(offered, key=first.merit) if len(offered) > 1 else offered[0]
                found = {name: judge.score(answer) for name, judge in judges.items()}
                if counts and (value := found[first.evaluator.name]) is not None:
                    self._jackknives[place].add(label, split, first, answer, value)
                scores[label], answers[label] = found, answer
            except Exception as error:
                outcomes[label] = Outcome("error", f"scoring failed: {describe(error)}")
        self.trivial[place].append(trivial := Scores())
        with contextlib.suppress(Exception):  # The trials report a broken evaluator.
            constant = Answer(task.response.trivial(y))
            trivial |= {name: judge.score(constant) for name, judge in judges.items()}
        return scores, answers


def _fields(record: object, *names: str) -> dict[str, Any]:
    return {name: getattr(record, name) for name in names}


class FigureData:
    """What the report draws beyond the scores."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._confusions: dict[str, Any] = defaultdict(int)
        self._embeddings: dict[str, Any] = {}
        self._bins: dict[str, Any] = defaultdict(int)
        self._traces: dict[str, Any] = {}
        self._values: dict[SplitId, list[PredictedValues]] = {}

    def add(self, split: PlannedSplit, answers: Mapping[str, Answer]) -> None:
        split_id, first_splits = split.id, self._plan.first_splits
        if split_id.condition != first_splits[0].condition or not answers:
            return
        if split_id == first_splits[0]:
            for method, answer in answers.items():  # From the cache, points come as lists.
                if trace := {name: [*map(tuple, points)] for name, points in answer.trace.items()}:
                    self._traces[method] = trace
        if self._plan.embeds(split_id):
            self._embeddings = _embeddings(split, answers)
        if self._plan.response == "classes":
            self._count(split, answers)
        elif split_id in first_splits[:_MOST_SCATTERS]:
            self._values[split_id] = _predicted_values(split, answers)

    def close_up(self) -> CloseUp | None:
        confusions = {method: counts.tolist() for method, counts in self._confusions.items()}
        return CloseUp(confusions=confusions, **self._embeddings) if self._embeddings else None

    def details(self) -> Details:
        reliability = {
            method: [
                (round(confidence / rows, 4), round(right / rows, 4), int(rows))
                for confidence, right, rows in self._bins[method].T.tolist()
                if rows
            ]
            for method in self._plan.methods
            if method in self._bins
        }
        values = [v for split_id in self._plan.first_splits for v in self._values.get(split_id, ())]
        return Details(traces=self._traces, reliability=reliability, values=values[:_MOST_SCATTERS])

    def _count(self, split: PlannedSplit, answers: Mapping[str, Answer]) -> None:
        if split.scored is None:
            return
        truth, codes, size = split.scored.y, split.codes, len(split.classes)
        for method, answer in answers.items():
            if len(self._plan.first_splits) == 1 and size <= _MOST_CLASSES:
                cells = codes[truth] * size + codes[answer.prediction]
                self._confusions[method] += np.bincount(cells, None, size**2).reshape(size, size)
            if answer.probabilities is not None:
                confidence = answer.probabilities[np.arange(len(truth)), answer.prediction]
                bins = np.minimum(confidence * _BINS, _BINS - 1).astype(int)
                weights = confidence, answer.prediction == truth, None
                self._bins[method] += np.array([np.bincount(bins, w, _BINS) for w in weights])


def _embeddings(split: PlannedSplit, answers: Mapping[str, Answer]) -> dict[str, Any]:
    inputs, scored, codes = split.inputs.prepared(), split.scored, split.codes
    source, rows = inputs.task.source, inputs.rows
    before = plane(stacked([sample(X) for X in (rows, source.X) if X.shape[1] == rows.shape[1]]))
    after = {method: a.embedding for method, a in answers.items() if a.embedding is not None}
    return {
        "classes": list(map(str, split.classes.tolist())),
        "source_codes": codes[sample(source.y)].tolist(),
        "target_codes": sample(codes[scored.y] if scored else np.full(rows.shape[0], -1)).tolist(),
        "before": before.round(2).tolist(),
        "after": {method: points.round(2).tolist() for method, points in after.items()},
    }


def _predicted_values(split: PlannedSplit, answers: Mapping[str, Answer]) -> list[PredictedValues]:
    response, scored = split.inputs.task.response, split.scored
    if scored is None or not isinstance(response, Values):
        return []
    drawn = sample(np.arange(len(scored)))
    return [
        PredictedValues(
            task=split.id.task,
            output=name,
            truth=scored.y[drawn, column].tolist(),
            predictions={m: a.prediction[drawn, column].tolist() for m, a in answers.items()},
        )
        for column, name in enumerate(response.names[:_MOST_SCATTERS])
    ]
