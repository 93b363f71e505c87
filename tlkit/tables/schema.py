"""How feature columns become a matrix. A model keeps the schema that it was fitted with.

The schemas of several domains are chosen together, and files that disagree are refused.
"""

import contextlib
import datetime
import functools
import itertools
import logging
import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, Literal, Self

import attrs
import numpy as np
from numpy.typing import NDArray

from tlkit.core.arrays import Array, is_sparse
from tlkit.core.columns import Columns, is_channel, positions
from tlkit.core.errors import InputError, listing, require_table_size
from tlkit.core.stored import stored
from tlkit.tables.cells import MOST_DOSES, as_amount, as_number, cell_text, names_in, slips_among
from tlkit.tables.options import DEFAULT_OPTIONS, FileOptions, setting
from tlkit.tables.roles import NO_LAYOUT, Layout, View
from tlkit.tables.table import Column, Mask, Table, number_text, numbered

_log = logging.getLogger(__name__)
_REMEMBERED = (
    *("missing", "not_missing", "categorical", "positive_from"),
    *("decimal", "unit_rows", "comment", "censored", "skip_rows", "transpose"),
)
_TOP_ROWS = 2
_BLOCK_ROWS = 2048
_ROWS_FOR_MEDIANS = 20_000
_MOST_LEVELS = 50
_COLUMN_AND_CODE = re.compile(r"([^\W\d][^:]*):-?[\d.]+")
_FEW_ROWS = 10  # Fewer may all have a gap or a new category by chance.
_LARGE = 100  # A column with whole numbers this large may well reach the thousands.
_PERCENT_GAP = 20  # Medians so many times apart show 12 beside 0.12, and no mere shift.
_MOST_WORDS_IN_SPECTRUM = 0.2  # A share of the names.
_GIVE_DECIMAL = "Give --set files.decimal=comma or files.decimal=point."


@stored("schema")
@attrs.frozen(eq=False)
class Schema:
    """The `features` of files that are laid out like `layout`, with the `options` that they share.

    A feature with `levels` becomes one output of 0 and 1 for each. A gap in any other becomes its
    entry in `fills`. `styles` holds how some were written, to tell when a file writes them another
    way. Arrays and sparse files stay one `matrix` of some width, whose columns may be those at
    some `indices`.
    """

    layout: Layout = NO_LAYOUT
    features: tuple[str, ...] = ()
    levels: dict[str, tuple[str, ...]] = attrs.Factory(dict)
    fills: Array | None = None
    styles: dict[str, tuple[str, ...]] = attrs.Factory(dict)
    options: dict[str, Any] = attrs.Factory(dict)
    matrix: int = 0
    indices: NDArray[np.intp] | None = None

    @classmethod
    def of_numbers(cls, columns: Columns, width: int) -> Self:
        """For a model that was fitted on arrays."""
        return cls(Layout(columns, columns, (), True), columns) if columns else cls(matrix=width)

    @functools.cached_property
    def origins(self) -> list[str]:
        """For each output, the feature that it comes from."""
        return [name for name in self.with_features().features for _ in self.levels.get(name, [0])]

    @functools.cached_property
    def columns(self) -> Columns:
        """The names of the outputs."""
        endings = {name: [f"={level}" for level in levels] for name, levels in self.levels.items()}
        names = tuple(name + end for name in self.features for end in endings.get(name, [""]))
        return names if self.layout.named else None

    @property
    def n_features(self) -> int:
        return self.matrix or len(self.features)

    @property
    def width(self) -> int:
        return self.n_features + sum(len(levels) - 1 for levels in self.levels.values())

    @property
    def takes_plain_numbers(self) -> bool:
        """Whether a finite number is its own output in every feature, with nothing to check."""
        doubtful = self.styles.keys() - {"whole"}
        return self.indices is None and not (self.levels or self.options.get("missing") or doubtful)

    def with_features(self) -> Self:
        """With a feature for each column of a `matrix`, as a dense table has them."""
        if not self.matrix:
            return self
        names = tuple(numbered(self.matrix))
        layout = self.layout if self.features else Layout(names, names, (), named=False)
        return attrs.evolve(self, layout=layout, features=layout.features, matrix=0, indices=None)

    def remembering(self, options: FileOptions) -> Self:
        # Without a header, nothing could show that a later file has no rows to skip.
        names = [name for name in _REMEMBERED if self.layout.named or name != "skip_rows"]
        given = [n for n in names if getattr(options, n) != getattr(DEFAULT_OPTIONS, n)]
        return attrs.evolve(self, options={name: getattr(options, name) for name in given})

    def completed(self, options: FileOptions) -> FileOptions:
        """The options for a later file: its own, or else the ones that were given for the first."""
        own = {name: getattr(options, name) for name in self.options}
        for name, value in self.options.items():
            if isinstance(value, tuple):
                own[name] = tuple(dict.fromkeys([*value, *own[name]]))
            elif own[name] == getattr(DEFAULT_OPTIONS, name):
                own[name] = value
        return attrs.evolve(options, **own)

    def filled_from(self, X: Array, otherwise: "Schema | None" = None) -> Self:
        """With the medians of X as fills. For a column without any, those of another schema."""
        if self.matrix:
            return self
        fills = medians(X, np.nan)
        if otherwise and otherwise.fills is not None and np.isnan(fills).any():
            theirs = dict(zip(otherwise.origins, otherwise.fills.tolist(), strict=True))
            fills = np.where(np.isnan(fills), [theirs.get(name, 0) for name in self.origins], fills)
        return attrs.evolve(self, fills=np.nan_to_num(fills))

    def encode(self, view: View) -> Array:
        """Rows × outputs, with NaN for missing numbers."""
        table = view.table
        if self.matrix and table.sparse is not None:
            return self._sparse(table)  # type: ignore[no-any-return]
        if self.matrix:
            return self.with_features().encode(view)
        columns = {column.name: column for column in view.features}
        if not table.named and len(columns) != (expected := len(self.layout.features)):
            raise InputError(
                f"{table.where} has {len(columns)} feature columns, but {expected} are expected. "
                "Name any others with --label or --ignore."
            )
        if absent := [repr(name) for name in self.features if name not in columns]:
            unused = [repr(name) for name in columns if name not in self.layout.names]
            instead = f" It has {listing(unused)}: name each as in the source." if unused else ""
            raise InputError(f"{table.where}: no column {listing(absent)}.{instead}")
        require_table_size(len(table.rows) * self.width, table.where)
        outputs: list[NDArray[Any]] = []
        for name in self.features:
            if levels := self.levels.get(name):
                outputs.extend(np.arange(len(levels))[:, None] == self.codes(columns[name]))
            else:
                outputs.append(columns[name].numbers)
        X = _side_by_side(outputs)
        for name in self.features_where(~np.isfinite(X)):
            if columns[name].non_numeric.any():
                raise not_a_number(table, columns[name])
        return X

    def features_where(self, cells: Mask) -> list[str]:
        """The features that have any of these cells of a matrix."""
        outputs = np.flatnonzero(cells.any(axis=0)).tolist() if cells.any() else []
        return list(dict.fromkeys(self.origins[output] for output in outputs))

    def filled(self, X: Array, view: View) -> Array:
        """The matrix that `encode` gave, without gaps."""
        if is_sparse(X) or not (gaps := np.isnan(X)).any():
            return X
        if self.fills is None:
            name = self.features_where(gaps)[0]
            column = next(column for column in view.features if column.name == name)
            problem = ". Fill it, or fit the model on files or frames, which lets it fill gaps."
            raise view.table.refusal(column, column.blank, problem)
        return np.where(gaps, self.fills.astype(X.dtype), X)

    def codes(self, column: Column) -> NDArray[np.intp]:
        """Each cell's level, or -1. Another spelling counts if only one level is like it."""
        exact = {level: code for code, level in enumerate(self.levels[column.name])}
        counts = Counter(map(_loosely, exact))
        loose = {key: code for level, code in exact.items() if counts[key := _loosely(level)] == 1}
        return column.mapped(lambda cell: exact.get(cell, loose.get(_loosely(cell), -1)), np.intp)

    def _sparse(self, table: Table) -> Any:
        X, indices = table.sparse, self.indices
        if self.features and table.sparse_names and table.sparse_names != self.features:
            return X[:, positions(self.features, table.sparse_names, table.where)]
        if indices is None and table.open_ended:
            indices = np.arange(self.matrix)
        if indices is None or not (table.open_ended or X.shape[1] > indices.max(initial=0)):
            if X.shape[1] != self.matrix:
                raise InputError(f"{table.where} has {X.shape[1]} features, not {self.matrix}.")
            return X
        # The indices may lie past its width, and SciPy would allocate for every column.
        found = np.searchsorted(indices, X.indices)
        is_kept = np.append(indices, -1)[found] == X.indices
        starts = np.append(0, np.cumsum(is_kept))[X.indptr].astype(X.indptr.dtype)
        parts = X.data[is_kept], found[is_kept].astype(X.indices.dtype), starts
        return type(X)(parts, (X.shape[0], len(indices)))


def not_a_number(table: Table, column: Column, otherwise: str = "") -> InputError:
    """The refusal of its first such cell, with the remedy that the cell's place suggests."""
    row = int((wrong := column.non_numeric).argmax())
    cell = column.take(wrong).words[0]
    otherwise = otherwise or f"give {column.name!r} to --ignore or files.categorical"
    remedy = f"If it means missing, give {setting('missing', cell[:80])}. "
    remedy += f"Otherwise fix it, or {otherwise}."
    numbers_in_row = sum(np.isfinite(other.numbers[row]) for other in table.columns)
    if re.match(r"[<>≤≥].*\d", cell):
        remedy = (
            "To count a value below a limit as half the limit, give --set files.censored=half; as "
            f"the limit itself, files.censored=limit. Otherwise {otherwise}."
        )
    elif cell == column.name:
        remedy = "The row repeats the header: remove it."
    elif not numbers_in_row and len(table.columns) > 2 and not table.in_memory:
        what = "of units, give --set files.unit_rows=1" if row == 0 else "of notes, remove it"
        remedy = f"Nor is any other cell of that row. If it is a row {what}. {remedy}"
    elif re.match(r"[^#].*\d|\d", cell):  # Such as (0.5) or 12k, which are no gaps.
        remedy = f"Write it as a plain number, {otherwise}, or declare it with files.missing."
    if table.rows[row] <= _TOP_ROWS and not table.in_memory:
        remedy += " To pass over lines above the table, give files.skip_rows."
    return table.refusal(column, wrong, f", not a finite number. {remedy}")


def _side_by_side(columns: Sequence[NDArray[Any]]) -> Array:
    """Sealed, so that nobody copies it again. Turning a block at a time stays in the cache."""
    kind = np.result_type(np.float32, *{column.dtype for column in columns})
    X = np.empty((len(columns[0]), len(columns)), kind)
    for start in range(0, len(X), _BLOCK_ROWS):
        rows = slice(start, start + _BLOCK_ROWS)
        X[rows] = np.array([column[rows] for column in columns]).T
    X.flags.writeable = False
    return X


def _loosely(cell: str) -> str:
    """1, 1.0 and TRUE are alike. So are Yes and yes, a float32 and its digits, and equal times."""
    if re.match(r"\d{4}-\d\d-\d\d", cell):
        with contextlib.suppress(ValueError):
            return cell_text(datetime.datetime.fromisoformat(cell))
    number = as_number(cell)
    word = f"{np.float32(number):.9g}" if number % 1 > 0 else number_text(number) or cell.casefold()
    return {"true": "1", "false": "0"}.get(word, word)


def medians(X: Array, otherwise: float = 0.0) -> Array:
    """Each column's median, passing over NaN. Of very many rows, an even sample is enough."""
    ordered = np.sort(X[:: max(len(X) // _ROWS_FOR_MEDIANS, 1)], axis=0)  # NaN goes last.
    counts, columns = (~np.isnan(ordered)).sum(axis=0), np.arange(X.shape[1])
    middle = ordered[(counts - 1) // 2, columns] / 2 + ordered[counts // 2, columns] / 2
    return np.where(counts, middle, otherwise).astype(np.float64)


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
    sources, views = list(pool.values()), [*pool.values(), *later]
    coded = [m[1] for m in map(_COLUMN_AND_CODE.fullmatch, options.missing) if m and not earlier]
    for reference in (*options.ignore, *options.keep, *options.keys, *coded):
        if not any(view.table.find(reference) for view in views):
            views[0].table.get(reference)  # It raises, with the nearest name.
    dropped = _not_shared(views) if options.shared_columns and not earlier else set()
    if views[0].table.sparse is not None:
        first = earlier or _sparse_schema(views[0], sources, dropped).remembering(options)
        own = [_sparse_schema(view, sources, dropped, first) for view in views]
        own[0] = own[0] if earlier else first
        return dict(zip(pool, own, strict=False)), own[-1]
    domains = [*([view] for view in sources), later]
    dropped |= _mostly_missing(domains, options, earlier.features if earlier else ())
    first = earlier or _schema(sources, options, dropped)
    others = {name: _schema([pool[name]], options, dropped, first) for name in list(pool)[1:]}
    pairs = [(first, view) for view in later]
    if len(pool) > 1 and not options.domain:  # Those of one file share its spelling.
        alone = _schema(sources[:1], options, dropped, bounded=False)
        pairs = [(alone, view) for view in sources[1:]] + pairs
    for view in later if pool and not (earlier or lenient) else ():
        _require_same_extras(sources[0], first, view.table, options)
    for schema, view in pairs:
        if _is_related(view, schema) and not lenient:
            require_agreement(schema, view, options, set(), sources[0] if pool else None)
    last = _schema(later, options, dropped, first) if later else first
    return dict.fromkeys(pool, first) | others, last


def _sparse_schema(
    view: View, sources: Sequence[View], dropped: set[str], first: Schema | None = None
) -> Schema:
    """That of the `first` source serves all that can have its columns."""
    table = view.table
    names = tuple(name for name in table.sparse_names if name not in dropped)
    if first and (table.open_ended or (names and set(names) == set(first.features))):
        return first
    if names:
        return Schema(view.layout, names, matrix=len(names))
    if not table.open_ended:
        return Schema(matrix=table.sparse.shape[1])
    used = np.unique(np.concatenate([source.table.sparse.indices for source in sources]))
    return Schema(matrix=len(used), indices=used)


def _mostly_missing(
    domains: Sequence[Sequence[View]], options: FileOptions, kept: Sequence[str]
) -> set[str]:
    """The columns that are over half missing in some domain, which is one or more views."""
    sizes = [sum(len(view.table.rows) for view in views) for views in domains]
    names = set[str]()
    for views, size in zip(domains, sizes, strict=True):
        if size >= _FEW_ROWS or max(sizes) < _FEW_ROWS:
            gaps = sum((Counter({c.name: c.n_blank for c in v.features}) for v in views), Counter())
            names |= {name for name, count in gaps.items() if 2 * count > size}
    wanted = (view.table.names_of(options.keep) for view in itertools.chain(*domains))
    if names := names.difference(kept, *wanted):
        found = listing(map(repr, sorted(names)), most=30)
        _log.warning(
            "Left out, as mostly missing: %s. The option files.keep keeps a column.", found
        )
    return names


def _not_shared(views: Sequence[View]) -> set[str]:
    names = [set(view.layout.features) for view in views]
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
    """For the first view's columns. A feature that the `source` has is encoded as there."""
    table, by_name = views[0].table, [{c.name: c for c in view.features} for view in views]
    source = source if source and _is_related(views[0], source) else Schema()
    declared = table.names_of(options.categorical) | {*options.categorical}
    columns, theirs = by_name[0], dict.fromkeys(source.features)
    dropped = dropped | (set(source.layout.features) - set(theirs))
    if theirs and theirs.keys() <= columns.keys():  # Remarks beside those are no features.
        dropped |= {n for n in columns.keys() - theirs if _has_only_words(columns[n])} - declared
    if not (features := tuple(n for n in theirs | columns if n in columns and n not in dropped)):
        raise InputError(f"{table.where}: no feature column is left.")
    levels = {name: source.levels[name] for name in features if name in source.levels}
    styles = defaultdict(tuple, source.styles)
    for name, column in ((name, columns[name]) for name in features if name not in theirs):
        is_plain = column.texts is None and column.has_fractions and not column.declared
        if is_plain and name not in declared:  # Such columns fill most wide tables.
            continue
        parts = [found[name] for found in by_name if name in found]
        filled = next((part for part in parts if not part.blank.all()), column)
        if kind := "categories" if name in declared else kind_of(filled):
            levels[name] = _levels(table, parts, kind if bounded and name not in declared else None)
        elif column.style == "likely-thousands":
            raise unclear_mark(table, column)
        elif (style := _style_of(column)) != "plain":
            styles[style] += (name,)
    layout = views[0].layout.after(source.layout)
    return Schema(layout, features, levels, styles=dict(styles)).remembering(options)


def kind_of(column: Column) -> Literal["categories", "words", "amounts"] | None:
    """None for a column of numbers, in which a cell that is none is refused."""
    if column.declared == "categories":
        return "categories"
    words = set() if column.texts is None else set(column.words)
    if any(word[0] == "0" and word.isdecimal() and word.lstrip("0") in words for word in words):
        return "words"  # As numbers, 07 and 7 would be one.
    if not _has_only_words(column):
        return None
    # Unlike the few in 1st, 2nd and 3rd, so many are measurements in several units.
    amounts = sum(1 for word in words if " " in word and as_amount(word))
    return "amounts" if 2 * amounts > len(words) > MOST_DOSES else "words"


def _has_only_words(column: Column) -> bool:
    return column.texts is not None and not np.isfinite(column.numbers).any() and any(column.words)


def _levels(table: Table, parts: Sequence[Column], kind: str | None) -> tuple[str, ...]:
    """Of many words, or of very many categories, each probably names a row. No `kind`, no bound."""
    levels = Counter(filter(None, np.concatenate(list(map(names_in, parts))).tolist()))
    most = (min if kind == "words" else max)(_MOST_LEVELS, levels.total() / 2)
    if kind == "amounts" or (kind and len(levels) > most):
        remedy = "write its amounts in one unit. If they are names, " * (kind == "amounts")
        problem = (
            f", one of {len(levels)} different texts. Leave the column out with --ignore (ignore= "
            f"in Python), or {remedy}keep it with {setting('categorical', parts[0].name)}."
        )
        raise table.refusal(parts[0], ~parts[0].blank, problem)
    if kind == "words" and (alike := slips_among(levels)):
        _log.warning("%s: %s are taken for different categories.", table.where, alike)
    return tuple(sorted(levels)) or ("",)


def _style_of(column: Column) -> str:
    """Its unit or its style, or `whole` for large whole numbers, which may be written as 4.200."""
    if column.unit:
        return f"in {column.unit}"
    if column.style != "plain" or column.has_fractions:
        return column.style
    return "whole" if np.fmax.reduce(np.abs(column.numbers)) >= _LARGE else column.style


def require_agreement(
    schema: Schema, view: View, options: FileOptions, noted: set[str], source: View | None = None
) -> None:
    """Refuse a column that seems to mean something else than in the source.

    New categories are mentioned unless their column has been `noted`, which it then is. The
    `source` shows the size of its numbers, if the schema has no fills yet.
    """
    table, used, declared = view.table, {*schema.features}, view.table.names_of(options.categorical)
    styles = {name: style for style, names in schema.styles.items() for name in names}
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
            raise unclear_mark(table, column)
    elif style == "maybe-thousands" and _style_of(column) == "whole" and not options.decimal:
        problem = f", but the source's numbers there are written like 4.200. {_GIVE_DECIMAL}"
        raise table.refusal(column, np.abs(column.numbers) >= _LARGE, problem)


def _require_same_size(table: Table, column: Column, schema: Schema, source: View | None) -> None:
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


def _require_same_extras(source: View, schema: Schema, target: Table, options: FileOptions) -> None:
    """Instruments may differ in their wavelengths, so a reference value could pass for one."""
    for name in beside_wavelengths(schema.features) if target.named else ():
        if name not in source.table.names_of(options.keep) and name not in target.names:
            raise InputError(
                f"{source.table.where}: {name!r} is not a wavelength, and {target.where} "
                f"lacks it. Leave it out with --ignore {shlex.quote(name)}, predict it too with "
                "--label, or make it a feature with files.keep."
            )


def _require_known_levels(
    schema: Schema, table: Table, column: Column, is_open: bool, noted: set[str]
) -> None:
    new, count = (schema.codes(column) < 0) & ~column.blank, (~column.blank).sum()
    if not is_open and count >= _FEW_ROWS and 2 * new.sum() > count:
        problem = (
            ", and most rows have such a category, which the source never had. It has "
            f"{listing(map(repr, schema.levels[column.name]))}. Spell them alike, or fit with "
            f"--ignore. If they are truly new, give {setting('categorical', column.name)}."
        )
        raise table.refusal(column, new, problem)
    if new.any() and column.name not in noted:
        noted.add(column.name)
        words = listing(map(repr, column.take(new).words))
        _log.info("%s: new categories in %r count as missing: %s", table.where, column.name, words)


def unclear_mark(table: Table, column: Column) -> InputError:
    problem = (
        f", and the file leaves open whether that marks decimals or thousands. {_GIVE_DECIMAL}"
    )
    return table.refusal(column, column.mapped(re.compile("[,.]").search, bool), problem)
