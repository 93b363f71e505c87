"""Results for other programs: JSON, and flat rows for CSV and DataFrames."""

import csv
import io
import json
from typing import Any

import attrs

from tlkit.core.errors import unknown
from tlkit.study.results import Results
from tlkit.tables.text import spreadsheet_cell

_KINDS = "trials", "tasks", "summary"


def document(results: Results, close_up: bool = False) -> dict[str, Any]:
    left_out = {"folder"} if close_up else {"folder", "close_up"}
    return attrs.asdict(results, filter=lambda field, _: field.name not in left_out)


def records(results: Results, kind: str) -> list[dict[str, Any]]:
    """One dict of scalars for each trial, task or summary."""
    if kind not in _KINDS:
        raise unknown("kind of row", kind, _KINDS)
    rows = []
    for item in getattr(results, kind):
        row: dict[str, Any] = {}
        for name, value in attrs.asdict(item, recurse=False).items():
            if name == "scores":
                prefix = "estimated " * results.estimated
                row |= {prefix + metric.name: value.get(metric.name) for metric in results.metrics}
            elif name.endswith("interval"):
                row[f"{name}_low"], row[f"{name}_high"] = value or (None, None)
            elif name != "files":
                row[name] = (json.dumps(value) if value else "") if name == "chosen" else value
        rows.append(row)
    return rows


def as_csv(results: Results, kind: str) -> str:
    rows, text = records(results, kind), io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    for cells in rows[0], *(row.values() for row in rows):
        writer.writerow(spreadsheet_cell(c) if isinstance(c, str) else c for c in cells)
    return text.getvalue()
