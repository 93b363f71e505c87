"""Turning each finished split into trials, and keeping only what statistics and figures need."""

import itertools
import statistics
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np

from tlkit.core.errors import describe
from tlkit.core.response import Values
from tlkit.study.plan.plan import Plan
from tlkit.study.plan.splits import PlannedSplit
from tlkit.study.records import CloseUp, Details, PredictedValues, Scores, TaskName, Trial
from tlkit.study.run.engines import SplitOutcomes
from tlkit.study.statistics.scoring import (
    GroundTruth,
    Jackknife,
    NoiseCollector,
    NoiseKey,
    RowNoise,
    mean_scores,
)
from tlkit.study.trial import Answer, Outcome, SplitId, embed_before, sample

Scored = tuple[Answer, Scores]
_MOST_CLASSES = 100  # For a confusion matrix.
_BINS = 10  # Of confidence, for the reliability diagram.
_MOST_SCATTERS = 4  # Outputs, of the first tasks, whose predictions are drawn.


class Collector:
    """Splits may come in any order. Their positions restore the plan's."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._trials: dict[int, list[Trial]] = {}
        self._noise: dict[tuple[str, TaskName], NoiseCollector] = defaultdict(NoiseCollector)
        self._trivial: dict[tuple[str, TaskName], list[Scores]] = defaultdict(list)
        self._agreements: dict[tuple[str, str], list[float]] = defaultdict(list)
        self.figure_data = FigureData(plan)

    @property
    def trials(self) -> list[Trial]:
        return [trial for position in sorted(self._trials) for trial in self._trials[position]]

    @property
    def agreement(self) -> dict[str, dict[str, float]]:
        table: dict[str, dict[str, float]] = {}
        for (first, second), shares in self._agreements.items():
            table.setdefault(first, {})[second] = statistics.fmean(shares)
        return table

    @property
    def noise(self) -> dict[NoiseKey, RowNoise]:
        found = ((key, collector.by_method()) for key, collector in self._noise.items())
        return {(*key, m): noise for key, by_method in found for m, noise in by_method.items()}

    @property
    def trivial_scores(self) -> dict[str, dict[TaskName, Scores]]:
        table: dict[str, dict[TaskName, Scores]] = {}
        for (condition, task), splits in self._trivial.items():
            table.setdefault(condition, {})[task] = mean_scores(splits)
        return table

    def add(self, ran: SplitOutcomes) -> None:
        split, outcomes = ran.split, dict(ran.outcomes)
        scored: dict[str, Scored] = {}
        if isinstance(split, PlannedSplit):
            scored = (self._estimated if split.scored is None else self._scored)(split, outcomes)
            self.figure_data.add(split, {label: answer for label, (answer, _) in scored.items()})
        self._trials[ran.position] = [
            self._trial(ran, label, outcomes[label], scored.get(label))
            for label in self._plan.methods
        ]

    def _estimated(self, split: PlannedSplit, outcomes: dict[str, Outcome]) -> dict[str, Scored]:
        assert self._plan.ranker is not None
        done = {m: outcomes[m] for m in self._plan.methods if outcomes[m].status == "ok"}
        labels = {label: outcome.answers[0].prediction for label, outcome in done.items()}
        if self._plan.response == "classes":
            for (a, first), (b, second) in itertools.product(labels.items(), repeat=2):
                self._agreements[a, b].append(float(np.mean(first == second)))
        name = self._plan.ranker.name
        return {label: (o.answers[0], {name: o.estimate}) for label, o in done.items()}

    def _scored(self, split: PlannedSplit, outcomes: dict[str, Outcome]) -> dict[str, Scored]:
        """An outcome that cannot be scored becomes an error."""
        assert split.scored is not None
        split_id, scored = split.id, {}
        evaluators = [e.for_task(split.inputs.task) for e in self._plan.evaluators]
        truth, first = GroundTruth(split.scored.y, split.inputs.task.response), evaluators[0]
        jackknife = Jackknife(split, truth, first)
        noise = self._noise[split_id.condition, split_id.task]
        # Rows without positions cannot be matched across repeats, so then one repeat counts.
        is_first = (split_id.seed, split_id.repeat, split_id.fold) == (self._plan.seeds[0], 0, 0)
        counts = is_first or split.positions is not None
        for label in (label for label in self._plan.methods if outcomes[label].status == "ok"):
            try:
                answer = truth.best(first, outcomes[label].answers)
                scores = truth.scores(evaluators, answer)
                if counts and (value := scores[first.name]) is not None:
                    noise.add(label, *jackknife.influence(answer, value))
                scored[label] = answer, scores
            except Exception as error:
                outcomes[label] = Outcome("error", f"scoring failed: {describe(error)}")
        if counts and any(scores[first.name] is not None for _, scores in scored.values()):
            noise.add_split(split, jackknife)
        self._trivial[split_id.condition, split_id.task].append(truth.trivial_scores(evaluators))
        return scored

    def _trial(
        self, ran: SplitOutcomes, label: str, outcome: Outcome, scored: Scored | None
    ) -> Trial:
        split, method, found = ran.split, self._plan.methods[label], dict[str, Any]()
        if isinstance(split, PlannedSplit):
            for given in {"shots", "pairs"}.difference(method.unused):
                found[given] = len(getattr(split.inputs.task, given) or ())
        if scored:
            answer, found["scores"] = scored
            found |= {"predict_seconds": answer.predict_seconds, "chosen": dict(answer.chosen)}
            found |= {"form": answer.form, "explanation": answer.explanation}
        return Trial(
            method=label,
            **attrs.asdict(split.id),
            status=outcome.status,
            fit_seconds=outcome.fit_seconds,
            peak_mib=outcome.peak_mib,
            tuning=method.tuning,
            candidates=outcome.candidates,
            message=outcome.message,
            files=ran.files.get(label, ()),
            split=ran.fingerprint,
            **found,
        )


class FigureData:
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
            self._traces = {
                method: {name: list(map(tuple, points)) for name, points in answer.trace.items()}
                for method, answer in answers.items()
                if answer.trace
            }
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
        if split.scored is None or split.classes is None or split.codes is None:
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
    if split.classes is None or split.codes is None:
        return {}
    inputs, scored, codes = split.inputs.prepared(), split.scored, split.codes
    source, drawn = inputs.task.source, sample(inputs.rows.shape[0])
    after = {method: a.embedding for method, a in answers.items() if a.embedding is not None}
    return {
        "classes": list(map(str, split.classes.tolist())),
        "source_codes": codes[source.y[sample(len(source))]].tolist(),
        "target_codes": codes[scored.y[drawn]].tolist() if scored else [-1] * len(drawn),
        "before": embed_before(source.X, inputs.rows).round(2).tolist(),
        "after": {method: points.round(2).tolist() for method, points in after.items()},
    }


def _predicted_values(split: PlannedSplit, answers: Mapping[str, Answer]) -> list[PredictedValues]:
    response, scored = split.inputs.task.response, split.scored
    if scored is None or not isinstance(response, Values):
        return []
    drawn = sample(len(scored))
    return [
        PredictedValues(
            task=split.id.task,
            output=name,
            truth=scored.y[drawn, column].tolist(),
            predictions={m: a.prediction[drawn, column].tolist() for m, a in answers.items()},
        )
        for column, name in enumerate(response.names[:_MOST_SCATTERS])
    ]
