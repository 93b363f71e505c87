"""Charts of the fitted models: how they converged, and how their answers meet the truth.

Each function draws one, and its docstring is the caption.
"""

from typing import Any

import numpy as np
from matplotlib import colormaps, ticker
from matplotlib.figure import Figure

from tlkit.study.output import drawing, wording
from tlkit.study.output.drawing import ACROSS, MOST_PANELS, panel_title
from tlkit.study.records import Findings
from tlkit.tables.text import printable

_FEWEST_IN_BIN = 5  # Rows. The accuracy of fewer is mostly noise.
_MOST_LINES, _MOST_SCATTERED = 8, 4  # Methods in one chart.
_MOST_NAMED, _MOST_NUMBERED = 20, 12  # Classes, beyond which names and numbers would overlap.


def convergence(results: Findings) -> Figure | None:
    """How the iterative methods converged, on the first split."""
    traces, by_series = results.details.traces, dict[str, list[Any]]()
    for summary in drawing.best(results, traces):
        for name in traces[summary.method]:
            by_series.setdefault(name, []).append(summary)
    if not (names := list(by_series)[: drawing.MOST_PANELS]):
        return None
    figure, panels = drawing.panels(len(names), (3.4, 2.6), across=3)
    figure.subplots_adjust(wspace=0.4)
    handles = {}
    for axes, name in zip(panels, names, strict=True):
        for summary in by_series[name]:
            look = drawing.look(results, summary.method) | {"markersize": 3, "markevery": 0.1}
            points = np.array(traces[summary.method][name])
            [handles[drawing.title(summary)]] = axes.plot(*points.T, **look)
        heights = np.concatenate([line.get_ydata() for line in axes.lines])
        if 0 < 1000 * heights.min() < heights.max():
            axes.set_yscale("log")
            axes.yaxis.set(major_formatter="{x:g}", minor_formatter=ticker.NullFormatter())
        axes.xaxis.set_major_locator(ticker.MaxNLocator(5, integer=True))
        axes.set(xlabel="iteration", ylabel=printable(name))
        axes.grid(alpha=0.3)
    drawing.legend(panels[:3][-1], handles)
    return figure


def reliability(results: Findings) -> Figure | None:
    """How often an answer is right, against the probability that its method gave it, over all
    scored rows. Below the diagonal a method is overconfident. ECE, the expected calibration error,
    is the mean gap in points."""
    bins = results.details.reliability
    if not (summaries := drawing.best(results, bins)[:_MOST_LINES]):
        return None
    figure, [axes] = drawing.panels(1, (3.6, 3.4))
    handles = {"calibrated": axes.plot([0, 100], [0, 100], color=drawing.GREY, ls="--", lw=0.8)[0]}
    for summary in summaries:
        confidence, right, rows = np.array(bins[summary.method]).T
        error, shown = (
            100 * np.average(abs(confidence - right), weights=rows),
            rows >= _FEWEST_IN_BIN,
        )
        look = drawing.look(results, summary.method) | {"markersize": 4, "clip_on": False}
        [line] = axes.plot(100 * confidence[shown], 100 * right[shown], **look)
        handles[f"{drawing.title(summary)} (ECE {error:.1f})"] = line
    axes.set(xlabel="confidence %", ylabel="accuracy %", xlim=(0, 100), ylim=(0, 100))
    axes.grid(alpha=0.3)
    drawing.legend(axes, handles)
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
    if not (summaries := drawing.best(results, drawn)):
        return None
    solvers, rest = results.entries_of("solver"), summaries[_MOST_SCATTERED - 1 :]
    unadapted = [s for s in rest if solvers[s.method].is_baseline and not s.used_target_labels][:1]
    summaries = summaries[: _MOST_SCATTERED - len(unadapted)] + unadapted
    figure, panels = drawing.panels(len(samples) * len(summaries), (2.7, 2.7), len(summaries))
    figure.subplots_adjust(hspace=0.45, wspace=0.4)
    for row, sample in enumerate(samples):
        truth, beside = np.array(sample.truth), panels[row * len(summaries) :][: len(summaries)]
        for axes, summary in zip(beside, summaries, strict=True):
            if summary.method in sample.predictions:
                heights = sample.predictions[summary.method] - (1 - slope) * truth
                look = drawing.look(results, summary.method)
                axes.plot(truth, heights, ls="", markersize=2.5, alpha=0.6, **look)
            ends = np.array([truth.min(), truth.max()])
            axes.plot(ends, slope * ends, color=drawing.GREY, ls="--", lw=0.8)
            axes.set(
                xlabel=printable(f"true {sample.output}"),
                title="" if row else drawing.panel_title(summary),
            )
        beside[0].set_ylabel(f"{printable(titles.get(sample.task, ''))}\n{label}")
    handles = {drawing.title(s): drawing.key(**drawing.look(results, s.method)) for s in summaries}
    handles["no error"] = drawing.key(color=drawing.GREY, linestyle="--")
    drawing.legend(panels[len(summaries) - 1], handles)
    return figure


def confusion_matrices(results: Findings) -> Figure | None:
    """For each true class (row), the percentage given each label (column), over all repeats."""
    close_up = results.close_up
    if close_up is None or not (summaries := drawing.best(results, close_up.confusions)):
        return None
    figure, panels = drawing.panels(len(summaries))
    names = [printable(name)[:14] for name in close_up.classes]
    for position, (axes, summary) in enumerate(zip(panels, summaries, strict=True)):
        counts = np.array(close_up.confusions[summary.method])
        shares = 100 * counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
        image = axes.imshow(shares, cmap="Blues", vmin=0, vmax=100, interpolation="none")
        axes.set(title=panel_title(summary), xticks=[], yticks=[], xlabel="predicted")
        axes.set_ylabel("" if position % ACROSS else "true")
        if len(names) > _MOST_NAMED:
            continue
        if position % ACROSS == 0:
            drawing.set_ticks(axes.yaxis, names, size=7)
        if position + ACROSS >= len(summaries):
            rotation = 90 if max(map(len, names)) > 2 else 0
            drawing.set_ticks(axes.xaxis, names, size=7, rotation=rotation)
        for row, column in np.argwhere(shares >= 5) if len(names) <= _MOST_NUMBERED else ():
            share = shares[row, column]
            drawing.write_in_cell(axes, column, row, f"{share:.0f}", share > 55, size=6.5)
    beside = panels[:ACROSS][-1].inset_axes((1.06, 0, 0.05, 1))
    figure.colorbar(image, beside, label="% of the class")
    return figure


def embedding(results: Findings) -> Figure | None:
    """Target rows (dots) and source rows (crosses) by class, on their first two principal axes:
    as given, and in the space of each method that has one."""
    if (close_up := results.close_up) is None:
        return None
    spaces = {"before": close_up.before}
    for summary in drawing.best(results, close_up.after)[: MOST_PANELS - 1]:
        spaces[panel_title(summary, "after ")] = close_up.after[summary.method]
    figure, panels = drawing.panels(len(spaces))
    palette = [*colormaps["tab10"](range(10)), *colormaps["tab20b"](range(20))]
    target, source = np.array(close_up.target_codes), np.array(close_up.source_codes)

    def draw(axes: Any, points: Any, codes: Any, marker: str, **style: Any) -> None:
        for code in np.unique(codes) if len(points) else ():
            colour = (
                "0.2" if code < 0 else palette[code % len(palette)]
            )  # Unlabelled rows are grey.
            axes.plot(*points[codes == code].T, marker, color=colour, **style)

    for axes, (name, listed) in zip(panels, spaces.items(), strict=True):
        points = np.array(listed)
        draw(
            axes, points[len(target) :], source, "x", markersize=3, alpha=0.45, markeredgewidth=0.7
        )
        draw(axes, points[: len(target)], target, "o", markersize=2)
        axes.set(title=name, xticks=[], yticks=[])
    keys = {
        "target": drawing.key(marker="o", color="black"),
        "source": drawing.key(marker="x", color="black"),
    }
    for code, name in enumerate(close_up.classes if len(close_up.classes) <= _MOST_NAMED else ()):
        keys[f"class {name[:20]}"] = drawing.key(marker="s", color=palette[code])
    drawing.legend(panels[:ACROSS][-1], keys)
    return figure
