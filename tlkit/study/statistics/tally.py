"""Turning each finished round into trials, keeping of its predictions only what statistics need."""

import itertools
import statistics
from collections import defaultdict
from typing import Any

import attrs
import numpy as np

from tlkit.core.errors import describe
from tlkit.study.plan.plan import Plan
from tlkit.study.plan.rounds import Round, Skipped
from tlkit.study.records import Scores, TaskName, Trial
from tlkit.study.run.attempt import Answer, Outcome
from tlkit.study.run.running import Played
from tlkit.study.statistics.jackknife import Jackknife, Spread, Spreads
from tlkit.study.statistics.pictures import Pictures
from tlkit.study.statistics.scoreboard import SpreadKey
from tlkit.study.statistics.scoring import Judge, mean_scores


class Tally:
    """Rounds may come in any order. Their positions restore the plan's."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._trials: dict[int, list[Trial]] = {}
        self._spreads: dict[tuple[str, TaskName], Spreads] = defaultdict(Spreads)
        self._trivial: dict[tuple[str, TaskName], list[Scores]] = defaultdict(list)
        self._agreements: dict[tuple[str, str], list[float]] = defaultdict(list)
        self.pictures = Pictures(plan)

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
    def spreads(self) -> dict[SpreadKey, Spread]:
        found = ((key, spreads.by_method()) for key, spreads in self._spreads.items())
        return {(*key, m): spread for key, by_method in found for m, spread in by_method.items()}

    @property
    def trivial_scores(self) -> dict[str, dict[TaskName, Scores]]:
        table: dict[str, dict[TaskName, Scores]] = {}
        for (condition, task), rounds in self._trivial.items():
            table.setdefault(condition, {})[task] = mean_scores(rounds)
        return table

    def add(self, played: Played) -> None:
        round_, outcomes = played.round_, dict(played.outcomes)
        judged: dict[str, tuple[Answer, Scores]] = {}
        if isinstance(round_, Round):
            judged = (self._estimated if round_.scored is None else self._scored)(round_, outcomes)
            self.pictures.add(round_, {label: answer for label, (answer, _) in judged.items()})
        self._trials[played.position] = [
            self._trial(
                round_, label, outcomes[label], judged.get(label), played.files.get(label, ())
            )
            for label in self._plan.methods
        ]

    def _estimated(
        self, round_: Round, outcomes: dict[str, Outcome]
    ) -> dict[str, tuple[Answer, Scores]]:
        assert self._plan.ranker is not None
        done = {m: outcomes[m] for m in self._plan.methods if outcomes[m].status == "ok"}
        labels = {label: outcome.answers[0].prediction for label, outcome in done.items()}
        if self._plan.response == "classes":
            for (a, first), (b, second) in itertools.product(labels.items(), repeat=2):
                self._agreements[a, b].append(float(np.mean(first == second)))
        name = self._plan.ranker.name
        return {label: (o.answers[0], {name: o.estimate}) for label, o in done.items()}

    def _scored(
        self, round_: Round, outcomes: dict[str, Outcome]
    ) -> dict[str, tuple[Answer, Scores]]:
        """An outcome that cannot be scored becomes an error."""
        assert round_.scored is not None
        place, evaluators, judged = round_.place, self._plan.evaluators, {}
        judge, first = Judge(round_.scored.y, round_.inputs.task.response), evaluators[0]
        jackknife, spreads = (
            Jackknife(round_, judge, first),
            self._spreads[place.condition, place.task],
        )
        # Rows without positions cannot be matched across repeats, so then one repeat counts.
        is_first = (place.seed, place.repeat, place.fold) == (self._plan.seeds[0], 0, 0)
        counts = is_first or round_.positions is not None
        for label in (label for label in self._plan.methods if outcomes[label].status == "ok"):
            try:
                answer = judge.best(first, outcomes[label].answers)
                scores = judge.scores(evaluators, answer)
                if counts and (value := scores[first.name]) is not None:
                    spreads.add(label, *jackknife.influence(answer, value))
                judged[label] = answer, scores
            except Exception as error:
                outcomes[label] = Outcome("error", f"scoring failed: {describe(error)}")
        if counts and any(scores[first.name] is not None for _, scores in judged.values()):
            spreads.add_round(round_, jackknife)
        self._trivial[place.condition, place.task].append(judge.trivial_scores(evaluators))
        return judged

    def _trial(
        self,
        round_: Round | Skipped,
        label: str,
        outcome: Outcome,
        judged: tuple[Answer, Scores] | None,
        files: tuple[str, ...],
    ) -> Trial:
        method, found = self._plan.methods[label], dict[str, Any]()
        if isinstance(round_, Round):
            task = method.relevant(round_.inputs.task)
            found |= {"shots": len(task.shots or ()), "pairs": len(task.pairs or ())}
        if judged:
            answer, found["scores"] = judged
            found |= {"predict_seconds": answer.predict_seconds, "chosen": dict(answer.chosen)}
            found |= {"form": answer.form, "explanation": answer.explanation}
        return Trial(
            method=label,
            **attrs.asdict(round_.place),
            status=outcome.status,
            fit_seconds=outcome.fit_seconds,
            peak_mib=outcome.peak_mib,
            tuning=method.tuning,
            candidates=outcome.candidates,
            message=outcome.message,
            files=files,
            **found,
        )
