"""Choosing the features of several domains together, and refusing files that disagree about one."""

import itertools
import logging
import re
import shlex
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

import attrs
import numpy as np

from tlkit.core.columns import is_channel
from tlkit.core.errors import InputError, listing
from tlkit.tables.cells import MOST_DOSES, is_amount, names_in
from tlkit.tables.options import FileOptions
from tlkit.tables.roles import View
from tlkit.tables.schema import Schema, medians
from tlkit.tables.table import Column, Table, first_verdict

_log = logging.getLogger(__name__)
_MOST_LEVELS = 50
_COLUMN_AND_CODE = re.compile(r"([^\W\d][^:]*):-?[\d.]+")
_FEW_ROWS = 10  # Gaps in so small a domain do not cost the others a column.
_ROWS_TO_JUDGE = 10  # Fewer rows may all have a new category by chance.
_LARGE = 100  # A column with whole numbers this large may well reach the thousands.
_PERCENT_GAP = 20  # Medians so many times apart show 12 beside 0.12, and no mere shift.
_MOST_WORDS_IN_SPECTRUM = 0.2  # A share of the names.
_GIVE_DECIMAL = "Give --set files.decimal=comma or files.decimal=point."
Kind = Literal["categories", "words", "amounts"] | None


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
    _require_references(views, options, with_codes=not earlier)
    if views[0].table.sparse is not None:
        own = _sparse_schemas(views, len(pool), options, earlier)
        return dict(zip(pool, own, strict=False)), own[-1]
    domains = [*([view] for view in pool.values()), later]
    dropped = _mostly_missing(domains, options, earlier.features if earlier else ())
    dropped |= _not_shared(views) if options.shared_columns and not earlier else set()
    chooser = _Chooser(options, dropped)
    first = earlier or chooser.schema(list(pool.values()))
    schemas = dict.fromkeys(pool, first)
    schemas |= {name: chooser.schema([pool[name]], first) for name in list(pool)[1:]}
    if not lenient:
        chooser.require_agreement(list(pool.values()), later, first, is_new=not earlier)
    return schemas, chooser.schema(later, first) if later else first


def _require_references(views: Sequence[View], options: FileOptions, with_codes: bool) -> None:
    """Each column that an option names must be in some table."""
    coded = [found[1] for found in map(_COLUMN_AND_CODE.fullmatch, options.missing) if found]
    for reference in (*options.ignore, *options.keep, *options.keys, *coded * with_codes):
        if not any(view.table.find(reference) for view in views):
            views[0].table.get(reference)


def _sparse_schemas(
    views: Sequence[View], n_sources: int, options: FileOptions, earlier: Schema | None
) -> list[Schema]:
    """One for each view. That of the source serves all that can have its columns."""
    dropped = _not_shared(views) if options.shared_columns and not earlier else set()

    def own(view: View) -> Schema:
        if names := tuple(name for name in view.table.sparse_names if name not in dropped):
            return Schema(view.layout, names, matrix=len(names))
        if not view.table.open_ended:
            return Schema(matrix=view.table.sparse.shape[1])
        used = np.unique(np.concatenate([v.table.sparse.indices for v in views[:n_sources]]))
        return Schema(matrix=len(used), indices=used)

    def fitting(view: View) -> Schema:
        is_alike = base.features and set(base.features) == set(view.table.sparse_names) - dropped
        return base if view.table.open_ended or is_alike else own(view)

    base = earlier or own(views[0]).remembering(options)
    return [base if view is views[0] and not earlier else fitting(view) for view in views]


def _mostly_missing(
    domains: Sequence[Sequence[View]], options: FileOptions, kept: Sequence[str]
) -> set[str]:
    """The columns that are over half missing in some domain, which is one or more views."""
    sizes = [sum(len(view.table.rows) for view in views) for views in domains]
    names: set[str] = set()
    for views, size in zip(domains, sizes, strict=True):
        if size >= _FEW_ROWS or max(sizes) < _FEW_ROWS:
            names |= {name for name, count in _gaps(views).items() if 2 * count > size}
    names -= set(kept)
    for view in itertools.chain(*domains):
        names -= view.table.names_of(options.keep)
    if names:
        _log.warning(
            "Left out, as mostly missing: %s. The option files.keep keeps a column.",
            listing(map(repr, sorted(names)), most=30),
        )
    return names


def _gaps(views: Sequence[View]) -> dict[str, int]:
    gaps: dict[str, int] = defaultdict(int)
    for column in (column for view in views for column in view.features):
        gaps[column.name] += column.n_blank
    return gaps


def _not_shared(views: Sequence[View]) -> set[str]:
    names = [set(view.layout.features) for view in views]
    shared, every = set.intersection(*names), set.union(*names)
    _log.warning("Using the %d columns that all tables share, of %d.", len(shared), len(every))
    return every - shared


def _is_related(view: View, source: Schema) -> bool:
    return view.table.named or len(view.features) == len(source.layout.features)


@attrs.frozen
class _Chooser:
    """Makes schemas without the `dropped` columns. If `bounded`, it refuses too many words."""

    options: FileOptions
    dropped: set[str]
    bounded: bool = True

    def schema(self, views: Sequence[View], source: Schema | None = None) -> Schema:
        """For the first view's columns. A feature that the `source` has is encoded as there."""
        first = views[0]
        source = source if source and _is_related(first, source) else Schema()
        declared = first.table.names_of(self.options.categorical) | {*self.options.categorical}
        features, theirs = self._features(first, source, declared), set(source.features)
        levels = {name: source.levels[name] for name in features if name in source.levels}
        styles = defaultdict(tuple, source.styles)
        for parts in _unsettled(views, [n for n in features if n not in theirs], declared):
            name = parts[0].name
            if (found := self._levels(first.table, parts, name in declared)) is not None:
                levels[name] = found
            elif (style := style_of(parts[0])) != "plain":
                styles[style] += (name,)
        layout = first.layout.after(source.layout)
        return Schema(layout, features, levels, styles=dict(styles)).remembering(self.options)

    def _features(self, view: View, source: Schema, declared: set[str]) -> tuple[str, ...]:
        columns, theirs = {c.name: c for c in view.features}, dict.fromkeys(source.features)
        dropped = self.dropped | (set(source.layout.features) - set(theirs))
        if theirs and theirs.keys() <= columns.keys():  # Remarks beside those are no features.
            dropped |= {n for n in columns.keys() - theirs if has_only_words(columns[n])} - declared
        if features := tuple(n for n in theirs | columns if n in columns and n not in dropped):
            return features
        raise InputError(f"{view.table.where}: no feature column is left.")

    def _levels(
        self, table: Table, parts: Sequence[Column], is_declared: bool
    ) -> tuple[str, ...] | None:
        """The categories of a column that several views have parts of, or None for numbers."""
        column = next((part for part in parts if part.n_blank < len(part.numbers)), parts[0])
        kind = "categories" if is_declared else first_verdict(KIND_RULES, column)
        if kind is None:
            require_clear_marks(table, parts[0])
            return None
        levels = set(np.concatenate(list(map(names_in, parts))).tolist()) - {""}
        count = sum(np.count_nonzero(~part.blank) for part in parts)
        # Of many words, or of very many categories, each probably names a row.
        most = (min if kind == "words" else max)(_MOST_LEVELS, count / 2)
        if self.bounded and not is_declared and (kind == "amounts" or len(levels) > most):
            raise table.refusal(parts[0], ~parts[0].blank, _too_many(column, kind, len(levels)))
        return tuple(sorted(levels)) or ("",)

    def require_agreement(
        self, pool: Sequence[View], later: Sequence[View], schema: Schema, is_new: bool
    ) -> None:
        """Of the later rows with the source's `schema`, and of the other sources with the first."""
        for view in later if pool and is_new else ():
            require_same_extras(pool[0], schema, view, self.options)
        pairs = [(schema, view) for view in later]
        if len(pool) > 1 and not self.options.domain:  # Those of one file share its spelling.
            alone = attrs.evolve(self, bounded=False).schema(pool[:1])
            pairs = [(alone, view) for view in pool[1:]] + pairs
        for theirs, view in pairs:
            if _is_related(view, theirs):
                require_agreement(theirs, view, self.options, next(iter(pool), None))


def _unsettled(
    views: Sequence[View], names: Sequence[str], declared: set[str]
) -> Iterator[list[Column]]:
    """The parts of each column but those of plain fractions, which fill most wide tables."""
    by_name = [{column.name: column for column in view.features} for view in views]
    for column in map(by_name[0].__getitem__, names):
        is_plain = column.texts is None and column.has_fractions and not column.declared
        if column.name in declared or not is_plain:
            yield [found[column.name] for found in by_name if column.name in found]


def is_declared_categorical(column: Column) -> Kind:
    return "categories" if column.declared == "categories" else None


def has_codes_that_would_merge(column: Column) -> Kind:
    """As numbers, 07 and 7 would be one."""
    words = set() if column.texts is None else set(column.words)
    merges = any(
        word[0] == "0" and word.isdecimal() and word.lstrip("0") in words for word in words
    )
    return "words" if merges else None


def has_amounts_in_several_units(column: Column) -> Kind:
    """Unlike the few in 1st, 2nd and 3rd, so many are measurements."""
    is_many = has_only_words(column) and len(column.words) > MOST_DOSES
    is_spaced = is_many and 2 * sum(" " in w and is_amount(w) for w in column.words) > len(
        column.words
    )
    return "amounts" if is_spaced else None


def has_only_words(column: Column) -> Kind:
    is_text = column.texts is not None and not np.isfinite(column.numbers).any()
    return "words" if is_text and column.words else None


# Any other column holds numbers, and a cell of it that is none is refused.
KIND_RULES = (
    is_declared_categorical,
    has_codes_that_would_merge,
    has_amounts_in_several_units,
    has_only_words,
)


def _too_many(column: Column, kind: Kind, count: int) -> str:
    remedy = f"keep it with --set files.categorical={shlex.quote(column.name)}"
    if kind == "amounts":
        remedy = f"write its amounts in one unit. If they are names, {remedy}"
    return (
        f", one of {count} different texts. Leave the column out with --ignore (ignore= in "
        f"Python), or {remedy}."
    )


def style_of(column: Column) -> str:
    """Its unit or its style, or `whole` for large whole numbers, which may be written as 4.200."""
    if column.unit:
        return f"in {column.unit}"
    if column.style != "plain" or column.has_fractions:
        return column.style
    return "whole" if np.fmax.reduce(np.abs(column.numbers)) >= _LARGE else column.style


def require_clear_marks(table: Table, column: Column) -> None:
    if column.style == "likely-thousands":
        raise _unclear_mark(table, column)


def require_agreement(
    schema: Schema,
    view: View,
    options: FileOptions,
    source: View | None = None,
    noted: set[str] | None = None,
) -> None:
    """Refuse a column that seems to mean something else than in the source.

    The `source` shows the size of its numbers, if the schema has no fills yet. The columns whose
    new categories have been `noted` are added to that set.
    """
    table, used = view.table, set(schema.features)
    styles = {name: style for style, names in schema.styles.items() for name in names}
    declared, noted = table.names_of(options.categorical), set() if noted is None else noted
    for column in (column for column in view.features if column.name in used):
        style = styles.get(column.name, "plain")
        if column.name in schema.levels:
            _require_known_levels(schema, table, column, column.name in declared, noted)
        elif style != "plain" or column.texts is not None:
            _require_same_notation(table, column, style, options)
            if (style == "percent") != (column.style == "percent"):
                _require_same_size(table, column, schema, source)


def _require_same_notation(table: Table, column: Column, style: str, options: FileOptions) -> None:
    """As the source's, whose column had this `style`."""
    if column.unit and style != f"in {column.unit}":
        theirs = style if style.startswith("in ") else "plain numbers"
        problem = f", but the source's cells there are {theirs}. Write both in one way."
        raise table.refusal(column, column.mapped(lambda cell: column.unit in cell, bool), problem)
    if column.style.endswith("thousands"):
        if style == "whole" or any("," in word for word in column.words):
            raise _unclear_mark(table, column)
    elif style == "maybe-thousands" and style_of(column) == "whole" and not options.decimal:
        problem = f", but the source's numbers there are written like 4.200. {_GIVE_DECIMAL}"
        raise table.refusal(column, np.abs(column.numbers) >= _LARGE, problem)


def _require_same_size(table: Table, column: Column, schema: Schema, source: View | None) -> None:
    """Where only one of the source and this column has percent signs."""
    fills = medians(schema.encode(source)) if source else schema.fills
    ours = 0 if fills is None else abs(fills[schema.origins.index(column.name)])
    theirs = abs(medians(column.numbers[:, None], np.nan)[0])
    fraction, other = (theirs, ours) if column.style == "percent" else (ours, theirs)
    if other > _PERCENT_GAP * fraction > 0:
        problem = ", but only one of the files has percent signs there, and 12% is 0.12."
        raise table.refusal(column, ~column.blank, problem)


def beside_wavelengths(features: Sequence[str]) -> list[str]:
    """The few features that have a word as their name, where the rest are a spectrum."""
    words = [name for name in features if not is_channel(name)]
    return words if len(words) <= _MOST_WORDS_IN_SPECTRUM * len(features) else []


def require_same_extras(source: View, schema: Schema, target: View, options: FileOptions) -> None:
    """Instruments may differ in their wavelengths, so a reference value could pass for one."""
    kept = source.table.names_of(options.keep)
    for name in beside_wavelengths(schema.features) if target.table.named else ():
        if name not in kept and name not in target.table.names:
            raise InputError(
                f"{source.table.where}: {name!r} is not a wavelength, and {target.table.where} "
                f"lacks it. Leave it out with --ignore {shlex.quote(name)}, predict it too with "
                "--label, or make it a feature with files.keep."
            )


def _require_known_levels(
    schema: Schema, table: Table, column: Column, is_open: bool, noted: set[str]
) -> None:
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
    if new.any() and column.name not in noted:
        noted.add(column.name)
        words = listing(map(repr, column.take(new).words))
        _log.info("%s: new categories in %r count as missing: %s", table.where, column.name, words)


def _unclear_mark(table: Table, column: Column) -> InputError:
    return table.refusal(
        column,
        column.mapped(lambda cell: "," in cell or "." in cell, bool),
        f", and the file leaves open whether that marks decimals or thousands. {_GIVE_DECIMAL}",
    )
