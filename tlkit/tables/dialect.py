"""What parts the cells of a text file.

No library tells it well enough. `csv.Sniffer` fails on titles and padded columns. CleverCSV splits
a single column of decimal commas or of names, and its import adds a fifth to a small prediction.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from tlkit.tables.cells import is_number
from tlkit.tables.grid import Hints

_DELIMITERS = "\t;|,"  # Of two that fit equally, the later is likelier to be within cells.


def split(lines: Iterable[str], delimiter: str) -> Iterator[list[str]]:
    """The rows. A space stands for any run of spaces and tabs."""
    if delimiter == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


def delimiter_of(lines: Sequence[str], hints: Hints) -> str:
    """The one that parts most lines into equally many cells."""
    if given := hints.options.separator:
        return given
    votes = {mark: _agreement(lines, mark) for mark in _DELIMITERS}
    best, words = max(votes, key=votes.__getitem__), lines[-1].split()
    if best == "," and all(re.fullmatch(r"[^,]*|-?\d+,\d+\s*", line) for line in lines):
        return "," if "," in lines[0] else ";"  # One named column, with decimal commas.
    if 2 * votes[best] >= len(lines):
        uneven_tabs = best == "\t" and votes[best] < sum(best in line for line in lines)
        decimals = [is_number(word) for word in words if "," in word]
        decimal_commas = best == "," and len(decimals) > ("," in lines[0]) and all(decimals)
        is_spaced = (uneven_tabs or decimal_commas) and _agreement(lines, " ") == len(lines)
        return " " if is_spaced else best
    # One column of names such as `Iris setosa` is not two.
    are_cells = len(words) > 2 or is_number(words[0]) or hints.known_names(lines[0].split()) > 1
    is_spaced = are_cells and 2 * _agreement(lines, " ") >= len(lines)
    return " " if is_spaced else best if votes[best] > 1 else ","


def _agreement(lines: Sequence[str], delimiter: str) -> int:
    if not any(delimiter in line for line in lines) and delimiter != " ":
        return 0
    widths = Counter(len(row) for line in lines for row in split([line], delimiter))
    return max((count for width, count in widths.items() if width > 1), default=0)
