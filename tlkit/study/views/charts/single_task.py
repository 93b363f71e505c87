"""Charts that only a comparison with one task gets."""

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from tlkit.study.records import Findings
from tlkit.study.views.charts import marks
from tlkit.study.views.charts.marks import ACROSS, MOST_PANELS, panel_title
from tlkit.tables.text import printable

_MOST_NAMED = 20  # Classes.


def confusion_matrices(results: Findings) -> Figure | None:
    """For each true class (row), the percentage given each label (column), over all repeats."""
    close_up = results.close_up
    if close_up is None or not (summaries := marks.best(results, close_up.confusions)):
        return None
    figure, panels = marks.panels(len(summaries))
    names = [printable(name)[:14] for name in close_up.classes]
    for position, (axes, summary) in enumerate(zip(panels, summaries, strict=True)):
        counts = np.array(close_up.confusions[summary.method])
        shares = 100 * counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
        image = axes.imshow(shares, cmap="Blues", vmin=0, vmax=100, interpolation="none")
        axes.set(title=panel_title(summary), xticks=[], yticks=[], xlabel="predicted")
        axes.set_ylabel("true" * (position % ACROSS == 0))
        if len(names) > _MOST_NAMED:
            continue
        if position % ACROSS == 0:
            axes.set_yticks(range(len(names)), names, size=7)
        if position + ACROSS >= len(summaries):
            axes.set_xticks(
                range(len(names)), names, size=7, rotation=90 * any(len(n) > 2 for n in names)
            )
        for row, column in np.argwhere(shares >= (5 if len(names) <= 12 else np.inf)):
            share = shares[row, column]
            colour = "white" if share > 55 else "black"
            axes.text(column, row, f"{share:.0f}", ha="center", va="center", size=6.5, color=colour)
    figure.colorbar(
        image, panels[:ACROSS][-1].inset_axes((1.06, 0, 0.05, 1)), label="% of the class"
    )
    return figure


def embedding(results: Findings) -> Figure | None:
    """Target rows (dots) and source rows (crosses) by class, on their first two principal axes:
    as given, and in the space of each method that has one."""
    if (close_up := results.close_up) is None:
        return None
    views = {"before": close_up.before}
    for summary in marks.best(results, close_up.after)[: MOST_PANELS - 1]:
        views[panel_title(summary, "after ")] = close_up.after[summary.method]
    figure, panels = marks.panels(len(views))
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
    keys = {
        "target": marks.key(marker="o", color="black"),
        "source": marks.key(marker="x", color="black"),
    }
    for code, name in enumerate(close_up.classes if len(close_up.classes) <= _MOST_NAMED else ()):
        keys[f"class {name[:20]}"] = marks.key(marker="s", color=palette[code])
    marks.legend(panels[:ACROSS][-1], keys)
    return figure
