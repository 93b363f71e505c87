"""A comparison's figures, and saving them. Only this needs matplotlib."""

import contextlib
import functools
import io
import itertools
import math
import re
import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from operator import attrgetter, itemgetter
from pathlib import Path
from typing import IO, Any

import attrs
import numpy as np

from tlkit.core.component import spell
from tlkit.core.errors import InputError, optional_import, unknown
from tlkit.store.atomic import replacing
from tlkit.study.records import Condition, Entry, Findings, Summary, grouped, unique
from tlkit.study.tables import View, assignments, method_title, scale, slug
from tlkit.tables.text import printable

with optional_import("matplotlib", "draw figures"):
    import matplotlib
    from matplotlib import colormaps, ticker
    from matplotlib.figure import Figure

_FORMATS = "svg", "pdf", "png"
_STYLE: Any = {
    "text.parse_math": False,
    "text.usetex": False,  # Names are text, whatever they hold.
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "grid.alpha": 0.3,
    "legend.frameon": False,
    "svg.hashsalt": "tlkit",  # The same results give the same file.
    "pdf.fonttype": 42,  # TrueType, which publishers ask for.
}
_BLUE, _GREY = "#2b6cb0", "#718096"
_COLOURS = *(f"C{n}" for n in range(10)), "black", "navy", "darkred", "darkgreen", "gold", "indigo"
_MARKERS = "os^Dv<>PX"
_GUIDE: Any = {"color": _GREY, "linestyle": "--", "linewidth": 0.8}
_CELLS: Any = {"aspect": "auto", "interpolation": "none"}
_MOST_PANELS, _ACROSS = 16, 4
_LONGEST_TITLE, _LEGEND_ROWS = 26, 14
_FEWEST_IN_BIN = 5  # Rows. The accuracy of fewer is mostly noise.
_MOST_LINES, _MOST_SCATTERED = 8, 4  # Methods in one chart.
_MOST_NAMED, _MOST_NUMBERED = 20, 12  # Classes, beyond which names and numbers would overlap.
_MOST_NAMED_TASKS, _MOST_NUMBERED_TASKS = 80, 24  # Beyond these, names and numbers would overlap.
_MOST_CELLS = 64  # Of a heat map that has room for its numbers.


@attrs.frozen
class Drawing:
    name: str
    caption: str
    condition: str | None
    figure: Figure


def figures(results: Findings) -> list[Drawing]:
    drawings, uses = [], Counter[str]()
    views: list[tuple[_Charts, str | None]] = [(_StudyCharts(results), None)]
    views += [(_ConditionCharts(results, c), c.name) for c in results.conditions]
    with _styled():
        for view, condition in views:
            for name, chart in vars(type(view)).items():
                if not name.startswith("_") and (figure := view.drawn(chart)).axes:
                    title = unique(slug(f"{name} {condition or ''}"), uses)
                    drawings.append(Drawing(title, chart.__doc__ or "", condition, figure))
    return drawings


def as_svg(figure: Figure) -> str:
    """An element for a web page, whose text can be searched."""
    text = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        _save(figure, text, "svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return text.getvalue()[text.getvalue().index("<svg") :]


def save_figures(results: Findings, folder: Path, format: str) -> list[Path]:
    if format not in _FORMATS:
        raise unknown("figure format", format, _FORMATS)
    try:
        folder.mkdir(exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write {folder}: {error.strerror}.") from None
    paths = []
    for drawing in figures(results):
        paths.append(folder / f"{drawing.name}.{format}")
        with replacing(paths[-1]) as file:
            _save(drawing.figure, file, format, dpi=200)
    return paths


def _save(figure: Figure, file: IO[Any], format: str, **options: Any) -> None:
    with _styled():  # With bbox_inches="tight", it would draw the figure twice.
        box = figure.get_tightbbox().padded(0.1)
        figure.savefig(file, format=format, bbox_inches=box, **options)


@contextlib.contextmanager
def _styled() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # About glyphs, and room for long names.
        yield


class _Charts(View):
    """Each public method of a subclass draws a figure, unless it has nothing to show.

    Its docstring is the caption, and the marks that it labels make the legend.
    """

    def __init__(self, results: Findings, condition: Condition | None = None) -> None:
        super().__init__(results, condition)
        self.ranked = [summary for summary in self.summaries if summary.complete]
        self.score_label = printable(self.metric_title(self.metric))
        self._lines = {method: position for position, method in enumerate(self.solvers)}

    def drawn(self, chart: Callable[[Any], None]) -> Figure:
        self.figure = figure = Figure()
        chart(self)
        marks: dict[str, Any] = {}
        for handles, labels in (axes.get_legend_handles_labels() for axes in figure.axes):
            marks |= zip(labels, handles, strict=True)
        if marks:  # To the right of the top row.
            last = max(figure.axes, key=lambda axes: tuple(axes.get_position().max))
            place: Any = {"loc": "upper left", "bbox_to_anchor": (1.02, 1)}
            last.legend(marks.values(), marks, ncols=math.ceil(len(marks) / _LEGEND_ROWS), **place)
        return figure

    def panels(self, items: Iterable[Any], size: Any = (3, 3), across: int = _ACROSS) -> list[Any]:
        """The first few items, each after its own axes."""
        if not (shown := list(items)[:_MOST_PANELS]):
            return []
        across, down = min(len(shown), across), math.ceil(len(shown) / across)
        self.figure.set_size_inches(size[0] * across, size[1] * down)
        self.figure.subplots_adjust(hspace=0.5, wspace=0.4)
        return [(self.figure.add_subplot(down, across, n + 1), it) for n, it in enumerate(shown)]

    def whole(self, width: float, height: float) -> Any:
        self.figure.set_size_inches(width, height)
        return self.figure.subplots()

    def value(self, result: Any) -> float:
        value = result.scores.get(self.metric.name) if result and result.complete else None
        return math.nan if value is None else scale(self.metric) * value

    def reach(self, result: Any) -> list[float]:
        """How far a summary's headline interval reaches below its score, and above."""
        ends = (result.paired_interval or result.interval) if isinstance(result, Summary) else None
        return [abs(scale(self.metric) * end - self.value(result)) for end in ends or ()] or [0, 0]

    def title(self, name: str) -> str:
        """Of a method, or of some other line."""
        return printable(method_title(self.summary_of[name]) if name in self.summary_of else name)

    def look(self, name: str, **style: Any) -> dict[str, Any]:
        """A method has one colour and one marker in every chart."""
        n = self._lines.setdefault(name, len(self._lines))
        usual = {"color": _COLOURS[n % len(_COLOURS)], "marker": _MARKERS[n % len(_MARKERS)]}
        label = re.sub("^_", " _", self.title(name))  # A legend would leave it out.
        return {**usual, "label": label, **style}

    def curves(self, points: Iterable[tuple[tuple[str, str], str, str, Any]]) -> None:
        """A point has its panel's axis and title, its line, its tick, and a result.

        Ticks go at even steps, as a grid's values are chosen to. Results at one are averaged.
        """
        panels = self.panels(grouped(points, itemgetter(0)).items(), (4.5, 3.2), across=2)
        for axes, ((along, title), own) in panels:
            for name, line in grouped(own, itemgetter(1)).items():
                ticks = grouped(line, itemgetter(2))
                heights = [np.mean([self.value(p[3]) for p in at]) for at in ticks.values()]
                bars = np.transpose([self.reach(at[0][3]) for at in ticks.values()])
                axes.errorbar(range(len(ticks)), heights, bars, capsize=2, **self.look(name))
            _set_ticks(axes.xaxis, list(ticks))
            axes.set(xlabel=printable(along), ylabel=self.score_label, title=printable(title))
            axes.sharey(panels[0][0])
            axes.grid()


class _StudyCharts(_Charts):
    """The scores across conditions, and the fitted models under the last one."""

    def learning_curves(self) -> None:
        """Mean score, with its 95% interval, as the protocol's parameters are swept."""
        if len(settings := {c.name: c.parameters for c in self.results.conditions}) < 2:
            return
        sizes = {k: len({str(s[k]) for s in settings.values()}) for k in self.condition.parameters}
        along, points = max(sizes, key=sizes.__getitem__), []
        for s in self.results.summary:
            own = settings[s.condition]
            others = {key: own[key] for key in own if key != along and sizes[key] > 1}
            points.append(((along, assignments(others)), s.method, str(own[along]), s))
        self.curves(points)

    def confusion_matrices(self) -> None:
        """For each true class (row), the percentage given each label (column), over all repeats."""
        if (close_up := self.results.close_up) is None or not close_up.confusions:
            return
        names = [name[:14] for name in close_up.classes if len(close_up.classes) <= _MOST_NAMED]
        for n, (axes, method) in enumerate(panels := self.panels(self._best(close_up.confusions))):
            counts = np.array(close_up.confusions[method])
            shares = 100 * counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
            image = axes.imshow(shares, cmap="Blues", vmin=0, vmax=100, interpolation="none")
            axes.set(title=self._panel_title(method), xlabel="predicted")
            axes.set_ylabel("" if n % _ACROSS else "true")
            _set_ticks(axes.yaxis, [] if n % _ACROSS else names, size=7)
            is_low, slant = n + _ACROSS >= len(panels), 90 * any(len(name) > 2 for name in names)
            _set_ticks(axes.xaxis, names if is_low else [], size=7, rotation=slant)
            for row, column in np.argwhere(shares >= 5) if len(shares) <= _MOST_NUMBERED else ():
                _write_in_cell(image, row, column, f"{shares[row, column]:.0f}", size=6.5)
        beside = panels[:_ACROSS][-1][0].inset_axes((1.06, 0, 0.05, 1))
        self.figure.colorbar(image, beside, label="% of the class")

    def embedding(self) -> None:
        """Target rows (dots) and source rows (crosses) by class, on their first two principal axes:
        as given, and in the space of each method that has one."""
        if (close_up := self.results.close_up) is None:
            return
        spaces = {"before": close_up.before}
        for method in self._best(close_up.after):
            spaces[self._panel_title(method, "after ")] = close_up.after[method]
        palette = [*colormaps["tab10"](range(10)), *colormaps["tab20b"](range(20))]

        def draw(axes: Any, points: Any, codes: Any, marker: str, **style: Any) -> None:
            for code in np.unique(codes) if len(points) else ():
                colour = "0.2" if code < 0 else palette[code % len(palette)]  # Unlabelled is grey.
                axes.plot(*np.array(points)[code == codes].T, marker, color=colour, **style)

        target, source, classes = close_up.target_codes, close_up.source_codes, close_up.classes
        for axes, (name, points) in self.panels(spaces.items()):
            draw(axes, points[len(target) :], source, "x", markersize=3, alpha=0.45, mew=0.7)
            draw(axes, points[: len(target)], target, "o", markersize=2)
            axes.set(title=name, xticks=[], yticks=[])
        axes.plot([], "ko", label="target")
        axes.plot([], "kx", label="source")
        for code, name in enumerate(classes if len(classes) <= _MOST_NAMED else ()):
            axes.plot([], "s", color=palette[code], label=printable(f"class {name[:20]}"))

    def predicted_against_true(self) -> None:
        """The best methods' predictions of the scored rows, on the first split of the first
        tasks."""
        self._scatters("predicted", slope=1)

    def residuals(self) -> None:
        """The same rows' errors: predicted minus true. A tilt or an offset is a bias that
        remains."""
        self._scatters("predicted − true", slope=0)

    def reliability(self) -> None:
        """How often an answer is right, against the probability that its method gave it, over all
        scored rows. Below the diagonal a method is overconfident. ECE, the expected calibration
        error, is the mean gap in points."""
        if not (methods := self._best(bins := self.results.details.reliability)):
            return
        axes = self.whole(3.6, 3.4)
        axes.plot([0, 100], [0, 100], label="calibrated", **_GUIDE)
        for method in methods[:_MOST_LINES]:
            confidence, right, rows = np.array(bins[method]).T
            look, shown = self.look(method, markersize=4, clip_on=False), rows >= _FEWEST_IN_BIN
            look["label"] += f" (ECE {100 * np.average(abs(confidence - right), weights=rows):.1f})"
            axes.plot(100 * confidence[shown], 100 * right[shown], **look)
        axes.set(xlabel="confidence %", ylabel="accuracy %", xlim=(0, 100), ylim=(0, 100))
        axes.grid()

    def convergence(self) -> None:
        """How the iterative methods converged, on the first split."""
        traces = self.results.details.traces
        series = [(method, name) for method in self._best(traces) for name in traces[method]]
        for axes, (name, own) in self.panels(grouped(series, itemgetter(1)).items(), (3.4, 2.6), 3):
            for method, _ in own:
                look = self.look(method, markersize=3, markevery=0.1)
                axes.plot(*np.transpose(traces[method][name]), **look)
            if 0 < 1000 * axes.dataLim.ymin < axes.dataLim.ymax:
                axes.set_yscale("log")
                axes.yaxis.set(major_formatter="{x:g}", minor_formatter=ticker.NullFormatter())
            axes.xaxis.set_major_locator(ticker.MaxNLocator(5, integer=True))
            axes.set(xlabel="iteration", ylabel=printable(name))
            axes.grid()

    def _scatters(self, label: str, slope: int) -> None:
        samples, titles = self.results.details.values, self.task_titles()
        methods = self._best({method for sample in samples for method in sample.predictions})
        baselines = (m for m in methods[_MOST_SCATTERED - 1 :] if self.solvers[m].is_baseline)
        unadapted = [m for m in baselines if not self.summary_of[m].used_target_labels][:1]
        methods = methods[: _MOST_SCATTERED - len(unadapted)] + unadapted
        pairs = itertools.product(samples, methods)
        for axes, (sample, method) in self.panels(pairs, (2.7, 2.7), len(methods)):
            truth = np.array(sample.truth)
            if method in sample.predictions:
                heights = sample.predictions[method] - (1 - slope) * truth
                axes.plot(truth, heights, **self.look(method, ls="", markersize=2.5, alpha=0.6))
            ends = np.array([truth.min(), truth.max()])
            axes.plot(ends, slope * ends, label="no error", **_GUIDE)
            axes.set_xlabel(printable(f"true {sample.output}"))
            axes.set_title(self._panel_title(method) if sample is samples[0] else "")
            if method == methods[0]:
                axes.set_ylabel(f"{printable(titles.get(sample.task, ''))}\n{label}")

    def _best(self, available: Container[str]) -> list[str]:
        return [method for method in self.summary_of if method in available]

    def _panel_title(self, method: str, prefix: str = "") -> str:
        """A grid point's settings go on lines of their own, if it is long."""
        text = prefix + self.title(method)
        return re.sub(r"(?=\[)|(?<=,)", "\n", text, count=2) if len(text) > _LONGEST_TITLE else text


class _ConditionCharts(_Charts):
    """Scores and ranks, and how they follow swept parameters."""

    def ranking(self) -> None:
        """Mean score, with the 95% interval that the ranking table gives."""
        if not (summaries := self.ranked):
            return
        axes = self.whole(5, 0.6 + 0.3 * len(summaries))
        baselines = {summary.baseline for summary in summaries}
        for row, summary in enumerate(summaries):
            look = {"color": _BLUE, "label": "mean, 95% interval" if summary.interval else "mean"}
            if summary.method in baselines:
                look = {"color": _GREY, "markerfacecolor": "white", "label": "baseline"}
            bars = np.c_[self.reach(summary)]
            axes.errorbar([self.value(summary)], [row], xerr=bars, fmt="o", capsize=2, **look)
        _set_ticks(axes.yaxis, list(map(method_title, summaries)))
        axes.set(xlabel=self.score_label, ylim=(len(summaries) - 0.5, -0.5))
        axes.grid(axis="x")

    def score_against_time(self) -> None:
        """Mean score against the median time of a fit."""
        if not (times := [max(summary.fit_seconds or 0, 1e-6) for summary in self.ranked]):
            return
        axes = self.whole(4.5, 2.6)
        for seconds, summary in zip(times, self.ranked, strict=True):
            axes.plot(seconds, self.value(summary), **self.look(summary.method, linestyle=""))
        axes.set(xscale="log", xlabel="seconds to fit", ylabel=self.score_label)
        axes.xaxis.set(major_formatter="{x:g}", minor_locator=ticker.NullLocator())
        powers = math.floor(math.log10(min(times) * 0.9)), math.ceil(math.log10(max(times) * 1.1))
        axes.set_xlim(10 ** powers[0], 10 ** powers[1])
        axes.grid()

    def gain_by_task(self) -> None:
        """Gain over the baseline on each task, or on each dataset if the tasks are many. Bold: a
        task's paired 95% interval excludes zero."""
        found: list[Any] = [(title, self.by_task[t]) for t, title in self.task_titles().items()]
        if len(found) > _MOST_NAMED_TASKS and self.by_dataset:
            found = list(self.by_dataset.items())
        names, columns = zip(*found, strict=True)
        summaries, metric = [s for s in self.summaries if s.baseline], self.gain_metric
        own = np.array([[self.value(column[s.method]) for column in columns] for s in summaries])
        theirs = np.array([[self.value(c[s.baseline]) for c in columns] for s in summaries])
        gains = metric.sign * (own - theirs)
        if self.in_ratios:  # In percent of the baselines' scores.
            gains *= 100 / np.where(theirs != 0, abs(theirs), np.nan)
        if np.isnan(gains).all():
            return
        reach = min(np.nanmax(np.abs(gains)) or 1, 100 if metric.percentage else np.inf)
        axes = self.whole(min(1.6 + 0.6 * len(names), 12), 0.6 + 0.35 * len(summaries))
        colours = colormaps["RdBu"].with_extremes(bad="#cbd5e0")
        image = axes.imshow(gains, colours, clim=(-reach, reach), **_CELLS)
        _set_ticks(axes.yaxis, list(map(method_title, summaries)))
        names = names if len(names) <= _MOST_NAMED_TASKS else ()
        _set_ticks(axes.xaxis, names, rotation=40, ha="right", rotation_mode="anchor")
        label = "gain %" if self.in_ratios else "gain"
        self.figure.colorbar(image, label=label, aspect=4 + 2 * len(summaries))
        for (row, n), gain in np.ndenumerate(gains) if len(columns) <= _MOST_NUMBERED_TASKS else ():
            low, high = getattr(columns[n][summaries[row].method], "gain_interval", None) or (0, 0)
            text = f"{gain:+.1f}" if metric.percentage else f"{gain:+.2g}"
            text = "–" if math.isnan(gain) else text
            _write_in_cell(image, row, n, text, size=8, weight="bold" if low * high > 0 else None)

    def critical_difference(self) -> None:
        """Mean rank over tasks or datasets; 1 is best. Bars join methods that do not differ
        significantly by Nemenyi's test at 5%."""
        summaries, condition = sorted(self.ranked, key=attrgetter("rank")), self.condition
        if len(summaries) < 2 or condition.units < 2 or self.results.estimated:
            return
        ranks, size = [summary.rank or 0 for summary in summaries], len(summaries)
        reach, half = condition.critical_difference, (size + 1) // 2
        bars = _cliques(ranks, reach) if reach else []
        top = 0.4 * len(bars) + 0.8
        axes = self.whole(4, 0.25 * (top + half) + 0.4)
        line = functools.partial(axes.plot, clip_on=False)
        for position, (summary, rank) in enumerate(zip(summaries, ranks, strict=True)):
            depth = top + min(position, size - 1 - position)
            edge, align = (0.8, "right") if position < half else (size + 0.2, "left")
            key = line([rank, rank, edge], [0, depth, depth], color=_GREY, linewidth=0.8)
            name = f"\xa0{self.title(summary.method)} ({rank:.1f})\xa0"
            axes.text(edge, depth, name, ha=align, va="center")
        for level, (first, last) in enumerate(bars, start=1):
            key = line([first - 0.03, last + 0.03], [0.4 * level] * 2, color=_BLUE, linewidth=3)
        said = f"critical difference {reach:.2f}" if reach else f"too few {condition.unit}s to test"
        axes.set(xlim=(1, size), ylim=(top + half - 0.5, 0), yticks=[], title=f"mean rank; {said}")
        axes.xaxis.set(ticks_position="top", major_locator=ticker.MaxNLocator(integer=True))
        axes.spines[["left", "bottom"]].set_visible(False)
        axes.spines["top"].set_visible(True)
        meaning = "no significant difference" if bars else "mean rank"
        axes.legend(key, [meaning], loc="upper center", bbox_to_anchor=(0.5, 0))

    def sensitivity(self) -> None:
        """Mean score as a method's parameter is swept, with its 95% interval. Where several are
        swept, each line holds the others fixed."""
        points, baselines = [], dict[str, str | None]()
        for entry in self._swept("solver"):
            summary = self.summary_of[entry.label]
            for name in entry.swept:
                axis, tick = f"{entry.family}.{name}", spell(entry.parameters[name])
                others = assignments({k: entry.parameters[k] for k in entry.swept if k != name})
                points.append(((axis, ""), others or entry.family, tick, summary))
                baselines[axis] = baselines.get(axis) or summary.baseline
        self.curves(points)
        for axes, method in zip(self.figure.axes, baselines.values(), strict=False):
            if method:
                look = self.look(method, marker="", **_GUIDE)
                axes.axhline(self.value(self.summary_of[method]), **look)

    def heat_maps(self) -> None:
        """Mean score for each two swept parameters of a method, averaged over any others."""
        grids = grouped(self._swept("solver"), attrgetter("family")).values()
        planes = [(g, names) for g in grids for names in itertools.combinations(g[0].swept, 2)]
        colours = "viridis" if self.metric.higher_is_better else "viridis_r"
        for axes, (grid, (down, along)) in self.panels(planes, (4.2, 3), across=3):
            cells: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
            for entry in grid:
                score = self.value(self.summary_of[entry.label])
                cells[spell(entry.parameters[down])][spell(entry.parameters[along])].append(score)
            means = np.mean([list(row.values()) for row in cells.values()], axis=2)
            image = axes.imshow(means, colours, origin="lower", **_CELLS)
            self.figure.colorbar(image, label=self.score_label)
            _set_ticks(axes.yaxis, list(cells))
            _set_ticks(axes.xaxis, list(next(iter(cells.values()))))
            axes.set(ylabel=down, xlabel=along, title=printable(grid[0].family))
            for row, column in np.argwhere(np.isfinite(means)) if means.size <= _MOST_CELLS else ():
                _write_in_cell(image, row, column, f"{means[row, column]:.3g}", size=8)

    def dataset_sweep(self) -> None:
        """Mean score as a dataset's parameter is swept, averaged over any others."""
        points = []
        for entry, summary in itertools.product(self._swept("dataset"), self.ranked):
            result = self.by_dataset.get(entry.label, {}).get(summary.method)
            for name in entry.swept:
                axis, tick = f"{entry.family}.{name}", spell(entry.parameters[name])
                points.append(((axis, ""), summary.method, tick, result))
        self.curves(points)

    def _swept(self, kind: str) -> list[Entry]:
        """The points of each grid: numbers by size, and then other values as they were given."""
        entries = [entry for entry in self.results.entries_of(kind).values() if entry.swept]
        given = [value for entry in entries for value in entry.parameters.values()]

        def order(entry: Entry) -> list[tuple[int, float]]:
            values = [entry.parameters[name] for name in entry.swept]
            return [(0, v) if isinstance(v, int | float) else (1, given.index(v)) for v in values]

        grids = grouped(entries, attrgetter("family")).values()
        return [entry for grid in grids for entry in sorted(grid, key=order)]


def _cliques(ranks: Sequence[float], reach: float) -> list[tuple[float, float]]:
    """The longest runs of sorted ranks that lie within `reach` of each other."""
    first_of: dict[int, int] = {}
    for first, rank in enumerate(ranks):
        last = max(position for position, other in enumerate(ranks) if other - rank <= reach)
        first_of.setdefault(last, first)
    return [(ranks[first], ranks[last]) for last, first in first_of.items() if first < last]


def _set_ticks(axis: Any, names: Sequence[str], **style: Any) -> None:
    axis.set_ticks(range(len(names)), list(map(printable, names)), **style)


def _write_in_cell(image: Any, row: int, column: int, text: str, **style: Any) -> None:
    *rgb, _ = image.to_rgba(image.get_array().data[row, column])
    style |= {"color": "white" if sum(rgb) < 1.4 else "black", "in_layout": False}
    image.axes.text(column, row, text, ha="center", va="center", **style)
