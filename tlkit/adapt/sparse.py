"""From sparse rows of any width to a few dense coordinates, where every method can work."""

from typing import Any

import numpy as np

from tlkit.adapt.scaling import Domains, scaled
from tlkit.core.arrays import Array, Rng, stacked
from tlkit.numerics import CLIP, Scaler, sketched_axes, stays_sparse
from tlkit.parts import Affine, Chain, SparseScaler

_MOST_COLUMNS = 2**15  # The commonest. Each takes a row of the projection, in the model too.


def reduced(source: Array, target: Array, count: int, rng: Rng) -> Domains:
    """Both domains on up to `count` joint principal axes, with a mean variance of 1.

    Columns are first scaled alike and clipped. The steps take sparse rows as they come.
    """
    rows = stacked([source, target])
    step = sparse_scaler(rows, _MOST_COLUMNS)
    rows = step(rows)
    axes = np.ascontiguousarray(sketched_axes(rows, count, rng)[0])
    rows = rows @ axes
    centre, spread = Scaler.moments(rows)
    unit = np.sqrt(np.mean(spread**2)) or 1.0
    rows, steps = (rows - centre) / unit, (Chain((step, Affine(axes / unit, -centre / unit))),)
    return Domains(rows[: source.shape[0]], rows[source.shape[0] :], steps, steps)


def dense_domains(source: Array, target: Array, rng: Rng, axes: int = 128) -> Domains:
    """Both domains as they are, or if they are large and sparse, on their leading `axes`."""
    if stays_sparse(source, target):
        return reduced(source, target, axes, rng)
    return scaled(source, target, "none")


def sparse_scaler(rows: Any, most: int | None = None) -> SparseScaler:
    """Scales and clips the columns that vary, or the `most` common, and keeps zeros zero.

    The clip alone keeps rare words from counting much. Weighing them down further would leave the
    leading axes to the commonest words, which say least.
    """
    counts = np.bincount(rows.indices, minlength=rows.shape[1]) * (Scaler.spread(rows) > 0)
    columns = np.sort(np.argsort(-counts, kind="stable")[: max(np.count_nonzero(counts), 1)][:most])
    return SparseScaler(columns, Scaler.fit(rows[:, columns]), CLIP)
