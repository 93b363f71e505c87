"""How names and numbers are written, in tables and figures alike."""

import math

import attrs

from tlkit.fitting.tuning import ORACLE
from tlkit.study.records import Condition, Findings, Interval, Metric, Summary, TaskName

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
