"""The columns, ranked by how far they moved and by how much the model relies on them."""

from collections.abc import Callable
from typing import Any, Self

import attrs
import numpy as np
from numpy.typing import NDArray

from tlkit.core.arrays import Array, Codes, dense, is_sparse, stacked
from tlkit.diagnosis.data_errors import DataError, find_data_errors
from tlkit.diagnosis.distribution import (
    Distribution,
    Histogram,
    chance_distance,
    distance,
    percent,
    spelled,
)
from tlkit.diagnosis.models import Panel
from tlkit.diagnosis.sampled import SampledTask
from tlkit.fitting.inputs import Inputs
from tlkit.numerics import Scaler, row_blocks
from tlkit.tables.table import Column

_MOST_COLUMNS = 300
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


@attrs.frozen(eq=False)
class Columns:
    """The user's columns: the features that each became, and the model's reliance on it.

    Of a wide table, only the `_MOST_COLUMNS` whose moments moved most are examined.
    """

    outputs: dict[str, Codes]
    reliance: dict[str, float]
    fills: Array

    @classmethod
    def of(cls, data: SampledTask, panel: Panel) -> Self:
        outputs = _examined(data) if len(data.task.source) else {}
        reliance = _reliance(data, panel, list(outputs.values())).tolist() if outputs else []
        schema = data.inputs.schema
        fills = np.full(schema.width, np.nan) if schema.fills is None else schema.fills
        return cls(outputs, dict(zip(outputs, reliance, strict=True)), fills)

    def compared(self, data: SampledTask) -> tuple[Feature, ...]:
        """Those that clearly moved come first, by moved × √reliance."""
        outputs = {name: at for name, at in self.outputs.items() if name != data.by}
        if not outputs:
            return ()
        columns = _distributions(data, outputs)
        distances = [distance(*both) for both in columns.values()]
        errors, ranked = find_data_errors(columns, np.array(distances)), []
        for (name, both), moved in zip(columns.items(), distances, strict=True):
            chance = chance_distance(*both)
            excess = max(moved - _SUMMARY_ERROR * data.has_stand_ins, 0) / chance
            p_value = min(2 * float(np.exp(-2 * excess**2)), 1)  # Kolmogorov's first term.
            own, relied = tuple(e for e in errors if e.column == name), self.reliance[name]
            ours, theirs = map(_typical, both)
            feature = Feature(name, moved, p_value, relied, ours, theirs, own, Histogram.of(*both))
            # A column that the model ignores still counts a little: the next model may not.
            size = max(moved - chance, moved / 10) * np.sqrt(relied + 0.1 / len(columns))
            ranked.append(((feature.is_clear, size), feature))
        return tuple(pair[1] for pair in sorted(ranked, key=lambda pair: pair[0], reverse=True))

    def lost(self, features: tuple[Feature, ...]) -> Callable[[Array], Array]:
        """Gives each row's share of the reliance that rests on cells which are no measurements."""
        stopgaps = [
            (at, self.fills[at] if np.isnan(error.stopgap) else error.stopgap, feature.reliance)
            for feature in features
            for error in feature.data_errors
            if error.stopgap is not None and len(at := self.outputs[feature.name])
        ]

        def lost(X: Array) -> Array:
            parts = (part * (dense(X[:, at]) == value).all(axis=1) for at, value, part in stopgaps)
            return np.minimum(sum(parts, np.zeros(X.shape[0])), 1)

        return lost


def moment_change(source: Array, target: Array) -> Array:
    """How far each feature's mean and spread moved, in units of the larger spread."""
    (mean, spread), (new_mean, new_spread) = Scaler.moments(source), Scaler.moments(target)
    # Among sparse features, every rare one that only one domain has would lead by its spread.
    change = np.hypot(new_mean - mean, 0 if is_sparse(source) else new_spread - spread)
    return np.asarray(change / np.maximum(np.maximum(spread, new_spread), change / 10 + 1e-300))


def _examined(data: SampledTask) -> dict[str, Codes]:
    """For each column to look at, the positions of the features that it became."""
    origins = np.array(data.inputs.schema.origins)
    order = np.arange(len(origins))
    if len(origins) > _MOST_COLUMNS:
        change = moment_change(data.sample.source.X, data.sample.target.X)
        order = np.argsort(-change, kind="stable")
    names = list(dict.fromkeys(origins[order].tolist()))[:_MOST_COLUMNS]
    views = [*data.inputs.views["source"], *data.inputs.views["target"]]
    if (
        views and not data.has_stand_ins
    ):  # A column that is mostly empty in the target has become no feature.
        common = set.intersection(*({column.name for column in s.features} for s in views))
        names += sorted(common.difference(origins.tolist()))[:_MOST_COLUMNS]
    return {name: np.flatnonzero(origins == name) for name in names}


def _distributions(
    data: SampledTask, outputs: dict[str, Codes]
) -> dict[str, tuple[Distribution, Distribution]]:
    """The sample's values, before missing ones were filled in and categories encoded."""
    schema, counts, columns = data.inputs.schema, _independent(data), {}
    sides = (_values(data, side, outputs) for side in ("source", "target"))
    for (name, at), ours, theirs in zip(outputs.items(), *sides, strict=True):
        if ours.dtype.kind == theirs.dtype.kind == "f":
            ours, theirs = _in_one_precision(ours, theirs)
            if data.has_stand_ins and schema.fills is not None:
                # The summary has the gaps filled in, so any such value may have been one.
                filled = np.flatnonzero(np.isclose(ours, schema.fills[at[0]], 1e-6, 0))
                ours[filled[: round(np.isnan(theirs).mean() * len(ours))]] = np.nan
        columns[name] = Distribution(ours, counts[0]), Distribution(theirs, counts[1])
    return columns


def _values(data: SampledTask, side: str, outputs: dict[str, Codes]) -> list[NDArray[Any]]:
    views, levels = data.inputs.views[side], data.inputs.schema.levels
    if not views or not all(view.features for view in views):
        X = getattr(data.sample, side).X
        numbers = dense(X[:, [at[0] for at in outputs.values()]]).T.copy()
        return [
            np.repeat(levels[name], X[:, at].sum(axis=0).round().clip(1).astype(int))
            if name in levels
            else column
            for (name, at), column in zip(outputs.items(), numbers, strict=True)
        ]
    by_name = [{column.name: column for column in view.features} for view in views]
    used = [view.labelled if side == "source" else slice(None) for view in views]

    def values(name: str) -> NDArray[Any]:
        parts = (_as_read(columns[name], data.inputs) for columns in by_name)
        return np.concatenate([part[rows] for part, rows in zip(parts, used, strict=True)])

    return [values(name)[data.sampled[side]] for name in outputs]


def _in_one_precision(*sides: Array) -> list[Array]:
    """If one side was stored as float32, the other is rounded likewise, or no values would tie."""
    with np.errstate(over="ignore"):
        rounded = [side.astype(np.float32).astype(float) for side in sides]
    was_single = any(np.array_equal(*pair, True) for pair in zip(sides, rounded, strict=True))
    return rounded if was_single and not any(np.isinf(s).any() for s in rounded) else list(sides)


def _as_read(column: Column, inputs: Inputs) -> NDArray[Any]:
    """Numbers, or texts in which a known category has the source's spelling."""
    if levels := inputs.schema.levels.get(column.name):
        codes = inputs.schema.codes(column)
        return np.where(
            codes < 0, column.mapped(lambda cell: cell[:_LONGEST_TEXT]), np.array(levels)[codes]
        )
    features = [column for view in inputs.views["source"][:1] for column in view.features]
    if column.name in inputs.schema.features or not any(
        c.name == column.name and c.non_numeric.any() for c in features
    ):
        return column.numbers.astype(float)
    return column.mapped(lambda cell: cell[:_LONGEST_TEXT])


def _independent(data: SampledTask) -> tuple[float, float]:
    """How many rows or groups each side has. The target's are as large as the source's."""
    source, target = data.distinct
    ours: float = len(source if source.groups is None else np.unique(source.groups))
    per_row = ours / len(source)
    if summary := data.summary:
        per_row = summary.n_groups / summary.n_rows
        ours = (
            per_row
            * min(summary.n_rows, len(data.task.source))
            * len(source)
            / len(data.task.source)
        )
    theirs = per_row * len(target) if target.groups is None else len(np.unique(target.groups))
    return max(ours, 1), max(theirs, 1)


def _reliance(data: SampledTask, panel: Panel, columns: list[Codes]) -> Array:
    """How far the answers change when a column's values are taken from other rows of one domain.

    The domain with the greater change counts: a column that is constant in the target, or so far
    off that the model clips it, matters all the same.
    """
    rng, count = data.rng("reliance"), int(np.clip(_PROBES // len(columns), 16, 400)) // 2
    y = data.sample.source.y
    units = 1 if y.ndim == 1 else y.std(axis=0).clip(1e-300)

    # The user's own model gets the changed cells laid over some of the target's own rows.
    under = np.tile(rng.choice(data.sampled["target"], count), 2)

    def scores(X: Array) -> Array:
        rows = data.inputs.rows("target").take(np.resize(under, X.shape[0]))
        return np.asarray(panel.evaluated.opinion(attrs.evolve(rows, X=X)) / units)

    rows, others = (
        stacked(
            [data.task.source.X[rng.choice(data.sampled["source"], count)], data.task.target.X[at]]
        )
        for at in (under[:count], rng.choice(data.sampled["target"], count))
    )
    before, changes = scores(rows), np.empty(len(columns))
    for block in row_blocks(len(columns), rows.size):
        masks = (np.bincount(at, minlength=rows.shape[1]) for at in columns[block])
        after = scores(stacked([rows * (1 - mask) + others * mask for mask in masks]))
        gaps = np.abs(after.reshape(-1, *before.shape) - before)
        changes[block] = gaps.reshape(-1, 2, before.size // 2).mean(axis=2).max(axis=1)
    return np.asarray(changes / (changes.sum() or 1))


def _typical(column: Distribution) -> str:
    if column.missing > 0.5:
        return f"missing in {percent(column.missing)}"
    levels, counts = column.distinct, column.counts
    if column.is_text or len(levels) <= 3:
        return f"{spelled(levels[counts.argmax()])} in {percent(counts.max() / len(column.values))}"
    low, middle, high = map(spelled, column.quantiles([0.25, 0.5, 0.75]))
    return f"{middle} ({low} to {high})"
