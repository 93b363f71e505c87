"""Choosing the features of several domains together, and refusing files that disagree about one."""

import logging
import re
import shlex
from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from tlkit.core.columns import is_channel
from tlkit.core.errors import InputError, listing
from tlkit.tables.cells import names_in
from tlkit.tables.options import FileOptions
from tlkit.tables.roles import View
from tlkit.tables.schema import Schema, medians
from tlkit.tables.table import Column, Table

_log = logging.getLogger(__name__)
_MOST_LEVELS = 50
_COLUMN_AND_CODE = re.compile(r"([^\W\d][^:]*):-?[\d.]+")
_AMOUNT = re.compile(r"-?[$€£¥] ?-?[\d.,]+|-?[\d.,]+ ?[^\d\s]{1,6}")
_FEW_ROWS = 10  # Gaps in so small a domain do not cost the others a column.
_ROWS_TO_JUDGE = 10  # Fewer rows may all have a new category by chance.
_LARGE = 100  # A column with whole numbers this large may well reach the thousands.
_PERCENT_GAP = 20  # Medians so many times apart show 12 beside 0.12, and no mere shift.
_MOST_WORDS_IN_SPECTRUM = 0.2  # A share of the names.
_GIVE_DECIMAL = "Give --set files.decimal=comma or files.decimal=point."


def schemas_for(
    pool: Mapping[str, View],
    later: Sequence[View],
    options: FileOptions,
    earlier: Schema | None = None,
    lenient: bool = False,
) -> tuple[dict[str, Schema], Schema]:
    """A schema for each domain that came as a source, and one for the `later` rows of the target.

    Categories come from all of the `pool`, whichever of its domains a task takes, so that a model
    has the features that were compared. An `earlier` model's features stay as they are.
    """
    views = [*pool.values(), *later]
    with_codes = [found[1] for found in map(_COLUMN_AND_CODE.fullmatch, options.missing) if found]
    for reference in (*options.ignore, *options.keep, *options.keys, *with_codes * (not earlier)):
        if not any(view.table.find(reference) for view in views):
            views[0].table.get(reference)
    if views[0].table.sparse is not None:
        base = earlier or _sparse_schema(list(pool.values())).remembering(options)
        own = [base if s.table.open_ended else _sparse_schema([s]) for s in views]
        return dict(zip(pool, own, strict=False)), own[-1]
    dropped = _mostly_missing([*([view] for view in pool.values()), later], options)
    dropped |= _not_shared(views) if options.shared_columns and not earlier else set()
    first = earlier or _schema(list(pool.values()), options, dropped)
    schemas = {
        name: _schema([view], options, dropped, first) for name, view in list(pool.items())[1:]
    }
    schemas = dict.fromkeys(list(pool)[:1], first) | schemas
    if not lenient:
        for view in later if pool and not earlier else ():
            require_same_extras(views[0], first, view, options)
        # Domains of one file cannot differ in spelling.
        apart = [] if options.domain else list(pool.values())[1:]
        alone = _schema(views[:1], options, dropped, bounded=False) if apart else first
        for schema, others in (alone, apart), (first, later):
            for view in others:
                if _is_related(view, schema):
                    require_agreement(schema, view, options, next(iter(pool.values()), None))
    return schemas, _schema(later, options, dropped, first) if later else first


def _sparse_schema(views: Sequence[View]) -> Schema:
    if not views[0].table.open_ended:
        return Schema(matrix=views[0].table.sparse.shape[1])
    used = np.unique(np.concatenate([view.table.sparse.indices for view in views]))
    return Schema(matrix=len(used), indices=used)


def _mostly_missing(domains: Sequence[Sequence[View]], options: FileOptions) -> set[str]:
    """The columns that are over half missing in some domain, which is one or more views."""
    sizes = [sum(len(view.table.rows) for view in views) for views in domains]
    names = set()
    for views, size in zip(domains, sizes, strict=True):
        if size >= _FEW_ROWS or max(sizes) < _FEW_ROWS:
            gaps: dict[str, int] = defaultdict(int)
            for column in (column for view in views for column in view.features):
                gaps[column.name] += column.n_blank
            names |= {name for name, count in gaps.items() if 2 * count > size}
    tables = [view.table for views in domains for view in views]
    names -= {c.name for table in tables for name in options.keep for c in table.select(name)}
    if names:
        _log.warning(
            "Left out, as mostly missing: %s. The option files.keep keeps a column.",
            listing(map(repr, sorted(names)), most=30),
        )
    return names


def _not_shared(views: Sequence[View]) -> set[str]:
    names = [{column.name for column in view.features} for view in views]
    shared, every = set.intersection(*names), set.union(*names)
    _log.warning("Using the %d columns that all tables share, of %d.", len(shared), len(every))
    return every - shared


def _is_related(view: View, source: Schema) -> bool:
    return view.table.named or len(view.features) == len(source.layout.features)


def _schema(
    views: Sequence[View],
    options: FileOptions,
    dropped: set[str],
    source: Schema | None = None,
    bounded: bool = True,
) -> Schema:
    """For the columns of the first view. A feature that the `source` has is encoded as there."""
    first = views[0]
    columns = {column.name: column for column in first.features}
    declared = {c.name for name in options.categorical for c in first.table.select(name)}
    declared |= set(options.categorical)
    source = source if source and _is_related(first, source) else Schema()
    theirs = dict.fromkeys(source.features)
    dropped = dropped | (set(source.layout.features) - set(theirs))
    if theirs and theirs.keys() <= columns.keys():  # Remarks beside the source's features are none.
        dropped |= {n for n, c in columns.items() if n not in theirs and _is_text(c)} - declared
    features = tuple(name for name in theirs | columns if name in columns and name not in dropped)
    if not features:
        raise InputError(f"{first.table.where}: no feature column is left.")
    levels = {name: source.levels[name] for name in features if name in source.levels}
    styles: dict[str, list[str]] = defaultdict(list, {k: [*v] for k, v in source.styles.items()})
    others = [{column.name: column for column in view.features} for view in views]
    for name in (name for name in features if name not in theirs):
        column = columns[name]
        if column.texts is None and column.has_fractions and name not in declared:
            continue  # Plain measurements, as nearly all of a wide table's columns are.
        parts = [found[name] for found in others if name in found]
        column = next((part for part in parts if part.n_blank < len(part.numbers)), parts[0])
        if name in declared or column.style == "nominal" or _is_text(column) or _has_codes(column):
            limited = bounded and name not in declared and column.style != "nominal"
            levels[name] = _levels(first.table, parts, limited)
        else:
            require_clear_marks(first.table, parts[0])
            if (style := style_of(column)) in ("whole", "percent", "maybe-thousands"):
                styles[style].append(name)
    layout = first.layout.after(source.layout)
    stored = {style: tuple(names) for style, names in styles.items()}
    return Schema(layout, features, levels, styles=stored).remembering(options)


def _is_text(column: Column) -> bool:
    return column.texts is not None and not np.isfinite(column.numbers).any() and bool(column.words)


def _has_codes(column: Column) -> bool:
    """Whether it holds both 07 and 7, which as numbers would merge."""
    if column.texts is None:
        return False
    words = set(column.words)
    return any(word[0] == "0" and word.isdecimal() and word.lstrip("0") in words for word in words)


def _levels(table: Table, parts: Sequence[Column], limited: bool) -> tuple[str, ...]:
    """Unless it is declared categorical, a column of many words probably names the rows."""
    levels = {level for part in parts for level in names_in(part).tolist()} - {""}
    count = sum(np.count_nonzero(~part.blank) for part in parts)
    if limited and len(levels) > min(_MOST_LEVELS, count / 2):
        remedy = f"keep it with --set files.categorical={shlex.quote(parts[0].name)}"
        if all(map(_AMOUNT.fullmatch, levels)):
            remedy = "save its cells as plain numbers, without a unit or currency"
        raise table.refusal(
            parts[0],
            ~parts[0].blank,
            f", one of {len(levels)} different texts. Leave the column out with --ignore (ignore= "
            f"in Python), or {remedy}.",
        )
    return tuple(sorted(levels)) or ("",)


def style_of(column: Column) -> str:
    """As `Column.style`, or `whole` for large whole numbers, which may be written as 4.200."""
    if column.style != "plain" or column.has_fractions:
        return column.style
    return "whole" if np.fmax.reduce(np.abs(column.numbers)) >= _LARGE else column.style


def require_clear_marks(table: Table, column: Column) -> None:
    if column.style == "likely-thousands":
        raise _unclear_mark(table, column)


def require_agreement(
    schema: Schema, view: View, options: FileOptions, source: View | None = None
) -> None:
    """The `source` shows the size of its numbers, if the schema has no fills yet."""
    table, used = view.table, set(schema.features)
    styles = {name: style for style, names in schema.styles.items() for name in names}
    declared = {c.name for reference in options.categorical for c in table.select(reference)}
    for column in (column for column in view.features if column.name in used):
        style = styles.get(column.name, "plain")
        if column.name in schema.levels:
            _require_known_levels(schema, table, column, is_open=column.name in declared)
        elif column.style.endswith("thousands"):
            if style == "whole" or any("," in word for word in column.words):
                raise _unclear_mark(table, column)
        elif style == "maybe-thousands" and style_of(column) == "whole" and not options.decimal:
            problem = f", but the source's numbers there are written like 4.200. {_GIVE_DECIMAL}"
            raise table.refusal(column, np.abs(column.numbers) >= _LARGE, problem)
        elif (style == "percent") != (column.style == "percent"):
            fills = medians(schema.encode(source)) if source else schema.fills
            ours = 0 if fills is None else abs(fills[schema.origins.index(column.name)])
            theirs = abs(medians(column.numbers[:, None], np.nan)[0])
            fraction, other = (ours, theirs) if style == "percent" else (theirs, ours)
            if other > _PERCENT_GAP * fraction > 0:
                problem = ", but only one of the files has percent signs there, and 12% is 0.12."
                raise table.refusal(column, ~column.blank, problem)


def beside_wavelengths(features: Sequence[str]) -> list[str]:
    """The few features that have a word as their name, where the rest are a spectrum."""
    words = [name for name in features if not is_channel(name)]
    return words if len(words) <= _MOST_WORDS_IN_SPECTRUM * len(features) else []


def require_same_extras(source: View, schema: Schema, target: View, options: FileOptions) -> None:
    """Instruments may differ in their wavelengths, so a reference value could pass for one."""
    kept = {column.name for name in options.keep for column in source.table.select(name)}
    for name in beside_wavelengths(schema.features) if target.table.named else ():
        if name not in kept and name not in target.table.names:
            raise InputError(
                f"{source.table.where}: {name!r} is not a wavelength, and {target.table.where} "
                f"lacks it. Leave it out with --ignore {shlex.quote(name)}, predict it too with "
                "--label, or make it a feature with files.keep."
            )


def _require_known_levels(schema: Schema, table: Table, column: Column, is_open: bool) -> None:
    new, count = (schema.codes(column) < 0) & ~column.blank, (~column.blank).sum()
    if not is_open and count >= _ROWS_TO_JUDGE and 2 * new.sum() > count:
        raise table.refusal(
            column,
            new,
            ", and most rows have such a category, which the source never had. It has "
            f"{listing(map(repr, schema.levels[column.name]))}. Spell them alike, or fit with "
            f"--ignore. If they are truly new, give --set "
            f"files.categorical={shlex.quote(column.name)}.",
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
