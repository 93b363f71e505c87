"""From cells as people write them to columns: numbers in either notation, truths and text."""

import datetime
import decimal
import math
import numbers
import re
import unicodedata
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import attrs
import numpy as np

from tlkit.core.response import Labels
from tlkit.tables.table import MISSING, Column, Style, factorise, number_text

Mark = Literal["point", "comma"]

_NUMBER = r"([-+−]?)([1-9]\d{{0,2}}(?:[{}\s'’]\d{{3}})+|\d*)(?:{}(\d*))?([eE][-+]?\d+)?(\s?%)?"
_SPELLINGS = {
    "point": re.compile(_NUMBER.format(",", r"\.")).fullmatch,
    "comma": re.compile(_NUMBER.format(".", ",")).fullmatch,
}
_FLOAT_ENDING = re.compile(r"(?<=\d)[.,]0+$")
# A number, perhaps with a unit or a bound, such as `63 kg`, `$5` or `<0.05`.
as_amount = re.compile(
    r"(?P<bound>[<>≤≥]=?)?\s*(?P<sign>[-+−]?)(?P<currency>[$€£¥]?)\s?"
    r"(?P<digits>[.,]?\d(?:[\d.,]*\d)?(?:[eE][-+]?\d+)?)"
    r"(?P<unit>\s*(?:[^\W\d_]|[°$€£¥])(?:[^\W\d_]|[-/·^%.]){0,11}[123]?)?"
).fullmatch
MOST_DOSES = 12  # So few amounts, such as 5 mg and 10 mg or 1st and 2nd, may name groups.
_TRUTHS = {"true": 1.0, "false": 0.0}


def tidy(text: str) -> str:
    """Without stray spaces or a spreadsheet's guard, and with one encoding of each accent."""
    text = text.strip().rstrip("\0")
    if text.startswith(("'-", "'+", "'=", "'@")):
        text = text[1:]
    return text if text.isascii() else unicodedata.normalize("NFC", text)


def as_number(text: str, mark: Mark = "point") -> float:
    """The number that a cell spells with this decimal mark, or NaN. 12% is 0.12."""
    if text[:1].isalpha() or not (match := _SPELLINGS[mark](text)) or not (match[2] or match[3]):
        return np.nan
    sign, whole, fraction, exponent, percent = match.groups("")
    digits = whole if whole.isdecimal() else "".join(filter(str.isdecimal, whole))
    number = float(f"{sign.replace('−', '-')}{digits}.{fraction}{exponent}")
    return number / 100 if percent else number


def is_number(text: str) -> bool:
    return not (math.isnan(as_number(text)) and math.isnan(as_number(text, "comma")))


def names_in(column: Column) -> Labels:
    """Each cell as written, but 1 for 1.0, as a program that met a gap in the column writes it."""
    return column.mapped(as_name, str)


def as_name(cell: str) -> str:
    short = _FLOAT_ENDING.sub("", cell)
    return short if short.lstrip("-").isdecimal() else cell


def slips_among(counts: Mapping[str, int]) -> list[str]:
    """Spellings such as `rest` and `Rest.`, unless each has a fair share, as AA and Aa may."""
    spellings = defaultdict(list)
    for word in sorted(counts):
        spellings[unicodedata.normalize("NFKC", word).casefold().rstrip(".")].append(word)
    for alike in (words for words in spellings.values() if len(words) > 1):
        if min(sizes := [counts[word] for word in alike]) < max(2, max(sizes) / 10):
            return alike
    return []


class _Words:
    """A column's distinct cells, with the `numbers` that they are with a point and with a comma.

    The marks in `evidence` are those without which some cell is no number. Words show none.
    """

    def __init__(self, cells: Sequence[str]) -> None:
        distinct, self.codes = factorise(cells)
        texts = list(map(tidy, distinct))
        point = np.array(list(map(as_number, texts)))
        comma = point.copy()
        if marked := [n for n, text in enumerate(texts) if "," in text or "." in text]:
            comma[marked] = [as_number(texts[n], "comma") for n in marked]
        if all(text.lower() in _TRUTHS or text in MISSING for text in texts):
            point = comma = np.array([_TRUTHS.get(text.lower(), np.nan) for text in texts])
        self.texts, self.numbers = np.array(texts, object), (point, comma)
        either = ~np.isnan(np.fmin(point, comma))
        needed = {"point": np.isnan(comma[either]).any(), "comma": np.isnan(point[either]).any()}
        are_words = 2 * either.sum() < sum(text not in MISSING for text in texts)
        self.evidence = {mark for mark in needed if needed[mark] and not are_words}


@attrs.define
class Notation:
    """How one file writes numbers.

    Only a cell such as 1,250 fits both marks. It follows its column, or else the mark that was
    `given`, or else what has been `seen` in the file. If none tells, its column's style says so.
    """

    given: Mark | None = None
    semicolons: bool = False
    seen: set[str] = attrs.Factory(set)

    def columns(self, grid: Sequence[Sequence[str]]) -> list[Column]:
        """For the cells of each column."""
        columns = [_Words(cells) for cells in grid]
        self.seen.update(*(words.evidence for words in columns))
        return list(map(self._column, columns))

    def typed_columns(self, grid: Sequence[Sequence[Any]]) -> list[Column]:
        """For cells of any type, of which only the text is in a notation."""
        columns = [Column("", np.fromiter(map(_typed_number, c), float, len(c))) for c in grid]
        mixed = [n for n, column in enumerate(columns) if column.n_blank]
        cells = (zip(grid[n], columns[n].blank.tolist(), strict=True) for n in mixed)
        texts = [[cell_text(cell) if is_text else "" for cell, is_text in c] for c in cells]
        for position, column in zip(mixed, self.columns(texts), strict=True):
            if column.texts is not None and column.words:
                known = columns[position].take(is_known := ~columns[position].blank)
                column.numbers[is_known], column.texts[is_known] = known.numbers, known.cells()
                columns[position] = Column("", column.numbers, column.texts, column.style)
        return columns

    def _column(self, words: _Words) -> Column:
        hints = words.evidence, {self.given} - {None}, self.seen
        mark = next((next(iter(hint)) for hint in hints if len(hint) == 1), None)
        first, second = words.numbers[::-1] if mark == "comma" else words.numbers
        values = np.where(np.isnan(first), second, first)
        style: Style = "plain"
        if mark is None and (either := np.abs(first - second) > 0).any():
            values = np.where(np.abs(second) < np.abs(first), second, values)
            # Decimals are written to three places throughout; thousands leave 950 as it is.
            likely = self.semicolons or bool((np.abs(values[~either]) >= 10).any())
            likely |= any("," in text for text in words.texts[either])
            style = "likely-thousands" if likely else "maybe-thousands"
        elif any(text.endswith("%") for text in words.texts[~np.isnan(values)]):
            style = "percent"
        return Column("", values[words.codes], words.texts[words.codes], style)


def with_amounts(column: Column, notation: Notation, censored: str | None) -> Column:
    """With numbers for `63 kg` if the column has one unit, and for `<0.05` as `censored` says."""
    if column.texts is None or column.declared or not column.non_numeric.any():
        return column
    found = {word: match for word in column.words if (match := as_amount(word))}
    # Among a few doses, `placebo` is one more category.
    least = len(column.words) if len(column.words) <= MOST_DOSES else len(column.words) / 2
    written = {match["currency"] + (match["unit"] or "") for match in found.values()}
    units = {unit.strip() for unit in written} - {""}
    # Beside plain numbers, the letter of `4a` or `12k` is no unit.
    is_code = "" in written and any(len(unit) == 1 and unit.isalpha() for unit in written)
    if len(found) < least or len(units) > 1 or is_code:
        return column
    read = {w: m["sign"] + m["digits"] for w, m in found.items() if censored or not m["bound"]}
    [plain] = notation.columns([column.mapped(lambda cell: read.get(cell, ""), object).tolist()])
    is_halved = column.mapped(lambda cell: censored == "half" and cell[:1] in ("<", "≤"), bool)
    numbers = np.where(column.non_numeric, plain.numbers / (1 + is_halved), column.numbers)
    return Column(column.name, numbers, column.texts, plain.style, unit="".join(units))


def _typed_number(cell: Any) -> float:
    """Truths, and whole numbers too large for a float, are kept as text."""
    if type(cell) is float:
        return cell
    if isinstance(cell, str | bool) or not isinstance(cell, numbers.Real | decimal.Decimal):
        return np.nan
    return np.nan if isinstance(cell, numbers.Integral) and abs(int(cell)) >= 2**53 else float(cell)


def cell_text(cell: Any) -> str:
    """A cell of any type as text, in one way whichever library it came from."""
    if isinstance(cell, str):
        return cell
    if cell is None or cell != cell:
        return ""
    if isinstance(cell, float):
        return number_text(float(cell))
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    if isinstance(cell, datetime.datetime) and cell.tzinfo:
        cell = cell.astimezone(datetime.UTC)
    return str(cell).removesuffix(" 00:00:00")
