"""The field's usual table: tasks by methods, with the best in bold and an average row."""

from collections.abc import Iterator, Mapping, Sequence

from tlkit.study.output import notes, wording
from tlkit.study.output.table import Table
from tlkit.study.records import Condition, DatasetResult, Findings, Metric, Summary, TaskResult

Row = Mapping[str, TaskResult | DatasetResult | Summary]  # By method.
# With so few rows and so many characters in the header, methods read better down the side.
_FEW_ROWS, _LONG_HEADER = 4, 60


def tables(results: Findings, condition: Condition) -> Iterator[Table]:
    """Of several datasets, first their means, and then each one's tasks."""
    titles, by_task = wording.task_titles(results), results.by_task(condition.name)
    if condition.unit != "dataset":
        rows = [(title, by_task[task]) for task, title in titles.items()]
        yield _table(results, condition, "Task", results.data, rows)
        return
    yield by_dataset(results, condition)
    for dataset, average in _datasets(results, condition).items():
        rows = [(wording.task_title(results, t), by_task[t]) for t in titles if t[0] == dataset]
        yield _table(results, condition, "Task", dataset, rows, average)


def by_dataset(results: Findings, condition: Condition) -> Table:
    rows = list(_datasets(results, condition).items())
    return _table(results, condition, "Dataset", wording.count(condition.units, "dataset"), rows)


def _table(
    results: Findings,
    condition: Condition,
    corner: str,
    data: str,
    rows: Sequence[tuple[str, Row]],
    average: Row | None = None,
) -> Table:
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
        remarks += notes.ratio_notes(condition)
    remarks += notes.supervision_notes(results, condition)
    remarks += notes.method_notes(list(summaries.values()))
    score = wording.metric_title(results, metric, condition if corner == "Dataset" else None)
    name = f"{'' if data == results.data else data} {condition.name}"
    table = Table(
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


def _datasets(results: Findings, condition: Condition) -> dict[str, dict[str, DatasetResult]]:
    rows: dict[str, dict[str, DatasetResult]] = {}
    for result in results.datasets:
        if result.condition == condition.name:
            rows.setdefault(result.dataset, {})[result.method] = result
    return rows
