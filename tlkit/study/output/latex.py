"""Tables for `\\usepackage{booktabs}`, cut to fit a page, and BibTeX. Users' text stays text."""

import re
import unicodedata
from collections.abc import Iterator, Sequence

from tlkit.core.component import Paper
from tlkit.study.names import Numbering, slug
from tlkit.study.output import tables, wording
from tlkit.study.output.tables import TextTable
from tlkit.study.records import Findings
from tlkit.tables.text import printable

_WIDTH, _LINES = 88, 40  # Characters and lines that fit, in the size that tables have.
_GAP, _RULES = 1.5, 2  # Characters between columns, and lines for a header and its rules.
_SYMBOLS = {
    **{character: "\\" + character for character in "&%$#_{}"},
    **{character: f"{{{character}}}" for character in "[]*"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "±": r"$\pm$",
    "×": r"$\times$",
    "−": "$-$",
    "→": r"$\to$",
    "ℓ": r"$\ell$",
    **{c: f"$\\{unicodedata.name(c).split()[-1].lower()}$" for c in "αβγδεζηθικμνξπρστυφχψω"},
    "λ": r"$\lambda$",  # Unicode calls it lamda.
}
_ESCAPES = str.maketrans(_SYMBOLS)
_UNSAFE = re.compile(r"[{}\\\s]")
_CONFERENCE = re.compile(
    r"\b(AAAI|ICML|ICLR|ICCV|ECCV|CVPR|ICDM|N(eur)?IPS|IJCAI|ACL|KDD|AISTATS"
    r"|ACM Multimedia|Conference|Workshops?)\b"
)


def escaped(text: str) -> str:
    return printable(text.strip()).translate(_ESCAPES)


def as_latex(results: Findings) -> str:
    parts, unique = [], Numbering()
    for table in tables.for_paper(results):
        caption, name = _caption(results, table), slug(f"{results.data[:30]} {table.name}").lower()
        for blocks in _pages(table):
            lines = [
                r"\begin{table}[htbp]",
                r"\centering",
                rf"\caption{{{caption}}}",
                rf"\label{{tab:{unique(name)}}}",
                r"\smallskip\footnotesize\setlength{\tabcolsep}{4pt}",
                "\n\\par\\medskip\n".join(blocks),
                r"\end{table}",
            ]
            parts.append("\n".join(lines))
            caption = _caption(results, table).partition(". ")[0] + " (continued)."
    comments = "\n".join(f"% {escaped(message)}" for message in wording.messages(results))
    return "\n\n".join(filter(None, [*parts, comments]))


def _caption(results: Findings, table: TextTable) -> str:
    data, *setup = wording.heading(results)
    sentences = [table.title or table.name.split()[0]]
    sentences += ["The best is in bold"] if table.bold else []
    sentences += [*table.notes, *([] if f" on {results.data}" in table.title else [data]), *setup]
    caption = " ".join(escaped(sentence).rstrip(".") + "." for sentence in sentences)
    return caption[0].upper() + caption[1:]


def _pages(table: TextTable) -> Iterator[list[str]]:
    """The tabulars of each float. Columns that do not fit beside the others go beneath them."""
    blocks: list[str] = []
    lines = 0
    for columns in _column_groups(table):
        filled = [n for n, row in enumerate(table.rows) if n and any(row[c] for c in columns[1:])]
        for start in range(0, len(filled), _LINES - _RULES):
            rows = filled[start : start + _LINES - _RULES]
            if blocks and lines + len(rows) + _RULES > _LINES:
                yield blocks
                blocks, lines = [], 0
            blocks.append(_tabular(table, rows, columns))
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

    return min(map(filled, range(_WIDTH // 2, _WIDTH + 1)), key=len)


def _tabular(table: TextTable, rows: Sequence[int], columns: Sequence[int]) -> str:
    def line(row: int) -> str:
        cells = (_cell(table.rows[row][n], (row, n) in table.bold) for n in columns)
        is_average = table.has_average and row == len(table.rows) - 1 != rows[0]
        return ("\\midrule\n" if is_average else "") + " & ".join(cells) + r" \\"

    begin = rf"\begin{{tabular}}{{l{'r' * (len(columns) - 1)}}}"
    body = r"\toprule", line(0), r"\midrule", *map(line, rows), r"\bottomrule"
    return "\n".join([begin, *body, r"\end{tabular}"])


def _cell(text: str, is_bold: bool) -> str:
    text = re.sub(r"(?<![\w=-])-(?=\d+\.\d)", "$-$", escaped(text)) if text != "-" else "--"
    mean, sign, deviation = text.partition(r" $\pm$ ")
    return rf"\textbf{{{mean}}}{sign}{deviation}" if is_bold else text


def as_bibtex(results: Findings) -> str:
    """A comment above each entry says what it is cited for."""
    users: dict[Paper, dict[str, None]] = {}
    for entry in results.entries:
        for paper in entry.papers:
            users.setdefault(paper, {})[entry.family] = None
    entries, unique = [], Numbering()
    for paper, labels in users.items():
        kind, fields = fields_of(paper)
        lines = [f"% {printable(', '.join(labels)).replace('@', ' at ')}"]
        lines += [f"@{kind}{{{unique(_key(fields))},"]
        lines += [f"  {name} = {{{value}}}," for name, value in fields.items()]
        entries.append("\n".join([*lines, "}"]))
    return "\n\n".join(entries)


def fields_of(paper: Paper) -> tuple[str, dict[str, str]]:
    """The kind of entry and its fields. A citation that is only a sentence becomes a note."""
    kind, fields = "misc", {"key": _text(paper.citation), "note": _text(paper.citation)}
    if paper.title:
        fields = {
            "author": " and ".join(map(_author, paper.authors)),
            "title": f"{{{_text(paper.title)}}}",
        }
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
    return escaped(text.replace("{", "(").replace("}", ")"))


def _key(fields: dict[str, str]) -> str:
    """As `sun2016return`."""

    def word(text: str) -> str:
        plain = unicodedata.normalize("NFKD", text.casefold()).encode("ascii", "ignore").decode()
        words = re.findall("[a-z0-9]+", plain)
        return next((w for w in words if w not in ("a", "an", "the", "on")), "")

    name = re.split(" and |,", fields.get("author", ""))[0]
    first = word(name if "{" in name else name.rpartition(" ")[2] or fields.get("note", ""))
    return first + fields.get("year", "") + word(fields.get("title", "")) or "paper"
