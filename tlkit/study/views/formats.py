"""Laying tables out as text, Markdown and LaTeX. Users' text stays text in each."""

import json
import re
import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence

from tlkit.study.results import Results
from tlkit.study.views import records
from tlkit.study.views.tables import heading, messages, tables
from tlkit.tables.text import columns, printable

_LATEX = str.maketrans(
    {
        **{character: "\\" + character for character in "&%$#_{}"},
        **{character: f"{{{character}}}" for character in "[]*"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "±": r"$\pm$",
    }
)


def as_text(results: Results) -> str:
    def wrapped(lines: Iterable[str]) -> Iterator[str]:
        for line in lines:
            yield from textwrap.wrap(
                printable(line), 100, subsequent_indent="  ", break_on_hyphens=False
            )

    body = (
        [*wrapped([table.title]), *columns(table.rows, numeric=True), *wrapped(table.notes)]
        for table in tables(results)
    )
    return _paragraphs([wrapped(heading(results)), *body, wrapped(messages(results))])


def as_markdown(results: Results) -> str:
    def escaped(text: str) -> str:
        text = re.sub(r"([\\`*_\[\]<>|&~$#@]|:(?=//)|(?<=www)\.)", r"\\\1", printable(text.strip()))
        return re.sub(r"^([-+]) ", r"\\\1 ", text)

    def line(cells: Iterable[str]) -> str:
        return f"| {' | '.join(cells)} |"

    def items(texts: Iterable[str]) -> list[str]:
        return [f"- {escaped(text)}" for text in texts]

    parts = [items(heading(results))]
    for table in tables(results):
        header, *rows = (line(map(escaped, row)) for row in table.rows)
        rule = line([":--", *["--:"] * (len(table.rows[0]) - 1)])
        parts += [[f"**{escaped(table.title)}**"] * bool(table.title), [header, rule, *rows]]
        parts.append(items(table.notes))
    return _paragraphs([*parts, items(messages(results))])


def as_latex(results: Results) -> str:
    """Tables for `\\usepackage{booktabs}`."""

    def escaped(text: str) -> str:
        return printable(text.strip()).translate(_LATEX)

    def line(cells: Sequence[str]) -> str:
        signed = (re.sub(r"^-(?=\d+\.\d)", "$-$", escaped(cell)) for cell in cells)
        marked = (re.sub(r"^(\d+\.\d+)([-+?])$", r"\1\\rlap{$^\2$}", cell) for cell in signed)
        return " & ".join(marked) + r" \\"

    parts = []
    for table in tables(results):
        sentences = filter(None, (*heading(results), table.title, *table.notes))
        caption = " ".join(escaped(sentence).rstrip(".") + "." for sentence in sentences)
        header, *rows = map(line, table.rows)
        alignment = "l" + "r" * (len(table.rows[0]) - 1)
        parts.append(
            [
                r"\begin{table}",
                r"\footnotesize\setlength{\tabcolsep}{4pt}",
                rf"\makebox[\linewidth]{{\begin{{tabular}}{{{alignment}}}",
                *(r"\toprule", header, r"\midrule", *rows, r"\bottomrule", r"\end{tabular}}"),
                rf"\caption{{{caption}}}",
                r"\end{table}",
            ]
        )
    return _paragraphs([*parts, [f"% {escaped(message)}" for message in messages(results)]])


def _paragraphs(parts: Iterable[Iterable[str]]) -> str:
    return "\n\n".join(filter(None, ("\n".join(lines) for lines in parts)))


FORMATS: dict[str, Callable[[Results], str]] = {
    "table": as_text,
    "json": lambda results: json.dumps(records.document(results), indent=2),
    "csv": lambda results: records.as_csv(results, "summary").rstrip("\n"),
    "markdown": as_markdown,
    "latex": as_latex,
}
