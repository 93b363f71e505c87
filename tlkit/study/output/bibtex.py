"""BibTeX for the papers of every method, dataset and other component that ran."""

import re
import unicodedata

from tlkit.core.component import Paper
from tlkit.study.names import Numbering
from tlkit.study.output.latex import escaped
from tlkit.study.records import Findings
from tlkit.tables.text import printable

_UNSAFE = re.compile(r"[{}\\\s]")
_CONFERENCE = re.compile(
    r"\b(AAAI|ICML|ICLR|ICCV|ECCV|CVPR|ICDM|N(eur)?IPS|IJCAI|ACL|KDD|AISTATS"
    r"|ACM Multimedia|Conference|Workshops?)\b"
)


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
