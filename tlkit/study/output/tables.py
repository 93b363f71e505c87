"""The tables that rank methods and show their gains, and the usual one of tasks by methods."""

import statistics
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from typing import Self

import attrs

from tlkit.study.output import wording
from tlkit.study.output.wording import ends, margin, method_title, metric_title, number
from tlkit.study.records import (
    ALL,
    Condition,
    Contrast,
    DatasetResult,
    Findings,
    Metric,
    Summary,
    TaskName,
    TaskResult,
)

Row = Mapping[str, TaskResult | DatasetResult | Summary]  # By method.
# With so few rows and so many characters in the header, methods read better down the side.
_FEW_ROWS, _LONG_HEADER = 4, 60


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

    def transposed(self) -> Self:
        bold = {(column, row) for row, column in self.bold}
        return attrs.evolve(
            self, rows=list(zip(*self.rows, strict=True)), bold=bold, has_average=False
        )

    @classmethod
    def of_cells(cls, name: str, title: str, rows: Sequence[Mapping[str, str]]) -> Self:
        """From each row's cells by heading. Past the first two, a column of dashes is left out."""
        every = max((list(row) for row in rows), key=len)
        headings = every[:2] + [h for h in every[2:] if any(r.get(h, "-") != "-" for r in rows)]
        return cls(name, title, [headings, *([row.get(h, "") for h in headings] for row in rows)])


def for_terminal(results: Findings) -> Iterator[TextTable]:
    yield from _rankings(results)
    if len(results.conditions) == 1 and (condition := results.conditions[0]).tasks > 1:
        # All that are published would not fit.
        own = [s for s in results.summary if not s.published or s.method == results.baseline]
        results = attrs.evolve(results, summary=own or results.summary)
        if condition.unit == "dataset":
            yield by_dataset(results, condition)
        else:
            yield scores_by_task(results, condition)


def for_paper(results: Findings) -> Iterator[TextTable]:
    for condition in results.conditions:
        yield from paper_tables(results, condition)
    yield from _rankings(results)


def _rankings(results: Findings) -> Iterator[TextTable]:
    if len(results.conditions) > 1:
        yield learning_curves(results)
    for condition in results.conditions:
        yield ranking(results, condition)
        if results.against == ALL:
            yield from all_pairs(results, condition)
    if len(results.agreement) > 1:
        yield agreement(results)


def ranking(results: Findings, condition: Condition) -> TextTable:
    titles = {
        wording.mean_metric(metric, condition): metric_title(results, metric, condition)
        for metric in results.metrics
    }
    if results.usual_metrics and len(titles) > 4:
        titles = dict(
            list(titles.items())[: 1 if results.baseline else 2]
        )  # All five would not fit a terminal.
    first, *others = titles
    summaries, several = results.summaries(condition.name), condition.units > 1
    is_symmetric = condition.tested and not wording.in_ratios(results.metrics[0], condition)
    most_ok = max(summary.ok for summary in summaries)
    is_tuned = any(summary.tuning for summary in summaries)

    def cells(s: Summary) -> dict[str, str]:
        shares = [v for m, v in results.agreement.get(s.method, {}).items() if m != s.method]
        unranked = (
            f"only {s.ok} of {s.trials} trials" if s.ok < s.trials else "some trials have no score"
        )
        interval, score = s.paired_interval or s.interval, s.scores.get(first.name)
        return {
            "method": method_title(s),
            titles[first]: number(first, score, margin(interval) if is_symmetric else None),
            "95% interval": "-" if is_symmetric else ends(first, interval),
            **{titles[metric]: number(metric, s.scores.get(metric.name)) for metric in others},
            "agreement %": f"{100 * statistics.fmean(shares):.1f}" if shares else "-",
            **_gain_cells(results, condition, s),
            **_harm_cells(results, condition, s),
            "rank": f"{s.rank:.1f}" if several and s.rank else "-",
            "p": wording.p_value(s.p),
            "tried": str(s.candidates) if is_tuned and s.candidates else "-",
            "fit s": "-" if s.fit_seconds is None else f"{s.fit_seconds:.3f}",
            "MiB": f"{s.peak_mib:.0f}" if s.peak_mib else "-",
            "answered": f"{s.ok} of {most_ok}" if s.complete and s.ok < most_ok else "-",
            "not ranked": "-" if s.complete else unranked,
        }

    rows = list(map(cells, summaries))
    if trivial := condition.commonest_class:
        name = "(commonest class)" if results.response == "classes" else "(the mean)"
        rows.append(
            {"method": name, **{t: number(m, trivial.get(m.name)) for m, t in titles.items()}}
        )
    table = TextTable.of_cells(f"ranking {condition.name}", condition.name, rows)
    remarks = wording.ranking_notes(results, condition, summaries, table.rows[0])
    return attrs.evolve(table, notes=list(remarks))


def all_pairs(results: Findings, condition: Condition) -> Iterator[TextTable]:
    """Nothing, unless two methods finished."""
    if not (pairs := [pair for pair in results.contrasts if pair.condition == condition.name]):
        return
    titles = {s.method: method_title(s) for s in results.summaries(condition.name)}
    rows = [
        {
            "method": titles[pair.method],
            "over": titles[pair.other],
            **_gain_cells(results, condition, pair),
            "wins": str(pair.wins) if condition.units > 1 else "-",
            "losses": str(pair.losses) if condition.units > 1 else "-",
            "p": wording.p_value(pair.p),
        }
        for pair in pairs
    ]
    remarks = ["Each interval is 95% by itself, without a correction."]
    remarks += wording.significance_notes(results, condition, len(pairs))
    table = TextTable.of_cells(f"pairs {condition.name}", wording.at("All pairs", condition), rows)
    yield attrs.evolve(table, notes=remarks)


def _gain_cells(results: Findings, condition: Condition, of: Summary | Contrast) -> dict[str, str]:
    metric = wording.gain_metric(results.metrics[0], condition)
    if not wording.in_ratios(results.metrics[0], condition):
        return {"gain": number(metric, of.gain, margin(of.gain_interval), "+")}
    interval = ends(metric, of.gain_interval, "+")
    return {"gain %": number(metric, of.gain, sign="+"), "its interval": interval}


def _harm_cells(results: Findings, condition: Condition, s: Summary) -> dict[str, str]:
    """A benchmark's tasks are many, so they are given as shares."""
    if condition.units < 2 or s.harmed is None:
        return dict.fromkeys(("losses", "lose >3", "lose >10", "worst"), "-")
    if results.baseline is None and s.worst_dataset is None:
        return {"losses": str(s.harmed)}
    worst = number(wording.gain_metric(results.metrics[0], condition), s.worst_gain, sign="+")
    return {
        "lose >3": f"{s.harmed_by_3:.0%}",
        "lose >10": f"{s.harmed_by_10:.0%}",
        "worst": f"{s.worst_dataset} {worst}" if s.worst_dataset else "-",
    }


def scores_by_task(results: Findings, condition: Condition) -> TextTable:
    metric, marks = results.metrics[0], set[str]()

    def cell(result: TaskResult) -> str:
        if (value := result.scores.get(metric.name)) is None:
            return "- "
        low, high = result.gain_interval or (0, 0)
        marks.add(
            mark := "?" if not result.complete else "+" if low > 0 else "-" if high < 0 else " "
        )
        return number(metric, value) + mark

    summaries, titles = results.summaries(condition.name), wording.task_titles(results, ":")
    table = _by_task(results, metric_title(results, metric), summaries, titles, cell)
    remarks = ["Each task is SOURCE:TARGET."]
    if marks & {"+", "-"}:
        remarks.append("+ and - mark a gain or a loss whose 95% interval excludes zero.")
    if "?" in marks:
        remarks.append("? marks a mean of only some of the repeats.")
    return attrs.evolve(table, notes=[" ".join(remarks)])


def gains_by_task(results: Findings, condition: Condition) -> Iterator[TextTable]:
    """Nothing, unless some method has a baseline."""

    def cell(result: TaskResult) -> str:
        return number(results.metrics[0], result.gain, margin(result.gain_interval), "+")

    if summaries := [summary for summary in results.summaries(condition.name) if summary.baseline]:
        yield _by_task(
            results, "gain ± 95% interval", summaries, wording.task_titles(results), cell
        )


def _by_task(
    results: Findings,
    corner: str,
    summaries: Sequence[Summary],
    titles: Mapping[TaskName, str],
    cell: Callable[[TaskResult], str],
) -> TextTable:
    found = results.by_task(summaries[0].condition)
    grid = [[method_title(s), *(cell(found[task][s.method]) for task in titles)] for s in summaries]
    table = TextTable("tasks", "", [[corner, *titles.values()], *grid])
    # Task names are long, so more than a few go down the side.
    return table.transposed() if len(titles) > 3 else table


def learning_curves(results: Findings) -> TextTable:
    last, names = results.conditions[-1], [condition.name for condition in results.conditions]
    metric = wording.mean_metric(results.metrics[0], last)
    cells = {
        (s.method, s.condition): number(metric, s.scores.get(metric.name) if s.complete else None)
        for s in results.summary
    }
    summaries = results.summaries(last.name)
    grid = [[method_title(s), *(cells[s.method, name] for name in names)] for s in summaries]
    return TextTable(
        "curves", "", [[metric_title(results, results.metrics[0], last), *names], *grid]
    )


def agreement(results: Findings) -> TextTable:
    methods = [summary.method for summary in results.summary if summary.method in results.agreement]
    shares = ([results.agreement[a].get(b) for b in methods] for a in methods)
    cells = (["-" if share is None else f"{100 * share:.1f}" for share in row] for row in shares)
    grid = [[method, *row] for method, row in zip(methods, cells, strict=True)]
    return TextTable("agreement", "", [["same label %", *methods], *grid])


def paper_tables(results: Findings, condition: Condition) -> Iterator[TextTable]:
    """Of several datasets, first their means, and then each one's tasks."""
    titles, by_task = wording.task_titles(results), results.by_task(condition.name)
    if condition.unit != "dataset":
        rows = [(title, by_task[task]) for task, title in titles.items()]
        yield _table(results, condition, "Task", results.data, rows)
        return
    yield by_dataset(results, condition)
    for dataset, average in results.by_dataset(condition.name).items():
        rows = [(wording.task_title(results, t), by_task[t]) for t in titles if t[0] == dataset]
        yield _table(results, condition, "Task", dataset, rows, average)


def by_dataset(results: Findings, condition: Condition) -> TextTable:
    rows = list(results.by_dataset(condition.name).items())
    return _table(results, condition, "Dataset", wording.count(condition.units, "dataset"), rows)


def _table(
    results: Findings,
    condition: Condition,
    corner: str,
    data: str,
    rows: Sequence[tuple[str, Row]],
    average: Row | None = None,
) -> TextTable:
    """The `average` is by default over the whole study. Baselines come first."""
    summaries = {summary.method: summary for summary in results.summaries(condition.name)}
    metric, solvers = results.metrics[0], results.entries_of("solver")
    methods = [method for method in results.by_method() if method in summaries]
    methods.sort(key=lambda method: not solvers[method].is_baseline)
    in_ratios, has_average = wording.in_ratios(metric, condition), len(rows) > 1
    if has_average:
        rows = [*rows, ("Mean ratio" if in_ratios else "Average", average or summaries)]
    grid = [[corner, *(wording.method_title(summaries[method]) for method in methods)]]
    bold: set[tuple[int, int]] = set()
    for title, row in rows:
        is_task = isinstance(row[methods[0]], TaskResult)
        shown = metric if is_task else wording.mean_metric(metric, condition)
        cells, best = _cells(shown, {method: row[method] for method in methods})
        bold |= {(len(grid), n) for n, method in enumerate(methods, start=1) if method in best}
        grid.append([title, *(cells[method] for method in methods)])

    remarks = [f"{'Higher' if metric.higher_is_better else 'Lower'} is better."]
    runs = len({(t.seed, t.repeat) for t in results.trials if t.condition == condition.name})
    if runs > 1:
        remarks[0] = f"Mean ± standard deviation over {runs} runs. {remarks[0]}"
    if any("-" in row[1:] for row in grid):
        remarks.append("A dash marks a method that did not finish.")
    if in_ratios and has_average:
        remarks += wording.ratio_notes(condition)
    remarks += wording.supervision_notes(results, condition)
    remarks += wording.method_notes(list(summaries.values()))
    score = wording.metric_title(results, metric, condition if corner == "Dataset" else None)
    name = f"{'' if data == results.data else data} {condition.name}"
    table = TextTable(
        name, wording.at(f"{score} on {data}", condition), grid, remarks, bold, has_average
    )
    if len(rows) > _FEW_ROWS or sum(map(len, grid[0])) <= _LONG_HEADER:
        return table
    grid[0][0] = "Method"
    return table.transposed()


def _cells(metric: Metric, row: Row) -> tuple[dict[str, str], list[str]]:
    """Each method's text, and the methods whose score reads as the best one does."""
    scores = {m: found.scores.get(metric.name) for m, found in row.items() if found.complete}
    merits = [metric.sign * score for score in scores.values() if score is not None]
    best = wording.number(metric, metric.sign * max(merits)) if merits else None
    cells = {m: wording.number(metric, scores.get(m), found.deviation) for m, found in row.items()}
    return cells, [m for m, score in scores.items() if wording.number(metric, score) == best]
