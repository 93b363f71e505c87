"""The tables that rank methods, their notes, and how names and numbers are written in them."""

import functools
import math
import re
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence, Set
from typing import Any

import attrs

from tlkit.core.component import spell
from tlkit.fitting.fit import ORACLE
from tlkit.study.inference import ENOUGH_UNITS
from tlkit.study.records import (
    ALL,
    Condition,
    Contrast,
    DatasetResult,
    Entry,
    Findings,
    Interval,
    Metric,
    Summary,
    TaskName,
    TaskResult,
    Trial,
    grouped,
)

Row = Mapping[str, TaskResult | DatasetResult | Summary]  # By method.
Rows = Sequence[tuple[str, Row]]  # With their titles.
# With so few rows and so many characters in the header, methods read better down the side.
_FEW_ROWS, _LONG_HEADER = 4, 60
ARROW = " → "  # Between source and target. A terminal gets the colon that --task takes.
_LONGEST_SLUG = 80  # Windows allows 260 characters for a whole path.


class View:
    """One condition of a study, by default the last, with what its tables and charts share."""

    def __init__(self, results: Findings, condition: Condition | None = None) -> None:
        self.results, self.condition = results, condition or results.conditions[-1]
        self.summaries = results.summaries(self.condition.name)
        self.summary_of = {summary.method: summary for summary in self.summaries}
        self.by_task = results.by_task(self.condition.name)
        self.by_dataset = results.by_dataset(self.condition.name)
        self.solvers = results.entries_of("solver")
        self.metric = metric = results.metrics[0]
        self.in_ratios = self.mean_metric(metric) != metric
        # Gains of ratios are percentages.
        self.gain_metric = attrs.evolve(metric, percentage=metric.percentage or self.in_ratios)

    def mean_metric(self, metric: Metric) -> Metric:
        """How means over the tasks are written: ratios have no units."""
        return attrs.evolve(metric, has_units=False) if self.condition.relative_to else metric

    def metric_title(self, metric: Metric, of_means: bool = True) -> str:
        is_ratio = of_means and self.mean_metric(metric) != metric
        marks = {"ratio": is_ratio, "%": metric.percentage, "(estimate)": self.results.estimated}
        return " ".join([metric.name, *(mark for mark, applies in marks.items() if applies)])

    def task_titles(self, joint: str = ARROW) -> dict[TaskName, str]:
        """Of the tasks that some method finished, or of all if there are none."""
        scored = [result.task for result in self.results.tasks if result.scores]
        titles = {t: self.task_title(t, joint) for t in dict.fromkeys(scored or self.by_task)}
        if len({dataset for dataset, _, _ in titles}) > 1:
            return {task: f"{task[0]} {title}" for task, title in titles.items()}
        return titles

    def task_title(self, task: TaskName, joint: str = ARROW) -> str:
        """Three or more sources that are all the other domains go by `others`."""
        dataset, source, target = task
        if source.count("+") >= 2:
            tasks = [other for other in self.by_task if other[0] == dataset]
            domains = {name for _, sources, own in tasks for name in (*sources.split("+"), own)}
            if len(tasks) > 1 and domains == {*source.split("+"), target}:
                source = "others"
        return source + joint + target


def method_title(summary: Summary) -> str:
    """Marked if it had shots or pairs, was tuned by the hidden labels, or was not run here."""
    marks = {
        "*": summary.used_target_labels,
        "(pairs)": summary.used_pairs,
        "(oracle)": summary.tuning == ORACLE,
        "(published)": summary.published,
    }
    return " ".join([summary.method, *(mark for mark, applies in marks.items() if applies)])


def scale(metric: Metric) -> int:
    return 100 if metric.percentage else 1


def _digits(metric: Metric, *values: float) -> int:
    """After the point. A score with units may have any size, and keeps four figures."""
    size = max(map(abs, values))
    if metric.percentage or not metric.has_units or size < 1e-12:
        return 2 if metric.percentage else 4
    return min(max(3 - math.floor(math.log10(size)), 0), 12)


def number(metric: Metric, value: float | None, margin: float | None = None, sign: str = "") -> str:
    if value is None:
        return "-"
    places = _digits(metric, value, margin or 0)
    text = f"{scale(metric) * value:{sign}.{places}f}"
    if margin is None:
        return text
    fewer = max(places - 1, 0)  # One digit fewer, unless a margin would then read as none.
    places = fewer if round(scale(metric) * margin, fewer) or not margin else places
    return f"{text} ± {scale(metric) * margin:.{places}f}"


def margin(interval: Interval | None) -> float | None:
    return None if interval is None else (interval[1] - interval[0]) / 2


def ends(metric: Metric, interval: Interval | None, sign: str = "") -> str:
    if interval is None:
        return "-"
    fewest = max(_digits(metric, *interval) - 1, 0)
    for places in range(fewest, fewest + 4):  # As many as it takes to tell the ends apart.
        low, high = (f"{scale(metric) * end:{sign}.{places}f}" for end in interval)
        if low != high:
            break
    return f"[{low}, {high}]"


def p_value(p: float | None, equals: str = "") -> str:
    return "-" if p is None else "<0.001" if p < 0.001 else f"{equals}{p:.3f}"


def count(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number} {noun}s"


def assignments(values: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={spell(value)}" for name, value in values.items())


def slug(text: str) -> str:
    """Only what any file system and LaTeX take."""
    return re.sub(r"[^A-Za-z0-9.]+", "-", text)[:_LONGEST_SLUG].strip("-.")


def heading(results: Findings) -> Iterator[str]:
    """The first line names the data."""
    parameters = assignments(results.settings.get(results.protocol, {}))
    seeds = f"{'seeds' if len(results.seeds) > 1 else 'seed'} {', '.join(map(str, results.seeds))}"
    is_by_dataset = any(": " in step for step in results.preprocessing)
    steps = ("; " if is_by_dataset else ", then ").join(results.preprocessing)
    yield f"Data: {results.data}, {count(results.conditions[0].tasks, 'task')}"
    yield from (f"Left out {name}: {reason}" for name, reason in results.left_out.items())
    yield f"Protocol: {results.protocol} ({parameters}), {seeds}"
    yield f"Preprocessing: {steps or 'none'}"
    for tuning in {summary.tuning for summary in results.summary} - {""}:
        caveat = ", which chose by the scored labels: these scores cannot be had in practice"
        yield f"Tuning: {tuning}{caveat if tuning == ORACLE else ''}"
    if results.estimated:
        yield "The target has no labels. This ranking is an estimate, and no score is an accuracy."


def messages(results: Findings) -> Iterator[str]:
    """Failures and warnings, what tuning chose most often, and how a lone model came about."""
    by_method = results.by_method()
    said: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for trial in (trial for trial in results.trials_run() if trial.message):
        said["warning" if trial.status == "ok" else trial.status, trial.message][trial.method] += 1
    for (what, message), times in said.items():
        is_shared = len(times) == len(by_method) > 1 and len(set(times.values())) == 1
        for who, n in ({"Every method": max(times.values())} if is_shared else times).items():
            yield f"{who}: {what} in {count(n, 'trial')}: {message}"
    for method, trials in by_method.items():
        choices = Counter(assignments(trial.chosen) for trial in trials if trial.chosen)
        for choice, n in choices.most_common(1):
            yield f"{method}: {trials[0].tuning} chose {choice} in {n} of {len(trials)} trials"
        if len(trials) == 1 and trials[0].explanation:
            yield f"{method}: {' '.join(trials[0].explanation.splitlines())}"


@attrs.frozen
class TextTable:
    """The first row is the header, and the first column names the rows.

    `name` tells it from a study's other tables. `bold` holds (row, column) places, and a rule goes
    above the last row if the table `has_average`.
    """

    name: str
    title: str
    rows: Sequence[Sequence[str]]
    notes: Sequence[str] = ()
    bold: Set[tuple[int, int]] = frozenset()
    has_average: bool = False

    def transposed(self) -> "TextTable":
        rows, bold = list(zip(*self.rows, strict=True)), {(b, a) for a, b in self.bold}
        return TextTable(self.name, self.title, rows, self.notes, bold)


def for_terminal(results: Findings) -> Iterator[TextTable]:
    yield from _rankings(results)
    if len(results.conditions) == 1 and (condition := results.conditions[0]).tasks > 1:
        # All that are published would not fit.
        own = [s for s in results.summary if not s.published or s.method == results.baseline]
        view = Tables(attrs.evolve(results, summary=own or results.summary))
        yield next(view.for_paper()) if condition.unit == "dataset" else view.scores_by_task()


def for_paper(results: Findings) -> Iterator[TextTable]:
    for condition in results.conditions:
        yield from Tables(results, condition).for_paper()
    yield from _rankings(results)


def _rankings(results: Findings) -> Iterator[TextTable]:
    if len(results.conditions) > 1:
        yield Tables(results).learning_curves()
    for view in (Tables(results, condition) for condition in results.conditions):
        yield view.ranking()
        yield from view.all_pairs() if results.against == ALL else ()
    if len(results.agreement) > 1:
        yield view.agreement()


class Tables(View):
    def ranking(self) -> TextTable:
        results, condition, metrics = self.results, self.condition, self.results.metrics
        if results.usual_metrics and len(metrics) > 4:  # All five would not fit a terminal.
            metrics = metrics[: 1 if results.baseline else 2]
        titles = {self.mean_metric(metric): self.metric_title(metric) for metric in metrics}
        first, *others = titles
        is_symmetric = condition.tested and not self.in_ratios
        most_ok = max(summary.ok for summary in self.summaries)
        is_tuned = any(summary.tuning for summary in self.summaries)

        def cells(s: Summary) -> dict[str, str]:
            shares = [v for m, v in results.agreement.get(s.method, {}).items() if m != s.method]
            unranked = "some trials have no score"
            if s.ok < s.trials:
                unranked = f"only {s.ok} of {s.trials} trials"
            interval, score = s.paired_interval or s.interval, s.scores.get(first.name)
            return {
                "method": method_title(s),
                titles[first]: number(first, score, margin(interval) if is_symmetric else None),
                "95% interval": "-" if is_symmetric else ends(first, interval),
                **{titles[metric]: number(metric, s.scores.get(metric.name)) for metric in others},
                "agreement %": f"{100 * statistics.fmean(shares):.1f}" if shares else "-",
                **self._gain_cells(s),
                **self._harm_cells(s),
                "rank": f"{s.rank:.1f}" if condition.units > 1 and s.rank else "-",
                "p": p_value(s.p),
                "tried": str(s.candidates) if is_tuned and s.candidates else "-",
                "fit s": "-" if s.fit_seconds is None else f"{s.fit_seconds:.3f}",
                "MiB": f"{s.peak_mib:.0f}" if s.peak_mib else "-",
                "answered": f"{s.ok} of {most_ok}" if s.complete and s.ok < most_ok else "-",
                "not ranked": "-" if s.complete else unranked,
            }

        rows = list(map(cells, self.summaries))
        if trivial := condition.commonest_class:
            scores = {title: number(m, trivial.get(m.name)) for m, title in titles.items()}
            name = "(commonest class)" if results.response == "classes" else "(the mean)"
            rows.append({"method": name, **scores})
        grid = _grid(rows)
        notes = [*self._mark_notes(), *self._ranking_notes(grid[0]), *self._method_notes()]
        notes += self._version_notes()
        return TextTable(f"ranking {condition.name}", condition.name, grid, notes)

    def all_pairs(self) -> Iterator[TextTable]:
        """Nothing, unless two methods finished."""
        rows = [
            {
                "method": method_title(self.summary_of[pair.method]),
                "over": method_title(self.summary_of[pair.other]),
                **self._gain_cells(pair),
                "wins": str(pair.wins) if self.condition.units > 1 else "-",
                "losses": str(pair.losses) if self.condition.units > 1 else "-",
                "p": p_value(pair.p),
            }
            for pair in self.results.contrasts
            if pair.condition == self.condition.name
        ]
        notes = ["Each interval is 95% by itself, without a correction."]
        notes += self._significance_notes(len(rows))
        if rows:
            name = f"pairs {self.condition.name}"
            yield TextTable(name, self._at("All pairs"), _grid(rows), notes)

    def _gain_cells(self, of: Summary | Contrast) -> dict[str, str]:
        if not self.in_ratios:
            return {"gain": number(self.gain_metric, of.gain, margin(of.gain_interval), "+")}
        interval = ends(self.gain_metric, of.gain_interval, "+")
        return {"gain %": number(self.gain_metric, of.gain, sign="+"), "its interval": interval}

    def _harm_cells(self, s: Summary) -> dict[str, str]:
        """A benchmark's tasks are many, so they are given as shares."""
        cells = dict.fromkeys(("losses", "lose >3", "lose >10", "worst"), "-")
        if self.condition.units < 2 or s.harmed is None:
            return cells
        if self.results.baseline is None and s.worst_dataset is None:
            return cells | {"losses": str(s.harmed)}
        if s.worst_dataset:
            cells["worst"] = f"{s.worst_dataset} {number(self.gain_metric, s.worst_gain, sign='+')}"
        return cells | {"lose >3": f"{s.harmed_by_3:.0%}", "lose >10": f"{s.harmed_by_10:.0%}"}

    def scores_by_task(self) -> TextTable:
        marks = set[str]()

        def cell(result: TaskResult) -> str:
            if (value := result.scores.get(self.metric.name)) is None:
                return "- "
            low, high = result.gain_interval or (0, 0)
            mark = "?" if not result.complete else "+" if low > 0 else "-" if high < 0 else " "
            marks.add(mark)
            return number(self.metric, value) + mark

        table = self._by_task(self.metric_title(self.metric, False), self.summaries, cell, ":")
        note = "Each task is SOURCE:TARGET."
        if marks & {"+", "-"}:
            note += " + and - mark a gain or a loss whose 95% interval excludes zero."
        if "?" in marks:
            note += " ? marks a mean of only some of the repeats."
        return attrs.evolve(table, notes=[note])

    def gains_by_task(self) -> Iterator[TextTable]:
        """Nothing, unless some method has a baseline."""

        def cell(result: TaskResult) -> str:
            return number(self.metric, result.gain, margin(result.gain_interval), "+")

        if summaries := [summary for summary in self.summaries if summary.baseline]:
            yield self._by_task("gain ± 95% interval", summaries, cell, ARROW)

    def _by_task(self, corner: str, summaries: list[Summary], cell: Any, joint: str) -> TextTable:
        titles, found = self.task_titles(joint), self.by_task
        grid = [[method_title(s), *(cell(found[t][s.method]) for t in titles)] for s in summaries]
        table = TextTable("tasks", "", [[corner, *titles.values()], *grid])
        # Task names are long, so more than a few go down the side.
        return table.transposed() if len(titles) > 3 else table

    def learning_curves(self) -> TextTable:
        metric, corner = self.mean_metric(self.metric), self.metric_title(self.metric)
        rows = {s.method: [method_title(s)] for s in self.summaries}
        for s in self.results.summary:
            rows[s.method].append(number(metric, s.scores.get(metric.name) if s.complete else None))
        names = [condition.name for condition in self.results.conditions]
        return TextTable("curves", "", [[corner, *names], *rows.values()])

    def agreement(self) -> TextTable:
        shares = self.results.agreement
        methods = [method for method in self.summary_of if method in shares]
        cells = {(a, b): f"{100 * share:.1f}" for a in shares for b, share in shares[a].items()}
        grid = [[a, *(cells.get((a, b), "-") for b in methods)] for a in methods]
        return TextTable("agreement", "", [["same label %", *methods], *grid])

    def for_paper(self) -> Iterator[TextTable]:
        """Of several datasets, first their means, and then each one's tasks."""
        if self.condition.unit != "dataset":
            rows = [(title, self.by_task[task]) for task, title in self.task_titles().items()]
            yield self._means("Task", self.results.data, rows, self.summary_of)
            return
        datasets = count(self.condition.units, "dataset")
        yield self._means("Dataset", datasets, list(self.by_dataset.items()), self.summary_of)
        for dataset, tasks in grouped(self.task_titles(), lambda task: task[0]).items():
            if dataset in self.by_dataset:
                rows = [(self.task_title(task), self.by_task[task]) for task in tasks]
                yield self._means("Task", dataset, rows, self.by_dataset[dataset])

    def _means(self, corner: str, data: str, rows: Rows, average: Row) -> TextTable:
        """Baselines come first. A score that reads as its row's best does is bold."""
        results, metric, has_average = self.results, self.metric, len(rows) > 1
        methods = [method for method in results.by_method() if method in self.summary_of]
        methods.sort(key=lambda method: not self.solvers[method].is_baseline)
        if has_average:
            rows = [*rows, ("Mean ratio" if self.in_ratios else "Average", average)]
        grid = [[corner, *(method_title(self.summary_of[method]) for method in methods)]]
        bold: set[tuple[int, int]] = set()
        for title, row in rows:
            shown = metric if isinstance(row[methods[0]], TaskResult) else self.mean_metric(metric)
            scores = {m: row[m].scores.get(metric.name) for m in methods if row[m].complete}
            merits = [metric.sign * score for score in scores.values() if score is not None]
            best = number(shown, metric.sign * max(merits)) if merits else None
            texts = [number(shown, scores.get(method)) for method in methods]
            bold |= {(len(grid), n) for n, text in enumerate(texts, start=1) if text == best}
            grid.append([title, *(number(shown, scores.get(m), row[m].deviation) for m in methods)])

        notes = [f"{'Higher' if metric.higher_is_better else 'Lower'} is better."]
        if (runs := len({(trial.seed, trial.repeat) for trial in self._trials})) > 1:
            notes[0] = f"Mean ± standard deviation over {runs} runs. {notes[0]}"
        if any("-" in row[1:] for row in grid):
            notes.append("A dash marks a method that did not finish.")
        notes += [self._ratio_note()] if self.in_ratios and has_average else []
        notes += [*self._mark_notes(), *self._method_notes()]
        name = f"{'' if data == results.data else data} {self.condition.name}"
        title = self._at(f"{self.metric_title(metric, corner == 'Dataset')} on {data}")
        if len(rows) > _FEW_ROWS or sum(map(len, grid[0])) <= _LONG_HEADER:
            return TextTable(name, title, grid, notes, bold, has_average)
        grid[0][0] = "Method"
        return TextTable(name, title, grid, notes, bold).transposed()

    def _at(self, title: str) -> str:
        return f"{title} at {self.condition.name}" if self.condition.name else title

    @functools.cached_property
    def _trials(self) -> list[Trial]:
        return [trial for trial in self.results.trials if trial.condition == self.condition.name]

    def _mark_notes(self) -> Iterator[str]:
        """What the marks after the methods' names mean."""
        for field, text in (
            ("shots", "* used target labels ({} rows)"),
            ("pairs", "(pairs) used samples measured in both domains ({})"),
        ):
            if sizes := sorted({getattr(trial, field) for trial in self._trials} - {0}):
                yield text.format(f"{sizes[0]} to {sizes[-1]}" if len(sizes) > 1 else sizes[0])

    def _method_notes(self) -> Iterator[str]:
        """Which form of each method ran, and which were not tuned like the rest."""
        yield from (f"{s.method}: {s.form}" for s in self.summaries if s.form)
        untuned = [summary.method for summary in self.summaries if not summary.tuning]
        if 0 < len(untuned) < len(self.summaries):
            yield f"Not tuned, as no parameter was left to search: {', '.join(untuned)}."

    def _version_notes(self) -> Iterator[str]:
        """What the methods that ran elsewhere ran with."""

        def note(entry: Entry) -> str:
            versions = ", ".join(f"{name} {number}" for name, number in entry.versions.items())
            return f"{'Published' if entry.published else 'Run'} with {versions}"

        ours = dict[str, str](), self.results.versions
        elsewhere = (e for e in self.solvers.values() if e.published or e.versions not in ours)
        for text, entries in grouped(elsewhere, note).items():
            yield f"{text}: {', '.join(entry.label for entry in entries)}."

    def _ratio_note(self) -> str:
        return (
            f"ratio: to {self.condition.relative_to} on each task, as a geometric mean, since "
            "tasks may differ in their units."
        )

    def _ranking_notes(self, columns: Sequence[str]) -> Iterator[str]:
        """The `columns`, and then how far to trust the ranking."""
        condition, summaries, unit = self.condition, self.summaries, self.condition.unit
        if "gain" in columns or "gain %" in columns:
            by_shots = {s.used_target_labels: s.baseline for s in summaries if s.baseline}
            baselines = dict.fromkeys(by_shots[had_shots] for had_shots in sorted(by_shots))
            size = "in percent " if self.in_ratios else "in points " * self.metric.percentage
            yield f"gain: improvement {size}over {'; for methods marked *, over '.join(baselines)}."
        if condition.relative_to:
            yield self._ratio_note()
        meanings = {
            "agreement %": "target rows that the other methods label the same",
            "losses": f"{unit}s with a negative gain",
            "lose >3": f"tasks that lose over 3{'%' if self.metric.has_units else ' points'}",
            "worst": "the dataset with the least gain",
            "rank": f"mean over {unit}s",
            "answered": f"trials; the others count with the score of {self.results.baseline}",
            "tried": "settings that the method chose among",
            "fit s": "median seconds to fit",
            "MiB": "peak memory",
        }
        if explained := [f"{name}: {text}." for name, text in meanings.items() if name in columns]:
            yield " ".join(explained)
        if self.results.estimated:
            return
        if any(summary.paired_interval for summary in summaries):
            yield (
                f"Intervals (±) are 95%, over {unit}s. Those of scores are adjusted for how hard "
                f"each {unit} is (Cousineau-Morey), so that methods can be compared."
            )
        elif any(summary.interval for summary in summaries):
            over = f"{unit}s" if condition.tested else "the scored rows or groups, and the repeats"
            yield f"Intervals (and ±) are 95%, over {over}."
        if sum(summary.complete for summary in summaries) > 1:
            yield from self._significance_notes(sum(s.p is not None for s in summaries))
        if (p := condition.friedman_p) is not None:
            yield f"Friedman's test that all methods rank alike gives p {p_value(p, '= ')}."

    def _significance_notes(self, comparisons: int) -> Iterator[str]:
        condition, unit = self.condition, self.condition.unit
        units, family = count(condition.units, unit), count(comparisons, "comparison")
        too_few, test = f"Too few {unit}s to tell", f"Wilcoxon's test of the gains over {unit}s"
        if unit == "dataset":
            yield f"Each of the {units} counts once, with the mean of its tasks."
        elif condition.units < condition.tasks:
            yield f"The dataset's settings are averaged within each task, which leaves {units}."
        if not condition.tested:
            yield f"{too_few} whether this holds on others: significance tests need {ENOUGH_UNITS}."
        elif comparisons:
            yield f"p: {test}, with Holm's correction for {family}."
            if comparisons * 2.0 ** (1 - condition.units) > 0.05:  # The smallest p that can occur.
                yield f"{too_few}: {family} on {units} cannot give p < 0.05."
            targets = {result.target for result in self.results.tasks if result.scores}
            if unit == "task" and len(targets) < condition.units:
                shared = count(len(targets), "target")
                yield f"These tasks share {shared}, so a p near 0.05 is weak evidence."


def _grid(rows: Sequence[Mapping[str, str]]) -> list[list[str]]:
    """From each row's cells by heading. Past the first two, a column of dashes is left out."""
    every = list(rows[0])
    headings = every[:2] + [h for h in every[2:] if any(row.get(h, "-") != "-" for row in rows)]
    return [headings, *([row.get(heading, "") for heading in headings] for row in rows)]
