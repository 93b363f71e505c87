"""Tables for `\\usepackage{booktabs}`, cut to fit an article's page. Users' text stays text."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence

from tlkit.study.records import Findings
from tlkit.study.views import notes, tables
from tlkit.study.views.table import Table
from tlkit.tables.text import printable

_WIDTH, _LINES = 88, 40  # Characters and lines that fit, in the size that tables have.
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
    "λ": r"$\lambda$",
}


def escaped(text: str) -> str:
    return printable(text.strip()).translate(str.maketrans(_SYMBOLS))


def as_latex(results: Findings) -> str:
    parts, labels = [], Counter[str]()
    for table in tables.for_paper(results):
        best = ["The best is in bold"] * bool(table.bold)
        sentences = filter(
            None,
            (table.title or table.name.split()[0], *best, *table.notes, *notes.heading(results)),
        )
        caption = " ".join(escaped(sentence).rstrip(".") + "." for sentence in sentences)
        caption = caption[0].upper() + caption[1:]
        sequel = caption.partition(". ")[0] + " (continued)."
        name = re.sub(r"[^a-z0-9]+", "-", f"{results.data[:30]} {table.name}".lower()).strip("-")
        for page, blocks in enumerate(_pages(table)):
            labels[name] += 1
            lines = [
                r"\begin{table}[htbp]",
                r"\centering",
                rf"\caption{{{sequel if page else caption}}}",
                rf"\label{{tab:{name}{f'-{labels[name]}' * (labels[name] > 1)}}}",
                r"\smallskip\footnotesize\setlength{\tabcolsep}{4pt}",
                "\n\\par\\medskip\n".join(blocks),
                r"\end{table}",
            ]
            parts.append("\n".join(lines))
    comments = "\n".join(f"% {escaped(message)}" for message in notes.messages(results))
    return "\n\n".join(filter(None, [*parts, comments]))


def _pages(table: Table) -> Iterator[list[str]]:
    """The tabulars of each float. Columns that do not fit beside the others go beneath them."""
    blocks: list[str] = []
    lines = 0
    for columns in _column_groups(table):
        for start in range(1, len(table.rows), _LINES - 2):
            rows = range(start, min(start + _LINES - 2, len(table.rows)))
            if blocks and lines + len(rows) + 2 > _LINES:
                yield blocks
                blocks, lines = [], 0
            blocks.append(_tabular(table, rows, columns))
            lines += len(rows) + 2
    yield blocks


def _column_groups(table: Table) -> list[list[int]]:
    """As few groups as fit, as evenly filled as may be. Each begins with the first column."""
    first, *widths = (max(map(len, column)) + 1.5 for column in zip(*table.rows, strict=True))

    def filled(room: float) -> list[list[int]]:
        groups: list[list[int]] = []
        for column, width in enumerate(widths, start=1):
            if not groups or first + sum(widths[n - 1] for n in groups[-1][1:]) + width > room:
                groups.append([0])
            groups[-1].append(column)
        return groups

    return min(map(filled, range(_WIDTH // 2, _WIDTH + 1)), key=len)


def _tabular(table: Table, rows: Sequence[int], columns: Sequence[int]) -> str:
    def line(row: int) -> str:
        cells = (_cell(table.rows[row][n], (row, n) in table.bold) for n in columns)
        rule = "\\midrule\n" * (table.is_summed and row == len(table.rows) - 1 != rows[0])
        return rule + " & ".join(cells) + r" \\"

    begin = rf"\begin{{tabular}}{{l{'r' * (len(columns) - 1)}}}"
    body = r"\toprule", line(0), r"\midrule", *map(line, rows), r"\bottomrule"
    return "\n".join([begin, *body, r"\end{tabular}"])


def _cell(text: str, is_bold: bool) -> str:
    text = re.sub(r"(?<![\w=-])-(?=\d+\.\d)", "$-$", escaped(text)) if text != "-" else "--"
    mean, sign, deviation = text.partition(r" $\pm$ ")
    return rf"\textbf{{{mean}}}{sign}{deviation}" if is_bold else text
