"""One condition's scores as methods × tasks, and how tasks add up to the units that are counted."""

import functools
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, Literal

import attrs
import numpy as np

from tlkit.core.arrays import Array
from tlkit.study.plan.tasks import FolderOfDomains
from tlkit.study.records import Entry, Findings, Metric, Scores, TaskName, Trial
from tlkit.study.statistics.inference import SamplingError, Term
from tlkit.study.statistics.scoring import NoiseKey, RowNoise, mean_scores


class ScoreTable:
    """Methods are compared by the first metric, and only if they have it in every trial.

    A split on which no method has that metric, though none failed, is held against none. `tasks`
    are those of `all_tasks` that some method has a score on, and the `complete` methods finished
    them all. Scores that have units are averaged as ratios to the method in `reference`.
    """

    def __init__(
        self,
        findings: Findings,
        condition: str,
        noise: Mapping[NoiseKey, RowNoise],
    ) -> None:
        self.condition, self.metric = condition, findings.metrics[0]
        self._metrics, self._noise = findings.metrics, noise
        self.trials: dict[str, dict[TaskName, list[Trial]]] = defaultdict(lambda: defaultdict(list))
        for trial in _with_fallback(findings, condition):
            self.trials[trial.method][trial.task].append(trial)
        self.methods, self.all_tasks = list(self.trials), list(next(iter(self.trials.values())))
        self.position = {method: position for position, method in enumerate(self.methods)}
        self.means = {
            method: {task: mean_scores(t.scores for t in ts) for task, ts in by_task.items()}
            for method, by_task in self.trials.items()
        }
        self.finished = {task: self._finishers(task) for task in self.all_tasks}
        self.tasks = [
            t for t in self.all_tasks if any(self.score(m, t) is not None for m in self.methods)
        ]
        everywhere = (m for m in self.methods if all(m in done for done in self.finished.values()))
        self.complete = list(everywhere) if self.tasks else []
        self.solvers = solvers = findings.entries_of("solver")
        # An estimate is good enough to order methods, but not to claim a gain.
        self.baselines = [
            m for m in self.complete if solvers[m].is_baseline and not findings.estimated
        ]
        self.families = _families(self.all_tasks, findings.entries_of("dataset"))
        several = len({self.families[task[0]] for task in self.tasks}) > 1
        self.unit: Literal["task", "dataset"] = "dataset" if several else "task"
        self.reference = None
        if len(self.tasks) > 1 and any(metric.has_units for metric in self._metrics):
            usual = [findings.baseline] if findings.baseline in self.complete else []
            usual += sorted(self.baselines, key=lambda m: (self.had_shots(m), solvers[m].name != m))
            self.reference = next(iter(usual or self.complete or self.methods))
        self.in_ratios = bool(self.reference) and self.metric.has_units

    def score(self, method: str, task: TaskName) -> float | None:
        return self.means[method][task].get(self.metric.name)

    @functools.cached_property
    def by_unit(self) -> dict[str, Array]:
        """For each complete method its score in each unit, or the logarithm of its ratio."""
        weights = self._unit_weights(self.tasks)
        return {
            method: weights
            @ [self._term(self.metric, self.score(method, t), t) for t in self.tasks]
            for method in self.complete
        }

    @functools.cached_property
    def units(self) -> int:
        return len(self._unit_weights(self.tasks))

    def mean(self, scores: Mapping[TaskName, Scores], tasks: Sequence[TaskName]) -> Scores:
        """Each metric's mean over those of the tasks where it is defined."""
        means: Scores = {}
        for metric in self._metrics:
            if any(metric.name in scores[task] for task in tasks):
                terms = {t: self._term(metric, scores[t].get(metric.name), t) for t in tasks}
                means[metric.name] = self._mean(metric, terms)
        return means

    def deviation(self, method: str, tasks: Sequence[TaskName], raw: bool = False) -> float | None:
        """Over seeds and repeats, of the first metric's mean on some tasks."""
        table = np.array([self._repeats[task][self.position[method]] for task in tasks])
        if table.shape[1] < 2 or np.isnan(table).any():
            return None
        if self.reference and self.in_ratios and not raw:
            theirs = [self._repeats[task][self.position[self.reference]] for task in tasks]
            means = np.exp(self._weights(tasks) @ _log_ratio(table, np.array(theirs)))
            return None if np.isnan(means).any() else float(means.std(ddof=1).round(12))
        return float((self._weights(tasks) @ table).std(ddof=1).round(12))

    def sampling_error(self, tasks: Sequence[TaskName], raw: bool = False) -> SamplingError:
        """Of the mean over some tasks, which is of logarithms if `in_ratios` and not `raw`."""
        targets: dict[Hashable, list[Term]] = defaultdict(list)
        for task, weight in zip(tasks, self._weights(tasks), strict=True):
            noise = [self._noise.get((self.condition, task, m)) for m in self.methods]
            repeats, slopes = self._repeats[task], np.ones(len(self.methods))
            if self.in_ratios and not raw:
                slopes = 1 / np.where(repeats.any(axis=1), repeats.mean(axis=1), np.inf)
            targets[self.families[task[0]], task[2]].append(Term(weight, noise, repeats, slopes))
        return SamplingError(list(targets.values()))

    def by_fold(self, method: str) -> Array:
        """Its score on each fold of each task, as the mean over seeds and repeats."""
        folds: dict[tuple[TaskName, int], list[float]] = defaultdict(list)
        for trial in (trial for task in self.tasks for trial in self.trials[method][task]):
            if (value := trial.scores.get(self.metric.name)) is not None:
                folds[trial.task, trial.fold].append(value)
        return np.array([sum(values) / len(values) for values in folds.values()])

    @property
    def unit_names(self) -> list[str]:
        """Where the units are datasets."""
        return list(dict.fromkeys(self.families[task[0]] for task in self.tasks))

    def had_shots(self, method: str) -> bool:
        return any(trial.shots for trials in self.trials[method].values() for trial in trials)

    def _finishers(self, task: TaskName) -> set[str]:
        finishers = set(self.methods)
        for split in zip(*(self.trials[method][task] for method in self.methods), strict=True):
            scored = {t.method for t in split if t.scores.get(self.metric.name) is not None}
            if any(trial.status != "skipped" for trial in split):
                finishers &= scored or {trial.method for trial in split if trial.status == "ok"}
        return finishers

    @functools.cached_property
    def _repeats(self) -> dict[TaskName, Array]:
        """Methods × repeats. A repeat without a score takes the method's mean on the task."""
        tables = {}
        for task in self.all_tasks:
            rows = []
            for method in self.methods:
                folds: dict[tuple[int, int], list[float]] = defaultdict(list)
                for trial in self.trials[method][task]:
                    value = trial.scores.get(self.metric.name)
                    folds[trial.seed, trial.repeat] += [] if value is None else [value]
                usual = self.score(method, task)
                rows.append([sum(v) / len(v) if v else usual for v in folds.values()])
            tables[task] = np.array(rows, float)
        return tables

    def _term(self, metric: Metric, value: Any, task: TaskName) -> Any:
        """What is averaged: the score, or the logarithm of its ratio to the reference's."""
        if value is None or not (self.reference and metric.has_units):
            return value
        theirs = self.means[self.reference][task].get(metric.name)
        return None if theirs is None else _log_ratio(value, theirs)

    def _mean(self, metric: Metric, terms: Mapping[TaskName, Any]) -> float | None:
        known = {task: term for task, term in terms.items() if term is not None}
        if not known:
            return None
        mean = self._weights(list(known)) @ list(known.values())
        return float(np.exp(mean) if self.reference and metric.has_units else mean)

    def _weights(self, tasks: Sequence[TaskName]) -> Array:
        """Each task's in the mean over units."""
        weights: Array = self._unit_weights(tasks).mean(axis=0)
        return weights

    def _unit_weights(self, tasks: Sequence[TaskName]) -> Array:
        """Units × tasks. Each fold weighs alike, and a swept dataset repeats the same task."""
        keys = [self.families[t[0]] if self.unit == "dataset" else t[1:] for t in tasks]
        number = {key: position for position, key in enumerate(dict.fromkeys(keys))}
        members = np.arange(len(number))[:, None] == np.array([number[key] for key in keys])
        folds = members * [1 + self.trials[self.methods[0]][task][-1].fold for task in tasks]
        weights: Array = folds / folds.sum(axis=1, keepdims=True)
        return weights


def _with_fallback(findings: Findings, condition: str) -> list[Trial]:
    """Where a method gave no answer, it scores as the dataset's baseline, which a user would keep.

    A method that never answered stays without scores.
    """
    trials = [trial for trial in findings.trials if trial.condition == condition]
    answered = {trial.method for trial in trials if trial.status == "ok"}
    theirs = {t.place: t.scores for t in trials if t.method == findings.baseline}
    return [
        attrs.evolve(trial, scores=theirs.get(trial.place, {}))
        if trial.status != "ok" and trial.method in answered
        else trial
        for trial in trials
    ]


def _log_ratio(ours: Any, theirs: Any) -> Any:
    floor = 1e-12 * (abs(ours) + abs(theirs)) + 1e-300  # A score may be exactly zero.
    return np.log((abs(ours) + floor) / (abs(theirs) + floor))


def _families(tasks: Sequence[TaskName], entries: Mapping[str, Entry]) -> dict[str, str]:
    """For each dataset's label, the first that it is merely another setting of.

    Those are the points of a sweep that share a task, and entries of one plugin that share all.
    """
    names: dict[str, set[tuple[str, str]]] = defaultdict(set)
    for dataset, source, target in tasks:
        names[dataset].add((source, target))

    def is_alike(a: str, b: str) -> bool:
        if a == b or entries[a].name != entries[b].name or entries[a].name == FolderOfDomains.name:
            return a == b
        is_swept = entries[a].family == entries[b].family
        return bool(names[a] & names[b]) if is_swept else names[a] == names[b]

    families: dict[str, str] = {}
    for label in names:
        first = next(other for other in names if is_alike(label, other))
        families[label] = families.get(first, first)
    return families
