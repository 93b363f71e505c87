"""The HTML report, and the view that a notebook shows."""

from pathlib import Path
from typing import Any

import jinja2

from tlkit.store.atomic import write_text
from tlkit.study.results import Results
from tlkit.study.views import tables
from tlkit.tables.text import printable


def write_report(results: Results, path: Path) -> None:
    from tlkit.study.views.figures import as_svg, figures

    drawings = [(drawing, as_svg(drawing.figure)) for drawing in figures(results)]
    write_text(path, _render("report.html", results, drawings=drawings))


def notebook_view(results: Results) -> str:
    return _render("notebook.html", results)


def _render(template: str, results: Results, **values: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template(template).render(results=results, tables=tables, **values)
