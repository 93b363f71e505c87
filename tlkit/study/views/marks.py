"""What charts share: where a method's mark goes, and how it looks."""

import math
from collections.abc import Sequence
from typing import Any

from tlkit.study.results import Condition, Results, Summary
from tlkit.study.views import wording
from tlkit.tables.text import printable

BLUE, GREY = "#2b6cb0", "#718096"


def title(summary: Summary) -> str:
    return printable(wording.method_title(summary))


def complete(results: Results, condition: Condition) -> list[Summary]:
    return [s for s in wording.summaries_of(results, condition.name) if s.complete]


def value(results: Results, summary: Summary) -> float:
    value = summary.scores.get(results.metrics[0].name) if summary.complete else None
    return math.nan if value is None else wording.scale(results.metrics[0]) * value


def margin(results: Results, summary: Summary) -> float:
    low, high = summary.interval or (0, 0)
    return wording.scale(results.metrics[0]) * (high - low) / 2


def score_label(results: Results) -> str:
    return printable(wording.metric_title(results, results.metrics[0]))


def look(results: Results, summary: Summary) -> dict[str, Any]:
    """A method has one colour and one marker in every chart."""
    position = list(dict.fromkeys(task.method for task in results.tasks)).index(summary.method)
    return {"color": f"C{position % 10}", "marker": "os^Dv<>PX"[position % 9]}


def legend(axes: Any, handles: Sequence[Any], summaries: Sequence[Summary]) -> None:
    names = [f" {title(summary)}" for summary in summaries]  # A leading _ would hide one.
    axes.legend(
        handles, names, loc="upper left", bbox_to_anchor=(1.02, 1), ncols=len(names) // 16 + 1
    )
