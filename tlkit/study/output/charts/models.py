"""Charts of the fitted models: how they converged, and how their answers meet the truth."""

from typing import Any

import numpy as np
from matplotlib import ticker
from matplotlib.figure import Figure

from tlkit.study.output import wording
from tlkit.study.output.charts import common
from tlkit.study.records import Findings
from tlkit.tables.text import printable

_FEWEST_IN_BIN = 5  # Rows. The accuracy of fewer is mostly noise.
_MOST_LINES, _MOST_SCATTERED = 8, 4  # Methods in one chart.


def convergence(results: Findings) -> Figure | None:
    """How the iterative methods converged, on the first split."""
    traces, by_series = results.details.traces, dict[str, list[Any]]()
    for summary in common.best(results, traces):
        for name in traces[summary.method]:
            by_series.setdefault(name, []).append(summary)
    if not (names := list(by_series)[: common.MOST_PANELS]):
        return None
    figure, panels = common.panels(len(names), (3.4, 2.6), across=3)
    figure.subplots_adjust(wspace=0.4)
    handles = {}
    for axes, name in zip(panels, names, strict=True):
        for summary in by_series[name]:
            look = common.look(results, summary.method) | {"markersize": 3, "markevery": 0.1}
            points = np.array(traces[summary.method][name])
            [handles[common.title(summary)]] = axes.plot(*points.T, **look)
        heights = np.concatenate([line.get_ydata() for line in axes.lines])
        if 0 < 1000 * heights.min() < heights.max():
            axes.set_yscale("log")
            axes.yaxis.set(major_formatter="{x:g}", minor_formatter=ticker.NullFormatter())
        axes.xaxis.set_major_locator(ticker.MaxNLocator(5, integer=True))
        axes.set(xlabel="iteration", ylabel=printable(name))
        axes.grid(alpha=0.3)
    common.legend(panels[:3][-1], handles)
    return figure


def reliability(results: Findings) -> Figure | None:
    """How often an answer is right, against the probability that its method gave it, over all
    scored rows. Below the diagonal a method is overconfident. ECE, the expected calibration error,
    is the mean gap in points."""
    bins = results.details.reliability
    if not (summaries := common.best(results, bins)[:_MOST_LINES]):
        return None
    figure, [axes] = common.panels(1, (3.6, 3.4))
    handles = {"calibrated": axes.plot([0, 100], [0, 100], color=common.GREY, ls="--", lw=0.8)[0]}
    for summary in summaries:
        confidence, right, rows = np.array(bins[summary.method]).T
        error, shown = (
            100 * np.average(abs(confidence - right), weights=rows),
            rows >= _FEWEST_IN_BIN,
        )
        look = common.look(results, summary.method) | {"markersize": 4, "clip_on": False}
        [line] = axes.plot(100 * confidence[shown], 100 * right[shown], **look)
        handles[f"{common.title(summary)} (ECE {error:.1f})"] = line
    axes.set(xlabel="confidence %", ylabel="accuracy %", xlim=(0, 100), ylim=(0, 100))
    axes.grid(alpha=0.3)
    common.legend(axes, handles)
    return figure


def predicted_against_true(results: Findings) -> Figure | None:
    """The best methods' predictions of the scored rows, on the first split of the first tasks."""
    return _scatters(results, "predicted", slope=1)


def residuals(results: Findings) -> Figure | None:
    """The same rows' errors: predicted minus true. A tilt or an offset is a bias that remains."""
    return _scatters(results, "predicted − true", slope=0)


def _scatters(results: Findings, label: str, slope: int) -> Figure | None:
    samples, titles = results.details.values, wording.task_titles(results)
    drawn = {method for sample in samples for method in sample.predictions}
    if not (summaries := common.best(results, drawn)):
        return None
    solvers, rest = results.entries_of("solver"), summaries[_MOST_SCATTERED - 1 :]
    unadapted = [s for s in rest if solvers[s.method].is_baseline and not s.used_target_labels][:1]
    summaries = summaries[: _MOST_SCATTERED - len(unadapted)] + unadapted
    figure, panels = common.panels(len(samples) * len(summaries), (2.7, 2.7), len(summaries))
    figure.subplots_adjust(hspace=0.45, wspace=0.4)
    for row, sample in enumerate(samples):
        truth, beside = np.array(sample.truth), panels[row * len(summaries) :][: len(summaries)]
        for axes, summary in zip(beside, summaries, strict=True):
            if summary.method in sample.predictions:
                heights = sample.predictions[summary.method] - (1 - slope) * truth
                look = common.look(results, summary.method)
                axes.plot(truth, heights, ls="", markersize=2.5, alpha=0.6, **look)
            ends = np.array([truth.min(), truth.max()])
            axes.plot(ends, slope * ends, color=common.GREY, ls="--", lw=0.8)
            axes.set(
                xlabel=printable(f"true {sample.output}"),
                title="" if row else common.panel_title(summary),
            )
        beside[0].set_ylabel(f"{printable(titles.get(sample.task, ''))}\n{label}")
    handles = {common.title(s): common.key(**common.look(results, s.method)) for s in summaries}
    handles["no error"] = common.key(color=common.GREY, linestyle="--")
    common.legend(panels[len(summaries) - 1], handles)
    return figure
