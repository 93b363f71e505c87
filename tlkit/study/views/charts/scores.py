"""Charts of scores. Methods that did not finish every trial are left out of those that rank."""

import math

import numpy as np
from matplotlib import colormaps, ticker
from matplotlib.figure import Figure

from tlkit.study.records import Condition, Findings
from tlkit.study.views import wording
from tlkit.study.views.charts import marks
from tlkit.tables.text import printable


def ranking(results: Findings, condition: Condition) -> Figure | None:
    """Mean score, with the table's 95% interval if it has one."""
    if not (summaries := marks.complete(results, condition)):
        return None
    figure = Figure((5, 0.6 + 0.3 * len(summaries)))
    axes, baselines = figure.subplots(), {summary.baseline for summary in summaries}
    for row, summary in enumerate(summaries):
        colour = marks.GREY if summary.method in baselines else marks.BLUE
        score, bars = marks.value(results, summary), marks.bars(results, [summary])
        axes.errorbar([score], [row], xerr=bars, fmt="o", color=colour, capsize=2)
    keys = {"mean": marks.key(marker="o", color=marks.BLUE)}
    if baselines - {None}:
        keys["baseline"] = marks.key(marker="o", color=marks.GREY)
    if any(summary.interval for summary in summaries):
        keys["95% interval"] = marks.key(linestyle="-", color=marks.BLUE)
    marks.legend(axes, keys)
    axes.set_yticks(range(len(summaries)), list(map(marks.title, summaries)))
    axes.set(xlabel=marks.score_label(results), ylim=(len(summaries) - 0.5, -0.5))
    axes.grid(axis="x", alpha=0.3)
    return figure


def gain_by_task(results: Findings, condition: Condition) -> Figure | None:
    """Gain over the baseline on each task. Bold: its paired 95% interval excludes zero."""
    tasks, metric = wording.task_titles(results), results.metrics[0]
    found = {(r.method, r.task): r for r in results.tasks if r.condition == condition.name}
    summaries = wording.summaries_of(results, condition.name)
    summaries = [s for s in summaries if any(found[s.method, t].gain is not None for t in tasks)]
    if not summaries:
        return None
    cells = [[found[summary.method, task] for task in tasks] for summary in summaries]
    gains = np.array([[cell.gain for cell in row] for row in cells], float)
    if wording.in_ratios(metric, condition):  # As shares of the baselines' scores.
        own = np.array([[cell.scores.get(metric.name) for cell in row] for row in cells], float)
        theirs = np.abs(own - metric.sign * gains)
        gains = gains / np.where(theirs > 0, theirs, np.nan)
    metric = wording.gain_metric(metric, condition)
    gains *= wording.scale(metric)
    if np.isnan(gains).all():
        return None
    reach = min(np.nanmax(np.abs(gains)) or 1, 100 if metric.percentage else np.inf)
    figure = Figure((min(1.6 + 0.6 * len(tasks), 12), 0.6 + 0.35 * len(summaries)))
    axes = figure.subplots()
    colours = colormaps["RdBu"].with_extremes(bad="#cbd5e0")
    axes.pcolormesh(gains, cmap=colours, vmin=-reach, vmax=reach)
    axes.set_yticks(np.arange(len(summaries)) + 0.5, list(map(marks.title, summaries)))
    axes.set(ylim=(len(summaries), 0), xticks=[])
    if len(tasks) <= 80:
        names = list(map(printable, tasks.values()))
        axes.set_xticks(
            np.arange(len(tasks)) + 0.5, names, rotation=40, ha="right", rotation_mode="anchor"
        )
    unit = " %" if wording.in_ratios(results.metrics[0], condition) else ""
    figure.colorbar(axes.collections[0], label=f"gain{unit}", aspect=4 + 2 * len(summaries))
    if len(tasks) > 24:
        return figure
    for (row, column), gain in np.ndenumerate(gains):
        low, high = cells[row][column].gain_interval or (0, 0)
        text = "–" if math.isnan(gain) else f"{gain:+.1f}" if metric.percentage else f"{gain:+.2g}"
        colour, weight = (
            "white" if abs(gain) > 0.6 * reach else "black",
            "bold" if low * high > 0 else "normal",
        )
        axes.text(
            column + 0.5,
            row + 0.5,
            text,
            ha="center",
            va="center",
            size=8,
            color=colour,
            weight=weight,
        )
    return figure


def score_against_time(results: Findings, condition: Condition) -> Figure | None:
    """Mean score against the median time of a fit."""
    if not (summaries := marks.complete(results, condition)):
        return None
    figure = Figure((4.5, 2.6))
    axes = figure.subplots()
    times = [max(summary.fit_seconds or 0, 1e-6) for summary in summaries]
    points = {}
    for seconds, summary in zip(times, summaries, strict=True):
        score, look = marks.value(results, summary), marks.look(results, summary.method)
        [points[marks.title(summary)]] = axes.plot(seconds, score, linestyle="", **look)
    axes.set(xscale="log", xlabel="seconds to fit", ylabel=marks.score_label(results))
    axes.xaxis.set(
        major_formatter=ticker.StrMethodFormatter("{x:g}"), minor_formatter=ticker.NullFormatter()
    )
    axes.set_xlim(
        10 ** math.floor(math.log10(min(times) * 0.9)),
        10 ** math.ceil(math.log10(max(times) * 1.1)),
    )
    axes.grid(alpha=0.3)
    marks.legend(axes, points)
    return figure
