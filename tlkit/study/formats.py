"""Results as text, Markdown, LaTeX, BibTeX, HTML, JSON and flat rows. Users' text stays text."""

import functools
import json
import re
import textwrap
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import attrs

from tlkit.core.component import Paper, spell
from tlkit.core.errors import InputError, unknown
from tlkit.store.atomic import write_text
from tlkit.study import tables
from tlkit.study.records import Findings, grouped, unique
from tlkit.study.tables import TextTable, heading, messages, slug
from tlkit.tables.text import columns, csv_lines, printable, render_page, spreadsheet_cell

_LINE_WIDTH = 100
_KINDS = "trials", "tasks", "datasets", "summary", "contrasts"
_TEX_WIDTH, _TEX_LINES = 88, 40  # Characters and lines that fit a page, in the size of tables.
_GAP, _RULES = 1.5, 2  # Characters between columns, and lines for a header and its rules.
_ESCAPES = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {character: f"{{{character}}}" for character in "[]*"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
    | {"±": r"$\pm$", "×": r"$\times$", "−": "$-$", "→": r"$\to$", "ℓ": r"$\ell$"}
    | {c: f"$\\{unicodedata.name(c).split()[-1].lower()}$" for c in "αβγδεζηθικμνξπρστυφχψω"}
    | {"λ": r"$\lambda$"}  # Unicode calls it lamda.
)
_UNSAFE = re.compile(r"[{}\\\s]")
_CONFERENCE = re.compile(
    r"\b(AAAI|ICML|ICLR|ICCV|ECCV|CVPR|ICDM|N(eur)?IPS|IJCAI|ACL|KDD|AISTATS"
    r"|ACM Multimedia|Conference|Workshops?)\b"
)


def as_text(results: Findings) -> str:
    said: set[str] = set()
    wrapper = textwrap.TextWrapper(_LINE_WIDTH, subsequent_indent="  ", break_on_hyphens=False)

    def wrapped(lines: Iterable[str]) -> Iterator[str]:
        """A note that an earlier table had is not repeated."""
        for line in (line for line in lines if line not in said):
            said.add(line)
            yield from wrapper.wrap(printable(line))

    parts: list[Iterable[str]] = [wrapped(heading(results))]
    for table in tables.for_terminal(results):
        rows = columns(table.rows, numeric=True)
        parts.append([*wrapped([table.title]), *rows, *wrapped(table.notes)])
    return _paragraphs([*parts, wrapped(messages(results))])


def as_markdown(results: Findings) -> str:
    def escaped(text: str, is_bold: bool = False) -> str:
        text = re.sub(r"([\\`*_\[\]<>|&~$#@]|:(?=//)|(?<=www)\.)", r"\\\1", printable(text.strip()))
        text = re.sub(r"^([-+]) ", r"\\\1 ", text)
        return f"**{text}**" if is_bold else text

    def line(cells: Iterable[str]) -> str:
        return f"| {' | '.join(cells)} |"

    def items(texts: Iterable[str]) -> list[str]:
        return [f"- {escaped(text)}" for text in texts]

    parts = [items(heading(results))]
    for table in tables.for_paper(results):
        header, *rows = (
            line(escaped(cell, (row, n) in table.bold) for n, cell in enumerate(cells))
            for row, cells in enumerate(table.rows)
        )
        rule = line([":--", *["--:"] * (len(table.rows[0]) - 1)])
        parts += [[escaped(table.title, True)] if table.title else [], [header, rule, *rows]]
        parts.append(items(table.notes))
    return _paragraphs([*parts, items(messages(results))])


def _paragraphs(parts: Iterable[Iterable[str]]) -> str:
    return "\n\n".join(filter(None, ("\n".join(lines) for lines in parts)))


def as_latex(results: Findings) -> str:
    """Tables for `\\usepackage{booktabs}`, cut to fit a page."""
    parts, uses = [], Counter[str]()
    for table in tables.for_paper(results):
        caption, name = _caption(results, table), slug(f"{results.data[:30]} {table.name}").lower()
        for blocks in _pages(table):
            start = [r"\begin{table}[htbp]", r"\centering", rf"\caption{{{caption}}}"]
            start.append(rf"\label{{tab:{unique(name, uses)}}}")
            start.append(r"\smallskip\footnotesize\setlength{\tabcolsep}{4pt}")
            parts.append([*start, "\n\\par\\medskip\n".join(blocks), r"\end{table}"])
            caption = _caption(results, table).partition(". ")[0] + " (continued)."
    return _paragraphs([*parts, (f"% {_tex(message)}" for message in messages(results))])


def _tex(text: str) -> str:
    return printable(text.strip()).translate(_ESCAPES)


def _caption(results: Findings, table: TextTable) -> str:
    data, *setup = heading(results)
    sentences = [table.title or table.name.split()[0]]
    sentences += ["The best is in bold"] if table.bold else []
    sentences += [*table.notes, *([] if f" on {results.data}" in table.title else [data]), *setup]
    caption = " ".join(_tex(sentence).rstrip(".") + "." for sentence in sentences)
    return caption[0].upper() + caption[1:]


def _pages(table: TextTable) -> Iterator[list[str]]:
    """The tabulars of each float. Columns that do not fit beside the others go beneath them."""
    blocks, lines = list[str](), 0
    for group in _column_groups(table):
        filled = [n for n, row in enumerate(table.rows) if n and any(row[c] for c in group[1:])]
        for start in range(0, len(filled), _TEX_LINES - _RULES):
            rows = filled[start : start + _TEX_LINES - _RULES]
            if blocks and lines + len(rows) + _RULES > _TEX_LINES:
                yield blocks
                blocks, lines = [], 0
            blocks.append(_tabular(table, rows, group))
            lines += len(rows) + _RULES
    yield blocks


def _column_groups(table: TextTable) -> list[list[int]]:
    """As few groups as fit, as evenly filled as may be. Each begins with the first column."""
    first, *widths = (max(map(len, column)) + _GAP for column in zip(*table.rows, strict=True))

    def filled(room: float) -> list[list[int]]:
        groups: list[list[int]] = []
        for column, width in enumerate(widths, start=1):
            if not groups or first + sum(widths[n - 1] for n in groups[-1][1:]) + width > room:
                groups.append([0])
            groups[-1].append(column)
        return groups

    return min(map(filled, range(_TEX_WIDTH // 2, _TEX_WIDTH + 1)), key=len)


def _tabular(table: TextTable, rows: Sequence[int], group: Sequence[int]) -> str:
    def line(row: int) -> str:
        cells = (_cell(table.rows[row][n], (row, n) in table.bold) for n in group)
        is_average = table.has_average and row == len(table.rows) - 1 != rows[0]
        return ("\\midrule\n" if is_average else "") + " & ".join(cells) + r" \\"

    begin = rf"\begin{{tabular}}{{l{'r' * (len(group) - 1)}}}"
    body = r"\toprule", line(0), r"\midrule", *map(line, rows), r"\bottomrule"
    return "\n".join([begin, *body, r"\end{tabular}"])


def _cell(text: str, is_bold: bool) -> str:
    text = re.sub(r"(?<![\w=-])-(?=\d+\.\d)", "$-$", _tex(text)) if text != "-" else "--"
    mean, sign, deviation = text.partition(r" $\pm$ ")
    return rf"\textbf{{{mean}}}{sign}{deviation}" if is_bold else text


def as_bibtex(results: Findings) -> str:
    """A comment above each entry says what it is cited for."""
    cited = ((paper, entry.family) for entry in results.entries for paper in entry.papers)
    entries, uses = [], Counter[str]()
    for paper, pairs in grouped(dict.fromkeys(cited), lambda pair: pair[0]).items():
        kind, fields = fields_of(paper)
        lines = [f"% {printable(', '.join(label for _, label in pairs)).replace('@', ' at ')}"]
        lines += [f"@{kind}{{{unique(_key(fields), uses)},"]
        lines += [f"  {name} = {{{value}}}," for name, value in fields.items()]
        entries.append("\n".join([*lines, "}"]))
    return "\n\n".join(entries)


def fields_of(paper: Paper) -> tuple[str, dict[str, str]]:
    """The kind of entry and its fields. A citation that is only a sentence becomes a note."""
    kind, fields = "misc", {"key": _text(paper.citation), "note": _text(paper.citation)}
    if paper.title:
        authors = " and ".join(map(_author, paper.authors))
        fields = {"author": authors, "title": f"{{{_text(paper.title)}}}"}
        if paper.venue:
            kind = "inproceedings" if _CONFERENCE.search(paper.venue) else "article"
            fields["journal" if kind == "article" else "booktitle"] = _text(paper.venue)
    fields |= {"year": str(paper.year or ""), "doi": _UNSAFE.sub("", paper.doi)}
    scheme, _, rest = (url := _UNSAFE.sub("", paper.url)).partition(":")
    links = {"doi": {"doi": rest}, "arxiv": {"eprint": rest, "archiveprefix": "arXiv"}}
    fields |= links.get(scheme.lower(), {"url": url})
    return kind, {name: value for name, value in fields.items() if value}


def _author(name: str) -> str:
    """BibTeX takes the last word for the surname, unless braces or commas say otherwise."""
    if name.startswith("{"):
        return f"{{{_text(name.strip('{}'))}}}"
    return re.sub(r"^(.+) (\S+) (Jr\.|II|III)$", r"\2, \3, \1", _text(name))


def _text(text: str) -> str:
    """BibTeX counts even escaped braces."""
    return _tex(text.replace("{", "(").replace("}", ")"))


def _key(fields: dict[str, str]) -> str:
    """As `sun2016return`."""

    def word(text: str) -> str:
        plain = unicodedata.normalize("NFKD", text.casefold()).encode("ascii", "ignore").decode()
        words = re.findall("[a-z0-9]+", plain)
        return next((w for w in words if w not in ("a", "an", "the", "on")), "")

    name = re.split(" and |,", fields.get("author", ""))[0]
    first = word(name if "{" in name else name.rpartition(" ")[2] or fields.get("note", ""))
    return first + fields.get("year", "") + word(fields.get("title", "")) or "paper"


def write_report(results: Findings, path: Path) -> None:
    """Without matplotlib it has no figures, and says how to get them."""
    try:
        from tlkit.study.figures import as_svg, figures
    except InputError as refusal:
        drawings, remedy = [], str(refusal)
    else:
        drawings, remedy = [(drawing, as_svg(drawing.figure)) for drawing in figures(results)], ""
    write_text(path, as_html(results, "report.html", drawings=drawings, remedy=remedy))


def as_html(results: Findings, template: str, **values: Any) -> str:
    return render_page(__package__, template, results=results, tables=tables, **values)


def records(results: Findings, kind: str) -> list[dict[str, Any]]:
    """One dict of scalars for each trial, summary or other row. All have the same keys."""
    if kind not in _KINDS:
        raise unknown("kind of row", kind, _KINDS)
    solvers, datasets = results.entries_of("solver"), results.entries_of("dataset")
    protocols = {condition.name: condition.parameters for condition in results.conditions}
    rows, prefix = [], "estimated " if results.estimated else ""
    for item in getattr(results, kind):
        row: dict[str, Any] = {}
        for name, value in attrs.asdict(item, recurse=False).items():
            if name == "scores":
                row |= {prefix + metric.name: value.get(metric.name) for metric in results.metrics}
            elif name.endswith("interval"):
                row[f"{name}_low"], row[f"{name}_high"] = value or (None, None)
            elif name not in ("files", "split"):
                row[name] = (json.dumps(value) if value else "") if name == "chosen" else value
        method, dataset = solvers[item.method], datasets.get(getattr(item, "dataset", ""))
        # Only a trial knows which of the searched values was chosen.
        searched = results.settings.get(method.family, {})
        fixed = {k: v for k, v in method.parameters.items() if method.swept or searched.get(k) == v}
        owners = {method.name: fixed | getattr(item, "chosen", {})}
        owners |= {results.protocol: protocols[item.condition]}
        owners |= {dataset.name: dataset.parameters} if dataset else {}
        for owner, values in owners.items():
            for name, value in values.items():
                row[f"{owner}.{name}"] = spell(value) if isinstance(value, list | None) else value
        rows.append(row)
    blank = dict.fromkeys(name for row in rows for name in row)
    return [blank | row for row in rows]


def as_csv(results: Findings, kind: str) -> str:
    rows, as_text = records(results, kind), functools.cache(spreadsheet_cell)
    lines = rows[0], *(row.values() for row in rows)
    return csv_lines([as_text(c) if isinstance(c, str) else c for c in line] for line in lines)


FORMATS: dict[str, Callable[[Findings], str]] = {
    "table": as_text,
    "json": lambda results: json.dumps(results.document(), indent=2),
    "csv": lambda results: as_csv(results, "summary").rstrip("\n"),
    "markdown": as_markdown,
    "latex": as_latex,
    "bibtex": as_bibtex,
}
