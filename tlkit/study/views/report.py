"""The HTML report, and the view that a notebook shows."""

from pathlib import Path
from typing import Any

from tlkit.store.atomic import write_text
from tlkit.study.records import Findings
from tlkit.study.views import notes, paper, tables
from tlkit.tables.pages import render_page


def write_report(results: Findings, path: Path) -> None:
    from tlkit.study.views.figures import as_svg, figures

    drawings = [(drawing, as_svg(drawing.figure)) for drawing in figures(results)]
    write_text(path, _render("report.html", results, drawings=drawings))


def notebook_view(results: Findings) -> str:
    return _render("notebook.html", results)


def _render(template: str, results: Findings, **values: Any) -> str:
    helpers = {"tables": tables, "paper": paper, "notes": notes}
    return render_page(__package__, template, results=results, **helpers, **values)
