"""From the trials to each method's summary, and to the differences between methods."""

import itertools
import math
import statistics
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from operator import attrgetter
from typing import Any, TypeVar

import attrs
import numpy as np

from tlkit.core.arrays import Array
from tlkit.core.errors import unknown
from tlkit.study import inference
from tlkit.study.inference import Noise, SamplingError, around, margin_over_units
from tlkit.study.records import (
    ALL,
    Condition,
    Contrast,
    DatasetResult,
    Entry,
    Findings,
    Interval,
    Metric,
    Scores,
    Summary,
    TaskName,
    TaskResult,
    Trial,
    grouped,
)
from tlkit.study.tasks import FolderOfDomains

F = TypeVar("F", bound=Findings)


def summarised(
    findings: F, noise: Noise, trivial: Mapping[tuple[str, TaskName], list[Scores]] | None = None
) -> F:
    """With all that follows from its trials. `trivial` is by condition and task."""
    if findings.against not in (None, ALL, *(methods := findings.by_method())):
        raise unknown("method", str(findings.against), methods)
    rankings = [Ranking(findings, condition.name, noise) for condition in findings.conditions]
    pairs = zip(rankings, findings.conditions, strict=True)
    return attrs.evolve(
        findings,
        conditions=[ranking.completed(condition, trivial or {}) for ranking, condition in pairs],
        summary=[summary for r in rankings for summary in r.summaries()],
        contrasts=[pair for r in rankings if not findings.estimated for pair in r.all_pairs()],
        datasets=[result for r in rankings for result in r.dataset_results()],
        tasks=[result for r in rankings for result in r.task_results()],
    )


class ScoreTable:
    """One condition's scores as methods × tasks, and how tasks add up to the units that count.

    Methods are compared by the first metric, and only if they have it in every trial. A split on
    which no method has that metric, though none failed, is held against none. `tasks` are those of
    `all_tasks` that some method has a score on, and the `complete` methods finished them all.
    Scores that have units are averaged as ratios to the method in `reference`.
    """

    def __init__(self, findings: Findings, condition: str, noise: Noise) -> None:
        self.condition, self.metric = condition, findings.metrics[0]
        self._metrics, self._noise = findings.metrics, noise
        trials = _with_fallback(findings, condition)
        self.by_method = grouped(trials, attrgetter("method"))
        self.trials = {m: grouped(own, attrgetter("task")) for m, own in self.by_method.items()}
        self.with_shots = with_shots = {trial.method for trial in trials if trial.shots}
        self.methods = methods = list(self.trials)
        self.all_tasks: list[TaskName] = list(self.trials[methods[0]])
        self.position = {method: position for position, method in enumerate(methods)}
        self.means = {
            method: {task: _mean_scores([t.scores for t in ts]) for task, ts in by_task.items()}
            for method, by_task in self.trials.items()
        }
        self._repeats = {task: self._by_repeat(task) for task in self.all_tasks}
        self.finished = {task: self._finishers(task) for task in self.all_tasks}
        self.tasks = [t for t in self.all_tasks if {self.score(m, t) for m in methods} != {None}]
        everywhere = (m for m in methods if all(m in done for done in self.finished.values()))
        self.complete = complete = list(everywhere) if self.tasks else []
        self.solvers = solvers = findings.entries_of("solver")
        # An estimate is good enough to order methods, but not to claim a gain.
        self.baselines = [m for m in complete if solvers[m].is_baseline and not findings.estimated]
        self.families = _families(self.all_tasks, findings.entries_of("dataset"))
        self.datasets = list(dict.fromkeys(self.families[task[0]] for task in self.tasks))
        self.reference = None
        if len(self.tasks) > 1 and any(metric.has_units for metric in self._metrics):
            usual = [findings.baseline] if findings.baseline in complete else []
            usual += sorted(self.baselines, key=lambda m: (m in with_shots, solvers[m].name != m))
            self.reference = next(iter(usual or complete or methods))
        self.in_ratios = bool(self.reference) and self.metric.has_units
        weights = self._unit_weights(self.tasks)
        self.units = len(weights)
        # For each complete method its score in each unit, or the logarithm of its ratio.
        self.by_unit: dict[str, Array] = {
            m: weights @ [self._term(self.metric, self.score(m, t), t) for t in self.tasks]
            for m in complete
        }

    def score(self, method: str, task: TaskName) -> float | None:
        return self.means[method][task].get(self.metric.name)

    def mean(self, scores: Mapping[TaskName, Scores], tasks: Sequence[TaskName]) -> Scores:
        """Each metric's mean over those of the tasks where it is defined."""
        means: Scores = {}
        for metric in self._metrics:
            terms = {t: self._term(metric, scores[t].get(metric.name), t) for t in tasks}
            if known := {task: term for task, term in terms.items() if term is not None}:
                mean = self._weights(list(known)) @ list(known.values())
                is_ratio = self.reference and metric.has_units
                means[metric.name] = float(np.exp(mean) if is_ratio else mean)
            elif any(metric.name in scores[task] for task in tasks):
                means[metric.name] = None
        return means

    def deviation(self, method: str, tasks: Sequence[TaskName], raw: bool = False) -> float | None:
        """Over seeds and repeats, of the first metric's mean on some tasks."""
        table = np.array([self._repeats[task][self.position[method]] for task in tasks])
        means = self._weights(tasks) @ table
        if self.reference and self.in_ratios and not raw:
            theirs = [self._repeats[task][self.position[self.reference]] for task in tasks]
            means = np.exp(self._weights(tasks) @ _log_ratio(table, np.array(theirs)))
        is_known = len(means) > 1 and not np.isnan(means).any()
        return float(means.std(ddof=1).round(12)) if is_known else None

    def sampling_error(self, tasks: Sequence[TaskName], raw: bool = False) -> SamplingError:
        """Of the mean over some tasks, which is of logarithms if `in_ratios` and not `raw`."""
        targets: dict[Hashable, list[Any]] = defaultdict(list)
        for task, weight in zip(tasks, self._weights(tasks), strict=True):
            noise = [self._noise.get((self.condition, task, m)) for m in self.methods]
            repeats, slopes = self._repeats[task], np.ones(len(self.methods))
            if self.in_ratios and not raw:
                slopes = 1 / np.where(repeats.any(axis=1), repeats.mean(axis=1), np.inf)
            targets[self.families[task[0]], task[2]].append((weight, slopes, noise, repeats))
        return SamplingError(targets.values())

    def by_fold(self, method: str) -> Array:
        """Its score on each fold of each task, as the mean over seeds and repeats."""
        means = (mean for task in self.tasks for mean in self._means_by(method, task, "fold"))
        return np.array([mean for mean in means if mean is not None])

    def _by_repeat(self, task: TaskName) -> Array:
        """Methods × repeats. A repeat without a score takes the method's mean on the task."""
        table = np.array([self._means_by(m, task, "seed", "repeat") for m in self.methods], float)
        usual = np.array([[self.score(method, task)] for method in self.methods], float)
        return np.where(np.isnan(table), usual, table)

    def _means_by(self, method: str, task: TaskName, *fields: str) -> list[float | None]:
        groups = grouped(self.trials[method][task], attrgetter(*fields)).values()
        return [_mean(trial.scores.get(self.metric.name) for trial in group) for group in groups]

    def _finishers(self, task: TaskName) -> set[str]:
        finishers = set(self.methods)
        for split in zip(*(self.trials[method][task] for method in self.methods), strict=True):
            scored = {t.method for t in split if t.scores.get(self.metric.name) is not None}
            if any(trial.status != "skipped" for trial in split):
                finishers &= scored or {trial.method for trial in split if trial.status == "ok"}
        return finishers

    def _term(self, metric: Metric, value: Any, task: TaskName) -> Any:
        """What is averaged: the score, or the logarithm of its ratio to the reference's."""
        if value is None or not (self.reference and metric.has_units):
            return value
        theirs = self.means[self.reference][task].get(metric.name)
        return None if theirs is None else _log_ratio(value, theirs)

    def _weights(self, tasks: Sequence[TaskName]) -> Array:
        """Each task's in the mean over units."""
        return np.asarray(self._unit_weights(tasks).mean(axis=0))

    def _unit_weights(self, tasks: Sequence[TaskName]) -> Array:
        """Units × tasks. Each fold weighs alike, and a swept dataset repeats the same task."""
        keys = [self.families[t[0]] if len(self.datasets) > 1 else t[1:] for t in tasks]
        number = {key: position for position, key in enumerate(dict.fromkeys(keys))}
        members = np.arange(len(number))[:, None] == np.array([number[key] for key in keys])
        folds = members * [1 + self.trials[self.methods[0]][task][-1].fold for task in tasks]
        return np.asarray(folds / folds.sum(axis=1, keepdims=True))


class Ranking(ScoreTable):
    """Gains are over the method in `against`, or the dataset's baseline, or else the best one."""

    def __init__(self, findings: Findings, condition: str, noise: Noise) -> None:
        super().__init__(findings, condition, noise)
        self._sign, self._tested = self.metric.sign, self.units >= inference.ENOUGH_UNITS
        self._merits = {method: self._sign * values for method, values in self.by_unit.items()}
        # Best first. Methods that did not finish come last, in the order given.
        self._order = sorted(self.methods, key=lambda m: -np.mean(self._merits.get(m, -math.inf)))
        self._error = self.sampling_error(self.tasks or self.all_tasks)
        against = findings.against if findings.against in self.position else findings.baseline
        self._baseline = {method: self._baseline_of(method, against) for method in self.methods}

    def completed(self, condition: Condition, trivial: Mapping[Any, list[Scores]]) -> Condition:
        """With its counts and tests."""
        merits, tested = np.array(list(self._merits.values())), self._tested
        constant = {t: _mean_scores(s) for (c, t), s in trivial.items() if c == condition.name}
        reach = inference.critical_difference(len(merits), self.units) if tested else None
        return attrs.evolve(
            condition,
            tasks=len(self.tasks or self.all_tasks),
            unit="dataset" if len(self.datasets) > 1 else "task",
            units=self.units,
            tested=tested,
            friedman_p=inference.friedman(merits) if tested else None,
            critical_difference=reach,
            commonest_class=self.mean(constant, sorted(constant)) or condition.commonest_class,
            relative_to=self.reference,
        )

    def summaries(self) -> Iterator[Summary]:
        rivals = [(m, other) for m in self.complete if (other := self._baseline[m])]
        gains = {contrast.method: contrast for contrast in self._contrasts(rivals)}
        ranks = inference.mean_ranks(np.array([*self._merits.values()])) if self.complete else ()
        for method in self._order:
            figures: dict[str, Any] = {}
            if method in self.complete:
                figures = {
                    "interval": self._interval(method),
                    "paired_interval": self._paired_interval(method),
                    "deviation": self.deviation(method, self.tasks),
                    "rank": float(ranks[self.complete.index(method)]),
                }
            if gain := gains.get(method):
                figures |= {"baseline": gain.other, "harmed": gain.losses, "p": gain.p}
                figures |= {"gain": gain.gain, "gain_interval": gain.gain_interval}
                figures |= self._harm(method, gain.other)
            trials = self.by_method[method]
            done = [trial for trial in trials if trial.status == "ok"]
            seconds = [trial.fit_seconds for trial in done if trial.fit_seconds is not None]
            yield Summary(
                method=method,
                condition=self.condition,
                scores=self.mean(self.means[method], self.all_tasks),
                complete=method in self.complete,
                fit_seconds=statistics.median(seconds) if seconds else None,
                peak_mib=max((trial.peak_mib for trial in done if trial.peak_mib), default=None),
                used_target_labels=method in self.with_shots,
                used_pairs=any(trial.pairs for trial in trials),
                published=self.solvers[method].published,
                tuning=trials[0].tuning,
                candidates=max((t.candidates for t in done if t.candidates), default=None),
                form="; or ".join(dict.fromkeys(trial.form for trial in done if trial.form)),
                ok=len(done),
                trials=len(trials),
                **figures,
            )

    def all_pairs(self) -> Iterator[Contrast]:
        return self._contrasts(list(itertools.combinations(self._order[: len(self.complete)], 2)))

    def task_results(self) -> Iterator[TaskResult]:
        for task in self.all_tasks:
            error = self.sampling_error([task], raw=True)
            for method, position in self.position.items():
                value, baseline = self.score(method, task), self._baseline[method]
                complete = method in self.finished[task]
                found: dict[str, Any] = dict.fromkeys(("interval", "gain", "gain_interval"))
                if complete and value is not None:
                    found["interval"] = error.interval(position, value)
                    found["deviation"] = self.deviation(method, [task], raw=True)
                    if baseline and (theirs := self.score(baseline, task)) is not None:
                        gain = found["gain"] = self._sign * (value - theirs)
                        margin = error.margin({position: 1, self.position[baseline]: -1})
                        found["gain_interval"] = around(gain, margin)
                names = dict(zip(("dataset", "source", "target"), task, strict=True))
                found |= names | {"scores": self.means[method][task], "complete": complete}
                yield TaskResult(method=method, condition=self.condition, **found)

    def dataset_results(self) -> Iterator[DatasetResult]:
        labels = dict.fromkeys(task[0] for task in self.tasks)
        for label, method in itertools.product(labels if len(labels) > 1 else (), self.methods):
            tasks = [task for task in self.tasks if task[0] == label]
            complete = all(method in self.finished[task] for task in tasks)
            yield DatasetResult(
                method=method,
                dataset=label,
                condition=self.condition,
                scores=self.mean(self.means[method], tasks),
                complete=complete,
                deviation=self.deviation(method, tasks) if complete else None,
            )

    def _contrasts(self, rivals: list[tuple[str, str]]) -> Iterator[Contrast]:
        gains = [(self._merits[a] - self._merits[b]).round(12) for a, b in rivals]
        p_values = inference.holm(list(map(inference.wilcoxon, gains))) if self._tested else None
        for number, ((method, other), gain) in enumerate(zip(rivals, gains, strict=True)):
            ends = around(float(gain.mean()), self._margin(gain, {method: 1, other: -1}))
            yield Contrast(
                method=method,
                other=other,
                condition=self.condition,
                gain=self._as_gain(float(gain.mean())),
                gain_interval=ends and (self._as_gain(ends[0]), self._as_gain(ends[1])),
                wins=int((gain > 0).sum()),
                losses=int((gain < 0).sum()),
                p=p_values[number] if p_values else None,
            )

    def _harm(self, method: str, baseline: str) -> dict[str, Any]:
        """The shares of tasks that lose much, and the dataset that gains least."""
        theirs = self.by_fold(baseline)
        gains = (self._sign * (self.by_fold(method) - theirs)).round(12)
        point = abs(theirs) / 100 if self.metric.has_units else 0.01
        harm: dict[str, Any] = {f"harmed_by_{n}": _mean(gains < -n * point) for n in (3, 10)}
        if len(self.datasets) > 1:
            by_dataset = self._merits[method] - self._merits[baseline]
            harm["worst_dataset"] = self.datasets[by_dataset.argmin()]
            harm["worst_gain"] = self._as_gain(float(by_dataset.min()))
        return harm

    def _interval(self, method: str) -> Interval | None:
        values, reference = self.by_unit[method], self.reference
        if self.in_ratios and reference:
            if method == reference:
                return None
            return self._around_mean(method, self._margin(values, {method: 1, reference: -1}))
        if self._tested and (margin := margin_over_units(values)):
            return self._around_mean(method, margin)
        return self._error.interval(self.position[method], float(values.mean()))

    def _paired_interval(self, method: str) -> Interval | None:
        """Cousineau and Morey's, from its distances to the mean of all methods in each unit."""
        if not self._tested or (count := len(self.complete)) < 2:
            return None
        scale = math.sqrt(count / (count - 1))
        factors = {other: scale * ((other == method) - 1 / count) for other in self.complete}
        distances = np.array(list(factors.values())) @ list(self.by_unit.values())
        return self._around_mean(method, self._margin(distances, factors))

    def _margin(self, by_unit: Array, factors: Mapping[str, float]) -> float | None:
        if self._tested and (margin := margin_over_units(by_unit)):
            return margin
        return self._error.margin({self.position[m]: factor for m, factor in factors.items()})

    def _around_mean(self, method: str, margin: float | None) -> Interval | None:
        ends = around(float(self.by_unit[method].mean()), margin)
        return (_exp(ends[0]), _exp(ends[1])) if ends and self.in_ratios else ends

    def _as_gain(self, merit: float) -> float:
        """Of ratios, the share by which the score improves."""
        return self._sign * (_exp(self._sign * merit) - 1) if self.in_ratios else merit

    def _baseline_of(self, method: str, against: str | None) -> str | None:
        """Without `against`, among those that had no more labels. The best itself has none."""
        able = set(self.baselines) - (set() if method in self.with_shots else self.with_shots)
        if against not in self.position:
            against = next((other for other in self._order if other in able), None)
        return against if against != method and against in self.complete else None


def _mean(values: Iterable[float | None]) -> float | None:
    """Of those that are defined."""
    known = [value for value in values if value is not None]
    return statistics.fmean(known) if known else None


def _mean_scores(rows: Sequence[Scores]) -> Scores:
    names = dict.fromkeys(name for row in rows for name in row)
    return {name: _mean(row.get(name) for row in rows) for name in names}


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


def _log_ratio(ours: Any, theirs: Any) -> Any:
    floor = 1e-12 * (abs(ours) + abs(theirs)) + 1e-300  # A score may be exactly zero.
    return np.log((abs(ours) + floor) / (abs(theirs) + floor))


def _exp(power: float) -> float:
    return math.exp(min(power, 700))  # Beyond that it overflows.
