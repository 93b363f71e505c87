"""Charts of scores and ranks, and of how they follow swept parameters.

Each function draws one, and its docstring is the caption. Methods that did not finish every trial
are left out of those that rank.
"""

import functools
import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps, ticker
from matplotlib.figure import Figure

from tlkit.core.parameters import spell
from tlkit.study.output import drawing, wording
from tlkit.study.records import Condition, Entry, Findings, Summary
from tlkit.tables.text import printable

_MOST_NAMED_TASKS, _MOST_NUMBERED_TASKS = 80, 24  # Beyond these, names and numbers would overlap.
_MOST_CELLS = 64  # Of a heat map that has room for its numbers.


def ranking(results: Findings, condition: Condition) -> Figure | None:
    """Mean score, with the 95% interval that the ranking table gives."""
    if not (summaries := drawing.complete(results, condition)):
        return None
    figure = Figure((5, 0.6 + 0.3 * len(summaries)))
    axes, baselines = figure.subplots(), {summary.baseline for summary in summaries}
    hollow = {"color": drawing.GREY, "markerfacecolor": "white"}
    for row, summary in enumerate(summaries):
        look: Any = hollow if summary.method in baselines else {"color": drawing.BLUE}
        score, bars = drawing.value(results, summary), drawing.bars(results, [summary])
        axes.errorbar([score], [row], xerr=bars, fmt="o", capsize=2, **look)
    keys = {"mean": drawing.key(marker="o", color=drawing.BLUE)}
    if baselines - {None}:
        keys["baseline"] = drawing.key(marker="o", **hollow)
    if any(summary.interval for summary in summaries):
        keys["95% interval"] = drawing.key(linestyle="-", color=drawing.BLUE)
    drawing.legend(axes, keys)
    drawing.set_ticks(axes.yaxis, list(map(drawing.title, summaries)))
    axes.set(xlabel=drawing.score_label(results), ylim=(len(summaries) - 0.5, -0.5))
    axes.grid(axis="x", alpha=0.3)
    return figure


def gain_by_task(results: Findings, condition: Condition) -> Figure | None:
    """Gain over the baseline on each task, or on each dataset if the tasks are many. Bold: a task's
    paired 95% interval excludes zero."""
    tasks, metric = wording.task_titles(results), results.metrics[0]
    found: Mapping[Any, Mapping[str, Any]] = results.by_task(condition.name)
    columns = [found[task] for task in tasks]
    names = list(tasks.values())
    if len(tasks) > _MOST_NAMED_TASKS and (found := results.by_dataset(condition.name)):
        names, columns = list(found), list(found.values())
    if not (summaries := [s for s in results.summaries(condition.name) if s.baseline]):
        return None
    cells = [[column[summary.method] for column in columns] for summary in summaries]
    own, theirs = (
        np.array([[drawing.value(results, column[m]) for column in columns] for m in methods])
        for methods in ([s.method for s in summaries], [s.baseline or "" for s in summaries])
    )
    gains = metric.sign * (own - theirs) / wording.scale(metric)
    if wording.in_ratios(metric, condition):  # As shares of the baselines' scores.
        gains /= np.where(theirs != 0, abs(theirs), np.nan)
    metric = wording.gain_metric(metric, condition)
    gains *= wording.scale(metric)
    if np.isnan(gains).all():
        return None
    reach = min(np.nanmax(np.abs(gains)) or 1, 100 if metric.percentage else np.inf)
    figure = Figure((min(1.6 + 0.6 * len(names), 12), 0.6 + 0.35 * len(summaries)))
    axes = figure.subplots()
    colours = colormaps["RdBu"].with_extremes(bad="#cbd5e0")
    axes.pcolormesh(gains, cmap=colours, vmin=-reach, vmax=reach)
    drawing.set_ticks(axes.yaxis, list(map(drawing.title, summaries)), 0.5)
    axes.set(ylim=(len(summaries), 0), xticks=[])
    if len(names) <= _MOST_NAMED_TASKS:
        slant = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
        drawing.set_ticks(axes.xaxis, names, 0.5, **slant)
    unit = " %" if wording.in_ratios(results.metrics[0], condition) else ""
    figure.colorbar(axes.collections[0], label=f"gain{unit}", aspect=4 + 2 * len(summaries))
    if len(names) > _MOST_NUMBERED_TASKS:
        return figure
    for (row, column), gain in np.ndenumerate(gains):
        low, high = getattr(cells[row][column], "gain_interval", None) or (0, 0)
        text = "–" if math.isnan(gain) else f"{gain:+.1f}" if metric.percentage else f"{gain:+.2g}"
        is_dark, weight = abs(gain) > 0.6 * reach, "bold" if low * high > 0 else "normal"
        drawing.write_in_cell(axes, column + 0.5, row + 0.5, text, is_dark, size=8, weight=weight)
    return figure


def score_against_time(results: Findings, condition: Condition) -> Figure | None:
    """Mean score against the median time of a fit."""
    if not (summaries := drawing.complete(results, condition)):
        return None
    figure = Figure((4.5, 2.6))
    axes = figure.subplots()
    times = [max(summary.fit_seconds or 0, 1e-6) for summary in summaries]
    points = {}
    for seconds, summary in zip(times, summaries, strict=True):
        score, look = drawing.value(results, summary), drawing.look(results, summary.method)
        [points[drawing.title(summary)]] = axes.plot(seconds, score, linestyle="", **look)
    axes.set(xscale="log", xlabel="seconds to fit", ylabel=drawing.score_label(results))
    axes.xaxis.set(major_formatter="{x:g}", minor_locator=ticker.NullLocator())
    powers = math.floor(math.log10(min(times) * 0.9)), math.ceil(math.log10(max(times) * 1.1))
    axes.set_xlim(10 ** powers[0], 10 ** powers[1])
    axes.grid(alpha=0.3)
    drawing.legend(axes, points)
    return figure


def critical_difference(results: Findings, condition: Condition) -> Figure | None:
    """Mean rank over tasks or datasets; 1 is best. Bars join methods that do not differ
    significantly by Nemenyi's test at 5%."""
    summaries = sorted(drawing.complete(results, condition), key=lambda summary: summary.rank or 0)
    if len(summaries) < 2 or condition.units < 2 or results.estimated:
        return None
    ranks, size = [summary.rank or 0 for summary in summaries], len(summaries)
    reach, half = condition.critical_difference, (size + 1) // 2
    bars = _cliques(ranks, reach) if reach else []
    top = 0.4 * len(bars) + 0.8
    figure = Figure((4, 0.25 * (top + half) + 0.4))
    axes = figure.subplots()
    line = functools.partial(axes.plot, clip_on=False)
    for position, (summary, rank) in enumerate(zip(summaries, ranks, strict=True)):
        if position < half:
            depth, edge, align = top + position, 0.8, "right"
        else:
            depth, edge, align = top + size - 1 - position, size + 0.2, "left"
        line([rank, rank, edge], [0, depth, depth], color=drawing.GREY, linewidth=0.8)
        name = f"\xa0{drawing.title(summary)} ({rank:.1f})\xa0"
        axes.text(edge, depth, name, ha=align, va="center")
    for level, (first, last) in enumerate(bars, start=1):
        line([first - 0.03, last + 0.03], [0.4 * level] * 2, color=drawing.BLUE, linewidth=3)
    verdict = f"critical difference {reach:.2f}" if reach else f"too few {condition.unit}s to test"
    axes.set(xlim=(1, size), ylim=(top + half - 0.5, 0), yticks=[], title=f"mean rank; {verdict}")
    axes.xaxis.set(ticks_position="top", major_locator=ticker.MaxNLocator(integer=True))
    axes.spines[["left", "bottom"]].set_visible(False)
    axes.spines["top"].set_visible(True)
    key = drawing.key(linestyle="-", color=drawing.BLUE if bars else drawing.GREY, linewidth=2)
    meaning = "no significant difference" if bars else "mean rank"
    axes.legend([key], [meaning], loc="upper center", bbox_to_anchor=(0.5, 0))
    return figure


def _cliques(ranks: Sequence[float], reach: float) -> list[tuple[float, float]]:
    """The longest runs of sorted ranks that lie within `reach` of each other."""
    first_of: dict[int, int] = {}
    for first, rank in enumerate(ranks):
        last = max(position for position, other in enumerate(ranks) if other - rank <= reach)
        first_of.setdefault(last, first)
    return [(ranks[first], ranks[last]) for last, first in first_of.items() if first < last]


def learning_curves(results: Findings) -> Figure | None:
    """Mean score, with its 95% interval, as the protocol's parameters are swept."""
    conditions = results.conditions
    if len(conditions) < 2:
        return None
    values = {
        key: [*dict.fromkeys(str(c.parameters[key]) for c in conditions)]
        for key in conditions[0].parameters
    }
    along = max(values, key=lambda key: len(values[key]))
    panels: dict[str, list[Condition]] = {}
    for c in conditions:
        others = (f"{k}={v}" for k, v in c.parameters.items() if k != along and len(values[k]) > 1)
        panels.setdefault(", ".join(others), []).append(c)
    found = {(s.method, s.condition): s for s in results.summary}
    methods = results.summaries(conditions[-1].name)
    figure = Figure((min(4.5 * len(panels), 11), 3.2))
    [row] = figure.subplots(1, len(panels), sharey=True, squeeze=False)
    for axes, (name, panel) in zip(row, panels.items(), strict=True):
        lines = {}
        for method in methods:
            points = [found[method.method, condition.name] for condition in panel]
            look = drawing.look(results, method.method)
            lines[drawing.title(method)] = drawing.curve(axes, results, points, **look)
        drawing.set_ticks(axes.xaxis, [str(c.parameters[along]) for c in panel])
        axes.set(xlabel=along, title=printable(name))
        axes.grid(alpha=0.3)
    figure.axes[0].set_ylabel(drawing.score_label(results))
    drawing.legend(axes, lines)
    return figure


def sensitivity(results: Findings, condition: Condition) -> Figure | None:
    """Mean score as a method's parameter is swept, with its 95% interval. Where several are swept,
    each line holds the others fixed."""
    sweeps = [(grid, name) for grid in _grids(results, "solver") for name in grid[0].swept]
    if not (sweeps := sweeps[: drawing.MOST_PANELS]):
        return None
    found = {s.method: s for s in results.summaries(condition.name)}
    figure, panels = drawing.panels(len(sweeps), (5.6, 3), across=2)
    figure.subplots_adjust(wspace=1)
    for axes, (grid, name) in zip(panels, sweeps, strict=True):
        lines: dict[str, list[Summary]] = {}
        for entry in grid:
            others = (f"{k}={spell(entry.parameters[k])}" for k in entry.swept if k != name)
            lines.setdefault(", ".join(others) or entry.family, []).append(found[entry.label])
        _label_axis(axes, grid, name)
        handles = {
            k: drawing.curve(axes, results, points, marker="o") for k, points in lines.items()
        }
        baseline = next((found[e.label].baseline for e in grid if found[e.label].baseline), None)
        if baseline:
            height = drawing.value(results, found[baseline])
            handles[drawing.title(found[baseline])] = axes.axhline(
                height, color=drawing.GREY, ls="--"
            )
        axes.set_ylabel(drawing.score_label(results))
        drawing.legend(axes, handles)
    return figure


def heat_maps(results: Findings, condition: Condition) -> Figure | None:
    """Mean score for each two swept parameters of a method, averaged over any others."""
    grids = _grids(results, "solver")
    planes = [(grid, names) for grid in grids for names in itertools.combinations(grid[0].swept, 2)]
    if not (planes := planes[: drawing.MOST_PANELS]):
        return None
    found = {s.method: s for s in results.summaries(condition.name)}
    figure, panels = drawing.panels(len(planes), (4.2, 3), across=3)
    figure.subplots_adjust(wspace=0.5)
    colours = "viridis" if results.metrics[0].higher_is_better else "viridis_r"
    for axes, (grid, names) in zip(panels, planes, strict=True):
        ticks = [_values(grid, name) for name in names]
        sums, counts = np.zeros((2, len(ticks[0]), len(ticks[1])))
        for entry in grid:
            cell = tuple(
                t.index(spell(entry.parameters[n])) for t, n in zip(ticks, names, strict=True)
            )
            sums[cell] += drawing.value(results, found[entry.label])
            counts[cell] += 1
        image = axes.imshow(means := sums / counts, cmap=colours, origin="lower", aspect="auto")
        figure.colorbar(image, label=drawing.score_label(results))
        drawing.set_ticks(axes.yaxis, ticks[0])
        drawing.set_ticks(axes.xaxis, ticks[1])
        axes.set(ylabel=names[0], xlabel=names[1], title=printable(grid[0].family))
        for row, column in np.argwhere(np.isfinite(means)) if means.size <= _MOST_CELLS else ():
            is_dark = sum(image.cmap(image.norm(means[row, column]))[:3]) < 1.4
            drawing.write_in_cell(axes, column, row, f"{means[row, column]:.3g}", is_dark, size=8)
    return figure


def dataset_sweep(results: Findings, condition: Condition) -> Figure | None:
    """Mean score as a dataset's parameter is swept, averaged over any others."""
    sweeps = [(grid, name) for grid in _grids(results, "dataset") for name in grid[0].swept]
    summaries = drawing.complete(results, condition)
    if not summaries or not (sweeps := sweeps[: drawing.MOST_PANELS]):
        return None
    found = results.by_dataset(condition.name)
    figure, panels = drawing.panels(len(sweeps), (4.5, 3), across=2)
    handles = {}
    for axes, (grid, name) in zip(panels, sweeps, strict=True):
        _label_axis(axes, grid, name)
        for summary in summaries:
            scores: dict[str, list[float]] = {text: [] for text in _values(grid, name)}
            for entry in grid:
                result = found.get(entry.label, {}).get(summary.method)
                height = drawing.value(results, result) if result else np.nan
                scores[spell(entry.parameters[name])].append(height)
            heights, look = (
                list(map(np.mean, scores.values())),
                drawing.look(results, summary.method),
            )
            [handles[drawing.title(summary)]] = axes.plot(heights, **look)
        axes.set_ylabel(drawing.score_label(results))
    drawing.legend(panels[:2][-1], handles)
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


def _label_axis(axes: Any, grid: Sequence[Entry], name: str) -> None:
    """The values go at even steps, as a grid's are chosen to."""
    drawing.set_ticks(axes.xaxis, _values(grid, name))
    axes.set_xlabel(printable(f"{grid[0].family}.{name}"))
    axes.grid(alpha=0.3)
