"""How names and numbers are written, and the notes that a reader needs beside the tables."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import attrs

from tlkit.core.parameters import spell
from tlkit.fitting.fit import ORACLE
from tlkit.study.records import Condition, Findings, Interval, Metric, Summary, TaskName
from tlkit.study.statistics.inference import ENOUGH_UNITS

ARROW = " → "  # Between source and target. A terminal gets the colon that --task takes.


def method_title(summary: Summary) -> str:
    """Marked if it had shots or pairs, was tuned by the hidden labels, or was not run here."""
    marks = {
        "*": summary.used_target_labels,
        "(pairs)": summary.used_pairs,
        "(oracle)": summary.tuning == ORACLE,
        "(published)": summary.published,
    }
    return " ".join([summary.method, *(mark for mark, applies in marks.items() if applies)])


def metric_title(results: Findings, metric: Metric, condition: Condition | None = None) -> str:
    """With a `condition`, for means over its tasks."""
    marks = {
        "ratio": condition and in_ratios(metric, condition),
        "%": metric.percentage,
        "(estimate)": results.estimated,
    }
    return " ".join([metric.name, *(mark for mark, applies in marks.items() if applies)])


def in_ratios(metric: Metric, condition: Condition) -> bool:
    return metric.has_units and condition.relative_to is not None


def mean_metric(metric: Metric, condition: Condition) -> Metric:
    """How means over the tasks are written: ratios have no units."""
    return attrs.evolve(metric, has_units=False) if in_ratios(metric, condition) else metric


def gain_metric(metric: Metric, condition: Condition) -> Metric:
    """How gains over the tasks are written: those of ratios are percentages."""
    return attrs.evolve(metric, percentage=True) if in_ratios(metric, condition) else metric


def task_titles(results: Findings, joint: str = ARROW) -> dict[TaskName, str]:
    """Of the tasks that some method finished, or of all if there are none."""
    scored = [result.task for result in results.tasks if result.scores]
    tasks = dict.fromkeys(scored or (result.task for result in results.tasks))
    titles = {task: task_title(results, task, joint) for task in tasks}
    if len({dataset for dataset, _, _ in tasks}) > 1:
        return {task: f"{task[0]} {title}" for task, title in titles.items()}
    return titles


def task_title(results: Findings, task: TaskName, joint: str = ARROW) -> str:
    """Three or more sources that are all the other domains go by `others`."""
    dataset, source, target = task
    if source.count("+") >= 2:
        tasks = {(r.source, r.target) for r in results.tasks if r.dataset == dataset}
        domains = {name for sources, own in tasks for name in (*sources.split("+"), own)}
        if len(tasks) > 1 and domains == {*source.split("+"), target}:
            source = "others"
    return source + joint + target


def at(title: str, condition: Condition) -> str:
    return f"{title} at {condition.name}" if condition.name else title


def scale(metric: Metric) -> int:
    return 100 if metric.percentage else 1


def digits(metric: Metric, *values: float) -> int:
    """After the point. A score with units may have any size, and keeps four figures."""
    size = max(map(abs, values))
    if metric.percentage or not metric.has_units or size < 1e-12:
        return 2 if metric.percentage else 4
    return min(max(3 - math.floor(math.log10(size)), 0), 12)


def number(metric: Metric, value: float | None, margin: float | None = None, sign: str = "") -> str:
    if value is None:
        return "-"
    places = digits(metric, value, margin or 0)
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
    fewest = max(digits(metric, *interval) - 1, 0)
    for places in range(fewest, fewest + 4):  # As many as it takes to tell the ends apart.
        low, high = (f"{scale(metric) * end:{sign}.{places}f}" for end in interval)
        if low != high:
            break
    return f"[{low}, {high}]"


def p_value(p: float | None, equals: str = "") -> str:
    return "-" if p is None else "<0.001" if p < 0.001 else f"{equals}{p:.3f}"


def count(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number} {noun}s"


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


def assignments(values: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={spell(value)}" for name, value in values.items())


def supervision_notes(results: Findings, condition: Condition) -> Iterator[str]:
    """What the marks after the methods' names mean."""
    trials = [trial for trial in results.trials if trial.condition == condition.name]
    for field, text in (
        ("shots", "* used target labels ({} rows)"),
        ("pairs", "(pairs) used samples measured in both domains ({})"),
    ):
        if sizes := sorted({getattr(trial, field) for trial in trials} - {0}):
            yield text.format(f"{sizes[0]} to {sizes[-1]}" if len(sizes) > 1 else sizes[0])


def method_notes(summaries: Sequence[Summary]) -> Iterator[str]:
    """Which form of each method ran, and which were not tuned like the rest."""
    yield from (f"{s.method}: {s.form}" for s in summaries if s.form)
    untuned = [summary.method for summary in summaries if not summary.tuning]
    if 0 < len(untuned) < len(summaries):
        yield f"Not tuned, as no parameter was left to search: {', '.join(untuned)}."


def ratio_notes(condition: Condition) -> Iterator[str]:
    if condition.relative_to:
        yield (
            f"ratio: to {condition.relative_to} on each task, as a geometric mean, since tasks may "
            "differ in their units."
        )


def ranking_notes(
    results: Findings, condition: Condition, summaries: Sequence[Summary], columns: Sequence[str]
) -> Iterator[str]:
    """The marks, then the `columns`, then how far to trust the ranking, then the methods."""
    yield from supervision_notes(results, condition)
    if "gain" in columns or "gain %" in columns:
        yield _gain_note(results, condition, summaries)
    yield from ratio_notes(condition)
    meanings = {
        "agreement %": "target rows that the other methods label the same",
        "losses": f"{condition.unit}s with a negative gain",
        "lose >3": f"tasks that lose over 3{'%' if results.metrics[0].has_units else ' points'}",
        "worst": "the dataset with the least gain",
        "rank": f"mean over {condition.unit}s",
        "answered": f"trials; the others count with the score of {results.baseline}",
        "tried": "settings that the method chose among",
        "fit s": "median seconds to fit",
        "MiB": "peak memory",
    }
    if explained := [f"{name}: {text}." for name, text in meanings.items() if name in columns]:
        yield " ".join(explained)
    if not results.estimated:
        yield from _interval_notes(condition, summaries)
        if sum(summary.complete for summary in summaries) > 1:
            comparisons = sum(summary.p is not None for summary in summaries)
            yield from significance_notes(results, condition, comparisons)
        if (p := condition.friedman_p) is not None:
            yield f"Friedman's test that all methods rank alike gives p {p_value(p, '= ')}."
    yield from method_notes(summaries)
    yield from _version_notes(results)


def _version_notes(results: Findings) -> Iterator[str]:
    """What the methods that ran elsewhere ran with."""
    groups: dict[tuple[bool, str], list[str]] = defaultdict(list)
    for label, entry in results.entries_of("solver").items():
        if entry.published or entry.versions not in ({}, results.versions):
            versions = ", ".join(f"{name} {number}" for name, number in entry.versions.items())
            groups[entry.published, versions].append(label)
    for (published, versions), labels in groups.items():
        how = "Published" if published else "Run"
        yield f"{how} with {versions}: {', '.join(labels)}."


def _gain_note(results: Findings, condition: Condition, summaries: Sequence[Summary]) -> str:
    by_shots = {s.used_target_labels: s.baseline for s in summaries if s.baseline}
    baselines = dict.fromkeys(by_shots[had_shots] for had_shots in sorted(by_shots))
    metric = results.metrics[0]
    unit = "in points " if metric.percentage else ""
    unit = "in percent " if in_ratios(metric, condition) else unit
    return f"gain: improvement {unit}over {'; for methods marked *, over '.join(baselines)}."


def _interval_notes(condition: Condition, summaries: Sequence[Summary]) -> Iterator[str]:
    unit = condition.unit
    if any(summary.paired_interval for summary in summaries):
        yield (
            f"Intervals (±) are 95%, over {unit}s. Those of scores are adjusted for how hard each "
            f"{unit} is (Cousineau-Morey), so that methods can be compared."
        )
    elif any(summary.interval for summary in summaries):
        over = f"{unit}s" if condition.tested else "the scored rows or groups, and the repeats"
        yield f"Intervals (and ±) are 95%, over {over}."


def significance_notes(results: Findings, condition: Condition, comparisons: int) -> Iterator[str]:
    unit, units = condition.unit, count(condition.units, condition.unit)
    if unit == "dataset":
        yield f"Each of the {units} counts once, with the mean of its tasks."
    elif condition.units < condition.tasks:
        yield f"The dataset's settings are averaged within each task, which leaves {units}."
    if not condition.tested:
        yield (
            f"Too few {unit}s to tell whether this holds on others: significance tests need "
            f"{ENOUGH_UNITS}."
        )
    elif comparisons:
        family = count(comparisons, "comparison")
        yield f"p: Wilcoxon's test of the gains over {unit}s, with Holm's correction for {family}."
        if comparisons * 2.0 ** (1 - condition.units) > 0.05:  # The smallest p that can occur.
            yield f"Too few {unit}s to tell: {family} on {units} cannot give p < 0.05."
        targets = {result.target for result in results.tasks if result.scores}
        if unit == "task" and len(targets) < condition.units:
            shared = count(len(targets), "target")
            yield f"These tasks share {shared}, so a p near 0.05 is weak evidence."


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
