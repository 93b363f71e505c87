"""The HTML report, and the view that a notebook shows."""

from pathlib import Path
from typing import Any

import jinja2

from tlkit.store.atomic import write_text
from tlkit.study.records import Findings
from tlkit.study.views import notes, paper, tables
from tlkit.tables.text import printable


def write_report(results: Findings, path: Path) -> None:
    from tlkit.study.views.figures import as_svg, figures

    drawings = [(drawing, as_svg(drawing.figure)) for drawing in figures(results)]
    write_text(path, _render("report.html", results, drawings=drawings))


def notebook_view(results: Findings) -> str:
    return _render("notebook.html", results)


def _render(template: str, results: Findings, **values: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    values |= {"results": results, "tables": tables, "paper": paper, "notes": notes}
    return environment.get_template(template).render(**values)
