"""The field's usual table: tasks by methods, with the best in bold and an average row."""

from collections.abc import Iterator, Mapping, Sequence

from tlkit.study.records import Condition, DatasetResult, Findings, Summary, TaskResult
from tlkit.study.views import notes, wording
from tlkit.study.views.table import Table

Row = Mapping[str, TaskResult | DatasetResult | Summary]  # By method.
_FEW_ROWS, _LONG_HEADER = 4, 60


def tables(results: Findings, condition: Condition) -> Iterator[Table]:
    """Of several datasets, first their means, and then each one's tasks."""
    titles = wording.task_titles(results)
    by_task: dict[tuple[str, str, str], dict[str, TaskResult]] = {task: {} for task in titles}
    for result in results.tasks:
        if result.condition == condition.name and result.task in titles:
            by_task[result.task][result.method] = result
    if condition.unit != "dataset":
        rows = [(titles[task], row) for task, row in by_task.items()]
        yield _table(results, condition, "Task", results.data, rows, _summaries(results, condition))
        return
    yield by_dataset(results, condition)
    for dataset, average in _datasets(results, condition).items():
        rows = [
            (wording.task_title(results, t), row) for t, row in by_task.items() if t[0] == dataset
        ]
        yield _table(results, condition, "Task", dataset, rows, average)


def by_dataset(results: Findings, condition: Condition) -> Table:
    rows = list(_datasets(results, condition).items())
    what = wording.count(condition.units, "dataset")
    return _table(results, condition, "Dataset", what, rows, _summaries(results, condition))


def _table(
    results: Findings,
    condition: Condition,
    corner: str,
    data: str,
    rows: Sequence[tuple[str, Row]],
    average: Row,
) -> Table:
    metric, summaries = results.metrics[0], _summaries(results, condition)
    solvers, in_ratios = results.entries_of("solver"), wording.in_ratios(metric, condition)
    methods = sorted(results.by_method(), key=lambda method: not solvers[method].is_baseline)
    is_summed = len(rows) > 1
    rows = [*rows, ("Mean ratio" if in_ratios else "Average", average)] if is_summed else rows
    grid, bold = [[corner, *(wording.method_title(summaries[method]) for method in methods)]], set()
    for number, (title, row) in enumerate(rows, start=1):
        is_mean = not isinstance(row[methods[0]], TaskResult)
        shown = wording.mean_metric(metric, condition) if is_mean else metric
        scores = [row[m].scores.get(metric.name) if row[m].complete else None for m in methods]
        best = max(
            (s for s in scores if s is not None), key=lambda s: metric.sign * s, default=None
        )
        texts = [wording.number(shown, score) for score in scores]
        leaders = (n for n, text in enumerate(texts, 1) if text == wording.number(shown, best))
        bold |= {(number, n) for n in leaders if best is not None}
        deviations = (row[method].deviation for method in methods)
        grid.append(
            [title, *(wording.number(shown, *c) for c in zip(scores, deviations, strict=True))]
        )

    name = wording.metric_title(results, metric, condition if corner == "Dataset" else None)
    title = f"{name} on {data}" + f" at {condition.name}" * bool(condition.name)
    runs = len({(t.seed, t.repeat) for t in results.trials if t.condition == condition.name})
    spread = f"Mean ± standard deviation over {runs} seeds and repeats. " * (runs > 1)
    remarks = [f"{spread}{'Higher' if metric.higher_is_better else 'Lower'} is better."]
    remarks += ["A dash marks a method that did not finish."] * any("-" in r[1:] for r in grid)
    remarks += notes.ratio_notes(results, condition) if in_ratios and is_summed else ()
    remarks += notes.method_notes(results, condition, list(summaries.values()))
    is_whole = data == results.data
    table = Table(
        f"{data * (not is_whole)} {condition.name}", title, grid, remarks, bold, is_summed
    )
    if len(rows) > _FEW_ROWS or sum(map(len, grid[0])) <= _LONG_HEADER:
        return table
    grid[0][0] = "Method"  # Many methods on few tasks read better down the side.
    return table.transposed()


def _summaries(results: Findings, condition: Condition) -> dict[str, Summary]:
    return {summary.method: summary for summary in wording.summaries_of(results, condition.name)}


def _datasets(results: Findings, condition: Condition) -> dict[str, dict[str, DatasetResult]]:
    rows: dict[str, dict[str, DatasetResult]] = {}
    for result in results.datasets:
        if result.condition == condition.name:
            rows.setdefault(result.dataset, {})[result.method] = result
    return rows
