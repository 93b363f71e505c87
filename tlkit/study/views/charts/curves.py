"""Learning curves, with a panel for each setting of any further swept parameter."""

from matplotlib.figure import Figure

from tlkit.study.records import Condition, Findings
from tlkit.study.views import wording
from tlkit.study.views.charts import marks
from tlkit.tables.text import printable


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
    methods = wording.summaries_of(results, conditions[-1].name)
    figure = Figure((min(4.5 * len(panels), 11), 3.2))
    for axes, (name, panel) in zip(
        figure.subplots(1, len(panels), sharey=True, squeeze=False)[0], panels.items(), strict=True
    ):
        lines = {}
        for method in methods:
            points = [found[method.method, condition.name] for condition in panel]
            heights, bars = [marks.value(results, s) for s in points], marks.bars(results, points)
            look = marks.look(results, method.method)
            lines[marks.title(method)] = axes.errorbar(
                range(len(panel)), heights, bars, capsize=2, **look
            )
        axes.set_xticks(range(len(panel)), [printable(str(c.parameters[along])) for c in panel])
        axes.set(xlabel=along, title=printable(name))
        axes.grid(alpha=0.3)
    figure.axes[0].set_ylabel(marks.score_label(results))
    marks.legend(axes, lines)
    return figure
