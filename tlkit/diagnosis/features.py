"""The columns, ranked by how far they moved and by how much the model relies on them."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from tlkit.core.arrays import Array, dense, is_sparse, stacked
from tlkit.diagnosis.columns import Comparison, DataError, Distribution, Histogram, find_data_errors
from tlkit.diagnosis.models import Asked
from tlkit.diagnosis.sampled import SampledTask
from tlkit.fitting.inputs import Inputs
from tlkit.numerics import Scaler, row_blocks
from tlkit.tables.table import Column

_FEWEST_COLUMNS, _MOST_COLUMNS, _MOST_CELLS = 100, 300, 2**19  # That are examined.
_LONGEST_TEXT = 80  # NumPy pads all texts to the longest.
_PROBES = 4000  # Rows that the model is asked about, over all columns.
_CLEAR = 1e-3  # A p-value, which is small since there are many columns.
_SUMMARY_ERROR = 0.02  # How far stand-in rows may be from the source that they were drawn for.


@attrs.frozen(eq=False)
class Feature:
    """One of the user's columns in both domains.

    `moved`, from 0 to 1, is the Kolmogorov–Smirnov distance for numbers and the total variation for
    categories, and `p_value` its chance if nothing changed. `reliance` is the column's share in the
    model's permutation importance. `source` and `target` say what is typical.
    """

    name: str
    moved: float
    p_value: float
    reliance: float
    source: str
    target: str
    data_errors: tuple[DataError, ...]
    histogram: Histogram = attrs.field(repr=False)

    @property
    def is_clear(self) -> bool:
        """Whether chance does not explain the change."""
        return self.p_value < _CLEAR or bool(self.data_errors)

    @property
    def is_broken(self) -> bool:
        """Whether it has a likely error that the source does not share."""
        return any(error.is_new for error in self.data_errors)


def ranked(data: SampledTask, reliance: Mapping[str, float]) -> tuple[Feature, ...]:
    """The columns that have a `reliance`. Those that clearly moved lead, by moved × √reliance."""
    if not (names := [name for name in reliance if name != data.by]):
        return ()
    columns, ranks = list(_comparisons(data, names)), {}
    for column, errors in zip(columns, find_data_errors(columns), strict=True):
        name, moved, both = column.name, column.moved, (column.source, column.target)
        excess = max(moved - _SUMMARY_ERROR * data.has_stand_ins, 0) / column.chance
        p_value = min(2 * float(np.exp(-2 * excess**2)), 1)  # Kolmogorov's first term.
        shown = column.source.typical, column.target.typical, tuple(errors), Histogram.of(*both)
        feature = Feature(name, moved, p_value, reliance[name], *shown)
        # A column that the model ignores still counts a little: the next model may not.
        size = max(moved - column.chance, moved / 10) * np.sqrt(reliance[name] + 0.1 / len(names))
        ranks[feature] = feature.is_clear, size
    return tuple(sorted(ranks, key=ranks.__getitem__, reverse=True))


def lost(data: SampledTask, features: Iterable[Feature], X: Array) -> Array:
    """Each row's share of the reliance that rests on cells which are no measurements."""
    shares, fills = np.zeros(X.shape[0]), data.inputs.schema.fills
    for feature in features:
        for error in feature.data_errors:
            if error.stopgap is not None and (at := data.features.get(feature.name)):
                value = error.stopgap if fills is None or not np.isnan(error.stopgap) else fills[at]
                shares += feature.reliance * (dense(X[:, at]) == value).all(axis=1)
    return np.minimum(shares, 1)


def moment_change(source: Array, target: Array) -> Array:
    """How far each feature's mean and spread moved, in units of the larger spread."""
    (mean, spread), (new_mean, new_spread) = Scaler.moments(source), Scaler.moments(target)
    # Among sparse features, every rare one that only one domain has would lead by its spread.
    change = np.hypot(new_mean - mean, 0 if is_sparse(source) else new_spread - spread)
    return np.asarray(change / np.maximum(np.maximum(spread, new_spread), change / 10 + 1e-300))


def _examined(data: SampledTask) -> list[str]:
    """Of a wide table, the columns whose moments moved most. Each costs some rows' predictions."""
    origins, X = np.array(data.inputs.schema.origins), data.sample.target.X
    most = np.clip(_MOST_CELLS // (X.size // X.shape[0] + 1), _FEWEST_COLUMNS, _MOST_COLUMNS)
    if len(origins) > most:
        origins = origins[np.argsort(-moment_change(data.sample.source.X, X), kind="stable")]
    names = list(dict.fromkeys(origins.tolist()))[:most]
    views = [*data.inputs.views["source"], *data.inputs.views["target"]]
    if views and not data.has_stand_ins:  # A column that is mostly empty has become no feature.
        common = set.intersection(*({column.name for column in view.features} for view in views))
        names += sorted(common.difference(data.features))[:_MOST_COLUMNS]
    return names


def _comparisons(data: SampledTask, names: list[str]) -> Iterator[Comparison]:
    """Of the sample's values, before missing ones were filled in and categories encoded."""
    fills, (n_ours, n_theirs) = data.inputs.schema.fills, _independent(data)
    sides = (_values(data, side, names) for side in ("source", "target"))
    for name, ours, theirs in zip(names, *sides, strict=True):
        if ours.dtype.kind == theirs.dtype.kind == "f":
            ours, theirs = _in_one_precision(ours, theirs)
            if data.has_stand_ins and fills is not None:
                # The summary has the gaps filled in, so any such value may have been one.
                filled = np.flatnonzero(np.isclose(ours, fills[data.features[name][0]], 1e-6, 0))
                ours[filled[: round(np.isnan(theirs).mean() * len(ours))]] = np.nan
        source = Distribution(ours, n_ours, "source")
        yield Comparison(name, source, Distribution(theirs, n_theirs, "target"))


def _values(data: SampledTask, side: str, names: list[str]) -> Iterator[NDArray[Any]]:
    views, levels = data.inputs.views[side], data.inputs.schema.levels
    if views and all(view.features for view in views):
        files = [
            ({column.name: column for column in view.features}, rows)
            for view, rows in zip(views, data.sampled_in_files(side), strict=True)
            if rows.any()
        ]
        for name in names:
            yield np.concatenate([_as_read(own[name].take(at), data.inputs) for own, at in files])
        return
    X = getattr(data.sample, side).X
    numbers = dense(X[:, [data.features[name][0] for name in names]]).T.copy()
    for name, column in zip(names, numbers, strict=True):
        if name in levels:
            counts = X[:, data.features[name]].sum(axis=0).round().clip(1).astype(int)
            column = np.repeat(levels[name], counts)
        yield column


def _in_one_precision(*sides: Array) -> list[Array]:
    """If one side was stored as float32, the other is rounded likewise, or no values would tie."""
    with np.errstate(over="ignore"):
        rounded = [side.astype(np.float32).astype(float) for side in sides]
    was_single = any(np.array_equal(*pair, True) for pair in zip(sides, rounded, strict=True))
    return rounded if was_single and not any(np.isinf(s).any() for s in rounded) else list(sides)


def _as_read(column: Column, inputs: Inputs) -> NDArray[Any]:
    """Numbers, or texts in which a known category has the source's spelling."""
    name, schema = column.name, inputs.schema
    if name not in schema.levels:
        own = (c for view in inputs.views["source"][:1] for c in view.features if c.name == name)
        if name in schema.features or not any(c.non_numeric.any() for c in own):
            return column.numbers.astype(float)
    texts = column.mapped(lambda cell: cell[:_LONGEST_TEXT])
    if levels := schema.levels.get(name):
        return np.where((codes := schema.codes(column)) < 0, texts, np.array(levels)[codes])
    return texts


def _independent(data: SampledTask) -> tuple[float, float]:
    """How many rows or groups each side has. The target's are as large as the source's."""
    source, target = data.distinct
    ours: float = len(source if source.groups is None else np.unique(source.groups))
    per_row = ours / len(source)
    if summary := data.summary:
        per_row = summary.n_groups / summary.n_rows
        ours = per_row * len(source) * min(summary.n_rows / len(data.task.source), 1)
    theirs = per_row * len(target) if target.groups is None else len(np.unique(target.groups))
    return max(ours, 1), max(theirs, 1)


def reliance_on_columns(data: SampledTask, model: Asked) -> dict[str, float]:
    """How far the answers change when a column's values are taken from other rows of one domain.

    The domain with the greater change counts: a column that is constant in the target, or so far
    off that the model clips it, matters all the same.
    """
    if not len(data.task.source):
        return {}
    names = _examined(data)
    rng, count = data.rng("reliance"), int(np.clip(_PROBES // len(names), 16, 400)) // 2
    y = data.sample.source.y
    units = 1 if y.ndim == 1 else y.std(axis=0).clip(1e-300)
    # The user's own model gets the changed cells laid over some of the target's own rows.
    under = np.tile(rng.choice(data.sampled["target"], count), 2)

    def scores(X: Array) -> Any:
        rows = data.inputs.rows("target").take(np.resize(under, X.shape[0]))
        return model.opinion(attrs.evolve(rows, X=X)) / units

    source, target = data.task.source.X, data.task.target.X
    rows, others = (
        stacked([source[rng.choice(data.sampled["source"], count)], target[at]])
        for at in (under[:count], rng.choice(data.sampled["target"], count))
    )

    def changed(at: list[int]) -> Any:
        if is_sparse(rows):
            mask = np.bincount(at, minlength=rows.shape[1])
            return rows * (1 - mask) + others * mask
        mixed = rows.copy()
        mixed[:, at] = others[:, at]
        return mixed

    before, changes = scores(rows), np.empty(len(names))
    for block in row_blocks(len(names), rows.size):
        after = scores(stacked([changed(data.features.get(name, [])) for name in names[block]]))
        gaps = np.abs(after.reshape(-1, *before.shape) - before)
        changes[block] = gaps.reshape(-1, 2, before.size // 2).mean(axis=2).max(axis=1)
    return dict(zip(names, (changes / (changes.sum() or 1)).tolist(), strict=True))
