"""`tlkit.suggest`: which target rows to label next.

Each row is placed by its principal coordinates and by an adapted model's prediction. The k-medoids
of those points are typical rows that are unlike each other. Earlier shots are medoids that stay.
"""

import csv
import io
import numbers
from typing import Any

import numpy as np

from tlkit.core.arrays import Array, Codes, Rng, row_hashes, stacked
from tlkit.core.errors import InputError
from tlkit.diagnosis.models import reference_for
from tlkit.diagnosis.sampled import SampledTask
from tlkit.fitting.inputs import Inputs
from tlkit.numerics import CLIP, column_scaler, sketched_axes, squared_distances, typical_length
from tlkit.registry import Registry, installed
from tlkit.tables.options import FileOptions
from tlkit.tables.table import Column, number_text
from tlkit.tables.text import spreadsheet_cell

_MOST_CANDIDATES = 2000  # Random rows of a large target.
_MOST_SWAPS = 40
_AXES = 12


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
    points = np.c_[_coordinates(data.densify(X), rng), answers]
    return rows[_k_medoids(points[: len(rows)], points[len(rows) :], n)]


def _candidates(data: SampledTask, n: int, rng: Rng) -> Codes:
    """A random sample of the target rows that are no shots, and unlike those if enough are."""
    X, is_shot = data.task.target.X, data.twins >= 0
    if n > (count := np.sum(~is_shot)):
        raise InputError(
            f"{n} rows were asked for, but the target has only {count} that have no label yet."
        )
    rows = rng.permutation(np.flatnonzero(~is_shot))[: max(_MOST_CANDIDATES, 2 * n)]
    is_copy = np.isin(row_hashes(X[rows]), row_hashes(X[is_shot]))
    return rows[np.argsort(is_copy, kind="stable")[: max(n, int(np.sum(~is_copy)))]]


def _coordinates(X: Array, rng: Rng) -> Array:
    """On the rows' principal axes, whose variances sum to 1."""
    standard = column_scaler(X).clipped(X, CLIP)
    placed = standard @ sketched_axes(standard, _AXES, rng)[0]
    return placed / typical_length(placed)


def _k_medoids(points: Array, taken: Array, n: int) -> Codes:
    """`n` medoids beside those already `taken`, the largest cluster's first."""
    sample = points[:_MOST_CANDIDATES]
    distances = squared_distances(points, sample).astype(np.float32)
    nearest = np.full(len(sample), distances.max())
    if len(taken):
        nearest = squared_distances(sample, taken).min(axis=1).astype(np.float32)
    chosen: list[int] = []
    for _ in range(n + min(2 * n, _MOST_SWAPS)):  # Once there are `n`, the oldest is chosen anew.
        chosen = chosen[1:] if len(chosen) == n else chosen
        without = np.vstack([nearest, distances[chosen]]).min(axis=0)
        costs = np.minimum(distances, without).sum(axis=1)
        costs[chosen] = np.inf
        chosen.append(int(costs.argmin()))
    sizes = np.bincount(np.vstack([nearest, distances[chosen]]).argmin(axis=0), minlength=n + 1)
    return np.array(chosen)[np.argsort(-sizes[1:], kind="stable")]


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
    writer = csv.writer(text := io.StringIO(), delimiter=delimiter, lineterminator="\n")
    writer.writerows([spreadsheet_cell(cell) for cell in line] for line in lines)
    # Excel takes a file for UTF-8 only if it starts with a byte order mark.
    encoding = options.encoding or ("utf-8" if text.getvalue().isascii() else "utf-8-sig")
    return text.getvalue().encode(encoding)


def _cells(column: Column, has_commas: bool) -> list[str]:
    if column.texts is not None:
        return column.cells()
    numbers = map(number_text, np.asarray(column.numbers, float).tolist())
    return [n.replace(".", ",") for n in numbers] if has_commas else list(numbers)
