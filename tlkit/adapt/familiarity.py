"""Which rows are like those that a model was fitted on.

A row outside the region of each of the model's domains is unfamiliar. Probabilities cannot tell, as
most models grow surer far from their data.
"""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import attrs
import numpy as np
from numpy.typing import NDArray

from tlkit.adapt.summary import Region, Sketch, SourceSummary, clusters
from tlkit.core.arrays import Array, is_sparse, stacked
from tlkit.core.stored import stored
from tlkit.core.task import Labelled, Task
from tlkit.numerics import ranks_in_class, row_blocks
from tlkit.parts import FEWEST_ROWS

_FEWEST_SAMPLED, _MOST_SAMPLED, _SAMPLED_CELLS = 400, 2000, 2**20  # Of each domain.
_MOST_SHOTS = 1000
_MOST_REGIONS = 3  # The source's and the two latest, so that updates do not make a model grow.
_GOLDEN = 0x9E3779B97F4A7C15  # 2⁶⁴ / φ, which spreads products over all 64 bits.
_MARGIN = 0.8  # Later rows vary more than those of one sitting, so a target's region is widened.


@attrs.frozen(eq=False)
class _Sample:
    """Weighted rows that represent a domain of these `sizes`: its rows and its groups."""

    rows: Labelled
    sizes: tuple[int, int]
    is_source: bool

    @classmethod
    def of_source(cls, source: Labelled) -> Self:
        """Each class keeps its share by weight, and a rare one is sampled more densely."""
        classes = source.y if source.y.ndim == 1 else np.zeros(len(source), np.intp)
        counts, size = np.bincount(classes), _sample_size(source.X)
        quotas = np.maximum(counts * size // len(source), max(size // 20 // len(counts), 10))
        chosen = np.flatnonzero(ranks_in_class(classes, _keys(len(source))) < quotas[classes])
        rows, weights = source.take(chosen), np.maximum(counts / quotas, 1)[classes[chosen]]
        weights *= 1 if rows.weights is None else rows.weights
        units = len(source if source.groups is None else np.unique(source.groups))
        return cls(attrs.evolve(rows, weights=weights), (len(source), units), True)

    @classmethod
    def of_tables(cls, tables: list[Array]) -> Self:
        X = stacked([X[np.sort(_keys(X.shape[0]).argsort()[: _sample_size(X)])] for X in tables])
        n, total = X.shape[0], sum(table.shape[0] for table in tables)
        return cls(Labelled(X, np.zeros(n, np.intp), weights=np.ones(n)), (total, total), False)


@stored("familiarity")
class Familiarity:
    """The regions of a model's domains, and checksums of the target rows whose labels it had.

    Some fits take less time than making regions does. So samples of the rows stand in for them
    until the first question, or until the model is saved or pickled. If `is_update`, the last
    region is of unlabelled rows that updated an earlier model, and the next fit replaces it.
    """

    def __init__(
        self,
        sketch: Sketch | None,
        regions: Sequence[Region | _Sample],
        shots: NDArray[np.uint16],
        is_update: bool = False,
        summaries: Mapping[str, SourceSummary] | None = None,
    ) -> None:
        self._state = sketch, tuple(regions), dict(summaries or {})
        self._shots, self._is_update = shots, is_update

    @classmethod
    def of(cls, task: Task, earlier: "Familiarity | None" = None) -> Self | None:
        """Of all of a task's rows that have the target's features, or None if they are too few.

        `earlier` belongs to the model that the task recalibrates, whose source it keeps.
        """
        sketch, summaries, shots = None, None, np.empty(0, np.uint16)
        regions: list[Region | _Sample] = []
        if earlier and not task.feature_mismatch():
            (sketch, old, summaries), shots = earlier._state, earlier._shots
            regions += old[:-1] if earlier._is_update else old
        elif len(task.source) >= FEWEST_ROWS and not task.feature_mismatch():
            regions.append(_Sample.of_source(task.source))
        target = [task.target.X, *([] if task.pairs is None else [task.pairs.target])]
        if task.shots is not None:
            target.append(task.shots.X)
            shots = np.concatenate([shots[-_MOST_SHOTS:], _checksums(task.shots.X)])
        if is_new := sum(X.shape[0] for X in target) >= FEWEST_ROWS:
            regions.append(_Sample.of_tables([X for X in target if X.shape[0]]))
        del regions[1 : 1 - _MOST_REGIONS]
        is_update = bool(earlier and is_new) and task.shots is None
        return cls(sketch, regions, shots, is_update, summaries) if regions else None

    @property
    def source(self) -> SourceSummary | None:
        """None if the source was large and sparse, had other features, or is of an old file."""
        return self._fitted()[2].get("source")

    @property
    def target(self) -> SourceSummary | None:
        """Of the latest target's rows, as one class."""
        return self._fitted()[2].get("target")

    def unfamiliar(self, X: Array) -> NDArray[np.bool_]:
        sketch, regions, _ = self._fitted()
        mask = np.empty(X.shape[0], dtype=bool)
        for block in row_blocks(X.shape[0], len(sketch.centre) if is_sparse(X) else X.shape[1]):
            Z = sketch(X[block])
            mask[block] = ~np.any([region.holds(Z) for region in regions], axis=0)
        return mask

    def were_shots(self, X: Array) -> NDArray[np.bool_]:
        """The rows whose labels the model was fitted on, and so are no test of it."""
        return np.isin(_checksums(X), self._shots)

    def to_stored(self) -> dict[str, Any]:
        sketch, regions, summaries = self._fitted()
        rest = {"shots": self._shots, "is_update": self._is_update, "summaries": summaries}
        return {"sketch": sketch, "regions": regions, **rest}

    @classmethod
    def from_stored(cls, state: dict[str, Any]) -> Self:
        return cls(**state)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(self.to_stored().values())

    def _fitted(self) -> tuple[Sketch, list[Region], dict[str, SourceSummary]]:
        sketch, parts, summaries = self._state
        regions: list[Region] = []
        for part in parts:
            if isinstance(part, Region):
                regions.append(part)
                continue
            rows, rng = part.rows, np.random.default_rng(0)
            sketch = sketch or Sketch.fit(rows.X, rng)
            Z, classes = sketch(rows.X), rows.y if rows.y.ndim == 1 else np.zeros(len(rows), int)
            member = clusters(Z, classes, rng)
            side, margin = ("source", 0.0) if part.is_source else ("target", _MARGIN)
            regions.append(Region.fit(Z, member, rows.groups, margin, rng))
            if sketch.weights is None:
                summary = SourceSummary.of(rows, part.sizes, Z, member, regions[-1])
                summaries = summaries | {side: summary}
        assert sketch
        self._state = sketch, tuple(regions), summaries
        return sketch, regions, summaries


def _sample_size(X: Array) -> int:
    width = X.size // X.shape[0] + 1  # Of a sparse table, only what is not zero counts.
    return int(np.clip(_SAMPLED_CELLS // width, _FEWEST_SAMPLED, _MOST_SAMPLED))


def _keys(n_rows: int) -> Array:
    """To sample by, alike in every fit."""
    return np.random.default_rng(0).random(n_rows)


def _checksums(X: Any) -> NDArray[np.uint16]:
    """16 bits for each row, which is too few to rebuild it from."""
    values = np.add(X.data if is_sparse(X) else X, 0, dtype=np.float64)  # No negative zeros.
    bits = values.view(np.uint64)
    bits ^= bits >> 32  # Round numbers differ only in their top bits, which a product would drop.
    if is_sparse(X):
        bits = type(X)((bits, X.indices, X.indptr), X.shape)
    factors = np.arange(1, 2 * X.shape[1], 2, dtype=np.uint64) ** 3 * np.uint64(_GOLDEN)
    return np.asarray((bits @ factors) >> 48, np.uint16)
