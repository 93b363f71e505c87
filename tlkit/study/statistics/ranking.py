"""From the trials to each method's summary, and to the differences between methods."""

import itertools
import math
import statistics
from collections.abc import Iterator, Mapping
from typing import Any, TypeVar

import attrs
import numpy as np

from tlkit.core.arrays import Array
from tlkit.core.errors import unknown
from tlkit.study.records import (
    ALL,
    Condition,
    Contrast,
    DatasetResult,
    Findings,
    Interval,
    Scores,
    Summary,
    TaskName,
    TaskResult,
)
from tlkit.study.statistics import inference
from tlkit.study.statistics.inference import around, margin_over_units
from tlkit.study.statistics.score_table import ScoreTable
from tlkit.study.statistics.scoring import NoiseKey, RowNoise

F = TypeVar("F", bound=Findings)


def summarised(
    findings: F,
    noise: Mapping[NoiseKey, RowNoise],
    trivial: Mapping[str, Mapping[TaskName, Scores]] | None = None,
) -> F:
    """With all that follows from its trials. `trivial` is by condition and task."""
    if findings.against not in (None, ALL, *(methods := findings.by_method())):
        raise unknown("method", str(findings.against), methods)
    against = findings.against if findings.against in methods else findings.baseline
    conditions, rankings = [], []
    for condition in findings.conditions:
        table = ScoreTable(findings, condition.name, noise)
        if trivial and (scores := trivial.get(condition.name)):
            condition = attrs.evolve(condition, commonest_class=table.mean(scores, sorted(scores)))
        rankings.append(ranking := Ranking(table, against))
        conditions.append(ranking.condition(condition))
    return attrs.evolve(
        findings,
        conditions=conditions,
        summary=[summary for r in rankings for summary in r.summaries()],
        contrasts=[pair for r in rankings if not findings.estimated for pair in r.all_pairs()],
        datasets=[result for r in rankings for result in r.dataset_results()],
        tasks=[result for r in rankings for result in r.task_results()],
    )


class Ranking:
    """Gains are over the method in `against`, or else over the best baseline."""

    def __init__(self, table: ScoreTable, against: str | None) -> None:
        self._table, self._values, self._sign = table, table.by_unit, table.metric.sign
        self._tested = table.units >= inference.ENOUGH_UNITS
        self._with_shots = set(filter(table.had_shots, table.methods))
        self._error = table.sampling_error(table.tasks) if table.complete else None
        self._order = sorted(table.methods, key=self._sort_key)
        self._baseline = {method: self._baseline_of(method, against) for method in table.methods}
        # Methods × units, with higher being better.
        merits = [self._sign * values for values in self._values.values()]
        self._merits = np.array(merits).reshape(len(merits), table.units)

    def condition(self, condition: Condition) -> Condition:
        """With its counts and tests."""
        table, merits, tested = self._table, self._merits, self._tested
        return attrs.evolve(
            condition,
            tasks=len(table.tasks or table.all_tasks),
            unit=table.unit,
            units=table.units,
            tested=tested,
            friedman_p=inference.friedman(merits) if tested else None,
            critical_difference=inference.critical_difference(*merits.shape) if tested else None,
            relative_to=table.reference,
        )

    def summaries(self) -> Iterator[Summary]:
        """Best first. Methods that did not finish come last, in the order given."""
        rivals = [(m, other) for m in self._values if (other := self._baseline[m])]
        gains = {contrast.method: contrast for contrast in self._contrasts(rivals)}
        ranks = inference.mean_ranks(self._merits).tolist() if self._values else []
        rank_of = dict(zip(self._values, ranks, strict=True))
        for method in self._order:
            figures: dict[str, Any] = {}
            if method in self._values:
                figures = {
                    "interval": self._interval(method),
                    "paired_interval": self._paired_interval(method),
                    "deviation": self._table.deviation(method, self._table.tasks),
                    "rank": rank_of[method],
                }
            if gain := gains.get(method):
                figures |= {"baseline": gain.other, "harmed": gain.losses, "p": gain.p}
                figures |= {"gain": gain.gain, "gain_interval": gain.gain_interval}
                figures |= self._harm(method, gain.other)
            yield attrs.evolve(self._means_of(method), **figures)

    def all_pairs(self) -> list[Contrast]:
        ranked = [method for method in self._order if method in self._values]
        return self._contrasts(list(itertools.combinations(ranked, 2)))

    def task_results(self) -> Iterator[TaskResult]:
        table = self._table
        for task in table.all_tasks:
            error = table.sampling_error([task], raw=True)
            for method, position in self._table.position.items():
                value, baseline = table.score(method, task), self._baseline[method]
                complete = method in table.finished[task]
                found: dict[str, Any] = dict.fromkeys(("interval", "gain", "gain_interval"))
                if complete and value is not None:
                    found["interval"] = error.interval(position, value)
                    found["deviation"] = table.deviation(method, [task], raw=True)
                    if baseline and (theirs := table.score(baseline, task)) is not None:
                        gain = found["gain"] = self._sign * (value - theirs)
                        margin = error.margin({position: 1, self._table.position[baseline]: -1})
                        found["gain_interval"] = around(gain, margin)
                names = dict(zip(("dataset", "source", "target"), task, strict=True))
                found |= names | {"scores": table.means[method][task], "complete": complete}
                yield TaskResult(method=method, condition=table.condition, **found)

    def dataset_results(self) -> Iterator[DatasetResult]:
        table = self._table
        labels = dict.fromkeys(task[0] for task in table.tasks)
        for label, method in itertools.product(labels if len(labels) > 1 else (), table.methods):
            tasks = [task for task in table.tasks if task[0] == label]
            complete = all(method in table.finished[task] for task in tasks)
            yield DatasetResult(
                method=method,
                dataset=label,
                condition=table.condition,
                scores=table.mean(table.means[method], tasks),
                complete=complete,
                deviation=table.deviation(method, tasks) if complete else None,
            )

    def _contrasts(self, rivals: list[tuple[str, str]]) -> list[Contrast]:
        gains = [(self._sign * (self._values[a] - self._values[b])).round(12) for a, b in rivals]
        tested = self._tested and rivals
        p_values = inference.holm(list(map(inference.wilcoxon, gains))) if tested else None
        contrasts = []
        for number, ((method, other), gain) in enumerate(zip(rivals, gains, strict=True)):
            ends = around(float(gain.mean()), self._margin(gain, {method: 1, other: -1}))
            contrast = Contrast(
                method=method,
                other=other,
                condition=self._table.condition,
                gain=self._as_gain(float(gain.mean())),
                gain_interval=ends and (self._as_gain(ends[0]), self._as_gain(ends[1])),
                wins=int((gain > 0).sum()),
                losses=int((gain < 0).sum()),
                p=p_values[number] if p_values else None,
            )
            contrasts.append(contrast)
        return contrasts

    def _harm(self, method: str, baseline: str) -> dict[str, Any]:
        """The shares of tasks that lose much, and the dataset that gains least."""
        table, theirs = self._table, self._table.by_fold(baseline)
        gains = (self._sign * (table.by_fold(method) - theirs)).round(12)
        point = abs(theirs) / 100 if table.metric.has_units else 0.01
        harm: dict[str, Any] = {
            f"harmed_by_{n}": float(np.mean(gains < -n * point)) for n in (3, 10)
        }
        if table.unit == "dataset":
            by_dataset = self._sign * (self._values[method] - self._values[baseline])
            harm["worst_dataset"] = table.unit_names[by_dataset.argmin()]
            harm["worst_gain"] = self._as_gain(float(by_dataset.min()))
        return harm

    def _interval(self, method: str) -> Interval | None:
        values, reference = self._values[method], self._table.reference
        if self._table.in_ratios and reference:
            margin = (
                None if method == reference else self._margin(values, {method: 1, reference: -1})
            )
            return self._as_scores(around(float(values.mean()), margin))
        if self._tested and (margin := margin_over_units(values)):
            return around(float(values.mean()), margin)
        assert self._error is not None
        return self._error.interval(self._table.position[method], float(values.mean()))

    def _paired_interval(self, method: str) -> Interval | None:
        """Cousineau and Morey's, from its distances to the mean of all methods in each unit."""
        if not self._tested or (count := len(self._values)) < 2:
            return None
        scale = math.sqrt(count / (count - 1))
        factors = {other: scale * ((other == method) - 1 / count) for other in self._values}
        distances = np.array(list(factors.values())) @ list(self._values.values())
        margin = self._margin(distances, factors)
        return self._as_scores(around(float(self._values[method].mean()), margin))

    def _margin(self, by_unit: Array, factors: Mapping[str, float]) -> float | None:
        if self._tested and (margin := margin_over_units(by_unit)):
            return margin
        assert self._error is not None
        return self._error.margin(
            {self._table.position[m]: factor for m, factor in factors.items()}
        )

    def _as_scores(self, ends: Interval | None) -> Interval | None:
        return (_exp(ends[0]), _exp(ends[1])) if ends and self._table.in_ratios else ends

    def _as_gain(self, merit: float) -> float:
        """Of ratios, the share by which the score improves."""
        return self._sign * (_exp(self._sign * merit) - 1) if self._table.in_ratios else merit

    def _means_of(self, method: str) -> Summary:
        table = self._table
        trials = [trial for trials in table.trials[method].values() for trial in trials]
        finished = [trial for trial in trials if trial.status == "ok"]
        seconds = [trial.fit_seconds for trial in finished if trial.fit_seconds is not None]
        return Summary(
            method=method,
            condition=table.condition,
            scores=table.mean(table.means[method], table.all_tasks),
            complete=method in self._values,
            fit_seconds=statistics.median(seconds) if seconds else None,
            peak_mib=max((trial.peak_mib for trial in finished if trial.peak_mib), default=None),
            used_target_labels=method in self._with_shots,
            used_pairs=any(trial.pairs for trial in trials),
            published=table.solvers[method].published,
            tuning=trials[0].tuning,
            candidates=max((t.candidates for t in finished if t.candidates), default=None),
            form="; or ".join(dict.fromkeys(trial.form for trial in finished if trial.form)),
            ok=len(finished),
            trials=len(trials),
        )

    def _baseline_of(self, method: str, against: str | None) -> str | None:
        """Without `against`, among those that had no more labels. The best itself has none."""
        had_shots = method in self._with_shots
        able = [b for b in self._table.baselines if had_shots or b not in self._with_shots]
        best = (
            against
            if against in self._table.position
            else min(able, key=self._sort_key, default=None)
        )
        return best if best != method and best in self._values else None

    def _sort_key(self, method: str) -> float:
        return -self._sign * self._values[method].mean() if method in self._values else math.inf


def _exp(power: float) -> float:
    return math.exp(min(power, 700))  # Beyond that it overflows.
