"""What charts share: where a method's mark goes, how it looks, panels and legends."""

import math
import re
from collections.abc import Container, Mapping, Sequence
from typing import Any

from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from tlkit.study.output import wording
from tlkit.study.records import Condition, Findings, Summary
from tlkit.tables.text import printable

BLUE, GREY = "#2b6cb0", "#718096"
_COLOURS = [f"C{n}" for n in range(10)] + [
    "black",
    "navy",
    "darkred",
    "darkgreen",
    "gold",
    "indigo",
]
_MARKERS = "os^Dv<>PX"
MOST_PANELS, ACROSS = 12, 4
_LONGEST_TITLE, _LEGEND_ROWS = 26, 14


def title(summary: Summary) -> str:
    return printable(wording.method_title(summary))


def panel_title(summary: Summary, prefix: str = "") -> str:
    """A grid point's settings go on lines of their own, if it is long."""
    text = prefix + title(summary)
    return re.sub(r"(?=\[)|(?<=,)", "\n", text, count=2) if len(text) > _LONGEST_TITLE else text


def complete(results: Findings, condition: Condition) -> list[Summary]:
    return [s for s in results.summaries(condition.name) if s.complete]


def best(results: Findings, available: Container[str]) -> list[Summary]:
    """Those of some methods that rank highest under the last condition."""
    summaries = results.summaries(results.conditions[-1].name)
    return [summary for summary in summaries if summary.method in available][:MOST_PANELS]


def value(results: Findings, summary: Any) -> float:
    value = summary.scores.get(results.metrics[0].name) if summary.complete else None
    return math.nan if value is None else wording.scale(results.metrics[0]) * value


def bars(results: Findings, summaries: Sequence[Summary]) -> list[list[float]]:
    """How far each one's headline interval reaches below its score, and above."""
    scale, reaches = wording.scale(results.metrics[0]), []
    for summary in summaries:
        centre, ends = value(results, summary), summary.paired_interval or summary.interval
        reaches.append([abs(scale * end - centre) for end in ends] if ends else [0, 0])
    return [list(side) for side in zip(*reaches, strict=True)]


def curve(axes: Any, results: Findings, summaries: Sequence[Summary], **style: Any) -> Any:
    """Their scores at even steps, with their intervals."""
    heights = [value(results, summary) for summary in summaries]
    return axes.errorbar(range(len(heights)), heights, bars(results, summaries), capsize=2, **style)


def score_label(results: Findings) -> str:
    return printable(wording.metric_title(results, results.metrics[0], results.conditions[-1]))


def look(results: Findings, method: str) -> dict[str, Any]:
    """A method has one colour and one marker in every chart."""
    position = list(results.entries_of("solver")).index(method)
    return {
        "color": _COLOURS[position % len(_COLOURS)],
        "marker": _MARKERS[position % len(_MARKERS)],
    }


def panels(
    count: int, size: tuple[float, float] = (3, 3), across: int = ACROSS
) -> tuple[Figure, list[Any]]:
    across, down = min(count, across), math.ceil(count / across)
    figure = Figure((size[0] * across, size[1] * down))
    figure.subplots_adjust(hspace=0.5, wspace=0.3)
    return figure, [figure.add_subplot(down, across, position + 1) for position in range(count)]


def set_ticks(axis: Any, names: Sequence[str], offset: float = 0, **style: Any) -> None:
    """At even steps from the `offset`."""
    axis.set_ticks([offset + n for n in range(len(names))], list(map(printable, names)), **style)


def write_in_cell(axes: Any, x: float, y: float, text: str, is_dark: bool, **style: Any) -> None:
    colour = "white" if is_dark else "black"
    axes.text(x, y, text, ha="center", va="center", color=colour, in_layout=False, **style)


def key(**style: Any) -> Line2D:
    """A mark that stands only in a legend."""
    return Line2D([], [], **{"linestyle": "", **style})


def legend(axes: Any, entries: Mapping[str, Any]) -> None:
    """To the right of the axes."""
    names = [f" {printable(name)}" for name in entries]  # A leading _ would hide one.
    place = {"loc": "upper left", "bbox_to_anchor": (1.02, 1)}
    axes.legend(entries.values(), names, ncols=math.ceil(len(names) / _LEGEND_ROWS), **place)
