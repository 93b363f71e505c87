"""Turning each finished split into trials, keeping of its predictions only what statistics need."""

import itertools
import statistics
from collections import defaultdict
from typing import Any

import attrs
import numpy as np

from tlkit.core.errors import describe
from tlkit.study.plan.plan import Plan
from tlkit.study.plan.splits import PlannedSplit
from tlkit.study.records import Scores, TaskName, Trial
from tlkit.study.run.digests import fingerprint
from tlkit.study.run.running import SplitOutcomes
from tlkit.study.run.trial import Answer, Outcome
from tlkit.study.statistics.figure_data import FigureData
from tlkit.study.statistics.jackknife import Jackknife, NoiseCollector, NoiseKey, RowNoise
from tlkit.study.statistics.scoring import GroundTruth, mean_scores

Scored = tuple[Answer, Scores]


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
        scored, name = dict[str, Scored](), ""
        if isinstance(split, PlannedSplit):
            name = fingerprint(split)
            scored = (self._estimated if split.scored is None else self._scored)(split, outcomes)
            self.figure_data.add(split, {label: answer for label, (answer, _) in scored.items()})
        self._trials[ran.position] = [
            self._trial(ran, label, outcomes[label], scored.get(label), name)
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
        split_id, evaluators, scored = split.id, self._plan.evaluators, {}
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
        self, ran: SplitOutcomes, label: str, outcome: Outcome, scored: Scored | None, name: str
    ) -> Trial:
        split, method, found = ran.split, self._plan.methods[label], dict[str, Any]()
        if isinstance(split, PlannedSplit):
            for name in {"shots", "pairs"}.difference(method.unused):
                found[name] = len(getattr(split.inputs.task, name) or ())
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
            split=name,
            **found,
        )
