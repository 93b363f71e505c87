"""Labels, groups and ids. They keep their spelling, unless all of them are plain numbers."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from tlkit.core.errors import InputError, listing
from tlkit.core.response import Labels
from tlkit.tables.cells import as_name
from tlkit.tables.features import require_clear_marks
from tlkit.tables.options import FileOptions
from tlkit.tables.roles import View
from tlkit.tables.table import Column, number_text

_CODE = re.compile(r"[-+]?0\d|.*[\s%]|\d+[eE]\d+$")  # Numbers that are not plain: 007, 1E5.
_MOST_CODES = 20  # More labels with fractions are measurements, however they are spelled.


def read_labels(
    views: Sequence[View],
    options: FileOptions,
    response: str | None,
    like: Labels | None = None,
) -> list[Labels]:
    """For each view, the labels of the rows that have them. They are of one type with `like`."""
    if response == "values" or options.positive_from is not None or len(views[0].labels) > 1:
        parts = [_values(view) for view in views]
        if options.positive_from is None:
            return parts
        return [(values >= options.positive_from).astype(np.int64) for values in parts]
    columns = [view.labels[0].take(view.labelled) for view in views]
    is_typed_text = columns[0].style == "text" and views[0].table.in_memory
    if not (is_typed_text if like is None else like.dtype.kind in "US"):
        if _are_truths(columns, like):
            return [column.numbers > 0 for column in columns]
        if _are_numbers(columns, response, like):
            parts = [_values(view) for view in views]
            whole = not any(column.has_fractions for column in columns)
            return [values.astype(np.int64) if whole else values for values in parts]
    first = np.array(columns[0].words) if like is None else like
    spelled = {as_name(word): word for word in map(str, first.tolist())}
    labels = [column.mapped(lambda c: spelled.get(as_name(c), c), str) for column in columns]
    _require_one_spelling(labels, [view.table.where for view in views])
    return labels


def _values(view: View) -> Labels:
    for column in view.labels:
        if (non_numeric := column.non_numeric).any():
            raise view.table.refusal(column, non_numeric, ", but these labels must be numbers.")
        require_clear_marks(view.table, column)
    values = np.column_stack([column.numbers for column in view.labels])[view.labelled]
    return values[:, 0] if values.shape[1] == 1 else values


def _are_truths(columns: Sequence[Column], like: Labels | None) -> bool:
    """Whether all are true or false. A pair such as TRUE and FALSE keeps its spelling, as text."""
    if any(column.texts is None for column in columns):
        return False
    spellings = {word for column in columns for word in column.words}
    words = {word.lower() for word in spellings}
    is_own_spelling = len(spellings) == len(words) and not spellings & {"True", "False"}
    return words <= {"true", "false"} and (like is not None or not is_own_spelling)


def _are_numbers(columns: Sequence[Column], response: str | None, like: Labels | None) -> bool:
    """Whether all are plain numbers, and no two of one file would merge."""
    if not all((np.abs(column.numbers) < 2**53).all() for column in columns):
        return False
    for column in (column for column in columns if column.texts is not None and like is None):
        distinct = np.unique(column.numbers).tolist()
        if column.has_fractions and response is None and len(distinct) > _MOST_CODES:
            continue
        names = set(map(as_name, column.words))
        if len(names) > len(distinct) or any(name[0].isalpha() for name in names):
            return False
        if column.has_fractions and response == "classes":  # 1.10 stays 1.10.
            return names == set(map(number_text, distinct))
        if not column.has_fractions and any(map(_CODE.match, names)):
            return False
    return True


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
