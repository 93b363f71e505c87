"""Results for other programs: JSON, and flat rows for CSV and DataFrames."""

import csv
import functools
import io
import json
from collections.abc import Callable
from typing import Any

import attrs

from tlkit.core.errors import unknown
from tlkit.core.parameters import spell
from tlkit.study.records import Findings
from tlkit.tables.text import spreadsheet_cell

_KINDS = "trials", "tasks", "datasets", "summary", "contrasts"


def document(results: Findings, figure_data: bool = False) -> dict[str, Any]:
    whole = attrs.asdict(results.findings())
    return {k: v for k, v in whole.items() if figure_data or k not in ("close_up", "details")}


def records(results: Findings, kind: str) -> list[dict[str, Any]]:
    """One dict of scalars for each trial, summary or other row. All have the same keys."""
    if kind not in _KINDS:
        raise unknown("kind of row", kind, _KINDS)
    items, prefix = getattr(results, kind), "estimated " if results.estimated else ""
    parameters = _parameters(results)
    rows, settings = [], []
    for item in items:
        row: dict[str, Any] = {}
        for name, value in attrs.asdict(item, recurse=False).items():
            if name == "scores":
                row |= {prefix + metric.name: value.get(metric.name) for metric in results.metrics}
            elif name.endswith("interval"):
                row[f"{name}_low"], row[f"{name}_high"] = value or (None, None)
            elif name not in ("files", "split"):
                row[name] = (json.dumps(value) if value else "") if name == "chosen" else value
        rows.append(row)
        settings.append(parameters(item))
    columns = dict.fromkeys(name for values in settings for name in values)
    return [row | columns | values for row, values in zip(rows, settings, strict=True)]


def _parameters(results: Findings) -> Callable[[Any], dict[str, Any]]:
    """A function from a row to the values of its method, protocol and dataset, as `rtl.rounds`."""
    solvers, datasets = results.entries_of("solver"), results.entries_of("dataset")
    protocols = {condition.name: condition.parameters for condition in results.conditions}

    def of(item: Any) -> dict[str, Any]:
        method, dataset = solvers[item.method], datasets.get(getattr(item, "dataset", ""))
        # Only a trial knows which of the searched values was chosen.
        searched = results.settings.get(method.family, {})
        fixed = {k: v for k, v in method.parameters.items() if method.swept or searched.get(k) == v}
        owners = {method.name: fixed | getattr(item, "chosen", {})}
        owners |= {results.protocol: protocols[item.condition]}
        owners |= {dataset.name: dataset.parameters} if dataset else {}
        return {
            f"{owner}.{name}": spell(value) if value is None or isinstance(value, list) else value
            for owner, values in owners.items()
            for name, value in values.items()
        }

    return of


def as_csv(results: Findings, kind: str) -> str:
    rows, text = records(results, kind), io.StringIO()
    writer, as_text = csv.writer(text, lineterminator="\n"), functools.cache(spreadsheet_cell)
    for cells in rows[0], *(row.values() for row in rows):
        writer.writerow(as_text(c) if isinstance(c, str) else c for c in cells)
    return text.getvalue()
