"""How scores follow the swept parameters of methods and datasets."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from tlkit.core.parameters import spell
from tlkit.study.records import Condition, Entry, Findings, Summary
from tlkit.study.views import wording
from tlkit.study.views.charts import marks
from tlkit.tables.text import printable


def sensitivity(results: Findings, condition: Condition) -> Figure | None:
    """Mean score as a method's parameter is swept, with its 95% interval. Where several are swept,
    each line holds the others fixed."""
    sweeps = [(grid, name) for grid in _grids(results, "solver") for name in grid[0].swept]
    if not (sweeps := sweeps[: marks.MOST_PANELS]):
        return None
    found = {s.method: s for s in wording.summaries_of(results, condition.name)}
    figure, panels = marks.panels(len(sweeps), (5.6, 3), across=2)
    figure.subplots_adjust(wspace=1)
    for axes, (grid, name) in zip(panels, sweeps, strict=True):
        lines: dict[str, list[Summary]] = {}
        for entry in grid:
            others = (f"{k}={spell(entry.parameters[k])}" for k in entry.swept if k != name)
            lines.setdefault(", ".join(others) or entry.family, []).append(found[entry.label])
        places, handles = _axis(axes, grid, name), {}
        for label, points in lines.items():
            heights = [marks.value(results, summary) for summary in points]
            bars = marks.bars(results, points)
            handles[label] = axes.errorbar(places, heights, bars, marker="o", capsize=2)
        baseline = next((found[e.label].baseline for e in grid if found[e.label].baseline), None)
        if baseline:
            height = marks.value(results, found[baseline])
            handles[marks.title(found[baseline])] = axes.axhline(height, color=marks.GREY, ls="--")
        axes.set_ylabel(marks.score_label(results))
        marks.legend(axes, handles)
    return figure


def heat_maps(results: Findings, condition: Condition) -> Figure | None:
    """Mean score for each two swept parameters of a method, averaged over any others."""
    grids = _grids(results, "solver")
    planes = [(grid, names) for grid in grids for names in itertools.combinations(grid[0].swept, 2)]
    if not (planes := planes[: marks.MOST_PANELS]):
        return None
    found = {s.method: s for s in wording.summaries_of(results, condition.name)}
    figure, panels = marks.panels(len(planes), (4.2, 3), across=3)
    figure.subplots_adjust(wspace=0.5)
    colours = "viridis" if results.metrics[0].higher_is_better else "viridis_r"
    for axes, (grid, names) in zip(panels, planes, strict=True):
        ticks = [_values(grid, name) for name in names]
        sums, counts = np.zeros((2, len(ticks[0]), len(ticks[1])))
        for entry in grid:
            cell = tuple(
                t.index(spell(entry.parameters[n])) for t, n in zip(ticks, names, strict=True)
            )
            sums[cell] += marks.value(results, found[entry.label])
            counts[cell] += 1
        image = axes.imshow(means := sums / counts, cmap=colours, origin="lower", aspect="auto")
        figure.colorbar(image, label=marks.score_label(results))
        axes.set_yticks(range(len(ticks[0])), list(map(printable, ticks[0])))
        axes.set_xticks(range(len(ticks[1])), list(map(printable, ticks[1])))
        axes.set(ylabel=names[0], xlabel=names[1], title=printable(grid[0].family))
        for row, column in np.argwhere(np.isfinite(means)) if means.size <= 64 else ():
            is_dark = sum(image.cmap(image.norm(means[row, column]))[:3]) < 1.4
            style = {"ha": "center", "va": "center", "color": "white" if is_dark else "black"}
            axes.text(column, row, f"{means[row, column]:.3g}", size=8, **style)
    return figure


def dataset_sweep(results: Findings, condition: Condition) -> Figure | None:
    """Mean score as a dataset's parameter is swept, averaged over any others."""
    sweeps = [(grid, name) for grid in _grids(results, "dataset") for name in grid[0].swept]
    summaries = marks.complete(results, condition)
    if not summaries or not (sweeps := sweeps[: marks.MOST_PANELS]):
        return None
    found = {(r.method, r.dataset): r for r in results.datasets if r.condition == condition.name}
    figure, panels = marks.panels(len(sweeps), (4.5, 3), across=2)
    handles = {}
    for axes, (grid, name) in zip(panels, sweeps, strict=True):
        places = _axis(axes, grid, name)
        for summary in summaries:
            scores: dict[str, list[float]] = {text: [] for text in _values(grid, name)}
            for entry in grid:
                result = found.get((summary.method, entry.label))
                height = marks.value(results, result) if result else np.nan
                scores[spell(entry.parameters[name])].append(height)
            heights, look = list(map(np.mean, scores.values())), marks.look(results, summary.method)
            [handles[marks.title(summary)]] = axes.plot(places, heights, **look)
        axes.set_ylabel(marks.score_label(results))
    marks.legend(panels[:2][-1], handles)
    return figure


def _grids(results: Findings, kind: str) -> list[list[Entry]]:
    grids: dict[str, list[Entry]] = {}
    for entry in results.entries_of(kind).values():
        if entry.swept:
            grids.setdefault(entry.family, []).append(entry)
    return [sorted(grid, key=lambda entry: _order(entry, grid)) for grid in grids.values()]


def _order(entry: Entry, grid: Sequence[Entry]) -> list[tuple[bool, Any]]:
    """Numbers by size, and then the other values as they were given."""
    keys = []
    for name in entry.swept:
        value, given = entry.parameters[name], [other.parameters[name] for other in grid]
        is_number = isinstance(value, int | float)
        keys.append((not is_number, value if is_number else given.index(value)))
    return keys


def _values(grid: Sequence[Entry], name: str) -> list[str]:
    return list(dict.fromkeys(spell(entry.parameters[name]) for entry in grid))


def _axis(axes: Any, grid: Sequence[Entry], name: str) -> range:
    """The values go at even steps, as a grid's are chosen to."""
    texts = _values(grid, name)
    axes.set_xticks(range(len(texts)), list(map(printable, texts)))
    axes.set_xlabel(printable(f"{grid[0].family}.{name}"))
    axes.grid(alpha=0.3)
    return range(len(texts))
