"""Keeping users' text as text, in terminals, spreadsheets and pages."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any


def printable(text: str) -> str:
    """With control characters spelled out, so that users' text cannot drive the terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def columns(rows: Sequence[Sequence[str]], numeric: bool = False) -> Iterator[str]:
    """Aligned lines, never cut short. If `numeric`, all but the first column align right."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for first, *rest in cells:
        align = str.rjust if numeric else str.ljust
        yield "  ".join([first.ljust(widths[0]), *map(align, rest, widths[1:])]).rstrip()


def spreadsheet_cell(text: str) -> str:
    """Text that a spreadsheet will not run as a formula. Numbers such as -1 are left alone."""
    is_number = re.fullmatch(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?", text)
    is_formula = re.match(r"\s*([-+].|[=@])|[\t\r]", text, re.DOTALL)
    return f"'{text}" if is_formula and not is_number else text


def csv_lines(rows: Iterable[Iterable[Any]], delimiter: str = ",") -> str:
    """Users' text must have been through `spreadsheet_cell`."""
    csv.writer(text := io.StringIO(), delimiter=delimiter, lineterminator="\n").writerows(rows)
    return text.getvalue()


def render_page(package: str, template: str, **values: Any) -> str:
    """The template is in the package's folder `templates`."""
    import jinja2  # Printing a table need not import it.

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(package),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template(template).render(**values)
