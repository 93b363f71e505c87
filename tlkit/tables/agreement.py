"""Refusing a file in which a column seems to mean something else than in the source."""

import logging

import numpy as np

from tlkit.core.errors import InputError, listing
from tlkit.tables.options import FileOptions
from tlkit.tables.schema import Schema, medians
from tlkit.tables.sheet import Sheet
from tlkit.tables.table import Column, Table

_log = logging.getLogger(__name__)
_ROWS_TO_JUDGE = 10  # Fewer rows may all have a new category by chance.
_GIVE_DECIMAL = "Give --set files.decimal=comma or files.decimal=point."


def style_of(column: Column) -> str:
    """As `Column.style`, or `whole` for large whole numbers, which may be written as 4.200."""
    if column.style != "plain" or np.modf(column.numbers[0])[0] > 0:
        return column.style
    is_large = np.fmax.reduce(np.abs(column.numbers)) >= 100
    return "whole" if is_large and not column.has_fractions else column.style


def require_clear_marks(table: Table, column: Column) -> None:
    if column.style == "likely-thousands":
        raise _unclear_mark(table, column)


def require_agreement(
    schema: Schema, sheet: Sheet, options: FileOptions, source: Sheet | None = None
) -> None:
    """The `source` shows the size of its numbers, if the schema has no fills yet."""
    table, used = sheet.table, set(schema.features)
    styles = {name: style for style, names in schema.styles.items() for name in names}
    declared = {c.name for reference in options.categorical for c in table.select(reference)}
    for column in (column for column in sheet.features if column.name in used):
        style = styles.get(column.name, "plain")
        if column.name in schema.levels:
            _require_known_levels(schema, table, column, is_open=column.name in declared)
        elif column.style.endswith("thousands"):
            if style == "whole" or any("," in word for word in column.words):
                raise _unclear_mark(table, column)
        elif style == "maybe-thousands" and style_of(column) == "whole" and not options.decimal:
            problem = f", but the source's numbers there are written like 4.200. {_GIVE_DECIMAL}"
            raise table.refusal(column, np.abs(column.numbers) >= 100, problem)
        elif (style == "percent") != (column.style == "percent"):
            fills = medians(schema.encode(source)) if source else schema.fills
            ours = 0 if fills is None else abs(fills[schema.origins.index(column.name)])
            theirs = abs(medians(column.numbers[:, None], np.nan)[0])
            if (theirs > 20 * ours > 0) if style == "percent" else (ours > 20 * theirs > 0):
                problem = ", but only one of the files has percent signs there, and 12% is 0.12."
                raise table.refusal(column, ~column.blank, problem)


def _require_known_levels(schema: Schema, table: Table, column: Column, is_open: bool) -> None:
    new, count = (schema.codes(column) < 0) & ~column.blank, (~column.blank).sum()
    if not is_open and count >= _ROWS_TO_JUDGE and 2 * new.sum() > count:
        raise table.refusal(
            column,
            new,
            ", and most rows have such a category, which the source never had. It has "
            f"{listing(map(repr, schema.levels[column.name]))}. Spell them alike, or fit with "
            f"--ignore. If they are truly new, give --set files.categorical={column.name}.",
        )
    if new.any():
        words = listing(map(repr, column.take(new).words))
        _log.info("%s: new categories in %r count as missing: %s", table.where, column.name, words)


def _unclear_mark(table: Table, column: Column) -> InputError:
    return table.refusal(
        column,
        column.mapped(lambda cell: "," in cell or "." in cell, bool),
        f", and the file leaves open whether that marks decimals or thousands. {_GIVE_DECIMAL}",
    )
