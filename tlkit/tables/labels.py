"""Whether labels are names, truths, numbers or values. The files of one task are read together."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from tlkit.core.domain import Domain
from tlkit.core.errors import InputError, listing
from tlkit.core.response import Labels
from tlkit.tables.cells import MOST_DOSES, Notation, as_amount, as_name, as_number, slips_among
from tlkit.tables.options import FileOptions, setting
from tlkit.tables.roles import View
from tlkit.tables.schema import not_a_number, unclear_mark
from tlkit.tables.table import Column, number_text

_CODE = re.compile(r"[-+]?0\d|.*[\s%]|\d+[eE]\d+$")  # Numbers that are not plain: 007, 1E5.
_MOST_CODES = 20  # More labels with fractions are measurements, however they are spelled.
_FITS_BOTH_MARKS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_FAR = 100  # No shift moves labels by so many times the source's range.


def labels_of(
    views: Sequence[View], options: FileOptions, response: str | None, like: Labels | None = None
) -> dict[View, Any]:
    """Those of each view that has some, as given or else as written, of one type with `like`."""
    given = {view: view.table.y for view in views if view.table.y is not None}
    written, first = [view for view in views if view.labels and view.labelled.any()], views[0]
    if response is None and first in given:
        _require_not_measured(first)
    if not (written or given) and like is None:
        raise InputError(f"{first.table.where}: column {first.labels[0].name!r} has no labels.")
    if not written:
        return given
    if like is None and (y := first.table.y) is not None:
        like = np.unique(y.y if isinstance(y, Domain) else np.asarray(y).tolist())
    return given | dict(zip(written, _read(written, options, response, like), strict=True))


def _read(
    views: Sequence[View], options: FileOptions, response: str | None, like: Labels | None
) -> list[Labels]:
    if options.positive_from is not None:
        return [(_values(view) >= options.positive_from).astype(np.int64) for view in views]
    columns, first = [view.labels[0].take(view.labelled) for view in views], views[0]
    is_given = response == "values" or len(first.labels) > 1
    kind = "values" if is_given else kind_of_labels(columns, response, like)
    if kind == "unclear":
        problem = ". Are these classes or values? Say so with --response (response= in Python)."
        raise first.table.refusal(first.labels[0], first.labelled, problem)
    if kind == "truths":
        return [column.numbers > 0 for column in columns]
    if kind == "names":
        return _names(views, columns, options, like)
    parts = list(map(_values, views))
    if kind == "numbers" and not any((values % 1).any() for values in parts):
        return [values.astype(np.int64) for values in parts]
    for view in views[1:]:
        for source, column in zip(first.labels, view.labels, strict=False):
            if column.name not in view.table.names_of(options.keep):
                _require_near(view, column, source)
    return parts


def kind_of_labels(
    columns: Sequence[Column], response: str | None = None, like: Labels | None = None
) -> Literal["values", "numbers", "truths", "names", "unclear"]:
    """From the labelled cells of each file. Numbers are classes if they are whole; values never."""
    first, is_new = columns[0], like is None
    if like is not None and like.dtype.kind in "US":
        return "names"
    if is_new and first.unit:
        if response == "classes" or len(first.words) <= MOST_DOSES:
            return "names"
        return "values" if first.has_fractions else "unclear"
    is_open = is_new and response is None and not first.declared
    if is_open and (_are_measurements(first) or _are_numbers_but_for_a_few(Column.joined(columns))):
        return "values"
    if is_new and first.is_text:
        return "names"
    written = [column for column in columns if column.texts is not None]
    spellings = {word for column in written for word in column.words}
    words = {word.lower() for word in spellings}
    # A pair such as TRUE and FALSE keeps its spelling, as names.
    is_own = is_new and len(spellings) == len(words) and not spellings & {"True", "False"}
    if len(written) == len(columns) and words <= {"true", "false"} and not is_own:
        return "truths"
    are_plain = not is_new or all(_is_plain(column, response) for column in written)
    are_numbers = all((np.abs(column.numbers) < 2**53).all() for column in columns)
    return "numbers" if are_plain and are_numbers else "names"


def _are_measurements(column: Column) -> bool:
    """Many different fractions are values, whatever else is among them."""
    count = len(np.unique(column.numbers[~column.non_numeric]))
    return column.has_fractions and count > _MOST_CODES and 2 * count > len(column.words)


def _are_numbers_but_for_a_few(column: Column) -> bool:
    """The others are rare, or are bounds such as <0.05 beside fractions. They are then refused."""
    if not (others := column.non_numeric).any():
        return False
    are_bounds = all(word[0] in "<>≤≥" and as_amount(word) for word in column.take(others).words)
    has_range = column.has_fractions or len(column.words) > _MOST_CODES
    return bool(others.mean() <= 0.1 or (are_bounds and has_range))


def _is_plain(column: Column, response: str | None) -> bool:
    """No code such as 007 is among its cells, and no two would merge as numbers."""
    distinct, names = np.unique(column.numbers).tolist(), set(map(as_name, column.words))
    if len(names) > len(distinct) or any(name[0].isalpha() for name in names):
        return False
    if not column.has_fractions:
        return not any(map(_CODE.match, names))
    return response != "classes" or names == set(map(number_text, distinct))  # 1.10 stays 1.10.


def _values(view: View) -> Labels:
    for column in view.labels:
        if column.non_numeric.any():
            raise not_a_number(view.table, column, "give --response classes if these are classes")
        if column.style == "likely-thousands":
            raise unclear_mark(view.table, column)
    values = np.column_stack([column.numbers for column in view.labels])[view.labelled]
    return values[:, 0] if values.shape[1] == 1 else values


def _refuse_any(view: View, column: Column, wrong: Any, problem: str) -> None:
    """The `problem` may show the first wrong cell's number as `{read}`."""
    if wrong.any():
        problem = problem.replace("{read}", f"{column.numbers[wrong][0]:g}")
        remedy = f"If it is right, give {setting('keep', column.name)}."
        raise view.table.refusal(column, wrong, f"{problem} {remedy}")


def _require_near(view: View, column: Column, source: Column) -> None:
    """Refuse values that are in another unit or notation than the source's."""
    low, high = np.nanmin(source.numbers), np.nanmax(source.numbers)
    if low == high:
        return
    values, middle, span = column.numbers, (low + high) / 2, high - low
    other = np.where(values % 1 == 0, values / 1000, values * 1000)
    fits_both = column.texts is not None and column.mapped(_FITS_BOTH_MARKS.fullmatch, bool)
    is_mistaken = fits_both & (abs(values - middle) > span) & (abs(other - middle) <= span)
    in_other_unit = ~column.blank & (column.unit not in ("", source.unit))
    is_far = (abs(values - middle) > _FAR * span) | in_other_unit
    problem = f", read as {{read}}, but the source's labels lie from {low:g} to {high:g} "
    problem = (problem + source.unit).rstrip()
    _refuse_any(view, column, is_mistaken, f"{problem}. Use one decimal mark in the whole file.")
    _refuse_any(view, column, is_far, f"{problem}. Check its unit and its decimal mark.")


def require_plain_marks(view: View, options: FileOptions) -> None:
    """Without the source's labels, nothing shows that a 5.123 among decimal commas is 5123."""
    for column in (c for c in view.labels if c.texts is not None and c.name not in options.keep):
        wrong = column.mapped(_FITS_BOTH_MARKS.fullmatch, bool) & (abs(column.numbers) >= 1000)
        _refuse_any(view, column, wrong, ", read as {read} by the file's decimal mark.")


def _require_not_measured(view: View) -> None:
    """Texts given as `y` are classes, but not measurements with a few other cells among them."""
    if (cells := np.asarray(view.table.y)).dtype.kind in "OU" and cells.ndim == 1:
        [column] = Notation().columns([list(map(str, cells.tolist()))])
        if column.non_numeric.any() and _are_measurements(column):
            problem = ", among numbers. Make it one, or give response='classes'."
            raise view.table.refusal(column.named("y"), column.non_numeric, problem)


def _names(
    views: Sequence[View], columns: Sequence[Column], options: FileOptions, like: Labels | None
) -> list[Labels]:
    """As the source spells them, even where a spreadsheet has made 7 of 007."""
    known = columns[0].words if like is None else list(map(str, like.tolist()))
    by_number = defaultdict(list)
    for name in known:
        by_number[number_text(as_number(name)) or name].append(name)
    spelled = {number: names[0] for number, names in by_number.items()}
    spelled |= {as_name(name): name for name in known}
    for view in views[like is None :]:
        if not (view.table.in_memory or view.labels[0].name in view.table.names_of(options.keep)):
            _require_unmerged(view, view.labels[0], by_number)
    labels = [column.mapped(lambda c: spelled.get(as_name(c), c), str) for column in columns]
    later = dict.fromkeys((label for part in labels[1:] for label in part.tolist()), 0)
    if alike := slips_among(later | Counter(labels[0].tolist())):
        raise InputError(
            f"The labels {listing(map(repr, alike))} in {listing(v.table.where for v in views)} "
            "look like one class. Spell it one way, or give the classes distinct names."
        )
    return labels


def _require_unmerged(view: View, column: Column, by_number: dict[str, list[str]]) -> None:
    """A spreadsheet saves 1.10 as 1.1, unless another cell shows that it kept the text."""
    if all(number_text(as_number(word)) in ("", word) for word in column.words):
        for word in (word for word in column.words if len(by_number.get(word, ())) > 1):
            alike = listing(map(repr, by_number[word]))
            problem = f", but a spreadsheet saves the source's labels {alike} all like that. "
            problem += "Keep the column as text, or rename the classes."
            _refuse_any(view, column, column.mapped(word.__eq__, bool), problem)
