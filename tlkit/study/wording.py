"""How names and numbers are written, and what stands above and below a study's tables."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import attrs

from tlkit.core.parameters import spell
from tlkit.fitting.fit import ORACLE
from tlkit.study.records import Condition, Findings, Interval, Metric, Summary, TaskName

ARROW = " → "  # Between source and target. A terminal gets the colon that --task takes.
_LONGEST_SLUG = 80  # Windows allows 260 characters for a whole path.


class View:
    """One condition of a study, by default the last, with what its tables and charts share."""

    def __init__(self, results: Findings, condition: Condition | None = None) -> None:
        self.results, self.condition = results, condition or results.conditions[-1]
        self.summaries = results.summaries(self.condition.name)
        self.summary_of = {summary.method: summary for summary in self.summaries}
        self.by_task = results.by_task(self.condition.name)
        self.by_dataset = results.by_dataset(self.condition.name)
        self.solvers = results.entries_of("solver")
        self.metric = metric = results.metrics[0]
        self.in_ratios = self.mean_metric(metric) != metric
        # Gains of ratios are percentages.
        self.gain_metric = attrs.evolve(metric, percentage=metric.percentage or self.in_ratios)

    def mean_metric(self, metric: Metric) -> Metric:
        """How means over the tasks are written: ratios have no units."""
        return attrs.evolve(metric, has_units=False) if self.condition.relative_to else metric

    def metric_title(self, metric: Metric, of_means: bool = True) -> str:
        is_ratio = of_means and self.mean_metric(metric) != metric
        marks = {"ratio": is_ratio, "%": metric.percentage, "(estimate)": self.results.estimated}
        return " ".join([metric.name, *(mark for mark, applies in marks.items() if applies)])

    def task_titles(self, joint: str = ARROW) -> dict[TaskName, str]:
        """Of the tasks that some method finished, or of all if there are none."""
        scored = [result.task for result in self.results.tasks if result.scores]
        titles = {t: self.task_title(t, joint) for t in dict.fromkeys(scored or self.by_task)}
        if len({dataset for dataset, _, _ in titles}) > 1:
            return {task: f"{task[0]} {title}" for task, title in titles.items()}
        return titles

    def task_title(self, task: TaskName, joint: str = ARROW) -> str:
        """Three or more sources that are all the other domains go by `others`."""
        dataset, source, target = task
        if source.count("+") >= 2:
            tasks = [other for other in self.by_task if other[0] == dataset]
            domains = {name for _, sources, own in tasks for name in (*sources.split("+"), own)}
            if len(tasks) > 1 and domains == {*source.split("+"), target}:
                source = "others"
        return source + joint + target


def method_title(summary: Summary) -> str:
    """Marked if it had shots or pairs, was tuned by the hidden labels, or was not run here."""
    marks = {
        "*": summary.used_target_labels,
        "(pairs)": summary.used_pairs,
        "(oracle)": summary.tuning == ORACLE,
        "(published)": summary.published,
    }
    return " ".join([summary.method, *(mark for mark, applies in marks.items() if applies)])


def scale(metric: Metric) -> int:
    return 100 if metric.percentage else 1


def _digits(metric: Metric, *values: float) -> int:
    """After the point. A score with units may have any size, and keeps four figures."""
    size = max(map(abs, values))
    if metric.percentage or not metric.has_units or size < 1e-12:
        return 2 if metric.percentage else 4
    return min(max(3 - math.floor(math.log10(size)), 0), 12)


def number(metric: Metric, value: float | None, margin: float | None = None, sign: str = "") -> str:
    if value is None:
        return "-"
    places = _digits(metric, value, margin or 0)
    text = f"{scale(metric) * value:{sign}.{places}f}"
    if margin is None:
        return text
    fewer = max(places - 1, 0)  # One digit fewer, unless a margin would then read as none.
    places = fewer if round(scale(metric) * margin, fewer) or not margin else places
    return f"{text} ± {scale(metric) * margin:.{places}f}"


def margin(interval: Interval | None) -> float | None:
    return None if interval is None else (interval[1] - interval[0]) / 2


def ends(metric: Metric, interval: Interval | None, sign: str = "") -> str:
    if interval is None:
        return "-"
    fewest = max(_digits(metric, *interval) - 1, 0)
    for places in range(fewest, fewest + 4):  # As many as it takes to tell the ends apart.
        low, high = (f"{scale(metric) * end:{sign}.{places}f}" for end in interval)
        if low != high:
            break
    return f"[{low}, {high}]"


def p_value(p: float | None, equals: str = "") -> str:
    return "-" if p is None else "<0.001" if p < 0.001 else f"{equals}{p:.3f}"


def count(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number} {noun}s"


def assignments(values: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={spell(value)}" for name, value in values.items())


def slug(text: str) -> str:
    """Only what any file system and LaTeX take."""
    return re.sub(r"[^A-Za-z0-9.]+", "-", text)[:_LONGEST_SLUG].strip("-.")


def heading(results: Findings) -> Iterator[str]:
    """The first line names the data."""
    parameters = assignments(results.settings.get(results.protocol, {}))
    seeds = f"{'seeds' if len(results.seeds) > 1 else 'seed'} {', '.join(map(str, results.seeds))}"
    is_by_dataset = any(": " in step for step in results.preprocessing)
    steps = ("; " if is_by_dataset else ", then ").join(results.preprocessing)
    yield f"Data: {results.data}, {count(results.conditions[0].tasks, 'task')}"
    yield from (f"Left out {name}: {reason}" for name, reason in results.left_out.items())
    yield f"Protocol: {results.protocol} ({parameters}), {seeds}"
    yield f"Preprocessing: {steps or 'none'}"
    for tuning in {summary.tuning for summary in results.summary} - {""}:
        caveat = ", which chose by the scored labels: these scores cannot be had in practice"
        yield f"Tuning: {tuning}{caveat if tuning == ORACLE else ''}"
    if results.estimated:
        yield "The target has no labels. This ranking is an estimate, and no score is an accuracy."


def messages(results: Findings) -> Iterator[str]:
    """Failures and warnings, what tuning chose most often, and how a lone model came about."""
    by_method = results.by_method()
    said: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for trial in (trial for trial in results.trials_run() if trial.message):
        said["warning" if trial.status == "ok" else trial.status, trial.message][trial.method] += 1
    for (what, message), times in said.items():
        is_shared = len(times) == len(by_method) > 1 and len(set(times.values())) == 1
        for who, n in ({"Every method": max(times.values())} if is_shared else times).items():
            yield f"{who}: {what} in {count(n, 'trial')}: {message}"
    for method, trials in by_method.items():
        choices = Counter(assignments(trial.chosen) for trial in trials if trial.chosen)
        for choice, n in choices.most_common(1):
            yield f"{method}: {trials[0].tuning} chose {choice} in {n} of {len(trials)} trials"
        if len(trials) == 1 and trials[0].explanation:
            yield f"{method}: {' '.join(trials[0].explanation.splitlines())}"
