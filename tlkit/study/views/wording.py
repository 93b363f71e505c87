"""How names and numbers are written, in tables and figures alike."""

from collections.abc import Sequence

from tlkit.fitting.tuning import ORACLE
from tlkit.study.results import Interval, Metric, Results, Summary


def method_title(summary: Summary) -> str:
    """Marked if it had shots, or was tuned by the hidden labels."""
    return (
        summary.method
        + " *" * summary.used_target_labels
        + " (oracle)" * (summary.tuning == ORACLE)
    )


def metric_title(results: Results, metric: Metric) -> str:
    return metric.name + " %" * metric.percentage + " (estimate)" * results.estimated


def task_titles(results: Results) -> dict[tuple[str, str, str], str]:
    tasks = dict.fromkeys(result.task for result in results.tasks)
    several = len({dataset for dataset, _, _ in tasks}) > 1
    return {task: f"{task[0]} " * several + f"{task[1]}:{task[2]}" for task in tasks}


def summaries_of(results: Results, condition: str) -> Sequence[Summary]:
    return [summary for summary in results.summary if summary.condition == condition]


def scale(metric: Metric) -> int:
    return 100 if metric.percentage else 1


def number(
    metric: Metric, value: float | None, interval: Interval | None = None, sign: str = ""
) -> str:
    if value is None:
        return "-"
    digits = 2 if metric.percentage else 4
    text = f"{scale(metric) * value:{sign}.{digits}f}"
    if interval is None:
        return text
    return f"{text} ± {scale(metric) * (interval[1] - interval[0]) / 2:.{digits - 1}f}"


def p_value(p: float | None) -> str:
    return "-" if p is None else "<0.001" if p < 0.001 else f"{p:.3f}"


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"
