"""Whether labels are names, truths, numbers or values. The files of one task are read together."""

import re
import shlex
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Literal

import attrs
import numpy as np

from tlkit.core.errors import InputError, listing
from tlkit.core.response import Labels
from tlkit.tables.cells import MOST_DOSES, Notation, as_name, as_number, is_amount
from tlkit.tables.features import require_clear_marks
from tlkit.tables.options import FileOptions
from tlkit.tables.roles import View
from tlkit.tables.schema import not_a_number
from tlkit.tables.table import Column, first_verdict, number_text

_CODE = re.compile(r"[-+]?0\d|.*[\s%]|\d+[eE]\d+$")  # Numbers that are not plain: 007, 1E5.
_MOST_CODES = 20  # More labels with fractions are measurements, however they are spelled.
_FITS_BOTH_MARKS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_FAR = 100  # No shift moves labels by so many times the source's range.
# Numbers are classes if they are whole, and values never are.
LabelKind = Literal["values", "numbers", "truths", "names", "unclear"] | None


@attrs.frozen
class Written:
    """The labelled cells of each file, the `response` if it is given, and labels to be `like`."""

    columns: Sequence[Column]
    response: str | None = None
    like: Labels | None = None

    @property
    def is_open(self) -> bool:
        """Whether nothing but the cells can tell classes from values."""
        return self.response is None and self.like is None and not self.columns[0].declared


def follow_known_names(labels: Written) -> LabelKind:
    return "names" if labels.like is not None and labels.like.dtype.kind in "US" else None


def have_a_unit(labels: Written) -> LabelKind:
    if not (first := labels.columns[0]).unit or labels.like is not None:
        return None
    if labels.response == "classes" or len(first.words) <= MOST_DOSES:
        return "names"
    return "values" if first.has_fractions else "unclear"


def are_measurements(labels: Written) -> LabelKind:
    """Many different fractions are values, whatever else is among them."""
    first = labels.columns[0]
    count = len(np.unique(first.numbers[~first.non_numeric]))
    is_many = first.has_fractions and count > _MOST_CODES and 2 * count > len(first.words)
    return "values" if labels.is_open and is_many else None


def are_numbers_with_a_few_other_cells(labels: Written) -> LabelKind:
    """Those are rare, or are bounds such as <0.05 beside fractions. They are then refused."""
    joined = Column.joined(labels.columns)
    if not (labels.is_open and (others := joined.non_numeric).any()):
        return None
    are_bounds = all(w[0] in "<>≤≥" and is_amount(w) for w in joined.take(others).words)
    has_range = joined.has_fractions or len(joined.words) > _MOST_CODES
    return "values" if others.mean() <= 0.1 or (are_bounds and has_range) else None


def are_declared_text(labels: Written) -> LabelKind:
    return "names" if labels.like is None and labels.columns[0].is_text else None


def are_true_or_false(labels: Written) -> LabelKind:
    """A pair such as TRUE and FALSE keeps its spelling, as names."""
    if any(column.texts is None for column in labels.columns):
        return None
    spellings = {word for column in labels.columns for word in column.words}
    words = {word.lower() for word in spellings}
    is_own = (
        labels.like is None and len(spellings) == len(words) and not spellings & {"True", "False"}
    )
    return "truths" if words <= {"true", "false"} and not is_own else None


def are_plain_numbers(labels: Written) -> LabelKind:
    """No code such as 007 is among them, and no two of one file would merge."""
    if not all((np.abs(column.numbers) < 2**53).all() for column in labels.columns):
        return None
    written = [c for c in labels.columns if c.texts is not None and labels.like is None]
    return "numbers" if all(_is_plain(column, labels.response) for column in written) else None


LABEL_RULES = (
    follow_known_names,
    have_a_unit,
    are_measurements,
    are_numbers_with_a_few_other_cells,
    are_declared_text,
    are_true_or_false,
    are_plain_numbers,
)


def _is_plain(column: Column, response: str | None) -> bool:
    distinct, names = np.unique(column.numbers).tolist(), set(map(as_name, column.words))
    if len(names) > len(distinct) or any(name[0].isalpha() for name in names):
        return False
    if not column.has_fractions:
        return not any(map(_CODE.match, names))
    return response != "classes" or names == set(map(number_text, distinct))  # 1.10 stays 1.10.


def read_labels(
    views: Sequence[View], options: FileOptions, response: str | None, like: Labels | None = None
) -> list[Labels]:
    """For each view, the labels of the rows that have them. They are of one type with `like`."""
    if options.positive_from is not None:
        return [(_values(view) >= options.positive_from).astype(np.int64) for view in views]
    columns = [view.labels[0].take(view.labelled) for view in views]
    is_given = response == "values" or len(views[0].labels) > 1
    kind = "values" if is_given else first_verdict(LABEL_RULES, Written(columns, response, like))
    if kind == "unclear":
        problem = ". Are these classes or values? Say so with --response (response= in Python)."
        raise views[0].table.refusal(views[0].labels[0], views[0].labelled, problem)
    if kind == "truths":
        return [column.numbers > 0 for column in columns]
    if kind in ("values", "numbers"):
        return _numbers(views, options, may_be_classes=kind == "numbers")
    return _names(views, columns, options, like)


def _numbers(views: Sequence[View], options: FileOptions, may_be_classes: bool) -> list[Labels]:
    parts = list(map(_values, views))
    if may_be_classes and not any((values % 1).any() for values in parts):
        return [values.astype(np.int64) for values in parts]
    for view in views[1:]:
        for source, column in zip(views[0].labels, view.labels, strict=False):
            if column.name not in view.table.names_of(options.keep):
                _require_near(view, column, source)
    return parts


def _values(view: View) -> Labels:
    for column in view.labels:
        if column.non_numeric.any():
            raise not_a_number(view.table, column, "give --response classes if these are classes")
        require_clear_marks(view.table, column)
    values = np.column_stack([column.numbers for column in view.labels])[view.labelled]
    return values[:, 0] if values.shape[1] == 1 else values


def _require_near(view: View, column: Column, source: Column) -> None:
    """Refuse values that are in another unit or notation than the source's."""
    low, high = np.nanmin(source.numbers), np.nanmax(source.numbers)
    if low == high:
        return
    values, middle, span = column.numbers, (low + high) / 2, high - low
    other = np.where(values % 1 == 0, values / 1000, values * 1000)
    fits_both = column.texts is not None and column.mapped(_FITS_BOTH_MARKS.fullmatch, bool)
    is_mistaken = fits_both & (abs(values - middle) > span) & (abs(other - middle) <= span)
    is_far = (abs(values - middle) > _FAR * span) | ~column.blank & (
        column.unit not in ("", source.unit)
    )
    unit = f" {source.unit}".rstrip()
    remedies = (
        (is_mistaken, "Use one decimal mark in the whole file."),
        (is_far, "Check its unit and its decimal mark."),
    )
    for wrong, remedy in remedies:
        if wrong.any():
            raise view.table.refusal(
                column,
                wrong,
                f", read as {values[wrong][0]:g}, but the source's labels lie from {low:g} to "
                f"{high:g}{unit}. {remedy} {_if_right(column)}",
            )


def require_not_measured(view: View) -> None:
    """Texts given as `y` are classes, but not measurements with a few other cells among them."""
    if (cells := np.asarray(view.table.y)).dtype.kind in "OU" and cells.ndim == 1:
        [column] = Notation().columns([list(map(str, cells.tolist()))])
        if column.non_numeric.any() and are_measurements(Written([column])):
            problem = ", among numbers. Make it one, or give response='classes'."
            raise view.table.refusal(column.named("y"), column.non_numeric, problem)


def require_plain_marks(view: View, options: FileOptions) -> None:
    """Without the source's labels, nothing shows that a 5.123 among decimal commas is 5123."""
    for column in (c for c in view.labels if c.texts is not None and c.name not in options.keep):
        wrong = column.mapped(_FITS_BOTH_MARKS.fullmatch, bool) & (abs(column.numbers) >= 1000)
        if wrong.any():
            problem = f", read as {column.numbers[wrong][0]:g} by the file's decimal mark."
            raise view.table.refusal(column, wrong, f"{problem} {_if_right(column)}")


def _if_right(column: Column) -> str:
    return f"If it is right, give --set files.keep={shlex.quote(column.name)}."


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
        if not view.table.in_memory and not view.table.names_of(options.keep) & {
            *view.layout.labels
        }:
            _require_unmerged(view, by_number)
    labels = [column.mapped(lambda c: spelled.get(as_name(c), c), str) for column in columns]
    _require_one_spelling(labels, [view.table.where for view in views])
    return labels


def _require_unmerged(view: View, by_number: dict[str, list[str]]) -> None:
    """A spreadsheet saves 1.10 as 1.1, unless another cell shows that it kept the text."""
    column = view.labels[0]
    if any(number_text(as_number(word)) not in ("", word) for word in column.words):
        return
    for word in column.words:
        if len(alike := by_number.get(word, ())) > 1:
            raise view.table.refusal(
                column,
                column.mapped(word.__eq__, bool),
                f", but a spreadsheet saves the source's labels {listing(map(repr, alike))} all "
                f"like that. Keep the column as text, or rename the classes. {_if_right(column)}",
            )


def _require_one_spelling(labels: Sequence[Labels], places: Sequence[str]) -> None:
    """Refuse labels such as `rest` and `Rest.`, unless they are evidently separate classes.

    They are when each has a fair share of the rows of the first file, as genotypes AA and Aa do.
    """
    spellings, counts = defaultdict(set), Counter(labels[0].tolist())
    for label in {*counts, *(label for part in labels[1:] for label in part.tolist())}:
        spellings[unicodedata.normalize("NFKC", label).casefold().rstrip(".")].add(label)
    for alike in (sorted(group) for group in spellings.values() if len(group) > 1):
        sizes = [counts[label] for label in alike]
        if min(sizes) < max(2, max(sizes) / 10):
            raise InputError(
                f"The labels {listing(map(repr, alike))} in {listing(places)} look like one "
                "class. Spell it one way, or give the classes distinct names."
            )
