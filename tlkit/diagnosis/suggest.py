"""`tlkit.suggest`: which target rows to label next.

They are the k-medoids of `tlkit.adapt.coverage`: typical rows that are unlike each other. Earlier
shots are medoids that stay.
"""

import numbers
from typing import Any

import numpy as np

from tlkit.adapt.coverage import MOST_ROWS, medoids, placed
from tlkit.core.arrays import Codes, Rng, row_hashes, stacked
from tlkit.core.errors import InputError
from tlkit.diagnosis.models import reference_for
from tlkit.diagnosis.sampled import SampledTask
from tlkit.fitting.inputs import Inputs
from tlkit.numerics import CLIP, column_scaler
from tlkit.registry import Registry, installed
from tlkit.tables.options import FileOptions
from tlkit.tables.table import Column, number_text
from tlkit.tables.text import csv_lines, spreadsheet_cell


def suggest(
    source: Any,
    target: Any = None,
    n: int = 10,
    *,
    model: Any = None,
    shots: Any = None,
    seed: int = 0,
    registry: Registry | None = None,
    **keywords: Any,
) -> Codes:
    """The positions of the `n` target rows whose labels should help `fit` most, best first.

    The arguments are as for `diagnose`. `shots` are the labels so far: their rows are not chosen
    again, and nor are rows much like them.
    """
    registry = registry or installed()
    data = SampledTask.read(source, target, shots, model, seed, registry, **keywords)
    return choose_rows(data, n, registry)


def choose_rows(data: SampledTask, n: int, registry: Registry) -> Codes:
    if not isinstance(n, numbers.Integral) or n < 1:
        raise InputError(f"The number of rows to choose must be a whole number from 1, not {n!r}.")
    task, rng = data.task, data.rng("suggest")
    rows = _candidates(data, n, rng)
    reference = reference_for(data, registry)
    parts = [
        data.inputs.rows("target").take(rows),
        *([data.inputs.rows("shots")] if task.shots else []),
    ]
    X, answers = stacked([part.X for part in parts]), np.vstack([*map(reference.opinion, parts)])
    if task.response.kind == "values":
        answers = column_scaler(answers).clipped(answers, CLIP) / np.sqrt(answers.shape[1])
    points = placed(data.densify(X), answers, rng)
    return rows[medoids(points[: len(rows)], points[len(rows) :], n)]


def _candidates(data: SampledTask, n: int, rng: Rng) -> Codes:
    """A random sample of the target rows that are no shots, and unlike those if enough are."""
    X, is_shot = data.task.target.X, data.twins >= 0
    if n > (count := np.sum(~is_shot)):
        raise InputError(
            f"{n} rows were asked for, but the target has only {count} that have no label yet."
        )
    rows = rng.permutation(np.flatnonzero(~is_shot))[: max(MOST_ROWS, 2 * n)]
    is_copy = np.isin(row_hashes(X[rows]), row_hashes(X[is_shot]))
    return rows[np.argsort(is_copy, kind="stable")[: max(n, int(np.sum(~is_copy)))]]


def label_file(inputs: Inputs, rows: Codes, options: FileOptions) -> bytes:
    """These rows of the target's file as CSV, with their ids and with empty labels.

    `fit` reads all its files with the same `options`, so this file follows them.
    """
    [view] = inputs.views["target"]
    labels = inputs.source_schema.layout.labels or ("label",)
    hidden = {*labels, *(column.name for column in view.labels)}
    table = view.table.take(rows).densified()  # type: ignore[arg-type]
    has_commas = options.decimal == "comma" if options.decimal else table.decimal_comma
    columns = {c.name: _cells(c, has_commas) for c in table.columns if c.name not in hidden}
    if table.named and len(columns) == len(view.features) and "row" not in columns:
        columns = {"row": list(map(str, table.rows))} | columns
    columns |= {name: [""] * len(rows) for name in labels}
    if not table.named:  # Only its place says what a column is.
        order = [name for name in inputs.source_schema.layout.names if name in columns]
        columns = {name: columns[name] for name in order} | columns
    has_header = table.named if options.header is None else options.header
    lines = [list(columns)] * has_header + [["-"] * len(columns)] * options.unit_rows
    lines += map(list, zip(*columns.values(), strict=True))
    # Only a comma or a semicolon opens in a spreadsheet, and keeps an empty last cell in sight.
    delimiter = options.separator or (";" if has_commas or table.delimiter == ";" else ",")
    text = csv_lines((map(spreadsheet_cell, line) for line in lines), delimiter)
    # Excel takes a file for UTF-8 only if it starts with a byte order mark.
    return text.encode(options.encoding or ("utf-8" if text.isascii() else "utf-8-sig"))


def _cells(column: Column, has_commas: bool) -> list[str]:
    if column.texts is not None:
        return column.cells()
    numbers = map(number_text, np.asarray(column.numbers, float).tolist())
    return [n.replace(".", ",") for n in numbers] if has_commas else list(numbers)
