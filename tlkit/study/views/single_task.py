"""Charts that only a comparison with one task gets."""

import math
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from tlkit.study.results import Results, Summary
from tlkit.study.views import wording
from tlkit.study.views.marks import title
from tlkit.tables.text import printable

_MOST_PANELS, _ACROSS = 12, 4


def confusion_matrices(results: Results) -> Figure | None:
    """For each true class (row), the percentage given each label (column), over all repeats."""
    close_up = results.close_up
    if close_up is None or not (summaries := _best(results, close_up.confusions)):
        return None
    figure, panels = _panels(len(summaries))
    names = [printable(name)[:14] for name in close_up.classes]
    for position, (axes, summary) in enumerate(zip(panels, summaries, strict=True)):
        counts = np.array(close_up.confusions[summary.method])
        shares = 100 * counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=100, interpolation="none")
        axes.set(title=title(summary), xticks=[], yticks=[])
        if len(names) > 20:
            continue
        if position % _ACROSS == 0:
            axes.set_yticks(range(len(names)), names, size=7)
        if position + _ACROSS >= len(summaries):
            axes.set_xticks(
                range(len(names)), names, size=7, rotation=90 * any(len(n) > 2 for n in names)
            )
        for row, column in np.argwhere(shares >= (5 if len(names) <= 12 else np.inf)):
            share = shares[row, column]
            colour = "white" if share > 55 else "black"
            axes.text(column, row, f"{share:.0f}", ha="center", va="center", size=6.5, color=colour)
    return figure


def embedding(results: Results) -> Figure | None:
    """Target rows (dots) and source rows (crosses) by class, on their first two principal axes:
    as given, and in the space of each method that has one."""
    if (close_up := results.close_up) is None:
        return None
    views = {"before": close_up.before}
    for summary in _best(results, close_up.after)[: _MOST_PANELS - 1]:
        views[f"after {title(summary)}"] = close_up.after[summary.method]
    figure, panels = _panels(len(views))
    palette = np.array([*colormaps["tab10"].colors, *colormaps["tab20b"].colors, (0.2, 0.2, 0.2)])  # type: ignore[attr-defined]
    target, source = (
        np.where(c < 0, -1, c % 30)
        for c in map(np.array, (close_up.target_codes, close_up.source_codes))
    )
    for axes, (name, listed) in zip(panels, views.items(), strict=True):
        points = np.array(listed)
        for code in np.unique(source) if len(points) > len(target) else ():
            rows = points[len(target) :][source == code]
            axes.plot(
                *rows.T, "x", color=palette[code], markersize=3, alpha=0.45, markeredgewidth=0.7
            )
        for code in np.unique(target):
            axes.plot(
                *points[: len(target)][target == code].T, "o", color=palette[code], markersize=2
            )
        axes.set(title=name, xticks=[], yticks=[])
    return figure


def _best(results: Results, available: Any) -> list[Summary]:
    summaries = wording.summaries_of(results, results.conditions[-1].name)
    return [summary for summary in summaries if summary.method in available][:_MOST_PANELS]


def _panels(count: int) -> tuple[Figure, list[Any]]:
    across, down = min(count, _ACROSS), math.ceil(count / _ACROSS)
    figure = Figure((3 * across, 3 * down))
    return figure, [figure.add_subplot(down, across, position + 1) for position in range(count)]
