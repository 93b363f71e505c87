"""Every format: text, Markdown and HTML, and JSON and flat rows. Users' text stays text."""

import csv
import functools
import io
import json
import re
import textwrap
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import attrs

from tlkit.core.errors import InputError, unknown
from tlkit.core.parameters import spell
from tlkit.store.atomic import write_text
from tlkit.study.output import tables, wording
from tlkit.study.output.latex import as_bibtex, as_latex
from tlkit.study.records import Findings
from tlkit.tables.text import columns, printable, render_page, spreadsheet_cell

_LINE_WIDTH = 100
_KINDS = "trials", "tasks", "datasets", "summary", "contrasts"


def as_text(results: Findings) -> str:
    said: set[str] = set()

    def wrapped(lines: Iterable[str]) -> Iterator[str]:
        """A note that an earlier table had is not repeated."""
        for line in (line for line in lines if line not in said):
            said.add(line)
            yield from textwrap.wrap(
                printable(line), _LINE_WIDTH, subsequent_indent="  ", break_on_hyphens=False
            )

    body = (
        [*wrapped([table.title]), *columns(table.rows, numeric=True), *wrapped(table.notes)]
        for table in tables.for_terminal(results)
    )
    return _paragraphs(
        [wrapped(wording.heading(results)), *body, wrapped(wording.messages(results))]
    )


def as_markdown(results: Findings) -> str:
    def escaped(text: str, is_bold: bool = False) -> str:
        text = re.sub(r"([\\`*_\[\]<>|&~$#@]|:(?=//)|(?<=www)\.)", r"\\\1", printable(text.strip()))
        text = re.sub(r"^([-+]) ", r"\\\1 ", text)
        return f"**{text}**" if is_bold else text

    def line(cells: Iterable[str]) -> str:
        return f"| {' | '.join(cells)} |"

    def items(texts: Iterable[str]) -> list[str]:
        return [f"- {escaped(text)}" for text in texts]

    parts = [items(wording.heading(results))]
    for table in tables.for_paper(results):
        header, *rows = (
            line(escaped(cell, (row, n) in table.bold) for n, cell in enumerate(cells))
            for row, cells in enumerate(table.rows)
        )
        rule = line([":--", *["--:"] * (len(table.rows[0]) - 1)])
        parts += [[escaped(table.title, True)] if table.title else [], [header, rule, *rows]]
        parts.append(items(table.notes))
    return _paragraphs([*parts, items(wording.messages(results))])


def _paragraphs(parts: Iterable[Iterable[str]]) -> str:
    return "\n\n".join(filter(None, ("\n".join(lines) for lines in parts)))


FORMATS: dict[str, Callable[[Findings], str]] = {
    "table": as_text,
    "json": lambda results: json.dumps(results.document(), indent=2),
    "csv": lambda results: as_csv(results, "summary").rstrip("\n"),
    "markdown": as_markdown,
    "latex": as_latex,
    "bibtex": as_bibtex,
}


def write_report(results: Findings, path: Path) -> None:
    """Without matplotlib it has no figures, and says how to get them."""
    try:
        from tlkit.study.output.figures import as_svg, figures
    except InputError as refusal:
        drawings, remedy = [], str(refusal)
    else:
        drawings, remedy = [(drawing, as_svg(drawing.figure)) for drawing in figures(results)], ""
    write_text(path, _render("report.html", results, drawings=drawings, remedy=remedy))


def as_notebook_html(results: Findings) -> str:
    return _render("notebook.html", results)


def _render(template: str, results: Findings, **values: Any) -> str:
    return render_page(
        __package__, template, results=results, tables=tables, wording=wording, **values
    )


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
