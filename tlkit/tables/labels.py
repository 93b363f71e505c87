"""A file's label column as labels."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from tlkit.core.errors import InputError, listing
from tlkit.core.labels import Labels
from tlkit.tables.options import FileOptions
from tlkit.tables.sheet import Sheet
from tlkit.tables.table import Column, spell_number


def read_labels(sheets: Sequence[Sheet], options: FileOptions) -> list[Labels]:
    """For each sheet, the labels of the rows that have one.

    They are numbers if all of them are, in every sheet, and 1 and 1.0 are always the same.
    """
    columns = []
    for sheet in sheets:
        assert sheet.label is not None
        if sheet.label.blank.all():
            raise InputError(f"{sheet.table.where}: column {sheet.label.name!r} has no labels.")
        if options.positive_from is not None and (wordy := sheet.label.wordy).any():
            problem = ", but files.positive_from needs numbers."
            raise sheet.table.refusal(sheet.label, int(wordy.argmax()), problem)
        columns.append(sheet.label.take(~sheet.label.blank))
    if options.positive_from is not None:
        return [(column.numbers >= options.positive_from).astype(np.int64) for column in columns]
    if _are_booleans(columns):
        return [np.strings.lower(column.cells()) == "true" for column in columns]
    if all((np.abs(column.numbers) < 2**53).all() for column in columns):
        whole = not any((column.numbers % 1).any() for column in columns)
        return [column.numbers.astype(np.int64 if whole else np.float64) for column in columns]
    labels = [np.array(names_in(column)) for column in columns]
    _require_one_spelling(labels, [sheet.table.where for sheet in sheets])
    return labels


def _are_booleans(columns: Sequence[Column]) -> bool:
    """Whether all are true or false. A pair such as TRUE and FALSE keeps its spelling, as text."""
    if any(column.texts is None for column in columns):
        return False
    spellings = {cell for column in columns for cell in column.cells()}
    words = {cell.lower() for cell in spellings}
    is_own_spelling = len(spellings) == len(words) and not spellings & {"True", "False"}
    return words <= {"true", "false"} and not is_own_spelling


def names_in(column: Column) -> list[str]:
    """Each cell as text, with one spelling for each number."""
    pairs = zip(column.numbers.tolist(), column.cells(), strict=True)
    return [spell_number(number) if abs(number) < 2**53 else text for number, text in pairs]


def _require_one_spelling(labels: Sequence[Labels], places: Sequence[str]) -> None:
    """Refuse labels such as `rest` and `Rest.`, unless they are evidently separate classes.

    They are when each has a fair share of the rows of the first file, as genotypes AA and Aa do.
    """
    spellings, counts = defaultdict(set), Counter(labels[0].tolist())
    for label in {label for part in labels for label in part.tolist()}:
        spellings[unicodedata.normalize("NFKC", label).casefold().rstrip(".")].add(label)
    for alike in (sorted(group) for group in spellings.values() if len(group) > 1):
        sizes = [counts[label] for label in alike]
        if min(sizes) < max(2, max(sizes) / 10):
            raise InputError(
                f"The labels {listing(map(repr, alike))} in {listing(places)} look like one "
                "class. Spell it one way, or give the classes distinct names."
            )
