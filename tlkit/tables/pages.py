"""HTML from templates, in which users' text stays text."""

from typing import Any

import jinja2

from tlkit.tables.text import printable


def render_page(package: str, template: str, **values: Any) -> str:
    """The template is in the package's folder `templates`."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(package),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template(template).render(**values)
