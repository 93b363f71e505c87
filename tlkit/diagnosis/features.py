"""The columns, ranked by how far they moved and by how much the model relies on them."""

from typing import Any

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
from tlkit.diagnosis.evaluated import EvaluatedModel
from tlkit.diagnosis.sampled import SampledTask
from tlkit.fitting.inputs import Inputs
from tlkit.numerics import Scaler, row_blocks
from tlkit.tables.table import Column

_MOST_COLUMNS = 300
_LONGEST_TEXT = 80  # NumPy pads all texts to the longest.
_PROBES = 6000  # Rows that the model is asked about, over all columns.


@attrs.frozen(eq=False)
class Feature:
    """One of the user's columns in both domains.

    `moved`, from 0 to 1, is the Kolmogorov–Smirnov distance for numbers and the total variation for
    categories. `is_clear` says that chance does not explain it. `reliance` is the column's share in
    the model's permutation importance. `source` and `target` say what is typical.
    """

    name: str
    moved: float
    is_clear: bool
    reliance: float
    source: str
    target: str
    data_errors: tuple[DataError, ...]
    histogram: Histogram = attrs.field(repr=False)


def compare_features(data: SampledTask, model: EvaluatedModel) -> tuple[Feature, ...]:
    """Those that clearly moved come first, by moved × √reliance.

    Of a wide table, only the `_MOST_COLUMNS` whose moments moved most are examined.
    """
    outputs = _examined(data)
    sides = (_distributions(data, side, outputs) for side in ("source", "target"))
    columns = dict(zip(outputs, zip(*sides, strict=True), strict=True))
    errors = find_data_errors(columns)
    reliance = _reliance(data, model, list(outputs.values()))
    ranked = []
    for (name, both), relied in zip(columns.items(), reliance.tolist(), strict=True):
        moved, chance = distance(*both), chance_distance(*both)
        own = tuple(error for error in errors if error.column == name)
        is_clear = bool(own) or moved > 2 * chance
        ours, theirs = map(_typical, both)
        feature = Feature(name, moved, is_clear, relied, ours, theirs, own, Histogram.of(*both))
        # A column that the model ignores still counts a little: the next model may not.
        weight = np.sqrt(relied + 0.1 / len(columns))
        ranked.append(((is_clear, max(moved - chance, moved / 10) * weight), feature))
    return tuple(feature for _, feature in sorted(ranked, key=lambda pair: pair[0], reverse=True))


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
    if views:  # A column that is mostly empty in the target has become no feature.
        common = set.intersection(*({column.name for column in s.features} for s in views))
        names += sorted(common.difference(origins.tolist()))[:_MOST_COLUMNS]
    return {name: np.flatnonzero(origins == name) for name in names}


def _distributions(data: SampledTask, side: str, outputs: dict[str, Codes]) -> list[Distribution]:
    """The sample's values, before missing ones were filled in and categories encoded."""
    rows = data.source_rows if side == "source" else data.target_rows
    views, independent = data.inputs.views[side], _independent(data, side)
    if not views or not all(view.features for view in views):
        X = dense(getattr(data.sample, side).X[:, [at[0] for at in outputs.values()]])
        return [Distribution(values, independent) for values in X.T]
    by_name = [{column.name: column for column in view.features} for view in views]

    def values(name: str) -> NDArray[Any]:
        parts = [_as_read(columns[name], data.inputs) for columns in by_name]
        if side == "source":
            parts = [part[view.labelled] for part, view in zip(parts, views, strict=True)]
        return np.concatenate(parts)[rows]

    return [Distribution(values(name), independent) for name in outputs]


def _as_read(column: Column, inputs: Inputs) -> NDArray[Any]:
    """Numbers, or texts in which a known category has the source's spelling."""
    if levels := inputs.schema.levels.get(column.name):
        codes = inputs.schema.codes(column)
        return np.where(
            codes < 0, column.mapped(lambda cell: cell[:_LONGEST_TEXT]), np.array(levels)[codes]
        )
    features = inputs.views["source"][0].features
    if column.name in inputs.schema.features or not any(
        c.name == column.name and c.non_numeric.any() for c in features
    ):
        return column.numbers.astype(float)
    return column.mapped(lambda cell: cell[:_LONGEST_TEXT])


def _independent(data: SampledTask, side: str) -> float:
    """How many rows or groups there are. The target's are taken to be as large as the source's."""
    source, groups = data.sample.source, data.inputs.target_groups
    if side == "target" and groups is not None:
        return len(np.unique(groups[data.target_rows]))
    per_row = 1 if source.groups is None else len(np.unique(source.groups)) / len(source)
    return max(per_row * len(getattr(data.sample, side)), 1)


def _reliance(data: SampledTask, model: EvaluatedModel, columns: list[Codes]) -> Array:
    """How far the answers change when a column's values are taken from other rows of one domain.

    The domain with the greater change counts: a column that is constant in the target, or so far
    off that the model clips it, matters all the same.
    """
    rng, count = data.rng("reliance"), int(np.clip(_PROBES // len(columns), 20, 400)) // 2
    domains = data.sample.source.X, data.sample.target.X
    rows, others = (
        stacked([X[rng.integers(X.shape[0], size=count)] for X in domains]) for _ in range(2)
    )
    before, differences, changes = model.scores(rows), others - rows, np.empty(len(columns))
    for block in row_blocks(len(columns), rows.size):
        masks = (np.bincount(at, minlength=rows.shape[1]) for at in columns[block])
        after = model.scores(stacked([rows + differences * mask for mask in masks]))
        by_domain = np.abs(after.reshape(-1, *before.shape) - before).reshape(
            -1, 2, before.size // 2
        )
        changes[block] = by_domain.mean(axis=2).max(axis=1)
    return np.asarray(changes / (changes.sum() or 1))


def _typical(column: Distribution) -> str:
    if column.missing > 0.5:
        return f"missing in {percent(column.missing)}"
    levels, counts = column.distinct, column.counts
    if column.is_text or len(levels) <= 3:
        return f"{spelled(levels[counts.argmax()])} in {percent(counts.max() / len(column.values))}"
    low, middle, high = map(spelled, column.quantiles([0.25, 0.5, 0.75]))
    return f"{middle} ({low} to {high})"
